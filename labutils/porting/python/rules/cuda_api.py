"""`torch.cuda`, name by name, `torch.accelerator`, and `torch.backends`."""

import ast
import re
from collections.abc import Collection

from labutils import targets
from labutils.porting.catalogue import REVIEW, SAFE, CallDifference, Level, has_name, overlay
from labutils.porting.destination import ANYDEVICE
from labutils.porting.finding import Finding
from labutils.porting.python import editing
from labutils.porting.python.checker import Checker
from labutils.porting.python.module import Module, Reference
from labutils.porting.python.nodes import called_name, get_keyword, get_string, last_name
from labutils.porting.python.rules import signatures
from labutils.porting.python.rules.signatures import ArgumentChanges
from labutils.porting.spans import Edit

_NAME = re.compile(r"torch\.(\w+)(?:\.(?:memory|random|streams|graphs)(?=\.))?(?:\.(\w+))?")
_DTYPES = {
    "Float": "float32",
    "Half": "float16",
    "BFloat16": "bfloat16",
    "Long": "int64",
    "Int": "int32",
    "Short": "int16",
    "Char": "int8",
    "Byte": "uint8",
    "Bool": "bool",
}
_IN_ANYDEVICE = ("is_available", "device_count", "set_device", "synchronize", "empty_cache")
# Without CUDA, these do nothing or answer with nothing. The others raise.
_SILENT = set(
    "is_available device_count empty_cache get_arch_list get_rng_state_all is_bf16_supported "
    "is_initialized manual_seed manual_seed_all max_memory_allocated max_memory_cached "
    "max_memory_reserved memory_allocated memory_cached memory_reserved memory_stats seed "
    "seed_all set_rng_state set_rng_state_all OutOfMemoryError".split()
)


def _check_capability(checker: Checker, node: ast.expr) -> None:
    """`[0] >= 8` nearly always asks for bfloat16 or TF32. Any other use is manual."""
    module = checker.module
    test = next((n for n in module.ancestors(node) if isinstance(n, ast.Compare)), None)
    asks = test and re.search(r"\)\s*(\[0\]\s*(>= ?8|> ?7)|>= ?\(8, ?0\))$", module.code(test))
    if test and asks and module.start(test) == module.start(node):
        purpose = module.code(module.statement(test))
        if re.search("(?i)bf16|bfloat16|tf32", purpose) and not re.search("(?i)flash", purpose):
            edits = checker.substitute(test, checker.spell_runtime("is_bf16_supported()"))
            checker.fix(test, "capability", REVIEW, edits)
            return
    checker.report(node, "capability")


def _list_properties(module: Module, call: ast.Call | None) -> set[str]:
    """List the fields that the code reads of this call's result."""
    outer = module.parent[call] if call else None
    holder = last_name(outer.targets[0]) if isinstance(outer, ast.Assign) else ""
    readers = [outer, *(module.parent[node] for node in module.find_named(holder))]
    return {node.attr for node in readers if isinstance(node, ast.Attribute)}


def _check_properties(checker: Checker, node: ast.expr, is_ported: bool) -> None:
    module, call = checker.module, checker.module.get_call(node)
    outer = module.parent[call] if call else None
    new = {"total_memory": "mem_get_info()[1]", "name": "get_device_name()"}.get(last_name(outer))
    if not call or not _list_properties(module, call) <= {"name", "total_memory"}:
        checker.report(node, "device-properties")
    elif checker.portable:
        checker.rewrite(node, "device-properties", REVIEW, f"{ANYDEVICE}.get_device_properties")
    elif checker.to.facts.properties:
        _check_name(checker, node, "get_device_properties", is_ported)
    elif outer and new:
        checker.rewrite(outer, "device-properties", REVIEW, checker.spell_runtime(new))
        checker.clear(node)
    else:
        checker.report(node, "device-properties")


def _is_reported_as_cudas(module: Module, node: ast.expr) -> bool:
    """As in `print("CUDA available:", torch.cuda.is_available())`, which is right as it is."""
    statement, call = module.statement(node), module.get_call(node)
    is_shown = call and isinstance(module.parent[call], (ast.FormattedValue, ast.Call))
    is_printed = called_name(getattr(statement, "value", None)) in ("print", "info")
    return bool(is_shown and is_printed) and "CUDA" in module.code(statement)


