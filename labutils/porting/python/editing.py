"""Edits that are harder than a replacement: a call's arguments, and whole statements."""

import ast
import itertools
import re
from collections.abc import Collection, Sequence

from labutils.porting.python.module import Module
from labutils.porting.python.nodes import Node, contains
from labutils.porting.spans import NEWLINE, Edit, skip

_COMMENT = re.compile(r"#[^\r\n]*")
_REST_OF_LINE = re.compile(r"[ \t]*(\r\n|\r|\n|\Z)")
_BLANK = " \t\r\n\f\\"
_Item = tuple[int, int, int]
"""The start of an item in a list, its end, and the end of its comma, brackets included."""


def _read_gap(module: Module, start: int, end: int) -> str:
    """Return the punctuation between two nodes, with comments blanked."""
    return _COMMENT.sub(lambda match: " " * len(match[0]), module.text[start:end])


def _find_items(module: Module, nodes: Sequence[Node], start: int, end: int) -> list[_Item]:
    items = []
    for node, following in itertools.zip_longest(nodes, nodes[1:]):
        lead = _read_gap(module, start, module.start(node))
        first = module.start(node) - len(lead.lstrip(_BLANK))
        after = module.end(node)
        gap = _read_gap(module, after, module.start(following) if following else end)
        own, comma, _ = gap.partition(",")
        last = after + len(own.rstrip(_BLANK))
        start = after + len(own) + 1 if comma else last
        items.append((first, last, start))
    return items


def _drop(module: Module, items: list[_Item], dropped: list[bool]) -> list[Edit]:
    text, edits = module.text, []
    kept = max((i + 1 for i, gone in enumerate(dropped) if not gone), default=0)
    if kept < len(items):  # the last ones go together, with the comma before them
        start, end = (items[kept - 1][1], items[-1][1]) if kept else (items[0][0], items[-1][2])
        if not module.has_comment(start, end):
            edits, items = [Edit(start, end, "")], items[:kept]
    for (first, _, end), gone in zip(items, dropped, strict=False):
        if gone:  # with the comma after it
            indent = first
            while text[indent - 1] in " \t":
                indent -= 1
            rest = _REST_OF_LINE.match(text, end)
            if rest and text[indent - 1] in "\r\n":  # it has its lines to itself
                edits.append(Edit(indent, rest.end(), ""))
            else:
                edits.append(Edit(first, skip(r"[ \t]*", text, end), ""))
    return edits


def sort_arguments(module: Module, call: ast.Call) -> list[Node]:
    return sorted([*call.args, *call.keywords], key=module.start)


def _find_layout(module: Module, call: ast.Call) -> tuple[list[Node], int, list[_Item]]:
    nodes = sort_arguments(module, call)
    after, close = module.end(call.func), module.end(call) - 1
    gap = _read_gap(module, after, module.start(nodes[0]) if nodes else close)
    opening = after + gap.index("(") + 1
    return nodes, opening, _find_items(module, nodes, opening, close)


def find_argument_start(module: Module, call: ast.Call, argument: ast.expr) -> int:
    """Find where an argument begins, brackets included."""
    nodes, _, items = _find_layout(module, call)
    return items[nodes.index(argument)][0]


def edit_arguments(
    module: Module,
    call: ast.Call,
    drop: Collection[ast.AST | None] = (),
    first: str = "",
    add: Sequence[str] = (),
) -> list[Edit]:
    """Drop some arguments, put a positional one `first`, and `add` keywords at the end."""
    nodes, opening, items = _find_layout(module, call)
    dropped = [node in drop for node in nodes]
    edits = _drop(module, items, dropped)
    kept = [item for item, gone in zip(items, dropped, strict=True) if not gone]
    if not kept:
        return [*edits, Edit(opening, opening, ", ".join(filter(None, [first, *add])))]
    if first:
        edits.append(Edit(kept[0][0], kept[0][0], first + choose_separator(module, kept[0][0])))
    separator = choose_separator(module, kept[-1][0])
    if add:
        edits.append(Edit(kept[-1][1], kept[-1][1], "".join(separator + text for text in add)))
    return edits


def choose_separator(module: Module, start: int) -> str:
    """Return a comma, then a line break if the argument at `start` begins a line."""
    broken = re.search(r"(\r\n|\r|\n)[ \t]*\Z", module.text[max(0, start - 200) : start])
    return f",{broken[0]}" if broken else ", "


