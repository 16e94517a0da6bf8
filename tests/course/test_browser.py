"""The lessons in JupyterLab at 1280 x 720, alone and with the editor beside them."""

import json
import re
import urllib.error
import urllib.request
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell

from labutils.course import lessons
from labutils.course.jupyter import copy_lessons, fill_workspaces
from labutils.course.views import broken_machines
from labutils.doctor.layers import Layer

pytestmark = pytest.mark.slow
CUT_OFF = Path(__file__).with_name("cut_off.js").read_text()
START = 'from labutils import course\n\nlab = course.start("01", "hpu")'


def write(jupyter, name, cells):
    notebook = nbformat.read(lessons.get("00").path, 4)
    notebook.cells = cells
    nbformat.write(notebook, jupyter.course / name)
    return name


def faults(reader):
    """At full width, and then beside the editor in the other theme, since a change is slow."""
    found = reader.page.evaluate(CUT_OFF)
    is_light = reader.page.locator('body[data-jp-theme-light="true"]').count()
    reader.theme("dark" if is_light else "light")
    reader.open_editor()
    return found + reader.page.evaluate(CUT_OFF)


def test_the_wheel_has_the_course_and_the_server_wants_its_token(jupyter):
    for lesson in lessons.LESSONS.values():
        assert (jupyter.course / lesson.path.name).is_file()
    assert (jupyter.course / "scripts/train_cuda.py").exists()
    assert not list(jupyter.site.rglob("workspace"))
    with pytest.raises(urllib.error.HTTPError, match="403"):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        opener.open(f"{jupyter.url}api/contents")


def test_a_reader_takes_lesson_00_and_comes_back(reader, jupyter):
    page, name = reader.page, lessons.get("00").path.name
    reader.theme("light")
    reader.open(name)
    reader.sees("Stored output from our run")
    shown = page.locator(".jp-Notebook").inner_text()
    assert "not chosen" not in shown and " 0 of " not in shown  # the reader may have been here
    reader.run_all()
    assert page.get_by_text("from our run, not yours").count() == 0

    # Gaudi is the default, and a click on it must still be saved.
    for button, target in (("Gaudi", "hpu"), ("Ascend", "npu")):
        page.locator(".widget-toggle-button", has_text=button).click()
        reader.sees(f"Saved. The path for {target}")
        reader.sees(rf"Your path for {target}: 0 of")
    reader.run("course.start")
    reader.sees("Lesson 00: target npu")
    reader.run("course.pick_target()")
    reader.sees("You chose npu")
    assert "Ascend" in page.locator(".widget-toggle-button.mod-active").inner_text()

    cells = nbformat.read(jupyter.course / name, 4).cells
    at = next(i for i, cell in enumerate(cells) if "exercise" in cell.metadata.get("tags", ()))
    solution = re.search(r"```python\n(.*?)```", cells[at + 1].source, re.S)[1]
    reader.run("lab.check", instead=f"{solution}\n{cells[at].source.splitlines()[-1]}")
    reader.sees("✓ Right")
    reader.sees(r"Your path for npu: 1 of")
    assert len(json.loads((jupyter.home / "progress.json").read_text())["solved"]) == 1
    assert "still view" not in page.locator(".jp-Notebook").inner_text()

    reader.close(save=True)
    reader.open(name)  # with a new kernel, which knows none of the saved widgets
    page.get_by_text("model not found").first.wait_for(state="attached")
    shown = page.locator(".jp-Notebook").inner_text()
    assert "model not found" not in shown and shown.count("This is a still view") == 2
    assert " 0 of " not in shown
    reader.run("course.show_progress()")  # and no other cell
    reader.sees(r"Your path for npu: 1 of")
    reader.close()
    (jupyter.home / "choice.json").unlink()


def test_a_reader_works_on_a_task_beside_the_lesson(reader, jupyter):
    page, cells = reader.page, nbformat.read(lessons.get("03").path, 4).cells
    wanted = ("target = ", "course.start", "lab.task", "port.check")
    cells = [c for c in cells if c.cell_type == "code" and any(w in c.source for w in wanted)]
    train = 'lab.run("python train_cpu.py --epochs 5000")'
    reader.open(write(jupyter, "task.ipynb", [*cells, new_code_cell("# a new cell")]))
    reader.run_all()
    reader.sees("before any edit")
    page.get_by_text("Hint 1 of").click()
    assert page.get_by_text("Hint 2 of").is_visible()
    assert not page.get_by_text("Hint 3 of").is_visible()

    page.get_by_role("button", name="Open beside the lesson").click()
    editor = page.locator(".jp-FileEditor .cm-content")
    editor.click()
    assert page.locator(".jp-Notebook").is_visible()
    assert not page.locator("#filebrowser").is_visible()
    page.keyboard.press("Control+Home")
    page.keyboard.insert_text("raise ValueError('my own edit')\n")
    reader.run("port.check")
    printed = reader.sees("Have you saved it").locator("pre")
    assert printed.evaluate("node => getComputedStyle(node).wordBreak") == "normal"
    editor.click()
    with page.expect_response(
        lambda response: response.request.method == "PUT" and "my_port" in response.url
    ):
        page.keyboard.press("Control+S")
    reader.run("port.check")
    reader.sees(r"✗ It stops with an error.\s+my_port.py, line 1[^✗]*my own edit")
    page.locator(".lm-TabBar-tab", has_text="my_port.py").locator(".lm-TabBar-tabCloseIcon").click()

    reader.run("# a new cell", instead=train)
    reader.sees(r"training, step \d+")
    reader.command("notebook:interrupt-kernel")
    assert reader.sees("Interrupted").inner_text().strip().count("\n") == 0
    assert "training, step" not in page.locator(".jp-Notebook").inner_text()

    reader.close()
    reader.open("task.ipynb")
    reader.run_all()
    reader.sees("It has your edits")
    reader.cell("lab.task").get_by_role("link", name="my_port.py").click()
    editor.get_by_text("my own edit").wait_for()
    page.locator(".lm-TabBar-tab", has_text="my_port.py").locator(".lm-TabBar-tabCloseIcon").click()
    reader.close()


