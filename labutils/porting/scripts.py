"""Shell scripts, job files, Dockerfiles, Makefiles and a notebook's `!` lines.

A port never edits them, so they are searched line by line, and not parsed.
"""

import itertools
import re
from collections import defaultdict
from functools import lru_cache

from labutils import variables
from labutils.porting import mentions
from labutils.porting.collector import Collector, ProjectContext
from labutils.porting.destination import OTHER_DEVICE, Destination
from labutils.porting.flow.vertices import get_field_name, is_label
from labutils.porting.spans import Span
from labutils.porting.unit import CodeUnit

# A comment, and what is only printed. Any other quoted text is passed over whole.
_QUIET = re.compile(
    r"""(?<![^\s;])\#(?!(SBATCH|PBS|BSUB|\$)\ )[^\r\n]*
      | \b(echo|printf)\b("([^"$`]|\$(?!\())*"|'[^']*'|[^\r\n;&|>"'`$]|\$(?!\())*(?=[\r\n;&]|>&|\Z)
      | \bcat\ *<<-?\ *['"]?(?P<mark>\w+)['"]?\r?\n(.*\n){0,200}?\s*(?P=mark)\b
      | \\\r?\n
      | (?P<quoted>"[^"\r\n]*"|'[^'\r\n]*')""",
    re.X,
)
IMAGE = re.compile(
    r"(?i)(?<!github\.com/)nvidia/|nvcr\.io|\w:[\w.${}-]*(cuda|-gpu|\bcu1\d\d)|/[\w-]+-gpu(:|$)|"
    r"(?<![\w/])(pytorch/pytorch|vllm/vllm-openai)(:|$)"
)
_RULES_BY_PATTERN = {
    r"^#\S+ .*( -G|gpus?=| -gpu\b|--gpus\b|(?i:nvidia|cuda_version)).*": "gpu-request",
    r"--gres[= ]gpu\S*|--runtime[= ]nvidia|--nv\b|nvidia-docker|nvidia\.com/gpu": "gpu-request",
    r"\b(docker|podman|srun|sbatch|salloc)\b((?! python).){0,500}? --gpus\b": "gpu-request",
    r"\bNVIDIA_VISIBLE_DEVICES\b": "gpu-request",
    r"\bnvidia-smi\b": "status-tool",
    r"(?<![\w-])nvcc\b.*": "cuda-extension",
    r"\b(module (load|add)|ml) .*\b(?i:cuda|cudnn|nccl|nvhpc).*|/usr/local/cuda\S*": "cuda-install",
    r"(?<![\w-])(nsys|ncu|nvprof) ": "profiler",
}
_TAKES_IMAGE = re.compile("(?i)from|docker|podman|singularity|apptainer|image|^ARG |base")
_INSTALLS = re.compile(
    r"\b(pip3?|conda|mamba|micromamba|uv|poetry|apt|apt-get|yum) (-\S+ )*(install|add)\b"
)
_VARIABLE = re.compile(
    rf"""(?<![\w-])({variables.CUDA_NAME.pattern}|PYTORCH_ALLOC_CONF)\b(?:["']?(?:=|: )(\S*))?"""
)
_LITERAL = re.compile(r"(?:(?<=:-)|(?<![\w./\\$-]))(cuda|nccl)(?![\w/-]|\.\w)")
# What stands before a value: an option, a key or a variable, then quotes, then `${NAME:-`.
_KEY = re.compile(r"""(?:(-[\w.-]+)["',]*[= ]+|([\w.+]+) ?[?:]?= ?)["'\[\\]*(\$\{\w+:?[-=])?\Z""")
_TEST = re.compile(r"""(^|\s)(\[\[?|test) |(\]\]\s*$)|(^| in )[\w|*:"' \t]+\)""")
_COMMAND = re.compile(r"[^\r\n;&]+")


def _find_key(code: str, offset: int) -> str:
    found = _KEY.search(code, max(0, offset - 120), offset)
    return found[1] or found[2] if found else ""


class _Outline:
    """What a check of one line must know about the whole script."""

    def __init__(self, code: str, to: Destination) -> None:
        self.names_other_device = bool(OTHER_DEVICE.search(code))
        self.names_our_cards = to.is_named_in(code)
        self._exported = set(re.findall(r"(?:export|ENV) (\w+)", code))
        self._options: dict[str, set[str]] = defaultdict(set)
        for read in re.finditer(r"\$[{(]?(\w+)", code):
            if (key := _find_key(code, read.start())).startswith("-"):
                self._options[read[1]].add(key)

    def list_options(self, key: str) -> list[str]:
        """List the options that a variable is passed to. Any other key is returned as it is."""
        if key in self._options and key not in self._exported:
            return sorted(self._options[key])
        return [key] if key else []


