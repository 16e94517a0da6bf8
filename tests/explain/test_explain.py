"""Explaining logs. The logs in this file are synthetic, around the vendors' own messages."""

import gzip
import json
import os
import re
import subprocess
import sys
import tracemalloc
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from labutils import launch, targets
from labutils.cli import main
from labutils.doctor.layers import Layer
from labutils.errors import BadInput
from labutils.explain.explanation import Explanation, explain_log, explain_text, format_explanation
from labutils.explain.rules import ErrorTable, Place, load_rules
from labutils.explain.search import LogLine
from labutils.system import children, paste, tables

KNOWN = {
    "libhccl.so: cannot open shared object file": "cann-library",
    "Failed to load the backend extension: torch_npu": "autoload-failed",
    "Two accelerators cannot be used at the same time": "torch-npu-on-cuda-build",
    "Torch not compiled with CUDA enabled": "cuda-not-built",
    "call aclnnAdd failed, detail:EZ9999: Inner Error!": "ascend-operator",
    "EZ9999: Cannot find bin of op Range": "cann-operator-package",
    "AclSetCompileopt(mode), error code is 500001": "cann-numpy-2",
    "Expected NPU tensor, please check whether the input tensor device": "mixed-devices",
    "NPU out of memory. Tried to allocate 2.00 GiB": "ascend-memory",
    "Cannot re-initialize NPU in forked subprocess": "forked",
    "NPU function error: rtMemcpy, error code is 107002": "ascend-no-context",
    "set ASCEND_RT_VISIBLE_DEVICES:4 error": "ascend-device-id",
    "runtime result = 207004": "ascend-no-device",
    "EI0002: The wait execution of the Notify register times out": "hccl-wait",
    "EI0006": "hccl-connect",
    "KeyError: 'dynamic'": "ascend-scaler-state",
    "HCCL allreduce: Unsupported data type at::kDouble": "hccl-dtype",
    "Tensors must be contiguous": "not-contiguous",
    "dcmi model initialized failed, because the device is used. ret is -8020": "ascend-held",
    "No module named 'habana_frameworks.torch'": "gaudi-plugin-missing",
    "synStatus=8 [Device not found] Device acquire failed.": "gaudi-busy",
    "synStatus=20 [Device already acquired] Device acquire failed.": "gaudi-acquired",
    "synStatus=26 [Generic failure] Device acquire failed.": "gaudi-acquire",
    "Compile-time major/minor PyTorch version 2.6 differs": "gaudi-torch-replaced",
    "2.13.0+cu130 is detected as neither HPU fork nor CPU upstream": "gaudi-cuda-build",
    "Stock PyTorch version 2.6.0 is not supported in Lazy mode.": "gaudi-stock-lazy",
    "Wrong PT plugin library loaded in the system": "gaudi-mode-changed",
    "FATAL ERROR :: MODULE:PT_DEVMEM Allocation failed for size::1024": "gaudi-memory",
    "Graph compile failed. synStatus=synStatus 26": "gaudi-compile",
    "synNodeCreateWithId failed for node: concat with synStatus 26": "gaudi-node",
    "HPUGraph class is available in lazy mode only.": "gaudi-lazy-only",
    "collective nonSFG is not supported during hpu graph capturing": "gaudi-collective-in-graph",
    "There is not enough devices": "gaudi-modules",
    "aten::digamma is not yet supported on HPU.": "gaudi-no-fallback",
    "Unable to avoid copy while creating an array as requested": "numpy-2",
    "The kernel Conv2DExt unregistered.": "mindspore-no-kernel",
    "Select CPU operator[Conv2D] fail!": "mindspore-no-kernel",
    "Mindspore can not compile temporary source code in terminal": "mindspore-source",
    "The parameters number of the function is 2": "mindspore-syntax",
    "Only `loss_scale_manager=None` or FixedLossScaleManager": "mindspore-loss-scale",
    "For 'Conv2D', the 'pad' must be zero": "mindspore-padding",
    "the 'labels' should be Int32": "mindspore-labels",
    "Invalid cifar10 file, failed to read data from": "mindspore-cifar",
    "Unsupported device target Ascend.": "mindspore-no-ascend",
    "Distributed job exited with exception": "msrun-worker",
    "libcudart.so.12: cannot open shared object file": "cuda-library",
    "libcuda.so.1: cannot open shared object file": "cuda-driver-library",
    "libz.so.1: cannot open shared object file": "missing-library",
    "/x/torch_npu/lib/libtorch_npu.so: undefined symbol: _ZN3c10": "torch-npu-mismatch",
    "CUDA error: no kernel image is available for execution": "cuda-architecture",
    "CUDA error: device-side assert triggered": "cuda-assert",
    "CUDA error: invalid device ordinal": "cuda-device-id",
    "Could not run 'torchvision::nms' with arguments from the 'HPU' backend": "no-kernel",
    "\"addmm_impl_cpu_\" not implemented for 'Half'": "dtype-not-implemented",
    'could not select device driver "" with capabilities: [[gpu]]': "cuda-container-runtime",
    "No available memory for the cache blocks": "cache-memory",
    "module 'mindspore' has no attribute 'jit'": "mindspore-no-such-name",
    "Device type HPU is not supported for torch.Generator() api": "generator-device",
    "launch failed, error code is 507999": "ascend-call",
    "launch failed with synStatus 26": "gaudi-bridge",
    "Invalid HABANA_VISIBLE_MODULES=3": "any-visible-cards",
    "Attempt to trace forbidden callable <function f>": "compile-failed",
    "'_OpNamespace' '_C' object has no attribute 'rms_norm'": "cuda-operator-called",
    "'_OpNamespace' 'npu' object has no attribute 'npu_swiglu'": "torch-npu-old",
    "'NPUWorker' object has no attribute 'lora'": "any-stale-port",
    "'LlamaConfig' object has no attribute 'rope_theta'": "any-interface",
    "Worker failed with error 'foo is not supported on NPU'": "any-unsupported",
    "x must be a CUDA tensor": "any-cuda-assumed",
    "failed to allocate the workspace": "any-memory",
    "No module named 'torchair'": "any-vendor-module",
    "could not load libfoo.so": "any-library",
    "Please install diffusers>=0.35.2 to use Flux.": "any-version",
    "fp8 is not supported on this NPU": "any-dtype",
    "scatter is currently not supported with HCCL": "any-collective",
    "Unknown device: hpu": "any-device-name",
    "foreach_lgamma is not supported on Gaudi": "any-unsupported",
    "No CUDA/mps device found": "any-no-device",
    "this option needs VLLM_SOME_SWITCH=1": "any-setting",
    "this requires setting the environment variable SOME_LIMIT to 1": "any-demanded-setting",
    "No Module named torch.hpu": "gaudi-plugin-not-loaded",
    "w4a8 is not supported for this layer on Ascend": "any-quantization",
    "call aclnnFlashAttentionVarLenScore failed, error code is 561002": "ascend-attention",
    "HCCL_BUFFSIZE is too SMALL, maxBs = 8": "hccl-buffer",
    "generate() got an unexpected keyword argument 'hpu_graphs'": "gaudi-not-patched",
    "Failed to load file out/run_hooks_maxabs_0_2.npz": "gaudi-measurements",
    "synStatus=1 [Invalid argument] Node concat failed.": "gaudi-node",
    "The 'Net' object has no attribute 'parameters'.": "mindspore-torch-habit",
    "Total available GPUs 0 is less than total desired GPUs 4": "too-few-cards",
    "module 'triton.language' has no attribute 'foo'": "no-triton",
    "Two accelerators cannot be used at the same time: npu and npu": "torch-npu-loaded-twice",
    "Invalid_Argument(EE1001): The argument is invalid.": "ascend-call",
    "remaining_argv: ['--foo']": "unknown-option",
}
ORDINARY = [
    "KeyError: 'gpu'",
    "ModuleNotFoundError: No module named 'pandas'",
    "AttributeError: 'Namespace' object has no attribute 'gpu'",
    "AttributeError: module 'os' has no attribute 'foo'",
    "ImportError: cannot import name 'helper' from 'utils' (/opt/torch/utils.py)",
    "TypeError: unsupported operand type(s) for +: 'int' and 'str'",
    "TypeError: unsupported operand type(s) for *: 'Tensor' and 'NoneType'",
    "TypeError: forward() got an unexpected keyword argument 'mask'",
    "FileNotFoundError: [Errno 2] No such file or directory: '/data/gpu/train.csv'",
    "ValueError: dataset not found in /home/ascend/data",
    "ValueError: invalid literal for int() with base 10: 'cuda'",
    "NotImplementedError: this format is not supported",
    "RuntimeError: mat1 and mat2 shapes cannot be multiplied (2x3 and 4x5)",
    "RuntimeError: shape '[2, 3]' is invalid for input of size 5",
    "TypeError: 'NoneType' object is not subscriptable",
    "TypeError: 'Net' object is not iterable",
    "AttributeError: 'Net' object has no attribute 'parameters'",
    "KeyError: 'fc.weight'",
    "KeyError: 'MS_COCO_ROOT'",
    "FileNotFoundError: no such file: vllm_ascend_notes.txt",
    "ConnectionError: request failed, error code: 404",
]
REPORTS = """gaudi-busy gaudi-acquire gaudi-lazy-only gaudi-fallback-in-graph gaudi-compile
ascend-driver-library cann-library cann-numpy-2 cann-python-packages ascend-held ascend-device-id
ascend-float64 nccl-not-built not-a-number hccl-connect mindspore-no-ascend mindspore-chip
mindspore-start cuda-unknown cuda-not-built""".split()
REPORTS_2 = """any-visible-cards any-version-form compile-failed gaudi-collective-in-graph
no-allocator-interface gaudi-node-dtype ascend-capture ascend-streams ascend-dtype
cuda-operator-called ascend-operator mindspore-dtype""".split()
REPORTS_3 = [
    ("ascend-sharded-cast", True, "after FSDP2", "before it is sharded"),
    ("ascend-cast-across-cards", False, "between two cards", "newer torch-npu"),
    ("gaudi-collective-dtype", False, "bool buffer", "uint8"),
    ("gaudi-matrix-product", False, "Gaudi 2D", "autocast"),
    ("no-bfloat16", False, "does not count a Gaudi", "Upgrade the library"),
    ("gaudi-memory", False, "too large for one card", "Split the model"),
]
PREFIXES = [
    "",
    "[rank3]: ",
    " 3: [rank3]: ",
    "[1,3]<stderr>:",
    "2026-01-02T03:04:05.678Z [rank3]: \x1b[1;31m",
    "\x1b[36m(Worker rank=3 pid=7)\x1b[0m ERROR 01-02 03:04:05 [core.py:9] ",
    "01/02 03:04:05 - INFO - [rank3]: ",
    "10%|#  | 1/10\r[rank3]: ",
]
NOISE = "[rank0]: INFO step 107001 loss 0.507015, 0 errors, out of 207004; CUDA is available\n"
OOM = "RuntimeError: NPU out of memory. Tried to allocate 2.00 GiB\n"
TIMEOUT = "[rank0]: RuntimeError: EI0002: The wait execution of the Notify register times out\n"


