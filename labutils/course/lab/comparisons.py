"""Show how two runs' losses or weights differ, and stop the lesson if they differ too much."""

import msgspec
import numpy as np

from labutils.course import measurements, plots
from labutils.course.reader.workspace import Workspace
from labutils.course.runner import StepFailed
from labutils.errors import BadInput
from labutils.run import losses
from labutils.run.losses import Agreement, LossCurve
from labutils.system import files


class _SavedWeights(msgspec.Struct):
    weights: dict[str, list[float]]


def require_same_losses(run: LossCurve, reference: LossCurve, dtype: str) -> None:
    found = losses.compare(run, reference, dtype)
    losses.require_same_length(found)
    measurements.add(
        measurements.LossGap(dtype=dtype, gap=found.gap.largest, allowed=found.gap.allowed)
    )
    verdict = f"{found.gap} in {dtype}"
    if found.agreement is Agreement.FOLLOWS:
        print(f"{run.label} follows the reference on {reference.label}: {verdict}", flush=True)
    plots.plot_agreement(found)
    if found.agreement is Agreement.LEAVES:
        step = found.first_step_outside
        raise StepFailed(f"{run.label} leaves the reference at step {step}: {verdict}")


def require_same_weights(
    workspace: Workspace, name: str, reference: str, allowed: float, draw: bool
) -> None:
    ours = files.load(workspace.require_path(name), _SavedWeights).weights
    theirs = files.load(workspace.require_path(reference), _SavedWeights).weights
    if {k: len(v) for k, v in ours.items()} != {k: len(v) for k, v in theirs.items()}:
        raise BadInput(f"{name} and {reference} hold different models.")
    gaps = {key: np.abs(np.subtract(ours[key], theirs[key])).max() for key in ours}
    gaps = {key: np.inf if np.isnan(gap) else gap for key, gap in gaps.items()}
    largest = max(gaps.values())
    verdict = losses.describe_gap(largest, allowed)
    if largest <= allowed:
        print(f"{name} has the weights of {reference}: {verdict}", flush=True)
    if draw:
        plots.plot_weight_gaps(gaps, allowed)
    if largest > allowed:
        raise StepFailed(f"{name} has other weights than {reference}: {verdict}")
