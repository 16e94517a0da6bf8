"""A reference in a file: a NumPy archive of plain arrays, one of which is a JSON header.

The array `labutils_reference` is UTF-8 JSON: `format` (1), `torch`, and `content` and `records`,
which describe the run and point to the other arrays. Each record is a kind from `_SCHEMA`, with its
fields.
"""

import json
import zipfile
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from labutils.errors import BadInput
from labutils.parity import values
from labutils.parity.recording import Job
from labutils.parity.records import Call, Layer, Recording, Weight
from labutils.parity.values import Value
from labutils.system import files

_HEADER = "labutils_reference"


class _Kind(NamedTuple):
    record: type
    attributes: dict[str, str]
    """For each field in the file, the attribute that holds it."""


# The keys are the file's format. When a class or an attribute is renamed, only the values change.
_SCHEMA = {
    "Recording": _Kind(
        Recording,
        {
            "framework": "framework",
            "target": "target",
            "mode": "mode",
            "layers": "layers",
            "calls": "calls",
            "loss": "loss",
            "gradients": "gradients",
            "weight_noise": "weight_noise",
            "roughly_measured": "roughly_measured",
            "steps": "steps",
            "notes": "notes",
        },
    ),
    "Layer": _Kind(
        Layer,
        {
            "name": "name",
            "alias": "alias",
            "kind": "kind",
            "family": "family",
            "training": "training",
            "settings": "settings",
            "weights": "weights",
            "code": "code",
        },
    ),
    "Weight": _Kind(
        Weight,
        {"name": "name", "layer": "layer", "tensor": "tensor", "shape": "shape", "use": "use"},
    ),
    "Call": _Kind(
        Call,
        {
            "layer": "layer",
            "turn": "turn",
            "parent": "parent",
            "inputs": "inputs",
            "outputs": "outputs",
            "statistics": "statistics",
            "leaf": "leaf",
            "raised": "raised",
            "cached": "cached",
        },
    ),
    "Value": _Kind(
        Value,
        {
            "data": "data",
            "dtype": "dtype",
            "gradient": "gradient",
            "measured": "measured",
            "noise": "noise",
            "gradient_noise": "gradient_noise",
        },
    ),
}
_KIND_NAMES = {kind.record: name for name, kind in _SCHEMA.items()}


class _Packer:
    """Turns records into JSON. One that is met twice is written once, and then referred to."""

    def __init__(self) -> None:
        self.arrays: dict[str, Any] = {}
        self.records: list[Any] = []
        self.known: dict[int, tuple[Any, Any]] = {}

    def pack(self, thing: Any) -> Any:
        if thing is None or isinstance(thing, (str, int, float)):
            return thing
        if isinstance(thing, (list, tuple)):
            return {"list" if isinstance(thing, list) else "tuple": [*map(self.pack, thing)]}
        if isinstance(thing, dict):
            return {"dict": [[self.pack(key), self.pack(item)] for key, item in thing.items()]}
        if id(thing) not in self.known:
            self.known[id(thing)] = thing, self.store(thing)
        return self.known[id(thing)][1]

    def store(self, thing: Any) -> Any:
        if values.is_tensor(thing):
            host, name = values.on_host(thing), str(len(self.arrays))
            wide = host.float() if host.dtype is torch.bfloat16 else host  # NumPy has none
            self.arrays[name] = wide.resolve_conj().numpy()
            return {"bfloat16" if wide is not host else "array": name}
        if type(thing) not in _KIND_NAMES:
            raise BadInput(
                f"A {type(thing).__name__} cannot be saved without pickle. Inputs may be tensors, "
                "numbers and text, in tuples, lists and dicts."
            )
        kind = _KIND_NAMES[type(thing)]
        attributes = _SCHEMA[kind].attributes
        fields = {key: self.pack(getattr(thing, name)) for key, name in attributes.items()}
        self.records.append([kind, fields])
        return {"record": len(self.records) - 1}


def write(path: Path, recording: Recording, job: Job) -> None:
    packer = _Packer()
    content = packer.pack([recording, job.args, job.kwargs])
    header = {"format": files.FORMAT, "torch": torch.__version__, "content": content}
    text = json.dumps({**header, "records": packer.records})
    packer.arrays[_HEADER] = np.frombuffer(text.encode(), np.uint8)
    try:
        with files.replacing(path) as file:
            np.savez(file, **packer.arrays)
    except OSError as error:
        raise BadInput(f"Cannot write {path}: {error.strerror}.") from None


def _in_todays_terms(kind: str, fields: dict[str, Any]) -> dict[str, Any]:
    """The first release kept only the largest gap of a run in which rounding built up."""
    if kind == "Call" and "noise" in fields:
        noise = fields.pop("noise")
        for value in filter(None, [*fields["outputs"].values(), fields["statistics"]]):
            peak = values.peak(value.data)
            value.noise = value.noise or {key: (error * peak,) * 2 for key, error in noise.items()}
    elif kind == "Recording" and "gradient_noise" in fields:
        fields["roughly_measured"] = True
        fields["weight_noise"] = {
            name: {key: (gap, gap) for key, gap in noise.items()}
            for name, noise in fields.pop("gradient_noise").items()
        }
    return fields


def _unpack(header: dict[str, Any], archive: Any) -> tuple[Recording, Job]:
    records: list[Any] = []
    arrays: dict[str, torch.Tensor] = {}

    def unpack(thing: Any) -> Any:
        if not isinstance(thing, dict):
            return thing
        ((kind, inside),) = thing.items()
        if kind == "record":
            return records[inside]
        if kind == "dict":
            return {unpack(key): unpack(item) for key, item in inside}
        if kind in ("list", "tuple"):
            return (list if kind == "list" else tuple)(map(unpack, inside))
        if inside not in arrays:
            tensor = torch.from_numpy(archive[inside])
            arrays[inside] = tensor.bfloat16() if kind == "bfloat16" else tensor
        return arrays[inside]

    for kind, fields in header["records"]:
        given = {key: unpack(item) for key, item in fields.items()}
        record, attributes = _SCHEMA[kind]
        given = _in_todays_terms(kind, given)
        records.append(record(**{attributes[key]: item for key, item in given.items()}))
    recording, args, kwargs = unpack(header["content"])
    if not recording.calls:
        raise ValueError("it holds no outputs")
    return recording, Job(args, kwargs, recording.gradients is not None)


def read(path: Path) -> tuple[Recording, Job]:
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
                    raise BadInput(
                        f"{path} has format {header['format']!r}. "
                        f"Upgrade: this release reads {files.FORMAT}."
                    )
                return _unpack(header, archive)
        except (
            zipfile.BadZipFile,
            zlib.error,
            EOFError,
            OSError,
            LookupError,
            ValueError,
            TypeError,
            AttributeError,
            RuntimeError,
            SyntaxError,
        ) as error:
            raise BadInput(f"{path} is cut short or damaged ({error}). Copy it again.") from None
