"""Strings that name CUDA. What becomes of each is decided by its uses: see `porting.flow`."""

import ast
import re

from labutils import variables
from labutils.porting import libraries, mentions
from labutils.porting.catalogue import MANUAL, REVIEW, SAFE
from labutils.porting.destination import ANYDEVICE
from labutils.porting.flow import literals
from labutils.porting.flow.decisions import DROPS_INDEX, NO_DEVICE, UNSEEN, LiteralGroup
from labutils.porting.flow.graph import CardIndex, Mention, Origin, Site, Use
from labutils.porting.flow.literals import HOLE, DeviceLiteral, StringNode
from labutils.porting.flow.project_graph import reach
from labutils.porting.mentions import BACKEND, DEVICE
from labutils.porting.python import editing
from labutils.porting.python.checker import Checker
from labutils.porting.python.module import Module
from labutils.porting.python.nodes import Node, called_name, get_keyword, get_string, last_name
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
}


def _make_portable_edits(checker: Checker, literal: DeviceLiteral, mention: Mention) -> list[Edit]:
    module, node = checker.module, literal.node
    whole = literal.whole or node
    if literal.word == BACKEND:
        text = literals.get_template(node)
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
    is_autocast = checker.flow.find_uses([mention.vertex]) == {Use.AUTOCAST}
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
    fields = literals.list_fields(node)
    inner = [at for f in fields if module.has_exact_span(f) for at in module.span(f)]
    edges = [start, *inner, end]
    return list(zip(edges[::2], edges[1::2], strict=True))


def _clear(checker: Checker, node: Node) -> None:
    checker.cleared += find_text_spans(checker.module, node)


def _find_text_rule(checker: Checker, node: ast.expr, text: str, uses: set[Use]) -> str | None:
    """Find the rule for a longer string, or None if it is shown to be harmless."""
    flow = checker.flow
    if uses == {Use.MESSAGE}:
        return None
    if matching := [rule for p, rule in _RULES_BY_PATTERN.items() if re.search(p, text)]:
        return matching[0]
    if flow.is_built_by(checker.decisions.devices, text):
        return "linked-literal"
    if re.fullmatch(r"--?[\w.-]+", text):  # the name of an option
        return None
    if Use.COMPARED in uses and literals.is_test(checker.module, node):
        reached = reach([("text", *checker.get_place(node))], flow.forward)
        origins = flow.find_origins(flow.find_partners(reached))
        if Origin.ERROR in origins or "CUDA out of memory" in text:
            return "error-text"
        if origins & UNSEEN and not text.isidentifier():
            return "unclear"
    return _find_rule_by_wording(checker, text, uses)


def _find_rule_by_wording(checker: Checker, text: str, uses: set[Use]) -> str | None:
    is_code = re.search(r"torch\.cuda|\.cuda\(|(^|\s)--?\w.*[= ](cuda|nccl)\b", text)
    if Use.COMMAND in uses and (is_code or not mentions.is_path(text)):
        return "command-line" if " " in text and "(" not in text else "unclear"
    if mentions.is_path(text):
        in_paths = checker.flow.find_leading_to(Use.PATH) & checker.decisions.rewritten
        return "linked-literal" if in_paths and re.search(r"(^|/)cuda(/|$)", text) else None
    is_own = text.rpartition(".")[2] in checker.flow.graph.own_names and not is_code
    names_the_company = {word.lower() for word in mentions.MENTION.findall(text)} == {"nvidia"}
    if (mentions.is_prose(text) and not is_code) or is_own or names_the_company:
        return None
    return None if uses and uses <= NO_DEVICE else "unclear"


def _check_text(checker: Checker, node: ast.expr, text: str) -> None:
    outer = checker.module.parent[node]
    uses = checker.flow.find_uses([("text", *checker.get_place(node))])
    if _COLUMN.fullmatch(text) and not uses & (NO_DEVICE - {Use.TEXT}):
        new = checker.module.code(node).replace("cuda", "device")
        checker.rewrite(node, "profiler-column", SAFE, new)
    elif text == "is_cuda" and called_name(outer) == "getattr":
        _check_getattr_is_cuda(checker, node, outer)
    elif rule := _find_text_rule(checker, node, text, uses):
        checker.report(node, rule)
    else:
        _clear(checker, node)


def _check_getattr_is_cuda(checker: Checker, node: ast.expr, call: ast.Call) -> None:
    module = checker.module
    if "is_cuda" in checker.flow.graph.own_attributes:
        checker.report(node, "unclear")
    elif len(call.args) == 3 and module.code(call.args[2]) in ("False", "None"):
        names = [module.quote(name, node) for name in ("device", "type")]
        rest = f"{names[0]}, None), {names[1]}, None) == {checker.spell_card(node)})"
        ending = Edit(module.start(node), module.end(call), rest)
        checker.fix(node, "is-cuda", SAFE, [checker.prepend(call, "(getattr("), ending])
    else:
        checker.report(node, "is-cuda")


