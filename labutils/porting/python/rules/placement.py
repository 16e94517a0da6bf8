"""Putting things on a device: `.cuda()`, `is_cuda`, indices, memory formats and pinned memory."""

import ast
import re

from labutils import targets
from labutils.porting.catalogue import REVIEW, SAFE
from labutils.porting.destination import ANYDEVICE
from labutils.porting.flow import shapes
from labutils.porting.python import editing
from labutils.porting.python.checker import Checker, Edits
from labutils.porting.python.module import Module
from labutils.porting.python.nodes import (
    called_name,
    contains,
    get_argument,
    get_keyword,
    get_string,
    has_keyword_splat,
    is_plain_call,
    last_name,
)
from labutils.porting.python.rules.indices import is_device, is_index
from labutils.porting.spans import Edit

_NO_BRACKETS = (ast.stmt, ast.BoolOp, ast.IfExp, ast.keyword, ast.Call, ast.comprehension)
_TAKES_NUMBERS = re.compile(
    rf"torch\.(?!cuda|amp|{'|'.join(targets.REHEARSABLE)})|transformers\.pipeline"
)


def _check_bare_index(checker: Checker, node: ast.expr) -> None:
    """A bare number, where a device would do."""
    module = checker.module
    is_own = called_name(node) == "get_device" and checker.context.any_file_has("def get_device(")
    if is_own or not is_index(module, node):
        return
    if checker.portable:
        edits = checker.wrap(node, f"{ANYDEVICE}.device(")
    elif not checker.to.facts.indexed:
        edits = [checker.replace(node, checker.spell_device(node))]
    elif isinstance(node, ast.Constant):
        name = module.quote(f"{checker.to.card.name}:{node.value!r}", node)
        edits = [checker.replace(node, name)]
    else:
        outer = module.parent[node]
        if isinstance(outer, ast.Call) and module.resolve(outer.func) == "torch.device":
            edits = checker.wrap(node, f"{checker.spell_device(node)}, ", "")
        else:
            edits = checker.wrap(node, f"{module.torch}.device({checker.spell_device(node)}, ")
    checker.fix(node, "integer-device", REVIEW, edits)


def _edit_cuda_argument(checker: Checker, node: ast.Attribute, device: ast.expr) -> Edits:
    """Edit the argument of `.cuda(device)`. Unlike `to`, that reads None as "the current"."""
    module, to = checker.module, checker.rename(node, "to")
    if is_device(module, device):
        return [to]
    if checker.portable:
        return [to, *checker.wrap(device, f"{ANYDEVICE}.device(")]
    if not checker.to.facts.indexed:
        return [to, checker.replace(device, checker.spell_device(node))]
    if is_index(module, device, or_none=True):  # all that the vendor's own method takes
        return [checker.rename(node, checker.to.card.name)]
    if contains(device, ast.Call, ast.NamedExpr, ast.IfExp):
        return [to] if last_name(device) == "device" else None
    default = f"{checker.spell_device(node)} if {module.code(device)} is None else "
    return [to, checker.prepend(device, default)]


def _check_storage(checker: Checker, node: ast.Attribute, call: ast.Call) -> None:
    """As in `map_location=lambda storage, place: storage.cuda()`. A storage's `to` differs."""
    module, function = checker.module, checker.module.scope(node)
    is_simple = _is_map_location(module, function) and not call.keywords and len(call.args) < 2
    if is_simple and isinstance(function, ast.Lambda) and function.body is call:
        names = [argument.arg for argument in function.args.args]
        if not any(last_name(inner) in names for a in call.args for inner in ast.walk(a)):
            new = checker.spell_device(node)
            if call.args and checker.portable:
                new = f"{ANYDEVICE}.device({module.code(call.args[0])})"
            elif call.args and checker.to.facts.indexed:
                new = f"{module.torch}.device({new}, {module.code(call.args[0])})"
            checker.fix(node, "cuda-method", REVIEW, [checker.replace(function, new)])
            return
    remedy = "A storage has no such method on the card. Pass map_location to torch.load."
    checker.report(node, "cuda-method", remedy=remedy)


