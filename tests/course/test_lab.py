"""What a lesson calls: opening, launching, editing, comparing, storing."""

import html
import json
import math
import re
import shlex
import subprocess
import sys
import textwrap

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from labutils import targets
from labutils.course import jupyter, output, runner
from labutils.course.lab import Lab
from labutils.course.reader import store
from labutils.course.runner import StepFailed
from labutils.course.views import display, launch_builder, overview
from labutils.errors import BadInput
from labutils.run.losses import LossCurve


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv(store.HOME, str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture
def lab(tmp_path):
    return Lab(targets.get("cpu"), "hardware", tmp_path)


def kernel(code):
    program = (
        "from labutils import course; from labutils.rehearsal import session, settings\nimport os\n"
        + textwrap.dedent(code)
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    return (done.stdout + done.stderr).splitlines()[-1]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("'00'", "<lab on hpu, rehearsal>"),
        ("'02', 'npu', 'rehearsal'", "<lab on cpu, hardware>"),
        ("'03', 'npu'", "<lab on hpu, rehearsal>"),
        ("'04', 'cuda'", "<lab on npu, rehearsal>"),
        ("'03', 'npu', 'hardware'", "cannot run on npu hardware"),
        ("'01', 'gpu'", "Unknown target 'gpu'"),
        ("'01', 'hpu', 'rehersal'", "Did you mean 'rehearsal'"),
    ],
)
def test_where_a_lesson_runs(arguments, expected):
    assert expected in kernel(f"print(course.start({arguments}))")


def test_the_choice_from_lesson_00_is_the_default():
    picker = overview.build_picker("hpu")
    picker.children[0].value = "npu"
    assert "04, 05" in picker.children[1].value
    assert kernel("print(course.start('01'))") == "<lab on npu, rehearsal>"


def test_a_choice_that_needs_a_missing_card_says_how_to_choose_again():
    picker = overview.build_picker("hpu")
    picker.children[0].value = "cuda"
    assert "only on a machine with the card" in picker.children[1].value
    assert "cuda is your saved choice" in kernel("course.start('00')")
    assert "saved choice" not in kernel("course.start('00', 'cuda')")
    assert kernel("print(course.start('00', 'cpu'))") == "<lab on cpu, hardware>"


def test_the_launch_builder_takes_the_readers_line_for_their_target():
    sliders, answer, box = launch_builder.build_widget(1, 8, target="npu").children
    box.value = """CUDA_VISIBLE_DEVICES=1,0 python t.py --config '{"lr":0.1}' '<b>'"""
    own = html.unescape(re.sub("<[^>]*>", "", answer.value.partition("<details")[0]))
    assert """ASCEND_RT_VISIBLE_DEVICES=0,1 python t.py --config '{"lr":0.1}'""" in own
    assert "HABANA" not in own and "'<b>" not in answer.value and sliders.children[0].disabled
    box.value = "python 'unclosed"
    assert "quot" in answer.value.lower() and display.RED in answer.value


def test_the_target_can_change_until_torch_is_imported():
    start = "course.start('00', 'hpu'); course.start('00', 'npu')\n"
    leave = "course.start('00', 'cpu'); print(session.get_target(), os.getenv(settings.TARGET))"
    assert kernel(start + leave) == "None None"
    assert "Restart the kernel" in kernel(f"{start}import torch; torch.ones(1).npu(); {leave}")
    assert "before `import torch`" in kernel("import torch; course.start('03')")


def test_scratch_goes_with_the_kernel(tmp_path):
    assert not (tmp_path / kernel("print(course.start('00').scratch)")).exists()


@pytest.mark.parametrize(
    "content", [b"{", b"[]", b'{"format": 2}', b'{"format": 1, "target": "x"}']
)
def test_an_unreadable_choice_is_set_aside(home, content, capsys):
    home.mkdir()
    (home / "choice.json").write_bytes(content)
    assert store.read_chosen_target() is None
    assert [path.read_bytes() for path in home.iterdir()] == [content]
    assert "goes on without it" in capsys.readouterr().err


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_format_1_opens_however_it_was_saved(lab, home, encoding):
    home.mkdir()
    (home / "choice.json").write_bytes('{"format": 1,\r\n"target": "npu"}'.encode(encoding))
    run = '{"format": 1, "accuracy": 0.5,\r\n"losses": [2.0, 1]}'
    (lab.scratch / "run.json").write_bytes(run.encode(encoding))
    assert store.read_chosen_target() == "npu"
    assert lab.result("run.json") == LossCurve("cpu", "hardware", 0.5, [2.0, 1])