def _check_tensor_type(checker: Checker, node: ast.expr, name: str) -> None:
    module = checker.module
    outer, call = module.parent[node], module.get_call(node)
    dtype = _DTYPES.get(name.removesuffix("Tensor"))
    taker = outer.func if isinstance(outer, ast.Call) and outer.args == [node] else None
    is_tested = called_name(outer) == "isinstance"
    if dtype is None:
        checker.report(node, "float64").silent_override = False
    elif isinstance(taker, ast.Attribute) and taker.attr == "type":
        new = f"{checker.spell_device(node)}, {module.torch}.{dtype}"
        edits = [checker.rename(taker, "to"), checker.replace(node, new)]
        checker.fix(node, "tensor-type", SAFE, edits)
    elif call and not get_keyword(call, "device"):
        moved = checker.append(call, f".to({checker.spell_device(node)})")
        edits = [checker.replace(node, f"{module.torch}.{name}"), moved]
        checker.fix(node, "tensor-type", REVIEW, edits)
    elif checker.to.cards_without("tensor_types") or is_tested or "default" in last_name(taker):
        checker.report(node, "tensor-type").silent_override = is_tested
    else:
        checker.rewrite(node, "tensor-type", REVIEW, checker.spell_runtime(name))


def _check_nvtx(checker: Checker, reference: Reference) -> None:
    node, name = reference.node, reference.name.removeprefix("torch.cuda.nvtx.")
    call = reference.call
    if name == "range" and call and len(call.args) == 1 and not call.keywords:
        new = f"{checker.module.torch}.profiler.record_function"
        checker.fix(node, "nvtx", REVIEW, checker.substitute(node, new))
    elif not checker.portable and name in checker.to.facts.marks:
        new = f"{checker.to.facts.marker}.{name}"
        changes = signatures.match(checker, call, "{card}." + new)
        checker.fix(node, "nvtx", REVIEW, signatures.make_edits(checker, node, new, changes))
    elif call and name in ("mark", "range_push", "range_pop"):
        checker.remove(call, "nvtx", REVIEW)
    else:
        checker.report(node, "nvtx")


def _check_name(checker: Checker, node: ast.expr, name: str, is_ported: bool) -> Finding | None:
    """Check a name of `torch.cuda`, or of the card's own module, against the vendors' tables."""
    if checker.portable and name == "is_available" and _is_reported_as_cudas(checker.module, node):
        checker.clear(node)
        return None
    if checker.portable and name in _IN_ANYDEVICE:
        rule = "availability-test" if name == "is_available" else "cuda-call"
        new = f"{ANYDEVICE}.{name}"
        return checker.rewrite(node, rule, SAFE, new, name=name, remedy=f"Write {new}.")
    call, cards = checker.module.get_call(node), checker.to.card_names
    rows = {card: f.calls[name] for card, f in checker.to.facts_by_card.items() if name in f.calls}
    row = overlay(CallDifference(), *rows.values())
    new = row.rename or name
    elsewhere = [card for card in cards if not has_name(card, new)]
    lacking = [card for card in elsewhere if not has_name(card, new, ".memory")]
    if elsewhere and not lacking:  # as `_record_memory_history`
        new = f"memory.{new}"
    on, names = lacking or list(rows), {"name": name, "new": new}
    if row.remove and row.fix and call and (lacking or not is_ported):
        return checker.remove(call, row.remove, row.fix, on, note=row.note, **names)
    if lacking:
        return checker.report(node, "cuda-call-without-twin", on=on, note=row.note, **names)
    if (row.manual or row.remove) and not is_ported:
        note = row.note or "Do not call it on this card."
        return checker.report(node, "cuda-call-differs", on=on, note=note, **names)

    changes = signatures.match(checker, call, "{card}." + new, [c for c in rows if rows[c].drops])
    edits = signatures.make_edits(checker, node, new, changes)
    if edits is None:
        note = f"It does not take {signatures.get_refused(changes) or 'such arguments'}."
        return checker.report(node, "cuda-call-differs", on=on, note=note, **names)
    if is_ported and len(edits) == 1:  # its arguments fit
        return None
    rule, level, note = _classify_call(name, row, changes.values())
    return checker.fix(node, rule, level, edits, on, note=note, **names)


