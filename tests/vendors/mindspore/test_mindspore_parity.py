"""Each silent difference between the frameworks, planted and then traced."""

from importlib import util

import numpy as np
import pytest
import torch
from torch import nn as tn

from labutils.errors import BadInput
from labutils.parity import compare, copy_weights, save_reference
from labutils.parity.result import CauseKind

pytestmark = pytest.mark.slow

if util.find_spec("mindspore"):
    import mindspore as ms
    from mindspore import mint, nn, ops
    from mindspore.experimental import optim


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
    ms.set_seed(0)


def module(function, **children):
    made = type("Custom", (tn.Module,), {"forward": function})()
    for name, child in children.items():
        setattr(made, name, child)
    return made


def cell(function, **children):
    made = type("Custom", (nn.Cell,), {"construct": function})()
    for name, child in children.items():
        setattr(made, name, child)
    return made


def original():
    return tn.Sequential(
        tn.Conv2d(2, 4, 3),
        tn.BatchNorm2d(4),
        tn.LeakyReLU(),
        tn.Conv2d(4, 4, 3, stride=2, padding=1),
        tn.GELU(),
        tn.MaxPool2d(3, 2, 1),
        tn.MaxPool2d(2),
        tn.AvgPool2d(2),
        tn.Flatten(),
        tn.Linear(4, 8),
        tn.LayerNorm(8),
        module(lambda _, x: x / x.std(1, keepdim=True)),
        tn.Dropout(0.0),
        tn.Linear(8, 3),
    )


def rewrite(changes=()):
    layers = [
        nn.Conv2d(2, 4, 3, pad_mode="valid", has_bias=True),
        nn.BatchNorm2d(4),
        nn.LeakyReLU(0.01),
        nn.Conv2d(4, 4, 3, 2, "pad", 1, has_bias=True),
        nn.GELU(approximate=False),
        nn.MaxPool2d(3, 2, "pad", 1),
        nn.MaxPool2d(2, 2),
        nn.AvgPool2d(2, 2),
        nn.Flatten(),
        nn.Dense(4, 8),
        nn.LayerNorm((8,), epsilon=1e-5),
        cell(lambda _, x: x / ops.std(x, 1, ddof=1, keepdims=True)),
        nn.Dropout(p=0.0),
        nn.Dense(8, 3),
    ]
    return nn.SequentialCell([dict(changes).get(i, x) for i, x in enumerate(layers)]).set_train()


def pair(changes=()):
    model, net = original(), rewrite(changes)
    copy_weights(model, net)
    return model, net, torch.randn(8, 2, 26, 26)


def snapshot(net):
    return [parameter.asnumpy().tolist() for parameter in net.get_parameters()]


PLANTED = {
    "same padding": (0, lambda: nn.Conv2d(2, 4, 3, has_bias=True), "pad_mode"),
    "same with stride": (3, lambda: nn.Conv2d(4, 4, 3, 2, has_bias=True), "pad_mode"),
    "momentum": (1, lambda: nn.BatchNorm2d(4, momentum=0.1), "that is kept"),
    "slope": (2, lambda: nn.LeakyReLU(), "alpha"),
    "gelu": (4, lambda: nn.GELU(), "approximate=False"),
    "same pooling": (5, lambda: nn.MaxPool2d(3, 2, "same"), "pad_mode"),
    "max stride": (6, lambda: nn.MaxPool2d(2), "stride 1"),
    "average stride": (7, lambda: nn.AvgPool2d(2), "stride 1"),
    "epsilon": (10, lambda: nn.LayerNorm((8,)), "epsilon"),
    "std": (11, lambda: cell(lambda _, x: x / ops.std(x, 1, keepdims=True)), "n - 1"),
    "keep_prob": (12, lambda: nn.Dropout(0.1), "fraction to keep"),
}


@pytest.mark.parametrize("name", PLANTED)
def test_a_planted_default(name):
    place, layer, cause = PLANTED[name]
    result = compare(*pair({place: layer()}))
    assert result.first_divergence == str(place) and cause in result.cause, result
    assert result.divergence.cause_kind is (CauseKind.CODE if name == "std" else CauseKind.SETTING)


def test_a_new_cell_is_in_evaluation_mode():
    model, net, x = pair()
    result = compare(model, net.set_train(False), x)
    assert result.first_divergence == "1" and "set_train()" in result.cause
    assert not net.training


