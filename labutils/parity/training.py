"""Judge two backward passes, and two optimizers."""

import itertools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch

from labutils.errors import BadInput
from labutils.parity import causes, pairing, values
from labutils.parity.outputs import Judge, listed
from labutils.parity.recording import Side, gist
from labutils.parity.records import CUSTOM, Call, Weight, joined, trained, weights_of
from labutils.parity.result import Finding, Row
from labutils.parity.rounding import HALVES, Check

Verdict = tuple[list[Row], Finding | None]
_FACTORS = (1.0, 0.5, -0.75)
"""Each step's gradient is the first one times this, so that momentum and the betas all tell."""
_LEAST_STEP_TOLERANCE = 1e-4
_NO_GRADIENT = 1e-6
"""About where Adam's epsilon takes over, which the frameworks add at different places."""


def take_steps(
    side: Side, make: Callable[..., Any], gradients: Mapping[str, torch.Tensor], count: int
) -> list[dict[str, torch.Tensor]]:
    """How far each weight has moved after each step."""
    weights = trained(side.layers)

    def now() -> list[torch.Tensor]:
        return [values.flat(values.on_host(weight.tensor)).clone() for weight in weights]

    steps, start = [], now()
    with side.borrowed():
        try:
            optimizer = make([weight.tensor for weight in weights])
            for factor in itertools.islice(itertools.cycle(_FACTORS), count):
                given = [gradients.get(weight.name) for weight in weights]
                side.step(optimizer, [None if g is None else g * factor for g in given])
                moves = zip(weights, start, now(), strict=True)
                steps.append({weight.name: after - before for weight, before, after in moves})
        except Exception as error:
            raise BadInput(f"The optimizer for {side.framework} failed. {gist(error)}") from error
    return steps


def learners(judge: Judge) -> Iterator[tuple[Weight, Weight]]:
    """Twins of which either side trains, under the names that their gradients have, in the order
    that the forward pass first meets them."""
    first: dict[int, Weight] = {}
    for weight in weights_of(judge.ours.layers + judge.theirs.layers)[::-1]:
        first[id(weight.tensor)] = weight
    pairs = {
        (first[id(a.tensor)], first[id(b.tensor)]): None
        for a, b in judge.weights.pairs
        if a.shape == b.shape and "trained" in (a.use, b.use)
    }
    order = {call: place for place, call in enumerate(judge.ours.calls)}
    yield from sorted(pairs, key=lambda pair: order[_owner(judge, pair[0])])


def _owner(judge: Judge, weight: Weight) -> Call:
    name = weight.layer
    while name not in judge.first_calls:
        name = name.rpartition(".")[0]
    return judge.first_calls[name]


def _row(judge: Judge, weight: Weight, what: str, check: Check) -> Row:
    owner = _owner(judge, weight)
    part = what.format(weight.name.removeprefix(f"{owner.layer.name}."))
    return judge.row_of(owner, part, weight.shape, weight.shape, check, check.ok)


def _suspects(judge: Judge, value: values.Value, call: Call) -> list[Call]:
    """The modules that may have spoilt the gradient of the call's value, likeliest first."""
    takers = judge.takers[value]
    outer = next((c for c in call.ancestors() if value not in c.outputs.values()), None)
    outer = outer or judge.ours.calls[-1]
    paired = [c for c in (*takers, outer) if c in judge.pairs and judge.pairs[c].layer.code]
    changed = [c for c in paired if c.layer.code not in ("", judge.pairs[c].layer.code)]
    custom = [c for c in takers if c.layer.family == CUSTOM]
    weightless = [c for c in takers if c.leaf and not c.layer.weights]
    first = [*changed, *custom, *weightless, outer][0]
    return [first, *(c for c in takers if c.parent is first.parent and c is not first)]


