"""For a rewrite in MindSpore: list each PyTorch name in use, with its counterpart."""

import ast
import re

from labutils.porting.catalogue import StrictRecord
from labutils.porting.python.checker import Checker
from labutils.porting.python.nodes import Node
from labutils.vendors.mindspore import TARGET

_Counterpart = str | tuple[str, str]
"""A name, or a name and what differs. An empty name means that there is none."""


class SameNames(StrictRecord, frozen=True):
    module: str
    names: str


class Counterparts(StrictRecord, frozen=True):
    """twins.yaml."""

    same: dict[str, SameNames]
    names: dict[str, _Counterpart]
    methods: dict[str, _Counterpart]


COUNTERPARTS = TARGET.load_facts("twins", Counterparts)


def _report(checker: Checker, node: Node, name: str, counterpart: _Counterpart | None) -> None:
    if counterpart is None:
        checker.report(node, "mindspore-unlisted", name=name)
        return
    new, note = (counterpart, "") if isinstance(counterpart, str) else counterpart
    rule = "mindspore-differs" if note else "mindspore-twin"
    checker.report(node, rule if new else "mindspore-no-twin", name=name, new=new, note=note)


def _look_up(name: str) -> tuple[str, _Counterpart | None]:
    """Return as much of the name as the table knows, and its counterpart."""
    module, _, last = name.rpartition(".")
    same = COUNTERPARTS.same.get(module)
    if same and last in same.names.split():
        return name, f"{same.module}.{last}"
    known = name
    while known and known not in COUNTERPARTS.names:  # torch.no_grad().__enter__, dist.ReduceOp.SUM
        known = known.rpartition(".")[0]
    return (known, COUNTERPARTS.names[known]) if known else (name, None)


def check(checker: Checker, taken: set[Node]) -> None:
    """`taken` holds the nodes that the CUDA rules have reported. The checker starts empty."""
    module = checker.module
    for reference in module.find_references("torch", "torchvision"):
        name, counterpart = _look_up(reference.name)
        is_cuda = re.match(r"torch\.(cuda|backends)\b", name) or taken.intersection(reference.nodes)
        if counterpart or ("." in name and not is_cuda):
            _report(checker, reference.node, name, counterpart)
    if not checker.findings:
        return
    for node in module.find(ast.Attribute):
        if node.attr in COUNTERPARTS.methods and module.get_call(node) and not module.resolve(node):
            _report(checker, node, f".{node.attr}()", COUNTERPARTS.methods[node.attr])
    for method in module.find(ast.FunctionDef):
        if method.name == "forward" and isinstance(module.parent[method], ast.ClassDef):
            _report(checker, method, "forward", "mindspore.nn.Cell.construct")