def _is_map_location(module: Module, function: ast.AST) -> bool:
    return getattr(module.parent.get(function), "arg", None) == "map_location"


def _is_made_by_torch(module: Module, node: ast.expr) -> bool:
    """Is this sure to be one of PyTorch's own tensors or layers?"""
    values = module.assigned.get(node.id, []) if isinstance(node, ast.Name) else [node]
    makers = [module.resolve(getattr(value, "func", None)) for value in values]
    is_parameter = last_name(node) in module.parameters
    return (
        bool(makers)
        and not is_parameter
        and all(re.match(r"torch\.(?!load|hub)", m) for m in makers)
    )


def _check_cuda_method(checker: Checker, node: ast.Attribute, call: ast.Call) -> None:
    module, own = checker.module, checker.context.classes_with_own_cuda
    if own and not _is_made_by_torch(module, node.value):
        checker.report(node, "own-cuda-method", name=own[0])
        return
    if "storage" in module.code(node.value) or _is_map_location(module, module.scope(node)):
        return _check_storage(checker, node, call)
    is_torchs = len(call.args) <= (0 if get_keyword(call, "device") else 2)
    device = get_argument(call, 0, "device")
    if not is_plain_call(call) or not is_torchs or has_keyword_splat(call):
        edits = None
    elif device is None:
        edits = editing.edit_arguments(module, call, first=checker.spell_device(node))
        edits.append(checker.rename(node, "to"))
    elif (edits := _edit_cuda_argument(checker, node, device)) and len(call.args) > 1:
        at = editing.find_argument_start(module, call, call.args[1])
        edits.append(Edit(at, at, "non_blocking="))
    checker.fix(node, "cuda-method", SAFE if device is None else REVIEW, edits)


def _check_is_cuda(checker: Checker, node: ast.Attribute) -> None:
    module = checker.module
    is_own = last_name(node.value) == "self" or shapes.is_config(module, node.value)
    if is_own or module.get_call(node) or not isinstance(node.ctx, ast.Load):
        return checker.clear(module.attribute_span(node))  # the reader's own flag
    is_defined = checker.context.modules.defines("is_cuda", as_attribute=True)
    defining = [module.scope(node), *getattr(module.statement(node), "targets", ())]
    defines_it = any("is_cuda" in (getattr(n, "name", ""), last_name(n)) for n in defining)
    if is_defined and not defines_it and not _is_made_by_torch(module, node.value):
        remedy = (
            "The project defines its own is_cuda. If this object is a tensor, test device.type."
        )
        checker.report(node, "is-cuda", remedy=remedy)
        return
    test = f"device.type == {checker.spell_card(node)}"
    outer = module.parent[node]
    if isinstance(outer, ast.UnaryOp) and re.match(r"not +\w", module.code(outer)):
        edits = [Edit(module.start(outer), module.start(node), "")]
        edits.append(checker.rename(node, test.replace("==", "!=")))
    elif isinstance(outer, _NO_BRACKETS):
        edits = [checker.rename(node, test)]
    else:
        edits = [checker.prepend(node, "("), checker.rename(node, f"{test})")]
    checker.fix(node, "is-cuda", REVIEW if is_defined else SAFE, edits)


def _check_torch_device(checker: Checker, call: ast.Call) -> None:
    index = get_keyword(call, "index") or next(iter(call.args[1:]), None)
    kind = next(iter(call.args), None) or getattr(get_keyword(call, "type"), "value", None)
    if len(call.args) == 1 and not index:
        return _check_bare_index(checker, call.args[0])
    if not index or not kind or not checker.to.cards_without("indexed"):
        return
    number = index.value if isinstance(index, ast.keyword) else index
    if get_string(kind) not in (None, "cuda", *checker.to.cards_without("indexed")):
        return
    if re.match(rf"(0|None)$|{ANYDEVICE}\.", checker.module.code(number)):
        return
    group = checker.decisions.groups.get(checker.get_place(kind))
    if group and not group.rewrites:
        return
    if checker.portable or (group and group.keeps_index):
        edits = checker.make_index_zero(number)
    else:
        edits = editing.edit_arguments(checker.module, call, drop=[index])
    checker.fix(call, "device-index", REVIEW, edits).silent_override = get_string(kind) != "cuda"


