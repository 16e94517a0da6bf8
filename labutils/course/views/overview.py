"""The reader's path: the target picker, their progress, and the next lesson."""

from html import escape

import ipywidgets

from labutils import targets
from labutils.course import lessons
from labutils.course.checks import registry
from labutils.course.reader import progress, store
from labutils.course.views import display, widgets

_START_AGAIN = "To use it in this lesson, run the cells below."
# A still view is saved with the notebook, so it says nothing that may have changed since.
_STILL_PICKER = "<p>Here you pick a target. If you picked one before, that choice is kept.</p>"
_STILL_PROGRESS = "<p>Here you see your progress. All that you solved before is kept.</p>"


def _describe_path(name: str) -> str:
    target = targets.get(name)
    numbers = ", ".join(lesson.number for lesson in lessons.list_path(target))
    path = f"The path for {name} is lessons {numbers}."
    if target.pci_vendor and not target.stand_in:
        return f"{path} It has no rehearsal, so those lessons open only on a machine with the card."
    return path


def build_picker(current: str) -> ipywidgets.VBox:
    """No button is down until a choice is stored: a click on one that is down would do nothing."""
    chosen = store.read_chosen_target()
    buttons = ipywidgets.ToggleButtons(
        options=[(f"{t.title} ({t.name})", t.name) for t in targets.TARGETS.values()],
        value=chosen,
        style={"button_width": "auto"},
    )
    note = ipywidgets.HTML(_describe_choice(chosen, current))

    def choose(change: dict[str, str]) -> None:
        try:
            store.choose_target(change["new"])
        except OSError as error:  # an exception in a callback would vanish into the log
            note.value = escape(store.describe_save_error("Choice", error))
        else:
            note.value = f"<b>Saved.</b> {_describe_path(change['new'])} {_START_AGAIN}"
            for refresh in progress.on_change:
                refresh()

    buttons.observe(choose, "value")
    return ipywidgets.VBox([buttons, note])


def _describe_choice(chosen: str | None, current: str) -> str:
    if chosen:
        return f"You chose {chosen}. {_describe_path(chosen)}"
    return f"You have not chosen yet. Until you do, the lessons use {current}."


def show_picker(current: str) -> None:
    text = _describe_choice(store.read_chosen_target(), current)
    widgets.show(build_picker(current), text, _STILL_PICKER)


def _render_progress(current: str) -> display.Rendered:
    name = store.read_chosen_target() or current
    done, rows, solved, total = progress.read_solved_names(), [], 0, 0
    for lesson in lessons.list_path(targets.get(name)):
        main = [task.name for task in registry.list_tasks(lesson)]
        exercises = registry.list_exercises(lesson)
        small = [one.name for one in exercises if one.only_for in (None, name)]
        squares = " ".join("■" if task in done else "□" for task in main)
        circles = " ".join("●" if exercise in done else "○" for exercise in small)
        rows.append([lesson.title, squares, circles])
        solved += len(done.intersection([*main, *small]))
        total += len(main) + len(small)
    heading = f"Your path for {name}: {solved} of {total} solved"
    return display.render_table([heading, "Tasks", "Exercises"], rows)


def build_progress_table(current: str) -> ipywidgets.VBox:
    shown = ipywidgets.HTML(_render_progress(current).html)
    button = ipywidgets.Button(description="Refresh", tooltip="Count what other lessons have saved")

    def refresh(*_: object) -> None:
        shown.value = _render_progress(current).html

    button.on_click(refresh)
    progress.on_change[:] = [refresh]
    return ipywidgets.VBox([shown, button])


def show_progress(current: str) -> None:
    widgets.show(build_progress_table(current), _render_progress(current).text, _STILL_PROGRESS)


def show_next_lesson(lesson: lessons.Lesson | None, target: targets.Target) -> None:
    later = [one for one in lessons.list_path(target) if not lesson or one.number > lesson.number]
    if later:
        link = f'<a href="{later[0].path.name}">{escape(later[0].title)}</a>'
        words = f"Next, on the path for {target.name}:"
        display.show(f"<b>{words}</b> {link}", f"{words} {later[0].title}")