def ids(log):
    return [match.id for match in explain_text(log).matches]


@pytest.mark.parametrize("message", KNOWN)
def test_known_errors_under_each_prefix(message):
    assert ids(message)[0] == KNOWN[message]
    for prefix in PREFIXES:
        best = explain_text(f"{NOISE}{prefix}RuntimeError: {message}\x1b[0m\r\n{NOISE}").matches[0]
        assert (best.id, best.line.number) == (KNOWN[message], 2)
        assert best.line.text == f"RuntimeError: {message}"
        assert best.line.rank == (3 if prefix else None)


def test_the_public_reports():
    if "LABUTILS_SAMPLES" not in os.environ:
        pytest.skip("LABUTILS_SAMPLES is not set")
    lines = Path(os.environ["LABUTILS_SAMPLES"], "reports.jsonl").read_text().splitlines()
    rows = [row for row in map(json.loads, lines) if row["error_line"]]
    assert [ids(row["error_line"])[0] for row in rows] == REPORTS


def test_the_second_public_reports():
    if "LABUTILS_SAMPLES" not in os.environ:
        pytest.skip("LABUTILS_SAMPLES is not set")
    lines = Path(os.environ["LABUTILS_SAMPLES"], "reports_2.jsonl").read_text().splitlines()
    assert [ids(json.loads(line)["error_line"])[0] for line in lines] == REPORTS_2


