"""Kernels that cards have and the CPU does not: the fused RNN cells, and `SyncBatchNorm`'s."""

import torch
from torch import Tensor

from labutils.rehearsal.device import op_support, private
from labutils.rehearsal.device.card import Card


def _add_bias(gates: Tensor, bias: Tensor | None) -> Tensor:
    return gates if bias is None else gates + bias


def _lstm_cell(
    from_input: Tensor,
    from_hidden: Tensor,
    cell: Tensor,
    input_bias: Tensor | None = None,
    hidden_bias: Tensor | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    gates = _add_bias(from_hidden, hidden_bias) + _add_bias(from_input, input_bias)
    input_gate, forget_gate, cell_gate, output_gate = gates.chunk(4, 1)
    cell = forget_gate.sigmoid() * cell + input_gate.sigmoid() * cell_gate.tanh()
    return output_gate.sigmoid() * cell.tanh(), cell, gates  # the last is an unread workspace


def _gru_cell(
    from_input: Tensor,
    from_hidden: Tensor,
    hidden: Tensor,
    input_bias: Tensor | None = None,
    hidden_bias: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    reset_x, update_x, new_x = _add_bias(from_input, input_bias).chunk(3, 1)
    reset_h, update_h, new_h = _add_bias(from_hidden, hidden_bias).chunk(3, 1)
    new_gate = torch.tanh(new_x + new_h * torch.sigmoid(reset_h + reset_x))
    return (hidden - new_gate) * torch.sigmoid(update_h + update_x) + new_gate, new_gate


def _list_reduced_axes(x: Tensor) -> list[int]:
    return [0, *range(2, x.dim())]


def _broadcast(per_channel: Tensor, x: Tensor) -> Tensor:
    return per_channel.view(-1, *[1] * (x.dim() - 2))


def _batch_norm_stats(x: Tensor, eps: float) -> tuple[Tensor, Tensor]:
    axes = _list_reduced_axes(x)
    return x.float().mean(axes), (x.float().var(axes, correction=0) + eps).rsqrt()


def _batch_norm_gather_stats_with_counts(
    x: Tensor,
    means: Tensor,
    inverse_stds: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    momentum: float,
    eps: float,
    counts: Tensor,
) -> tuple[Tensor, Tensor]:
    total = counts.sum()
    shares = counts.unsqueeze(1) / total
    mean = (means * shares).sum(0)
    variance = ((inverse_stds**-2 - eps + (means - mean) ** 2) * shares).sum(0)
    if running_mean is not None and running_var is not None:
        running_mean.lerp_(mean, momentum)
        running_var.lerp_(variance * total / (total - 1), momentum)
    return mean, (variance + eps).rsqrt()


def _batch_norm_elemt(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    mean: Tensor,
    inverse_std: Tensor,
    _: float,
) -> Tensor:
    scale = inverse_std if weight is None else inverse_std * weight
    y = (x - _broadcast(mean, x)) * _broadcast(scale, x)
    return (y if bias is None else y + _broadcast(bias, x)).to(x.dtype)


def _batch_norm_backward_reduce(
    grad: Tensor, x: Tensor, mean: Tensor, inverse_std: Tensor, *_: object
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    sum_dy = grad.float().sum(_list_reduced_axes(x))
    sum_dy_xmu = (grad * (x - _broadcast(mean, x))).sum(_list_reduced_axes(x))
    return sum_dy, sum_dy_xmu, sum_dy_xmu * inverse_std, sum_dy.clone()


def _batch_norm_backward_elemt(
    grad: Tensor,
    x: Tensor,
    mean: Tensor,
    inverse_std: Tensor,
    weight: Tensor | None,
    sum_dy: Tensor,
    sum_dy_xmu: Tensor,
    counts: Tensor,
) -> Tensor:
    total = counts.sum()
    slope = _broadcast(sum_dy_xmu * inverse_std**2 / total, x)
    inner = grad - _broadcast(sum_dy / total, x) - (x - _broadcast(mean, x)) * slope
    scale = inverse_std if weight is None else inverse_std * weight
    return (inner * _broadcast(scale, x)).to(x.dtype)


def _without_autocast(kernel: private.Kernel) -> private.Kernel:
    """On a card it is one kernel, so autocast cannot lower the operators that we make it from."""

    def run(*args: object, **kwargs: object) -> object:
        with private.disable_autocast():
            return kernel(*args, **kwargs)

    return run


def install(card: Card) -> None:
    private.register_composite("aten::_thnn_fused_lstm_cell", _lstm_cell)
    private.register_composite("aten::_thnn_fused_gru_cell", _gru_cell)
    forward = (_batch_norm_stats, _batch_norm_gather_stats_with_counts, _batch_norm_elemt)
    for kernel in (*forward, _batch_norm_backward_reduce, _batch_norm_backward_elemt):
        operator = f"aten::{kernel.__name__.removeprefix('_')}"
        checked = op_support.add_check(card, operator, _without_autocast(kernel))
        private.register(operator, checked)
