"""Other people's packages and their options, extensions, and `DataParallel`."""

import ast
import re
from collections.abc import Iterator

from labutils.porting import libraries
from labutils.porting.catalogue import REVIEW
from labutils.porting.flow import literals
from labutils.porting.libraries import LIBRARIES, PACKAGES
from labutils.porting.python.checker import Checker
from labutils.porting.python.module import Module
from labutils.porting.python.nodes import called_name, get_imported_name, get_keyword, get_string

_DATA_PARALLEL = re.compile(
    r"torch\.nn\.(parallel\.(data_parallel\.)?)?(DataParallel|data_parallel)$"
)
_EXTENSION = "torch.utils.cpp_extension."
_TAKES_OPTIONS = re.compile(r"\w*(Arguments|Config|Accelerator)|from_pretrained")
_TOP_LEVEL_PACKAGES = {name.partition(".")[0] for name in PACKAGES} - {"torch"}
_GPU = re.compile("(?i)gpu")
# Values that need CUDA, whatever they are given to.
_VALUES = re.compile(
    r"(?P<bitsandbytes>paged_\w+_(8|32)bit|\w+_bnb_8bit|adamw_8bit)|"
    r"(?P<flash_attention_option>flash_attention_\d)|(?P<gpu_option>TensorrtExecutionProvider)"
)


def _find_rule(checker: Checker, dotted: str) -> str | None:
    """A module of the project's own may have the name of such a package."""
    package = dotted.partition(".")[0]
    is_own = package != "torch" and package in checker.context.own_modules
    is_shadowed = is_own and package not in ("apex", "triton")
    return None if is_shadowed else libraries.find_import_rule(dotted)


def list_cuda_imports(checker: Checker) -> set[str]:
    """List the names that come from such a package, or from the project's files of kernels."""
    kernels = checker.context.kernel_modules - {checker.unit.stem}
    return {
        binding.name
        for binding in checker.module.all_bindings
        if _find_rule(checker, binding.dotted) or not kernels.isdisjoint(binding.dotted.split("."))
    }


def _check_imports(checker: Checker) -> None:
    module = checker.module
    for node in module.find(ast.Import, ast.ImportFrom):
        for dotted in (get_imported_name(node, alias) for alias in node.names):
            if rule := _find_rule(checker, dotted):
                checker.report(node, rule, name=dotted.partition(".")[0])
    has_dynamic_import = "import_module" in module.text or "__import__" in module.text
    for call in module.find(ast.Call) if has_dynamic_import else ():
        if called_name(call) in ("import_module", "__import__") and call.args:
            if rule := _find_rule(checker, name := get_string(call.args[0]) or "."):
                checker.report(call.args[0], rule, name=name)


def _check_uses(checker: Checker) -> None:
    references = checker.module.find_references(*_TOP_LEVEL_PACKAGES)
    for reference in references + (checker.references if "flex_attention" in checker.text else []):
        if rule := _find_rule(checker, reference.name):
            if reference.binding and _find_rule(checker, reference.binding.dotted):
                checker.clear(reference.node)  # its import is listed
            else:
                checker.report(reference.node, rule, name=reference.name)


def _check_lightning(checker: Checker) -> None:
    for reference in checker.module.find_references(*LIBRARIES.lightning):
        if reference.call and reference.name.endswith((".Trainer", ".Fabric", ".LightningCLI")):
            value = getattr(get_keyword(reference.call, "accelerator"), "value", None)
            if not isinstance(value, ast.Call) and get_string(value) not in ("cpu", "gpu", "cuda"):
                checker.report(reference.node, "lightning").silent_override = True


def _check_gpu_names(checker: Checker) -> None:
    """Some libraries say "gpu" and never "cuda", as in `ray.remote(num_gpus=1)`."""
    for reference in checker.module.find_references(*LIBRARIES.with_gpu_names):
        call = reference.call
        keywords = [k for k in call.keywords if _GPU.search(k.arg or "")] if call else []
        is_asked = any(checker.module.code(k.value) not in ("0", "False", "None") for k in keywords)
        if is_asked or _GPU.search(reference.name):
            checker.report(reference.node, "gpu-option").silent_override = True


