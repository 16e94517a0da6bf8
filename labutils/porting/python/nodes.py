"""Questions about one node of a syntax tree."""

import ast

Node = ast.expr | ast.stmt | ast.keyword | ast.arg | ast.alias | ast.pattern | ast.ExceptHandler
"""A node that has a place in the text."""


def last_name(node: ast.AST | None) -> str:
    """`c` for both `c` and `a.b.c`."""
    return getattr(node, "attr", None) or getattr(node, "id", "")


def get_string(node: ast.AST | None) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def get_keyword(call: ast.Call, name: str) -> ast.keyword | None:
    return next((given for given in call.keywords if given.arg == name), None)


def called_name(node: ast.AST | None) -> str:
    """`c` for `a.b.c()`, and "" for what is no call."""
    return last_name(getattr(node, "func", None))


def has_keyword_splat(call: ast.Call) -> bool:
    return any(given.arg is None for given in call.keywords)


def is_plain_call(call: ast.Call) -> bool:
    """Can we tell which positional argument is which?"""
    return not any(isinstance(a, (ast.Starred, ast.GeneratorExp)) for a in call.args)


def get_argument(call: ast.Call, position: int, name: str) -> ast.expr | None:
    given = get_keyword(call, name)
    return given.value if given else next(iter(call.args[position:]), None)


def get_defaults(given: ast.arguments) -> dict[ast.arg, ast.expr | None]:
    positional = given.posonlyargs + given.args
    pairs = zip(reversed(positional), reversed(given.defaults), strict=False)
    return dict([*pairs, *zip(given.kwonlyargs, given.kw_defaults, strict=True)])


def get_imported_name(statement: ast.Import | ast.ImportFrom, alias: ast.alias) -> str:
    if isinstance(statement, ast.Import):
        return alias.name
    return f"{'.' * statement.level}{statement.module or ''}.{alias.name}"


def contains(node: ast.AST, *kinds: type[ast.AST]) -> bool:
    return any(isinstance(inner, kinds) for inner in ast.walk(node))


def get_sides(branch: ast.AST) -> tuple[list[Node], list[Node]]:
    """Return the two sides of an `if`, whether it is a statement or an expression."""
    if isinstance(branch, ast.IfExp):
        return [branch.body], [branch.orelse]
    return getattr(branch, "body", []), getattr(branch, "orelse", [])
