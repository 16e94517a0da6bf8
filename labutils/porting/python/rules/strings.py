"""Strings that name CUDA. What becomes of each is decided by its uses: see `porting.flow`."""

import ast
import re

from labutils import variables
from labutils.porting import destination, libraries, mentions
from labutils.porting.catalogue import MANUAL, REVIEW, SAFE
from labutils.porting.destination import ANYDEVICE
from labutils.porting.flow import literals, shapes
from labutils.porting.flow.decisions import DROPS_INDEX, LiteralGroup
from labutils.porting.flow.literals import CardIndex, DeviceLiteral, Mention, StringNode
from labutils.porting.flow.shapes import HOLE
from labutils.porting.flow.vertices import Use, Vertex
from labutils.porting.mentions import BACKEND, DEVICE
from labutils.porting.python import editing
from labutils.porting.python.checker import Checker
from labutils.porting.python.module import Module
from labutils.porting.python.nodes import Node, called_name, get_keyword, get_string
from labutils.porting.readers import CONVERTER
from labutils.porting.spans import Edit, Span, Spans

_COLUMN = re.compile(r"(self_)?cuda_(time|time_total|memory_usage)")
_RULES_BY_PATTERN = {
    r"(^|[;|&(/]\s*)nvidia-smi(\.exe)?(\s+[-|>\0]|\s*$)": "status-tool",
    r"(^|[;|&(/]\s*)nvcc(\s+[-|>\0]|\s*$)|\.cuh?$|__global__|<cuda_\w+\.h>": "cuda-extension",
    r"/usr/local/cuda|\blib(cuda|cudnn|nccl|cublas)\w*\.so": "cuda-install",
    r"^torch\.cuda\.\w+Tensor$": "tensor-type",
    r"^CUDAExecutionProvider$": "gpu-option",
    rf"^(export )?{variables.CUDA_NAME.pattern}=\S* +(python|torchrun|bash)": "command-line",
    r"nvidia\.com/gpu|nvidia/cuda:": "gpu-request",
    r"^/(dev|proc/driver)/nvidia": "device-file",
}


def _make_portable_edits(checker: Checker, literal: DeviceLiteral, mention: Mention) -> list[Edit]:
    module, node = checker.module, literal.node
    whole = literal.whole or node
    if literals.find_literal_type(module, node):  # a type holds only literals, so it gains some
        names = dict.fromkeys(
            destination.get(c).respell(literal.word) for c in checker.to.card_names
        )
        return [checker.append(node, "".join(f", {module.quote(name, node)}" for name in names))]
    if literal.word == BACKEND:
        text = shapes.get_template(node)
        if text.lower() == BACKEND:
            return [checker.replace(node, checker.spell_backend(node))]
        text = text.replace("cuda", f"{{{ANYDEVICE}.CARD}}")
        text = text.replace("nccl", f"{{{ANYDEVICE}.BACKEND}}")
        return [checker.replace(node, f"f{module.quote(text, node)}")]
    if isinstance(literal.number, ast.expr):
        before = Edit(module.start(whole), module.start(literal.number), f"{ANYDEVICE}.device(")
        return [before, Edit(module.end(literal.number), module.end(whole), ")")]
    if literal.number is not None:
        return [checker.replace(whole, f"{ANYDEVICE}.device({literal.number})")]
    if literal.index is CardIndex.PREFIX:
        return [checker.replace(node, f"f{module.quote(f'{{{ANYDEVICE}.CARD}}:', node)}")]
    # Told to use the CPU, a script must not turn on the CPU's autocast where it had CUDA's.
    is_autocast = checker.flow.uses[mention.vertex] - {Use.NAMED, Use.MESSAGE} == {Use.AUTOCAST}
    spell = checker.spell_card if mention.is_test or is_autocast else checker.spell_device
    return [checker.replace(node, spell(node))]


