"""Code that only CUDA can ever run, such as a kernel's wrapper. It is listed, and not edited."""

import ast
from collections.abc import Iterator

from labutils.porting.catalogue import MANUAL
from labutils.porting.finding import Finding
from labutils.porting.python import editing
from labutils.porting.python.checker import Checker
from labutils.porting.python.rules import packages
from labutils.porting.spans import Span

KERNEL_RULES = ("cuda-extension", "triton", "kernel-language", "cupy")
_BRANCHES = (ast.If, ast.IfExp, ast.Try, ast.BoolOp)


def _is_graph(finding: Finding) -> bool:
    return finding.fields.get("name") == "CUDAGraph"


def _find_spans(checker: Checker) -> Iterator[Span]:
    """Find each function that always calls a kernel, and each block or file that loads one."""
    module = checker.module
    # If every card has its own version of such a package, the code around its kernels is ported.
    rules = [one for one in KERNEL_RULES if any(one not in c.forks for c in checker.to.cards)]
    for finding in checker.findings:
        is_library = finding.rule == "nvidia-library" and finding.optional
        if isinstance(finding.node, ast.stmt) and (finding.rule in rules or is_library):
            block = editing.get_block(module, finding.node)
            span = module.start(block[0]), module.end(block[-1])
            if ".step(" not in module.text[slice(*span)]:  # that will train on the card one day
                yield span
    names = packages.list_cuda_imports(checker, rules)
    uses = [node for name in names for node in module.find_variables(name)]
    graphs = [f.node for f in checker.findings if f.level is MANUAL and f.node and _is_graph(f)]
    for node in [*uses, *graphs]:
        function = module.scope(node)
        around = (outer for outer in module.ancestors(node) if module.scope(outer) is function)
        if isinstance(function, ast.FunctionDef) and ".step(" not in module.code(function):
            if not any(isinstance(outer, _BRANCHES) for outer in around):
                yield module.span(function)


def check(checker: Checker) -> None:
    """Of the fixes in such code, the first becomes a manual finding, and the others go."""
    fixes = [finding for finding in checker.findings if finding.level is not MANUAL]
    for start, end in sorted(_find_spans(checker)) if fixes else ():
        inside = [f for f in fixes if start <= f.offset < end and f.level is not MANUAL]
        if inside and not any(map(checker.is_waived, inside)):
            first = min(inside, key=lambda finding: finding.offset)
            first.make_manual("cuda-only-code")
            checker.withdraw([finding for finding in inside if finding is not first])
            fixes = [finding for finding in fixes if finding not in inside]
