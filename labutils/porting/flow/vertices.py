"""What holds a value, and what can be done with one."""

import ast
import re
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from labutils.porting.python.module import Module

_DEVICE_KEYWORD = re.compile(
    r"(\w+_)?(devices?|device_(type|map|id|name)|map_location)|(dist|ddp|distributed)_backend"
)
_DEVICE_NAME = re.compile(
    r"(?i)(.*_)?(dev|devices?|map_location)(_?(type|name|str|id|map)s?|_?\d)?"
)


class Use(Enum):
    DEVICE = auto()
    """PyTorch takes it for a device, or for a backend."""
    AUTOCAST = auto()
    """The same, in a call that only warns if the device is missing."""
    NAMED = auto()
    """What holds it has a name such as `device`."""
    FOREIGN = auto()
    """A library takes it that has no such device, though PyTorch has."""
    MESSAGE = auto()
    PATH = auto()
    COMMAND = auto()
    COMPARED = auto()
    COMPARED_WITH_DEVICE = auto()
    COMPARED_WITH_INPUT = auto()
    SPELLED = auto()
    """Its letters matter, as when it is sliced at a fixed place."""
    INDEX_READ = auto()
    INDEX_ADDED = auto()
    UNKNOWN = auto()


@dataclass(frozen=True)
class Variable:
    scope: ast.AST
    name: str


@dataclass(frozen=True)
class Field:
    """Every attribute, key, option and environment variable of one name, in the whole project.

    That is how `--device`, `device:` in a YAML file and `args.device` meet.
    """

    name: str


@dataclass(frozen=True)
class Result:
    """What every function of one name returns."""

    name: str


class Vertex(NamedTuple):
    """An expression or a holder. A list or a table shares its vertex with its items."""

    module: Module | None
    item: ast.AST | Variable | Field | Result


class Comparison(NamedTuple):
    partner: Vertex


Step = Vertex | Use | Comparison


def get_field_name(spelling: str) -> str:
    """Return `use_amp` for `--use-amp` and for `train.use_amp`."""
    return spelling.lstrip("-+").replace("-", "_").rpartition(".")[2]


def make_field(spelling: str) -> Vertex:
    return Vertex(None, Field(get_field_name(spelling)))


def make_variable(module: Module, name: str, at: ast.AST) -> Vertex:
    return Vertex(module, Variable(module.find_owner(name, at), name))


def is_device_name(name: str) -> bool:
    return bool(_DEVICE_NAME.fullmatch(name))


def classify_keyword(name: str) -> Use:
    """Tell what a keyword says of its value, in a call whose code we do not have."""
    if _DEVICE_KEYWORD.fullmatch(name):
        return Use.DEVICE
    if re.fullmatch(r"(\w+_)?(dir|path|file|filename|folder|root)|logdir", name):
        return Use.PATH
    labels = r"(\w+_)?(name|title|label|tag|note|help|desc|description|reason|msg|comment)s?|id"
    return Use.MESSAGE if re.fullmatch(labels, name) else Use.UNKNOWN


def is_label(name: str) -> bool:
    """Does a keyword or a key of this name hold a path, or a text for people?"""
    return classify_keyword(name) in (Use.PATH, Use.MESSAGE)
