"""The operator and the dtype that a message names, looked up in the vendor's lists."""

import re
from functools import cache

from labutils import targets
from labutils.explain.rules import ErrorTable, OperatorSpelling
from labutils.rehearsal import operator_table
from labutils.rehearsal.schemas import OperatorFacts


@cache
def _index_operators(target: str) -> dict[str, str]:
    """Key PyTorch's operators by their letters alone, since vendors divide the words otherwise."""
    names = targets.get(target).load_unchecked_facts("operators", OperatorFacts)["operators"]
    # The shortest comes last, and stays.
    return {name.replace("_", ""): name for name in sorted(names, key=len, reverse=True)}


def _find_torch_name(target: str, spelling: OperatorSpelling, name: str) -> str | None:
    """Drop the words that a vendor adds to a name, one at a time, until PyTorch's is left."""
    known = _index_operators(target) | spelling.other_names
    while True:
        if found := known.get(name.replace("_", "").lower()):
            return found
        name, count = re.subn(spelling.additions, "", name, count=1)
        if not count:
            return None


def describe_operator(target: str, line: str, nearby: str) -> list[str]:
    """Return sentences about the call that failed. The line counts before the text near it."""
    spelling = targets.get(target).load_facts("errors", ErrorTable).operators
    assert spelling is not None
    call = re.search(spelling.call, line) or re.search(spelling.call, nearby)
    if call is None:
        return []
    spelt = re.search(spelling.dtype, line) or re.search(spelling.dtype, nearby)
    dtype = spelling.dtypes.get(spelt[1].lower()) if spelt else None
    on = f", on {dtype}" if dtype else ""
    name = _find_torch_name(target, spelling, call["name"])
    if name is None:
        return [f"The call is {call['call']}{on}.", spelling.unlisted]

    sentences = [f"The call is {call['call']}, which is PyTorch's {name}{on}."]
    support = operator_table.look_up(target, name, dtype)
    if support.status not in ("kernel", "composite", "unknown"):
        sentences.append(support.reason)
    elif dtype in support.dtypes:
        sentences.append(
            f"{support.release} lists {dtype} for it, so the cause may be an older card or "
            "release, or another argument."
        )
    elif support.dtypes:
        sentences.append(f"For it, {support.release} lists {', '.join(support.dtypes)}.")
    return sentences
