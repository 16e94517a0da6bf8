import subprocess

import pytest
from click.testing import CliRunner

from labutils import porting
from labutils.cli import main


@pytest.fixture
def labutils(tmp_path, monkeypatch):
    """Run the command in a scratch folder. It executes no code, so this process will do."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        done = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        return subprocess.CompletedProcess(arguments, done.exit_code, done.stdout, done.stderr)

    return run


@pytest.fixture(scope="session")
def port(tmp_path_factory):
    """Port some bytes or text, and return the same kind, with the result."""
    folder = tmp_path_factory.mktemp("port")

    def run(content, to, name="script.py"):
        raw = content if isinstance(content, bytes) else content.encode()
        (folder / name).write_bytes(raw)
        result = porting.port(folder / name, to)
        new = next((c.ported for c in result.changed if c.path.name == name), raw)
        return new if isinstance(content, bytes) else new.decode(), result

    return run


@pytest.fixture
def port_project(tmp_path_factory):
    """Port a project of these files. Give the files as they are afterwards, and the result."""

    def run(files, to):
        root = tmp_path_factory.mktemp("project")
        for name, content in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        result = porting.port(root, to)
        assert not result.problems
        new = {str(c.path.relative_to(root)): c.ported.decode() for c in result.changed}
        return {**files, **new}, result

    return run
