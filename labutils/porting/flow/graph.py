"""What one file says about where its values come from, and where they go.

A vertex is anything that holds a value: a variable, a parameter, a function's result. A list shares
a vertex with its items. Attributes, keys, command-line options and environment variables share one
vertex for each name, in the whole project: that is how `--device`, `device:` in a YAML file and
`args.device` meet. All of this errs towards joining values, which only makes a group larger.
"""

import re
from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from labutils.porting.mentions import BACKEND, DEVICE

Vertex = tuple[Hashable, ...]
Slot = int | str
"""A parameter's position or name, or "*" or "**"."""
Place = tuple[str, int]
"""The key of a unit of code, and an offset in its text."""
ARGUMENTS: Vertex = ("field", "positional arguments")
_DEVICE_KEYWORD = re.compile(
    r"(\w+_)?(devices?|device_(type|map|id|name)|map_location)|(dist|ddp|distributed)_backend"
)
_HINTS = {
    DEVICE: re.compile(
        r"(?i)(.*[_.])?(dev|devices?|map_location)(_?(type|name|str|id|map)s?|_?\d)?"
    ),
    BACKEND: re.compile(r"(?i).*backends?(_name)?"),
}


class Use(Enum):
    DEVICE = auto()
    """PyTorch takes it for a device, or for a back end."""
    AUTOCAST = auto()
    """The same, in a call that only warns if the device is missing."""
    FOREIGN = auto()
    """A library takes it that has no such device, though PyTorch has."""
    MESSAGE = auto()
    PATH = auto()
    TEXT = auto()
    """It is joined into a longer string."""
    NAME = auto()
    """It names an attribute, a keyword or an option."""
    COMMAND = auto()
    COMPARED = auto()
    KEY = auto()
    CUT = auto()
    """Its letters matter, as when it is sliced at a fixed place."""
    OPTION = auto()
    """argparse reads it from the command line, as a plain string."""
    INDEX_READ = auto()
    INDEX_ADDED = auto()
    UNKNOWN = auto()


class Origin(Enum):
    DEVICE = auto()
    """PyTorch names a device, or a back end."""
    DEVICE_ATTRIBUTE = auto()
    """Something's `.device`. That may be a setting, but as text it is a device's name."""
    INPUT = auto()
    """The command line, the environment, or a file of settings."""
    SETTING = auto()
    """An attribute or a key that no file of the project sets."""
    CALLER = auto()
    """A parameter, in a call that we do not see."""
    ERROR = auto()
    CUT = auto()
    TABLE = auto()
    LOADED = auto()
    RECORD = auto()
    """Parsed arguments, or an object of one of the project's classes."""
    UNKNOWN = auto()


class CardIndex(Enum):
    NONE = auto()
    ZERO = auto()
    PREFIX = auto()
    """As in `startswith("cuda:")`."""
    OTHER = auto()

    @staticmethod
    def from_suffix(suffix: str | None) -> "CardIndex":
        """Classify what follows "cuda"."""
        if not suffix:
            return CardIndex.NONE
        return CardIndex.ZERO if suffix == ":0" else CardIndex.OTHER


@dataclass(eq=False)
class Mention:
    """A literal that may be a device, or a back end."""

    place: Place
    word: str
    is_test: bool = False
    """It is a key, or one side of a comparison."""
    index: CardIndex = CardIndex.NONE
    end: int = 0
    """Where it ends, with its index. Only a script or a setting needs that."""
    obstacle: str | None = None
    """The rule that says why it cannot be rewritten."""
    is_served: bool = False
    """It is right as it is, in code that has the target's own case beside it."""
    is_setting: bool = False
    is_in_script: bool = False
    """It is in a shell script, or in a command line within a file of settings."""
    is_flag: bool = False
    """It is a key whose value is only asked whether it is true."""
    is_guarded: bool = False
    """It is what the code gives once it has found that CUDA is available."""
    table: Vertex | None = None
    """For a setting, the section that it stands in."""
    needs_reader: bool = False
    """The name of its key is not enough to take it for a device."""

    @property
    def vertex(self) -> Vertex:
        return ("mention", *self.place)


class CallArgument(NamedTuple):
    function: Hashable
    slot: Slot
    vertices: list[Vertex]