def test_an_epsilon_that_the_inputs_barely_show():
    model, net = tn.Sequential(tn.LayerNorm(64)), nn.SequentialCell(nn.LayerNorm((64,)))
    result = compare(model, net, torch.randn(4, 64) * 5)
    assert result.first_divergence == "0" and "very small" in result.cause


def test_a_missing_bias_is_refused_and_nothing_changes():
    net = rewrite({3: nn.Conv2d(4, 4, 3, 2, "pad", 1), 13: nn.Dense(8, 4)})
    before = snapshot(net)
    with pytest.raises(BadInput, match=r"(?s)13\.weight is 3x8.*3\.bias.*has_bias"):
        copy_weights(original(), net)
    assert snapshot(net) == before


def test_the_table_s_first_values_and_a_loss_that_does_not_reduce():
    result = compare(tn.Embedding(9, 4), nn.Embedding(9, 4), torch.arange(9))
    assert "0.01" in result.cause
    logits, labels = torch.randn(4, 3), torch.tensor([0, 1, 2, 0])
    for reduction in ("none", "mean"):
        model = module(lambda s, *both: s.loss(*both), loss=tn.CrossEntropyLoss())
        loss = nn.SoftmaxCrossEntropyWithLogits(sparse=True, reduction=reduction)
        result = compare(model, cell(lambda s, *both: s.loss(*both), loss=loss), logits, labels)
        assert result.first_divergence == {"none": "loss", "mean": None}[reduction]


def momentum(parameters):
    return torch.optim.SGD(parameters, 0.1, 0.9, weight_decay=5e-4)


OPTIMIZERS = {
    "a group": (momentum, lambda p: nn.Momentum([{"params": p, "weight_decay": 5e-4}], 0.1, 0.9)),
    "Adam": (torch.optim.Adam, lambda p: nn.Adam(p)),
    "AdamW": (torch.optim.AdamW, lambda p: optim.AdamW(p)),
    "gamma": (momentum, lambda p: nn.Momentum(p, 0.1, 0.9, weight_decay=5e-4), "1", "gamma"),
    "SGD": (momentum, lambda p: nn.SGD(p, 0.1, 0.9, weight_decay=5e-4), "1", "gamma"),
    "bias correction": (
        torch.optim.AdamW,
        lambda p: nn.AdamWeightDecay(p, eps=1e-8, weight_decay=0.01),
        "0",
        "bias correction",
    ),
    "mint": (torch.optim.Adam, lambda p: mint.optim.Adam(p), "0", "does not change"),
}


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_gradients_and_steps(name):
    model, net, x = pair()
    before, (a, b, *fault) = snapshot(net), OPTIMIZERS[name]
    result = compare(model, net, x, optimizer=(a, b))
    if fault:
        assert result.first_divergence == fault[0] and fault[1] in result.cause, result
        assert result.divergence.cause_kind is CauseKind.OPTIMIZER
    else:
        assert result.ok and not result.notes, result
    assert snapshot(net) == before
    assert (result.candidate, result.reference) == ("MindSpore on cpu", "PyTorch on cpu")


def test_the_rough_tanh_of_the_cpu_back_end_is_no_fault():
    model = module(lambda s, x: s.dense(x * 4).tanh(), dense=tn.Linear(6, 50))
    net = cell(lambda s, x: ops.tanh(s.dense(x * 4)), dense=nn.Dense(6, 50))
    copy_weights(model, net)
    result = compare(model, net, torch.randn(20, 6), gradients=True)
    assert result.ok and result.rows[1].error > 1e-5


def test_active_dropout_hides_no_later_fault():
    for layer, place in ((nn.Dense(8, 3), None), (nn.Dense(8, 3, activation="relu"), "")):
        model, net, x = pair({12: nn.Dropout(p=0.3), 13: layer})
        model[12].p = 0.3
        result = compare(model, net, x, gradients=True)
        assert result.first_divergence == place and "Dropout is active" in str(result)


def test_a_mask_that_is_not_passed_on():
    def attend(self, x, mask):
        return self.attention(x, x, x, attn_mask=mask)[0]

    model = module(attend, attention=tn.MultiheadAttention(4, 2))
    net = cell(lambda s, x, _: attend(s, x, None), attention=nn.MultiheadAttention(4, 2))
    copy_weights(model, net)
    mask = torch.ones(3, 3).triu(1).bool()
    assert compare(model, net, torch.randn(3, 2, 4), mask).first_divergence == ""