def _list_named_values(module: Module) -> Iterator[tuple[str | None, ast.expr, ast.AST]]:
    """List each keyword, key and assigned constant, with its value and the node that holds it."""
    for given in module.find(ast.keyword):
        yield given.arg, given.value, module.parent[given]
    for table in module.find(ast.Dict):
        for key, value in zip(table.keys, table.values, strict=True):
            yield get_string(key), value, table
    for statement in module.find(ast.Assign):
        target = statement.targets[0]
        if type(statement.value) is ast.Constant:
            name = get_string(getattr(target, "slice", None)) or getattr(target, "attr", None)
            yield name, statement.value, statement


def _check_option(checker: Checker, key: str, value: ast.expr, holder: ast.AST) -> None:
    text = str(value.value) if isinstance(value, ast.Constant) else None
    if re.fullmatch(r"[\w.]+\.is_available\(\)", checker.module.code(value)):
        text = "True"  # as it will be on the card
    option = libraries.match_option(key, text, checker.to)
    is_librarys = _TAKES_OPTIONS.fullmatch(called_name(holder))
    if option and (is_librarys or not option.own):
        cards, name = option.list_cards(checker.to), libraries.get_option_name(key)
        edits = checker.substitute(value, checker.module.quote(option.becomes, value))
        checker.fix(value, option.rule, REVIEW, edits if option.becomes else None, cards, name=name)
    if (key, text) == ("fp16", "True") and is_librarys and isinstance(holder, ast.Call):
        optimizer = get_keyword(holder, "optim")  # Trainer's default is the fused AdamW
        cards = checker.to.cards_with("scaler")
        if cards and (optimizer is None or "fused" in checker.module.code(optimizer)):
            remedy = 'Pass optim="adamw_torch", or bf16=True in place of fp16=True.'
            checker.report(value, "fused-optimizer", on=cards, remedy=remedy)


def _check_values(checker: Checker) -> None:
    module, taken = checker.module, {finding.node for finding in checker.findings}
    is_setup = checker.unit.path.name == "setup.py"
    words = ("8bit", "32bit", "flash_att", "Tensorrt")
    if not is_setup and not any(word in module.text for word in words):
        return
    for node in module.find(ast.Constant):
        if type(node.value) is str and node not in taken and not literals.is_test(module, node):
            is_listed = is_setup and isinstance(module.parent[node], (ast.List, ast.Tuple))
            if found := _VALUES.fullmatch(node.value):
                checker.report(node, str(found.lastgroup).replace("_", "-"), name=node.value)
            elif is_listed and (need := libraries.find_requirement_rule(node.value)):
                if " " not in node.value.partition(";")[0].strip() or "@" in node.value:
                    checker.report(node, need.rule, name=need.name)


def check(checker: Checker) -> None:
    module = checker.module
    _check_imports(checker)
    _check_uses(checker)
    _check_lightning(checker)
    _check_gpu_names(checker)
    for reference in checker.references:
        name, call = reference.name, reference.call
        is_used = call or type(module.parent[reference.node]) is ast.ClassDef
        if is_used and _DATA_PARALLEL.match(name):
            checker.report(reference.node, "data-parallel")
        elif name.startswith(_EXTENSION):
            if re.search(r"(?i)cuda|\.cu\b", module.code(call or reference.node)):
                checker.report(reference.node, "cuda-extension")
                checker.clear(call or reference.node)
        elif re.search(r"\.SDPBackend\.(CUDNN|FLASH|EFFICIENT)_ATTENTION$", name):
            around = module.parent[reference.node]
            if not isinstance(around, ast.List) or ".MATH" not in module.code(around):
                checker.report(reference.node, "attention-backend", name=name.rpartition(".")[2])
            else:  # every device has that one
                checker.clear(reference.node)
    if libraries.may_have_options(module.text):
        for key, value, holder in _list_named_values(module):
            is_short = key and (len(key) < 30 or isinstance(holder, ast.Call))
            if key and is_short and libraries.find_options(key):
                _check_option(checker, key, value, holder)
    _check_values(checker)