class Site(NamedTuple):
    """An expression that needs attention if a rewritten value reaches it."""

    vertex: Vertex
    place: Place
    end: int
    use: Use


def get_field_name(spelling: str) -> str:
    """Return `use_amp` for `--use-amp` and for `train.use_amp`."""
    return spelling.lstrip("-+").replace("-", "_").rpartition(".")[2]


def field_vertex(name: str) -> Vertex:
    """The vertex of every attribute, key, option and environment variable of this name."""
    return ("field", get_field_name(name))


def is_usual_name(name: Hashable, word: str) -> bool:
    """Is this what people call a device, or a back end? It counts only where no use is seen."""
    return isinstance(name, str) and bool(_HINTS[word].fullmatch(name))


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


@dataclass
class Graph:
    mentions: list[Mention] = field(default_factory=list)
    edges: list[tuple[Vertex, Vertex]] = field(default_factory=list)
    uses: list[tuple[Vertex, Use]] = field(default_factory=list)
    origins: list[tuple[Vertex, Origin]] = field(default_factory=list)
    stored: set[Vertex] = field(default_factory=set)
    comparisons: list[tuple[Vertex, Vertex]] = field(default_factory=list)
    memberships: list[tuple[Vertex, Vertex]] = field(default_factory=list)
    """The sides of `a in b`. It compares values, unless `b` turns out to be a table."""
    keys: list[tuple[Vertex, Vertex]] = field(default_factory=list)
    """A table, and what is used as a key of it."""
    loops: list[tuple[Vertex, Vertex]] = field(default_factory=list)
    """A table, and the variable that takes its keys."""
    splats: list[tuple[Vertex, Hashable]] = field(default_factory=list)
    """A table, and the function that gets it as `**table`."""
    sites: list[Site] = field(default_factory=list)
    templates: list[tuple[Vertex, str]] = field(default_factory=list)
    """A value, and a pattern for the longer strings that it is joined into."""
    lookups: list[tuple[Site, str]] = field(default_factory=list)
    """Where a value names an attribute, and a pattern for that name."""
    options: list[Vertex] = field(default_factory=list)
    """The options that a script gives to a program."""
    interpolated: set[Vertex] = field(default_factory=set)
    """The settings that another refers to, as in `${device}`."""
    printed: list[Vertex] = field(default_factory=list)
    arguments: list[CallArgument] = field(default_factory=list)
    functions: dict[Hashable, set[Slot]] = field(default_factory=dict)
    passed_around: set[str] = field(default_factory=set)
    """Names that are read without being called. If one is a function, anyone may call it."""
    own_names: set[str] = field(default_factory=set)
    """The identifiers with a mention in them that the file defines."""
    own_attributes: set[str] = field(default_factory=set)
    own_methods: dict[str, set[str]] = field(default_factory=dict)
    """For each class, its bases, and `cuda` if it has a method of that name."""
    receivers: dict[Place, list[Vertex]] = field(default_factory=dict)
    """What stands before each `.cuda` and `.is_cuda`."""

    def connect(self, sources: Collection[Vertex], *targets: Vertex) -> None:
        self.stored.update(targets)
        self.edges += [(source, target) for target in targets for source in sources]

    def add_use(self, vertices: Iterable[Vertex], use: Use) -> None:
        self.uses += [(vertex, use) for vertex in vertices]

    def add_origin(self, vertex: Vertex, origin: Origin) -> Vertex:
        self.stored.add(vertex)
        self.origins.append((vertex, origin))
        return vertex

    def compare(self, left: list[Vertex], right: list[Vertex]) -> None:
        self.add_use(left + right, Use.COMPARED)
        self.comparisons += [(one, other) for one in left for other in right]

    def add_key(self, tables: list[Vertex], keys: list[Vertex]) -> None:
        self.add_use(keys, Use.KEY)
        self.keys += [(table, key) for table in tables for key in keys]

    def find_sources(self, origin: Origin) -> set[Vertex]:
        return {vertex for vertex, its in self.origins if its is origin}

    def add_mention(self, mention: Mention) -> Vertex:
        self.mentions.append(mention)
        return mention.vertex