def test_a_stopped_gradient():
    wrong = cell(lambda _, x: x / ops.stop_gradient(ops.std(x, 1, ddof=1, keepdims=True)))
    assert compare(*pair({11: wrong}), gradients=True).first_divergence == "11"


def test_a_transformer_through_a_file(tmp_path):
    model = tn.Sequential(
        tn.Embedding(20, 8), tn.TransformerEncoderLayer(8, 2, 16, 0.0, batch_first=True)
    )
    net = nn.SequentialCell(
        nn.Embedding(20, 8), nn.TransformerEncoderLayer(8, 2, 16, 0.0, batch_first=True)
    ).set_train()
    path = tmp_path / "reference.npz"
    save_reference(path, model, torch.randint(20, (3, 5)), optimizer=torch.optim.Adam)
    assert copy_weights(path, net)["1.linear1.weight"] == "1.dense1.weight"
    result = compare(path, net, optimizer=nn.Adam)
    assert result.ok, result
    net[1].dense2.bias.set_data(ops.ones(8))
    assert compare(path, net).first_divergence == "1.linear2"


LAYERS = {
    "Conv1d": (lambda: tn.Conv1d(4, 2, 3, bias=False), lambda: nn.Conv1d(4, 2, 3, 1, "valid")),
    "LSTM": (lambda: tn.LSTM(6, 3, 2), lambda: nn.LSTM(6, 3, 2)),
    "GRU": (lambda: tn.GRU(6, 3), lambda: nn.GRU(6, 3)),
    "PReLU": (lambda: tn.PReLU(4), lambda: nn.PReLU(4)),
    "GroupNorm": (lambda: tn.GroupNorm(2, 4), lambda: nn.GroupNorm(2, 4)),
    "no affine": (lambda: tn.BatchNorm1d(4, affine=False), lambda: nn.BatchNorm1d(4, affine=False)),
    "mint": (lambda: tn.Linear(6, 2), lambda: mint.nn.Linear(6, 2)),
}


@pytest.mark.parametrize("name", LAYERS)
def test_renaming_goes_by_type_whatever_the_layer_is_called(name):
    model = module(lambda s, x: s.bn(x), bn=LAYERS[name][0]()).eval()
    net = cell(lambda s, x: s.embedding(x), embedding=LAYERS[name][1]())
    for parameter in model.parameters():
        parameter.data.normal_()
    copy_weights(model, net)
    result = compare(model, net, np.random.RandomState(0).randn(3, 4, 6))
    assert result.ok, result


def test_shifted_numbers_and_no_shared_memory():
    model = tn.Sequential(tn.Linear(4, 4), tn.ReLU(), tn.Linear(4, 4), tn.ReLU(), tn.Linear(4, 4))
    net = nn.SequentialCell([nn.Dense(4, 4, activation=a) for a in ("relu", "relu", None)])
    with pytest.warns(match="2 -> 1"):
        copy_weights(model, net)
    assert compare(model, net, torch.randn(5, 4), gradients=True).ok
    model[2].weight.data += 1
    assert compare(model, net, torch.randn(5, 4)).first_divergence == "2"


def test_a_parameter_of_one_s_own_is_not_renamed_by_guess():
    model = module(lambda s, x: x * s.weight, weight=tn.Parameter(torch.randn(3)))
    net = cell(lambda s, x: x * s.gamma, gamma=ms.Parameter(ops.ones(3)))
    with pytest.raises(BadInput, match=r"(?s)weight .* no counterpart.*gamma .* no counterpart"):
        copy_weights(model, net)
    copy_weights(model, net, names={"weight": "gamma"})
    assert compare(model, net, torch.randn(2, 3)).ok


def test_graph_mode_is_set_aside_and_put_back():
    ms.set_context(mode=ms.GRAPH_MODE)
    try:
        result = compare(*pair({4: nn.GELU()}))
        assert ms.get_context("mode") == ms.GRAPH_MODE
    finally:
        ms.set_context(mode=ms.PYNATIVE_MODE)
    assert result.first_divergence == "4" and "graph was not tested" in result.notes[0]
