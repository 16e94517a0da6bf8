"""Translate the variables that a launch line sets, wherever it sets them."""

import re
from collections.abc import Collection, Mapping
from typing import TypeVar

from labutils import variables
from labutils.launch.facts import ANY, LauncherKind, list_stacks, load_launch_facts
from labutils.launch.messages import Messages
from labutils.launch.parser import Launcher, LaunchLine, Option
from labutils.launch.shell_words import is_dynamic, quote

Value = TypeVar("Value", str, str | None)


def _find_reason_to_drop(name: str, names: Collection[str], target: str) -> str | None:
    if owner := variables.find_foreign_owner(name, target):
        return f"it belongs to {owner}, and is not for {target}"
    new = variables.find_counterpart(name, target)
    if new is None:
        return (
            f"we know of no equivalent on {target}" if variables.CUDA_NAME.fullmatch(name) else None
        )
    if new.name != name and new.name in names:
        return f"the line sets {new.name} itself"
    if new.name != name and new.conflicts_with in names:
        return f"{target} refuses {new.name} together with {new.conflicts_with}"
    return None


def _replace_variable(
    name: str, value: Value, names: Collection[str], target: str, notes: Messages
) -> dict[str, Value]:
    """Return the variable's counterpart, itself, or nothing. A dynamic value is never converted."""
    new = variables.find_counterpart(name, target)
    if reason := _find_reason_to_drop(name, names, target):
        notes.add(f"Dropped {name}: {reason}.")
        return {}
    if new is None or (new.name == name and (value is None or new.convert_value(value) == value)):
        return {name: value}
    if value is None:
        notes.add(f"Set {new.name} in place of {name}. {new.note}")
        return {new.name: value}
    if is_dynamic(value) and new.must_convert:
        notes.add(
            f"Dropped {name}={value}: its value must be converted, and is not known until "
            f"the line runs. Set {new.name} yourself. {new.note}"
        )
        return {}
    if is_dynamic(value):
        check = new.note and f"{value} is not known until the line runs, so check it. {new.note}"
        notes.add(f"{name} became {new.name}. {check}")
        return {new.name: value}
    if (converted := new.convert_value(value)) is None:
        notes.add(f"Dropped {name}: {new.name} has no value that means {value!r}.")
        return {}
    notes.add(f"{name}={value} became {new.name}={converted}. {new.note}")
    return {new.name: converted}


def _make_counterpart(
    name: str, value: str | None, names: Collection[str], card: str, notes: Messages
) -> dict[str, str]:
    """Return what to set beside a variable that stays. A dynamic value is never repeated."""
    new = variables.find_counterpart(name, card)
    if new is None:
        if variables.CUDA_NAME.fullmatch(name):
            notes.add(f"We know of no equivalent of {name}.", card)
    elif new.name == name:
        if value is None or new.convert_value(value) != value:
            notes.add(f"Check the value of {name}, which the card reads too. {new.note}", card)
    elif reason := _find_reason_to_drop(name, names, card):
        notes.add(f"Added nothing for {name}: {reason}.", card)
    elif value is None or is_dynamic(value):
        notes.add(f"{name} has no fixed value here, so set {new.name} yourself. {new.note}", card)
    elif (converted := new.convert_value(value)) is None:
        notes.add(f"{new.name} has no value that means {name}={value!r}.", card)
    else:
        notes.add(f"Added {new.name}={converted} for {name}={value}. {new.note}", card)
        return {new.name: converted}
    return {}


