"""No agreement on what was never computed, and no cause without evidence."""

import copy
import json

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn

from labutils.parity import compare, copy_weights, save_reference
from labutils.parity.result import CauseKind

IDLE = ["experts.1", "experts.2"]


@pytest.fixture
def x():
    torch.manual_seed(0)
    return torch.randn(5, 4)


class Apply(nn.Module):
    def __init__(self, function, **children):
        super().__init__()
        self.function = function
        for name, child in children.items():
            setattr(self, name, child)

    def forward(self, x):
        return self.function(self, x)


class Swish(nn.Module):
    def forward(self, x):
        return x * x.sigmoid()


def skip_the_rest(self, x):
    return self.experts[0](x.to(self.experts[1][0].weight.dtype))


def give_the_rest_no_rows(self, x):
    return torch.cat([e(x[: 0 if i else None]) for i, e in enumerate(self.experts)])


@pytest.fixture(params=[skip_the_rest, give_the_rest_no_rows])
def models(request, x):
    experts = (nn.Sequential(nn.Linear(4, 4), nn.LayerNorm(4), nn.SiLU()) for _ in range(3))
    model = Apply(request.param, experts=nn.ModuleList(experts))
    return model, copy.deepcopy(model)


def blame(result):
    return result.first_divergence, result.divergence.cause_kind


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_copy_agrees_and_says_what_did_not_run(models, x, dtype):
    result = compare(models[0], models[1].to(dtype), x, gradients=True)
    assert result.ok and result.not_run == IDLE, result
    assert "where they ran" in str(result) and "'experts.1', 'experts.2'" in str(result)


@pytest.mark.parametrize("saved", [False, True])
@pytest.mark.parametrize(
    ("change", "name", "kind"),
    [
        (lambda e: e[0].bias.data.add_(0.01), "experts.2.0", CauseKind.WEIGHTS),
        (lambda e: setattr(e[1], "eps", 0.1), "experts.2.1", CauseKind.SETTING),
        (lambda e: e.add_module("2", nn.Tanh()), "experts.2.2", CauseKind.LAYER_TYPE),
        (lambda e: e.add_module("2", Swish()), None, CauseKind.NOT_RUN),
        (lambda e: e.append(nn.Tanh()), None, CauseKind.NOT_RUN),
        (lambda e: e.pop(2), None, CauseKind.NOT_RUN),
        (lambda e: setattr(e[0], "bias", None), "experts.2.0", CauseKind.WEIGHTS),
    ],
)
def test_an_idle_module_that_differs(models, x, tmp_path, saved, change, name, kind):
    original, port = models
    change(port.experts[2])
    if saved:
        save_reference(tmp_path / "reference", original, x)
        original = tmp_path / "reference"
    result = compare(original, port, x)
    assert not result.ok and blame(result) == (name, kind) and result.not_run == IDLE, result
    assert "<table>" in result._repr_html_()


@pytest.mark.parametrize(
    "rewrite", [lambda e: e.add_module("2", Swish()), lambda e: e.insert(1, nn.Identity())]
)
def test_a_rewrite_that_agrees_where_it_ran_is_no_fault(models, x, rewrite):
    for expert in models[1].experts:
        rewrite(expert)
    assert compare(*models, x).ok
    models[1].experts[2][0].weight.data *= 2
    assert compare(*models, x).first_divergence == "experts.2.0"


def test_an_unused_head_may_be_left_out(x):
    original = Apply(lambda s, x: s.body(x), body=nn.Linear(4, 4), head=nn.Linear(4, 2))
    port = copy.deepcopy(original)
    del port.head
    for result in (compare(original, port, x), compare(port, original, x)):
        assert result.ok and "no counterpart to compare: 'head.weight'" in str(result)


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_what_takes_part_without_a_call_is_not_listed(x, tmp_path):
    def forward(self, x):
        x = self.again(self.first(self.attention(x, x, x)[0]))
        return self.scripted[0](F.linear(x, self.direct.weight)) * self.scales[0]

    model = Apply(
        forward,
        attention=nn.MultiheadAttention(4, 2),
        first=(shared := nn.Tanh()),
        again=shared,
        direct=nn.Linear(4, 4),
        scales=nn.ParameterList([torch.ones(4)]),
        scripted=nn.ModuleList([torch.jit.script(nn.Sequential(nn.ReLU()))]),
        empty=nn.ModuleList(),
        rate=nn.Dropout(0.0),
    )
    save_reference(tmp_path / "reference", model, x)
    for original in (model, tmp_path / "reference"):
        result = compare(original, copy.deepcopy(model), x)
        assert result.ok and not result.not_run and not result.notes, result


