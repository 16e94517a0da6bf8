"""Run every operator by its CPU kernel, after the checks that a card would make."""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch

from labutils.rehearsal import coverage, errors
from labutils.rehearsal.device import interrupts, judging, memory, private, sizes
from labutils.rehearsal.device.card import Card

_CPU = torch.device("cpu")
_Tensor = torch.Tensor
_tensor = torch.tensor  # before `pinning.py` or a vendor's shim wraps it
_COMPOSITE = ("CompositeExplicitAutograd", "CompositeExplicitAutogradNonFunctional")
_HALF = (torch.float16, torch.bfloat16)

# These change a tensor's description and never read its bytes.
_METADATA = (
    "as_strided view _reshape_alias unfold view_as_real view_as_complex is_set_to "
    "set_.source_Storage set_.source_Storage_storage_offset set_.source_Tensor"
)
# Those of them that a card may lack.
_JUDGED_VIEWS = ("aten::unfold", "aten::view_as_complex")
# These must see the device tensor itself, and PyTorch's own version is right.
_LEFT_ALONE = {"_unsafe_view", "is_pinned", "_pin_memory", "lift", "unsafe_split", "_lazy_clone"}
# Arguments that may stay on the CPU, as they may with CUDA.
_MAY_BE_ON_HOST = {
    "copy_": ("self", "src"),
    "_foreach_copy_": ("self", "src"),
    "index": ("indices",),
    "index_put": ("indices",),
    "index_put_": ("indices",),
    "_index_put_impl_": ("indices",),
    "_unsafe_index": ("indices",),
    "_pack_padded_sequence": ("lengths",),
    "_ctc_loss": ("targets", "input_lengths", "target_lengths"),
    "_ctc_loss_backward": ("targets", "input_lengths", "target_lengths"),
    "_foreach_addcdiv_": ("scalars",),
    "_foreach_addcmul_": ("scalars",),
    "is_same_size": ("self", "other"),
}
# Their results are values that the host must wait for.
_WAITS = {"_local_scalar_dense", "equal", "nonzero", "masked_select", "_unique2", "allclose"}
# Composites whose parts both cards have, or whose generic version needs a kernel in C++.
_KEPT_WHOLE = {"_convolution", "_to_copy", "_pack_padded_sequence", "_safe_softmax", "allclose"}
# Most CPUs have no fast 16-bit kernel for these. Like a card, add up in float32 and round once.
_WIDENED = {"convolution", "convolution_backward", "mm", "addmm", "bmm", "baddbmm"}


def _map(function: Callable[[torch.Tensor], Any], value: Any) -> Any:
    if isinstance(value, _Tensor):
        return function(value)
    if isinstance(value, (list, tuple)):
        return type(value)([_map(function, item) for item in value])
    return value


