"""Translate a CUDA launch line into a target's. Nothing here runs it."""

import re
from dataclasses import dataclass, replace

from labutils import targets, variables
from labutils.errors import BadInput, require_choice
from labutils.launch import environment
from labutils.launch.facts import LauncherKind, load_launch_facts
from labutils.launch.notes import make_notes
from labutils.launch.parser import Launcher, LaunchLine, Option, parse_line
from labutils.launch.shell_words import find_variables_read, is_dynamic, quote, strip_marks

_CUDA_ONLY_OPTIONS = ("--numa-binding", "--virtual-local-rank")


@dataclass(frozen=True)
class Launch:
    """`argv`, started with `env` and no shell, runs the job. So does the printed line, in one."""

    env: dict[str, str]
    argv: list[str]
    notes: list[str]
    typed: list[str]
    """The printed line in pieces."""

    def __str__(self) -> str:
        """The line to paste into a shell."""
        return " ".join(self.typed)


def _count_devices(line: LaunchLine, seen: dict[str, str]) -> int | None:
    chosen = [launcher.get("--gpu-ids") for launcher in line.find(LauncherKind.ACCELERATE)]
    listed = next((ids for ids in chosen if ids not in (None, "all")), seen.get(variables.VISIBLE))
    ids = None if listed is None else variables.parse_visible_ids(listed)
    return None if ids is None else len(set(ids))


def _replace_rank_count(
    line: LaunchLine, option: Option, devices: int | None, target: str
) -> Option:
    """Replace `--nproc_per_node gpu`, which asks CUDA about its devices."""
    count = str(devices or load_launch_facts(target).every_card)
    change = "stays" if count == option.values[0] else f"became {count}"
    note = f"--nproc_per_node={option.values[0]} {change}."
    if count == "auto":
        note += " Better, write the number of cards: an older torch counts CPU cores."
    line.notes.append(note)
    return replace(option, values=[count], words=[f"--nproc_per_node={count}"])


def _convert_device_ids(line: LaunchLine, option: Option, target: str) -> Option:
    """The launcher copies these ids into the card's own variable, so they must suit that."""
    counterpart, given = variables.find_counterpart(variables.VISIBLE, target), option.values[0]
    assert counterpart is not None
    if is_dynamic(given):
        line.notes.append(
            f"{option} is not known until the line runs, so check that it suits "
            f"{counterpart.name}. {counterpart.note}"
        )
        return option
    ids = r"(?:^|(?<=:))[0-9, ]+(?=@|$)"
    new = re.sub(ids, lambda found: counterpart.convert_value(found[0]) or found[0], given)
    changed = option.replace_value(new)
    if new != given:
        line.notes.append(f"{option} became {changed}. {counterpart.note}")
    return changed


def _rewrite_options(
    line: LaunchLine, launcher: Launcher, devices: int | None, target: str
) -> None:
    """Replace or drop the options that work through CUDA."""
    options = []
    for option in launcher.options:
        kind, name = launcher.kind, option.name
        is_mca = kind is LauncherKind.MPIRUN and name.endswith("mca")
        is_include = kind is LauncherKind.DEEPSPEED and name in ("-i", "--include")
        if kind is LauncherKind.TORCHRUN and name in _CUDA_ONLY_OPTIONS:
            line.notes.append(f"Dropped {option}: it works through CUDA.")
        elif is_mca and re.search("cuda|nccl", option.values[0]):
            line.notes.append(f"Dropped {option}: it is for CUDA.")
        elif name == "--nproc-per-node" and option.values[0] in ("gpu", "auto"):
            options.append(_replace_rank_count(line, option, devices, target))
        elif is_include or name == "--gpu-ids":
            options.append(_convert_device_ids(line, option, target))
        else:
            options.append(option)
    launcher.options = options


def _replace_deprecated(line: LaunchLine, torchrun: Launcher) -> None:
    *start, module = torchrun.words
    if not module.endswith(".launch"):
        return
    if torchrun.get("--use-env") is None:
        line.notes.append(
            "Kept the deprecated torch.distributed.launch, since it gives the script a "
            "--local-rank argument and torchrun does not. Read LOCAL_RANK, then use torchrun."
        )
        return
    torchrun.words = [*start, module.removesuffix("launch") + "run"]
    torchrun.options = [option for option in torchrun.options if option.name != "--use-env"]
    line.notes.append("The deprecated torch.distributed.launch --use-env became .run.")


def _build_command(line: LaunchLine, target: str) -> list[str]:
    words = []
    for launcher in line.launchers:
        if launcher.kind is LauncherKind.TORCHRUN:
            _replace_deprecated(line, launcher)
        words += launcher.words
        for option in launcher.options:
            if environment.get_forwarded(launcher, option):
                words += environment.translate_option(line, launcher, option, target)
            else:
                words += option.words
        if own := environment.translate_variables(launcher.variables, target, line.notes):
            words += ["env", *(f"{name}={value}" for name, value in own.items())]
    return words + line.program


def _translate_dynamic_line(line: LaunchLine, target: str) -> Launch:
    """Exports stay commands of their own: in `A=1 python t.py $A`, the word has the old value."""
    typed, read = [], find_variables_read(line.dynamic_words)
    env: dict[str, str] = {}
    for given in line.exports:
        own = environment.translate_variables(given, target, line.notes)
        if own:
            typed.append(f"export {' '.join(environment.format_assignments(own))};")
        for name, value in given.items():
            if name not in own and name in read:
                typed.append(f"{name}={quote(value)};")  # for the shell's use alone
        env |= own
    own = environment.translate_variables(line.variables, target, line.notes)
    typed += [*environment.format_assignments(own), *map(quote, _build_command(line, target))]
    fixed = {
        name: value
        for name, value in (env | own).items()
        if not is_dynamic(value) and name not in read
    }
    return Launch(fixed, ["bash", "-c", " ".join(typed)], [], typed)


def _translate(text: str, target: str) -> Launch:
    line = parse_line(text)
    devices = _count_devices(line, environment.get_rank_variables(line))
    for launcher in line.launchers:
        _rewrite_options(line, launcher, devices, target)
    if stack := targets.STACKS[target].load_code("launch"):
        stack.replace_launcher(line)
    of_launchers, line.notes = line.notes, []  # they will follow the notes on variables
    if line.dynamic_words:
        result = _translate_dynamic_line(line, target)
    else:
        given = environment.get_shell_variables(line)
        env = environment.translate_variables(given, target, line.notes)
        argv = _build_command(line, target)
        result = Launch(env, argv, [], [*environment.format_assignments(env), *map(quote, argv)])
    notes = [*line.notes, *of_launchers, *make_notes(line, devices, target)]
    return replace(result, notes=[strip_marks(note) for note in dict.fromkeys(notes)])


def translate(text: str, target: str) -> Launch:
    require_choice("target", target, targets.DESTINATIONS)
    try:
        return _translate(text, target)
    except BadInput as error:
        raise BadInput(strip_marks(str(error))) from None