def _check_pin_memory(checker: Checker, node: ast.Attribute, call: ast.Call) -> None:
    module, cards = checker.module, checker.to.cards_with("pins_by_name")
    if not cards or call.args or call.keywords or last_name(node.value) == "self":
        return
    if checker.portable:
        start = module.start(call)
        dot = module.text.rindex(".", start, module.end(node))
        edits = [Edit(start, start, f"{ANYDEVICE}.pin_memory("), Edit(dot, module.end(call), ")")]
    else:
        edits = editing.edit_arguments(module, call, add=[f"device={checker.spell_device(node)}"])
    checker.fix(node, "pin-memory", REVIEW, edits, on=cards)


def _check_channels_last(checker: Checker, node: ast.expr, name: str) -> None:
    module, outer = checker.module, checker.module.parent[node]
    call = module.parent[outer] if isinstance(outer, ast.keyword) else None
    on = checker.to.cards_without("channels_last")
    if isinstance(outer, ast.Compare) or called_name(call) == "is_contiguous":
        return  # a question
    if not checker.portable:
        checker.rewrite(node, "channels-last", REVIEW, f"{module.torch}.contiguous_format", on=on)
    elif name == "torch.channels_last":
        checker.rewrite(node, "channels-last", REVIEW, f"{ANYDEVICE}.CHANNELS_LAST", on=on)
    else:
        checker.report(node, "channels-last", on=on)


def _check_attribute(checker: Checker, node: ast.Attribute) -> None:
    call, imported = checker.module.get_call(node), checker.module.resolve(node)
    if re.fullmatch(r"torch\.(Tensor|nn\.Module)\.cuda", imported):
        checker.report(node, "cuda-method")
    elif not call or imported.startswith(("torch.", f"{ANYDEVICE}.")):
        return
    elif node.attr == "cuda":
        _check_cuda_method(checker, node, call)
    elif node.attr == "to" and call.args:
        _check_bare_index(checker, call.args[0])
    elif node.attr == "pin_memory":
        _check_pin_memory(checker, node, call)


def _list_device_values(module: Module, given: ast.keyword) -> list[ast.expr]:
    """List what this keyword takes for a device, in a call that reads a number as a card's."""
    function = getattr(module.parent[given], "func", None)
    name = module.resolve(function)
    if given.arg == "device_map":
        return given.value.values if isinstance(given.value, ast.Dict) else [given.value]
    if given.arg == "device_id":
        return [given.value] if name.endswith(".FullyShardedDataParallel") else []
    is_known = _TAKES_NUMBERS.match(name) or re.fullmatch(r"to|new_\w+", last_name(function))
    return [given.value] if is_known else []


def _check_bare_indices(checker: Checker) -> None:
    for choice in checker.module.find(ast.IfExp):
        if get_string(choice.orelse) == "cpu" and isinstance(choice.body, ast.Constant):
            _check_bare_index(checker, choice.body)
    for given in checker.module.find(ast.keyword):
        if given.arg in ("device", "map_location", "device_map", "device_id"):
            for value in _list_device_values(checker.module, given):
                _check_bare_index(checker, value)


def check(checker: Checker) -> None:
    for node in checker.module.find(ast.Attribute):
        if node.attr == "is_cuda":
            _check_is_cuda(checker, node)
        elif node.attr in ("cuda", "pin_memory", "to"):
            _check_attribute(checker, node)
    _check_bare_indices(checker)
    for reference in checker.references:
        name, call = reference.name, reference.call
        if name == "torch.device" and call and is_plain_call(call):
            _check_torch_device(checker, call)
        elif name.startswith("torch.channels_last") and checker.to.cards_without("channels_last"):
            _check_channels_last(checker, reference.node, name)