class _Kernel:
    """One operator, with what its schema says worked out once."""

    def __init__(self, card: Card, operator: Any) -> None:
        schema = operator._schema
        self.card, self.call = card, operator._op
        self.name = schema.name.partition("::")[2]
        self.places = any(argument.name == "device" for argument in schema.arguments)
        on_host = _MAY_BE_ON_HOST.get(self.name, ())
        # For each tensor argument: position, name, is it written to, may it be on the CPU.
        self.slots = [
            (
                None if argument.kwarg_only else position,
                argument.name,
                bool(argument.alias_info and argument.alias_info.is_write),
                self.places or argument.name in on_host,
            )
            for position, argument in enumerate(schema.arguments)
            if "Tensor" in str(argument.type)
        ]
        self.takes_numbers = private.takes_numbers(self.name)
        overload = f".{schema.overload_name}" if schema.overload_name else ""
        self.judge = judging.Judge(card, schema.name + overload)
        self.estimate = sizes.estimator(self.name, operator)

    def __call__(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        interrupts.safe_point()
        quiet = private.profiling()  # a trace should show the operator, not our workings
        if quiet:
            private.record_operators(False)
        try:
            with private.without_cpu_autocast():
                return self._run(args, kwargs)
        except Exception:
            with self.card.raising():  # entered only now, because every operator comes this way
                raise
        finally:
            if quiet:
                private.record_operators(True)

    def _run(self, given: tuple[Any, ...], named: dict[str, Any]) -> Any:
        card, args, kwargs = self.card, list(given), dict(named)
        card.init()
        tensors: list[torch.Tensor] = []
        written: dict[int, tuple[torch.Tensor, torch.Tensor]] = {}
        fetches = self.name in _WAITS

        def lower(tensor: Any) -> Any:
            nonlocal fetches
            if not isinstance(tensor, _Tensor):
                return tensor if tensor is None or self.takes_numbers else wrap_number(tensor)
            if tensor.is_cpu:
                if not may_be_on_host and (writes or tensor.dim()):
                    self._refuse_mix(_CPU, key)
                fetches = fetches or writes
                host = tensor
            else:
                tensors.append(tensor)
                host = memory.on_host(tensor)
            if writes:
                written[id(host)] = tensor, host
            return host

        def wrap_number(number: Any) -> torch.Tensor:
            # The dispatcher hands over a wrapped scalar as a Python number.
            dtype = torch.result_type(tensors[0], number) if tensors else None
            return _tensor(number, dtype=dtype, device=_CPU)

        for position, key, writes, may_be_on_host in self.slots:  # noqa: B007 (read by `lower`)
            holder: Any = kwargs if position is None else args
            at = key if position is None else position
            if (at in kwargs) if position is None else (position < len(args)):
                value = holder[at]
                holder[at] = [lower(v) for v in value] if type(value) is list else lower(value)

        dtype, queued = kwargs.get("dtype"), kwargs.get("non_blocking")
        device = self._destination(tensors, kwargs)
        if card.observer:
            card.observer.see(self.name, tensors, dtype, fetches or device is _CPU and not queued)
        if not self.judge.enforce(self.judge.ask(given, named, tensors), tensors, dtype):
            card.before(self.name, tensors)
        if fetches or device is _CPU:
            card.wait()
        elif self.estimate:
            memory.make_room(self.estimate(given, kwargs, tensors), device, self.name)
        result = self._compute(args, kwargs, tensors)

        for tensor, host in written.values():
            if tensor is not host:
                card.store(host)
                memory.follow(tensor, host)

        def lift(host: torch.Tensor) -> torch.Tensor:
            if id(host) in written:
                return written[id(host)][0]
            if device is _CPU:
                return host
            card.store(host)
            return memory.on_device(host, device)

        if self.name == "_pack_padded_sequence":  # its batch sizes stay on the CPU
            return lift(result[0]), result[1]
        return _map(lift, result)

    def _destination(self, tensors: list[torch.Tensor], kwargs: dict[str, Any]) -> torch.device:
        """Where the results go. Also points a factory's arguments at the CPU."""
        card = self.card
        device = tensors[0].device if tensors else _device(card.name, card.index)
        if self.places:
            asked = kwargs.get("device")
            if asked is None and self.name == "_to_copy" and "dtype" in kwargs:
                kwargs["dtype"] = card.cast(kwargs["dtype"])
            kwargs.update(device=_CPU, pin_memory=None)
            kwargs.pop("non_blocking", None)
            if asked is not None:
                return _CPU if asked.type == "cpu" else _device(card.name, card.place(asked.index))
        elif self.name not in _MAY_BE_ON_HOST:
            for tensor in tensors[1:]:
                if tensor.get_device() != device.index:
                    self._refuse_mix(tensor.device, None, device)
        return device

    def _compute(self, args: list[Any], kwargs: dict[str, Any], tensors: list[Any]) -> Any:
        if self.name in _WIDENED and not kwargs.keys() - {"alpha", "beta"}:
            dtype = tensors[0].dtype
            if dtype in _HALF and all(tensor.dtype is dtype for tensor in tensors):
                wide = self.call(*_map(_Tensor.float, args), **kwargs)
                return _map(lambda tensor: tensor.to(dtype), wide)
        if self.name == "histc" and not args[0].is_floating_point():  # only the CPU's refuses
            return self.call(args[0].double(), *args[1:], **kwargs).to(args[0].dtype)
        return self.call(*args, **kwargs)

    def _refuse_mix(
        self, stray: torch.device, argument: str | None, device: torch.device | None = None
    ) -> None:
        device = device or _device(self.card.name, self.card.index)
        where = f"argument {argument!r} of " if argument else ""
        raise RuntimeError(
            "Expected all tensors to be on the same device, but found at least two devices, "
            f"{device} and {stray}! (in {where}{self.name}){self.card.mixed_devices_hint}"
        )


_device = cache(torch.device)


def _wanted(operator: str, schema: Any, route: str | None) -> bool:
    """Should this operator bypass PyTorch's generic version, to give exactly the CPU's result?"""
    if not any(private.has_kernel(operator, key) for key in _COMPOSITE):
        # With no generic version the fallback gets it. A few have only an inexact one.
        implicit = private.has_kernel(operator, "CompositeImplicitAutograd")
        return implicit and private.has_kernel(operator, "CPU")
    name = schema.name.partition("::")[2]
    if route == "composite" and name not in _KEPT_WHOLE:
        if not any(argument.name == "device" for argument in schema.arguments):
            return False  # as on the card, so that each of its parts is judged
    if name in _LEFT_ALONE or name.startswith(("unsafe_split", "sym_", "_nested", "_sparse")):
        return False
    if any(value.alias_info and not value.alias_info.is_write for value in schema.returns):
        return False  # a view
    if schema.returns and all("Tensor" not in str(value.type) for value in schema.returns):
        return False  # a question about the tensor, such as its size
    reshapes = name.endswith("_") and torch.Tag.inplace_view in private.overload(operator).tags
    return not reshapes


def install(card: Card) -> None:
    kernel_for = cache(lambda operator: _Kernel(card, operator))

    def fallback(operator: Any, /, *args: Any, **kwargs: Any) -> Any:
        return kernel_for(operator)(args, kwargs)

    def by_name(operator: str) -> Callable[..., Any]:
        resolve = cache(lambda: kernel_for(private.overload(operator)))

        def kernel(*args: Any, **kwargs: Any) -> Any:
            return resolve()(args, kwargs)

        return kernel

    def refuse_layout(*_: Any, **__: Any) -> Any:
        with card.raising():
            raise errors.NotImplementedError(memory.DENSE_ONLY)

    def index(tensor: torch.Tensor, indices: list[Any]) -> Any:
        if tensor.is_cpu:
            with card.raising():
                raise RuntimeError(
                    "indices should be either on cpu or on the same device as the indexed tensor "
                    "(cpu)"
                )
        return fallback(torch.ops.aten.index.Tensor, tensor, indices)

    special = {f"aten::{name}": private.on_metadata(f"aten::{name}") for name in _METADATA.split()}
    for operator in _JUDGED_VIEWS:
        special[operator] = judging.judged(card, operator, special[operator])
    special["aten::index.Tensor"] = index
    # The CPU's version has no storage at all.
    special["aten::_efficientzerotensor"] = torch.ops.aten.zeros.default
    special["aten::record_stream"] = lambda tensor, stream: None
    # Lets `Module.to` keep each Parameter object, so tied weights stay tied, as on the cards.
    special["aten::_has_compatible_shallow_copy_type"] = lambda a, b: all(
        tensor.layout is torch.strided and not tensor.is_meta for tensor in (a, b)
    )

    for function in (fallback, by_name(""), index):
        private.hide_from_dynamo(function)
    private.register_fallback(fallback)
    for layout in ("Sparse", "SparseCsr", "NestedTensor", "Quantized"):
        private.register_fallback(refuse_layout, layout + private.KEY)
    route = coverage.of(card.name).route
    for operator, schema in private.schemas("aten"):
        if operator in special:
            private.register(operator, special[operator])
        elif _wanted(operator, schema, route(operator.removeprefix("aten::"))):
            private.register(operator, by_name(operator))
