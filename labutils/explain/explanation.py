"""Find the first real error in a log, and say what is known to cause it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from labutils.errors import BadInput
from labutils.explain.context import choose_contexts, fit_rule
from labutils.explain.operators import describe_operator
from labutils.explain.phrases import Phrase
from labutils.explain.rules import Certainty, FamilyRule, Place, Role, load_rules
from labutils.explain.search import LogLine, Occurrence, split_windows
from labutils.system import paste
from labutils.system.text import wrap

_DETAIL_LINES = 40
"""Vendors print a vague error first, and the one that says why up to this much lower."""
_MESSAGE_LINES = 3
"""The length of one error of a vendor's, at most."""
_TIERS = {Role.CAUSE: 0, Role.VAGUE: 0, Role.FOLLOW_ON: 1, Role.WARNING: 2}
_LABELS = {
    Certainty.GUESS: "A guess",
    Certainty.LIKELY: "Likely cause",
    Certainty.ESTABLISHED: "Cause",
}
_CAVEATS = {Role.FOLLOW_ON: "; may result from another error", Role.WARNING: "; only a warning"}
_PLACES = {
    Place.MACHINE: "the machine and its installed software",
    Place.SCRIPT: "the script and the job's settings",
}


@dataclass(frozen=True)
class RuleMatch:
    id: str
    kind: str
    cause: str
    check: str
    fix: str
    source: str
    established: bool
    """True only where the message settles the cause, and the source shows that the fix works."""
    certainty: Certainty
    role: Role
    places: tuple[Place, ...]
    layer: Place | None
    """The first of `places` that is one of the doctor's layers."""
    line: LogLine


@dataclass(frozen=True)
class Explanation:
    matches: list[RuleMatch]
    first_error: LogLine | None
    """The first error that does not follow from another, whether or not a rule knows it."""
    raised_in: str | None = None
    """The installed package that raised it, where a traceback shows that."""

    @property
    def places(self) -> list[Place]:
        """Where the best match puts the fault, the most likely place first."""
        if not self.matches or not self.matches[0].role.is_error:
            return [Place.UNKNOWN]
        best, *others = self.matches
        if best.places != (Place.SCRIPT,):
            return list(best.places)
        # A broken machine can make a correct script fail.
        return list(dict.fromkeys([Place.SCRIPT, *(x.layer for x in others if x.layer)]))


def _count_lines_between(one: Occurrence, other: Occurrence) -> int:
    return abs(one.line.number - other.line.number)


def _make_sort_key(one: Occurrence, everything: list[Occurrence]) -> tuple[int, ...]:
    # A code that names a cause outranks a guess from the words near it.
    is_outranked = (one.is_guess and not one.code) and any(
        _count_lines_between(one, other) <= _DETAIL_LINES
        for other in everything
        if other.code and other.role is Role.CAUSE
    )
    is_deferred = one.role is Role.VAGUE or is_outranked
    line, offset = one.line.number, one.offset_bytes
    if is_deferred:  # of two vague errors, the one that settles something comes first
        line += _DETAIL_LINES if one.is_guess else _DETAIL_LINES // 2
        offset = 0
    ties = is_deferred, one.is_guess, one.rule.last_resort, one.code is None, offset
    # Ranks share a log, so a follow-on can be printed before its cause: its place says nothing.
    return _TIERS[one.role], line, *ties


def _supersedes(other: Occurrence, one: Occurrence) -> bool:
    """Whether `other` says more about the same error."""
    rule, distance = one.rule, _count_lines_between(one, other)
    if isinstance(other.rule, FamilyRule):
        ids = list(load_rules())
        is_earlier = ids.index(other.rule.id) < ids.index(rule.id)
        return isinstance(rule, FamilyRule) and distance == 0 and is_earlier
    if isinstance(rule, FamilyRule):
        # A family may read the words on a line of which a last resort knows only the vendor.
        reads_more = other.rule.last_resort and not rule.raised_in and distance == 0
        return other.role.is_error and not reads_more
    if rule.role is Role.VAGUE and other.rule.role is Role.CAUSE and distance == 0:
        return True
    if other.role is Role.WARNING:
        return False
    if rule.id in other.rule.refines and distance <= _MESSAGE_LINES:
        return True
    if rule.last_resort and rule.stack is None:
        return other.role is Role.CAUSE and distance <= _DETAIL_LINES
    if other.rule.stack != rule.stack:
        return False
    settles_more = one.role is Role.VAGUE and one.is_guess and not other.is_guess
    if settles_more and distance <= _MESSAGE_LINES:
        return True
    return rule.last_resort and distance <= _DETAIL_LINES


