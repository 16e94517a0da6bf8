"""What the lines that ran show: which findings were reached, and whether the script left early."""

import ast
import contextlib
import sys
import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from labutils.run import report
from labutils.run.code import CodeRun, ReadersCode
from labutils.run.guards import GuardFinder
from labutils.run.reach import Reach
from labutils.run.reasons import ReasonKind, Verdict
from labutils.run.record import LinesRun, Location, ProcessRecord, RunRecord
from labutils.targets import Mode


def run_traced(code, has_model=True):
    """Really run it, with `work()` as a call of its model, and return the process's record."""
    process = ProcessRecord(device_ops=1, computations=1, has_exited=True)
    lines = set()

    def trace(frame, event, arg):
        if frame.f_code.co_filename == "a.py":
            lines.add(frame.f_lineno)
            return trace

    def work():
        process.work_count += has_model
        process.work = {"npu": 1} if has_model else {}
        frame = sys._getframe(1)
        while frame.f_code.co_filename == "a.py":
            process.work_lines.append(Location("a.py", frame.f_lineno))
            frame = frame.f_back

    compiled, before = compile(code, "a.py", "exec"), sys.gettrace()
    sys.settrace(trace)
    try:
        with contextlib.suppress(SystemExit):
            exec(compiled, {"work": work, "sys": sys, "yes": True, "no": False, "on_gpu": False})
    finally:
        sys.settrace(before)
    process.lines = [LinesRun("a.py", None, sorted(lines - {0}))]
    return process


@pytest.fixture
def judge(tmp_path):
    def run(code, *, has_model=True, encoding="utf-8", newline="\n", **fields):
        code = textwrap.dedent(code)
        (tmp_path / "a.py").write_text(code, encoding, newline=newline)
        process = run_traced(code, has_model)
        places = {"folder": tmp_path, "script": "a.py"}
        return report.judge(
            RunRecord("npu", Mode.REHEARSAL, 0, processes=[process], **places, **fields)
        )

    return run


GUARDED = [
    "if on_gpu:\n    BAD",
    "if not on_gpu:\n    pass\nelse:\n    BAD",
    "if sys.version_info < (3,):\n    BAD",
    "if not hasattr(sys, 'path'):\n    BAD",
    "fast = sys.platform == 'win32'\nif fast:\n    BAD",
    "FAST = no\ntry:\n  import not_here\n  FAST = yes\nexcept ImportError: pass\nif FAST:\n  BAD",
    "try:\n    import json\nexcept ImportError:\n    BAD",
    "def load():\n    if not on_gpu:\n        return\n    BAD\nload()",
    "def log():\n    BAD\nif on_gpu:\n    log()",
    "class Fast:\n    def forward(self):\n        BAD\nlayer = Fast() if on_gpu else None",
]
UNGUARDED = [
    "if no:\n    BAD",
    "def later():\n    BAD",
    "inputs = no\nif inputs:\n    BAD",
    "loss = no and no.cpu()\nif loss:\n    BAD",
    "def log():\n    BAD\nif on_gpu:\n    log()\nif no:\n    log()",
    "if not on_gpu:\n    for step in range(3):\n        if step == 100:\n            BAD",
    "def log():\n    if on_gpu:\n        return\n    if no:\n        BAD\nlog()",
    "def again():\n    again()\n    BAD",
]


@pytest.mark.parametrize("code", GUARDED + UNGUARDED)
def test_a_line_that_would_raise_and_was_not_reached(judge, code):
    judged = judge(f"work()\n{code}\n".replace("BAD", "import cupy"))
    (found,) = [one for one in judged.scanned if one.finding.rule == "cupy"]
    assert (found.reach, found.is_guarded) == (Reach.NOT_REACHED, code in GUARDED)
    assert judged.verdict is (Verdict.GO if code in GUARDED else Verdict.UNKNOWN)


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_a_finding_that_ran_is_cleared_on_any_line_of_its_statement(judge, encoding, newline):
    code = 'work()\nnames = (\n    "é",\n    "nvidia-smi",\n)\n'
    judged = judge(code, encoding=encoding, newline=newline)
    assert judged.verdict is Verdict.GO and [one.reach for one in judged.scanned] == [Reach.CLEARED]
    assert judged.code.count_statements() == (2, 2)


