import subprocess

import pytest

from labutils import cli
from labutils.system import children


@pytest.fixture
def invoke(tmp_path, monkeypatch, capsys):
    """Run the command in a scratch folder as `labutils` does, but without a new interpreter."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(children, "interrupt_on_signals", lambda: None)  # they are pytest's

    def run(*arguments):
        with pytest.raises(SystemExit) as ended:
            cli.main(list(map(str, arguments)))
        return subprocess.CompletedProcess(arguments, ended.value.code, *capsys.readouterr())

    return run