def _respell(checker: Checker, node: ast.expr) -> list[Edit]:
    start, code = checker.module.start(node), checker.module.code(node)
    fields = Spans(found.span() for found in re.finditer(r"\{[^{}]*\}", code))
    return [
        Edit(start + word.start(), start + word.end(), checker.to.respell(word[0]))
        for word in re.finditer("(?i)cuda|nccl", code)
        if not isinstance(node, ast.JoinedStr) or word.start() not in fields
    ]


def _check_device(checker: Checker, node: StringNode, group: LiteralGroup) -> None:
    mention = checker.decisions.mentions[checker.get_place(node)]
    literal, choice = literals.read(checker.module, node), group.choose_rule(mention)
    if literal is None or choice is None:
        return _clear(checker, node)
    if choice == DROPS_INDEX and literal.index is not CardIndex.OTHER and group.level:
        # In `torch.device("cuda", n)` the index is placement.py's to change.
        choice = ("device-string", group.level)
    if choice[1] is MANUAL:
        edits = []
    elif checker.portable:
        edits = _make_portable_edits(checker, literal, mention)
    elif choice == DROPS_INDEX and literal.whole:
        quote, name = checker.module.code(node)[-1], group.spell_without_index()
        edits = [checker.replace(literal.whole, f"{quote}{name}{quote}")]
    else:
        edits = _respell(checker, node)
    fails = group.uses & {Use.DEVICE, Use.FOREIGN}  # left as it is
    checker.fix(node, *choice, edits).silent_override = mention.is_test or not fails


def find_text_spans(module: Module, node: Node) -> list[Span]:
    """Find a string's text, without the code in its fields."""
    start, end = module.span(node)
    fields = shapes.list_fields(node)
    inner = [at for f in fields if module.has_exact_span(f) for at in module.span(f)]
    edges = [start, *inner, end]
    return list(zip(edges[::2], edges[1::2], strict=True))


def _clear(checker: Checker, node: Node) -> None:
    checker.cleared += find_text_spans(checker.module, node)


def _is_built_from_a_device(module: Module, text: str) -> bool:
    """Does an f-string here give just this text, once its field is a CUDA device?"""
    for node in module.find(ast.JoinedStr):
        if shapes.can_build(shapes.get_template(node), text):
            if any(shapes.names_device(module, field) for field in shapes.list_fields(node)):
                return True
    return False


def _find_text_rule(checker: Checker, node: ast.expr, text: str) -> str | None:
    """Find the rule for a longer string, or None if it is shown to be harmless."""
    module = checker.module
    is_code = bool(re.search(r"torch\.cuda|\.cuda\(", text) or mentions.KEYED_DEVICE.search(text))
    rules = (rule for pattern, rule in _RULES_BY_PATTERN.items() if re.search(pattern, text))
    if ">>>" in text or re.fullmatch(r"--?[\w.-]+", text):  # an example, or an option's name
        return None
    if rule := next(rules, None):
        return None if checker.flow.explore(Vertex(module, node)) == {Use.MESSAGE} else rule
    if _is_built_from_a_device(module, text):
        return "linked-literal"
    if literals.is_test(module, node) and not text.isidentifier():
        return "error-text" if re.search("(?i)error|memory|fail", text) else "unclear"
    if {word.lower() for word in mentions.MENTION.findall(text)} == {"nvidia"}:  # the company
        return None
    if not is_code and (mentions.is_path(text) or mentions.is_prose(text)):
        return None
    return _find_rule_by_use(checker, node, text)


def _find_rule_by_use(checker: Checker, node: ast.expr, text: str) -> str | None:
    uses = checker.flow.explore(Vertex(checker.module, node))
    if Use.COMMAND in uses:
        return "command-line" if " " in text and "(" not in text else "unclear"
    is_name = text.isidentifier() and text.lower() != DEVICE
    is_own = is_name and checker.context.modules.defines(text)
    is_compared = Use.COMPARED in uses and not is_name
    is_harmless = uses and uses <= {Use.MESSAGE, Use.PATH, Use.COMPARED} and not is_compared
    return None if is_own or is_harmless else "unclear"