def test_a_reference_holds_only_for_what_made_it(lab):
    (lab.scratch / "train_cuda.py").touch()
    script = lab.scratch / "train_cpu.py"
    made = {"format": 1, "accuracy": 0.25, "losses": [9.0]}
    script.write_text(f"open('reference.json', 'w').write({json.dumps(made)!r})")
    stored = LossCurve("cpu", "hardware", 1.0, [1.0])
    lab.store_reference(stored, 5)
    assert lab.reference(5) == stored
    assert lab.reference(4).losses == [9.0]
    script.write_text(script.read_text() + "\n# changed")
    assert lab.reference(5).losses == [9.0]


@pytest.mark.parametrize("wrong", [1.001, math.nan])
def test_compare_fails_at_the_first_step_that_differs(lab, wrong):
    reference = LossCurve("cpu", "hardware", 1.0, [2.0, 1.0, 0.5])
    with pytest.raises(StepFailed, match="at step 1"):
        lab.compare(LossCurve("hpu", "rehearsal", 1.0, [2.0, wrong, 0.5]), reference)


def test_a_card_gets_a_wider_tolerance_and_a_short_run_none(lab, capsys):
    reference = LossCurve("cpu", "hardware", 1.0, [2.0, 1.0])
    lab.compare(LossCurve("hpu", "hardware", 1.0, [2.0, 1.001]), reference)
    assert "hpu (hardware) follows" in capsys.readouterr().out
    with pytest.raises(BadInput, match="1 steps"):
        lab.compare(LossCurve("hpu", "hardware", 1.0, [2.0]), reference)


def test_run_insists_on_what_the_lesson_expects(lab, capsys):
    (lab.scratch / "bad.py").write_text("import json\nprint('first')\njson.loads('')")
    lab.run("python bad.py", fails="JSONDecodeError")
    shown = capsys.readouterr().out
    assert "bad.py, line 3" in shown and "decoder.py" not in shown and str(lab.scratch) not in shown
    for command, fails in [
        ("python bad.py", None),
        ("python bad.py", "KeyError"),
        ("python -V", "."),
    ]:
        with pytest.raises(StepFailed):
            lab.run(command, fails=fails)
    with pytest.raises(StepFailed), lab.fails("."):
        pass
    with pytest.raises(KeyError), lab.fails("ValueError"):
        raise KeyError


def test_a_command_is_never_given_to_a_shell(lab, capsys):
    (lab.scratch / "echo.py").write_text("import os, sys; print(os.environ['A'], sys.argv[1:])")
    lab.run("A='$HOME;' python echo.py '$(id)' > out")
    assert capsys.readouterr().out.endswith("$HOME; ['$(id)', '>', 'out']\n")
    for command in ("ls", "", "python 'open"):
        with pytest.raises(BadInput):
            lab.run(command)


def test_an_interrupt_ends_the_child_and_its_children(lab, monkeypatch):
    (lab.scratch / "parent.py").write_text(
        "import subprocess, sys\n"
        "nap = [sys.executable, '-c', 'import time; time.sleep(600)']\n"
        "child = subprocess.Popen(nap, start_new_session=True)\n"
        "print(child.pid); child.wait()"
    )
    seen = []

    def interrupt(self, line):
        seen.append(psutil.Process(int(line)))
        raise KeyboardInterrupt

    monkeypatch.setattr(output.OutputFilter, "__call__", interrupt)
    with pytest.raises(KeyboardInterrupt):
        lab.run("python parent.py")
    alive = psutil.wait_procs(seen, timeout=3)[1]
    assert seen and all(process.status() == psutil.STATUS_ZOMBIE for process in alive)


def test_a_child_that_hangs_is_stopped(lab, monkeypatch):
    monkeypatch.setattr(runner, "TIME_LIMIT_SECONDS", 0.3)
    with pytest.raises(StepFailed, match="stopped after"):
        lab.run("python -c 'import time; time.sleep(600)'")


def test_edit_shows_text_as_text_and_refuses_what_is_not_there(lab, monkeypatch):
    shown = []
    monkeypatch.setattr(display, "display", lambda bundle, **_: shown.append(bundle["text/html"]))
    (lab.scratch / "a.py").write_bytes(b"\xef\xbb\xbfx = 1\r\ny = 2\r\n")
    lab.edit("a.py", "b.py", {"1\ny": "'<script>'\ny"})
    assert (lab.scratch / "b.py").read_text() == "x = '<script>'\ny = 2\n"
    assert "&lt;script&gt;" in shown[0] and "<script>" not in shown[0]
    with pytest.raises(BadInput, match="does not contain 'z'"):
        lab.edit("a.py", "c.py", {"x": "w", "z": ""})
    assert not (lab.scratch / "c.py").exists()


def test_chatter_is_dropped_and_other_errors_are_not():
    kept = []
    tidy = output.OutputFilter("/scratch", kept.append)
    for line in (
        "USDT:2026 profiler_start",
        "ERROR:2026 x.cpp:50] gpuGetDeviceCount failed",
        "/x/c10d_logger.py:83: UserWarning: barrier(): using the device under current context.",
        "  return func(*args, **kwargs)",
        "ERROR: x",
    ):
        tidy(line)
    assert kept == ["ERROR: x"]


