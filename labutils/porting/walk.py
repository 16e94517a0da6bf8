"""Which files a scan reads."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from labutils.system import files

MAX_DEPTH = 64
_SUFFIXES = {
    "python": ".py .pyw",
    "notebook": ".ipynb",
    "shell": ".sh .bash .zsh .ksh .slurm .sbatch .pbs .lsf .job .sub .env",
    "docker": ".dockerfile .def",
    "make": ".mk",
    "yaml": ".yaml .yml",
    "json": ".json .json5 .jsonc",
    "toml": ".toml",
    "ini": ".ini .cfg .conf .gin .properties",
    "kernel": ".cu .cuh",
    # Code in a language that we do not parse. It is searched for mentions.
    "other": ".c .cc .cpp .cxx .h .hpp .pyx .cmake .bat .cmd .ps1 .j2 .jinja .jsonnet .tf .nix "
    ".bzl .rs .go .lua .jl .r .fish .csh",
}
SETTINGS_KINDS = ("yaml", "json", "toml", "ini")
KINDS = {suffix: name for name, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
_NAMES = {
    r".*[.-]lock(\.\w+)?|.*shrinkwrap\.json|.*\.(md|rst)": None,
    r"(Docker|Container)file([._-](?!.*\.(py|sh|ya?ml|dockerignore)$).*)?": "docker",
    r"(GNU)?Makefile": "make",
    r".*(requirements|constraints).*\.(txt|in|pip)": "requirements",
    r"\.env(\..*)?|\.envrc|\.deepspeed_env": "shell",
    r"Pipfile": "toml",
    r"CMakeLists\.txt|Jenkinsfile": "other",
}
_SKIPPED = set(
    ".git .hg .svn .bzr __pycache__ .ipynb_checkpoints node_modules site-packages dist-packages "
    ".venv .tox .nox .mypy_cache .ruff_cache .pytest_cache".split()
) | {files.KEPT}


def detect_kind(path: Path) -> str | None:
    """None for what a scan does not read: data, documents and lock files."""
    for pattern, name in _NAMES.items():
        if re.fullmatch(pattern, path.name, re.I):
            return name
    if path.suffix == ".txt" and path.parent.name == "requirements":
        return "requirements"
    if path.suffix or not path.is_file():
        return KINDS.get(path.suffix.lower())
    try:
        with path.open("rb") as file:
            first = file.readline(200).rstrip()
    except OSError:
        return None
    if first.startswith((b"#SBATCH", b"#PBS")):
        return "shell"
    if not first.startswith(b"#!"):
        return None
    return "python" if b"python" in first else "shell" if b"sh" in first else None


def _is_skipped(folder: Path) -> bool:
    marks = ("pyvenv.cfg", "conda-meta")
    return folder.name in _SKIPPED or any(os.path.exists(folder / mark) for mark in marks)


def iter_entries(
    root: Path, leave_out: Callable[[Path], bool] = lambda folder: False
) -> Iterator[tuple[Path, str | None]]:
    """Every file and link under `root`, and every folder that cannot be read, with the reason.

    Links are never followed, so they cannot loop, or lead a rewrite out of the project.
    """
    stack = [(root, 0)]
    while stack:
        folder, depth = stack.pop()
        if depth > MAX_DEPTH:
            yield folder, f"it is more than {MAX_DEPTH} folders deep"
            continue
        try:
            found = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError as error:
            yield folder, error.strerror
            continue
        folders = []
        for entry in found:
            path = folder / entry.name
            if entry.is_dir(follow_symlinks=False):
                if not _is_skipped(path) and not leave_out(path):
                    folders.append((path, depth + 1))
            elif entry.is_symlink() or entry.is_file():
                yield path, None
        stack += reversed(folders)


def list_folders(
    root: Path, leave_out: Callable[[Path], bool] = lambda folder: False
) -> list[Path]:
    """Every folder that `iter_entries` goes into, with the empty ones."""
    entered = []

    def note(folder: Path) -> bool:
        is_left_out = leave_out(folder)
        if not is_left_out:
            entered.append(folder)
        return is_left_out

    list(iter_entries(root, note))
    return entered


def find_link_target(link: Path, root: Path) -> str:
    """Where the link must point in a copy of `root`."""
    real = Path(os.path.realpath(link))
    is_copied = real.is_relative_to(root.resolve())
    if is_copied and _SKIPPED.isdisjoint(real.relative_to(root.resolve()).parts):
        return os.path.relpath(real, link.parent.resolve())
    return str(real)
