"""Translate a CUDA launch line into a target's. Nothing here runs it."""

import re
from dataclasses import dataclass, replace

from labutils import targets, variables
from labutils.errors import BadInput, require_choice
from labutils.launch import environment
from labutils.launch.facts import ANY, LauncherKind, list_stacks, load_launch_facts
from labutils.launch.messages import Messages
from labutils.launch.notes import add_notes, note_expansions
from labutils.launch.parser import Launcher, LaunchLine, Option, parse_command, read_variables
from labutils.launch.shell_words import (
    MARK,
    Command,
    find_variables_read,
    is_dynamic,
    quote,
    quote_all,
    split_commands,
    strip_marks,
)
from labutils.system import shell

_CUDA_ONLY_OPTIONS = ("--numa-binding", "--virtual-local-rank")
_SETTERS = ("export", "unset", "declare", "typeset", "readonly")
_STARTS_NO_JOB = re.compile(
    r"(?:cd|pushd|popd|source|\.|(?:conda|mamba|micromamba) (?:de)?activate|module|ml|set|ulimit|"
    r"umask|mkdir|rm|cp|mv|ln|touch|chmod|ls|pwd|date|git|pip3?|echo|printf|cat|tee|grep|head|tail|"
    r"test|\[|true|false|:|exit|sleep|wait|disown)(?: |$)|(?:exec)?$"
)
_NESTED_LAUNCH = re.compile(
    rf"\b{variables.CUDA_NAME.pattern}=|(?<![\w.-])(?:torchrun|mpirun|mpiexec|deepspeed|"
    r"accelerate launch|torch\.distributed\.(?:run|launch)) "
)


@dataclass(frozen=True)
class Launch:
    """`argv`, started with `env` and no shell, runs the job. So does `text`, in one."""

    text: str
    env: dict[str, str]
    argv: list[str]
    notes: list[str]
    failures: list[str]
    """The reasons why the line is sure to fail on the target."""

    def __str__(self) -> str:
        return self.text


def _count_devices(line: LaunchLine, seen: dict[str, str]) -> int | None:
    chosen = [launcher.get("--gpu-ids") for launcher in line.find(LauncherKind.ACCELERATE)]
    listed = next((ids for ids in chosen if ids not in (None, "all")), seen.get(variables.VISIBLE))
    ids = None if listed is None else variables.parse_visible_ids(listed)
    return None if ids is None else len(set(ids))


def _replace_rank_count(
    line: LaunchLine, option: Option, devices: int | None, target: str
) -> Option:
    """Replace `--nproc_per_node gpu`, which asks CUDA about its devices."""
    if target == ANY and devices == 0:
        return option  # with no GPU, `gpu` stops the job and `auto` starts it on the CPU
    if target == ANY and line.find(LauncherKind.SRUN, LauncherKind.MPIRUN):
        devices = None  # the nodes may be given other devices than the line lists
    count = str(devices or ("auto" if target == ANY else load_launch_facts(target).every_card))
    change = "stays" if count == option.values[0] else f"became {count}"
    note = f"--nproc_per_node={option.values[0]} {change}."
    if count == "auto":
        note += (
            " It is safer to write the number of cards, because an older torch counts CPU cores."
        )
    line.notes.add(note)
    return replace(option, values=[count], words=[f"--nproc_per_node={count}"])


def _convert_device_ids(line: LaunchLine, option: Option, stack: str, target: str) -> Option:
    """The launcher copies these ids into the card's own variable, so they must suit that."""
    counterpart, given = variables.find_counterpart(variables.VISIBLE, stack), option.values[0]
    assert counterpart is not None
    if is_dynamic(given):
        line.notes.add(
            f"{option} is not known until the line runs, so check that it is valid for "
            f"{counterpart.name}. {counterpart.note}",
            stack,
        )
        return option
    ids = r"(?:^|(?<=:))[0-9, ]+(?=@|$)"
    new = re.sub(ids, lambda found: counterpart.convert_value(found[0]) or found[0], given)
    changed = option.replace_value(new)
    if new != given:
        verb = "is kept for the GPU, but the card needs" if target == ANY else "became"
        line.notes.add(f"{option} {verb} {changed}. {counterpart.note}", stack)
    return option if target == ANY else changed


