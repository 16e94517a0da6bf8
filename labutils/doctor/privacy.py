"""The one scrubber, for all that is made to be shared. See docs/run.md#what-is-scrubbed."""

import contextlib
import getpass
import json
import re
import socket
from collections.abc import Iterable, Mapping
from urllib import parse

from labutils import targets
from labutils.system import paste
from labutils.system.text import strip_colours, strip_controls

HIDDEN = "<hidden>"
_MAX_QUOTE_CHARACTERS = 240
_MIN_SECRET_CHARACTERS = 6
"""A shorter value would be found in ordinary words, so it is hidden only beside its name."""
_PUBLIC_FOLDERS = ("/dev/", "/sys/", "/proc/", "/etc/")

# For a name in snake case.
_SECRET_NAME = re.compile(
    r"passw|passphrase|secret|credential|cookie|(api|access)_?key|[a-z]_key$"
    r"|(?<!pad_)(?<![be]os_)(?<!unk_)(?<!mask_)token(_|$)"
    r"|(^|_)(auth|authorization|pwd)(_|$)|_(pass|pw|pat)$|^pw$"
)
_NAME = re.compile(r"(?<![\w-])(?P<dashes>-{0,2})(?P<name>[A-Za-z_][\w-]{0,80})(?![\w-])")
_QUOTED = r"""(?P<quote>\\?['"`])(?P<quoted>(?:\\.|[^\\\n])*?)(?P=quote)"""
_VALUE = rf"""(?:{_QUOTED}|(?P<bare>(?:(?i:Bearer|Basic|token) +)?\S*[^\s,'"]))"""
_AFTER_A_NAME = re.compile(
    rf"""(?:\\?['"])?\]?(?:: str)?[ \t]*(?:==|=>|[=:：])[ \t]*{_VALUE}"""  # name=value
)
_AFTER_AN_OPTION = re.compile(rf"""(?:=|[ \t]+(?!--)|['"],\s*){_VALUE}""")  # --name value
_IN_A_SENTENCE = re.compile(rf"(?: is| was)? {_QUOTED}")  # name 'value'
# name("value"), or get("name", "value")
_IN_A_CALL = re.compile(r"""(?:\(|['"], ?)(?P<quote>['"])(?P<quoted>[^'"\n]*)(?P=quote)\)""")
_SECRET_OPTIONS = ("pass", "key")
"""Outside an option, these are ordinary words."""
_NO_SECRETS = ("True", "False", "None", HIDDEN)
_URL_PASSWORD = re.compile(r"://[^\s/:@]{0,200}:([^\s/]{1,200})@")

_OCTET = r"(?:25[0-5]|2[0-4]\d|[01]?\d?\d)"
_PATTERNS = {
    r"(?s)-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----.*?(-----END [A-Z ]{0,40}-----|\Z)": HIDDEN,
    r"""\b[a-z][a-z0-9+]{1,30}://\S*[^\s,.'")\]]""": "<address>",
    r"(?<![\w.+-])[\w.+-]+@[\w-]+(\.[\w-]+)*": "<address>",
    r"\bBearer +\S+": f"Bearer {HIDDEN}",
    r"\b(hf_|gh[opsu]_|github_pat_|glpat-|sk-|xox[a-z]-|AKIA|eyJ)(?=[a-z_]{0,20}[A-Z\d])"
    r"[\w.-]{8,}": HIDDEN,
    # A class's name, such as Wav2Vec2ForSequenceClassification, stays.
    r"\b(?!([A-Z][a-z]{2,}\d?)+\b)(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z0-9]{32,}\b": HIDDEN,
    r"(?i)\b(GPU-|MIG-)?[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b": r"\1<id>",
    # A version may have four parts too.
    rf"(?<![\w.+-])(?<!==)(?<!CANN )(?<!ersion )({_OCTET}\.){{3}}{_OCTET}(?!\w|\.\w)": "<address>",
    r"(?i)(?<![\w:])([0-9a-f]{0,4}:){4,7}[0-9a-f]{1,4}\b": "<address>",
    r"\b[A-Za-z]:\\\S{0,300}\\": r"...\\",
}
_PATH = re.compile(r"(?<![\w.>/~])(~|/[^\s/:'\",)]{1,255})/[^\s:'\",)]*")


def _is_secret(name: str) -> bool:
    snake_case = re.sub(r"(?<=[a-z])(?=[A-Z])|[-\d]+", "_", name).lower().strip("_")
    return bool(_SECRET_NAME.search(snake_case))


