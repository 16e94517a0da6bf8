"""Translate the variables that a launch line sets, wherever it sets them."""

import re
from collections.abc import Mapping
from typing import Any, TypeVar

from labutils import variables
from labutils.launch.facts import LauncherKind
from labutils.launch.parser import Launcher, LaunchLine, Option
from labutils.launch.shell_words import is_dynamic, quote

Value = TypeVar("Value", str, str | None)


def _find_reason_to_drop(name: str, given: Mapping[str, object], target: str) -> str | None:
    if owner := variables.find_foreign_owner(name, target):
        return f"it belongs to {owner}, and is not for {target}"
    new = variables.find_counterpart(name, target)
    if new is None:
        return f"it has no twin on {target}" if variables.CUDA_NAME.fullmatch(name) else None
    if new.name != name and new.name in given:
        return f"the line sets {new.name} itself"
    if new.name != name and new.conflicts_with in given:
        return f"{target} refuses its twin beside {new.conflicts_with}"
    return None


def _translate_fixed(given: Mapping[str, Value], target: str, notes: list[str]) -> dict[str, Value]:
    result: dict[str, Value] = {}
    for name, value in given.items():
        new = variables.find_counterpart(name, target)
        if reason := _find_reason_to_drop(name, given, target):
            notes.append(f"Dropped {name}: {reason}.")
        elif new is None:
            result[name] = value
            if re.search("cuda|nccl", value or "", re.I):
                notes.append(f"Kept {name}, though its value mentions CUDA or NCCL: check it.")
        elif new.name == name and (value is None or new.convert_value(value) == value):
            result[name] = value
        elif value is None:
            result[new.name] = value
            notes.append(f"Set {new.name} in place of {name}. {new.note}".strip())
        elif (converted := new.convert_value(value)) is None:
            notes.append(f"Dropped {name}: {new.name} has no value that means {value!r}.")
        else:
            result[new.name] = converted
            notes.append(f"{name}={value} became {new.name}={converted}. {new.note}".strip())
    return result


def translate_variables(
    given: Mapping[str, Value], target: str, notes: list[str]
) -> dict[str, Value]:
    """Give each variable's counterpart, itself, or nothing. A dynamic value is never converted.

    A value of None is a variable that mpirun passes on from the reader's own shell.
    """
    kept: dict[str, Any] = {}
    dynamic: dict[str, Value] = {}
    for name, value in given.items():
        new = variables.find_counterpart(name, target)
        if new is None or not is_dynamic(value or ""):
            kept[name] = value
        elif new.name != name and (new.name in given or new.conflicts_with in given):
            notes.append(f"Dropped {name}: the line has another variable in its place.")
        elif new.must_convert:
            notes.append(
                f"Dropped {name}={value}: its value must be converted, and is not known until "
                f"the line runs. Set {new.name} yourself. {new.note}"
            )
        else:
            dynamic[new.name] = value
            kept[new.name] = None  # so that it keeps its place, and can clash with another
            note = f"Kept {name}." if new.name == name else f"{name} became {new.name}."
            if new.note:
                note += f" {value} is not known until the line runs, so check it. {new.note}"
            notes.append(note)
    return _translate_fixed(kept, target, notes) | dynamic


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
    return {name: v for given in (*line.exports, line.variables) for name, v in given.items()}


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
            result |= dict.fromkeys(translate_variables({name: inherited[name]}, target, []))
        else:
            result |= translate_variables({name: value}, target, line.notes)
    entries = [name if value is None else f"{name}={value}" for name, value in result.items()]
    if launcher.kind is LauncherKind.SRUN:
        return option.replace_value(",".join(entries) or "NONE").words
    flag = option.words[0].partition("=")[0]
    if option.name == "x":
        return [flag, *entries] if entries else []
    return [word for name, value in result.items() for word in (flag, name, value or "")]


def format_assignments(given: Mapping[str, str]) -> list[str]:
    return [f"{name}={quote(value)}" for name, value in given.items()]
