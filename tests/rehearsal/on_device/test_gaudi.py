"""A Gaudi's quirks in eager mode."""

import importlib
import inspect

import habana_frameworks.torch.core as htcore
import pytest
import torch
from habana_frameworks.torch.hpex import optimizers
from habana_frameworks.torch.hpu.metrics import metric_localcontext

from labutils import targets
from labutils.rehearsal import errors
from labutils.rehearsal.schemas import ApiFacts
from labutils.rehearsal.stand_in import Placeholder


def test_a_blind_rename_breaks():
    assert not any(hasattr(torch.hpu, n) for n in ("empty_cache", "amp", "get_amp_supported_dtype"))
    assert isinstance(torch.hpu.get_device_capability(), str)
    assert isinstance(torch.hpu.get_device_properties(), str)
    assert torch.hpu.memory_reserved() == torch.hpu.memory_stats()["Limit"]
    with pytest.raises(TypeError):
        torch.hpu.synchronize("hpu")
    with pytest.raises(TypeError):
        torch.hpu.Event(blocking=True)
    with pytest.raises(TypeError, match="backend"):
        torch.distributed.init_process_group()
    with pytest.raises(ImportError):
        from habana_frameworks.torch.hpex.optimizers import FusedAdam  # noqa: F401


def test_calls_that_take_only_device_0():
    state = torch.hpu.get_rng_state(0)
    for call in (
        lambda: torch.hpu.get_rng_state(1),
        lambda: torch.hpu.set_rng_state(state, "hpu:1"),
        lambda: torch.hpu.set_rng_state_all([state, state]),
        lambda: torch.hpu.device(1),
    ):
        with pytest.raises((RuntimeError, AssertionError), match="only|different"):
            call()
    with torch.hpu.device(0):
        assert "InUse" in torch.hpu.memory_summary()


def test_a_complex_view_is_refused_at_once():
    with pytest.raises(RuntimeError, match="Complex datatype"):
        torch.view_as_complex(torch.ones(1, 2, device="hpu"))


def test_an_index_warns_and_is_dropped():
    with pytest.warns(UserWarning, match='"hpu:X" notation is not supported'):
        assert torch.ones(1, device="hpu:1").device.index == 0


def test_float64_is_stored_as_float32():
    x = torch.tensor([1 + 1e-10], dtype=torch.float64).to("hpu")
    assert x.dtype is torch.float64
    assert x.item() == (x + 1e-10).item() == x.add_(1e-10).item() == 1
    assert torch.tensor([2**40]).to("hpu").item() == 2**40  # int64 is whole in eager mode


def test_complex_is_refused():
    with pytest.raises(RuntimeError, match="Complex datatype"):
        torch.ones(1, dtype=torch.complex64).to("hpu")


def test_autocast_lowers_softmax_and_defaults_to_bfloat16():
    x = torch.ones(2, 2, device="hpu")
    with torch.autocast("hpu"):
        assert x.softmax(0).dtype is torch.layer_norm(x, [2], x[0]).dtype is torch.bfloat16


def test_mark_step_does_nothing_in_eager_mode(caplog):
    ran = []
    htcore.add_step_closure(ran.append, (1,))
    htcore.mark_step()
    htcore.mark_step()
    assert not ran and caplog.text.count("Calling mark_step function does not have any") == 1


def test_a_new_shape_compiles_and_an_old_one_does_not():
    def compiled(size):
        with metric_localcontext("graph_compilation") as metric:
            torch.ones(size, 77).to("hpu").tanh()
        return dict(metric.stats())["TotalNumber"]

    assert [compiled(size) for size in (5, 5, 6, 5)] == [1, 0, 1, 0]


def test_inductor_is_refused_for_the_device():
    with pytest.raises(Exception, match="hpu_backend"):
        torch.compile(lambda x: x + 1)(torch.ones(1, device="hpu"))


def test_fused_optimizers_keep_intels_defaults():
    def after_a_step(make):
        weight = torch.ones(1, device="hpu", requires_grad=True)
        weight.grad = torch.zeros_like(weight)
        make([weight]).step()
        return weight.item()

    assert after_a_step(optimizers.FusedAdamW) == 1 > after_a_step(torch.optim.AdamW)
    assert after_a_step(lambda p: optimizers.FusedSGD(p, 0.5, 0, 1.0)) == 0.5
    assert after_a_step(lambda p: torch.optim.SGD(p, 0.5, 0, 1.0)) == 1


def test_a_real_name_that_is_not_modelled_says_so():
    with pytest.raises(errors.NotImplementedError, match="hpu_initialize exists on the real stack"):
        htcore.hpu_initialize()
    with pytest.raises(errors.ImportError, match="hpex.movingavrg exists on the real stack"):
        importlib.import_module("habana_frameworks.torch.hpex.movingavrg")
    with pytest.raises(ModuleNotFoundError):
        importlib.import_module("habana_frameworks.torch.invented")


def test_signatures_are_intels():
    checked = 0
    for path, parameters in targets.get("hpu").load_facts("api", ApiFacts)["parameters"].items():
        value = importlib.import_module("habana_frameworks.torch")
        try:
            for part in path.split("."):
                value = getattr(value, part, None) or importlib.import_module(
                    f"{value.__name__}.{part}"
                )
        except (NotImplementedError, ImportError, AttributeError):
            continue
        is_ours = getattr(value, "__module__", "").startswith(
            ("labutils.rehearsal.", "labutils.vendors.")
        )
        if is_ours and not isinstance(value, Placeholder):
            ours = inspect.signature(value).parameters.values()
            names = ["**" * (p.kind is p.VAR_KEYWORD) + p.name for p in ours if p.name != "self"]
            assert ", ".join(names) == parameters, path
            checked += 1
    assert checked > 45
