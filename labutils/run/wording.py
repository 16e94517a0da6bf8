"""The sentences for a verdict's reasons. An unknown says what would settle it."""

from labutils.porting.catalogue import WAIVABLE_IN_A_RUN
from labutils.run.comparison import Comparison, Outcome
from labutils.run.findings import RunFinding
from labutils.run.gaps import Gap, Part
from labutils.run.reach import Reach
from labutils.run.reasons import Reason, ReasonKind
from labutils.run.verdict import Judgement
from labutils.system.text import format_count

_SENTENCES = {
    ReasonKind.FAILED: "The run failed: {error}",
    ReasonKind.WORKER_FAILED: "A process or thread of the run failed: {error}",
    ReasonKind.ERROR_LOGGED: "The script caught and logged an error: {error}",
    ReasonKind.ERROR_CAUGHT: (
        "{location}: This `except` caught an error while the model's work was in progress. Raise "
        "the error again, so that you can see it."
    ),
    ReasonKind.BAD_STATUS: (
        "The script ended with exit status {status}. Look for the reason in its output."
    ),
    ReasonKind.EARLY_EXIT: (
        "The script ended early, and never reached {location}. If it needs something that is "
        "missing, provide it. If it should end early, use --steps to stop it before that point."
    ),
    ReasonKind.CRASHED: (
        "The run crashed with signal {status}. Run it with PYTHONFAULTHANDLER=1 to see where."
    ),
    ReasonKind.KILLED: (
        "The run was killed, perhaps because this computer ran out of memory. Try a smaller model "
        "or batch."
    ),
    ReasonKind.SIGNALLED: (
        "A signal stopped the run, after {steps}. To stop a run on purpose, use --steps."
    ),
    ReasonKind.FILES_PROTECTED: "The run was stopped to protect your files: {error}",
    ReasonKind.REHEARSAL_LIMIT: (
        "The rehearsal could not continue, so only a real card can test this code: {error}"
    ),
    ReasonKind.MACHINE_LACKS: (
        "The script needs something that is missing on this computer. That says nothing about the "
        "card. Provide it, or skip that line when it is missing, and run again: {error}"
    ),
    ReasonKind.TRITON_MISSING: (
        "The script imports Triton, which is not installed. That says nothing about the card. For "
        "a rehearsal, run `pip install triton`. On a card, install its vendor's version instead: "
        "{error}"
    ),
    ReasonKind.PROBE_FAILED: "One of our measurements failed. Please report this to us: {error}",
    ReasonKind.RUN_FINDING: "{finding}",
    ReasonKind.NOT_REACHED: (
        "{location}: {rule}: The run did not reach this line, which would raise an error. Fix the "
        "line, make a run reach it, or ignore the finding with `# labutils: ignore[{rule}]`."
    ),
    ReasonKind.TRAINED: "It took {steps} and ran to its end. The weights stayed finite.",
    ReasonKind.TRAINED_UNTIL_STOPPED: (
        "It took {steps}, and the weights stayed finite. Then it was stopped, so the rest of the "
        "script was not tested."
    ),
    ReasonKind.RANKS_BEHIND: "Rank {ranks_behind} took no optimizer step on {target}.",
    ReasonKind.STOPPED_BEFORE_STEP: (
        "It was stopped before its first step. Give it more time, or less data."
    ),
    ReasonKind.NO_GRADIENTS: (
        "The optimizer took a step, but none of its weights had a gradient on {target}. Check that "
        "backward() runs first, and that the optimizer has the weights of the model that ran."
    ),
    ReasonKind.NO_STEP: (
        "It made an optimizer, but took no step on {target}. If it uses a gradient scaler or "
        "gradient accumulation, give it more batches, because both can skip the first steps. If it "
        "only evaluates a model, do not use --steps."
    ),
    ReasonKind.COMPUTED: "It computed on {target} and ran to its end, using no PyTorch optimizer.",
    ReasonKind.STOPPED_BEFORE_END: (
        "It was stopped before it took a step or ended. Give it more time, or less data."
    ),
    ReasonKind.NOT_WATCHED: (
        "No model or optimizer was seen on {target}. Outside a rehearsal, only the calls of an "
        "nn.Module and the steps of an optimizer are measured."
    ),
    ReasonKind.NOTHING_COMPUTED: (
        "It made or moved tensors on {target}, but computed nothing there."
    ),
    ReasonKind.MODEL_NOT_RUN: "It built a model, but no model ran on {target}.",
    ReasonKind.NOT_COMPARED: "Its numbers were not compared with those of the original script.",
    ReasonKind.UNFINISHED: (
        "The run has not ended, or the labutils command that started it was killed."
    ),
    ReasonKind.NOT_RUN: "This version has not been run. Run the cell with rehearse().",
}
_OUTCOMES = {
    Outcome.AGREES: "It agrees with {original} in {agreed}, within the tolerances for {dtype}.",
    Outcome.DRIFTS_LATE: (
        "It agrees with {original} in {agreed}, within the tolerances for {dtype}. After that the "
        "difference grows, but slowly enough for rounding to explain it."
    ),
    Outcome.DIFFERS: "{place} differs from {original}, first in {gap}.",
    Outcome.ENDS_SOONER: (
        "It agrees with {original} in {agreed}. But then it ended, and the original continued. If "
        "you intend that, give both runs the same --steps."
    ),
    Outcome.OTHER_RANDOM_NUMBERS: (
        "{place} differs from {original}, first in {gap}. But the two runs used different random "
        "numbers, so the port may still be correct. In both scripts, set the same seed, turn "
        "dropout off, and generate the same random numbers on the CPU. Then record both runs "
        "again."
    ),
    Outcome.OTHER_STEPS_SKIPPED: (
        "{place} differs from {original}, first in {gap}. But a gradient scaler had skipped "
        "different steps in the two runs, so the port may still be correct. Record both runs in "
        "float32."
    ),
    Outcome.MAY_BE_ROUNDING: (
        "{place} differs from {original}, first in {gap}. Rounding can cause a difference of this "
        "size, so the port may still be correct. Record both runs in float32, with TF32 off and a "
        "lower learning rate."
    ),
    Outcome.OTHER_RANKS: (
        "It ran a model in {our_ranks}, but {original} ran one in {their_ranks}. Record both runs "
        "with the same number of ranks."
    ),
    Outcome.NOTHING_TO_COMPARE: (
        "It has no optimizer step and no model call that can be compared with {original}. Give "
        "both scripts the same options, and let both run longer."
    ),
}