def _classify_call(
    name: str, row: CallDifference, changes: Collection[ArgumentChanges]
) -> tuple[str, Level, str]:
    """Choose the rule, the level and the note for a call that can be fixed."""
    if name == "is_available":
        return "availability-test", SAFE, ""
    if any(change.index for change in changes):
        return "cuda-call-differs", REVIEW, f"A process has one card, number 0. {row.note}"
    if row.fix is REVIEW or any(change.dropped for change in changes):
        note = row.note or "Pass only the arguments that the card's version takes."
        return "cuda-call-differs", row.fix or SAFE, note
    return "cuda-call", SAFE, ""


def _check_whole_module(checker: Checker, node: ast.expr) -> None:
    """`torch.cuda` itself. We must see which of its names are used, to vouch for them."""
    module, outer = checker.module, checker.module.parent[node]
    holder = last_name(outer.targets[0]) if isinstance(outer, ast.Assign) else ""
    # The uses of an alias are found one by one.
    is_alias = any(binding.statement is outer for binding in module.bindings.get(holder, ()))
    if is_alias or called_name(outer) == "hasattr":
        checker.rewrite(node, "cuda-module", REVIEW, checker.spell_runtime())
    else:
        checker.report(node, "cuda-module")


def _check_dynamic_module(checker: Checker, call: ast.Call) -> None:
    """`getattr(torch, kind)` or `torch.get_device_module()`: check the names taken from it."""
    module, outer = checker.module, checker.module.parent[call]
    holder = last_name(outer.targets[0]) if isinstance(outer, ast.Assign) else None
    for node in module.find(ast.Attribute):
        if node.value is not call and last_name(node.value) != holder:
            continue
        name = node.attr
        changes = signatures.match(checker, module.get_call(node), "{card}." + name)
        lacking = [card for card in checker.to.card_names if not has_name(card, name)]
        if lacking and any(has_name(card, name) for card in targets.REHEARSABLE):
            checker.report(node, "cuda-call-without-twin", on=lacking, name=name, note="")
        elif refused := signatures.get_refused(changes):
            note = f"It does not take {refused}."
            checker.report(node, "cuda-call-differs", name=name, note=note)


def _check_runtime(checker: Checker, reference: Reference, match: re.Match[str]) -> None:
    """Check a use of `torch.cuda`, or of the card's own module in code that is already ported."""
    name, is_ported, to = match[2], match[1] != "cuda", checker.to
    node = reference.get_prefix_node(match[0])
    call = checker.module.get_call(node)
    if name == "get_device_capability":
        _check_capability(checker, node)
    elif name == "get_device_properties":
        _check_properties(checker, node, is_ported)
    elif is_ported:
        if name in to.facts.calls or (call and has_name(to.card.name, name)):
            _check_name(checker, node, name, is_ported)
    elif name is None:
        _check_whole_module(checker, node)
    elif name == "nvtx":
        _check_nvtx(checker, reference)
    elif re.fullmatch(r"[A-Z]\w+Tensor", name):
        _check_tensor_type(checker, node, name)
    elif name == "OutOfMemoryError" and not to.cards_without("out_of_memory"):
        new, note = f"{checker.module.torch}.OutOfMemoryError", "Use the class in torch itself."
        finding = checker.rewrite(node, "cuda-call-differs", SAFE, new, name=name, note=note)
        finding.silent_override = True
    elif name != "amp" and (found := _check_name(checker, node, name, is_ported)):
        found.silent_override = name in _SILENT  # precision.py has `amp`


def _check_accelerator(checker: Checker, reference: Reference) -> None:
    """The calls of `torch.accelerator` about memory, where the card's allocator lacks them."""
    node, call, name = reference.node, reference.call, reference.name.rpartition(".")[2]
    rule, cards = "accelerator-memory", checker.to.cards_without("accelerator_memory")
    if not cards or not call or not re.search("memory|cache", name):
        return
    has_counterpart = all(has_name(card, name) for card in checker.to.card_names)
    if name == "empty_cache" and checker.portable:
        checker.rewrite(node, rule, REVIEW, f"{ANYDEVICE}.empty_cache", cards, name=name)
    elif name == "empty_cache":
        checker.remove(call, rule, SAFE, cards, name=name)
    elif has_counterpart and name != "memory_stats" and not call.args:
        checker.rewrite(node, rule, REVIEW, checker.spell_runtime(name), cards, name=name)
    else:
        checker.report(node, rule, on=cards, name=name)


