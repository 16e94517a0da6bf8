"""Lesson 09 in JupyterLab, on an upload. LABUTILS_PICTURE names a file for the README's picture."""

import io
import os
from pathlib import Path

import nbformat
import pytest

from labutils.course import lessons

EXAMPLE = Path(__file__).parents[2] / "docs/example"
CUT_OFF = Path(__file__).with_name("cut_off.js").read_text()


def upload(reader, button, name):
    with reader.page.expect_file_chooser() as chooser:
        reader.page.locator(".widget-upload", has_text=button).click()
    chooser.value.set_files(EXAMPLE / name)


def take_picture(reader, path):
    """The diff and the sheet, side by side."""
    from PIL import Image

    reader.page.set_viewport_size({"width": 1000, "height": 2400})
    shots = [reader.sees(words).screenshot() for words in ("For hpu. Fixed", "Go: train.py")]
    left, right = (Image.open(io.BytesIO(shot)) for shot in shots)
    picture = Image.new("RGB", (left.width + right.width + 20, left.height - 25), "white")
    picture.paste(left, (0, 0))
    picture.paste(right, (left.width + 20, 0))
    picture.save(path)
    reader.page.set_viewport_size({"width": 1280, "height": 720})


@pytest.mark.slow
def test_a_reader_takes_an_upload_to_a_go(reader, jupyter):
    page, notebook = reader.page, nbformat.read(lessons.get("09").path, 4)
    wanted = ("target = ", "course.start", "open_project", "mine.port", "mine.sheet")
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    notebook.cells = [cell for cell in code if any(words in cell.source for words in wanted)]
    nbformat.write(notebook, jupyter.course / "upload.ipynb")
    reader.theme("light")
    reader.open("upload.ipynb")
    for words in wanted[:3]:
        reader.run(words)
    upload(reader, "New project", "train.py")
    reader.sees(r"Using uploads\d*/train.py. Its project has 1 file")
    page.get_by_role("button", name="Remove project").click()
    reader.sees("Removed uploads. Using train_transformer_cuda.py")
    upload(reader, "New project", "train.py")  # the very same file
    reader.sees(r"Using uploads\d*/train.py. Its project has 1 file")
    upload(reader, "Add files", "config.yaml")
    reader.sees("Its project has 2 files")

    reader.run_all()
    sheet = reader.sees(r"No-go: train.py on hpu[\s\S]*detach\(\).double\(\)")
    assert page.evaluate(CUT_OFF) == []
    sheet.get_by_role("button", name="Open beside the lesson").click()
    page.locator(".jp-FileEditor .cm-content").click()
    ported = jupyter.course / "workspace/09/uploads-hpu/train.py"
    page.keyboard.press("Control+A")
    page.keyboard.insert_text(ported.read_text().replace(".double()", ".cpu().double()"))
    with page.expect_response(lambda r: r.request.method == "PUT" and "train.py" in r.url):
        page.keyboard.press("Control+S")
    page.locator(".lm-TabBar-tab", has_text="train.py").locator(".lm-TabBar-tabCloseIcon").click()

    reader.close()
    reader.open("upload.ipynb")  # with a new kernel
    reader.run_all()
    reader.sees("Your edits are kept in train.py")
    reader.sees(r"Go: train.py on hpu[\s\S]*30 optimizer steps[\s\S]*agrees with the original")
    if picture := os.environ.get("LABUTILS_PICTURE"):
        take_picture(reader, picture)
    reader.close()