_get_outline = lru_cache(maxsize=1)(_Outline)  # one for each line would take quadratic time


def _check_words(collector: Collector, command: re.Match[str]) -> None:
    words = list(re.compile(r"\S+").finditer(command.string, *command.span()))
    installs, takes_image = _INSTALLS.search(command[0]), _TAKES_IMAGE.search(command[0])
    for word, following in itertools.zip_longest(words, words[1:]):
        text = word[0].strip("[],\"'")
        key, equals, value = text.partition("=")
        if installs and not (equals and key.isupper()):
            collector.add_requirement(word.span(), text)
        elif takes_image and IMAGE.search(text):
            collector.add(word.span(), "cuda-image")
        elif not equals and key.startswith("--"):
            has_value = following and not following[0].startswith("-") and ".py" not in following[0]
            value = following[0].strip("[],\"'") if has_value else "true"
            collector.add_option((following if has_value else word).span(), key, value)
        elif equals and len(key) < 40:
            collector.add_option(word.span(), key, value.strip("\"'"))


def _check_devices(collector: Collector, command: re.Match[str], code: str) -> None:
    """Check each "cuda" and "nccl"."""
    for found in _LITERAL.finditer(code, *command.span()):
        outline = _get_outline(code, collector.to)
        if not _TEST.search(command[0]):
            key = _find_key(code, found.start())
            collector.add_argument(found.span(), outline.list_options(key))
        elif outline.names_other_device and not outline.names_our_cards:
            collector.add(found.span(), "several-devices")
        elif collector.portable or outline.names_our_cards:  # the value stays "cuda"
            collector.clear(found.span())
        else:
            collector.add(found.span(), "device-test")


def check_variables(collector: Collector, code: str, span: Span) -> None:
    for found in _VARIABLE.finditer(code, *span):
        if variables.is_cuda_variable(found[1]) or not found[1].startswith("CUDA_"):
            # Within a longer text, such as a command for ssh, we cannot tell which program gets it.
            before = code[max(span[0], found.start() - 500) : found.start()].rpartition("\n")[2]
            is_plain = before.endswith(("$", "${")) or before.count('"') % 2 == 0
            is_plain &= collector.unit.kind != "magic"  # `%env` may come after the import
            value = found[2] and found[2].strip("\"';")
            collector.add_variable(found.span(), found[1], value, is_plain)


def check_commands(collector: Collector, code: str, span: Span) -> None:
    """`code` is the collector's text, or the same with some of it blanked."""
    check_variables(collector, code, span)
    for command in _COMMAND.finditer(code, *span):
        searches = ((rule, re.search(p, command[0])) for p, rule in _RULES_BY_PATTERN.items())
        matches = {rule: found for rule, found in searches if found}
        for rule, found in matches.items():
            collector.add((command.start() + found.start(), command.start() + found.end()), rule)
        if "cuda-install" not in matches:
            _check_words(collector, command)
        if not matches.keys() & {"cuda-install", "cuda-extension"} and not _INSTALLS.search(
            command[0]
        ):
            _check_devices(collector, command, code)


def _is_harmless(collector: Collector, code: str, offset: int, own: set[str]) -> bool:
    """Is this mention in a name of the script's or the project's own, a path, or a label?"""
    name = mentions.get_name_at(code, offset, "-")
    option = get_field_name(name)
    spellings = {option, option.removeprefix("no_")} if name.startswith("--") else {option}
    word = mentions.get_name_at(code, offset, r"./\\:${}(-")
    key = get_field_name(_find_key(code, code.rfind(word, 0, offset + len(word))))
    is_path = mentions.is_path(word) and not re.search(r"\.cuh?\b|://|\.cuda\(", word)
    is_own = name in own or any(map(collector.context.modules.defines, spellings))
    return is_path or is_label(key.lower()) or is_own


def _blank(found: re.Match[str]) -> str:
    return found["quoted"] or " " * len(found[0])


def check(unit: CodeUnit, context: ProjectContext) -> Collector:
    collector, code = Collector(unit, context), _QUIET.sub(_blank, unit.text)
    check_commands(collector, code, (0, len(code)))
    # A variable that is set alone and never exported stays within the script. So does a function.
    own = set(re.findall(r"(?m)^\s*(?:function +)?(\w+)(?: *\(\)| *[?:]?=\S* *$)", code))
    if unit.kind != "docker":
        own |= {*re.findall(r"(?<![\w-])(\w+)=", code)} & {*re.findall(r"\$[{(]?(\w+)", code)}
    for offset in collector.find_unaccounted():
        if code[offset] != " " and not _is_harmless(collector, code, offset, own):
            collector.add(
                (offset, offset), "unknown-name", name=mentions.get_name_at(code, offset, "-")
            )
    return collector