def describe_finding(finding: RunFinding) -> str:
    return f"{finding.location}: {finding.kind}: {finding.message}"


def _describe_gap(gap: Gap) -> str:
    name = f"the optimizer's {gap.setting}" if gap.part is Part.SETTINGS else f"the {gap.part}"
    if gap.is_of_norm and gap.values:
        text = "{}: its norm is about {:.3g} in this run, and {:.3g} in the original"
        return text.format(name, *gap.values)
    if gap.values:
        ours, theirs = (f"{v:.7g}" if isinstance(v, float) else v for v in gap.values)
        return f"{name}: {ours} in this run, and {theirs} in the original"
    if gap.size == float("inf"):
        return f"{name}: it has a NaN or an Inf in only one of the two runs"
    size = f"the difference is about {gap.size:.2g} of its norm"
    return f"{name}: {size}, and the limit is {gap.allowed:g}"


def describe_comparison(found: Comparison) -> str:
    port, original = found.port, found.original
    counts = [(found.steps, "step"), (found.calls, "model output")]
    place = f"Step {found.steps + 1}"
    if found.is_in_call:
        after = f", after step {found.steps}," if found.steps else ""
        place = f"Call {found.calls + 1} of the model{after}"
    return _OUTCOMES[found.outcome].format(
        agreed=" and ".join(format_count(*count) for count in counts if count[0]) or "no step",
        dtype=found.dtype,
        gap=found.gap and _describe_gap(found.gap),
        original=f"the original on {original.target} ({original.mode})",
        our_ranks=format_count(len(port.traces), "rank"),
        place=f"{place} on rank {found.rank}" if len(port.traces) > 1 else place,
        their_ranks=len(original.traces),
    )


def _suggest_gpu(found: Comparison) -> str:
    is_given = found.gap and found.gap.part in (Part.INPUT, Part.FIRST_WEIGHTS)
    if found.outcome is Outcome.DIFFERS and is_given and found.original.target == "cpu":
        return " If the original uses different settings when it has a GPU, record it on a GPU."
    return ""


def describe_coverage(judged: Judgement) -> str:
    record, (ran, total) = judged.record, judged.code.count_statements()
    files = format_count(len(judged.code.list_paths()), "file")
    sentences = [f"It ran {ran:,} of the {total:,} statements in {files} of yours."]
    if record.model_work:
        sentences.append(f"{record.device_share:.0%} of the model's work was on {record.target}.")
    reaches = [one.reach for one in judged.scanned]
    if cleared := reaches.count(Reach.CLEARED):
        sentences.append(f"{format_count(cleared, 'finding')} of the scan ran and did no harm.")
    if missed := reaches.count(Reach.NOT_REACHED):
        sentences.append(f"It did not reach {format_count(missed, 'finding')} of the scan.")
    return " ".join(sentences)


def describe_reason(reason: Reason, judged: Judgement) -> str:
    if reason.kind is ReasonKind.COVERED:
        return describe_coverage(judged)
    if reason.kind is ReasonKind.COMPARED and judged.comparison:
        return describe_comparison(judged.comparison) + _suggest_gpu(judged.comparison)
    record, found = judged.record, reason.scan_finding
    by_rank = record.steps_by_rank
    steps = f"{format_count(record.steps, 'optimizer step')} on {record.target}"
    sentence = _SENTENCES[reason.kind].format(
        error=f"{reason.error} (at {reason.location})" if reason.location else reason.error,
        finding=reason.run_finding and describe_finding(reason.run_finding),
        location=reason.location,
        ranks_behind=", ".join(str(rank) for rank in sorted(by_rank) if not by_rank[rank]),
        rule=found and found.rule,
        status=abs(record.status),
        steps=f"{steps} on each of {len(by_rank)} ranks" if len(by_rank) > 1 else steps,
        target=record.target,
    )
    if reason.run_finding and reason.run_finding.kind in WAIVABLE_IN_A_RUN and not found:
        comment = f"`# labutils: ignore[{reason.run_finding.kind}]`"
        sentence += f" If you intend this, add {comment} to that line."
    if found and reason.kind is ReasonKind.NOT_REACHED:
        sentence += f" {found.message}"
    return f"{sentence} Remedy: {found.remedy}" if found and found.remedy else sentence


def describe_reasons(judged: Judgement) -> list[str]:
    return list(dict.fromkeys(describe_reason(reason, judged) for reason in judged.reasons))