WORDS = st.text("abc xyz=.,()", min_size=1).map(lambda text: "w" + text)


@given(st.lists(st.tuples(st.booleans(), WORDS)), st.booleans())
def test_tidying_keeps_every_message_and_no_path(lines, coloured):
    kept = []
    tidy = output.OutputFilter("/scratch", kept.append)
    for is_warning, text in lines:
        text = f"\x1b[31m{text}\x1b[0m" if coloured else text
        tidy(f"/opt/a b/m.py:12: UserWarning: {text}\n" if is_warning else f"/scratch/{text}\n")
        if is_warning:
            tidy("  warnings.warn(message)\n")
    assert kept == [f"{'UserWarning: ' * is_warning}{text}\n" for is_warning, text in lines]


@given(st.lists(st.booleans(), min_size=1), WORDS)
def test_a_failure_shows_the_readers_innermost_line(frames, message):
    trace = "".join(
        f'  File "{"mine.py" if mine else "/lib/x.py"}", line {n}, in f\n    raise Boom{n}\n'
        for n, mine in enumerate(frames)
    )
    text = f"before\nTraceback (most recent call last):\n{trace}Boom: {message}\n"
    place = [f"mine.py, line {n}:\n    raise Boom{n}\n" for n, mine in enumerate(frames) if mine]
    assert (
        output.summarize_failure(text, "Boom", False)
        == f"before\n{''.join(place[-1:])}Boom: {message}\n"
    )
    assert output.summarize_failure(text, "Other", False) is None


@given(st.lists(st.booleans(), min_size=1), WORDS, st.booleans())
def test_a_crash_gives_the_readers_line_and_the_error_that_nothing_caught(frames, message, ranks):
    def traceback(error, prefix):
        lines = ["Traceback (most recent call last):"]
        for n, mine in enumerate(frames):
            lines += [f'  File "{"mine.py" if mine else "/x.py"}", line {n}, in f', f"    f{n}()"]
        return [prefix + line for line in [*lines, error]]

    if ranks:  # two ranks that write over each other
        pairs = zip(
            traceback(f"Boom: {message}", "[rank1]: "), traceback("Late", "[rank0]: "), strict=True
        )
        lines = [line for pair in pairs for line in pair]
    else:
        chained = ["", "During handling of the above exception, another exception occurred:", ""]
        lines = [*traceback("Caught", ""), *chained, *traceback(f"Boom: {message}", "")]
    place = [f"mine.py, line {n}:\n    f{n}()\n" for n, mine in enumerate(frames) if mine]
    assert (
        output.summarize_crash("\n".join(["noise", *lines]))
        == f"{''.join(place[-1:])}Boom: {message}"
    )


def test_copying_the_lessons_again_keeps_the_readers_work(tmp_path):
    jupyter.copy_lessons(tmp_path)
    (tmp_path / "00_start_here.ipynb").write_text("mine")
    (tmp_path / "scripts/train_hpu.py").unlink()
    jupyter.copy_lessons(tmp_path)
    assert (tmp_path / "00_start_here.ipynb").read_text() == "mine"
    assert (tmp_path / "scripts/train_hpu.py").exists()


@given(st.lists(st.text("ab-= '\"", min_size=1, max_size=30), min_size=1, max_size=12))
def test_a_folded_command_is_the_same_command(words):
    folded = output.fold_command("$", shlex.join(words))
    assert shlex.split(folded.replace("\\\n", "")) == ["$", *words]


def test_a_long_command_folds_between_its_options():
    command = "python train_hpu.py --compile --epochs 5 --out a_long_name.json"
    assert output.fold_command("[hpu, rehearsal] $", command).splitlines() == [
        "[hpu, rehearsal] $ python train_hpu.py --compile --epochs 5 \\",
        "    --out a_long_name.json",
    ]


@pytest.mark.parametrize("member", ["find", "summarize", "timeline", "read_profile", "memory"])
def test_a_mistyped_path_says_where_it_was_sought(lab, member):
    with pytest.raises(BadInput) as caught:
        getattr(lab, member)("mine.json")
    assert str(store.FIRST_FOLDER) in str(caught.value) and "cell" not in str(caught.value)


def test_a_trace_beside_the_notebook_is_found(lab, tmp_path, monkeypatch):
    beside = tmp_path / "course"
    beside.mkdir()
    monkeypatch.setattr(store, "FIRST_FOLDER", beside)
    expected = lab.summarize(lab.device_trace())
    (lab.scratch / lab.device_trace()).rename(beside / "mine.json")
    assert lab.find("mine.json") == beside / "mine.json"
    assert lab.summarize("mine.json").steps == expected.steps
