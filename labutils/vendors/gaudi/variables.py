"""The values of Gaudi's environment variables."""

import re

from labutils import variables
from labutils.errors import Unusable


def convert_to_module_ids(value: str) -> str | None:
    ids = variables.parse_visible_ids(value)
    return ",".join(map(str, ids)) if ids else None


def list_card_ids() -> list[str]:
    """Return this machine's module ids, which need not count from 0."""
    from labutils.system import children

    try:
        listed = children.run(["hl-smi", "-Q", "module_id", "-f", "csv,noheader"], timeout=60)
    except OSError as error:
        raise Unusable(f"Cannot ask hl-smi for the module ids: {error.strerror}.") from None
    return sorted(re.findall(r"^\s*(\d+)\s*$", listed.output, re.M), key=int)
