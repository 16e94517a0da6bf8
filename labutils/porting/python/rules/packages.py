"""Other people's packages and their options, extensions, and `DataParallel`."""

import ast
import re
from collections.abc import Collection, Iterator

from labutils.porting import libraries
from labutils.porting.flow import literals
from labutils.porting.libraries import LIBRARIES, PACKAGES
from labutils.porting.python.checker import Checker
from labutils.porting.python.module import Module
from labutils.porting.python.nodes import (
    called_name,
    get_argument,
    get_imported_name,
    get_keyword,
    get_string,
)

_DATA_PARALLEL = re.compile(
    r"torch\.nn\.(parallel\.(data_parallel\.)?)?(DataParallel|data_parallel)$"
)
_EXTENSION = "torch.utils.cpp_extension."
_TAKES_OPTIONS = re.compile(r"\w*(Arguments|Config|Accelerator)|from_pretrained")
_TOP_LEVEL_PACKAGES = {name.partition(".")[0] for name in PACKAGES} - {"torch"}
_QUESTIONS = (ast.Compare, ast.Tuple, ast.List, ast.Set, ast.Dict)
_GPU = re.compile("(?i)gpu")
# Values that need CUDA, whatever they are given to.
_VALUES = re.compile(
    r"(?P<bitsandbytes>paged_\w+_(8|32)bit|\w+_bnb_8bit|adamw_8bit)|"
    r"(?P<flash_attention_option>flash_attention_\d)|(?P<gpu_option>TensorrtExecutionProvider|(onnxruntime|faiss|tensorflow)-gpu)|"
    r"(?P<hub_kernel>kernels-community/\S+)"
)


def _find_rule(checker: Checker, dotted: str) -> str | None:
    """A module of the project's own may have the name of such a package."""
    package = dotted.partition(".")[0]
    rule, context = libraries.find_import_rule(dotted), checker.context
    if rule and package in context.modules.own_names and package not in ("apex", "triton"):
        imports = context.anydevice.layout.list_imports(checker.unit)
        beside = checker.unit.path.with_name(package)
        is_beside = beside.is_dir() or beside.with_suffix(".py").exists()
        return None if is_beside or any(found.top == package for found in imports) else rule
    return rule


def list_cuda_imports(checker: Checker, rules: Collection[str] | None = None) -> set[str]:
    """List the names that come from such a package, or from the project's files of kernels."""
    names = set()
    with_triton = rules is None or "triton" in rules
    for binding in checker.module.all_bindings:
        rule = _find_rule(checker, binding.dotted)
        is_from_package = rule and rule in (rules or [rule])
        if is_from_package or checker.context.needs_kernel(binding.dotted, with_triton):
            names.add(binding.name)
    return names


def _is_conditional(module: Module, node: ast.AST) -> bool:
    branches = (n for n in module.ancestors(node) if isinstance(n, (ast.If, ast.Try)))
    return any("__main__" not in module.code(branch)[:30] for branch in branches)


def _is_optional(checker: Checker, node: ast.stmt) -> bool:
    """Is this import made only on a condition, here or wherever its file is imported?"""
    if _is_conditional(checker.module, node):
        return True
    stem, search = checker.unit.stem, checker.context.modules.search
    pattern = rf"(from|import) [\w., ]*\b{re.escape(stem)}\b"
    return bool(search(stem, rf"\n\s+{pattern}")) and not search(stem, rf"(?m)^{pattern}")


def _check_imports(checker: Checker) -> None:
    module = checker.module
    for node in module.find(ast.Import, ast.ImportFrom):
        for dotted in (get_imported_name(node, alias) for alias in node.names):
            if rule := _find_rule(checker, dotted):
                finding = checker.report(node, rule, name=libraries.get_package_name(dotted))
                finding.optional = _is_optional(checker, node)
    for name in ("import_module", "__import__"):
        for call in module.find_calls(name):
            dotted = get_string(next(iter(call.args), None)) or "."
            if rule := _find_rule(checker, dotted):
                checker.report(call.args[0], rule, name=libraries.get_package_name(dotted))


def _check_operators(checker: Checker) -> None:
    """PyTorch's own types and operators that the cards lack, known by their last name."""
    module = checker.module
    for row in LIBRARIES.operators:
        found = re.finditer(rf"\.({row.pattern})\b", module.text) if row.word in module.text else ()
        for name in {each[1] for each in found}:
            for node in module.find_named(name):
                is_question = isinstance(module.parent[node], _QUESTIONS)
                if isinstance(node, ast.Attribute) and not is_question:
                    is_torchs = module.resolve(node).startswith("torch.")
                    if is_torchs or (row.is_method and module.get_call(node)):
                        checker.report(node, row.rule, name=name)


def _check_uses(checker: Checker) -> None:
    references = checker.module.find_references(*_TOP_LEVEL_PACKAGES)
    for reference in references + (checker.references if "flex_attention" in checker.text else []):
        if rule := _find_rule(checker, reference.name):
            if reference.binding and _find_rule(checker, reference.binding.dotted):
                checker.clear(reference.node)  # its import is listed
            else:
                checker.report(
                    reference.node, rule, name=libraries.get_package_name(reference.name)
                )