def test_the_third_public_reports():
    if "LABUTILS_SAMPLES" not in os.environ:
        pytest.skip("LABUTILS_SAMPLES is not set")
    lines = Path(os.environ["LABUTILS_SAMPLES"], "reports_3.jsonl").read_text().splitlines()
    for line, (rule, is_established, cause, fix) in zip(lines, REPORTS_3, strict=True):
        (match,) = explain_text(json.loads(line)["log"]).matches
        assert (match.id, match.established) == (rule, is_established)
        assert cause in match.cause and fix in match.fix
        assert "Scaler" not in match.fix and "batch" not in match.fix


def test_every_rule_is_whole_and_every_phrase_can_match():
    rules = load_rules().values()
    listed = [stack.load_facts("errors", ErrorTable).rules for stack in targets.STACKS.values()]
    own = Path(launch.__file__).parents[1].glob("explain/*.yaml")
    listed += [tables.load(path)["rules"] for path in own]
    assert sum(map(len, listed)) == len(rules), "two tables share an id"
    for rule in rules:
        assert all((rule.cause, rule.check, rule.fix, rule.source))
        assert set(rule.refines) <= {other.id for other in rules}
        assert Place.UNKNOWN not in rule.places or len(rule.places) == 1
        for phrase in rule.phrases:
            assert phrase.text[0] not in "*# " and not set("{|}") & set(phrase.text)
            assert phrase.pattern.search(phrase.text.replace("*", "x").replace("#", "7").encode())