def _describe_cause(found: Occurrence) -> str:
    rule, sentences = found.rule, []
    if code := found.code:
        meaning = code.table.rules[rule.id][code.number]
        sentences.append(f"{code.table.title} {code.number} means that {meaning}.")
    family = rule if isinstance(rule, FamilyRule) else None
    if family and family.quotes and (quoted := re.search(family.quotes, found.line.text)):
        sentences.append(f"The message names {quoted[0]}.")
    sentences.append(rule.cause)
    if rule.reads_operator and rule.stack:
        sentences += describe_operator(rule.stack, found.line.text, found.nearby)
    if family and family.raised_in and found.package:
        sentences.append(f"It was raised in {found.package}.")
    return " ".join(sentences)


def _make_match(found: Occurrence) -> RuleMatch:
    rule = found.rule
    certainty = found.certainty if found.role is rule.role else Certainty.GUESS
    if certainty is Certainty.ESTABLISHED and rule.fix != load_rules()[rule.id].fix:
        certainty = Certainty.LIKELY  # the proof is for the fix that a context replaced
    return RuleMatch(
        id=rule.id,
        kind=rule.kind,
        cause=_describe_cause(found),
        check=rule.check,
        fix=rule.fix,
        source=f"{rule.source}; {found.code.table.source}" if found.code else rule.source,
        established=certainty is Certainty.ESTABLISHED,
        certainty=certainty,
        role=found.role,
        places=rule.places,
        layer=next((place for place in rule.places if place.is_layer), None),
        line=found.line,
    )


def explain_log(pieces: Iterable[bytes], name: str = "The text") -> Explanation:
    by_id: dict[str, Occurrence] = {}
    signs: set[Phrase] = set()
    exception, is_empty = None, True
    for window in split_windows(pieces):
        is_empty = is_empty and not window.text.strip()
        for rule in load_rules().values():
            known = by_id.get(rule.id)
            if known is None or known.role is not rule.role:  # so far only in a warning
                new = window.find_first(rule)
                if new and (known is None or new.role is rule.role):
                    by_id[rule.id] = new
        signs |= window.find_signs(signs)
        exception = exception or window.find_exception()
    if is_empty:
        raise BadInput(f"{name} is empty. Errors go to standard error: add 2>&1 to keep them.")

    shown = choose_contexts(signs)
    fitted = (fit_rule(rule, shown) for rule in load_rules().values() if rule.id in by_id)
    found = [replace(by_id[rule.id], rule=rule) for rule in fitted if rule]
    if all(one.role is not Role.CAUSE for one in found):
        found = [replace(x, role=x.rule.role) if x.rule.even_as_warning else x for x in found]
    kept = [x for x in found if not any(_supersedes(y, x) for y in found if y is not x)]
    kept.sort(key=lambda one: _make_sort_key(one, found))

    errors = [(one.line, one.package) for one in kept if one.role.is_error]
    if exception:
        errors.append(exception)
    first = min(errors, key=lambda error: error[0].number, default=(None, None))
    return Explanation([_make_match(one) for one in kept], *first)


def explain_text(text: str) -> Explanation:
    """Like `explain_log`, but an empty text is no error."""
    is_empty = not text.strip(" \t\r\n\0")
    return Explanation([], None) if is_empty else explain_log(paste.stream_text(text))


def _format_place(line: LogLine) -> str:
    return f"line {line.number}" + ("" if line.rank is None else f", rank {line.rank}")


def _describe_places(found: Explanation) -> str:
    if Place.UNKNOWN in found.places:
        return "unknown. The text does not show whether the machine or the script is at fault."
    names = ", or ".join(_PLACES.get(place, f"the {place} layer") for place in found.places)
    is_guess = found.matches[0].certainty is Certainty.GUESS
    return f"perhaps {names}." if is_guess else f"{names}."


def format_explanation(found: Explanation, most: int | None = 3, more: str = "--all") -> str:
    lines = []
    if first := found.first_error:
        lines += [f"First error ({_format_place(first)}):", *wrap("  ", first.text)]
        if found.raised_in:
            lines.append(f"  It was raised in {found.raised_in}.")
        if found.matches and not any(match.role.is_error for match in found.matches):
            lines += wrap("", "No rule knows that error. The matches below are not its cause.")
    lines += wrap("Where to look: ", _describe_places(found))
    if not found.matches:
        lines += wrap("", "No known cause matches. `labutils doctor` checks this machine.")
    for number, match in enumerate(found.matches[:most], 1):
        place = _format_place(match.line) + _CAVEATS.get(match.role, "")
        lines += ["", *wrap(f"{number}. ", f"{_LABELS[match.certainty]} ({place}): {match.cause}")]
        if not first or match.line.number != first.number:
            lines += wrap("   Seen:   ", match.line.text)
        for label, text in (("Check", match.check), ("Fix", match.fix), ("Source", match.source)):
            lines += wrap(f"   {label + ':':8}", text)
    if most and len(found.matches) > most:
        rest = len(found.matches) - most
        lines += ["", f"Less likely causes: {rest} more. Use {more} to see them."]
    return "\n".join(lines).strip("\n")