def _is_card_trainer(module: Module, node: ast.AST | None) -> bool:
    """Is it the Trainer of lightning_card.py, which takes "gpu" to mean the card?"""
    return module.resolve(node).split(".")[-2:] == ["lightning_card", "Trainer"]


def _check_lightning(checker: Checker) -> None:
    for reference in checker.module.find_references(*LIBRARIES.lightning):
        if reference.call and reference.name.endswith((".Trainer", ".Fabric", ".LightningCLI")):
            trainer = getattr(get_keyword(reference.call, "trainer_class"), "value", None)
            if _is_card_trainer(checker.module, trainer):
                continue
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


def _check_gpu_keywords(checker: Checker) -> None:
    """As in `YOLO(...).train(device=0)`."""
    module = checker.module
    for package in LIBRARIES.gpu_keywords.keys() & {b.package for b in module.all_bindings}:
        for given in module.find(ast.keyword):
            if re.match(LIBRARIES.gpu_keywords[package], module.code(given)):
                checker.report(given, "gpu-option")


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


def _list_texts(module: Module, value: ast.expr, depth: int = 2) -> Iterator[str | None]:
    """List the constants that a value may be. None stands for one that we cannot see."""
    if isinstance(value, ast.IfExp):
        yield from _list_texts(module, value.body, depth)
        yield from _list_texts(module, value.orelse, depth)
    elif isinstance(value, ast.Constant):
        yield str(value.value)
    elif re.fullmatch(r"[\w.]+\.is_available\(\)", module.code(value)):
        yield "True"  # as it will be on the card
    else:
        yield None
        for given in module.assigned.get(getattr(value, "id", ""), ()) if depth else ():
            yield from _list_texts(module, given, depth - 1)


def _check_option(checker: Checker, key: str, value: ast.expr, holder: ast.AST) -> None:
    if key == "accelerator" and _is_card_trainer(checker.module, getattr(holder, "func", None)):
        return
    texts = list(_list_texts(checker.module, value))
    option = next(filter(None, (libraries.match_option(key, t, checker.to) for t in texts)), None)
    is_librarys = _TAKES_OPTIONS.fullmatch(called_name(holder))
    if option and (is_librarys or not option.own):
        name = option.name or libraries.get_option_name(key)
        checker.report(value, option.rule, on=option.list_cards(checker.to), name=name)
    if key == "fp16" and "True" in texts and is_librarys and isinstance(holder, ast.Call):
        optimizer = get_keyword(holder, "optim")  # Trainer's default is the fused AdamW
        cards = checker.to.cards_with("scaler")
        if cards and (optimizer is None or "fused" in checker.module.code(optimizer)):
            remedy = 'Pass optim="adamw_torch", or bf16=True in place of fp16=True.'
            checker.report(value, "fused-optimizer", on=cards, remedy=remedy)


def _check_values(checker: Checker) -> None:
    module, taken = checker.module, {finding.node for finding in checker.findings}
    is_setup = checker.unit.path.name == "setup.py"
    words = ("8bit", "32bit", "flash_att", "Tensorrt", "-gpu", "kernels-community")
    if not is_setup and not any(word in module.text for word in words):
        return
    for node in module.find(ast.Constant):
        if type(node.value) is str and node not in taken and not literals.is_test(module, node):
            is_listed = is_setup and isinstance(module.parent[node], (ast.List, ast.Tuple))
            if found := _VALUES.fullmatch(node.value):
                checker.report(node, str(found.lastgroup).replace("_", "-"), name=node.value)
            elif is_listed and (need := libraries.find_requirement_rule(node.value)):
                if node.value.startswith("-"):  # a compiler's option
                    continue
                if " " not in node.value.partition(";")[0].strip() or "@" in node.value:
                    checker.report(node, need.rule, name=need.name)


def _get_extension_name(call: ast.Call | None) -> str:
    name = get_string(call and get_argument(call, 0, "name")) or ""
    return name.rpartition(".")[2].lstrip("_")


def check(checker: Checker) -> None:
    module = checker.module
    _check_imports(checker)
    _check_uses(checker)
    _check_operators(checker)
    _check_lightning(checker)
    _check_gpu_names(checker)
    _check_gpu_keywords(checker)
    for reference in checker.references:
        name, call = reference.name, reference.call
        is_used = call or type(module.parent[reference.node]) is ast.ClassDef
        if is_used and _DATA_PARALLEL.match(name):
            finding = checker.report(reference.node, "data-parallel")
            finding.optional = _is_conditional(module, reference.node)
        elif name.startswith(_EXTENSION):
            if re.search(r"(?i)cuda|\.cu\b", module.code(call or reference.node)):
                checker.report(reference.node, "cuda-extension", name=_get_extension_name(call))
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
