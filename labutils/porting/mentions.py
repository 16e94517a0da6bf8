"""Where a text names CUDA, and whether that text is prose, a path or a name."""

import re

_WORDS = ("cuda", "nccl", "cudnn", "cublas", "nvidia", "nvcc")
MENTION = re.compile("(?<!barra)(?:" + "|".join(_WORDS) + ")", re.I)
_LOWER_CASE = re.compile(MENTION.pattern)
DEVICE, BACKEND = "cuda", "nccl"
WHOLE_WORD = re.compile(r"(?<![\w./\\$-])(cuda|nccl)(?![\w/-]|\.\w)")
"""One of the two as a word of its own, and not as part of a name or a path."""
_PLAIN_WORD = re.compile(r"(?<!\S)[^\W\d_]+[.,:;!?]*(?!\S)")
_PATH = re.compile(r"[^\s,=]*([/\\]|\.[a-z]\w{0,10}$)\S*")


def has_mention(text: str) -> bool:
    lowered = text.lower()  # far quicker than the pattern
    return any(word in lowered for word in _WORDS) and bool(_LOWER_CASE.search(lowered))


def may_hold_a_value(text: str) -> bool:
    """Is there a mention to follow? One on a line of comment is none, nor is the company's name."""
    if not has_mention(text):
        return False
    lines = (line for line in text.lower().splitlines() if not line.lstrip().startswith("#"))
    return has_mention(re.sub(r"nvidia(?<!\wnvidia)(?!\w|-smi)", "", "\n".join(lines)))


def is_prose(text: str) -> bool:
    """Is this written for people? No library takes a sentence for a device."""
    if not text.isascii():
        return True
    words = set(_PLAIN_WORD.findall(text)) - {"cpu", "cuda", "mps", "gloo", "nccl"}
    return bool(words) and " " in text and not re.search(r"(^|\s)--?\w.*[= ](cuda|nccl)\b", text)


def is_path(text: str) -> bool:
    return bool(_PATH.fullmatch(text)) and not re.match(r"torch\.|.*\\[dws]", text)


def get_name_at(text: str, offset: int, joiners: str = "") -> str:
    """Return the name around a mention. It may hold `joiners` beside letters and digits."""
    before = re.findall(rf"[\w{joiners}]*\Z", text[max(0, offset - 80) : offset])[0]
    return before + re.findall(rf"\A[\w{joiners}]*", text[offset : offset + 80])[0]
