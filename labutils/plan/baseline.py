"""Tell the findings of a scan that an earlier one had from those that are new."""

import os
from collections import Counter
from collections.abc import Hashable
from pathlib import PurePath

from labutils.errors import BadInput
from labutils.porting.stored import StoredFinding, StoredScan


class Baseline:
    """A finding is known by its file, its rule, its level and its code, and not by its line."""

    def __init__(self, earlier: StoredScan, now: StoredScan) -> None:
        if earlier.target != now.target:
            raise BadInput(
                f"The baseline is a scan for {earlier.target}, and not for {now.target}."
            )
        self._earlier, self._now = earlier, now
        self._are_relative = len(earlier.paths) == len(now.paths) == 1

    def _get_path(self, path: str, scan: StoredScan) -> PurePath:
        """A scan of one folder gives the same paths from wherever it was started."""
        if self._are_relative and PurePath(path) != PurePath(scan.paths[0]):
            return PurePath(os.path.relpath(path, scan.paths[0]))
        return PurePath(PurePath(path).name if self._are_relative else path)

    def _make_key(self, finding: StoredFinding, scan: StoredScan) -> Hashable:
        code = "".join(finding.code.split())
        return self._get_path(finding.path, scan), finding.rule, finding.fix, code

    def list_new_findings(self) -> list[StoredFinding]:
        known = Counter(self._make_key(found, self._earlier) for found in self._earlier.findings)
        new = []
        for finding in self._now.findings:
            key = self._make_key(finding, self._now)
            known[key] -= 1
            if known[key] < 0:
                new.append(finding)
        return new

    def has_new_errors(self) -> bool:
        known = {self._get_path(error.path, self._earlier) for error in self._earlier.errors}
        return any(self._get_path(error.path, self._now) not in known for error in self._now.errors)
