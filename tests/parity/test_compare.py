"""`compare` between two PyTorch modules."""

import copy
import json
import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from labutils.errors import BadInput
from labutils.parity import compare, copy_weights, reference_file, save_reference
from labutils.parity.result import CauseKind


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


class Code(nn.Module):
    """A module whose forward pass is the function given."""

    def __init__(self, function, **children):
        super().__init__()
        self.function = function
        for name, child in children.items():
            setattr(self, name, child)

    def forward(self, *args, **kwargs):
        return self.function(self, *args, **kwargs)


def residual(self, x):
    out = self.relu(self.norm(self.first(x)))
    out = self.second(out)
    out += x
    return self.relu(out)


def network():
    def block():
        parts = {"first": nn.Linear(6, 6), "norm": nn.BatchNorm1d(6), "second": nn.Linear(6, 6)}
        return Code(residual, relu=nn.ReLU(inplace=True), **parts)

    return nn.Sequential(nn.LeakyReLU(inplace=True), block(), block(), nn.Linear(6, 3))


@pytest.fixture
def x():
    return torch.randn(16, 6)


@pytest.fixture
def models():
    model = network()
    return model, copy.deepcopy(model)


def sgd(**options):
    return lambda parameters: torch.optim.SGD(parameters, **{"lr": 0.1, "momentum": 0.9, **options})


def blame(result):
    return result.first_divergence, result.divergence.cause_kind


def test_importing_it_does_not_import_torch():
    code = "import sys, labutils.parity; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_copy_agrees_and_everything_is_left_as_found(models, x):
    original, port = models
    original[3].bias.grad = kept = torch.ones(3)
    before, batch, state = copy.deepcopy(original.state_dict()), x.clone(), torch.get_rng_state()
    result = compare(original, port, x, optimizer=sgd())
    assert result and result.ok and result.first_divergence is None and result.cause is None
    assert {"output, call 2", "gradient of weight", "bias after step 3"} <= {
        row.part for row in result.rows
    }
    for model in models:
        assert all(torch.equal(before[name], now) for name, now in model.state_dict().items())
        assert all(m.training and not m._forward_hooks for m in model.modules())
        assert model[3].weight.grad is None
    assert original[3].bias.grad is kept and kept.tolist() == [1, 1, 1]
    assert torch.equal(x, batch) and torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize("gradients", [False, True])
def test_a_large_weight_that_a_forward_pass_changes_is_put_back(gradients):
    class MaxNorm(nn.Linear):
        def forward(self, x):
            self.weight.data.clamp_(-0.01, 0.01)
            self.graph.mul_(2)
            return super().forward(x)

    original = MaxNorm(300, 300)
    original.register_buffer("graph", torch.eye(2).to_sparse())
    port, before = copy.deepcopy(original), original.weight.detach().clone()
    assert compare(original, port, torch.randn(2, 300), gradients=gradients).ok
    for model in (original, port):
        assert torch.equal(model.weight, before)
        assert torch.equal(model.graph.to_dense(), torch.eye(2))


def test_state_that_a_forward_pass_changes_is_put_back(x):
    def counting(self, x):
        self.calls += 1
        self.total = self.total + 1
        return self.table(torch.tensor([0])) * self.calls

    model = Code(counting, calls=0, table=nn.Embedding(2, 9, max_norm=0.1))
    model.register_buffer("total", torch.zeros(1))
    table = model.table.weight.clone()
    assert "same object" in compare(model, model, x).notes[0]
    assert (model.calls, model.total) == (0, 0) and torch.equal(table, model.table.weight)


@settings(max_examples=20)
@given(st.sampled_from([name for name, _ in network().named_parameters()]), st.booleans())
def test_any_changed_weight_is_traced_to_its_layer(name, training):
    torch.manual_seed(0)
    original = network().train(training)
    port = copy.deepcopy(original)
    port.get_parameter(name).data += 0.01
    result = compare(original, port, torch.randn(16, 6))
    assert not result and blame(result) == (name.rpartition(".")[0], CauseKind.WEIGHTS)
    assert name in result.cause


