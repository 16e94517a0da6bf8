"""Choose the script for lesson 09: one that the reader names or uploads, or our sample."""

import hashlib
import os
from collections.abc import Callable
from html import escape
from pathlib import Path
from typing import TypedDict, TypeVar

import ipywidgets

from labutils.course.reader import store
from labutils.course.reader.project import SAMPLE, Project
from labutils.course.reader.source import Source
from labutils.course.reader.uploads import Uploads
from labutils.course.runner import Runner
from labutils.course.views import widgets
from labutils.errors import BadInput
from labutils.system import files

T = TypeVar("T")
_SAMPLE_SCRIPT = "train_transformer_cuda.py"


class _UploadedFile(TypedDict):
    name: str
    content: memoryview


def _find_named_source(script: str, project: str) -> Source:
    def locate(name: str) -> Path:
        return (store.FIRST_FOLDER / files.expand_user(name)).resolve()

    path = locate(script)
    root = locate(project) if project else path.parent
    if project and not path.is_relative_to(root) and (root / script).is_file():
        path = (root / script).resolve()
    # Two projects whose folders have one name must not share a ported copy.
    label = f"{root.name}-{hashlib.sha256(os.fsencode(root)).hexdigest()[:4]}"
    return Source(path, root if project else None, label)


def _find_uploaded_source(uploads: Uploads) -> Source:
    if script := uploads.read_choice():
        return Source(uploads.folder / script, uploads.folder, uploads.folder.name)
    return Source(uploads.folder.with_name(_SAMPLE_SCRIPT), None, SAMPLE)


def make_uploader(project: Project, uploads: Uploads) -> ipywidgets.VBox:
    button = ipywidgets.FileUpload(multiple=True, description="Upload")
    chooser = ipywidgets.Dropdown(description="Run:")
    note = ipywidgets.HTML()

    def describe() -> str:
        count = len(uploads.list_files())
        return f"Using {project.script}." + (f" Files uploaded: {count}." if count else "")

    def refresh() -> None:
        chooser.unobserve(on_choice, "value")
        chooser.options = [*((name, name) for name in uploads.list_scripts()), ("Our sample", "")]
        chooser.value = uploads.read_choice()
        chooser.observe(on_choice, "value")
        project.use_source(_find_uploaded_source(uploads))

    def add(new_files: list[_UploadedFile]) -> None:
        added = [name for f in new_files for name in uploads.add(f["name"], bytes(f["content"]))]
        if project.is_sample and set(added) & set(uploads.list_scripts()):
            uploads.choose(None)

    def apply(action: Callable[[T], None], value: T) -> None:
        try:
            action(value)
            refresh()
            note.value = escape(f"{describe()} Now run the cells below.")
        except (BadInput, OSError) as error:  # an exception in a callback would vanish into the log
            note.value = escape(f"Not used: {error}")

    def on_choice(change: dict[str, str]) -> None:
        apply(uploads.choose, change["new"])

    chooser.observe(on_choice, "value")
    button.observe(lambda change: apply(add, change["new"]), "value")
    refresh()
    note.value = escape(describe())
    return ipywidgets.VBox([ipywidgets.HBox([button, chooser]), note])


def open_project(runner: Runner, script: str, project: str) -> Project:
    if project and not script:
        raise BadInput("Set `script` too: the file in the project to run.")
    if script:
        opened = Project(runner, _find_named_source(script, project))
        print(f"Using {opened.script}.")
        return opened
    runner.workspace.give_scripts(_SAMPLE_SCRIPT)
    uploads = Uploads(runner.workspace.folder)
    opened = Project(runner, _find_uploaded_source(uploads))
    widgets.show(make_uploader(opened, uploads), f"Using {opened.script}.")
    return opened
