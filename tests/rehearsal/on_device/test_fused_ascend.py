"""Huawei's fused operators against plain formulas on the CPU, with gradients and traps."""

import pytest
import torch
import torch_npu
from formulas import agree, attention, inputs, rotary
from torch import nn
from torch.nn import functional as F

CAUSAL = torch.ones(2048, 2048, dtype=torch.bool).triu(1)
LAYOUTS = {
    "BNSD": lambda t: t,
    "BSND": lambda t: t.transpose(1, 2),
    "BSH": lambda t: t.transpose(1, 2).flatten(2),
    "SBH": lambda t: t.permute(2, 0, 1, 3).flatten(2),
}


def qkv(queries=3, keys=5):
    return inputs((2, 4, queries, 8), (2, 2, keys, 8), (2, 2, keys, 8))


def fused(q, k, v, **options):
    options = {name: o.npu() if torch.is_tensor(o) else o for name, o in options.items()}
    return torch_npu.npu_fusion_attention(q, k, v, 4, "BNSD", **options)[0]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_with_fewer_key_heads(layout):
    arrange = LAYOUTS[layout]
    agree(
        lambda *t: torch_npu.npu_fusion_attention(*map(arrange, t), 4, layout, scale=0.3)[0],
        lambda *t: arrange(attention(*t, scale=0.3)),
        qkv(),
    )


HIDDEN = torch.tensor([[0, 1, 1, 0, 1], [0, 0, 1, 1, 0], [1, 0, 0, 0, 0]])


@pytest.mark.parametrize(
    ("options", "sees"),
    [
        ({}, lambda i, j: True),  # and the scale is 1
        ({"sparse_mode": 2}, lambda i, j: True),  # with no mask it is not causal
        ({"atten_mask": HIDDEN.bool()}, lambda i, j: not HIDDEN[i, j]),
        (
            {"atten_mask": HIDDEN.byte()[None, None], "sparse_mode": 1},
            lambda i, j: not HIDDEN[i, j],
        ),
        ({"atten_mask": CAUSAL, "sparse_mode": 2}, lambda i, j: j <= i),
        ({"atten_mask": CAUSAL, "sparse_mode": 3}, lambda i, j: j <= i + 2),
        ({"atten_mask": ~CAUSAL, "sparse_mode": 2}, lambda i, j: j > i),  # PyTorch's polarity
        (
            {"atten_mask": CAUSAL, "sparse_mode": 4, "pre_tockens": 1, "next_tockens": 0},
            lambda i, j: i + 1 <= j <= i + 2,
        ),
    ],
)
def test_masks(options, sees):
    agree(lambda *t: fused(*t, **options), lambda *t: attention(*t, scale=1, sees=sees), qkv())


def test_the_bias_is_added_before_scaling():
    agree(
        lambda q, k, v, bias: fused(q, k, v, pse=bias, scale=0.5),
        lambda q, k, v, bias: attention(q, k, v, scale=0.5, bias=bias * 0.5),
        [*qkv(), *inputs((1, 4, 3, 5))],
    )


def test_packed_sequences_do_not_see_each_other():
    def each_alone(*tensors):
        parts = [
            [t[span].transpose(0, 1)[None] for t in tensors] for span in (slice(2), slice(2, 5))
        ]
        results = [attention(*part, scale=1, sees=lambda i, j: j <= i) for part in parts]
        return torch.cat([result[0].transpose(0, 1) for result in results])

    ends = {"actual_seq_qlen": [2, 2, 5, 0], "actual_seq_kvlen": (2, 2, 5, 0)}
    agree(
        lambda *t: torch_npu.npu_fusion_attention(
            *t, 4, "TND", atten_mask=CAUSAL.npu(), sparse_mode=3, **ends
        )[0],
        each_alone,
        inputs((5, 4, 8), (5, 2, 8), (5, 2, 8)),
    )


