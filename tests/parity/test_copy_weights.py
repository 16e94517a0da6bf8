"""The rules of `copy_weights` that need only PyTorch."""

import copy
from collections import OrderedDict

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from labutils.errors import BadInput
from labutils.parity import compare, copy_weights
from labutils.parity.weights import plan_copy


def named(**layers):
    return nn.Sequential(OrderedDict(layers))


@pytest.mark.filterwarnings("ignore:These layers were paired")
@given(st.lists(st.tuples(st.sampled_from("LN"), st.booleans(), st.booleans()), min_size=1))
def test_layers_without_weights_may_come_and_go(plan):
    def build(side):
        layers = []
        for kind, *padded in plan:
            layers += [nn.Identity()] * padded[side]
            layers.append(nn.Linear(3, 3) if kind == "L" else nn.LayerNorm(3))
            nn.init.normal_(layers[-1].weight)
        return nn.Sequential(*layers)

    original, port = build(0), build(1)
    copy_weights(original, port)
    assert all(map(torch.equal, original.parameters(), port.parameters()))


def test_names_count_for_more_than_order():
    original = named(q=nn.Linear(2, 2), k=nn.Linear(2, 2))
    port = named(k=nn.Linear(2, 2), q=nn.Linear(2, 2))
    copy_weights(original, port)
    assert torch.equal(original.q.weight, port.q.weight)
    assert copy_weights(original, port, names={"q": "k", "k": "q"})["q.bias"] == "k.bias"
    with pytest.raises(BadInput, match="Did you mean 'q'"):
        copy_weights(original, port, names={"qq": "k"})


def test_a_refusal_names_everything_and_changes_nothing():
    original = named(
        fc1=nn.Linear(2, 2), fc2=nn.Linear(2, 2), fc3=nn.Linear(2, 2), n=nn.LayerNorm(2)
    )
    port = named(fc1=nn.Linear(2, 2), fc3=nn.Linear(2, 3), n=nn.PReLU(2))
    before = copy.deepcopy(port)
    with pytest.raises(BadInput) as refusal:
        copy_weights(original, port)
    for words in ("fc2.weight", "fc2.bias", "fc3.weight is 2x2", "(LayerNorm)", "(PReLU)"):
        assert words in str(refusal.value)
    problems = plan_copy(original, port, {}).problems
    assert len(problems) == 7 and all(problem in str(refusal.value) for problem in problems)
    assert all(map(torch.equal, before.parameters(), port.parameters()))


def test_tied_weights():
    def build(tied):
        made = named(table=nn.Embedding(4, 2), head=nn.Linear(2, 4, bias=False))
        if tied:
            made.head.weight = made.table.weight
        return made

    original, untied, ids = build(True), build(False), torch.arange(4)
    copy_weights(original, untied)
    assert (
        compare(original, untied, ids).ok and not compare(original, untied, ids, gradients=True).ok
    )
    assert compare(original, copy.deepcopy(original), ids, optimizer=torch.optim.AdamW).ok
    with pytest.raises(BadInput, match="one tensor"):
        copy_weights(build(False), build(True))


def test_a_buffer_that_stays_behind_is_mentioned():
    original = nn.Linear(2, 2)
    original.register_buffer("mask", torch.ones(2))
    with pytest.warns(match="mask"):
        copy_weights(original, nn.Linear(2, 2))
    with pytest.raises(BadInput, match="any weights"):
        copy_weights(nn.ReLU(), nn.ReLU())
