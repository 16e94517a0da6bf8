"""The imports that the other rules' edits need, and those that they leave unused."""

import ast
import re
from collections import defaultdict
from collections.abc import Sequence

from labutils.porting import mentions
from labutils.porting.catalogue import SAFE, Level
from labutils.porting.destination import ANYDEVICE
from labutils.porting.python import editing
from labutils.porting.python.checker import Checker
from labutils.porting.python.module import Module
from labutils.porting.python.nodes import get_string, last_name
from labutils.porting.spans import Edit, Spans

_CUDA = re.compile(r"torch\.(cuda|backends\.(cuda|cudnn))\b")


def clear_torch_imports(checker: Checker) -> None:
    """An import from torch is judged by its uses, each where it stands."""
    for binding in checker.module.all_bindings:
        if binding.alias and binding.package == "torch":
            is_from = isinstance(binding.statement, ast.ImportFrom)
            checker.clear(binding.statement if is_from else binding.alias)
    for reference in checker.references:
        if not mentions.has_mention(reference.name):  # the reader's name for it may have one
            checker.clear(reference.node)


def _is_exported(checker: Checker, name: str) -> bool:
    """May other files take this name from this one?"""
    is_listed = checker.unit.path.name == "__init__.py" or "__all__" in checker.module.assigned
    return name != "torch" and (is_listed or checker.context.is_imported_from(checker.unit, name))


def _find_unused(checker: Checker) -> dict[ast.Import | ast.ImportFrom, list[ast.alias]]:
    module = checker.module
    removed = [module.span(finding.removes) for finding in checker.findings if finding.removes]
    replaced = Spans([edit[:2] for edit in checker.list_edits()] + removed)
    used = {reference.binding for reference in checker.references}
    still_used = {r.binding for r in checker.references if module.start(r.nodes[0]) not in replaced}
    unused = defaultdict(list)
    for binding in module.all_bindings:
        if not binding.alias or isinstance(binding.statement, ast.Assign):
            continue
        is_torch = binding.dotted == "torch"
        is_cuda = _CUDA.match(binding.alias.name if is_torch else binding.dotted)
        is_profiler = binding in used and binding.dotted.startswith("torch.profiler")
        if binding.name == "*" or (is_cuda and _is_exported(checker, binding.name)):
            if is_cuda and not (checker.portable and "backends" in binding.dotted):
                checker.report(binding.statement, "cuda-import")
        elif is_cuda and is_torch:
            if not checker.portable:  # `import torch.cuda` works on every build
                unused[binding.statement].append(binding.alias)
        elif (is_cuda or is_profiler) and binding not in still_used:
            unused[binding.statement].append(binding.alias)
    return unused


def _find_torch_imports(checker: Checker) -> Sequence[ast.stmt]:
    """Find the first import of torch that runs for all, or else every one."""
    module = checker.module
    found = {b.statement for b in module.all_bindings if b.alias and b.package == "torch"}
    guards = {s: last_name(getattr(module.parent[s], "test", None)) for s in found}
    ordered = sorted((s for s in found if guards[s] != "TYPE_CHECKING"), key=module.start)
    top = [statement for statement in ordered if module.parent[statement] is module.tree]
    firsts = {module.parent[statement]: statement for statement in reversed(ordered)}
    plain = [s for s in top if isinstance(s, ast.Import) and s.names[0].name == "torch"]
    # The Gaudi bridge replaces the profiler, so it must load before a name is taken from that.
    early = [s for s in top if "profiler" in module.code(s)]
    return sorted([*plain, *early], key=module.start)[:1] or top[:1] or list(firsts.values())


def _find_first_import(module: Module) -> Sequence[ast.stmt]:
    """For a file that gets torch from a star import."""
    found = [s for s in module.tree.body if isinstance(s, (ast.Import, ast.ImportFrom))]
    return [s for s in found if getattr(s, "module", None) != "__future__"][:1]


def _lacks_torch(checker: Checker, written: str, beside: ast.stmt, dropped: set[ast.alias]) -> bool:
    module = checker.module
    importing = [b for b in module.bindings.get(module.torch, ()) if b.alias not in dropped]
    bindings = (reference.binding for reference in checker.references)
    is_used = re.search(r"\btorch\.", written) or any(b and b.dotted == "torch" for b in bindings)
    blocks = (module.tree, module.parent[beside])
    is_there = any(module.parent[b.statement] in blocks for b in importing)
    return bool(is_used and not is_there)


def _find_plugin_uses(checker: Checker) -> list[ast.expr]:
    """Find where the text asks torch about a card that only a plugin adds."""
    pattern = rf"torch\.(accelerator|{'|'.join(checker.to.card_names)})\b"
    return [reference.node for reference in checker.references if re.match(pattern, reference.name)]


