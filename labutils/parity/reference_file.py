"""A reference in a file: a NumPy archive of plain arrays, one of which is a JSON header.

The array `labutils_reference` is UTF-8 JSON: `format` (1), `torch`, and `content` and `records`,
which describe the run and point to the other arrays. Each record is a name from `_RECORD_TYPES`,
with its fields. `not_run` names the idle layers. It is in no record, so that older releases, which
refuse an unknown field, can open the file.
"""

import json
import zipfile
import zlib
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import torch

from labutils.errors import BadInput
from labutils.parity.records import LayerInfo, ModuleCall, PassSpec, Recording, TensorRecord, Weight
from labutils.parity.tensors import is_tensor, max_abs, to_host
from labutils.system import files

_HEADER = "labutils_reference"
_RECORD_TYPES: dict[str, type[msgspec.Struct]] = {
    "Recording": Recording,
    "Layer": LayerInfo,
    "Weight": Weight,
    "Call": ModuleCall,
    "Value": TensorRecord,
}
_RECORD_NAMES: dict[type, str] = {kind: name for name, kind in _RECORD_TYPES.items()}
_Content = tuple[Recording, tuple[object, ...], dict[str, object]]
_Records = list[tuple[str, dict[str, object]]]
# What zipfile, NumPy, json, torch and msgspec raise on damaged bytes.
_ARCHIVE_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, SyntaxError)
_CONTENT_ERRORS = (msgspec.ValidationError, LookupError, ValueError, TypeError, AttributeError)


def _pack(content: object, not_run: list[str]) -> dict[str, Any]:
    """Return the archive's arrays. What is met twice is written once, and then referred to."""
    arrays: dict[str, np.ndarray] = {}
    records: _Records = []
    known: dict[int, tuple[object, object]] = {}

    def pack(item: object) -> object:
        if item is None or isinstance(item, (str, int, float)):
            return item
        if isinstance(item, (list, tuple)):
            return {"list" if isinstance(item, list) else "tuple": [*map(pack, item)]}
        if isinstance(item, dict):
            return {"dict": [[pack(key), pack(value)] for key, value in item.items()]}
        if id(item) not in known:
            known[id(item)] = item, store(item)
        return known[id(item)][1]

    def store(item: object) -> object:
        if is_tensor(item):
            host, name = to_host(item), str(len(arrays))
            wide = host.float() if host.dtype is torch.bfloat16 else host  # NumPy has none
            arrays[name] = wide.resolve_conj().numpy()
            return {"bfloat16" if wide is not host else "array": name}
        if not isinstance(item, msgspec.Struct) or type(item) not in _RECORD_NAMES:
            raise BadInput(
                f"A {type(item).__name__} cannot be saved without pickle. Inputs may be tensors, "
                "numbers and text, in tuples, lists and dicts."
            )
        fields = zip(item.__struct_encode_fields__, msgspec.structs.astuple(item), strict=True)
        packed = {key: pack(value) for key, value in fields if key != "not_run"}
        records.append((_RECORD_NAMES[type(item)], packed))
        return {"record": len(records) - 1}

    header = {"format": files.FORMAT, "torch": torch.__version__, "content": pack(content)}
    text = json.dumps({**header, "records": records, "not_run": not_run})
    return {**arrays, _HEADER: np.frombuffer(text.encode(), np.uint8)}


def write(path: Path, recording: Recording, spec: PassSpec) -> None:
    arrays = _pack([recording, spec.args, spec.kwargs], recording.not_run)
    try:
        with files.open_atomically(path) as file:
            np.savez(file, **arrays)
    except OSError as error:
        raise BadInput(f"Cannot write {path}: {error.strerror}.") from None


def _upgrade_fields(kind: str, fields: dict[str, Any]) -> dict[str, object]:
    """The first release kept only the largest gap of a run in which rounding built up."""
    if kind == "Call" and "noise" in fields:
        noise = fields.pop("noise")
        for value in filter(None, [*fields["outputs"].values(), fields["statistics"]]):
            peak = max_abs(value.data)
            value.noise = value.noise or {key: (error * peak,) * 2 for key, error in noise.items()}
    elif kind == "Recording" and "gradient_noise" in fields:
        fields["roughly_measured"] = True
        fields["weight_noise"] = {
            name: {key: (gap, gap) for key, gap in noise.items()}
            for name, noise in fields.pop("gradient_noise").items()
        }
    return fields


def _unpack(header: dict[str, object], archive: Mapping[str, np.ndarray]) -> _Content:
    records: list[msgspec.Struct] = []

    @cache  # tied weights must hold one tensor
    def load_tensor(kind: str, name: str) -> torch.Tensor:
        tensor = torch.from_numpy(archive[name])
        return tensor.bfloat16() if kind == "bfloat16" else tensor

    def unpack(item: object) -> object:
        if not isinstance(item, dict):
            return item
        ((kind, inside),) = item.items()
        if kind == "record":
            return records[inside]
        if kind == "dict":
            return {unpack(key): unpack(value) for key, value in inside}
        if kind in ("list", "tuple"):
            return (list if kind == "list" else tuple)(map(unpack, inside))
        return load_tensor(kind, inside)

    for kind, packed in msgspec.convert(header["records"], _Records):
        fields = _upgrade_fields(kind, {key: unpack(item) for key, item in packed.items()})
        records.append(msgspec.convert(fields, _RECORD_TYPES[kind]))
    return msgspec.convert(unpack(header["content"]), _Content)


def read(path: Path) -> tuple[Recording, PassSpec]:
    foreign = BadInput(f"{path} is not a reference that save_reference wrote.")
    try:
        file: Any = path.open("rb")
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}.") from None
    with file:
        if not b"PK\x03\x04".startswith(file.read(4)):
            raise foreign
        file.seek(0)
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                if _HEADER not in archive.files:
                    raise foreign
                header = json.loads(archive[_HEADER].tobytes())
                if header["format"] != files.FORMAT:
                    advice = f"Upgrade: this release reads {files.FORMAT}."
                    raise BadInput(f"{path} has format {header['format']!r}. {advice}")
                recording, args, kwargs = _unpack(header, archive)
            if not recording.calls:
                raise ValueError("it holds no outputs")
            names = [layer.name for layer in recording.layers]  # an older file lists none
            guess = recording.list_idle(
                names, [f"{c.layer.name}.out_proj".lstrip(".") for c in recording.calls]
            )
            recording.not_run = msgspec.convert(header.get("not_run", guess), list[str])
        except _ARCHIVE_ERRORS + _CONTENT_ERRORS as error:
            raise BadInput(f"{path} is incomplete or damaged ({error}). Copy it again.") from None
    return recording, PassSpec(args, kwargs, recording.gradients is not None)