def validate_rule(fields):
    rule = dict.fromkeys(["kind", "cause", "check", "fix", "source"], "x")
    return tables.validate({"rules": {"a": rule | fields}}, ErrorTable, "errors.yaml").rules["a"]


@pytest.mark.parametrize("wrong", [{"last_resrot": True}, {"role": "vage"}, {"beside": ["npu"]}])
def test_a_wrong_field_in_a_vendors_rule_is_refused(wrong):
    with pytest.raises(ValueError, match="errors.yaml"):
        validate_rule({"places": ["script"], **wrong})


@pytest.mark.parametrize("wrong", [{}, {"places": []}, {"places": ["driver"]}])
def test_a_rule_must_say_where_the_fault_is(wrong):
    assert validate_rule({"places": ["unknown"]}).places == (Place.UNKNOWN,)
    with pytest.raises(ValueError, match="places"):
        validate_rule(wrong)


def test_the_places_hold_the_doctors_layers():
    assert [place for place in Place if place.is_layer] == list(Layer)


def test_no_rule_about_the_installation_blames_only_the_script():
    kinds = {"container", "old driver", "missing library", "mismatched builds", "hardware"}
    rules = [rule for rule in load_rules().values() if rule.kind in kinds]
    assert rules and [rule.id for rule in rules if rule.places == (Place.SCRIPT,)] == []


