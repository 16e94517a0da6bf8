"""Render the plan as HTML, and save a page that needs no other file."""

import functools
import os
from collections.abc import Sequence
from pathlib import Path

import jinja2

from labutils import targets
from labutils.doctor.privacy import Scrubber
from labutils.errors import BadInput
from labutils.plan import summary
from labutils.plan.evidence import Evidence
from labutils.plan.fast_paths import FastPath
from labutils.plan.jobs import is_program
from labutils.run.stored import Command, StoredRun
from labutils.system import files, text

TITLE = "Beyond CUDA: the plan"
_GENERATOR_TAG = b'<meta name="generator" content="labutils report">'
_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.tests["program"] = is_program


def _order_run(named: tuple[str, StoredRun]) -> tuple[object, ...]:
    run = named[1]
    asked = run.command or Command("")
    return asked.script, asked.arguments, asked.ranks or 1, asked.steps or 0, run.target, run.mode


def render_plan(inputs: summary.Inputs, left_out: Sequence[str] = ()) -> str:
    """Return HTML that serves both as the body of a page and as a notebook's output."""
    arguments = [run.command.arguments for _, run in inputs.runs if run.command]
    scrub = functools.cache(Scrubber(os.environ, arguments).scrub)
    cards = [summary.summarize_card(card, inputs, scrub) for card in targets.REHEARSABLE]
    jobs = {job.id: job for card in cards for job in card.jobs.values()}
    blockers = {job.id for card in cards for job in card.jobs.values() if job.is_blocker}
    remedies = [{(job.id, job.remedy) for job in card.jobs.values()} for card in cards]
    return _TEMPLATES.get_template("plan.html").render(
        cards=cards,
        jobs=sorted(jobs.values(), key=lambda job: (job.id not in blockers, job.is_automatic)),
        shared_remedies=dict(set.intersection(*remedies)),
        fast_paths=[path for path in FastPath if any(path in card.fast_paths for card in cards)],
        runs=sorted(inputs.runs, key=_order_run),
        left_out=left_out,
        targets=targets.TARGETS,
        Evidence=Evidence,
        kinds=[kind for kind in Evidence if any(card.evidence[kind] for card in cards)],
        count=text.format_count,
        shorten=text.shorten,
        scrub=scrub,
    )


def save_page(title: str, body: str, out: Path) -> None:
    """`body` is HTML that is already escaped. It replaces no file but an earlier page."""
    page = _TEMPLATES.get_template("page.html").render(title=title, body=body)
    try:
        if out.exists() and out.stat().st_size:
            with out.open("rb") as old:
                if _GENERATOR_TAG not in old.read(400):
                    raise BadInput(f"{out} exists, and is not a report. Choose another --out.")
        files.write_text(out, page)
    except OSError as error:
        raise BadInput(f"Cannot write {out}: {error.strerror}.") from None