def _rewrite_options(
    line: LaunchLine, launcher: Launcher, devices: int | None, target: str
) -> None:
    """Replace or drop the options that work through CUDA, unless a GPU still needs them."""
    options = []
    for option in launcher.options:
        kind, name = launcher.kind, option.name
        is_mca = kind is LauncherKind.MPIRUN and name.endswith("mca")
        is_include = kind is LauncherKind.DEEPSPEED and name in ("-i", "--include")
        is_cudas = kind is LauncherKind.TORCHRUN and name in _CUDA_ONLY_OPTIONS
        if is_cudas or (is_mca and re.search("cuda|nccl", option.values[0])):
            if target != ANY:
                line.notes.add(f"Dropped {option}: it needs CUDA.")
                continue
            for stack in list_stacks(target):
                line.notes.add(f"{option} needs CUDA, so remove it there.", stack)
        elif name == "--nproc-per-node" and option.values[0] in ("gpu", "auto"):
            option = _replace_rank_count(line, option, devices, target)
        elif is_include or name == "--gpu-ids":
            for stack in list_stacks(target):
                option = _convert_device_ids(line, option, stack, target)
        options.append(option)
    launcher.options = options


def _replace_deprecated(line: LaunchLine, torchrun: Launcher) -> None:
    *start, module = torchrun.words
    if not module.endswith(".launch"):
        return
    if torchrun.get("--use-env") is None:
        line.notes.add(
            "Kept the deprecated torch.distributed.launch, since it gives the script a "
            "--local-rank argument and torchrun does not. Read LOCAL_RANK, then use torchrun."
        )
        return
    torchrun.words = [*start, module.removesuffix("launch") + "run"]
    torchrun.options = [option for option in torchrun.options if option.name != "--use-env"]
    line.notes.add("The deprecated torch.distributed.launch --use-env became .run.")


def _build_command(line: LaunchLine, target: str) -> list[str]:
    words = []
    for launcher in line.launchers:
        if launcher.kind is LauncherKind.TORCHRUN and target != ANY:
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


def _is_setting(command: Command) -> bool:
    """Does the command only set the shell's variables?"""
    typed = command.typed
    return bool(typed) and (typed[0] in _SETTERS or all(map(shell.ASSIGNMENT.match, typed)))


def _split_setting(command: Command) -> tuple[list[str], dict[str, str]]:
    """Return the words that assign nothing, such as `export`, and the values that are assigned."""
    given: dict[str, str] = {}
    read_variables([word for word in command.words if shell.ASSIGNMENT.match(word)], given)
    return [word for word in command.words if not shell.ASSIGNMENT.match(word)], given


