"""Whether any run reached a finding. A run may start in another folder, and lines may move."""

import enum
import re
from collections import defaultdict
from collections.abc import Callable, Sequence

from labutils.plan.jobs import is_program
from labutils.porting.stored import StoredFinding, StoredPlace
from labutils.run.reach import Reach
from labutils.run.stored import StoredReach, StoredRun

Found = StoredFinding | StoredReach


class Evidence(enum.IntEnum):
    """Of several runs, the one with the lowest value counts."""

    REACHED = enum.auto()
    GUARDED = enum.auto()
    LINE_NOT_RUN = enum.auto()
    CHANGED = enum.auto()
    UNCLEAR = enum.auto()
    FILE_NOT_RUN = enum.auto()
    NO_RUN = enum.auto()
    NOT_PYTHON = enum.auto()


def locate(found: Found) -> StoredPlace:
    return StoredPlace(found.path, found.line, found.cell)


def _may_be_same_file(first: str, second: str) -> bool:
    """One path ends with the other. A leading `..`, or the scrubber's `...`, says nothing."""
    first, second = ("/" + re.sub(r"^(\.*/)+", "", path) for path in (first, second))
    return first.endswith(second) or second.endswith(first)


def _list_places(findings: Sequence[Found]) -> list[StoredPlace]:
    return sorted(set(map(locate, findings)), key=lambda at: (at.cell or 0, at.line or 0))


class _Matcher:
    """Pairs a scan's findings with a run's, by the file's name, the rule and the line's text."""

    def __init__(self, findings: Sequence[Found], run: StoredRun, scrub: Callable[[str], str]):
        self._run, self._scrub = run, scrub
        self._scanned_paths = {found.path for found in findings}
        self._ours: dict[tuple[str, str], list[Found]] = defaultdict(list)
        self._theirs: dict[tuple[str, str], list[StoredReach]] = defaultdict(list)
        for found in findings:
            self._ours[self._make_key(found)].append(found)
        for entry in run.scan:
            self._theirs[self._make_key(entry)].append(entry)

    def _make_key(self, found: Found) -> tuple[str, str]:
        return found.rule, self._scrub(found.code)  # a report holds only scrubbed code

    def _has_file_run(self, path: str) -> bool:
        files_run = self._run.files_run or []
        others = (ran for ran in files_run if ran not in self._scanned_paths)
        return path in files_run or any(_may_be_same_file(ran, path) for ran in others)

    def weigh(self, found: Found) -> Evidence:
        if self._run.files_run is None:
            return Evidence.UNCLEAR
        key = self._make_key(found)
        theirs = [one for one in self._theirs[key] if _may_be_same_file(one.path, found.path)]
        if not theirs:
            return Evidence.CHANGED if self._has_file_run(found.path) else Evidence.FILE_NOT_RUN
        ours = [one for one in self._ours[key] if _may_be_same_file(one.path, theirs[0].path)]
        # Equal lines are paired in order, which needs one file on each side and as many in both.
        our_places, their_places = _list_places(ours), _list_places(theirs)
        is_one_file = len({one.path for one in ours}) == len({one.path for one in theirs}) == 1
        if not is_one_file or len(our_places) != len(their_places):
            return Evidence.UNCLEAR
        place = their_places[our_places.index(locate(found))]
        entry = next(one for one in theirs if locate(one) == place)
        if entry.state is not Reach.NOT_REACHED:
            return Evidence.REACHED
        return Evidence.GUARDED if entry.guarded else Evidence.LINE_NOT_RUN


def weigh_findings(
    findings: Sequence[Found], runs: Sequence[StoredRun], scrub: Callable[[str], str]
) -> list[tuple[Found, Evidence]]:
    matchers = [_Matcher(findings, run, scrub) for run in runs]

    def weigh(found: Found) -> Evidence:
        if not is_program(found.path):
            return Evidence.NOT_PYTHON
        return min((matcher.weigh(found) for matcher in matchers), default=Evidence.NO_RUN)

    return [(found, weigh(found)) for found in findings]