def drop_aliases(
    module: Module, statement: ast.Import | ast.ImportFrom, aliases: Collection[ast.alias]
) -> list[Edit]:
    """Drop some, but not all, of the names in an import."""
    names, end = statement.names, module.end(statement)
    if module.text[end - 1] == ")":
        end -= 1
    items = _find_items(module, names, module.start(names[0]), end)
    return _drop(module, items, [alias in aliases for alias in names])


def is_on_own_lines(module: Module, statement: ast.stmt) -> bool:
    before = module.text[module.line_start(statement) : module.start(statement)]
    after = module.text[module.end(statement) : module.line_end(statement)].strip()
    continued = module.text[max(0, module.line_start(statement) - 3) : module.line_start(statement)]
    return not before.strip() and after[:1] in ("", "#") and not continued.rstrip().endswith("\\")


def get_block(module: Module, statement: ast.stmt) -> list[ast.stmt]:
    outer = module.parent[statement]
    blocks = (getattr(outer, field, None) for field in ("body", "orelse", "finalbody"))
    return next(block for block in blocks if isinstance(block, list) and statement in block)


def _is_needless_when_empty(module: Module, node: ast.AST) -> bool:
    """An `if` that asks only about the device has no purpose once its body is gone."""
    if not isinstance(node, ast.If) or node.orelse or not module.code(node).startswith("if"):
        return False
    calls = (inner for inner in ast.walk(node.test) if isinstance(inner, ast.Call))
    return (
        not module.has_comment(module.start(node), module.line_end(node))
        and all(module.resolve(call.func).startswith("torch.cuda.") for call in calls)
        and not contains(node.test, ast.NamedExpr, ast.Await)
    )


def _is_lone_import(module: Module, statement: ast.stmt) -> bool:
    start, end, blank = module.line_start(statement), module.line_end(statement), module.newline
    is_first = start == 0 or module.text.endswith(blank * 2, 0, start)
    is_import = isinstance(statement, (ast.Import, ast.ImportFrom))
    return is_import and is_first and module.text.startswith(blank, end)


def remove(
    module: Module, statements: Collection[ast.stmt], kept_open: Collection[ast.AST]
) -> list[Edit]:
    """Remove statements, and keep their comments. Blocks in `kept_open` are getting new ones."""
    gone, edits = set(statements), []
    pending = sorted(gone, key=module.start)
    while pending:
        statement = pending.pop()
        outer, block = module.parent[statement], get_block(module, statement)
        start, end = module.start(statement), module.end(statement)
        is_first = statement is block[0] and outer is not module.tree
        emptied = is_first and all(other in gone and other not in kept_open for other in block)
        if emptied and _is_needless_when_empty(module, outer):
            gone.add(outer)
            pending.append(outer)
        elif emptied or not is_on_own_lines(module, statement):
            edits.append(Edit(start, end, "pass"))
        elif (comment := module.text.find("#", end, module.line_end(statement))) >= 0:
            edits.append(Edit(start, comment, ""))
        else:
            start, end = module.line_start(statement), module.line_end(statement)
            if statement not in kept_open and _is_lone_import(module, statement):
                end += len(module.newline)  # or two blank lines would meet
            edits.append(Edit(start, end, ""))
    return edits


def find_line_break(module: Module, statement: ast.stmt) -> int:
    """Return the offset at which a statement's last line ends."""
    return skip(r"[^\r\n]*", module.text, module.end(statement))


def insert(module: Module, beside: ast.stmt, lines: Sequence[str], after: bool) -> Edit:
    """Put simple statements before or after another."""
    start, end = module.start(beside), module.end(beside)
    if not is_on_own_lines(module, beside):
        joined = "; ".join(line.partition("  #")[0] for line in lines if line)
        return Edit(end, end, f"; {joined}") if after else Edit(start, start, f"{joined}; ")
    at = module.line_start(beside)
    newline = (NEWLINE.search(module.text, end) or NEWLINE.search(module.text) or ["\n"])[0]
    indented = [line and module.text[at:start] + line for line in lines]
    if not after:
        return Edit(at, at, "".join(line + newline for line in indented))
    at = find_line_break(module, beside)
    return Edit(at, at, "".join(newline + line for line in indented))


def make_indent(module: Module, statement: ast.stmt, depth: int = 1) -> str:
    """Return a line break, and the margin of a block inside this statement."""
    margin = module.text[module.line_start(statement) : module.start(statement)]
    return module.newline + margin + ("\t" if "\t" in margin else "    ") * depth


def insert_above(module: Module, statement: ast.stmt, lines: Sequence[str]) -> Edit:
    """Put lines above a statement at the top level, and above its decorators."""
    at = min(map(module.line_start, [statement, *getattr(statement, "decorator_list", ())]))
    return Edit(at, at, "".join(line + module.newline for line in lines))
