"""A plain `labutils run` passes where a lesson on language models cannot run, and says why."""

import dataclasses

import pytest

from labutils import doctor
from labutils.course import lessons
from labutils.fleet import plan, results, runner
from labutils.fleet.results import LessonResult, LessonStatus


@pytest.fixture
def run(monkeypatch, tmp_path):
    """Run a course of lesson 00 and an optional one, on a made-up machine with one card."""
    optional = dataclasses.replace(lessons.get("07"), needs_llm=True)
    monkeypatch.setattr(lessons, "LESSONS", {"00": lessons.get("00"), "07": optional})
    monkeypatch.setattr(doctor, "decide", lambda _, mode, *__: doctor.Decision(mode, "one card", 1))

    def run(mode, named, *, oldest="0", status="passed"):
        monkeypatch.setattr(lessons, "LLM", {"pytest": oldest})

        def execute(planned, *_):
            outcome = status if planned.lesson is optional else "passed"
            return LessonResult(
                name=planned.lesson.name, target="hpu", status=LessonStatus(outcome)
            )

        monkeypatch.setattr(runner, "_execute_lesson", execute)
        passed = runner.run_lessons(plan.make_plan("hpu", mode, named, ()), tmp_path)
        last = results.load(tmp_path).lessons[-1]
        return passed, last.status, last.reason

    return run


@pytest.mark.parametrize(("named", "passes"), [((), True), (("07",), False)])
def test_without_the_extra_only_a_run_that_names_the_lesson_fails(run, named, passes):
    passed, status, reason = run("rehearsal", named, oldest="999")
    assert (passed, status) == (passes, "not-run") and "pip install" in reason


def test_with_too_few_cards_it_is_left_out(run):
    assert run("hardware", ()) == (True, "not-run", "Lesson 07 needs 2 cards, and found one card.")


def test_where_it_can_run_it_must_pass(run):
    assert run("rehearsal", ())[:2] == (True, "passed")
    assert run("rehearsal", (), status="failed")[:2] == (False, "failed")