def test_a_file_that_lists_no_idle_modules(x, tmp_path):
    parts = {"attention": nn.MultiheadAttention(4, 2), "head": nn.Linear(4, 2)}
    model, path = Apply(lambda s, x: s.attention(x, x, x), **parts), tmp_path / "old.npz"
    save_reference(path, model, x)
    with np.load(path) as archive:
        arrays = dict(archive)
    header = json.loads(arrays["labutils_reference"].tobytes())
    del header["not_run"]
    arrays["labutils_reference"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    np.savez(path, **arrays)
    assert compare(path, model).not_run == ["head"]


def test_rows_of_a_weight_that_were_not_read(x):
    stacked = Apply(lambda s, x: x @ s.weight[0], weight=nn.Parameter(torch.randn(3, 4, 4)))
    for original, given in ((stacked, x), (nn.Embedding(3, 4), torch.tensor([0]))):
        port = copy.deepcopy(original)
        port.weight.data[2] += 1
        assert blame(compare(original, port, given)) == ("", CauseKind.WEIGHTS)


@pytest.mark.slow
def test_idle_cells(x):
    ms = pytest.importorskip("mindspore")

    class Net(ms.nn.Cell):
        def __init__(self, last):
            super().__init__()
            experts = ([ms.nn.Dense(4, 4), f()] for f in (ms.nn.ReLU, ms.nn.ReLU, last))
            self.experts = ms.nn.CellList([*map(ms.nn.SequentialCell, experts)])

        def construct(self, x):
            return self.experts[0](x)

    experts = nn.ModuleList(nn.Sequential(nn.Linear(4, 4), nn.ReLU()) for _ in range(3))
    model, right, wrong = Apply(skip_the_rest, experts=experts), Net(ms.nn.ReLU), Net(ms.nn.Tanh)
    for net in (right, wrong):
        copy_weights(model, net)
    result = compare(model, right, x, gradients=True)
    assert result.ok and result.not_run == IDLE, result
    assert blame(compare(model, wrong, x)) == ("experts.2.1", CauseKind.LAYER_TYPE)
    experts[1][0].bias.data += 1
    assert blame(compare(model, right, x)) == ("experts.1.0", CauseKind.WEIGHTS)


def after_linear(function):
    model = nn.Sequential(nn.Linear(4, 4), Apply(lambda _, x: function(x)))
    return model, copy.deepcopy(model)


class SpoilsOne(torch.optim.SGD):
    def step(self):
        super().step()
        self.param_groups[0]["params"][0].data[0, 0] = torch.nan


@pytest.mark.parametrize(
    ("function", "options", "part"),
    [
        (torch.sqrt, {}, "output"),
        (lambda y: (y * 1000).exp(), {}, "output"),
        (torch.tanh, {"loss": lambda y: y.sum() + torch.nan}, "loss"),
        (lambda y: y.sqrt().nan_to_num(), {"gradients": True}, "gradient"),
        (lambda y: (y * 0).sqrt(), {"optimizer": torch.optim.SGD}, "gradient"),
        (torch.tanh, {"optimizer": SpoilsOne}, "step 1"),
    ],
)
def test_nan_on_both_sides_is_unknown(x, function, options, part):
    result = compare(*after_linear(function), x, **options)
    assert not result.ok and blame(result) == (None, CauseKind.NOT_FINITE), result
    assert part in result.divergence.row.part and "unknown" in result._repr_html_()


def test_one_nan_in_one_step_is_a_fault_and_not_adam_s(x):
    result = compare(*after_linear(torch.tanh), x, optimizer=(torch.optim.SGD, SpoilsOne))
    assert blame(result) == ("0", CauseKind.OPTIMIZER) and "Adam" not in result.cause


def test_a_mask_and_a_nan_that_the_model_removes_are_fine(x):
    masked = after_linear(lambda y: y.masked_fill(torch.eye(5, 4).bool(), -torch.inf))
    assert compare(*masked, x, optimizer=torch.optim.AdamW).ok
    model = nn.Sequential(*after_linear(torch.sqrt)[0], Apply(lambda _, y: y.nan_to_num()))
    result = compare(model, copy.deepcopy(model), x)
    assert result.ok and "appears in '1'" in result.notes[0]


class UncorrectedAdam(torch.optim.Adam):
    def step(self):
        self.count = getattr(self, "count", 0) + 1
        b1, b2 = self.defaults["betas"]
        self.param_groups[0]["lr"] = 1e-3 * (1 - b1**self.count) / (1 - b2**self.count) ** 0.5
        super().step()


def make(kind, **options):
    return lambda parameters: kind(parameters, **options)


@pytest.mark.parametrize(
    ("first", "second", "named"),
    [
        (make(torch.optim.SGD, lr=0.1), make(torch.optim.SGD, lr=0.3), False),
        (torch.optim.Adam, make(torch.optim.Adam, lr=3.162e-3), False),
        (
            make(torch.optim.SGD, momentum=0.5),
            make(torch.optim.SGD, lr=3.162e-3, momentum=0.85),
            False,
        ),
        (torch.optim.Adam, UncorrectedAdam, True),
        (make(UncorrectedAdam, betas=(0.9, 0.95)), make(torch.optim.Adam, betas=(0.9, 0.95)), True),
    ],
)
def test_bias_correction_is_named_only_if_two_steps_show_it(x, first, second, named):
    models = after_linear(torch.tanh)
    assert ("bias correction" in compare(*models, x, optimizer=(first, second)).cause) == named
    assert "bias correction" not in compare(*models, x, optimizer=(first, second), steps=1).cause


@pytest.mark.parametrize("kind", [torch.optim.SGD, torch.optim.Adam, torch.optim.AdamW])
@pytest.mark.parametrize("factor", [1 / 3, 3, 3.162])
def test_another_learning_rate_is_named_and_nothing_else(x, kind, factor):
    optimizers = make(kind, lr=0.01), make(kind, lr=0.01 * factor)
    cause = compare(*after_linear(torch.tanh), x, optimizer=optimizers).cause
    assert f"{factor:.3g} times" in cause and cause.endswith("Compare the learning rates.")


def test_another_kind_of_optimizer_is_not_called_a_learning_rate(x):
    cause = compare(
        *after_linear(torch.tanh), x, optimizer=(torch.optim.Adam, torch.optim.SGD)
    ).cause
    assert "type of optimizer" in cause


def test_steps_of_nearly_one_length_are_not_described_by_their_ratio(x):
    optimizers = make(torch.optim.Adam, lr=0.1), make(torch.optim.Adam, lr=0.1, eps=2e-4)
    cause = compare(*after_linear(torch.tanh), x, optimizer=optimizers).cause
    assert "about equally long" in cause and "times" not in cause


def test_a_longer_step_of_one_number_is_not_called_decay(x):
    optimizers = make(torch.optim.SGD, lr=0.1), make(torch.optim.SGD, lr=0.2)
    assert "2 times" in compare(nn.PReLU(), nn.PReLU(), x, optimizer=optimizers).cause


def test_a_factor_is_explained_only_by_a_count_that_is_there(x):
    result = compare(nn.Identity(), Apply(lambda _, x: x / 2**0.5), x)
    assert "0.7071 times" in result.cause and "deviation" not in result.cause
    for other, named in ((torch.sum, True), (lambda y: y.mean() + 1, False)):
        result = compare(*after_linear(torch.exp), x, loss=(torch.mean, other))
        assert ("reduction" in result.cause) == named


def test_dropout_that_is_switched_off_is_not_blamed(x):
    original = Apply(lambda s, x: s.a(x, x, x)[0], a=nn.MultiheadAttention(4, 2, 0.5)).eval()
    port = copy.deepcopy(original)
    port.a.dropout = 0.0
    port.a.in_proj_weight.data *= 2
    assert blame(compare(original, port, x)) == ("a", CauseKind.WEIGHTS)
