"""Look a package or an option up in libraries.yaml, for every kind of file alike."""

import itertools
import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

from labutils.porting.catalogue import Feature, StrictRecord
from labutils.porting.destination import Destination
from labutils.system import tables

_REQUIREMENT = re.compile(r"(?:[\w-]+::)?([A-Za-z][\w.-]*)\s*(?:\[[^\]]*\])?\s*($|[=<>~!@;].*)")
_CUDA_BUILD = re.compile(
    r"(?i)[/+_-]cu\d{2,3}(\b|torch)|cuda|cudnn|nccl|cublas|nvidia|^[\w.-]+[-_]gpu\b(?![-_])"
)


class LibraryOption(StrictRecord, frozen=True):
    """libraries.yaml explains the fields."""

    key: str
    value: str
    rule: str
    name: str = ""
    unless: Feature | None = None
    own: bool = False
    unknown: bool = False

    def list_cards(self, to: Destination) -> list[str]:
        """List the cards on which this option fails."""
        return to.cards_without(self.unless) if self.unless else to.card_names


class Operators(StrictRecord, frozen=True):
    word: str
    pattern: str
    rule: str
    is_method: bool = False


class _Libraries(StrictRecord, frozen=True):
    packages: dict[str, str]
    imported_as: dict[str, str]
    part_of: dict[str, str]
    without_torch_devices: set[str]
    with_gpu_names: set[str]
    gpu_keywords: dict[str, str]
    lightning: set[str]
    operators: list[Operators]
    options: list[LibraryOption]


class CudaRequirement(NamedTuple):
    rule: str
    name: str


LIBRARIES = tables.read(Path(__file__).with_name("libraries.yaml"), _Libraries)
PACKAGES = LIBRARIES.packages
_RULES_BY_DISTRIBUTION = {
    **{package.lower(): rule for package, rule in PACKAGES.items() if package != "nvidia"},
    **{name: PACKAGES[package] for name, package in LIBRARIES.imported_as.items()},
    "cuda": "cuda-install",
}
_OPTION_WORDS = {  # for each way to spell a key, its longest plain word
    max(re.findall(r"\w+", spelling), key=len)
    for option in LIBRARIES.options
    for spelling in re.sub(r"\([^)]*\)", " ", option.key).split("|")
}


def find_import_rule(dotted: str) -> str | None:
    """Find the rule for a name from a package that needs CUDA."""
    package = get_package_name(dotted)
    if package in PACKAGES:
        return PACKAGES[package]
    return "cuda-extension" if package.endswith("_cuda") else None


def get_package_name(dotted: str) -> str:
    """Return as much of a name as the table has, or else its package."""
    prefixes = itertools.accumulate(dotted.split("."), "{}.{}".format)
    return next((prefix for prefix in prefixes if prefix in PACKAGES), dotted.partition(".")[0])


def find_requirement_rule(text: str) -> CudaRequirement | None:
    """Find the rule for something that pip or conda is told to install."""
    text = text.strip()
    found = _REQUIREMENT.fullmatch(text)
    wheel = re.search(r"/(\w+)-[^/]+\.whl", text)
    address = wheel or re.search(r"(?:egg=|github\.com/[\w.-]+/)([\w-]+)", text)
    name = found[1] if found else address[1] if address else text
    key = re.sub(r"_cuda\d+x?$", "", name.lower().replace("-", "_"))
    if rule := _RULES_BY_DISTRIBUTION.get(key.replace("flash_attention", "flash_attn")):
        return CudaRequirement(rule, LIBRARIES.imported_as.get(key, name))
    if _CUDA_BUILD.search(text):
        return CudaRequirement("cuda-install", name)
    if found and key in ("torch", "pytorch") and re.match(r"==?\s*\d(?!.*\+cpu)", found[2]):
        return CudaRequirement("torch-pin", name)
    return None


def may_have_options(text: str) -> bool:
    return any(word in text for word in _OPTION_WORDS)


@cache
def find_options(key: str) -> list[LibraryOption]:
    key = key.lstrip("-+").replace("-", "_")
    return [option for option in LIBRARIES.options if re.fullmatch(rf"(.*\.)?({option.key})", key)]


def match_option(key: str, value: str | None, to: Destination) -> LibraryOption | None:
    """Find this option, if it needs CUDA. None is a value that we cannot see."""
    for option in find_options(key):
        matches = option.unknown if value is None else re.fullmatch(option.value, value.lower())
        if matches and option.list_cards(to):
            return option
    return None


def get_option_name(key: str) -> str:
    return key.lstrip("-").rpartition(".")[2]