def _fix_determinism(checker: Checker, node: ast.expr, statement: ast.Assign) -> None:
    """Turn determinism on, and never off or down where the project asks for it in torch's way."""
    module, torch = checker.module, checker.module.torch
    turn_on = f"{torch}.use_deterministic_algorithms(True, warn_only=True)"
    value = module.code(statement.value)
    is_simple = isinstance(statement.value, (ast.Name, ast.Attribute, ast.Constant, ast.UnaryOp))
    tests = [] if value == "True" else [value if is_simple else f"({value})"]
    if checker.portable:
        tests.insert(0, f"{ANYDEVICE}.CARD != {module.quote('cuda', node)}")
    if checker.context.any_file_has("use_deterministic_algorithms"):
        tests.append(f"not {torch}.are_deterministic_algorithms_enabled()")
    block = editing.get_block(module, statement)
    if checker.portable and any("use_deterministic_algorithms(" in module.code(s) for s in block):
        return checker.clear(node)  # the author, or an earlier port, has added the rest
    if (tests and not editing.is_on_own_lines(module, statement)) or "cuda" in value.lower():
        checker.report(node, "determinism")
        return
    new = f"if {' and '.join(tests)}:{editing.make_indent(module, statement)}" if tests else ""
    if checker.portable:
        end = editing.find_line_break(module, statement)
        edit = Edit(end, end, editing.make_indent(module, statement, 0) + new + turn_on)
    else:
        edit = checker.replace(statement, new + turn_on)
    checker.fix(node, "determinism", REVIEW, [edit])


def _check_backend(checker: Checker, reference: Reference) -> None:
    module, node = checker.module, reference.node
    outer, name = module.parent[node], reference.name.removeprefix("torch.backends.")
    value = outer.value if getattr(outer, "targets", None) == [node] else None
    new = None if checker.portable else checker.to.facts.switches.get(name)
    call = reference.call
    if new:
        checker.rewrite(node, "tf32", REVIEW, checker.spell_runtime(new), new=new)
    elif name == "cudnn.deterministic" and value and getattr(value, "value", None) is not False:
        _fix_determinism(checker, node, outer)
    elif name.count(".") == 0 and isinstance(outer, ast.Assign):
        checker.clear(node)  # an alias, whose uses are found one by one
    elif not call and (checker.portable if value else name != "cudnn.enabled"):
        checker.clear(node)  # a switch can be set and read on any build, and the card ignores it
    elif name == "cudnn.flags" and call and "deterministic" not in module.code(call):
        checker.clear(node)  # the same switches, for a block
    elif checker.portable and call and checker.module.find_lone_statement(call):
        checker.clear(node)
    else:
        checker.remove(call or node, "cuda-switch", SAFE, name=reference.name)


def _check_version(checker: Checker, reference: Reference) -> None:
    module, outer = checker.module, checker.module.parent[reference.node]
    if module.find_fstring(reference.node) or called_name(outer) == "print":
        return checker.clear(reference.node)  # it is only shown
    # It is None, which can be tested, but not ordered, parsed or taken apart.
    orders = isinstance(outer, ast.Compare) and re.search("[<>]", module.code(outer))
    is_parsed = reference.name.count(".") > 2 or isinstance(outer, (ast.Call, ast.Subscript))
    checker.report(reference.node, "cuda-version").silent_override = not (orders or is_parsed)


def check(checker: Checker) -> None:
    spellings = ("cuda",) if checker.portable else ("cuda", checker.to.card.name)
    for reference in checker.references:
        name, outer = reference.name, checker.module.parent[reference.node]
        match = _NAME.match(name)
        if match and match[1] in spellings:
            _check_runtime(checker, reference, match)
        elif name.startswith("torch.accelerator."):
            _check_accelerator(checker, reference)
        elif re.match(r"torch\.backends\.(cuda|cudnn)\b", name):
            _check_backend(checker, reference)
        elif re.match(r"torch\.(version\.cuda|has_cuda|has_cudnn)\b", name):
            _check_version(checker, reference)
        elif name.startswith("torch._C._cuda"):
            checker.report(reference.node, "cuda-call-without-twin", name=name, note="")
        elif name == "torch.get_device_module" and isinstance(outer, ast.Call):
            _check_dynamic_module(checker, outer)
        elif name == "torch" and called_name(outer) == "getattr":
            if len(outer.args) > 1 and get_string(outer.args[1]) in (None, "cuda"):
                _check_dynamic_module(checker, outer)
