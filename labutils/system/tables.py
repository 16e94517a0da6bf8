"""Read the tables of facts that ship with the package."""

import json
from functools import cache
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")


@cache
def load(path: Path) -> object:
    if path.suffix == ".json":
        return json.loads(path.read_bytes())
    import yaml  # late: every rehearsing process loads JSON tables, and few need more

    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    return yaml.load(path.read_bytes(), loader)


def validate(content: object, schema: type[T], source: object) -> T:
    """Convert a shipped table to its schema. A mismatch is our own bug, so it is no `LabError`."""
    import msgspec  # late: a rehearsing process needs no package but torch

    try:
        return msgspec.convert(content, schema)
    except msgspec.ValidationError as error:
        raise ValueError(f"{source}: {error}") from None


def read(path: Path, schema: type[T]) -> T:
    return validate(load(path), schema, path)