def test_seven_results():
    q, k, v = (t.bfloat16().npu() for t in qkv())
    result, largest, total, _, *numbers = torch_npu.npu_fusion_attention(q, k, v, 4, "bnsd")
    scores = q.float() @ k.float().repeat_interleave(2, 1).mT
    assert (result.dtype, largest.shape, len(numbers)) == (torch.bfloat16, (2, 4, 3, 8), 3)
    torch.testing.assert_close((largest + total.log())[..., 0].cpu(), scores.logsumexp(-1).cpu())


def test_keep_prob_keeps_and_the_gradient_uses_the_same_draw():
    q = torch.zeros(1, 4, 64, 64).npu()
    v = torch.eye(64).expand(1, 4, 64, 64).npu().requires_grad_()
    weights = fused(q, q, v, keep_prob=0.9)
    torch.rand(3)
    state = torch.get_rng_state()
    weights.sum().backward()
    assert (weights > 0).float().mean().item() == pytest.approx(0.9, abs=0.02)
    torch.testing.assert_close(v.grad[..., 0].cpu(), weights.sum(2).cpu())
    assert torch.get_rng_state().equal(state)


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"atten_mask": HIDDEN.float()}, RuntimeError, "bool or uint8"),
        ({"atten_mask": HIDDEN.bool(), "sparse_mode": 2}, RuntimeError, "2048 x 2048"),
        ({"atten_mask": CAUSAL}, RuntimeError, "3 x 5"),
        ({"atten_mask": HIDDEN.bool().expand(1, 4, 3, 5)}, RuntimeError, "or 2 x 4 x 3 x 5"),
        ({"pse": HIDDEN.float()}, RuntimeError, "4 axes"),
        ({"inner_precise": 3}, NotImplementedError, "inner_precise=3"),
        ({"keep_prob": 0.0}, RuntimeError, "keep_prob"),
        ({"sink": torch.ones(4)}, NotImplementedError, "with sink exists in the vendor's software"),
        ({"atten_mask": CAUSAL, "sparse_mode": 6}, NotImplementedError, "sparse_mode=6"),
        ({"atten_mask": HIDDEN.bool(), "next_tockens": 0}, NotImplementedError, "disagrees"),
    ],
)
def test_attention_refuses(options, error, words):
    with pytest.raises(error, match=words):
        fused(*(t.npu() for t in qkv()), **options)


@pytest.mark.parametrize(
    ("key", "value", "words"),
    [
        ((1, 2, 5, 8), (1, 2, 5, 8), "same batch"),  # which PyTorch would broadcast
        ((2, 2, 5, 8), (2, 1, 5, 8), "same shape"),
        ((2, 2, 5, 8), (2, 2, 5, 16), "cannot be wider"),
        ((2, 2, 5, 4), (2, 2, 5, 4), "equally wide"),
        ((2, 3, 5, 8), (2, 3, 5, 8), "must divide"),
    ],
)
def test_shapes_that_the_card_refuses(key, value, words):
    with pytest.raises(RuntimeError, match=words):
        fused(*(t.npu() for t in inputs((2, 4, 3, 8), key, value)))


@pytest.mark.parametrize(
    ("ends", "error"), [([2, 6], RuntimeError), ([0], RuntimeError), ([2, 3], NotImplementedError)]
)
def test_lengths_in_place_of_ends_never_give_numbers(ends, error):
    x = torch.ones(5, 4, 8).npu()
    with pytest.raises(error, match="actual_seq_qlen"):
        torch_npu.npu_fusion_attention(
            x, x, x, 4, "TND", actual_seq_qlen=ends, actual_seq_kvlen=ends
        )


def test_one_tensor_as_three_inputs_has_the_right_second_derivative():
    def slope(function):
        return lambda x: torch.autograd.grad(function(x).square().sum(), x, create_graph=True)[0]

    agree(
        slope(lambda x: fused(x, x, x, scale=0.3)),
        slope(lambda x: attention(x, x, x, scale=0.3)),
        qkv()[:1],
    )


