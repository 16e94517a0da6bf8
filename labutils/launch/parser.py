"""Take a launch command apart: its variables, its launchers with their options, and the script."""

import re
from dataclasses import dataclass, field

from labutils.errors import BadInput
from labutils.launch.facts import LauncherKind, load_launchers
from labutils.launch.messages import Messages
from labutils.launch.shell_words import MARK, find_variables_read, is_dynamic, quote, quote_all
from labutils.system import shell

_MODULE_FLAGS = ("-m", "--module")


@dataclass(frozen=True)
class Option:
    name: str
    """In full, and in one spelling."""
    values: list[str]
    words: list[str]
    """As it was typed."""

    def __str__(self) -> str:
        return quote_all(self.words)

    def replace_value(self, value: str) -> "Option":
        """Return the same option, spelt in the same way, with another last value."""
        last = self.words[-1].removesuffix(self.values[-1]) + value
        return Option(self.name, [*self.values[:-1], value], [*self.words[:-1], last])


@dataclass
class Launcher:
    kind: LauncherKind
    words: list[str]
    """What starts it, such as `python -m torch.distributed.run`."""
    starts_script: bool = False
    """Is its program a Python script, and never another launcher?"""
    options: list[Option] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)
    """Those that an `env` sets between it and its program."""
    unread: str | None = None
    """The word from which its options could not be told from its program."""

    def get(self, *names: str) -> str | None:
        """Return the value of the last option with one of these names. A flag's is empty."""
        given = [option for option in self.options if option.name in names]
        return "".join(given[-1].values) if given else None


@dataclass
class LaunchLine:
    """One command that starts a job."""

    exported: dict[str, str]
    """What the commands before it are sure to have exported."""
    notes: Messages
    variables: dict[str, str] = field(default_factory=dict)
    """What the launch command itself sets."""
    launchers: list[Launcher] = field(default_factory=list)
    """Each starts the next, and the last starts the program."""
    program: list[str] = field(default_factory=list)
    """What each rank runs, with its arguments."""

    def find(self, *kinds: LauncherKind) -> list[Launcher]:
        return [launcher for launcher in self.launchers if launcher.kind in kinds]


def get_program_name(word: str) -> str:
    """Return the name of the program that a word starts: `python` for `"$VENV/bin/python"`."""
    return word.rpartition("/")[2].strip(MARK + '"')


def is_python(word: str) -> bool:
    return bool(re.fullmatch(r"python[0-9.]*", get_program_name(word)))


def _split_option(kind: LauncherKind, word: str) -> tuple[str, str | None]:
    """Return an option's name as the table spells it, and any value that is joined to it."""
    typed, equals, joined = word.partition("=")
    value = joined if equals else None
    if kind is LauncherKind.MPIRUN:
        return typed.lstrip("-"), value
    syntax = load_launchers()[kind]
    known, name = syntax.value_counts, typed.replace("_", "-")
    if name in known:
        return name, value
    if not word.startswith("--"):  # flags may share a dash, and a value may follow: -ul, -N2
        for at, letter in enumerate(word[1:], 2):
            if f"-{letter}" not in known:
                return (f"-{word[at - 2]}", word[at - 1 :]) if at > 2 else (name, value)
            if known[f"-{letter}"] or at == len(word):
                return f"-{letter}", word[at:] or None
    longer = [full for full in known if full.startswith(name)]
    return longer[0] if len(longer) == 1 and syntax.abbreviates else name, value


def _may_hold_options(word: str) -> bool:
    """Is it like `$ARGS` or `"${ARGS[@]}"`, rather than `"$SCRIPT"`, `$DIR/train` or `$NAME.py`?"""
    typed = word.removeprefix(MARK)
    if typed == word or "/" in typed or typed.endswith(".py"):
        return False
    return typed.startswith(("$", "`")) or "@" in typed