@pytest.mark.parametrize(
    ("log", "first"),
    [
        ("habanalabs driver is not loaded", Place.DRIVER),
        ("RuntimeError: Found no NVIDIA driver on your system.", Place.DRIVER),
        ("RuntimeError: aclInit failed, error code is 507008", Place.CONTAINER),
        ("ls: cannot access '/dev/davinci0': No such file or directory", Place.CONTAINER),
        ("OSError: [Errno 2] No such file or directory: '/dev/davinci0'", Place.CONTAINER),
    ],
)
def test_a_dead_driver_is_not_blamed_on_the_script(log, first):
    found = explain_text(log)
    assert found.places[0] is first and found.matches[0].layer is first
    assert Place.DRIVER in found.places and Place.SCRIPT not in found.places


@pytest.mark.parametrize(
    "log",
    ["KeyError: 'label'", "Segmentation fault", TIMEOUT, "Warning: libcuda.so.1: cannot open"],
)
def test_a_log_that_shows_no_place_gives_unknown(log):
    assert explain_text(log).places == [Place.UNKNOWN]
    assert "Where to look: unknown" in format_explanation(explain_text(log))


def test_a_warning_about_the_driver_is_named_beside_an_error_of_the_script():
    error = "RuntimeError: Expected all tensors to be on the same device"
    assert explain_text(error).places == [Place.SCRIPT]
    found = explain_text(f"UserWarning: Found no NVIDIA driver\n{error}")
    assert found.places == [Place.SCRIPT, Place.DRIVER]


@pytest.mark.parametrize("message", KNOWN)
def test_the_text_fits_half_a_window_with_every_word_whole(message):
    found = explain_text(f"RuntimeError: {message}")
    shown = format_explanation(found, None)
    for match in found.matches:
        assert set(f"{match.cause} {match.fix} {match.source}".split()) <= set(shown.split())
    for line in shown.splitlines():
        # Only one address or one command may be longer, since neither is ever split.
        assert len(line) <= 68 or re.fullmatch(r"\S*(`[^`]+`)?\S*", line[11:]), line


def test_what_follows_from_an_error_ranks_below_it_even_if_printed_first():
    warning = "Warning: CAUTION: The operator 'x' is not currently supported on the NPU backend\n"
    found = explain_text(f"{warning}{TIMEOUT}[rank1]: {OOM}errors.ChildFailedError: \n")
    assert [
        m.id for m in found.matches
    ] == "ascend-memory hccl-wait launcher ascend-fallback".split()
    assert (found.first_error.number, found.first_error.rank) == (3, 1)


def test_the_earlier_of_two_real_errors_is_first():
    port = "RuntimeError: Address already in use\n"
    assert ids(OOM + port)[0] == "ascend-memory" and ids(port + OOM)[0] == "port-in-use"


def test_a_vague_error_yields_to_its_detail_but_not_to_a_much_later_error():
    vague = "RuntimeError: call aclnnAdd failed, detail:EZ9999: Inner Error!\n"
    assert ids(vague + NOISE + OOM)[0] == "ascend-memory"
    assert ids(vague + NOISE * 100 + OOM)[0] == "ascend-operator"


def test_an_import_that_was_survived_is_only_a_warning():
    survived = "WARNING Failed to import x with ImportError('libcuda.so.1: cannot open')\n"
    assert ids(survived + OOM) == ["ascend-memory", "cuda-driver-library"]


def test_a_warning_that_is_the_cause():
    log = "x.py:1: UserWarning: CUDA initialization: The NVIDIA driver on your system is too old\n"
    assert ids(f"{log}RuntimeError: No CUDA GPUs are available")[0] == "cuda-driver-old"
    assert ids(f"{log}RuntimeError: Address already in use") == ["port-in-use", "cuda-driver-old"]