@pytest.mark.parametrize(
    "wrong",
    [
        lambda s, x: s.relu(s.second(s.relu(s.norm(s.first(x))))),
        lambda s, x: s.relu(s.second(s.relu(s.norm(s.first(x * 2)))) + x),
        lambda s, x: residual(s, x) + 1,
        lambda s, x: s.relu(s.second(s.norm(s.relu(s.first(x)))) + x),
        lambda s, x: s.relu(s.second(s.norm(s.first(x))) + x),
        lambda s, x: residual(s, x[:, :3]),
    ],
    ids=["no skip", "before", "after", "swapped", "a call fewer", "raises"],
)
def test_plain_code_is_put_down_to_the_enclosing_module(models, x, wrong):
    models[1][2].function = wrong
    assert blame(compare(*models, x)) == ("2", CauseKind.CODE)


def test_an_error_of_the_candidate_is_given_once(x):
    original = nn.Sequential(Code(lambda _, x: x))
    result = compare(original, nn.Sequential(Code(lambda _, x: x[99])), x)
    assert blame(result) == ("0", CauseKind.EXCEPTION) and result.cause.count("IndexError") == 1


def test_running_statistics_that_are_updated_differently(x):
    class UpdatesTwice(nn.BatchNorm1d):
        def forward(self, x):
            super().forward(x)
            return super().forward(x)

    original, port = nn.Sequential(nn.BatchNorm1d(6)), nn.Sequential(UpdatesTwice(6))
    assert blame(compare(original, port, x)) == ("0", CauseKind.STATISTICS)


def test_the_model_itself_has_the_empty_name(x):
    result = compare(Code(lambda _, x: x.std(1)), Code(lambda _, x: x.std(1, correction=0)), x)
    assert result.first_divergence == "" and not result.ok and "of 6 values" in result.cause


@dataclass
class Output:
    a: torch.Tensor
    b: list


@pytest.mark.parametrize(
    ("returns", "cause"),
    [
        (lambda x: {"b": [x + 1, None], "a": x}, None),
        (lambda x: (x, [x + 1]), None),
        (lambda x: Output(x, [x + 1]), None),
        (lambda x: {"a": x, "b": [x + 2]}, "['b'][0]"),
        (lambda x: {"a": x}, "Only the reference returns"),
        (lambda x: {"a": x, "c": [x + 1]}, "Only the reference returns"),
        (lambda x: (x, x + 1, x), "Only the candidate returns"),
        (lambda x: None, "Only the reference returns"),
    ],
)
def test_tuple_and_dict_outputs(x, returns, cause):
    original = Code(lambda _, x: {"a": x, "b": [x + 1, None]})
    result = compare(original, Code(lambda _, x: returns(x)), x)
    assert result.ok if cause is None else not result.ok and cause in str(result)