class _LineTranslator:
    """Translates a line one command at a time, and keeps what joins the commands."""

    def __init__(self, text: str, target: str) -> None:
        self.commands, self.target, self.stacks = split_commands(text), target, list_stacks(target)
        self.notes, self.failures = Messages(), Messages()
        self.dynamic_words = [w for one in self.commands for w in one.words if is_dynamic(w)]
        self.dynamic_words += [MARK + typed for one in self.commands for typed in one.redirections]
        self.names_read = find_variables_read(self.dynamic_words)
        settings = filter(_is_setting, self.commands)
        self.names_set = {name for one in settings for name in _split_setting(one)[1]}
        # A variable that the card reads under CUDA's own name may clash with another's counterpart.
        assigned = {word.partition("=")[0] for one in self.commands for word in one.words}
        for name in assigned:
            if any(new.name == name for new in variables.find_counterparts(name, self.stacks)):
                self.names_set.add(name)
        self.exported: dict[str, str] = {}
        self.conditional: set[str] = set()
        """The names that are sure to be exported only while && joins the commands."""
        self.launches: list[tuple[dict[str, str], list[str]]] = []

    def _translate_launch(self, command: Command) -> str:
        line, target = parse_command(command.words, self.exported, Messages()), self.target
        devices = _count_devices(line, environment.get_rank_variables(line))
        for launcher in line.launchers:
            _rewrite_options(line, launcher, devices, target)
        if target == ANY:
            environment.add_launcher_devices(line)
        elif stack := targets.STACKS[target].load_code("launch"):
            stack.replace_launcher(line)
        env = environment.translate_variables(line.variables, target, self.notes, self.names_set)
        argv = _build_command(line, target)
        add_notes(line, devices, target, self.failures)
        self.notes.extend(line.notes)  # after the notes on the command's variables
        self.launches.append((env, argv))
        return " ".join([*environment.format_assignments(env), quote_all(argv)])

    def _translate_setting(self, command: Command) -> str:
        words, given = _split_setting(command)
        for name in list(words):  # as in `unset NAME`
            for new in variables.find_counterparts(name, self.stacks):
                words.append(new.name)
                self.notes.add(f"`{words[0]} {name}` now names {new.name} too.")
        if not words and any(variables.CUDA_NAME.fullmatch(name) for name in given):
            self.notes.add(
                f"`{' '.join(command.typed)}` is a separate command, so a program sees it only if "
                "it is exported. Put `export` before it, or put it in the launch command."
            )
        own = environment.translate_variables(given, self.target, self.notes, self.names_set)
        # The shell still needs a variable that the line reads, and must work its value out once.
        kept = {n: value for n, value in given.items() if n not in own and n in self.names_read}
        for name, value in kept.items():
            for new in variables.find_counterparts(name, self.stacks):
                if new.name in own and new.name not in given and is_dynamic(value):
                    own[new.name] = f'{MARK}"${name}"'
        text = " ".join([*map(quote, words), *environment.format_assignments(own)])
        if given and not own and len(words) <= 1:
            text = "true"  # `export` alone would print every variable
        return f"{{ {' '.join(environment.format_assignments(kept))}; {text}; }}" if kept else text

    def _track_exports(self, command: Command, before: str) -> None:
        """Keep in `exported` only what the next command is sure to inherit."""
        if _is_setting(command):
            words, given = _split_setting(command)
            is_sure = before in (";", "&", "&&") and command.separator not in ("|", "|&")
            for name in [*words, *given]:
                was_exported = self.exported.pop(name, None) is not None
                if name in given and is_sure and (was_exported or words == ["export"]):
                    is_fixed = not is_dynamic(given[name])
                    self.exported[name] = given[name] if is_fixed else f'{MARK}"${name}"'
            if before == "&&":
                self.conditional.update(given)
        if command.separator == "&":
            self.exported.clear()
        while command.separator != "&&" and self.conditional:
            self.exported.pop(self.conditional.pop(), None)

    def _translate_command(self, command: Command) -> str:
        typed = " ".join(command.typed)
        if _is_setting(command):
            return self._translate_setting(command)
        if not _STARTS_NO_JOB.match(typed):
            return self._translate_launch(command)
        if re.search("cuda|nccl", typed, re.I):
            self.notes.add(f"Kept `{typed}`, but it mentions CUDA or NCCL. Check it.")
        return typed

    def translate(self) -> Launch:
        for word in self.dynamic_words:
            if _NESTED_LAUNCH.search("".join(re.split(r"\$\(|`", word, maxsplit=1)[1:])):
                raise BadInput(f"Cannot translate the launch inside {word}. Give only that launch.")
        text, before = "", ";"
        for command in self.commands:
            new = " ".join([self._translate_command(command), *command.redirections])
            is_emptied = new == "true" and _is_setting(command) and command is not self.commands[-1]
            if not (is_emptied and before in (";", "&&") and command.separator in (before, "&&")):
                text += f"{new}; " if command.separator == ";" else f"{new} {command.separator} "
            self._track_exports(command, before)
            before = command.separator
        if not self.launches:
            raise BadInput("There is no command to translate. Give the line that starts the job.")
        text = text.removesuffix("; ").removesuffix(" " if before == "&" else "")
        note_expansions(self.dynamic_words, self.notes)
        if self.target == ANY:
            self.notes.add(
                "The script must import anydevice, which `labutils port --to any` adds. It "
                f"translates {', '.join(variables.TRANSLATED_AT_START)} as the program starts."
            )
        env, argv = self.launches[0]
        if len(self.commands) > 1 or before == "&":
            env, argv = {}, ["bash", "-c", text]
        elif self.dynamic_words:
            env = {n: v for n, v in env.items() if not is_dynamic(v) and n not in self.names_read}
            argv = ["bash", "-c", text]
        notes = self.notes.render(name_cards=self.target == ANY)
        return Launch(text, env, argv, notes, self.failures.render(name_cards=self.target == ANY))


def translate(text: str, target: str) -> Launch:
    require_choice("target", target, (*targets.DESTINATIONS, ANY))
    try:
        return _LineTranslator(text, target).translate()
    except BadInput as error:
        raise BadInput(strip_marks(str(error))) from None
