"""`torch.distributed`, `torch.compile` and the profiler."""

import ast
import re

from labutils.porting.catalogue import REVIEW, SAFE
from labutils.porting.destination import ANYDEVICE
from labutils.porting.python import editing
from labutils.porting.python.checker import Checker, Edits
from labutils.porting.python.module import Reference
from labutils.porting.python.nodes import (
    get_keyword,
    get_string,
    has_keyword_splat,
    is_plain_call,
    last_name,
)
from labutils.porting.python.rules import signatures

_COMPILE_KEYWORDS = {"fullgraph", "dynamic", "backend", "mode", "options", "disable"}
_PROFILER = re.compile(
    r"torch\.profiler\.(profile|schedule|tensorboard_trace_handler|ProfilerActivity)\b"
)


def _check_card_numbers(checker: Checker, node: ast.expr, call: ast.Call, name: str) -> None:
    """Arguments that number a rank's card, where a process has only one."""
    module, cards = checker.module, checker.to.cards_without("indexed")
    named = [k for k in call.keywords if k.arg in ("device_ids", "output_device", "device_id")]
    ids = [given for given in named if module.code(given.value) != "None"]
    key = "device_ids" if name in ("DistributedDataParallel", "barrier") else "device_id"
    is_spread = has_keyword_splat(call) and f"{ANYDEVICE}.except_on" not in module.code(call)
    is_hidden = is_spread and re.search(rf"""["']{key}["']|dict\([^)]*\b{key}=""", module.text)
    if cards and (is_hidden or (name == "DistributedDataParallel" and call.args[1:])):
        checker.report(node, "device-ids", on=cards).silent_override = key == "device_ids"
    elif cards and ids:
        edits = checker.drop_arguments(call, ids, cards)
        checker.fix(node, "device-ids", SAFE, edits, cards).silent_override = key == "device_ids"


def _check_distributed(checker: Checker, reference: Reference) -> None:
    module, node, call = checker.module, reference.node, reference.call
    name = reference.name.rpartition(".")[2]
    if reference.name.endswith("Backend.NCCL"):
        checker.rewrite(node, "nccl", SAFE, checker.spell_backend(node))
    elif name == "is_nccl_available" and checker.portable:
        new = f"{ANYDEVICE}.is_backend_available"
        checker.rewrite(node, "nccl", SAFE, new).silent_override = True
    elif name == "is_nccl_available" and call and isinstance(node, ast.Attribute):
        edits = editing.edit_arguments(module, call, first=checker.spell_backend(node))
        edits.insert(0, checker.rename(node, "is_backend_available"))
        checker.fix(node, "nccl", SAFE, edits).silent_override = True
    elif "nccl" in reference.name.lower():
        checker.report(node, "nccl")
    elif call and is_plain_call(call):
        is_named = call.args or any(given.arg in ("backend", None) for given in call.keywords)
        cards = checker.to.cards_without("indexed")
        if name == "init_process_group" and not is_named and cards:
            backend = checker.spell_backend(node)
            if checker.portable:  # with no name, CUDA's group serves CPU tensors too
                backend = f"None if {checker.spell_cuda_test(node)} else {backend}"
            edits = editing.edit_arguments(module, call, first=backend)
            checker.fix(node, "unnamed-backend", SAFE, edits, on=cards)
        if name in ("DistributedDataParallel", "barrier", "init_process_group", "new_group"):
            _check_card_numbers(checker, node, call, name)


def _edit_compile_call(checker: Checker, call: ast.Call, name: str) -> Edits:
    """Name the card's compiler. One code base hands inductor's keywords to its `compiler`."""
    module, backend = checker.module, get_keyword(call, "backend")
    own = [given for given in call.keywords if given.arg in ("backend", "mode", "options")]
    if not is_plain_call(call) or has_keyword_splat(call):
        return None
    if checker.portable:
        if any(module.has_comment(*module.span(given)) for given in own):
            return None
        keywords = f"**{ANYDEVICE}.compiler({', '.join(map(module.code, own))})"
        return editing.edit_arguments(module, call, drop=own, add=[keywords])
    if not backend:
        return editing.edit_arguments(module, call, drop=own, add=[f"backend={name}"])
    edits = editing.edit_arguments(module, call, drop=set(own) - {backend})
    return [*edits, checker.replace(backend.value, name)] if get_string(backend.value) else None


