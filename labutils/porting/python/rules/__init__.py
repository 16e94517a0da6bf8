"""Run the rules for Python. Each module has `check(checker)`; their text is in rules.yaml."""

import ast

from labutils import targets
from labutils.porting import libraries, mentions
from labutils.porting.catalogue import MANUAL, SAFE
from labutils.porting.collector import Collector, ProjectContext
from labutils.porting.libraries import LIBRARIES, PACKAGES
from labutils.porting.python.checker import Checker
from labutils.porting.python.module import Module, parse
from labutils.porting.python.multi_device import MultiDeviceCode
from labutils.porting.python.rules import (
    branches,
    cuda_api,
    cuda_only,
    dtypes,
    environment,
    features,
    imports,
    leftovers,
    packages,
    placement,
    precision,
    strings,
)
from labutils.porting.unit import CodeUnit

_RULES = (environment, cuda_api, precision, dtypes, placement, features, packages, strings)
# A text with no mention, and none of these, has nothing to find.
_KEYWORDS = [
    *"torch flash_att double( pin_memory .to( .compile( gpu 8bit paged_ _alloc_conf".split(),
    *"tensorrt setup( device_map pipeline(".split(),
    *(f"{name}:" for name in targets.REHEARSABLE),
    *(package.lower().partition(".")[0] for package in PACKAGES),
    *LIBRARIES.lightning,
    *LIBRARIES.gpu_keywords,
    *(row.word for row in LIBRARIES.operators),
]


def _has_keywords(text: str) -> bool:
    lowered = text.lower()
    has_keyword = any(word in lowered for word in _KEYWORDS)
    return has_keyword or mentions.has_mention(text) or libraries.may_have_options(lowered)


def _plan_rewrite(checker: Checker) -> None:
    """For another framework, list each PyTorch name. That replaces a finding at the same node."""
    found = [f for f in checker.findings if not f.rule.startswith(("compile", "profiler", "fused"))]
    checker.findings = []
    targets.STACKS[checker.to.name].load_code("porting").check(checker, {f.node for f in found})
    listed = {finding.node for finding in checker.findings}
    checker.findings += [finding for finding in found if finding.node not in listed]


def _keep_annotations(checker: Checker) -> None:
    """Every build of torch has the types of `torch.cuda`, and `anydevice.runtime.X` is no type."""
    names = [f for f in checker.findings if isinstance(f.node, (ast.Name, ast.Attribute))]
    if checker.portable:
        checker.withdraw([f for f in names if f.node and checker.module.is_in_annotation(f.node)])


def _keep_serving_cuda(checker: Checker, code: MultiDeviceCode) -> None:
    """Code that already serves several devices goes on serving CUDA."""
    kept = []
    for finding in checker.findings:
        is_unguarded_package = finding.rule in (*PACKAGES.values(), "data-parallel")
        if finding.offset in code.served_spans and not is_unguarded_package:
            continue
        if finding.offset in code.cuda_only_spans:
            if checker.portable:
                continue
            finding.reached = False
        if code.must_keep(finding.offset) and finding.level is not MANUAL:
            if finding.rule in ("cuda-switch", "tf32", "variable-without-twin"):
                continue  # the other cards ignore it
            finding.make_manual("several-devices")
        if finding.rule == "several-devices" and (branch := code.suggest_branch(finding.offset)):
            finding.fields = {"remedy": f"Beside the case for CUDA, add {branch}."}
        kept.append(finding)
    checker.findings = kept


def check(unit: CodeUnit, context: ProjectContext) -> Collector:
    """Raises `SyntaxError`."""
    module, readers = context.modules.get_parsed(unit), context.readers
    is_reader = unit in readers.of_settings or unit in readers.of_options
    if not module and not is_reader and not _has_keywords(unit.text):
        parse(unit.text)
        return Collector(unit, context)
    checker = Checker(module or Module(unit), context)
    for rule in _RULES:
        rule.check(checker)
    leftovers.clear_findings(checker)
    _keep_annotations(checker)
    imports.keep_ambiguous_names(checker)
    if checker.has_mention:
        imports.clear_torch_imports(checker)
        leftovers.check(checker)
    branches.check(checker)
    cuda_only.check(checker)
    checker.apply_waivers()
    serves_several = False
    if checker.has_mention and checker.findings:
        code = MultiDeviceCode(checker.module, checker.to)
        _keep_serving_cuda(checker, code)
        serves_several = code.exists and not checker.portable
    if context.to.is_rewrite:
        _plan_rewrite(checker)
        return checker
    imports.check_plugin(checker, MANUAL if serves_several else SAFE)
    checker.apply_waivers()
    if checker.findings or checker.has_mention:
        imports.update_imports(checker)
    return checker