def _where_it_parted(judge: Judge, owner: Call, least: float) -> list[Call]:
    """The module whose backward pass first goes wrong, and any that share its input."""
    made: dict[values.Value, tuple[values.Value, Call]] = {}  # each where it first appears
    for call in filter(judge.agrees, judge.ours.calls):
        twin = judge.pairs[call]
        taken = pairing.inputs(call, twin) if call.leaf else None
        given = [(a, b) for _, a, b in pairing.parts(call, twin) if a and b]
        for ours, theirs in (taken or [])[:1] + given[:1]:
            made.setdefault(ours, (theirs, call))
    later = set(judge.ours.calls[judge.ours.calls.index(owner) :])
    for ours, (theirs, call) in reversed(made.items()):
        if call not in later or (call is owner and ours in call.inputs.values()):
            break
        a, b = (v.data * 0 if v.gradient is None else v.gradient for v in (ours, theirs))
        check = judge.allowance.of_tensors(a, b, ours.gradient_noise)
        # Pooling may hand a tie's gradient to either input, and does no harm by it.
        pooled = any("MaxPool" in taker.layer.group for taker in judge.takers[ours])
        if not check.ok and least < check.error and a.shape == b.shape and not pooled:
            return _suspects(judge, ours, call)
    return [owner]


def of_gradients(judge: Judge) -> Verdict:
    ours, theirs = judge.ours.gradients or {}, judge.theirs.gradients or {}
    rows, root = [], judge.ours.calls[-1]
    if (a := judge.ours.loss) and (b := judge.theirs.loss):
        check = judge.allowance.of_values(a, b, floor=0 if judge.given else 0.1)
        shapes = tuple(a.data.shape), tuple(b.data.shape)
        rows.append(judge.row_of(root, "loss", *shapes, check, check.ok))
        if not check.ok:
            cause = "The outputs agree, so the loss functions differ. Look at their reduction. "
            cause += causes.of_numbers(a.data, b.data) or ""
            return rows, Finding("", root.layer.kind, rows[0], cause.strip())

    # A gradient that should be zero, like that of a bias before BatchNorm, is all rounding.
    floor = 1e-2 * max(map(values.peak, ours.values()), default=0.0)
    if not floor and not any(map(values.peak, theirs.values())):
        raise BadInput("No weight has a gradient other than zero, so none can be compared.")
    finding = None
    for mine, twin in reversed(list(learners(judge))):
        x, y = (g.get(w.name, torch.zeros(w.shape)) for g, w in ((ours, mine), (theirs, twin)))
        if judge.allowance.arithmetic in HALVES:  # there, that floor would hide small gradients
            is_bias = mine.name.endswith("bias")
            floor = values.peak(ours.get(joined(mine.layer, "weight"), x)) if is_bias else 0
        noise = judge.ours.weight_noise.get(mine.name, {})
        check = judge.allowance.of_tensors(x, y, noise, floor)
        rows.append(row := _row(judge, mine, "gradient of {}", check))
        if row.ok or finding:
            continue
        culprit = _owner(judge, mine)
        if (mine.use == "trained") != (twin.use == "trained"):
            who = "reference" if mine.use == "trained" else "candidate"
            cause = f"Only the {who} trains {mine.name}. Look at requires_grad."
        else:
            culprit, *others = _where_it_parted(judge, culprit, row.error / 100)
            cause = "The outputs agree, but the backward pass does not: look for a detach, a "
            cause += "custom gradient, or weights that only one side ties. "
            if others:
                names = listed([call.layer.name for call in others])
                cause += f"The same input also goes to {names}, so the fault may be there. "
            cause += causes.of_numbers(x, y) or ""
        finding = Finding(culprit.layer.name, culprit.layer.kind, row, cause.strip())
    if not any(row.part != "loss" for row in rows):
        raise BadInput("No weight has a twin, so no gradient can be compared. Give `names`.")
    return rows, finding


def notes(judge: Judge) -> list[str]:
    paired = {weight for pair in learners(judge) for weight in pair}
    both = trained(judge.ours.layers) + trained(judge.theirs.layers)
    alone = [weight.name for weight in both if weight not in paired]
    return [f"No twin, so no gradient or step was compared: {listed(alone)}."] if alone else []