def _fix_compile(checker: Checker, node: ast.expr, edits: Edits) -> None:
    finding = checker.fix(node, "compile", REVIEW, edits)
    if edits is None:  # we cannot see its backend, which may be the card's already
        finding.silent_override = True


def _check_compile(checker: Checker, node: ast.expr, call: ast.Call | None) -> None:
    module = checker.module
    name = module.quote(checker.to.facts.compiler, node)
    if call is None:
        decorates = node in getattr(module.parent[node], "decorator_list", ())
        given = f"(**{ANYDEVICE}.compiler())" if checker.portable else f"(backend={name})"
        _fix_compile(checker, node, checker.wrap(node, "", given) if decorates else None)
        return
    backend = get_keyword(call, "backend")
    refused = {c for facts in checker.to.facts_by_card.values() for c in facts.refused_compilers}
    if backend and get_string(backend.value) not in (None, *refused):
        return
    is_ported = checker.to.is_named_in(module.code(backend or node))
    if is_ported or f"{ANYDEVICE}.compiler(" in module.code(call):
        return
    edits = _edit_compile_call(checker, call, name)
    _fix_compile(checker, node, edits)
    if backend and edits is not None:
        checker.clear(backend)


def _check_profiler_name(checker: Checker, reference: Reference, name: str) -> None:
    node, edits = reference.node, []
    own = f"{ANYDEVICE}.profiler" if checker.portable else checker.to.facts.profiler
    if own:
        prefix = reference.get_prefix_node(f"torch.profiler.{name}")
        edits.append(checker.replace(prefix, f"{own}.{name}"))
    if isinstance(node, ast.Attribute) and node.attr == "CUDA" and checker.portable:
        edits = [checker.replace(node, f"getattr({own}.{name}, {ANYDEVICE}.CARD.upper())")]
    elif isinstance(node, ast.Attribute) and node.attr == "CUDA":
        edits.append(checker.rename(node, checker.to.card.name.upper()))
    changes = signatures.match(checker, reference.call, f"profiler.{name}")
    if refused := signatures.get_refused(changes):
        remedy = f"The card's own {name} does not take {refused}. Remove that, and port again."
        checker.report(node, "profiler", remedy=remedy)
    elif edits:
        checker.fix(node, "profiler", REVIEW if own else SAFE, edits)


def _check_profiler(checker: Checker) -> None:
    module = checker.module
    activities = "|".join(["CUDA", *(card.upper() for card in checker.to.card_names)])
    listed = "ProfilerActivity" in module.text
    on_device = not listed or re.search(rf"\.({activities})\b", module.text)
    for reference in checker.references:
        match, call = _PROFILER.match(reference.name), reference.call
        if match and on_device:
            _check_profiler_name(checker, reference, match[1])
        elif reference.name.endswith("profiler.emit_nvtx"):
            checker.report(reference.node, "nvtx")
        if call and reference.name.endswith("profiler.profile"):
            if given := get_keyword(call, "use_cuda"):
                checker.report(given, "profiler")
    cards = checker.to.cards_with("profiler")
    if cards and on_device and re.search(rf"(torch(_\w+)?|{ANYDEVICE})\.profiler", module.text):
        for node in module.find(ast.Attribute):
            if node.attr == "key_averages":
                checker.report(node, "profiler-table", on=cards)


def check(checker: Checker) -> None:
    module = checker.module
    for reference in checker.references:
        if reference.name.startswith(("torch.distributed.", "torch.nn.parallel.")):
            _check_distributed(checker, reference)
        elif reference.name == "torch.compile":
            _check_compile(checker, reference.node, reference.call)
    for node, call in module.find_method_calls("compile") if ".compile(" in module.text else ():
        is_model = re.search("(?i)(model|net|module)$", last_name(node.value))
        keywords = {given.arg for given in call.keywords}
        if is_model and not call.args and keywords <= _COMPILE_KEYWORDS:
            _check_compile(checker, node, call)
    if "profiler" in module.text:
        _check_profiler(checker)
