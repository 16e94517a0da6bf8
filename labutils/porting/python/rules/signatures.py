"""Check a call against the real signature of the card's counterpart, from the vendor's api.json."""

import ast
import re
from dataclasses import dataclass, field

from labutils.porting.catalogue import load_api
from labutils.porting.collector import Cards
from labutils.porting.destination import ANYDEVICE
from labutils.porting.python.checker import Checker, Edits
from labutils.porting.python.module import Module
from labutils.porting.python.nodes import (
    Node,
    called_name,
    has_keyword_splat,
    is_plain_call,
    last_name,
)
from labutils.porting.python.rules.indices import is_index
from labutils.porting.spans import Edit


@dataclass
class ArgumentChanges:
    """How the arguments of one call must change for one card."""

    dropped: list[Node] = field(default_factory=list)
    renamed: dict[ast.keyword, str] = field(default_factory=dict)
    index: ast.expr | None = None
    """The number of a card, where a process has only one."""
    refused: str = ""
    """An argument that the counterpart lacks, and that cannot be left out."""


_ByCard = dict[str, ArgumentChanges]


def _may_be_another_card(module: Module, value: ast.expr) -> bool:
    if isinstance(value, ast.Constant):
        return type(value.value) is int and value.value > 0
    if isinstance(value, ast.JoinedStr) or module.code(value).startswith(f"{ANYDEVICE}."):
        return False
    is_named = re.fullmatch(r"(?i)(\w+_)?(d|dev|device)", called_name(value) or last_name(value))
    return is_index(module, value) or not is_named


def _match_card(
    checker: Checker, call: ast.Call, card: str, name: str, may_drop: bool
) -> ArgumentChanges:
    facts, changes = checker.to.facts_by_card[card], ArgumentChanges()
    text = load_api(card).parameters.get(name, facts.signatures.get(name))
    if text is None:
        return changes
    parameters = text.split(", ") if text else []
    if not is_plain_call(call) or has_keyword_splat(call):
        return ArgumentChanges(refused="arguments that we cannot see" if may_drop else "")
    values = dict(zip(parameters, call.args, strict=False))
    extra: list[Node] = [] if "*args" in parameters else [*call.args[len(parameters) :]]
    for given in call.keywords:
        if given.arg in parameters:
            values[given.arg] = given.value
        elif (other := facts.keywords.get(str(given.arg))) in parameters:
            changes.renamed[given] = other
        elif not parameters or not parameters[-1].startswith("**"):
            extra.append(given)
    if extra and not may_drop:
        changes.refused = getattr(extra[0], "arg", None) or "so many arguments"
    else:
        changes.dropped = extra
    device = None if facts.indexed else values.get("device")
    if device and _may_be_another_card(checker.module, device):
        changes.index = device
    return changes


def match(checker: Checker, call: ast.Call | None, name: str, may_drop: Cards = ()) -> _ByCard:
    """`name` is the counterpart's within the plugin, with `{card}` for the card's name.

    The cards in `may_drop` can do without what it lacks. If we lack its signature, anything fits.
    """
    names = {card: name.format(card=card) for card in checker.to.card_names}
    return {c: _match_card(checker, call, c, names[c], c in may_drop) for c in names if call}


def get_refused(changes: _ByCard) -> str:
    return next((change.refused for change in changes.values() if change.refused), "")


def make_edits(checker: Checker, node: ast.expr, new: str, changes: _ByCard) -> Edits:
    """Put the counterpart `new` in place of a name, and make its call fit each of these cards."""
    module, edits = checker.module, [checker.replace(node, checker.spell_runtime(new))]
    if not (call := module.get_call(node)):
        return edits
    for card, change in changes.items():
        are_keywords = all(isinstance(given, ast.keyword) for given in change.dropped)
        if change.refused or (checker.portable and not are_keywords):
            return None
        edits += checker.drop_arguments(call, change.dropped, [card]) if change.dropped else []
        for given, name in change.renamed.items():
            start = module.start(given)
            if not checker.portable:
                edits.append(Edit(start, start + len(str(given.arg)), name))
            elif not call.args and given is call.keywords[0]:  # by position, it suits all
                edits.append(Edit(start, module.text.index("=", start) + 1, ""))
            else:
                return None
        if change.index:
            edits += checker.make_index_zero(change.index)
    return edits