def _read_options(launcher: Launcher, words: list[str]) -> list[str]:
    """Take the leading options into the launcher, and return the other words."""
    syntax = load_launchers()[launcher.kind]
    known, at = syntax.value_counts, 0
    while at < len(words) and words[at].startswith("-"):
        if words[at] == "--":
            launcher.options.append(Option("--", [], ["--"]))
            return words[at + 1 :]
        name, value = _split_option(launcher.kind, words[at])
        typed = words[at].partition("=")[0]
        if name not in known and syntax.strict and not is_dynamic(typed):
            raise BadInput(
                f"{typed} is not a known option of {launcher.kind}, so we cannot tell where "
                "the script begins. Remove it, and then add it to the translated line."
            )
        if name not in known and (value is None or is_dynamic(name)):
            launcher.unread = words[at]
            return words[at:]
        values = [] if value is None else [value]
        end = at + 1 + max(0, known.get(name, 1) - len(values))
        if end > len(words):
            raise BadInput(f"{launcher.kind}'s {typed} needs a value.")
        launcher.options.append(Option(name, values + words[at + 1 : end], words[at:end]))
        at = end
    if at < len(words) and _may_hold_options(words[at]):
        launcher.unread = words[at]
    return words[at:]


def read_variables(words: list[str], into: dict[str, str]) -> list[str]:
    """Take the leading NAME=value words, with or without `env`, and return the rest."""
    for at, word in enumerate(words):
        if setting := shell.ASSIGNMENT.fullmatch(word):
            if own := sorted(name for name in find_variables_read([word]) if name in into):
                raise BadInput(
                    f"{quote(word)} reads {own[0]}, which the same command sets. Set "
                    f"{own[0]} first, with an `export` of its own."
                )
            into[setting[1]] = setting[2]
        elif get_program_name(word) != "env" or "".join(words[at + 1 : at + 2]).startswith("-"):
            return words[at:]
    return []


def _find_module(words: list[str]) -> tuple[str, int]:
    """Return the module in `python -m MODULE`, or `-m MODULE` alone, and the length in words."""
    at = 0 if words[0] in _MODULE_FLAGS else 1
    python = (
        at == 0 or is_python(words[0]) or re.search("python", words[0].partition(MARK)[2], re.I)
    )
    while python and at < len(words) and words[at].startswith("-"):
        if module := re.fullmatch(r"--module|-[bBdEiIOPqsSuv]*m(.*)", words[at]):
            end = at + (1 if module[1] else 2)
            return module[1] or "".join(words[at + 1 : end]), end
        if re.match(r"-[bBdEiIOPqsSuv]*c", words[at]):
            break
        at += 2 if words[at] in ("-W", "-X") else 1
    return "", 0


def _find_launcher(words: list[str]) -> tuple[Launcher, list[str]] | None:
    """Return the launcher that these words start, if any, and the words after its name."""
    module, length = _find_module(words)
    for kind, syntax in load_launchers().items():
        if module in syntax.modules:
            return Launcher(kind, words[:length], syntax.script), words[length:]
        if not re.fullmatch(syntax.command, get_program_name(words[0])):
            continue
        length = 1
        if syntax.subcommand:
            rest = _read_options(Launcher(kind, []), words[1:])
            if rest[:1] != [syntax.subcommand]:
                return None
            length = len(words) - len(rest) + 1
        return Launcher(kind, words[:length], syntax.script), words[length:]
    return None


def parse_command(words: list[str], exported: dict[str, str], notes: Messages) -> LaunchLine:
    line, most = LaunchLine(exported, notes), len(load_launchers())
    words = read_variables(words, line.variables)
    if not words or words[0].startswith("-"):
        raise BadInput(
            f"There is no command to translate in `{quote_all(words)[:60] or 'env'}`. Give the "
            "whole line that starts the job. To continue a line, end it with a backslash."
        )
    while found := _find_launcher(words):
        launcher, words = found
        line.launchers.append(launcher)
        if len(line.launchers) > most:
            raise BadInput(f"The line has more than {most} launchers, one inside another.")
        words = _read_options(launcher, words)
        is_last = launcher.unread or launcher.starts_script
        last_option = launcher.options[-1].name if launcher.options else None
        if launcher.kind is LauncherKind.UV and last_option in _MODULE_FLAGS:
            words = launcher.options.pop().words + words
        elif not is_last:
            words = read_variables(words, launcher.variables)
        if launcher.kind in (LauncherKind.MPIRUN, LauncherKind.SRUN) and ":" in words:
            raise BadInput(f"This {launcher.kind} line starts several programs (:). Give one.")
        if not words:
            raise BadInput(f"The {get_program_name(launcher.words[0])} line names no script.")
        if is_last:
            break
    if len(words) == 1 and is_python(words[0]) and not line.launchers:
        raise BadInput("The python line names no script.")
    line.program = words
    return line
