"""The imports that the other rules' edits need, and those that they leave unused."""

import ast
import re
from collections import defaultdict
from collections.abc import Sequence

from labutils.porting import mentions
from labutils.porting.catalogue import MANUAL, SAFE, Level
from labutils.porting.destination import ANYDEVICE
from labutils.porting.portable_module import ImportLine
from labutils.porting.python import editing, importing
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


def keep_ambiguous_names(checker: Checker) -> None:
    """A name that has another meaning on some machines cannot be replaced."""
    module = checker.module
    bindings = {reference.binding for reference in checker.references}
    ambiguous = {b for b in bindings if b and b.dotted != "torch" and module.is_ambiguous(b)}
    nodes = {node for r in checker.references if r.binding in ambiguous for node in r.nodes}
    for finding in checker.findings:
        if finding.node in nodes and finding.level is not MANUAL:
            finding.make_manual("cuda-import")


def _is_exported(checker: Checker, name: str) -> bool:
    """May other files take this name from this one?"""
    is_listed = checker.unit.path.name == "__init__.py" or "__all__" in checker.module.assigned
    return is_listed or checker.context.is_imported_from(checker.unit, name)


def _find_unused(checker: Checker) -> dict[ast.Import | ast.ImportFrom, list[ast.alias]]:
    module = checker.module
    removed = [module.span(finding.removes) for finding in checker.findings if finding.removes]
    replaced = Spans([edit[:2] for edit in checker.list_edits()] + removed)
    used = {reference.binding for reference in checker.references}
    still_used = {r.binding for r in checker.references if module.start(r.nodes[0]) not in replaced}
    written = " ".join(edit.text for edit in checker.list_edits())
    unused = defaultdict(list)
    for binding in module.all_bindings:
        if not binding.alias or isinstance(binding.statement, ast.Assign):
            continue
        is_torch = binding.dotted == "torch"
        is_cuda = _CUDA.match(binding.alias.name if is_torch else binding.dotted)
        lost_its_uses = binding in used - still_used
        if binding.name == "*" or (
            is_cuda and not is_torch and _is_exported(checker, binding.name)
        ):
            if is_cuda and not (checker.portable and "backends" in binding.dotted):
                checker.report(binding.statement, "cuda-import")
        elif is_torch and checker.portable:  # `import torch.cuda` works on every build
            is_written = re.search(rf"\b{binding.name}\.", written)
            if lost_its_uses and not is_written and _may_drop_torch(checker, binding.name):
                unused[binding.statement].append(binding.alias)
        elif is_cuda or binding.dotted.startswith("torch.profiler"):
            is_idle = is_cuda and not checker.portable and (is_torch or binding not in used)
            if lost_its_uses or is_idle:
                unused[binding.statement].append(binding.alias)
    return unused


def _may_drop_torch(checker: Checker, name: str) -> bool:
    """A later cell, another file or a quoted annotation may still need the name."""
    module = checker.module
    is_quoted = re.search(rf"""["']{name}\.""", module.text)
    is_simple = len(module.bindings[name]) == 1 and checker.unit.path.suffix == ".py"
    return is_simple and not is_quoted and not checker.context.is_imported_from(checker.unit, name)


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
    is_read = not checker.portable and any(b and b.dotted == "torch" for b in bindings)
    is_used = is_read or re.search(r"\btorch\.", written)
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


def _choose_run(
    checker: Checker, line: ImportLine, first_use: int
) -> list[importing.Import] | None:
    """Choose the run of imports that the added module joins. None if no place is sure to work."""
    module = checker.module
    runs = [[s for s in run if module.end(s) <= first_use] for run in importing.list_runs(module)]
    runs = [run for run in runs if run]
    if line.beside is not None:
        return next((run for run in runs if line.beside in map(module.line_start, run)), None)
    with_torch = [run for run in runs if any("torch" in module.code(s) for s in run)]
    return next(iter(with_torch or runs), [])


def _import_anydevice(checker: Checker, removed: set[ast.stmt]) -> Edit | None:
    """Import the added module at the top level, before its first use."""
    module, anydevice = checker.module, checker.context.anydevice
    uses = [edit.start for edit in checker.list_edits() if f"{ANYDEVICE}." in edit.text]
    line = anydevice.make_import(checker.unit)
    run = line and _choose_run(checker, line, min(uses, default=len(module.text)))
    if line is None or run is None:
        return None
    kept = [statement for statement in run if statement not in removed]
    if kept and "\n" in line.text:
        text = line.text if uses else f"{line.text}  # noqa: F401"
        return editing.insert(module, kept[-1], ["", *text.splitlines()], after=True)
    if kept:
        codes = [] if uses else ["F401"]
        return importing.insert_sorted(module, kept, line.text, anydevice.is_first_party, codes)
    body = module.tree.body
    has_docstring = ast.get_docstring(module.tree) is not None and len(body) > 1
    return editing.insert_above(
        module, run[0] if run else body[has_docstring], line.text.splitlines()
    )


def _leave_unported(checker: Checker) -> None:
    """No import of the added module is sure to work here, so every fix becomes manual."""
    checker.withdraw([f for f in checker.findings if f.rule == "cuda-import" and f.level is SAFE])
    for finding in checker.findings:
        if finding.level is not MANUAL and not finding.waived:
            finding.make_manual("anydevice-import")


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
        if (edit := _import_anydevice(checker, removed)) is None:
            return _leave_unported(checker)
        checker.leading_edits.append(edit)
    beside = _find_torch_imports(checker)
    uses_device = checker.references or any(f.rule == "cuda-method" for f in checker.findings)
    places = beside or (_find_first_import(module) if uses_device else [])
    needs_plugin = lacks_plugin and not checker.portable
    name = checker.to.facts.plugin_import
    remark = "" if f"{name}." in written else "  # noqa: F401"
    plugin = [f"import {name}{remark}"] if needs_plugin else []
    torch = "import torch" if module.torch == "torch" else f"import torch as {module.torch}"
    added_at = [edit.start for edit in checker.leading_edits]
    filled = [statement for statement in removed if module.line_start(statement) in added_at]
    for statement in places:
        lacks_torch = statement in beside and _lacks_torch(checker, written, statement, dropped)
        if lines := [torch, *plugin] if lacks_torch else plugin:
            after = statement not in removed and (not beside or isinstance(statement, ast.Import))
            checker.trailing_edits.append(editing.insert(module, statement, lines, after))
            filled.append(statement)
    checker.trailing_edits += editing.remove(module, removed, filled)
