"""Where a text names CUDA, and whether that text is prose, a path or a name."""

import re

_WORDS = ("cuda", "nccl", "cudnn", "cublas", "nvidia", "nvcc")
MENTION = re.compile("(?:" + "|".join(_WORDS) + ")(?<!barracuda)", re.I)
_LOWER_CASE = re.compile(MENTION.pattern)
DEVICE, BACKEND = "cuda", "nccl"
WHOLE_WORD = re.compile(r"(?<![\w./\\$-])(cuda|nccl)(?![\w/-]|\.\w)")
"""One of the two as a word of its own, and not as part of a name or a path."""
KEYED_DEVICE = re.compile(
    r"""(?:(?P<option>--[\w.-]+)[= ]+|(?<![\w-])(?P<key>\w+)["']?(?:=|: ?))"""
    r"""["']?(?P<word>cuda|nccl)(?![\w/-]|\.\w)"""
)
"""A device after its option or its key, within a command line or a piece of JSON."""
COMMAND = re.compile(r"(^|\s)(--?\w\S*[= ]|\S+=)(cuda|nccl)\b|^\s*(python3?|torchrun|bash) \S+\.")
_PLAIN_WORD = re.compile(r"(?<!\S)[^\W\d_]+[.,:;!?]*(?!\S)")
_PATH = re.compile(r"[^\s,=]*([/\\]|\.[a-z]\w{0,10}$)\S*")


def has_mention(text: str) -> bool:
    lowered = text.lower()  # far quicker than the pattern
    return any(word in lowered for word in _WORDS) and bool(_LOWER_CASE.search(lowered))


def find_offsets(text: str) -> list[int]:
    lowered = text.lower()
    is_aligned = len(lowered) == len(text)
    found = _LOWER_CASE.finditer(lowered) if is_aligned else MENTION.finditer(text)
    return [each.start() for each in found]


def find_first(text: str) -> re.Match[str] | None:
    return MENTION.search(text) if has_mention(text) else None


def is_prose(text: str) -> bool:
    """Is this written for people? No library takes a sentence for a device."""
    words = set(_PLAIN_WORD.findall(text)) - {"cpu", "cuda", "mps", "gloo", "nccl"}
    return bool(words) and " " in text and not COMMAND.search(text)


def is_path(text: str) -> bool:
    return bool(_PATH.fullmatch(text)) and not re.match(r"torch\.|.*\\[dws]", text)


def get_name_at(text: str, offset: int, joiners: str = "") -> str:
    """Return the name around a mention. It may hold `joiners` beside letters and digits."""
    before = re.findall(rf"[\w{joiners}]*\Z", text[max(0, offset - 80) : offset])[0]
    return before + re.findall(rf"\A[\w{joiners}]*", text[offset : offset + 80])[0]