def _find_named_secrets(text: str) -> list[tuple[int, int, int]]:
    """Find each value that follows a secret's name: the name's start, and the value's span."""
    found = []
    end = 0
    for name in _NAME.finditer(text):
        is_secret_option = name["dashes"] and name["name"] in _SECRET_OPTIONS
        if name.start() < end or not (is_secret_option or _is_secret(name["name"])):
            continue
        forms = [_AFTER_A_NAME, _IN_A_SENTENCE, _IN_A_CALL]
        if name["dashes"]:
            forms = [_AFTER_AN_OPTION]
        if value := next(filter(None, (form.match(text, name.end()) for form in forms)), None):
            start, end = value.span("quoted" if value["quote"] else "bare")
            found.append((name.start(), start, end))
    return found


def _list_spellings(value: str) -> set[str]:
    """Return it as it is, and as Python, JSON and a URL write it."""
    encoded = value.encode(errors="surrogateescape")
    in_a_url = {parse.quote(encoded), parse.quote(encoded, safe=""), parse.quote_plus(encoded)}
    return {value, repr(value)[1:-1], json.dumps(value)[1:-1], *in_a_url}


def _collect_secrets(variables: Mapping[str, str], given: Iterable[str]) -> set[str]:
    # The shell's PWD is a folder.
    known = {value for name, value in variables.items() if _is_secret(name) and name != "PWD"}
    for text in given:
        known.update(text[start:end] for _, start, end in _find_named_secrets(text))
    for text in (*variables.values(), *given):
        known.update(_URL_PASSWORD.findall(text))
    lines = {line.strip() for value in known for line in value.splitlines()}
    return {
        form
        for line in lines
        if len(line) >= _MIN_SECRET_CHARACTERS
        for form in _list_spellings(line)
    }


def _collect_names(variables: Mapping[str, str]) -> dict[str, str]:
    host = socket.gethostname()
    hosts = [host, host.partition(".")[0], *map(variables.get, ("HOSTNAME", "MASTER_ADDR"))]
    users = [*map(variables.get, ("USER", "LOGNAME", "USERNAME", "SUDO_USER"))]
    with contextlib.suppress(KeyError, OSError):  # a container's user may have no name
        users.append(getpass.getuser())
    users = [name for name in users if name != "root"]  # it names nobody, and is a common word
    return {name: "<host>" for name in hosts if name} | {name: "<user>" for name in users if name}


def _hide_folders(path: re.Match[str]) -> str:
    """Folders are named after people and projects. The file's own name is what helps."""
    installed = [stack.install_folder for stack in targets.STACKS.values() if stack.install_folder]
    if path[0].startswith((*_PUBLIC_FOLDERS, *installed)):
        return path[0]
    if re.fullmatch(r"/(home|Users)/[^/]*/?|~/", path[0]):
        return "~"
    if "-packages/" in path[0]:
        return f".../{path[0].rpartition('-packages/')[2]}"
    return f".../{path[0].rstrip('/').rpartition('/')[2]}"


class Scrubber:
    """Hides secrets, addresses, folders, and the names of the user and the host."""

    def __init__(
        self, variables: Mapping[str, str], given: Iterable[str] = (), published: str = ""
    ) -> None:
        """A secret in the environment or in a `given` text is hidden wherever it appears.

        Nothing is hidden that stands in `published`, such as an example's address in a lesson.
        """
        self._published = published
        known = _collect_secrets(variables, list(given))
        self._known = sorted(known, key=len, reverse=True)
        self._names = sorted(_collect_names(variables).items(), key=lambda item: -len(item[0]))

    def _hide_named(self, text: str) -> str:
        pieces, done = [], 0
        for name, start, end in _find_named_secrets(text):
            is_published = text[name : end + 1].strip() in self._published
            if not is_published and text[start:end] not in _NO_SECRETS:
                pieces += [text[done:start], HIDDEN]
                done = end
        return "".join([*pieces, text[done:]])

    def _replace(self, pattern: str | re.Pattern[str], mask: str | None, text: str) -> str:
        def replace(match: re.Match[str]) -> str:
            if match[0] in self._published:
                return match[0]
            return match.expand(mask) if mask else _hide_folders(match)

        return re.sub(pattern, replace, text)

    def scrub(self, text: str) -> str:
        """Lines and spaces stay as they are. Colours go, since one may split a secret."""
        text = strip_colours(text)
        for value in self._known:
            if value in text and value not in self._published:
                text = text.replace(value, HIDDEN)
        text = self._hide_named(text)
        for pattern, mask in _PATTERNS.items():
            text = self._replace(pattern, mask, text)
        text = self._replace(_PATH, None, text)
        for name, mask in self._names:
            text = self._replace(rf"(?i)(?<![a-z0-9<]){re.escape(name)}(?![a-z0-9>])", mask, text)
        return text


def quote(text: str, variables: Mapping[str, str]) -> str:
    """Scrub a text, and make it one short line."""
    line = " ".join(Scrubber(variables).scrub(strip_controls(paste.clean(text))).split())
    return line if len(line) <= _MAX_QUOTE_CHARACTERS else f"{line[: _MAX_QUOTE_CHARACTERS - 3]}..."
