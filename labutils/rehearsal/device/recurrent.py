"""The fused LSTM and GRU cells, which PyTorch picks on a card and the CPU does not have."""

import torch
from torch import Tensor

from labutils.rehearsal.device import private


def _biased(gates: Tensor, bias: Tensor | None) -> Tensor:
    return gates if bias is None else gates + bias


def _lstm_cell(
    from_input: Tensor,
    from_hidden: Tensor,
    cell: Tensor,
    input_bias: Tensor | None = None,
    hidden_bias: Tensor | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    gates = _biased(from_hidden, hidden_bias) + _biased(from_input, input_bias)
    admit, forget, candidate, emit = gates.chunk(4, 1)
    cell = forget.sigmoid() * cell + admit.sigmoid() * candidate.tanh()
    return emit.sigmoid() * cell.tanh(), cell, gates  # the last is a workspace, never read


def _gru_cell(
    from_input: Tensor,
    from_hidden: Tensor,
    hidden: Tensor,
    input_bias: Tensor | None = None,
    hidden_bias: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    reset_x, update_x, new_x = _biased(from_input, input_bias).chunk(3, 1)
    reset_h, update_h, new_h = _biased(from_hidden, hidden_bias).chunk(3, 1)
    candidate = torch.tanh(new_x + new_h * torch.sigmoid(reset_h + reset_x))
    return (hidden - candidate) * torch.sigmoid(update_h + update_x) + candidate, candidate


def install() -> None:
    for name, cell in (("lstm", _lstm_cell), ("gru", _gru_cell)):
        # At the autograd key too, so that autograd differentiates the pieces.
        for key in (private.KEY, f"Autograd{private.KEY}"):
            private.register(f"aten::_thnn_fused_{name}_cell", cell, key)
