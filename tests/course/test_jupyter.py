"""`labutils lab`: its copy of the lessons, and its login."""

import json
import os
import resource
import subprocess
import sys
import time
import urllib.error
import urllib.request

import psutil
import pytest

from labutils.course import jupyter, lessons
from labutils.system import children

LAB = [sys.executable, "-m", "labutils", "lab", "course"]


def test_a_copy_that_fails_leaves_no_half_file_and_the_next_finishes_it(tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    done = subprocess.run(LAB, cwd=tmp_path, preexec_fn=limit, capture_output=True, text=True)
    assert done.returncode == 2 and "File too large" in done.stderr
    jupyter.copy_lessons(tmp_path / "course")
    copies = [path for path in (tmp_path / "course").iterdir() if path.is_file()]
    assert len(copies) == len(lessons.LESSONS)
    assert all(path.read_bytes() == (lessons.FOLDER / path.name).read_bytes() for path in copies)


def status_of(url):
    try:
        return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url).status
    except urllib.error.HTTPError as error:
        return error.code


@pytest.mark.slow
@pytest.mark.parametrize(
    ("section", "token"),
    [("IdentityProvider", ""), ("ServerApp", ""), ("NotebookApp", ""), ("ServerApp", "my-own")],
)
def test_there_is_a_token_whatever_the_settings_say(tmp_path, section, token):
    settings = {"LabApp": {"open_browser": False}, section: {"token": token}}
    for name in ("server", "lab", "notebook"):
        (tmp_path / f"jupyter_{name}_config.json").write_text(json.dumps(settings))
    folders = {f"JUPYTER_{name}_DIR": str(tmp_path) for name in ("CONFIG", "RUNTIME", "DATA")}
    with psutil.Popen(LAB, cwd=tmp_path, env={**os.environ, **folders}) as server:
        try:
            details = tmp_path / f"jpserver-{server.pid}.json"
            for _ in range(600):
                assert server.poll() is None
                if details.exists() and details.stat().st_size and server.net_connections():
                    break
                time.sleep(0.2)
            written = json.loads(details.read_text())
            assert status_of(f"{written['url']}api/contents") == 403
            assert status_of(f"{written['url']}api/contents?token={written['token']}") == 200
            assert written["token"] not in " ".join(server.cmdline())
            assert not token or written["token"] == token
        finally:
            children.end_tree(server)
