"""A finding about a kernel names the project's plain PyTorch version, and never a false one."""

import json
import random
from pathlib import Path

import pytest

from labutils import porting
from labutils.porting import plain_versions

KERNEL = """\
import torch
import triton


@triton.jit
def _kernel(pointer):
    pass


def blur_fn(image, radius, out=None):
    _kernel[(1,)](image)
    return image
"""
PLAIN = "\ndef blur_ref(image, radius):\n    return torch.mean(image) * radius\n"
TORCH = "import torch\n"
LOADER = """\
from torch.utils.cpp_extension import load
ops = load("ops", sources=["ops.cu"])
def blur(image, radius):
    return ops.blur(image, radius)
"""


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


@pytest.fixture
def find(tmp_path_factory):
    """Scan these files. Give the file of each finding, with a version's name and file."""

    def run(files):
        root = tmp_path_factory.mktemp("project")
        write(root, files)
        found = set()
        for finding in porting.scan([root], "any").findings:
            for version in finding.plain_versions:
                line = Path(version.path).read_text().splitlines()[version.line - 1]
                assert line.startswith((f"def {version.name}(", f"class {version.name}("))
                found.add((Path(finding.path).name, version.name, Path(version.path).name))
        return found

    return run


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"blur.py": KERNEL + PLAIN}, ("blur.py", "blur_ref", "blur.py")),
        ({"blur.py": TORCH + LOADER + PLAIN}, ("blur.py", "blur_ref", "blur.py")),
        (
            {"ops/blur.py": KERNEL, "ops/naive.py": TORCH + PLAIN.replace("blur_ref", "blur")},
            ("blur.py", "blur", "naive.py"),
        ),
        (
            {
                "ops/__init__.py": "from .blur import blur_fn\n",
                "ops/blur.py": KERNEL,
                "tests/test_blur.py": f"{TORCH}from ops import blur_fn\n{PLAIN}",
            },
            ("blur.py", "blur_ref", "test_blur.py"),
        ),
        (
            {
                "ops/compiled.py": "import blur_cuda\ndef launch(x):\n    return blur_cuda.go(x)\n",
                "ops/api.py": f"{TORCH}from . import compiled\n{PLAIN}"
                "def blur(image, radius):\n    return compiled.launch(image)\n",
            },
            ("compiled.py", "blur_ref", "api.py"),
        ),
        (
            {
                "blur.cu": "",
                "blur.py": f"{TORCH}import builder\n{PLAIN}"
                "def blur(image, radius):\n    return builder.build().blur(image)\n",
            },
            ("blur.cu", "blur_ref", "blur.py"),
        ),
        (
            {
                "blur.py": f"{KERNEL}class TorchBlur(torch.nn.Module):\n"
                "    def forward(self, image, radius):\n        return image * radius\n"
            },
            ("blur.py", "TorchBlur", "blur.py"),
        ),
        (
            {
                "blur.py": LOADER.replace("ops.blur(", "blur_slow(image, 1, 2) or ops.blur(")
                + "def blur_slow(image, across, down):\n    return image\n"
            },
            ("blur.py", "blur_slow", "blur.py"),
        ),
    ],
    ids="file extension sibling tests imported-kernel source class fallback".split(),
)
def test_a_plain_version_is_named(find, files, expected):
    assert find(files) == {expected}


@pytest.mark.parametrize(
    "other",
    [
        "def blur_ref(image, radius):\n    return blur_fn(image, radius)",
        "run = blur_fn\ndef blur_ref(image, radius):\n    return run(image, radius)",
        "def blur_ref(image, radius):\n    import cupy\n    return cupy.mean(image)",
        "def blur_ref(image, radius):\n    return torch.ops.mine.blur(image)",
        "import unseen\ndef blur_ref(image, radius):\n    return unseen.blur(image)",
        "from unseen import *\ndef blur_ref(image, radius):\n    return smooth(image)",
        "import numpy\ndef blur_ref(image, radius):\n    return numpy.mean(image)",
        "@triton.jit\ndef blur_ref(image, radius):\n    return image",
        "def blur_ref(image, radius):\n    raise NotImplementedError",
        "def blur_ref(path, size):\n    return path",
        "def blur_backward_ref(image, radius):\n    return image",
        "def sharpen_ref(image, radius):\n    return image",
        "def _blur(image, radius):\n    return image",
    ],
)
def test_a_false_version_is_not_named(find, other):
    assert not find({"blur.py": f"{KERNEL}{other}\n"})


def test_a_version_belongs_to_the_kernel_that_its_test_imports(find):
    test = f"{TORCH}from two.second import blur_fn\n{PLAIN}"
    files = {"one/first.py": KERNEL, "two/second.py": KERNEL, "tests/test_it.py": test}
    assert find(files) == {("second.py", "blur_ref", "test_it.py")}


