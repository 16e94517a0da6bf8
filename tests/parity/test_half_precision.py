"""Rounding is never blamed, and a fault is never excused, in bfloat16 and float16."""

import copy

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from labutils.parity import compare, save_reference
from labutils.parity.result import CauseKind

each_half = pytest.mark.parametrize("half", [torch.bfloat16, torch.float16], ids=str)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


class Norm(nn.Module):
    """Step by step, so that its backward pass has small numbers inside."""

    def __init__(self):
        super().__init__()
        self.weight, self.variance_epsilon = nn.Parameter(torch.ones(32)), 1e-6

    def forward(self, x):
        scale = (x.float().square().mean(-1, keepdim=True) + self.variance_epsilon).rsqrt()
        return x * scale.to(x.dtype) * self.weight


class Block(nn.Module):
    """Its branch is small beside its skip, so that a fault in the branch fades downstream."""

    def __init__(self):
        super().__init__()
        self.norm, self.up, self.act = Norm(), nn.Linear(32, 64), nn.SiLU()
        self.down = nn.Linear(64, 32)

    def forward(self, x):
        return x + 0.02 * self.down(self.act(self.up(self.norm(x))))


def blocks():
    return nn.Sequential(Block(), Block(), nn.Linear(32, 4))


@each_half
@pytest.mark.parametrize("seed", range(3))
def test_gradients_through_batch_norm_agree(half, seed):
    torch.manual_seed(seed)
    stages = [(nn.Conv2d(4, 4, 3), nn.BatchNorm2d(4), nn.ReLU(inplace=True)) for _ in range(3)]
    original = nn.Sequential(*(layer for stage in stages for layer in stage))
    result = compare(
        original, copy.deepcopy(original).to(half), torch.randn(6, 4, 12, 12), gradients=True
    )
    assert result.ok, result


@each_half
@pytest.mark.parametrize("saved", [False, True])
def test_a_fault_that_fades_downstream_is_found(half, saved, tmp_path):
    original, x = blocks().to(half), torch.randn(16, 32)
    port = copy.deepcopy(original)
    port[0].act = nn.GELU()
    assert (original(x.to(half)) - port(x.to(half))).abs().max() < 0.02
    if saved:
        save_reference(tmp_path / "reference", original, x)
    result = compare(tmp_path / "reference" if saved else original, port, x)
    assert result.first_divergence == "0.act"


def test_a_tenfold_epsilon_is_found():
    original = blocks().bfloat16()
    port = copy.deepcopy(original)
    port[1].norm.variance_epsilon *= 10
    assert compare(original, port, torch.randn(16, 32)).first_divergence == "1.norm"


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16], ids=str)
def test_small_gradients_do_not_underflow_in_float16(dtype):
    original = nn.Sequential(nn.Linear(32, 32), Norm(), nn.Linear(32, 32)).to(dtype)
    port, x = copy.deepcopy(original).half(), torch.randn(64, 32)

    def loss(y):
        return y.float().square().mean() * 1e-3

    result = compare(original, port, x, loss=loss)
    assert result.ok and max(row.error for row in result.rows) < 3e-3
    port[1].register_forward_pre_hook(lambda _, given: given[0] * 0.9 + given[0].detach() * 0.1)
    assert not compare(original, port, x, loss=loss).ok


class Attention(nn.Module):
    def forward(self, x, mask):
        return F.scaled_dot_product_attention(x, x, x, mask)


class Masked(nn.Module):
    def __init__(self, additive):
        super().__init__()
        self.additive, self.embed, self.attention = additive, nn.Linear(8, 8), Attention()

    def forward(self, x):
        mask = torch.ones(6, 6, dtype=torch.bool).tril()
        if self.additive:
            mask = x.new_zeros(6, 6).masked_fill(~mask, torch.finfo(x.dtype).min)
        return self.attention(self.embed(x), mask)


@each_half
@pytest.mark.parametrize("additive", [False, True])
def test_a_mask_in_another_form_is_left_alone(half, additive):
    original = Masked(additive)
    port = copy.deepcopy(original).to(half)
    port.additive = not additive
    assert compare(original, port, torch.randn(2, 6, 8), gradients=True).ok


class UnderAutocast(nn.Sequential):
    @torch.autocast("cpu", torch.bfloat16)
    def forward(self, x):
        return super().forward(x)


class LongSum(nn.Module):
    def forward(self, x):
        total = x[0]
        for row in x[1:]:
            total = total + row
        return total


class WideSum(nn.Module):
    def forward(self, x):
        return x.float().sum(0).to(x.dtype)


def test_the_references_own_rounding_is_measured_under_its_own_autocast():
    original = UnderAutocast(nn.Linear(8, 64), nn.Softplus(), LongSum())
    port = copy.deepcopy(original)
    port[2] = WideSum()
    result = compare(original, port, torch.randn(250, 8))
    assert result.ok and result.rows[2].error > 0.01, result


def test_a_choice_that_rounding_decides_is_unknown():
    class Router(nn.Module):
        def forward(self, scores):
            return scores.argmax(-1)

    original = nn.Sequential(nn.Linear(8, 8), Router())
    result = compare(original, copy.deepcopy(original).bfloat16(), torch.randn(2000, 8))
    assert not result.ok and result.first_divergence is None
    assert not result.ok and result.first_divergence is None
    assert result.divergence.cause_kind is CauseKind.ROUNDING


def test_adam_on_float16_weights_is_explained():
    original = nn.Sequential(nn.Embedding(20, 8), nn.Linear(8, 8))
    result = compare(
        original, copy.deepcopy(original).half(), torch.arange(4), optimizer=torch.optim.AdamW
    )
    assert "candidate's step gives NaN or Inf" in result.cause


def test_padding_on_the_left_is_pointed_out():
    class Padded(nn.Module):
        def __init__(self, filler):
            super().__init__()
            self.filler = filler

        def forward(self, attention_mask):
            return torch.where(attention_mask == 1, 1.0, self.filler)

    for mask, is_noted in (([[0, 1, 1]], True), ([[1, 1, 0]], False)):
        result = compare(Padded(0.0), Padded(0.5), kwargs={"attention_mask": torch.tensor(mask)})
        assert not result.ok and ("on the left" in str(result)) == is_noted