def _of_step(
    x: torch.Tensor,
    y: torch.Tensor,
    start: torch.Tensor,
    step: int,
    name: str,
    rewrite: dict[str, Any],
) -> str:
    """`x` and `y` are the moves of one weight, whose values were `start`."""
    if x.isfinite().all() != y.isfinite().all():
        return (
            f"The {'candidate' if x.isfinite().all() else 'reference'}'s step gives NaN or Inf. "
            "Adam does that to float16 weights, where its epsilon is zero. Keep them in float32."
        )
    extra, start = (y - x).double(), start.double()
    decay = float(extra @ start / (start @ start)) if start.any() else 0.0
    if (extra - decay * start).norm() < 0.2 * extra.norm():
        cause = f"The candidate's weight decay is {'weaker' if decay > 0 else 'stronger'} here."
        if decay > 0 and name.endswith(tuple(rewrite.get("undecayed", ()))):
            return f"{cause} {rewrite['undecayed_note']}"
        return f"{cause} Check `weight_decay`, and whether one side exempts some weights from it."
    ratio = float((y / x)[x != 0].median()) if x.any() else 0.0
    if not y.any():
        return "The candidate's optimizer does not change this weight at all."
    if step == 1 and 2.8 < max(ratio, 1 / (ratio or 1)) < 3.3:
        return (
            f"The candidate's first step is {ratio:.2f} times as long, which is Adam with and "
            f"without bias correction. {rewrite.get('no_bias_correction', '')}"
        ).strip()
    if step > 1:
        return "The first step agrees, so look at the momentum, the betas or the schedule."
    return (
        f"The candidate's step is typically {ratio:.3g} times the reference's. "
        "Look at the learning rate, the weight decay and epsilon."
    )


def of_steps(judge: Judge) -> Verdict:
    """Both optimizers were given the reference's gradients, so only their own rules can differ."""
    tolerance = judge.allowance.tolerance
    rows, failures = [], []
    for mine, twin in learners(judge):
        if not mine.use == twin.use == "trained":
            continue
        start = values.flat(values.on_host(mine.tensor))
        gradient = values.flat((judge.ours.gradients or {}).get(mine.name, start * 0)).abs()
        loose = torch.where(gradient > 0, (_NO_GRADIENT / gradient).clamp(max=1), 0)
        spacing = max(values.spacing(weight.tensor) for weight in (mine, twin))
        allowed = tolerance if judge.given else max(tolerance, _LEAST_STEP_TOLERANCE, 3 * spacing)
        reach, row = torch.zeros_like(start), None
        for step, (a, b) in enumerate(zip(judge.ours.steps, judge.theirs.steps, strict=True), 1):
            x, y = a[mine.name], b[twin.name]
            reach = torch.maximum(reach, torch.maximum(x.abs(), y.abs()))
            slack = reach * loose + 2 * step * spacing * (start.abs() + reach)
            excess = ((x - y).abs() - slack).clamp(min=0)[reach != 0].nan_to_num(torch.inf)
            # A wrong rule moves most elements. A few are always where Adam's sign is in doubt.
            typical = float(excess.kthvalue(len(excess) * 3 // 4 + 1)[0]) if len(excess) else 0.0
            check = Check(typical, typical / (values.peak(reach) or 1), allowed)
            row = _row(judge, mine, f"{{}} after step {step}", check)
            if not row.ok:
                cause = _of_step(x, y, start, step, twin.name, judge.rewrite)
                finding = Finding(row.name, row.kind, row, cause, "The optimizers differ")
                failures.append((step, finding))
                break
        rows += [row] if row else []
    if not any(move.any() for move in judge.ours.steps[-1].values()):
        raise BadInput("The reference's optimizer moved no weight, so there is no step to compare.")
    return rows, min(failures, key=lambda failure: failure[0])[1] if failures else None
