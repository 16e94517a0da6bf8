"""Every real name can be read, and one with no model says so when it is used."""

import importlib
import importlib.metadata
import inspect
import pkgutil

import pytest
import torch

from labutils import targets
from labutils.rehearsal import errors, session
from labutils.rehearsal.placeholders import Placeholder
from labutils.rehearsal.schemas import ANY_NAME, ApiFacts

TARGET = targets.get(session.get_target())
API = TARGET.load_facts("api", ApiFacts)
SHIMS = ("gpu_migration", "transfer_to_npu")  # importing one changes PyTorch for good
UNMODELLED = {
    "hpu": "habana_frameworks.torch.hpex.kernels:CTCLoss",
    "npu": "torch_npu.contrib.module:DropoutWithByteMask",
}


def test_every_module_imports_and_every_name_can_be_read():
    modules = [name for name in API["names"] if not name.endswith(SHIMS)]
    for name in modules:
        module = importlib.import_module(name)
        for attribute in API["names"][name].split():
            if attribute != ANY_NAME and attribute not in SHIMS:
                getattr(module, attribute)
    assert len(modules) > 100


def test_no_other_name_is_offered(device):
    with pytest.raises(ModuleNotFoundError):
        importlib.import_module(f"{TARGET.plugin}.invented")
    assert not hasattr(importlib.import_module(TARGET.plugin), "invented")
    assert not hasattr(getattr(torch, device), "CUDAGraph")
    assert not hasattr(getattr(torch.ops, device), "invented")


@pytest.mark.parametrize(
    "use",
    [
        lambda real: real(),
        lambda real: real.apply(1),
        lambda real: type("Mine", (real,), {})(),
        lambda real: real.option["key"],
        lambda real: setattr(real, "option", 1),
        lambda real: list(real.values),
        lambda real: 2 * real.size,
        lambda real: 1 if real.flag else 0,
    ],
)
def test_a_name_with_no_model_says_so_when_it_is_used(use, device):
    real = pkgutil.resolve_name(UNMODELLED[device])
    assert callable(real.apply)
    with pytest.raises(errors.NotImplementedError, match="exists in the vendor's software"):
        use(real)


def test_so_do_operators_methods_and_closed_modules(device):
    uses = {
        "hpu": [
            lambda: torch.ops.hpu.cast_to_fp8_v2(),
            lambda: torch.hpu.HPUGraph.replayV3(None),
            lambda: importlib.import_module("habana_frameworks.mediapipe.fn").Crop(),
        ],
        "npu": [
            lambda: torch.ops.npu.npu_moe_gating_top_k(),
            lambda: torch.npu.Event().ipc_handle(),
            lambda: torch.nn.Linear(1, 1).cast_weight("npu"),
            lambda: torch.npu.memory_stats()["segment.all.peak"],
            lambda: importlib.import_module("torch_npu._C")._npu_getOption("x"),
        ],
    }
    for use in uses[device]:
        with pytest.raises(errors.NotImplementedError, match="exists in the vendor's software"):
            use()


def test_a_class_is_one_object_under_all_its_names(device):
    first, second = {
        "hpu": ("hpex.kernels:FusedSDPA", "hpex.kernels.FusedSDPA:FusedSDPA"),
        "npu": ("npu.amp:GradScaler", "npu.amp.grad_scaler:GradScaler"),
    }[device]
    inner = pkgutil.resolve_name(f"{TARGET.plugin}.{second}")
    assert pkgutil.resolve_name(f"{TARGET.plugin}.{first}") is inner
    assert not isinstance(inner, Placeholder)


def test_the_plugin_is_installed_and_says_that_it_is_a_rehearsal():
    assert importlib.metadata.version(TARGET.distribution) == f"{API['release']}+rehearsal"


def list_parameters(function):
    stars = {inspect.Parameter.VAR_POSITIONAL: "*", inspect.Parameter.VAR_KEYWORD: "**"}
    found = inspect.signature(function).parameters.values()
    return [stars.get(p.kind, "") + p.name for p in found if p.name not in ("self", "cls")]


def test_signatures_are_the_vendors():
    wrong, checked = {}, 0
    for path, parameters in API["parameters"].items():
        parts = path.removeprefix("habana_dataloader.").split(".")
        value = importlib.import_module(
            TARGET.plugin if ".".join(parts) == path else "habana_dataloader"
        )
        for part in parts:
            value = getattr(value, part, None) if inspect.isclass(value) else get_part(value, part)
        home = getattr(value, "__module__", None) or ""
        if home.startswith(("labutils.rehearsal.", "labutils.vendors.")):
            if not isinstance(value, Placeholder):
                checked += 1
                if (ours := ", ".join(list_parameters(value))) != parameters:
                    wrong[path] = ours, parameters
    assert wrong == {} and checked > 70


def get_part(module, name):
    if name in dir(module):
        return getattr(module, name)
    return importlib.import_module(f"{module.__name__}.{name}")


def test_a_switch_of_the_cards_does_nothing_but_keeps_its_parameters(device):
    switch, keyword = {
        "hpu": ("core:hpu_initialize", "model"),
        "npu": ("npu.memory:_record_memory_history", "max_entries"),
    }[device]
    call = pkgutil.resolve_name(f"{TARGET.plugin}.{switch}")
    assert call(**{keyword: 1}) is None
    with pytest.raises(TypeError, match="unexpected keyword"):
        getattr(torch, device).reset_accumulated_memory_stats(invented=1)