def _has_plugin(checker: Checker) -> bool:
    module = checker.module
    packages = [str(card.plugin).partition(".")[0] for card in checker.to.cards]
    # A string may name it too, for importlib.
    texts = (n for n in module.find(ast.Constant) if type(module.parent[n]) is not ast.Expr)
    names = {(get_string(node) or "").partition(".")[0] for node in texts}
    names.update(binding.package for binding in module.all_bindings)
    return ANYDEVICE in module.bindings or names.issuperset(packages)


def check_plugin(checker: Checker, level: Level) -> None:
    asking = _find_plugin_uses(checker)
    if not asking or any(finding.edits for finding in checker.findings) or _has_plugin(checker):
        return
    if checker.portable or _find_torch_imports(checker) or _find_first_import(checker.module):
        checker.report(min(asking, key=checker.module.start), "plugin-import", level)


def _lacks_plugin(checker: Checker, written: str) -> bool:
    card, package = checker.to.card, str(checker.to.card.plugin).partition(".")[0]
    if f"{package}." in written:
        return package not in checker.module.bindings
    asking = (finding for finding in checker.findings if finding.rule == "plugin-import")
    is_asked = any(finding.level is SAFE and not finding.waived for finding in asking)
    is_written = re.search(rf"(?i){card.name}|{card.backend}|{ANYDEVICE}", written)
    is_needed = is_asked or is_written or (written and _find_plugin_uses(checker))
    return bool(is_needed) and not _has_plugin(checker)


def _import_anydevice(checker: Checker, edits: list[Edit], removed: set[ast.stmt]) -> Edit:
    """Import the added module at the top level, with the imports before its first use."""
    module, lines = checker.module, checker.context.make_anydevice_import(checker.unit)
    uses = [edit.start for edit in edits if f"{ANYDEVICE}." in edit.text]
    first_use = min(uses, default=len(module.text))
    body = module.tree.body
    imports: list[ast.stmt] = [s for s in body if isinstance(s, (ast.Import, ast.ImportFrom))]
    imports = [s for s in imports if module.end(s) <= first_use and s not in removed]
    torchs = [s for s in imports if "torch" in module.code(s)]
    if imports:  # the last of the first run of imports from the one that loads torch
        last = (torchs or imports)[0]
        while (following := body[body.index(last) + 1 :][:1]) and following[0] in imports:
            last = following[0]
        return editing.insert(module, last, lines, after=True)
    has_docstring = ast.get_docstring(module.tree) is not None and len(body) > 1
    return editing.insert_above(module, body[1 if has_docstring else 0], lines)


def _drop_unused(checker: Checker) -> set[ast.alias]:
    module, dropped = checker.module, set()
    for statement, aliases in _find_unused(checker).items():
        is_waived = checker.unit.waivers.waives(module.start(statement), "cuda-import")
        if is_waived or module.has_comment(*module.span(statement)):
            checker.report(statement, "cuda-import")
            continue
        dropped.update(aliases)
        if len(aliases) == len(statement.names):
            checker.report(statement, "cuda-import", SAFE).removes = statement
        else:
            edits = editing.drop_aliases(module, statement, aliases)
            checker.fix(statement, "cuda-import", SAFE, edits)
    return dropped


def update_imports(checker: Checker) -> None:
    """Drop the imports that the edits leave unused, add those that they need, remove statements."""
    module, dropped = checker.module, _drop_unused(checker)
    edits = checker.list_edits()
    removed = {finding.removes for finding in checker.findings if finding.removes}
    written = " ".join(edit.text for edit in edits)
    lacks_plugin = _lacks_plugin(checker, written)
    needs_anydevice = checker.portable and (lacks_plugin or ANYDEVICE in written)
    if needs_anydevice and ANYDEVICE not in module.bindings:
        checker.leading_edits.append(_import_anydevice(checker, edits, removed))
    beside = _find_torch_imports(checker)
    uses_device = checker.references or any(f.rule == "cuda-method" for f in checker.findings)
    places = beside or (_find_first_import(module) if uses_device else [])
    needs_plugin = lacks_plugin and not checker.portable
    plugin = [f"import {checker.to.facts.plugin_import}"] if needs_plugin else []
    torch = "import torch" if module.torch == "torch" else f"import torch as {module.torch}"
    filled = []
    for statement in places:
        lacks_torch = statement in beside and _lacks_torch(checker, written, statement, dropped)
        if lines := [torch, *plugin] if lacks_torch else plugin:
            after = statement not in removed and (not beside or isinstance(statement, ast.Import))
            checker.trailing_edits.append(editing.insert(module, statement, lines, after))
            filled.append(statement)
    checker.trailing_edits += editing.remove(module, removed, filled)
