"""Keep a port within the project's own limit on the length of a line. Ruff does the wrapping."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

from labutils.porting.spans import NEWLINE

_SETTINGS = "pyproject.toml ruff.toml .ruff.toml .pre-commit-config.yaml .flake8 setup.cfg tox.ini"
_LIMIT = re.compile(r"""line[-_]length["', ]*[= ] *["']?([1-9]\d{1,2})\b""")
_FORMATTER = re.compile(r"\[tool\.black|id: (black|ruff-format)|\[tool\.ruff\.format")
_PRAGMA = re.compile(r"# *(labutils|noqa|type|pylint|fmt)\b")
_FORMATTERS_LIMIT = 88
_RUFFS_HIGHEST_LIMIT = 320


def find_limit(root: Path) -> int | None:
    """Find the limit in the settings of the project's formatter or linter."""
    paths = (root / name for name in _SETTINGS.split())
    text = "\n".join(path.read_text("utf-8", "replace") for path in paths if path.is_file())
    limits = [int(limit) for limit in _LIMIT.findall(text)]
    limit = min(limits, default=_FORMATTERS_LIMIT if _FORMATTER.search(text) else None)
    return limit if limit and limit <= _RUFFS_HIGHEST_LIMIT else None


def _format_statement(text: str, line: int, limit: int) -> str:
    """Format the statement on one line, in the file's own quotes and indentation."""
    indent = re.search(r":[\r\n]+([ \t]+)\S", text)
    settings = [f"line-length={limit}", "format.quote-style='preserve'"]
    if indent and "\t" in indent[1]:
        settings.append("format.indent-style='tab'")
    elif indent:
        settings.append(f"indent-width={len(indent[1])}")
    command = [sys.executable, "-m", "ruff", "format", "--isolated", "--no-cache"]
    command += [f"--config={setting}" for setting in settings]
    command += [f"--range={line}-{line + 1}", "-"]
    with tempfile.TemporaryDirectory() as empty:  # `-m` would take a ruff.py of the project's
        done = subprocess.run(command, input=text.encode(), capture_output=True, cwd=empty)
    return done.stdout.decode() if done.returncode == 0 else text


def wrap_new_lines(before: str, after: str, limit: int) -> str:
    """Wrap the lines that a port has made too long. A waiver must keep its line."""
    old = set(NEWLINE.split(before))
    for number, line in reversed(list(enumerate(NEWLINE.split(after), 1))):
        is_too_long = len(line) > limit and line not in old and not _PRAGMA.search(line)
        if is_too_long and NEWLINE.split(after)[number - 1 : number] == [line]:
            after = _format_statement(after, number, limit)
    return after