@pytest.mark.parametrize("original", [1.0, np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("port", [1.0, np.nan, np.inf, -np.inf])
def test_only_numbers_and_masks_agree(original, port):
    def giving(number, beside=2.0):
        return nn.Sequential(Code(lambda _: torch.tensor([number, beside])))

    def run(a, b):
        return compare(Code(lambda s: s.m[0](), m=a), Code(lambda s: s.m[0](), m=b))

    assert run(giving(original), giving(port)).ok == (original == port != np.inf)
    assert run(giving(original), giving(original, 2.1)).first_divergence == "m.0"


def test_it_never_agrees_on_nothing(x):
    for nothing in (None, "text", {}, torch.empty(0)):
        with pytest.raises(BadInput, match="nothing to compare"):
            compare(Code(lambda s, _: s.it, it=nothing), Code(lambda s, _: s.it, it=nothing), x)
    result = compare(nn.Tanh(), nn.Tanh(), x * np.nan)
    assert not result.ok and blame(result) == (None, CauseKind.NOT_FINITE)
    with pytest.raises(BadInput, match="no trainable"):
        compare(nn.Tanh(), nn.Tanh(), x, gradients=True)


def test_integers_must_be_equal():
    ids = torch.tensor([10**9, 5])
    assert not compare(nn.Identity(), Code(lambda _, x: x + 1), ids).ok


def flat_rewrite(original, activation=torch.relu):
    a, b, c = (copy.deepcopy(original[i]) for i in (0, 2, 4))
    inner = Code(lambda s, x: s.b(torch.relu(s.a(x))), a=a, b=b)
    return Code(lambda s, x: s.head(activation(s.body(x))), head=c, body=inner)


def test_different_pieces(x):
    original = nn.Sequential(
        nn.Linear(6, 6), nn.ReLU(), nn.Linear(6, 6), nn.ReLU(), nn.Linear(6, 6)
    )
    result = compare(original, flat_rewrite(original), x, optimizer=sgd())
    assert result.ok and "no counterpart" in result.notes[0]

    port = flat_rewrite(original)
    port.body.b.bias.data += 1
    assert compare(original, port, x).first_divergence == "2"
    result = compare(original, flat_rewrite(original, torch.tanh), x)
    assert result.first_divergence == "" and "'3' (ReLU)" in result.cause

    shifted = nn.Sequential(nn.Identity(), *copy.deepcopy(original))
    assert compare(original, shifted, x).ok
    shifted[4] = nn.GELU()
    result = compare(original, shifted, x)
    assert blame(result) == ("3", CauseKind.LAYER_TYPE) and "GELU" in result.cause


def test_a_folded_batch_norm_is_another_form_and_hides_no_later_fault(x):
    original = nn.Sequential(nn.Linear(6, 6), nn.BatchNorm1d(6), nn.Tanh(), nn.Linear(6, 2))
    original(x * 3)
    port = copy.deepcopy(original.eval())
    port[0], port[1] = nn.utils.fuse_linear_bn_eval(original[0], original[1]), nn.Identity().eval()
    assert compare(original, port, x).ok
    port[3].bias.data += 1
    assert compare(original, port, x).first_divergence == "3"


def test_modes_and_dropout_are_mentioned(x):
    original = nn.Sequential(nn.Linear(6, 6), nn.Dropout(0.3))
    port = copy.deepcopy(original)
    assert "Dropout is active" in str(compare(original, port, x))
    result = compare(original, port.eval(), x)
    assert blame(result) == ("1", CauseKind.MODE)
    result = compare(original[:1], port[:1].eval(), x)
    assert result.ok and "evaluation mode" in result.notes[0]


@pytest.mark.parametrize("inplace", [False, True])
def test_another_random_stream_is_no_fault(x, inplace):
    original = nn.Sequential(nn.Linear(6, 6), nn.Dropout(0.3, inplace), nn.Linear(6, 2))
    port = copy.deepcopy(original)
    port[0].register_forward_hook(lambda _, __, out: out + 0 * torch.rand(1))
    result = compare(original, port, x, gradients=True)
    assert result.ok and "reference's masks" in str(result)
    port[1].p = 0.31
    assert blame(compare(original, port, x)) == ("1", CauseKind.SETTING)


def test_magnified_rounding_is_no_fault(x):
    original = nn.Sequential(nn.Linear(6, 6), Code(lambda _, x: (x * 3000).sin()))
    port = copy.deepcopy(original).double()
    result = compare(original, port, x, gradients=True)
    assert result.ok and max(row.error for row in result.rows) > 1e-4
    assert compare(original, port, x, tolerance=1e-5).first_divergence == "1"


def test_half_precision_on_a_model_in_the_middle_of_training(models, x, tmp_path):
    original, port = (model.eval() for model in models)
    loss = original(x.clone()).square().mean()
    loss.backward(retain_graph=True)
    gradient = original[3].weight.grad.clone()
    result = compare(original, port.bfloat16(), x, gradients=True)
    assert result.ok and "bfloat16" in result.notes[0]
    save_reference(tmp_path / "reference", original, x, gradients=True)
    assert torch.equal(original[3].weight.grad, gradient)
    loss.backward()
    assert torch.equal(original[3].weight.grad, 2 * gradient)


def test_wrapped_and_fused_modules_and_keywords():
    layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
    original = nn.TransformerEncoder(layer, 2).eval()
    port, tokens = copy.deepcopy(original), torch.randn(2, 5, 8).numpy().astype(float)
    mask = {"src_key_padding_mask": torch.arange(5) >= torch.tensor([[5], [3]])}
    assert compare(original, nn.DataParallel(port).eval(), tokens, kwargs=mask).ok
    port.layers[1].self_attn.out_proj.bias.data += 1
    result = compare(original, port, tokens, kwargs=mask)
    assert result.first_divergence == "layers.1.self_attn" and "out_proj.bias" in result.cause


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_scripted_modules_odd_buffers_and_inference_mode(x):
    original = nn.Sequential(nn.Linear(6, 6), nn.BatchNorm1d(6), nn.ReLU(inplace=True))
    assert compare(original, torch.jit.script(copy.deepcopy(original)), x).ok
    original.register_buffer("expanded", torch.ones(1).expand(3))
    original.register_buffer("sparse", torch.eye(2).to_sparse())
    with torch.inference_mode():
        port = copy.deepcopy(original)
        assert compare(original, port, x).ok
    assert original[1].num_batches_tracked == port[1].num_batches_tracked == 0


def test_a_backward_fault_is_traced_to_a_module_without_weights(x):
    def build(function):
        torch.manual_seed(0)
        return nn.Sequential(nn.Linear(6, 6), nn.ReLU(), Code(function), nn.Linear(6, 2))

    original, port = build(lambda _, x: x * x), build(lambda _, x: x * x.detach())
    assert compare(original, port, x).ok
    result = compare(original, port, x, gradients=True)
    assert blame(result) == ("2", CauseKind.BACKWARD) and "0.5 times" in result.cause


def test_a_detached_skip_and_a_frozen_weight(models, x):
    original, port = models
    port[2].function = lambda s, x: s.relu(s.second(s.relu(s.norm(s.first(x)))) + x.detach())
    assert compare(original, port, x, gradients=True).first_divergence == "2"
    port[3].bias.requires_grad = False
    result = compare(original, port, x, gradients=True)
    assert (
        blame(result) == ("3", CauseKind.FROZEN_WEIGHT)
        and "reference trains 3.bias" in result.cause
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"weight_decay": 0.01}, "decay is stronger"), ({"momentum": 0.8}, "momentum"),
     ({"lr": 0.2}, "2 times")],
)  # fmt: skip
def test_optimizers(models, x, options, cause):
    result = compare(*models, x, optimizer=(sgd(), sgd(**options)))
    assert blame(result) == ("1.first", CauseKind.OPTIMIZER) and cause in result.cause