def test_a_first_error_that_no_rule_knows_is_still_named():
    found = explain_text(f"{NOISE}[rank2]: KeyError: 'label'\n{TIMEOUT}")
    assert found.first_error == LogLine(2, "KeyError: 'label'", 2)
    assert "No rule knows that error" in format_explanation(found)


def test_source_lines_around_a_frame_are_not_errors():
    notebook = """\
File torch/cuda/__init__.py:363, in _lazy_init()
    358     raise RuntimeError(
    359         "Cannot re-initialize CUDA in forked subprocess. To use CUDA with "
    361     )
--> 363     raise AssertionError("Torch not compiled with CUDA enabled")

AssertionError: Torch not compiled with CUDA enabled
"""
    assert [(m.id, m.line.number) for m in explain_text(notebook).matches] == [
        ("cuda-not-built", 7)
    ]
    bare = '  File "a.py", line 3, in f\n    raise NotImplementedError\nNotImplementedError\n'
    assert explain_text(bare).first_error.number == 3


def test_a_traceback_inside_a_json_record():
    record = json.dumps({"log": "Traceback\n\x1b[31mNo module named 'torch_npu'\nEI0006\n"})
    assert ids(record) == ["torch-npu-missing", "hccl-connect"]
    assert ids(json.dumps({"a": {"error": OOM}}, indent=4)) == ["ascend-memory"]


@pytest.mark.parametrize("message", ORDINARY)
@pytest.mark.parametrize("before", ["", NOISE * 9 + "fp16 is not supported on NPU\ngpu-7: "])
def test_an_ordinary_error_matches_nothing(before, message):
    found = explain_text(before + message)
    assert not found.matches and found.first_error.text.endswith(message)


def test_a_family_is_a_guess_that_yields_to_a_rule_but_not_to_a_follow_on():
    unknown = "RuntimeError: foo is not supported on NPU\n"
    assert not explain_text(unknown).matches[0].established
    assert ids(unknown + OOM) == ["ascend-memory"]
    timeout = "RuntimeError: HCCL function error: the call failed\n"
    assert ids(timeout + unknown) == ["any-unsupported", "hccl-failed"]


def test_a_python_error_counts_only_if_a_vendors_port_raised_it():
    port = '  File "/lib/optimum/habana/trainer.py", line 9, in step\n    f(x=1)\n'
    own = '  File "/home/me/train.py", line 3, in f\n    g(x=1)\n'
    error = "TypeError: f() got an unexpected keyword argument 'x'\n"
    assert ids(own + port + error) == ["any-stale-port"]
    assert ids(port.replace("/lib/", "") + error) == ["any-stale-port"]
    assert ids(port + own + error) == []


def test_a_healthy_log_matches_nothing():
    log = """\
============================= HABANA PT BRIDGE CONFIGURATION ===========================
 PT_HPU_LAZY_MODE = 0
host:1:1 [0] NCCL INFO NET/Socket : Using [0]eth0
INFO: will retry with a smaller batch if out of memory
ImportWarning: The torch.cuda.* and torch.cuda.amp.* are replaced with torch.npu.*
{'loss': 1.2, 'grad_norm': 0.3} loss info: nanoGPT, inference loss: 0.4, exit code 0
"""
    assert explain_text(log + NOISE) == Explanation([], None)


@pytest.mark.parametrize("before", [NOISE.replace("\n", " ") * 99 + "RuntimeError: ", "x" * 999])
def test_an_error_at_the_end_of_a_long_line(before):
    (match,) = explain_text(f"{before}Graph compile failed").matches
    assert (match.id, match.role) == ("gaudi-compile", "vague")