def test_a_line_that_a_port_would_fix_matters_only_if_the_run_was_cut_short(judge):
    code = "work()\nif no:\n    x.cuda()\n"
    assert judge(code).verdict is Verdict.GO
    doubts = judge(code, was_stopped=True).reasons
    assert (doubts[0].kind, doubts[0].location.line) == (ReasonKind.NOT_REACHED, 3)


@pytest.mark.parametrize(
    ("code", "kind"),
    [
        ("work()\nif yes:\n    sys.exit(0)\nprint()", ReasonKind.EARLY_EXIT),
        ("def main():\n    work()\n    exit()\n    work()\nmain()", ReasonKind.EARLY_EXIT),
        ("if yes:\n    work()\n    if yes: raise SystemExit\n    work()", ReasonKind.EARLY_EXIT),
        ("try:\n    work()\n    1 / 0\nexcept Exception:\n    pass", ReasonKind.ERROR_CAUGHT),
        (
            "while yes:\n  work()\n  try: 1 / 0\n  except Exception:\n    break",
            ReasonKind.ERROR_CAUGHT,
        ),
        ("def main():\n    work()\n    return 0\nsys.exit(main())", None),
        ("def main():\n    work()\n    if yes:\n        return\n    work()\nmain()", None),
        ("while yes:\n    work()\n    if yes:\n        break\n    work()", None),
        ("for _ in range(9):\n    work()\n    sys.exit()", None),
        ("def ask():\n    work()\n    yield\n    work()\nnext(ask())", None),
        ("def main():\n    work()\n    'a remark'\n    x: int\nmain()", None),
        (
            "try: work()\nexcept Exception:\n    pass\ntry: 1 / 0\nexcept Exception:\n    pass",
            None,
        ),
    ],
)
def test_how_a_script_ended(judge, code, kind):
    assert judge(code).reasons[0].kind is (kind or ReasonKind.COMPUTED)


def test_to_return_before_the_work_that_was_asked_for_is_to_give_up(judge):
    code = "def main():\n    work()\n    if yes:\n        return\n    work()\nmain()"
    assert judge(code, has_model=False).reasons[0].kind is ReasonKind.EARLY_EXIT
    assert judge(code, step_limit=5).reasons[0].kind is ReasonKind.EARLY_EXIT


def nest(heading, body):
    return f"{heading}\n{textwrap.indent(body, '    ')}"


BLOCKS = st.recursive(
    st.sampled_from(["work()", "pass", "'text'", "x = (\n1,\n2)", "f = lambda: 1"]),
    lambda inner: st.one_of(
        st.builds(nest, st.sampled_from(["if yes:", "if no:", "for _ in 'ab':"]), inner),
        st.builds("{}\n{}".format, inner, inner),
        st.builds(lambda body: f"{nest('def g():', body)}\ng()", inner),
        st.builds(lambda body: f"{nest('try:', body)}\nexcept Exception:\n    pass", inner),
    ),
    max_leaves=6,
)


@given(BLOCKS)
def test_a_script_that_nothing_interrupts_never_seems_to_end_early(tmp_path_factory, block):
    folder, code = tmp_path_factory.mktemp("script"), f"work()\n{block}\n"
    (folder / "a.py").write_text(code)
    record = RunRecord("npu", Mode.REHEARSAL, 0, processes=[run_traced(code)], folder=folder)
    assert report.judge(record).verdict is Verdict.GO


@given(BLOCKS)
def test_nothing_is_guarded_in_a_script_with_no_test_of_the_machine(block):
    guards = GuardFinder(ReadersCode([CodeRun("a.py", None, block, [])]))
    lines = [node.lineno for node in ast.walk(ast.parse(block)) if isinstance(node, ast.stmt)]
    assert not any(guards.is_guarded(Location("a.py", line)) for line in lines)
