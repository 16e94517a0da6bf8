"""Show the workspace's files, and write them from a cell."""

import contextlib
import shlex
from collections.abc import Callable, Mapping

from IPython import get_ipython
from IPython.core.interactiveshell import ExecutionInfo

from labutils.course.reader.workspace import Workspace
from labutils.course.runner import split_command
from labutils.course.views import display
from labutils.errors import BadInput, Unusable
from labutils.system import shell

_CELL_FILE = ".cell.py"
_cell_hooks: list[Callable[[ExecutionInfo], None]] = []


def show_lines(workspace: Workspace, name: str, first: str, last: str) -> None:
    lines = workspace.read_text(name).splitlines()
    start = next((i for i, line in enumerate(lines) if first in line), len(lines))
    end = next((i for i in range(start, len(lines)) if last in lines[i]), None)
    if end is None:
        edits = workspace.describe_edits(name)
        raise BadInput(f"{name} has no lines that run from {first!r} to {last!r}.{edits}")
    display.show_code(name, lines[start : end + 1], start + 1)


def write_changed_copy(
    workspace: Workspace, old: str, new: str, replacements: Mapping[str, str]
) -> None:
    before = text = workspace.read_text(old)
    for piece, replacement in replacements.items():
        if piece not in text:
            raise BadInput(f"{old} does not contain {piece!r}.{workspace.describe_edits(old)}")
        text = text.replace(piece, replacement)
    if _write(workspace, new, text, builds_on_it=old == new):
        display.show_diff(old, before, new, text)


def _write(workspace: Workspace, name: str, text: str, *, builds_on_it: bool = False) -> bool:
    is_written = workspace.write(name, text.encode(), builds_on_it=builds_on_it)
    if not is_written:
        print(
            f"{name} has edits of yours, so this cell left it alone. To use the cell's "
            "version, rename or delete the file, and run the cell again."
        )
    return is_written


def register_magics(workspace: Workspace, run: Callable[[str], None]) -> None:
    ipython = get_ipython()
    if not ipython:
        return

    def child(line: str, cell: str) -> None:
        """`%%child [NAME=value]... [ARG]...` runs its cell as a script of its own."""
        try:
            (workspace.folder / _CELL_FILE).write_text(cell, encoding="utf-8")
        except OSError as error:
            raise Unusable(f"Cannot write the cell to a file: {error.strerror}.") from None
        variables, arguments = split_command(line)
        settings = [f"{name}={shlex.quote(value)}" for name, value in variables.items()]
        run(" ".join([*settings, shlex.join(["python", _CELL_FILE, *arguments])]))

    def writefile(line: str, cell: str) -> None:
        """Do as IPython's own, but never replace what the reader changed in the editor."""
        words = shell.split(line)
        if len(words) != 1 or words[0][0] in "-~":
            ipython.magics_manager.registry["OSMagics"].writefile(line, cell)
        elif _write(workspace, words[0], cell):
            print(f"Writing {words[0]}")

    for magic in (child, writefile):
        ipython.register_magic_function(magic, "cell")


def give_scripts_that_cells_name(workspace: Workspace) -> None:
    """Let a cell import, open or run any of the course's scripts, and not just the lesson's."""

    def give(cell: ExecutionInfo) -> None:
        with contextlib.suppress(Unusable, OSError):  # most cells need no script
            workspace.give_scripts(cell.raw_cell)

    if ipython := get_ipython():
        for earlier in _cell_hooks:
            ipython.events.unregister("pre_run_cell", earlier)
        _cell_hooks[:] = [give]
        ipython.events.register("pre_run_cell", give)