@pytest.mark.slow
def test_a_real_job_whose_second_rank_fails(tmp_path):
    (tmp_path / "job.py").write_text(
        "import torch, torch.distributed as dist\n"
        "dist.init_process_group('gloo')\n"
        "dist.barrier()\n"
        "if dist.get_rank():\n"
        "    torch.ones(2, 2) @ torch.ones(2, 2).double()\n"
        "dist.barrier()\n"
    )
    command = [*launch.make_torchrun_command(), "--nproc_per_node=2", "job.py"]
    variables = {"GLOO_SOCKET_IFNAME": launch.LOOPBACK}
    job = children.run(command, timeout=300, variables=variables, folder=tmp_path)
    best, *rest = explain_text(job.output).matches
    assert (best.id, best.line.rank) == ("dtype-mixed", 1)
    assert {match.role for match in rest} == {"follow-on"}


def test_a_guess_is_shown_as_one():
    assert "A guess" in format_explanation(explain_text("Graph compile failed"))
    assert "1. Likely cause" in format_explanation(explain_text(OOM))
    assert "1. Cause" in format_explanation(explain_text("Tensors must be contiguous"))


@given(st.integers(-80, 80), st.sampled_from(["\n", " "]), st.sampled_from(["utf-8", "utf-16"]))
def test_an_error_on_the_edge_of_a_piece(shift, gap, encoding):
    size = (
        2 * paste.CHUNK // len("ab".encode(encoding)[-2 if encoding == "utf-8" else -4 :]) + shift
    )
    log = (("x" * 99 + gap) * (size // 100 + 1))[-size:] + f"\x1b[31m{OOM}"
    raw = log.encode(encoding)
    pieces = (raw[start : start + paste.CHUNK] for start in range(0, len(raw), paste.CHUNK))
    (match,) = explain_log(paste.clean_chunks(pieces)).matches
    assert (match.id, match.line.number) == ("ascend-memory", log.count("\n"))


@given(st.binary(max_size=200), st.binary(max_size=200))
def test_junk_around_an_error_does_not_hide_it_or_reach_the_terminal(before, after):
    found = explain_log(
        paste.clean_chunks([NOISE.encode() * 9 + before + f"\n{OOM}".encode() + after])
    )
    assert "ascend-memory" in [match.id for match in found.matches]
    assert "\x1b" not in format_explanation(found)


@pytest.mark.slow
@pytest.mark.parametrize("line", [NOISE, NOISE.strip()])
def test_memory_does_not_grow_with_the_log(line):
    load_rules()
    piece = line.encode() * (paste.CHUNK // len(line))
    tracemalloc.start()
    found = explain_log(paste.clean_chunks([*[piece] * 40, f"\n{OOM}".encode()]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(found.matches) == 1 and peak < 32 * paste.CHUNK


def test_the_command(tmp_path):
    (tmp_path / "job.log.gz").write_bytes(gzip.compress((NOISE + OOM).encode("utf-16")))
    done = CliRunner().invoke(main, ["explain", str(tmp_path / "job.log.gz"), "--json"])
    report = json.loads(done.stdout)
    assert (done.exit_code, report["format"], report["matches"][0]["established"]) == (0, 1, False)
    assert {"cause", "check", "fix", "source"} <= set(report["matches"][0])

    command = [sys.executable, "-m", "labutils", "explain", "-"]
    log = f"{NOISE}ZeroDivisionError: 除以零"
    ascii_only = os.environ | {"PYTHONIOENCODING": "ascii"}
    done = subprocess.run(command, input=log.encode(), capture_output=True, env=ascii_only)
    assert done.returncode == 1 and b"ZeroDivisionError" in done.stdout
    assert b"No known cause" in done.stdout and b"labutils doctor" in done.stdout


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "No such file"),
        (b" \n", "is empty"),
        (b"%PDF-1", "a PDF"),
        (b"\x1f\x8b\x08", "ended"),
    ],
)
def test_bad_input(tmp_path, content, message):
    if content is not None:
        (tmp_path / "log").write_bytes(content)
    with pytest.raises(BadInput, match=message):
        explain_log(paste.stream(tmp_path / "log"))
