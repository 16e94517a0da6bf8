"""The rules for a script."""

import bisect
import re

from labutils.porting import mentions
from labutils.porting.catalogue import MANUAL, REVIEW
from labutils.porting.collector import Collector, ProjectContext
from labutils.porting.flow.graph import get_field_name, is_label
from labutils.porting.shell import environment
from labutils.porting.shell.builder import ShellGraphBuilder
from labutils.porting.shell.commands import SETTING, ShellCommand, split_commands
from labutils.porting.spans import Edit, Span
from labutils.porting.unit import CodeUnit
from labutils.system.shell import Token

_GPUS = re.compile(r"--gres[= ]gpu|--gpus\b|--runtime[= ]nvidia|--nv\b|nvidia-docker")
_DIRECTIVE = re.compile(r"#(SBATCH|PBS|BSUB|\$) ")
_ASKS_FOR_GPUS = re.compile(rf"{_GPUS.pattern}| -G|ngpus=|gpus?=| -gpu\b|(?i:nvidia|cuda_version)")
IMAGE = re.compile(
    r"(?i)(?<!github\.com/)nvidia/|nvcr\.io|\w:[\w.${}-]*(cuda|-gpu|\bcu1\d\d)|/[\w-]+-gpu(:|$)|"
    r"(?<![\w/])(pytorch/pytorch|vllm/vllm-openai)(:|$)"
)
_TAKES_IMAGE = re.compile("(?i)from|docker|podman|singularity|apptainer|image|^ARG |base")
_INSTALLED = re.compile(r"\b(module (load|add)|ml) .*\b(?i:cuda|cudnn|nccl|nvhpc)|/usr/local/cuda")
_INSTALLS = re.compile(
    r"\b(pip3?|conda|mamba|micromamba|uv|poetry|apt|apt-get|yum) (-\S+ )*(install|add)\b"
)


def _get_span(words: list[Token]) -> Span:
    return words[0].start, words[-1].end


def _check_options(collector: Collector, words: list[Token]) -> None:
    for word, following in zip(words, [*words[1:], None], strict=True):
        key, equals, value = word.value.strip("[],").partition("=")
        holder = word
        if not equals and key.startswith("--"):
            value = "true"
            if following and not following.text.startswith("-") and ".py" not in following.text:
                holder, value = following, following.value
        if len(key) < 40:
            collector.add_option(_get_span([holder]), key, value.strip("[],"))


def _check_status_tool(collector: Collector, command: ShellCommand) -> None:
    pattern = r"(\$\(|`)nvidia-smi\b" if command.is_message else r"\bnvidia-smi\b"
    for word in command.words:
        if re.search(pattern, word.text):
            is_bare = word.text == "nvidia-smi" and len(command.rest) == 1
            level = REVIEW if is_bare and not collector.portable else MANUAL
            edit = Edit(word.start, word.end, collector.to.card.status_command)
            collector.add(edit[:2], "status-tool", level, [edit])


def _check_arguments(collector: Collector, words: list[Token], line: str) -> None:
    if _INSTALLS.search(line):
        for word in words:
            if not (SETTING.fullmatch(word.text) and word.text.partition("=")[0].isupper()):
                collector.add_requirement(_get_span([word]), word.value)
        return
    for word in words:
        if "/usr/local/cuda" in word.text:
            collector.add(_get_span([word]), "cuda-install")
        elif IMAGE.search(word.text) and _TAKES_IMAGE.search(line):
            collector.add(_get_span([word]), "cuda-image")
    _check_options(collector, words)


def _check_command(collector: Collector, command: ShellCommand) -> None:
    words, program = command.words, command.program
    if words[0].kind != "word":
        if _DIRECTIVE.match(words[0].text) and _ASKS_FOR_GPUS.search(words[0].text):
            collector.add(_get_span(words), "gpu-request")
        elif words[0].kind == "comment" or not command.is_captured:
            collector.clear(_get_span(words))
        return
    _check_status_tool(collector, command)
    if command.is_message:
        return collector.clear(_get_span(words))
    line = " ".join(word.text for word in words)
    if _GPUS.search(line.partition(" python")[0]) and not re.search(r"python|torchrun", program):
        for word in [w for w in words if _GPUS.search(w.text) or w.text == "nvidia"] or words[:1]:
            collector.add(_get_span([word]), "gpu-request")
    if program == "nvcc" or (_INSTALLED.search(line) and not SETTING.match(words[-1].text)):
        collector.add(_get_span(words), "cuda-extension" if program == "nvcc" else "cuda-install")
        return
    if program in ("nsys", "ncu", "nvprof"):
        collector.add(_get_span(command.rest[:1]), "profiler")
    _check_arguments(collector, words, line)


def _is_harmless(collector: Collector, before: str, word: Token, name: str, own: set[str]) -> bool:
    """Is it a name of the script's or the project's own, a path, or a label?"""
    setting = SETTING.fullmatch(word.text)
    key, equals, _ = word.text.partition("=")
    key = get_field_name(key if equals else before).lower()
    is_key = name.lstrip("-") in word.text.partition("=")[0]
    option = get_field_name(name)
    spellings = {option, option.removeprefix("no_")} if name.startswith("--") else {option}
    if name in own or spellings & collector.flow.graph.own_names:
        return True
    if not (is_key and equals) and is_label(key):
        return True
    value = setting[3] if setting else word.value.rpartition("=")[2]
    return name in value and mentions.is_path(value) and not re.search(r"\.cuh?\b|://", value)


def _check_leftovers(collector: Collector, script: list[ShellCommand]) -> None:
    """The last check: each mention that no rule has accounted for is harmless, or is listed."""
    text = collector.text
    words = sorted((word for command in script for word in command.words), key=lambda w: w.start)
    starts = [word.start for word in words]
    own = set(re.findall(r"(?<![\w-])(\w+)=", text)) if collector.unit.kind != "docker" else set()
    own &= set(re.findall(r"\$[{(]?(\w+)", text))
    # A plain assignment that is never exported stays within the script.
    for command in script:
        if not command.rest and collector.unit.kind != "magic":
            own.update(word.text.partition("=")[0] for word in command.words)
    own |= set(re.findall(r"^\s*(?:function\s+)?(\w+)\s*\(\)", text, re.M))
    for offset in collector.find_unaccounted():
        position = bisect.bisect_right(starts, offset) - 1
        name = mentions.get_name_at(text, offset, "-")
        word = words[position] if position >= 0 else None
        before = words[position - 1].text if position > 0 else ""
        if not word or word.kind != "word" or not _is_harmless(collector, before, word, name, own):
            collector.add((offset, offset), "unknown-name", name=name)


def check(unit: CodeUnit, context: ProjectContext) -> Collector:
    collector, script = Collector(unit, context), list(split_commands(unit))
    for command in script:
        _check_command(collector, command)
    if mentions.has_mention(unit.text) or "_ALLOC_CONF" in unit.text:
        builder, known = ShellGraphBuilder(unit, script, context.to), len(collector.findings)
        for mention in builder.graph.mentions:
            collector.add_device(mention)
        environment.check(collector, script)
        _check_leftovers(collector, script)
        if builder.serves_several and not collector.portable:  # so it must go on serving CUDA
            for finding in collector.findings[known:]:
                finding.make_manual()
    if context.to.cards_without("indexed"):
        for site in context.decisions.sites.get(unit.key, ()):
            collector.add((site.place[1], site.place[1]), "device-index")
    return collector