def _check_text(checker: Checker, node: ast.expr, text: str) -> None:
    outer = checker.module.parent[node]
    if _COLUMN.fullmatch(text) and not literals.is_test(checker.module, node):
        new = checker.module.code(node).replace("cuda", "device")
        checker.rewrite(node, "profiler-column", SAFE, new)
    elif text == "is_cuda" and called_name(outer) == "getattr":
        checker.report(node, "is-cuda")
    elif rule := _find_text_rule(checker, node, text):
        checker.report(node, rule)
    else:
        _clear(checker, node)


def _check_readers(checker: Checker) -> None:
    """In one code base, the code that reads a setting or an option translates it."""
    readers, module = checker.context.readers, checker.module
    for node in readers.of_settings.get(checker.unit, ()):
        checker.fix(node, "setting", REVIEW, checker.wrap(node, f"{CONVERTER}("))
    for call in readers.of_options.get(checker.unit, ()):
        if given := get_keyword(call, "type"):
            edits = [checker.replace(given.value, CONVERTER)]
        else:
            edits = editing.edit_arguments(module, call, add=[f"type={CONVERTER}"])
        checker.fix(call, "setting", REVIEW, edits)


def _check_ported_index(checker: Checker, node: ast.expr, text: str) -> None:
    """Like "hpu:1", on a card that has no use for the index."""
    module, name = checker.module, text.partition(":")[0]
    if not re.fullmatch(rf"{name}:([1-9]\d*|{HOLE})", text) or checker.portable:
        return
    if literals.is_test(checker.module, node):
        checker.report(node, "index-test")
    elif not re.search(r"print|log|raise", module.code(module.statement(node))[:40]):
        checker.rewrite(node, "device-index", REVIEW, checker.module.quote(name, node))


def _check_mention(checker: Checker, node: StringNode, text: str) -> None:
    is_setup = checker.unit.path.name == "setup.py"
    is_docstring = isinstance(checker.module.parent[node], ast.Expr)
    if group := checker.decisions.groups.get(checker.get_place(node)):
        _check_device(checker, node, group)
    elif is_docstring or (text == DEVICE and literals.is_flag(checker.module, node)):
        _clear(checker, node)
    elif not is_setup or text.isupper() or not (need := libraries.find_requirement_rule(text)):
        _check_text(checker, node, text)
    elif mentions.is_prose(text):
        _clear(checker, node)
    else:
        checker.report(node, need.rule, name=need.name)


def _check_names_as_strings(checker: Checker) -> None:
    """As in `dict(cuda=8)[device.type]` and `getattr(sizes, device.type)`."""
    module = checker.module
    for node in module.find_named(DEVICE):
        if isinstance(node, ast.keyword) and called_name(call := module.parent[node]) == "dict":
            if get_keyword(call, "cpu"):
                checker.report(node, "device-spelling")
    for call in module.find_calls("getattr"):
        if call.args[1:] and not module.resolve(call.args[0]):
            if shapes.names_device(module, call.args[1]):
                checker.report(call, "device-spelling")


def check(checker: Checker) -> None:
    """This runs after the rules that know a string by its place, and takes what they left."""
    module = checker.module
    listed = [module.span(f.node) for f in checker.findings if f.node and get_string(f.node)]
    taken = Spans(checker.cleared + listed)
    indexed = tuple(f"{name}:" for name in checker.to.cards_without("indexed"))
    if checker.has_mention or any(name in module.text for name in indexed):
        for node in module.find(ast.Constant, ast.JoinedStr):
            text = shapes.get_template(node)
            if not text or isinstance(module.parent[node], ast.JoinedStr):
                continue
            if text.startswith(indexed):
                _check_ported_index(checker, node, text)
            elif mentions.has_mention(text) and module.start(node) not in taken:
                _check_mention(checker, node, text)
    if module.find_named(DEVICE):
        _check_names_as_strings(checker)
    _check_readers(checker)
