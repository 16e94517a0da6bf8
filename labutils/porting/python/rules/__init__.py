"""Run the rules for Python. Each module has `check(checker)`; their text is in rules.yaml."""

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
]


def _plan_rewrite(checker: Checker) -> None:
    """For another framework, list each PyTorch name. That replaces a finding at the same node."""
    found = [f for f in checker.findings if not f.rule.startswith(("compile", "profiler", "fused"))]
    checker.findings = []
    targets.STACKS[checker.to.name].load_code("porting").check(checker, {f.node for f in found})
    listed = {finding.node for finding in checker.findings}
    checker.findings += [finding for finding in found if finding.node not in listed]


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
        kept.append(finding)
    checker.findings = kept


def check(unit: CodeUnit, context: ProjectContext) -> Collector:
    """Raises `SyntaxError`."""
    tree, lowered = parse(unit.text), unit.text.lower()
    has_mention = mentions.has_mention(unit.text)
    has_words = any(word in lowered for word in _KEYWORDS) or libraries.may_have_options(lowered)
    if not has_mention and not has_words and unit.key not in context.decisions.sites:
        return Collector(unit, context)
    checker = Checker(Module(unit.text, tree), unit, context)
    for rule in _RULES:
        rule.check(checker)
    leftovers.clear_findings(checker)
    branches.check(checker)
    checker.apply_waivers()
    serves_several = False
    if has_mention:
        imports.clear_torch_imports(checker)
        leftovers.check(checker)
        code = MultiDeviceCode(checker.module, checker.to)
        _keep_serving_cuda(checker, code)
        serves_several = code.exists and not checker.portable
    if context.to.is_rewrite:
        _plan_rewrite(checker)
        return checker
    imports.check_plugin(checker, MANUAL if serves_several else SAFE)
    checker.apply_waivers()
    if checker.findings or has_mention:
        imports.update_imports(checker)
    return checker