def test_bad_arguments(models, x):
    original, port = models
    for message, arguments, options in [
        ("not a PyTorch module", (original, len, x), {}),
        ("first argument", (None, port, x), {}),
        ("reference cannot run", (original, port, x[:, :2]), {}),
        ("reference cannot run", (original, port), {}),
        ("takes a function", (original, port, x), {"optimizer": sgd()(original.parameters())}),
        ("steps", (original, port, x), {"optimizer": sgd(), "steps": 0}),
        ("moved no weight", (original, port, x), {"optimizer": sgd(lr=0)}),
        ("tolerance", (original, port, x), {"tolerance": np.nan}),
        ("no values yet", (nn.LazyLinear(2), port, x), {}),
    ]:
        with pytest.raises(BadInput, match=message):
            compare(*arguments, **options)
    assert not any(module._forward_hooks for module in original.modules())


def test_the_notebook_view_escapes_names(x):
    original, port = nn.Sequential(), nn.Sequential()
    original.add_module("<b>$", nn.Tanh())
    port.add_module("<b>$", nn.ReLU())
    html = compare(original, port, x)._repr_html_()
    assert "<table>" in html and "image/png" in html and "&lt;b&gt;$" in html and "<b>$" not in html
    assert html.count("<th>") == 5  # more do not fit beside the editor


def test_a_saved_reference_gives_the_same_verdicts(models, x, tmp_path):
    path, port = tmp_path / "reference", network()
    save_reference(path, models[0], x, loss=torch.mean, optimizer=sgd())
    assert blame(compare(path, port)) == ("1.first", CauseKind.WEIGHTS)
    copy_weights(path, port)
    assert "not compared" in compare(str(path), port, x).notes[0]
    assert compare(path, port, loss=torch.mean, optimizer=sgd()).ok
    assert blame(compare(path, port, loss=torch.sum)) == ("", CauseKind.LOSS)
    assert "momentum" in compare(path, port, loss=torch.mean, optimizer=sgd(momentum=0)).cause
    port[2].function = lambda s, x: residual(s, x * 2)
    assert compare(path, port).first_divergence == "2"
    with pytest.raises(BadInput, match="other inputs"):
        compare(path, port, x + 1)
    with np.load(path, allow_pickle=False) as archive:
        assert all(archive[name].dtype != object for name in archive)


@pytest.fixture(scope="module")
def small_file(tmp_path_factory):
    path, model = tmp_path_factory.mktemp("saved") / "reference.npz", nn.Linear(2, 2)
    save_reference(path, model, torch.ones(1, 2))
    return path, model


