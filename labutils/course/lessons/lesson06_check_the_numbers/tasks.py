"""The task of lesson 06: find the one fault in a port that trains well."""

from types import ModuleType
from typing import TYPE_CHECKING

from labutils import parity
from labutils.course.checks.result import CheckResult, Grade, Wrong, catch_wrong
from labutils.course.checks.task import Task
from labutils.course.checks.variants import apply_patch
from labutils.course.lessons.lesson06_check_the_numbers import LESSON

if TYPE_CHECKING:
    from labutils.parity.result import Comparison

_BATCH = slice(100, 164)


@catch_wrong
def judge_fix(result: "Comparison", as_given: "Comparison | None", evidence: str) -> CheckResult:
    """Judge the port's comparison with the original. `as_given` is the untouched port's."""
    if result.ok:
        return CheckResult(Grade.RIGHT, evidence)
    if as_given is not None and str(result) != str(as_given):
        raise Wrong(
            f"Your edit changed the result, but the port still differs.\n{result}", "edited"
        )
    raise Wrong(
        "The port does not train as the original does. Find out where with parity.compare.",
        "method",
    )


class FindTheFault(Task):
    lesson = LESSON
    name = "find_the_fault"
    file_pattern = "port_{case}.py"
    solution_file = "solution/port.py"
    cases = 6
    support_files = ("reference.py",)
    instruction = "It has one fault. Find it, mend it, save with Ctrl+S, and run the check."

    def read_start(self) -> str:
        fault = (self.lesson.files / f"faults/{self.case}.patch").read_text()
        return apply_patch(self.read_solution(), fault)

    def attempt(self) -> CheckResult:
        reference, as_given = self.load("reference.py", original=True), None
        with self.catch_readers_errors():
            result = self._compare(reference, self.load())
        if not result.ok and self.is_edited():
            as_given = self._compare(reference, self.load(self.give_untouched_copy()))
        evidence = (
            f"On {self.target} ({self.mode}), its outputs, loss, gradients and steps "
            f"all agree with the original's. This was case {self.case} of {self.cases}."
        )
        return judge_fix(result, as_given, evidence)

    def _compare(self, reference: ModuleType, port: ModuleType) -> "Comparison":
        """Compare on weights and a batch that the lesson does not use."""
        import torch

        if missing := [name for name in ("Model", "loss", "optimizer") if not hasattr(port, name)]:
            raise Wrong(f"{self.file} no longer has `{missing[0]}`, which the check calls.")
        original, candidate = reference.build(seed=1), port.Model()
        if type(candidate).__module__ != port.__name__:
            raise Wrong(f"That Model is not defined in {self.file}. Mend the port's own code.")
        for norm in (original.norm1, original.norm2):
            torch.nn.init.normal_(norm.weight, 1, 0.2)  # ones would hide a scale that is unused
        parity.copy_weights(original, candidate)
        device = self.runner.load_torch_device()
        images, labels = reference.IMAGES[_BATCH], reference.LABELS[_BATCH]
        # An error is best shown with the reader's line, which a plain run gives.
        port.loss(candidate.to(device)(images.to(device)), labels.to(device))
        return parity.compare(
            original,
            candidate,
            images,
            loss=(lambda y: reference.loss(y, labels), lambda y: port.loss(y, labels.to(device))),
            optimizer=(reference.optimizer, port.optimizer),
        )


CHECKS = [FindTheFault]