def test_rms_norm_gives_a_pair():
    tensors = inputs((2, 3, 8), (8,))
    agree(
        lambda x, g: torch_npu.npu_rms_norm(x, g, 0.1)[0],
        lambda x, g: F.rms_norm(x, [8], g, 0.1),
        tensors,
    )
    x, gamma = (t.npu() for t in tensors)
    result, reciprocal = torch_npu.npu_rms_norm(x.half(), gamma)
    assert (result.dtype, reciprocal.dtype) == (torch.float16, torch.float32)
    assert reciprocal.shape == (2, 3, 1) and not reciprocal.requires_grad


@pytest.mark.parametrize("mode", ["half", "interleave"])
def test_rotary_mul(mode):
    spread = (
        (lambda t: t.repeat(1, 1, 1, 2))
        if mode == "half"
        else (lambda t: t.repeat_interleave(2, -1))
    )
    agree(
        lambda x, a: torch_npu.npu_rotary_mul(x, spread(a.cos()), spread(a.sin()), mode),
        lambda x, a: rotary(x, a, in_pairs=mode == "interleave"),
        inputs((2, 4, 3, 8), (1, 1, 3, 4)),
    )


def test_swiglu_gates_by_the_first_half():
    agree(
        lambda gate, up: torch_npu.npu_swiglu(torch.cat([gate, up]), 0),
        lambda gate, up: gate * gate.sigmoid() * up,
        inputs((3, 4), (3, 4)),
    )


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda x: torch_npu.npu_swiglu(x.mT), "contiguous"),
        (lambda x: torch_npu.npu_swiglu(x, 0), "must be even"),
        (lambda x: torch_npu.npu_swiglu(x.cpu()), "same npu device"),
        (lambda x: torch_npu.npu_rms_norm(x, x[0, 0].half()), "gamma must be"),
        (lambda x: torch_npu.npu_rms_norm(x[0, 0], x[0, 0]), "2 to 8 axes"),
        (lambda x: torch_npu.npu_rotary_mul(x, x[..., :2], x[..., :2]), "full width"),
        (lambda x: torch_npu.npu_rotary_mul(x, x[0], x[0]), "3 axes"),
        (lambda x: torch_npu.npu_fusion_attention(x, x, x, 3, "BSH"), "must divide"),
        (lambda x: torch_npu.npu_fusion_attention(x, x, x, 2, "TND"), "actual_seq_qlen"),
        (
            lambda x: (
                torch_npu.npu_rotary_mul(x, x, x, "half", x[0, :1].expand(4, 4)).sum().backward()
            ),
            "gradient",
        ),
    ],
)
def test_contracts(call, words):
    with pytest.raises(RuntimeError, match=words):
        call(torch.ones(3, 2, 4).npu().requires_grad_())


def test_fused_attention_holds_no_scores_and_has_a_second_derivative():
    q = torch.ones(1, 1, 256, 2).npu().requires_grad_()
    torch.npu.reset_peak_memory_stats()
    before = torch.npu.memory_allocated()
    F.scaled_dot_product_attention(q, q, q, is_causal=True).sum().backward()
    assert torch.npu.max_memory_allocated() - before < 256 * 256

    def slope(function):
        return lambda *t: torch.autograd.grad(function(*t).square().sum(), t[0], create_graph=True)[
            0
        ]

    agree(
        slope(lambda *t: F.scaled_dot_product_attention(*t, scale=1, enable_gqa=True)),
        slope(lambda *t: attention(*t, scale=1)),
        qkv(),
    )


def test_they_survive_autocast_and_compile():
    class Block(nn.Module):
        def forward(self, x):
            return torch_npu.npu_swiglu(torch_npu.npu_rms_norm(x, x[0])[0])

    x = inputs((2, 8))[0].npu()
    with torch.autocast("npu"):
        expected = Block()(x)
    assert expected.dtype is torch.float32
    torch.testing.assert_close(torch.compile(Block(), backend="npu")(x).cpu(), expected.cpu())