def _read_through_anydevice(checker: Checker, node: ast.expr, use: Use) -> None:
    """In one code base, the code that reads a setting or an option translates it."""
    module, converter = checker.module, f"{ANYDEVICE}.setting"
    if use is Use.KEY:
        outer = module.parent[node]
        is_wrapped = module.resolve(getattr(outer, "func", outer)) == converter
        if not is_wrapped and not isinstance(getattr(node, "ctx", None), (ast.Store, ast.Del)):
            checker.fix(node, "setting", REVIEW, checker.wrap(node, f"{converter}("))
    elif isinstance(node, ast.Call):
        given = get_keyword(node, "type")
        if given is None:
            edits = editing.edit_arguments(module, node, add=[f"type={converter}"])
            checker.fix(node, "setting", REVIEW, edits)
        elif module.code(given.value) != converter:
            checker.fix(node, "setting", REVIEW, [checker.replace(given.value, converter)])


def _fix_added_index(checker: Checker, node: ast.expr) -> None:
    """As in `f"{kind}:{rank}"`."""
    module = checker.module
    is_simple = isinstance(node, ast.JoinedStr) and literals.get_template(node) == f"{HOLE}:{HOLE}"
    number = literals.list_fields(node)[1] if is_simple else None
    edits = None
    if number and module.has_exact_span(number):
        zero = Edit(module.start(number) - 1, module.end(node) - 1, "0")
        edits = checker.make_index_zero(number) if checker.portable else [zero]
    checker.fix(node, "device-index", REVIEW, edits)


def _check_sites(checker: Checker, sites: set[Site]) -> None:
    """Check the expressions that a rewritten device reaches."""
    kinds = (ast.Attribute, ast.Subscript, ast.Call, ast.JoinedStr, ast.BinOp)
    nodes = {checker.module.span(node): node for node in checker.module.find(*kinds)}
    for site in sorted({site._replace(vertex=()) for site in sites}, key=lambda s: s[1:3]):
        node = nodes[site.place[1], site.end]
        if site.use in (Use.KEY, Use.OPTION):
            _read_through_anydevice(checker, node, site.use)
        elif site.use is Use.NAME:
            checker.report(node, "device-spelling")
        elif checker.to.cards_without("indexed"):
            if site.use is Use.INDEX_READ:
                checker.report(node, "index-test")
            else:
                _fix_added_index(checker, node)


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
    if isinstance(checker.module.parent[node], ast.Expr):  # a docstring
        _clear(checker, node)
    elif group := checker.decisions.groups.get(checker.get_place(node)):
        _check_device(checker, node, group)
    elif not is_setup or not (need := libraries.find_requirement_rule(text)):
        _check_text(checker, node, text)
    elif mentions.is_prose(text):
        _clear(checker, node)
    else:
        checker.report(node, need.rule, name=need.name)


def _check_names_as_strings(checker: Checker) -> None:
    """As in `dict(cuda=8, cpu=1)[device.type]`, or in an enumeration."""
    for node in checker.module.find(ast.keyword, ast.Name):
        if (getattr(node, "arg", None) or last_name(node)).lower() == DEVICE:
            group = checker.decisions.groups.get(checker.get_place(node))
            if group and group.level is MANUAL:
                if isinstance(node, ast.keyword) or group.rule != "unclear":
                    checker.report(node, "device-spelling")


def check(checker: Checker) -> None:
    """This runs after the rules that know a string by its place, and takes what they left."""
    module = checker.module
    listed = [module.span(f.node) for f in checker.findings if f.node and get_string(f.node)]
    taken = Spans(checker.cleared + listed)
    indexed = tuple(f"{name}:" for name in checker.to.cards_without("indexed"))
    if mentions.has_mention(module.text) or any(name in module.text for name in indexed):
        for node in module.find(ast.Constant, ast.JoinedStr):
            text = literals.get_template(node)
            if not text or isinstance(module.parent[node], ast.JoinedStr):
                continue
            if text.startswith(indexed):
                _check_ported_index(checker, node, text)
            elif mentions.has_mention(text) and module.start(node) not in taken:
                _check_mention(checker, node, text)
    if "cuda" in module.text.lower():
        _check_names_as_strings(checker)
    if sites := checker.decisions.sites.get(checker.unit.key):
        _check_sites(checker, sites)
