"""The last rule: a mention that no other has accounted for is the reader's own, or is listed."""

import ast
import bisect
import re
from collections.abc import Sequence

from labutils.porting import mentions
from labutils.porting.flow import shapes
from labutils.porting.python.checker import Checker
from labutils.porting.python.module import Module
from labutils.porting.python.nodes import Node, called_name, last_name
from labutils.porting.python.rules import strings
from labutils.porting.spans import Span, Spans

_DEFINITIONS = re.compile(r"\b(def|class|global|nonlocal|as)\s[\w\s,]*\Z")


def _find_covered_spans(module: Module, node: Node) -> list[Span]:
    """Find the text that a finding at this node accounts for."""
    if isinstance(node, (ast.Constant, ast.JoinedStr)):
        return strings.find_text_spans(module, node)
    if isinstance(node, ast.Attribute) and not module.resolve(node):
        return [module.attribute_span(node)]
    if isinstance(node, ast.Call):
        return [module.span(node.func)]
    if isinstance(node, ast.keyword):
        return [(module.start(node), module.start(node) + len(node.arg or ""))]
    if isinstance(node, ast.FunctionDef):
        return [(module.start(node), module.start(node.body[0]))]
    return [module.span(node)]


def clear_findings(checker: Checker) -> None:
    """Take what the findings are about off the list of open mentions."""
    for finding in checker.findings:
        checker.cleared += _find_covered_spans(checker.module, finding.node) if finding.node else []
        checker.cleared += [edit[:2] for edit in finding.edits]
        if finding.removes:
            checker.clear(finding.removes)


def _is_own(checker: Checker, node: Node) -> bool:
    module, defines = checker.module, checker.context.modules.defines
    modules = checker.context.modules.own_names
    if isinstance(node, ast.alias):
        words = filter(mentions.has_mention, node.name.split("."))
        return all(word in modules or defines(word) for word in words)
    if isinstance(node, ast.ImportFrom):
        return all(w in modules for w in (node.module or "").split(".") if mentions.has_mention(w))
    if isinstance(node, ast.keyword):
        call = module.parent[node]
        library = module.resolve(getattr(call, "func", None)).partition(".")[0]
        is_record = re.search("Namespace|Dict", called_name(call))
        return (not library or library in modules or bool(is_record)) and defines(str(node.arg))
    if isinstance(node, ast.Name):
        statement = module.statement(node)
        bases = getattr(module.parent[statement], "bases", ())
        if node.id.lower() == "cuda" and any("Enum" in last_name(base) for base in bases):
            return isinstance(getattr(statement, "value", None), ast.Constant)  # not `auto()`
        dotted = module.resolve(node)
        if dotted.startswith("torch."):
            return not mentions.has_mention(dotted)
        return bool(dotted) or defines(node.id)  # another import is judged where it stands
    if isinstance(node, ast.Attribute):
        if library := module.resolve(node).split(".")[0]:
            return library in modules and (node.attr in modules or defines(node.attr))
        return shapes.is_flag(module, node) or defines(node.attr)
    return True  # a parameter


def _is_comment_or_definition(text: str, offset: int, quoted: Spans) -> bool:
    line_start = max(text.rfind(end, max(0, offset - 5000), offset) for end in "\r\n") + 1
    before = text[line_start:offset]
    if any(line_start + found.start() not in quoted for found in re.finditer("#", before)):
        return True
    return offset not in quoted and bool(_DEFINITIONS.search(before))


def check(checker: Checker) -> None:
    module, text = checker.module, checker.text
    if not (offsets := checker.find_unaccounted()):
        return
    names: list[Node] = module.find(ast.ImportFrom, ast.alias, ast.keyword, ast.arg, ast.Name)
    nodes = {module.start(name): name for name in names}
    nodes |= {module.attribute_span(node)[0]: node for node in module.find(ast.Attribute)}
    starts, texts = sorted(nodes), module.find(ast.Constant, ast.JoinedStr)
    quoted = Spans(map(module.span, texts))
    listed = set()
    for offset in offsets:
        if _is_comment_or_definition(text, offset, quoted):
            continue
        before = bisect.bisect_right(starts, offset) - 1
        node = nodes[starts[before]] if before >= 0 else None
        is_in_name = node and re.fullmatch(r"(from\s+)?[\w.]*", text[starts[before] : offset])
        if node and is_in_name and (node in listed or _is_own(checker, node)):
            continue
        listed.add(node)
        if not is_in_name:
            around: Sequence[Node] = texts if offset in quoted else module.tree.body
            node = next((n for n in around if module.start(n) <= offset < module.end(n)), node)
        is_method = getattr(node, "attr", None) == "cuda" and not module.resolve(node)
        rule = "cuda-method" if is_method else "unknown-name"
        checker.report(node or module.tree.body[0], rule, name=mentions.get_name_at(text, offset))
