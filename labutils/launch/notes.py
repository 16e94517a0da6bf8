"""Notes on what a translated line keeps, and the reader must still check."""

import re
from itertools import product

from labutils import targets, variables
from labutils.launch.facts import ANY, LauncherKind, list_stacks, load_launch_facts, load_launchers
from labutils.launch.messages import Messages
from labutils.launch.parser import LaunchLine, get_program_name, is_python
from labutils.launch.shell_words import MARK, find_variables_read, quote, quote_all, strip_marks
from labutils.system.text import format_count

_CUDA_ARGUMENT = rf"(^|=)(nccl|cuda(:\S+)?)$|\b{variables.CUDA_NAME.pattern}="


def _count_ranks_per_node(line: LaunchLine) -> int:
    """Return 1 if the line does not say."""
    each = None
    for launcher in line.launchers:
        if launcher.kind is LauncherKind.MPIRUN:
            spread = launcher.get("H", "host", "hosts", "hostfile", "machinefile", "f")
            each = launcher.get("N", "npernode", "ppn", *(() if spread else ("n", "np", "c")))
        elif launcher.kind is LauncherKind.SRUN:
            each = launcher.get("--ntasks-per-node", "--tasks-per-node")
        elif launcher.kind is LauncherKind.ACCELERATE:
            one_node = launcher.get("--num-machines") in (None, "1")
            each = launcher.get("--num-processes") if one_node else None
        elif launcher.starts_script:
            each = launcher.get("--nproc-per-node", "--num-gpus", "--num-accelerators")
    return int(each) if each and re.fullmatch("[0-9]{1,6}", each) else 1


def _note_devices(line: LaunchLine, devices: int | None, stack: str, target: str) -> list[str]:
    notes, ranks = [], _count_ranks_per_node(line)
    facts = load_launch_facts(stack)
    if devices == 0 and facts.no_devices:
        notes.append(facts.no_devices)
    elif devices and ranks > devices:
        notes.append(
            f"The line starts {ranks} processes on a node, but makes only "
            f"{format_count(devices, 'device')} visible. Each process needs its own device."
        )
    if ranks in facts.refused_ranks:
        notes.append(facts.refused_ranks_note.format(ranks=ranks))
    is_uncounted = devices and line.find(LauncherKind.DEEPSPEED) and ranks == 1
    if is_uncounted and facts.deepspeed_count and target != ANY:
        notes.append(facts.deepspeed_count.format(devices=devices))
    if line.launchers and line.launchers[-1].kind is LauncherKind.MPIRUN:
        either = facts.reads_mpi_variables
        who = "The plugin reads both sets." if either else "The script must read mpirun's set."
        notes.append(
            "mpirun sets OMPI_COMM_WORLD_RANK, _SIZE and _LOCAL_RANK, while torchrun sets RANK, "
            f"WORLD_SIZE and LOCAL_RANK. {who}"
        )
    return notes


def _note_options(line: LaunchLine, stack: str, target: str, failures: Messages) -> None:
    """Add the `notes` that match, in CUDA's launch.yaml, the card's and the stack's."""
    owners = dict.fromkeys(["cuda", targets.STACKS[stack].card, stack])
    rows = [row for name in owners for row in load_launch_facts(name).notes]
    parts: list[tuple[LauncherKind | None, list[str]]] = [(None, line.program)]
    for launcher in line.launchers:
        given = [word for option in launcher.options for word in (option.name, *option.values)]
        parts.append((launcher.kind, given + line.program if launcher.unread else given))
    for row, (kind, words) in product(rows, parts):
        if kind != row.launcher or (target == ANY and not row.for_any):
            continue
        whole_words = " ".join(re.sub(r"\s", "_", word) for word in words)
        sure = re.search(rf"(?<!\S)(?:{row.pattern})(?!\S)", whole_words)
        if sure and row.fails and stack not in targets.REWRITES:
            failures.add(row.note.format(found=sure[0]), stack)
        elif found := re.search(
            rf"(?<![\w-])(?:{row.pattern})(?![\w-])", strip_marks(" ".join(words))
        ):
            line.notes.add(row.note.format(found=found[0]), stack)
    if (uv := line.find(LauncherKind.UV)) and uv[0].get("--no-sync", "--no-project") is None:
        line.notes.add(
            "uv run first installs the project's requirements, which can replace the vendor's "
            "torch with CUDA's. Port the requirements, or add --no-sync.",
            stack,
        )


def _note_unread(line: LaunchLine) -> list[str]:
    notes = []
    for launcher in line.launchers:
        kind = launcher.kind
        for option in launcher.options:
            if option.name != "--" and option.name not in load_launchers()[kind].value_counts:
                notes.append(f"Kept {option}, which is not a known option of {kind}.")
        if launcher.unread:
            why = "may hold options" if launcher.unread[0] == MARK else "is not a known option"
            notes.append(
                f"{quote(launcher.unread)} {why} of {kind}, so the line is kept "
                "unchanged from there on. Check that part yourself."
            )
    first = line.program[0]
    is_script = (
        is_python(first) or first in ("-m", "--module") or get_program_name(first).endswith(".py")
    )
    has_script = any(launcher.starts_script for launcher in line.launchers)
    if not (is_script or has_script or any(launcher.unread for launcher in line.launchers)):
        notes.append(
            f"{quote(first)} is not a known launcher, so its command is kept unchanged, and "
            "only the variables before it are translated. Check that it supports the card."
        )
    if left := [word for word in line.program if re.search(_CUDA_ARGUMENT, word)]:
        notes.append(f"The script's arguments were not changed, and still say {quote_all(left)}.")
    return notes


def note_expansions(words: list[str], notes: Messages) -> None:
    """`words` are the dynamic words of the whole line."""
    for name in sorted(filter(variables.CUDA_NAME.fullmatch, find_variables_read(words))):
        notes.add(f"The line reads ${name}, which may not be set on the card's machine.")
    if any("nvidia-smi" in word for word in words):
        notes.add("The line runs nvidia-smi for a value, and the card's machine may not have it.")
    if any("torch.cuda" in word for word in words):
        notes.add("The line asks torch.cuda for a value, and that is not translated.")


def add_notes(line: LaunchLine, devices: int | None, target: str, failures: Messages) -> None:
    """`devices` is how many the line leaves visible, if it says."""
    for stack in list_stacks(target):
        for note in _note_devices(line, devices, stack, target):
            line.notes.add(note, stack)
        _note_options(line, stack, target, failures)
    for note in _note_unread(line):
        line.notes.add(note)
