"""Plain formulas, written apart from the stand-ins', to hold the fused operators against."""

import torch

from labutils.rehearsal import session


def inputs(*shapes):
    generator = torch.Generator().manual_seed(0)
    return [torch.randn(shape, generator=generator) for shape in shapes]


def agree(fused, plain, tensors):
    """In the result and in each input's gradient. `plain` runs on the CPU, in float64."""
    outcomes = []
    for function, where in ((fused, session.get_target()), (plain, torch.float64)):
        placed = [tensor.to(where).requires_grad_() for tensor in tensors]
        result = function(*placed)
        weights = inputs(result.shape)[0].to(where)
        gradients = torch.autograd.grad((result * weights).sum(), placed)
        outcomes.append([tensor.cpu().float() for tensor in (result, *gradients)])
    torch.testing.assert_close(*outcomes, rtol=1e-4, atol=1e-4)


def attention(q, k, v, scale, sees=lambda i, j: True, bias=None):
    """One head and one query at a time."""
    heads = []
    for head in range(q.shape[1]):
        shared, rows = head * k.shape[1] // q.shape[1], []
        for i in range(q.shape[2]):
            seen = [j for j in range(k.shape[2]) if sees(i, j)]
            scores = (q[:, head, i, None] * k[:, shared, seen]).sum(-1) * scale
            weights = (scores if bias is None else scores + bias[:, head, i, seen]).exp()
            mixed = (weights[..., None] * v[:, shared, seen]).sum(1)
            rows.append(mixed / weights.sum(-1, keepdim=True))
        heads.append(torch.stack(rows, 1))
    return torch.stack(heads, 1)


def rotary(x, angles, in_pairs):
    """As a product of complex numbers."""
    real, imaginary = (x[..., ::2], x[..., 1::2]) if in_pairs else x.chunk(2, -1)
    turned = torch.complex(real, imaginary) * (1j * angles).exp()
    if in_pairs:
        return torch.view_as_real(turned).flatten(-2)
    return torch.cat([turned.real, turned.imag], -1)
