"""Autocast, by each vendor's own lists of operators."""

import torch

from labutils.rehearsal.device import private
from labutils.rehearsal.device.card import AutocastPolicy, Card, fail
from labutils.rehearsal.device.memory import map_tensors

_KEY = f"Autocast{private.KEY}"


def _cast(tensor: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    is_eligible = tensor.is_floating_point() and tensor.dtype is not torch.float64
    return tensor.to(dtype) if is_eligible and not tensor.is_cpu else tensor


def _has_float32(value: object) -> bool:
    if isinstance(value, (list, tuple)):
        return any(map(_has_float32, value))
    return isinstance(value, torch.Tensor) and value.dtype is torch.float32 and not value.is_cpu


def _make_kernel(card: Card, operator: str, policy: AutocastPolicy) -> private.Kernel:
    @private.hide_from_dynamo
    def kernel(*args: object, **kwargs: object) -> object:
        if policy == "banned":
            fail(RuntimeError(f"{operator} is unsafe to autocast. Use its with_logits form."))
        dtype = torch.get_autocast_dtype(card.name)
        if policy == "float32" or (policy == "widest" and _has_float32(args)):
            dtype = torch.float32
        count = 1 if policy == "low_first" else len(args)
        with private.disable_autocast():
            cast = map_tensors(lambda tensor: _cast(tensor, dtype), args[:count])
            return private.get_overload(operator)(*cast, *args[count:], **kwargs)

    return kernel


def install(card: Card) -> None:
    torch.set_autocast_dtype(card.name, card.autocast_dtype)
    private.register_fallback(torch.library.fallthrough_kernel, _KEY)
    policies = {
        f"aten::{name}": policy
        for policy, names in card.autocast_policies.items()
        for name in names.split()
    }
    for operator, schema in private.list_schemas("aten"):
        if schema.name in policies and not schema.is_mutable:
            private.register(operator, _make_kernel(card, operator, policies[schema.name]), _KEY)
