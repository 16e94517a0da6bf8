"""Check each stack from the card to PyTorch, and say which layer is to blame."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from labutils import targets
from labutils.doctor import trial
from labutils.doctor.facts import DoctorFacts
from labutils.doctor.host import HostChecker, HostReport
from labutils.doctor.layers import CardState, Diagnosis, Fault, Health, Layer, LayerResult
from labutils.doctor.machine import Machine
from labutils.doctor.stack import StackChecker
from labutils.doctor.trial import TrialFailure, TrialResult, TrialStage
from labutils.explain.explanation import RuleMatch, explain_text
from labutils.explain.rules import Certainty, FamilyRule, Role, load_rules

Results = dict[Layer, LayerResult]
# The ids of the error rules for failures that the libraries themselves do not put into words.
_RULES = {TrialFailure.CRASH: "crashed", TrialFailure.UNAVAILABLE: "not-found-card"}


def _is_worth_trying(stack: StackChecker, is_required: bool) -> bool:
    # Another framework's import is slow, and every laptop would pay for it.
    is_wanted = stack.framework == "torch" or bool(stack.host.signs) or is_required
    return is_wanted and all(map(stack.machine.is_installed, {stack.framework, stack.package}))


def _try_stacks(
    stacks: list[StackChecker], machine: Machine, timeout: float | None
) -> dict[str, TrialResult]:
    """Start a child for each card. Those with no sign of one share a child, plugins last."""
    shared = [s.name for s in reversed(stacks) if s.framework == "torch" and not s.host.signs]
    shared.sort(key=lambda name: bool(targets.get(name).plugin))
    results = {}
    if shared:
        results = trial.run_trials(machine, shared, timeout or trial.NO_CARD_TIMEOUT_SECONDS)
    for stack in stacks:
        if stack.name not in results:
            results |= trial.run_trials(machine, [stack.name], timeout or trial.TIMEOUT_SECONDS)
    return results


def _find_cause(stack: StackChecker, result: TrialResult) -> tuple[RuleMatch | None, str | None]:
    """Return the best match in a failed trial's output, and what is known to fix the failure."""
    match = next((m for m in explain_text(result.output).matches if m.role.is_error), None)
    if result.failure is TrialFailure.SHIM:
        cards = map(targets.get, targets.REHEARSABLE)
        switches = [card.load_facts("doctor", DoctorFacts).shim for card in cards]
        return match, f"Unset {' and '.join(switches)}, or ask for the real device."
    if result.failure is TrialFailure.AUTOLOAD and not stack.card.plugin:
        return match, f"A plugin breaks the import. Repair it, or set {targets.AUTOLOAD}=0."
    is_precise = match and not isinstance(load_rules()[match.id], FamilyRule)
    if result.failure in _RULES and not is_precise:
        return None, load_rules()[_RULES[result.failure]].fix
    return match, match.fix if match else None


def _blame(
    stack: StackChecker, layers: Results, result: TrialResult, has_card: bool
) -> LayerResult:
    """Mark the layers that a failed computation points to, and return its own."""
    match, fix = _find_cause(stack, result)
    error = stack.machine.quote(result.error)
    if match and match.role is Role.CAUSE and match.line.text[:40] not in result.error:
        error = f"{error[:120]} ({stack.machine.quote(match.line.text)[:160]})"

    if result.stage in (TrialStage.FRAMEWORK, TrialStage.PLUGIN):
        was_autoloaded = result.failure is TrialFailure.AUTOLOAD and stack.card.plugin
        name, module = Layer.BUILD, stack.framework
        if result.stage is TrialStage.PLUGIN or was_autoloaded:
            name, module = Layer.PLUGIN, stack.package
        fix = fix or f"Run `python -X faulthandler -c 'import {module}'` to see where it stops."
        if layers[name].status is not Health.FAILED:
            layers[name] = LayerResult(Health.FAILED, f"loading {module} fails: {error}", fix)
        return LayerResult(Health.FAILED, error, fix)
    if not has_card and result.failure is not TrialFailure.SHIM:
        return LayerResult(Health.ABSENT, error)

    fix = fix or "Run your script, and give its whole output to `labutils explain`."
    if has_card and not _find_failed(layers):
        visibility = layers.get(Layer.VISIBILITY)
        places = match.places if match and match.certainty is not Certainty.GUESS else ()
        named = [Layer(place) for place in places if place.is_layer]
        if len(named) == 1 and named[0] in layers:
            layers[named[0]] = LayerResult(Health.FAILED, error, fix)
        elif result.stage is TrialStage.COUNT and visibility:
            if visibility.status is Health.WARNING and visibility.fault is not Fault.CUDA_VARIABLE:
                layers[Layer.VISIBILITY] = replace(visibility, status=Health.FAILED)
    return LayerResult(Health.FAILED, error, fix)