def test_a_version_beside_its_kernel_is_not_given_to_another(find):
    files = {"first.py": KERNEL, "second.py": KERNEL + PLAIN}
    assert find(files) == {("second.py", "blur_ref", "second.py")}


def test_a_kernel_that_the_wrapper_does_not_use_gets_nothing(find):
    wrapper = "import unseen\ndef blur(image, radius):\n    return unseen.blur(image)\n"
    assert not find({"blur.py": f"import triton\n{TORCH}{wrapper}{PLAIN}"})


@pytest.mark.parametrize("helper", ["def smooth(:\n", "from helper import smooth\n"])
def test_a_helper_that_is_broken_or_circular_does_not_stop_the_scan(find, helper):
    user = "from helper import smooth\ndef blur_ref(image, radius):\n    return smooth(image)\n"
    assert not find({"blur.py": KERNEL + user, "helper.py": helper})


@pytest.mark.parametrize("seed", range(40))
def test_a_version_is_named_exactly_if_no_chain_of_calls_reaches_a_kernel(find, seed):
    """Helpers call each other at random, with cycles, and through every form of import."""
    chance = random.Random(seed)
    count = chance.randint(1, 6)
    calls = [chance.sample(range(count), chance.randint(0, min(2, count))) for _ in range(count)]
    kernels = {number for number in range(count) if chance.random() < 0.25}
    forms = [
        ("from .part{0} import step{0}", "step{0}"),
        ("from . import part{0}", "part{0}.step{0}"),
        ("from ops.part{0} import step{0} as other{0}", "other{0}"),
        ("import ops.part{0}", "ops.part{0}.step{0}"),
    ]

    def define(name, called, last="image"):
        chosen = [[text.format(number) for text in chance.choice(forms)] for number in called]
        imports = "".join(f"{statement}\n" for statement, _ in chosen)
        body = "".join(f"    {function}(image, radius)\n" for _, function in chosen)
        return f"{imports}def {name}(image, radius):\n{body}    return {last}\n"

    files = {"ops/__init__.py": "", "ops/blur.py": KERNEL + define("blur_ref", [0])}
    for number, called in enumerate(calls):
        last = "cupy.mean(image)" if number in kernels else "image"
        files[f"ops/part{number}.py"] = "import cupy\n" + define(f"step{number}", called, last)
    reached = {0}
    for _ in range(count):
        reached |= {other for number in reached for other in calls[number]}
    assert find(files) == (set() if reached & kernels else {("blur.py", "blur_ref", "blur.py")})


def test_a_project_without_kernels_is_not_searched(find, monkeypatch):
    monkeypatch.setattr(plain_versions, "_UseGraph", None)
    assert not find({"blur.py": f"{TORCH}torch.ones(1).cuda()\n{PLAIN}"})


SENTENCE = (
    "The project seems to have a plain PyTorch version of blur_fn: blur_ref, at {}blur.py:15. "
    "Compare its results before you use it."
)


@pytest.fixture
def two_kernels(tmp_path):
    blur = f"import triton.language\n{KERNEL}{PLAIN}"
    write(tmp_path, {"code/blur.py": blur, "code/other.py": "import triton\n"})


@pytest.mark.parametrize("command", ["scan", "port"])
def test_the_text_names_it_once_and_keeps_one_group(labutils, two_kernels, command):
    done = labutils(command, "code", "--to", "any")
    text, sentence = done.stdout + done.stderr, SENTENCE.format("code/")
    assert f"code/blur.py:1: import triton.language\n      {sentence}\n" in text
    assert text.count(sentence) == text.count("manual: triton") == 1


def test_the_json_and_the_plan_name_it(labutils, two_kernels, tmp_path):
    output = labutils("scan", "code", "--to", "any", "--json").stdout
    scan = json.loads(output)
    first, *_, last = scan["findings"]
    assert first["remedy"] == f"{last['remedy']} {SENTENCE.format('code/')}"
    assert first["plain_versions"] == [
        {"name": "blur_ref", "path": "code/blur.py", "line": 15, "wrapper": "blur_fn"}
    ]
    assert [job["remedy"] for job in scan["jobs"]] == [last["remedy"]]
    (tmp_path / "scan.json").write_text(output)
    labutils("report", "scan.json", "--out", "plan.html")
    assert SENTENCE.format("") in (tmp_path / "plan.html").read_text()


def test_a_baseline_that_names_no_version_still_matches(labutils, tmp_path):
    write(tmp_path, {"code/blur.py": KERNEL})
    scan = json.loads(labutils("scan", "code", "--to", "any", "--json").stdout)
    for finding in scan["findings"]:
        del finding["plain_versions"]
    write(tmp_path, {"baseline.json": json.dumps(scan), "code/blur.py": KERNEL + PLAIN})
    assert labutils("scan", "code", "--to", "any", "--baseline", "baseline.json").returncode == 0
