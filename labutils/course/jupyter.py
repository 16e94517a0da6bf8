"""`labutils lab`: open the first lesson."""

import os
import sys
import tempfile
from pathlib import Path
from typing import NoReturn

from labutils.course import lessons
from labutils.errors import BadInput
from labutils.system import files


def copy_lessons(folder: Path) -> None:
    """Copy the files that `folder` lacks. What is there may hold the reader's work."""
    try:
        for source in [*lessons.FOLDER.glob("*.ipynb"), *lessons.FOLDER.glob("scripts/*.py")]:
            copy = folder / source.relative_to(lessons.FOLDER)
            if not os.path.lexists(copy):
                with files.replacing(copy) as file:
                    file.write(source.read_bytes())
    except OSError as error:
        raise BadInput(f"Cannot copy the lessons to {folder}: {error.strerror}.") from None


def _check_jupyter_folders() -> None:
    """JupyterLab would stop with a traceback where it cannot write, as in a read-only home."""
    from jupyter_core import paths

    folder = Path(paths.jupyter_runtime_dir())
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise BadInput(
            f"JupyterLab must write to {folder}: {error.strerror}. "
            "Set HOME to a folder that you can write."
        ) from None


def open_lab(folder: Path | None) -> NoReturn:
    if folder is None:  # a checkout's lessons are opened in place; an installed package's never
        in_checkout = (lessons.FOLDER.parent / "pyproject.toml").is_file()
        folder = lessons.FOLDER if in_checkout else Path("beyond-cuda")
    _check_jupyter_folders()
    copy_lessons(folder)
    first = lessons.get("00").path.name
    command = [sys.executable, "-m", "jupyterlab", f"--LabApp.default_url=/lab/tree/{first}"]
    command.append("--ServerApp.ip=127.0.0.1")  # whatever an image's own settings say
    command.append("--ServerApp.identity_provider_class=labutils.course.login.TokenRequired")
    if os.geteuid() == 0:  # as in both vendors' images
        command.append("--allow-root")
    os.chdir(folder)
    os.execv(sys.executable, command)