def test_every_file_opens_in_one_editor_pane(reader, jupyter):
    page, start = reader.page, 'from labutils import course\n\nlab = course.start("06", "cpu")'
    tasks = [new_code_cell(f'task = lab.task("find_the_fault", {case})') for case in (1, 2, 3)]
    reader.open(write(jupyter, "panes.ipynb", [new_code_cell(start), *tasks]))
    reader.run_all()
    for number in range(3):
        page.get_by_role("button", name="Open beside the lesson").nth(number).click()
        page.locator(".jp-FileEditor").nth(number).wait_for()
    assert page.locator(".jp-FileEditor:visible").count() == 1
    assert page.locator(".jp-Notebook").bounding_box()["width"] > 580
    reader.close()


def test_every_link_to_a_script_works_before_a_cell_has_run(tmp_path):
    copy_lessons(tmp_path)
    fill_workspaces(tmp_path)
    text = "".join(path.read_text(encoding="utf-8") for path in tmp_path.glob("*.ipynb"))
    links = re.findall(r"""(?:\]\(|href=\\")(workspace/[\w./]+)""", text)
    assert links and [link for link in links if not (tmp_path / link).is_file()] == []


def unfolded(cells):
    for cell in cells:
        cell.metadata.pop("jp-MarkdownHeadingCollapsed", None)
    return cells


def is_widget(cell):
    return any("labutils_widget" in o.get("metadata", {}) for o in cell.get("outputs", ()))


def copy_widget_cells(cells):
    """Return what a kernel must run to draw a lesson's widgets, without the stored outputs."""
    if not any(map(is_widget, cells)):
        return []
    setup = {"parameters", "widget-setup"}
    return [
        new_code_cell(cell.source)
        for cell in cells
        if is_widget(cell)
        or setup.intersection(cell.metadata.get("tags", ()))
        or "lab = course.start" in cell.source
    ]


@pytest.mark.parametrize(
    "lesson", lessons.LESSONS.values(), ids=lambda x: f"{x.number}-{x.framework}"
)
def test_nothing_is_cut_off(reader, jupyter, lesson):
    """Every stored output, with every fold open, and below them the widgets with a live kernel."""
    stored = unfolded(nbformat.read(lesson.path, 4).cells)
    live = copy_widget_cells(stored)
    reader.open(write(jupyter, f"all_{lesson.number}.ipynb", stored + live), kernel=bool(live))
    reader.page.wait_for_function(
        "count => lesson.content.node.querySelectorAll('.jp-OutputArea-output').length >= count",
        arg=sum(len(cell.get("outputs", ())) for cell in stored),
    )
    if live:
        reader.run_from(len(stored))
        drawn = reader.page.locator(".jp-OutputArea-output > .jupyter-widgets")
        drawn.nth(sum(map(is_widget, stored)) - 1).wait_for()
    found = faults(reader)
    reader.close()
    assert found == []


def test_no_verdict_of_the_clinic_is_cut_off(reader, jupyter):
    reader.open(write(jupyter, "clinic.ipynb", [new_code_cell(f"{START}\nlab.clinic()")]))
    reader.run_all()
    reader.open_editor()
    machine, layer = (reader.page.locator(".widget-dropdown select").nth(n) for n in (0, 1))
    for number in broken_machines.NUMBERS:
        machine.select_option(index=number - 1)
        reader.sees(f"Synthetic machine {number},")
        layer.select_option(
            next(str(one) for one in Layer if broken_machines.check_guess(number, one)[0])
        )
        reader.sees("✓ Right")
        assert reader.page.evaluate(CUT_OFF) == []
    reader.close()


def test_the_measure_notices_what_is_cut_off_broken_or_faint(reader, jupyter):
    cells = [
        f'<div style="white-space:pre">{"wide " * 22}</div>',  # too wide for half a window only
        f'<div style="word-wrap:break-word">{"long" * 40}</div>',
        '<p style="color:black">ink</p>',
    ]
    reader.theme("light")
    reader.open(write(jupyter, "bad.ipynb", list(map(new_markdown_cell, cells))), kernel=False)
    reader.page.get_by_text("ink", exact=True).wait_for()
    assert {fault[:13] for fault in faults(reader)} == {
        "cut off: wide",
        "broken word l",
        "too faint: in",
    }
    reader.close()