def _find_failed(layers: Results) -> set[Layer]:
    return {name for name, layer in layers.items() if layer.status is Health.FAILED}


def _demote_to_warnings(layers: Results, names: set[Layer]) -> None:
    for name in names:
        layers[name] = replace(layers[name], status=Health.WARNING)


def _is_busy(stack: StackChecker, result: TrialResult | None, failed: set[Layer]) -> bool:
    # A Gaudi that was not passed into a container fails in the same words as a busy one.
    if stack.host.is_busy and not failed & {Layer.DRIVER, Layer.NODES, Layer.CONTAINER}:
        return True
    if result is None or not any(sign in result.output for sign in stack.card.busy_signs):
        return False
    return result.stage is TrialStage.COMPUTE or failed <= {Layer.TOOL}


def _conclude(stack: StackChecker, result: TrialResult | None) -> Diagnosis:
    layers = stack.host.layers | stack.check()
    signs = list(stack.host.signs)
    if result and result.stage is TrialStage.COMPUTE:
        if stack.framework != "torch":
            layers[Layer.PLUGIN] = LayerResult(Health.OK, "it loads")
        elif result.failure is not TrialFailure.SHIM:
            signs.append(f"torch.{stack.name} counts one")
    has_card, failed = bool(signs) or stack.name == "cpu", _find_failed(layers)
    state = CardState.ABSENT
    if has_card:
        state = CardState.BUSY if _is_busy(stack, result, failed) else CardState.BROKEN

    if result is None:
        packages = [layers[name] for name in (Layer.BUILD, Layer.PLUGIN) if name in layers]
        missing = next((layer.detail for layer in packages if layer.fix and has_card), None)
        computation = LayerResult(Health.ABSENT, f"not tried: {missing or 'there is no card'}")
    elif result.cards:
        state = CardState.USABLE
        _demote_to_warnings(layers, failed)  # the card computes, so no layer has failed
        detail = f"{result.cards} x {stack.machine.quote(result.device)}"
        computation = LayerResult(Health.OK, detail)
    elif state is CardState.BUSY:
        if result.stage is TrialStage.COMPUTE:
            _demote_to_warnings(layers, failed - {Layer.TOOL})
        tool, error = stack.card.status_tool, stack.machine.quote(result.error)
        fix = f"Shut down the kernel, job or container that uses the card. `{tool}` may list it."
        computation = LayerResult(Health.FAILED, error, fix)
    else:
        computation = _blame(stack, layers, result, has_card)
    layers[Layer.COMPUTATION] = computation
    results = [replace(layer, name=name) for name, layer in layers.items()]
    cards = result.cards if result else 0
    outcome = computation.detail if result else missing
    return Diagnosis(stack.name, stack.title, state, results, cards, signs, outcome)


def diagnose(
    machine: Machine,
    names: Iterable[str] = targets.STACKS,
    *,
    required: Collection[str] = (),
    timeout: float | None = None,
) -> dict[str, Diagnosis]:
    """`required` stacks are tried even where that is slow and there is no sign of a card."""
    hosts = {"cpu": HostReport()}
    stacks = []
    for entry in (targets.STACKS[name] for name in names):
        if entry.card not in hosts:
            hosts[entry.card] = HostChecker(machine, targets.get(entry.card)).check()
        checker = entry.load_code("doctor").CHECKER if entry.folder else StackChecker
        stacks.append(checker(entry, machine, hosts[entry.card]))
    tried = [stack for stack in stacks if _is_worth_trying(stack, stack.name in required)]
    results = _try_stacks(tried, machine, timeout)
    return {stack.name: _conclude(stack, results.get(stack.name)) for stack in stacks}
