"""Where `--to any` puts its module. Each ported project is run, or installed and imported."""

import os
import subprocess
import sys

import nbformat
import pytest

from labutils import porting
from labutils.porting import saving

PICK = "import torch\n\nDEVICE = 'cuda' if torch.cuda.is_available() else 'cpu'\n"
MAIN = "if __name__ == '__main__':\n    pass\n"
BUILD = '[build-system]\nrequires = ["setuptools"]\n[project]\nname = "acme"\nversion = "1"\n'
# The files; where the module goes; the files that stay; and Python's arguments for each run.
CHECKOUTS = {
    "flat": ({"t.py": "import a\n", "a.py": PICK}, "", [], ["t.py"]),
    "folders with no __init__": (
        {"t.py": f"from models import net\n{PICK}", "models/net.py": PICK},
        "",
        [],
        ["t.py"],
    ),
    "a stray __init__": (
        {"__init__.py": "", "t.py": f"import a\n{MAIN}", "a.py": PICK},
        "",
        [],
        ["t.py"],
    ),
    "a script that finds the root by itself": (
        {
            "a.py": PICK,
            "t.py": "import a\n",
            "tools/b.py": f"import sys\nsys.path.insert(0, '.')\nimport a\n{PICK}{MAIN}",
        },
        "",
        [],
        ["t.py", "tools/b.py"],
    ),
    "a script that does not": (
        {"t.py": PICK + MAIN, "u.py": PICK + MAIN, "tools/b.py": PICK + MAIN},
        "",
        ["tools/b.py"],
        ["t.py", "tools/b.py"],
    ),
    "a module that is also a script": (
        {"t.py": f"import models.net\n{PICK}", "u.py": PICK, "models/net.py": PICK + MAIN},
        "",
        ["models/net.py"],
        ["t.py", "models/net.py"],
    ),
    "an example with its own utils": (
        {"utils.py": "", "gan/main.py": "from utils import DEVICE\n", "gan/utils.py": PICK},
        "gan",
        [],
        ["gan/main.py"],
    ),
    "a package that is run with -m": (
        {"pkg/__init__.py": "", "pkg/a.py": PICK, "pkg/t.py": f"from . import a\n{PICK}{MAIN}"},
        None,
        [],
        ["-m pkg.t"],
    ),
    "a file that is loaded by a name that is built": (
        {"t.py": "__import__('configs.base')\n", "configs/base.py": PICK},
        None,
        ["configs/base.py"],
        ["t.py"],
    ),
    "a Dockerfile that copies one file": (
        {"Dockerfile": "COPY t.py /app/\n", "t.py": PICK + MAIN},
        None,
        ["t.py"],
        ["t.py"],
    ),
    "a Dockerfile that copies all": (
        {"Dockerfile": "COPY . /app\n", "t.py": PICK},
        "",
        [],
        ["t.py"],
    ),
}
# The files; the files that stay; and the modules to import once it is installed.
INSTALLS = {
    "another name": ({"pyproject.toml": BUILD, "lib/__init__.py": PICK}, [], "lib"),
    "src": (
        {
            "pyproject.toml": BUILD,
            "src/lib/__init__.py": "from .deep import b\n",
            "src/lib/a.py": PICK,
            "src/lib/deep/__init__.py": "",
            "src/lib/deep/b.py": f"from .. import a\n{PICK}",
            "tests/test_a.py": f"import lib\n{PICK}",
        },
        [],
        "lib",
    ),
    "scripts in a package": (
        {"pyproject.toml": BUILD, "lib/__init__.py": "", "lib/ppo.py": PICK + MAIN},
        [],
        "lib.ppo",
    ),
    "py_modules": (
        {"setup.py": "from setuptools import setup\nsetup(py_modules=['lion'])\n", "lion.py": PICK},
        ["lion.py"],
        "lion",
    ),
    "one module that is found": ({"pyproject.toml": BUILD, "lion.py": PICK}, ["lion.py"], "lion"),
}


@pytest.fixture
def run(tmp_path):
    """The imports are what is tried here, so a mock saves the time to load torch."""
    (tmp_path / "mocks").mkdir()
    (tmp_path / "mocks/torch.py").write_text(
        "import sys\nfrom unittest import mock\nsys.modules['torch'] = mock.Mock()\n"
    )

    def run_python(folder, *arguments, path=""):
        variables = {**os.environ, "PYTHONPATH": f"{tmp_path / 'mocks'}{path and f':{path}'}"}
        subprocess.run([sys.executable, *arguments], cwd=folder, env=variables, check=True)

    return run_python


def port_in_place(root, files, staying):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    result = porting.port(root, "any")
    saving.write_in_place(result)
    listed = {(os.path.relpath(found.path, root), found.rule) for found in result.manual}
    assert not result.problems and listed == {(name, "anydevice-import") for name in staying}
    for name, text in files.items():
        now = (root / name).read_text()
        assert now.count("sys.path") == text.count("sys.path")
        assert now == text if name in staying else "torch.cuda" not in now
    again = porting.port(root, "any")
    assert not again.changed and len(again.findings) == len(result.manual)


@pytest.mark.parametrize("layout", CHECKOUTS)
def test_a_checkout_still_runs(tmp_path, run, layout):
    files, home, staying, commands = CHECKOUTS[layout]
    port_in_place(root := tmp_path / "project", files, staying)
    if home is not None:
        assert list(root.rglob("anydevice.py")) == [root / home / "anydevice.py"]
    for command in commands:
        run(root, *command.split())


@pytest.mark.slow
@pytest.mark.parametrize("layout", INSTALLS)
def test_an_installed_project_still_imports(tmp_path, run, layout):
    files, staying, module = INSTALLS[layout]
    port_in_place(root := tmp_path / "project", files, staying)
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-index", "--no-build-isolation"]
    subprocess.run([*pip, "--target", tmp_path / "site", root], check=True)
    run(tmp_path, "-c", f"import {module}", path=tmp_path / "site")
    for script in (name for name, text in files.items() if "__main__" in text):
        run(root, script)


def test_a_copy_beside_a_script_lets_the_next_port_serve_it(tmp_path, run):
    files = CHECKOUTS["a script that does not"][0]
    port_in_place(root := tmp_path / "project", files, ["tools/b.py"])
    (root / "tools/anydevice.py").write_text((root / "anydevice.py").read_text())
    port_in_place(root, {"tools/b.py": files["tools/b.py"]}, [])
    run(root, "tools/b.py")


@pytest.mark.parametrize(("wanted", "stays"), [("-q acme numpy", True), ("acme-data", False)])
def test_a_notebook_that_installs_a_release_cannot_import_the_module(tmp_path, wanted, stays):
    cells = [f"!pip install {wanted}", f"import lib\n{PICK}"]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    files = {"pyproject.toml": BUILD, "lib/__init__.py": PICK, "a.ipynb": nbformat.writes(notebook)}
    port_in_place(tmp_path, files, ["a.ipynb"] if stays else [])
