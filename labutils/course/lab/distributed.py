"""Cards and rank tables, for lesson 07."""

import os
from typing import Any

from labutils import variables
from labutils.course.runner import StepFailed
from labutils.errors import Unusable
from labutils.targets import Mode, Target
from labutils.vendors.ascend import rank_table


def select_card(target: Target, mode: Mode, number: int) -> str:
    """Return the `NAME=value` that leaves just that card visible."""
    if target.pci_vendor is None:
        return ""
    counterpart = variables.find_counterpart(variables.VISIBLE, target.name)
    name = counterpart.name if counterpart else variables.VISIBLE
    if mode is Mode.REHEARSAL:
        return f"{name}={number}"
    if given := os.environ.get(name):  # the reader may have been given part of the machine
        ids = [part.strip() for part in given.split(",")]
    elif list_ids := getattr(target.load_code("variables"), "list_card_ids", None):
        ids = list_ids()
    else:
        return f"{name}={number}"
    if number >= len(ids):
        raise Unusable(f"There is no card {number}: {name} can choose from {ids}.")
    return f"{name}={ids[number]}"


def require_valid_rank_table(table: Any) -> None:
    if found := rank_table.find_problems(table):
        raise StepFailed(" ".join(found))
    ranks = sum(len(server["device"]) for server in table["server_list"])
    print(f"A valid rank table: {ranks} ranks on {table['server_count']} server(s).")