@given(st.floats(0, 1, exclude_max=True), st.booleans())
def test_a_cut_or_damaged_file_never_gives_a_wrong_answer(small_file, where, cut):
    path, model = small_file
    content = bytearray(path.read_bytes())
    place = int(where * len(content))
    content[place] ^= 0x55
    damaged = path.with_name("damaged.npz")
    damaged.write_bytes(content[:place] if cut else content)
    try:
        assert compare(damaged, model).ok and not cut  # some of a zip's bytes mean nothing
    except BadInput as error:
        assert "incomplete or damaged" in str(error) or not cut


@pytest.mark.parametrize(
    ("kind", "changes", "cause"),
    [
        ("Weight", {"use": "borrowed"}, r"'borrowed' - at `\$.use`"),
        ("Call", {"turn": "first"}, r"Expected `int`, got `str` - at `\$.turn`"),
        ("Call", {"layer": None}, r"got `null` - at `\$.layer`"),
        ("Value", {"data": 3}, r"Expected `Tensor`, got `int` - at `\$.data`"),
        ("Layer", {"colour": "red"}, "unknown field `colour`"),
        ("Recording", {"calls": {"list": []}}, "holds no outputs"),
    ],
)
def test_a_wrong_field_of_a_file_is_named(small_file, tmp_path, kind, changes, cause):
    path, model = small_file
    with np.load(path) as archive:
        arrays = dict(archive)
    header = json.loads(arrays["labutils_reference"].tobytes())
    dict(header["records"])[kind].update(changes)
    arrays["labutils_reference"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    np.savez(tmp_path / "damaged.npz", **arrays)
    with pytest.raises(BadInput, match=f"damaged .*{cause}"):
        compare(tmp_path / "damaged.npz", model)


def test_what_was_one_object_is_one_object_when_it_is_read(tmp_path):
    model = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 2)).bfloat16()
    model[1].weight = model[0].weight
    save_reference(tmp_path / "reference", model, torch.ones(1, 2))
    recording, _ = reference_file.read(tmp_path / "reference")
    first, second, root = recording.calls
    assert first.layer is recording.layers[1] and first.parent is root
    assert first.outputs[""] is second.inputs["[0][0]"]
    assert first.layer.weights["weight"].tensor is second.layer.weights["weight"].tensor


def test_foreign_files(small_file, tmp_path):
    path, model = small_file
    torch.save(model.state_dict(), tmp_path / "torch")
    (tmp_path / "text").write_text("{}")
    np.savez(tmp_path / "newer", labutils_reference=np.frombuffer(b'{"format": 2}', np.uint8))
    messages = {"torch": "not a ref", "text": "not a ref", "newer.npz": "Upgrade", "no": "Cannot"}
    for name, message in messages.items():
        with pytest.raises(BadInput, match=message):
            compare(tmp_path / name, model)
    with pytest.raises(BadInput, match="without gradients"):
        compare(path, model, gradients=True)


@pytest.mark.slow
@pytest.mark.parametrize("target", ["hpu", "npu"])
def test_a_candidate_on_a_device(rehearse, target):
    rehearse(
        target,
        f"""
        import copy, torch
        from torch import nn
        from labutils.parity import compare

        original = nn.Sequential(nn.Conv2d(1, 4, 3), nn.BatchNorm2d(4), nn.ReLU(True), nn.Flatten())
        port, x = copy.deepcopy(original).to("{target}"), torch.randn(4, 1, 6, 6)
        result = compare(original, port, x, optimizer=torch.optim.AdamW)
        assert result.ok and result.candidate == "PyTorch on {target} (rehearsal)", result
        for where in ("cpu", "{target}"):  # one loss serves both, wherever its labels are
            labels, weight = torch.arange(4).to(where), torch.rand(64).to(where)
            for loss in (
                lambda y: nn.functional.cross_entropy(y, labels, weight=weight),
                lambda y: -y.log_softmax(1)[torch.arange(4), labels].mean(),
            ):
                result = compare(original, port, x, loss=loss)
                assert result.ok and "loss" in [row.part for row in result.rows], result
        with torch.autocast("{target}", torch.bfloat16):
            assert "bfloat16" in compare(original, port, x).notes[0]
        if "{target}" == "npu":
            port[0].register_forward_hook(lambda _, i, o: o + torch.npu.conv.allow_hf32)
            assert compare(original, port, x).ok and torch.npu.conv.allow_hf32
        port[1].momentum = 0.9
        assert compare(original, torch.compile(port, backend="eager"), x).first_divergence == "1"
        """,
    )