def translate_variables(
    given: Mapping[str, Value], target: str, notes: Messages, others: Collection[str] = ()
) -> dict[str, Value]:
    """Return what to set in place of `given`, in a line that also sets `others`.

    A value of None is a variable that mpirun passes on from the reader's own shell.
    """
    result: dict[str, Value] = {}
    names = {*given, *others}
    for name, value in given.items():
        for stack in list_stacks(target):
            if target != ANY:
                result |= _replace_variable(name, value, names, stack, notes)
                continue
            result[name] = value
            new = variables.find_counterpart(name, stack)
            if name not in variables.TRANSLATED_AT_START or new is None:
                result.update(_make_counterpart(name, value, names, stack, notes))
            elif new.name not in names:
                notes.add(f"anydevice translates {name} to {new.name}. {new.note}", stack)
        is_own = name in result and not variables.find_counterparts(name, list_stacks(target))
        if is_own and re.search("cuda|nccl", value or "", re.I):
            notes.add(f"Kept {name}, but its value mentions CUDA or NCCL. Check it.")
    return result


def add_launcher_devices(line: LaunchLine) -> None:
    """Set a card's visible devices for a launcher that uses them before anydevice is imported."""
    seen, scope = get_shell_variables(line), line.variables
    visible = variables.VISIBLE
    for launcher in line.launchers:
        counts = launcher.get("--nproc-per-node") == "auto"
        for card in list_stacks(ANY):
            if counts or launcher.kind in load_launch_facts(card).device_readers:
                line.notes.add(
                    f"{launcher.kind} counts the devices before a script imports anydevice, so "
                    f"the card's own variable must be set wherever {visible} is.",
                    card,
                )
                if visible in seen:
                    scope |= _make_counterpart(visible, seen[visible], seen, card, line.notes)
        seen, scope = seen | get_launcher_variables(launcher), launcher.variables


def get_forwarded(launcher: Launcher, option: Option) -> dict[str, str | None]:
    """Return the variables that an option gives to the ranks. None passes on the shell's value."""
    kind, name = launcher.kind, option.name
    if kind is LauncherKind.MPIRUN and name in ("genv", "env"):
        return {option.values[0]: option.values[1]}
    if kind is LauncherKind.MPIRUN and name == "x":
        entries = option.values
    elif kind is LauncherKind.SRUN and name == "--export" and not is_dynamic(option.values[0]):
        entries = re.split(r",(?=[A-Za-z_]\w*(?:[=,]|$))", option.values[0])
    else:
        return {}
    split = (entry.partition("=") for entry in entries)
    return {key: value if equals else None for key, equals, value in split}


def get_shell_variables(line: LaunchLine) -> dict[str, str]:
    """Return the variables that the first launcher inherits."""
    return line.exported | line.variables


def get_launcher_variables(launcher: Launcher) -> dict[str, str]:
    """Return the variables that a launcher sets for its program."""
    passed = [pair for one in launcher.options for pair in get_forwarded(launcher, one).items()]
    return {name: value for name, value in passed if value is not None} | launcher.variables


def get_rank_variables(line: LaunchLine) -> dict[str, str]:
    seen = get_shell_variables(line)
    for launcher in line.launchers:
        seen |= get_launcher_variables(launcher)
    return seen


def translate_option(
    line: LaunchLine, launcher: Launcher, option: Option, target: str
) -> list[str]:
    """Return the words for an option that gives variables to the ranks."""
    result: dict[str, str | None] = {}
    inherited = get_shell_variables(line)
    for name, value in get_forwarded(launcher, option).items():
        if value is None and name in inherited:  # it has had its note
            result |= dict.fromkeys(
                translate_variables({name: inherited[name]}, target, Messages())
            )
        else:
            result |= translate_variables({name: value}, target, line.notes)
    entries = [name if value is None else f"{name}={value}" for name, value in result.items()]
    if launcher.kind is LauncherKind.SRUN:
        return option.replace_value(",".join(entries) or "NONE").words
    flag = option.words[0].partition("=")[0]
    if option.name == "x":
        return [word for entry in entries for word in (flag, entry)]
    return [word for name, value in result.items() for word in (flag, name, value or "")]


def format_assignments(given: Mapping[str, str]) -> list[str]:
    return [f"{name}={quote(value)}" for name, value in given.items()]
