"""Code that already chooses between CUDA and another kind of card. It keeps serving CUDA."""

import ast
import itertools
import re
from collections.abc import Iterator, Sequence

from labutils.porting import destination
from labutils.porting.destination import ANYDEVICE, OTHER_DEVICE, Destination
from labutils.porting.python.module import Module
from labutils.porting.python.nodes import Node, get_sides, get_string
from labutils.porting.spans import Span, Spans

_CUDA = re.compile(r"(?i)cuda|nccl")
_NEGATED = re.compile(r"\bnot\b|!=")
_Case = tuple[Node | None, Sequence[Node]]
"""A test, or None for the last resort, and what it selects."""


def _list_cases(first: ast.If | ast.IfExp) -> list[_Case]:
    """List the cases of an `if` with its `elif` and `else`, or the same as an expression."""
    body, rest = get_sides(first)
    if len(rest) == 1 and isinstance(rest[0], type(first)):
        return [(first.test, body), *_list_cases(rest[0])]
    return [(first.test, body), (None, rest)] if rest else [(first.test, body)]


def _get_purpose(module: Module, statement: ast.stmt) -> str | None:
    """Say what an `if` with no `else` does, in words that are the same for each kind of card."""
    if not isinstance(statement, ast.If) or statement.orelse:
        return "return" if isinstance(statement, ast.Return) else None
    if isinstance(statement.body[-1], ast.Return):
        return "return"
    start = re.split(r"[=(]", module.code(statement.body[0]))[0]
    return _CUDA.sub("", OTHER_DEVICE.sub("", start))


def _find_runs_of_ifs(module: Module, body: list[ast.stmt]) -> Iterator[list[_Case]]:
    for purpose, run in itertools.groupby(body, lambda statement: _get_purpose(module, statement)):
        if purpose is not None:
            yield [(s.test, s.body) if isinstance(s, ast.If) else (None, [s]) for s in run]


def _find_choices(module: Module) -> Iterator[list[_Case]]:
    for node in module.find(ast.If, ast.IfExp):
        if getattr(module.parent[node], "orelse", None) not in (node, [node]):
            yield _list_cases(node)
    for match in module.find(ast.Match):
        yield [(case.pattern, case.body) for case in match.cases]
    for block in [module.tree, *module.find(ast.FunctionDef), *module.find(ast.If, ast.For)]:
        yield from _find_runs_of_ifs(module, block.body)
    for attempt in module.find(ast.Try):
        if attempt.handlers and isinstance(attempt.body[0], (ast.Import, ast.ImportFrom)):
            yield [(attempt.body[0], attempt.body[1:]), (None, attempt.handlers)]


def _may_name_other_devices(text: str, to: Destination) -> bool:
    lowered = text.lower()
    words = (word for word in destination.OTHER_DEVICES if word in lowered)
    found = (re.search(rf"{word}(?<![a-z]{word})(?![a-z])", lowered) for word in words)
    return to.card.backend in lowered or any(found)


class MultiDeviceCode:
    def __init__(self, module: Module, to: Destination) -> None:
        self._module, self.to = module, to
        self._served: list[Span] = []
        self._cuda_only: list[Span] = []
        self._contested: dict[Span, str] = {}
        """Each choice that lacks the target, with the branch that would add it."""
        self.exists = False
        if ANYDEVICE in module.bindings:
            self._find_guards()
        has_others = _may_name_other_devices(module.text, to)
        for cases in _find_choices(module) if has_others else ():
            self._check_choice(cases)
        kinds = (ast.Tuple, ast.List, ast.Set, ast.BoolOp) if has_others else ()
        for node in module.find(ast.Dict, *kinds):
            self._check_collection(node)
        self.served_spans = Spans(self._served + self._cuda_only)
        """What is CUDA's own case, where the target has its own too."""
        self.cuda_only_spans = Spans(self._cuda_only)
        """The part of that which the target never runs."""
        self._kept = Spans(self._contested)

    def must_keep(self, offset: int) -> bool:
        """Would a rewrite here take CUDA away from code that serves several devices?"""
        return offset in self._kept or (self.exists and not self.to.portable)

    def suggest_branch(self, offset: int) -> str | None:
        """Return the branch to add to the choice around this place."""
        return next((new for (a, b), new in self._contested.items() if a <= offset < b), None)

    def _respell(self, code: str, others: str) -> str:
        """Spell CUDA's case for each card that the others lack."""
        cases = []
        code = re.sub(r"\.cuda\([^()]*\)", '.to("cuda")', code)  # `to` works with every card
        for card in map(destination.get, self.to.card_names):
            if not card.is_named_in(others):
                case = _CUDA.sub(lambda word: card.respell(word[0]), " ".join(code.split()))  # noqa: B023
                probe = f"torch.{card.name}.is_available()"
                cases.append(case.replace(probe, f'hasattr(torch, "{card.name}") and {probe}'))
        return " and ".join(f"`{case}`" for case in cases)

    def _copy_case(self, cases: list[_Case], tests: list[str]) -> str:
        found = (case for case, test in zip(cases, tests, strict=True) if _CUDA.search(test))
        test, body = next(found, (None, cases[-1][1]))
        condition = self._get_code([test]) or "torch.cuda.is_available()"
        code = "; ".join(self._get_code([node]) for node in body)
        code = code if len(code) < 160 else f"{self._get_code(body[:1])[:80]} ..."
        if isinstance(test, ast.pattern):
            branch = f"case {condition}: {code}"
        elif isinstance(body[0], ast.expr):
            branch = f"{code} if {condition} else ..."
        else:
            branch = f"{'if' if isinstance(body[-1], ast.Return) else 'elif'} {condition}: {code}"
        return self._respell(branch, " ".join(tests))

    def _get_span(self, nodes: Sequence[Node | None]) -> Span:
        real = [node for node in nodes if node]
        return (self._module.start(real[0]), self._module.end(real[-1])) if real else (0, 0)

    def _get_code(self, nodes: Sequence[Node | None]) -> str:
        return self._module.text[slice(*self._get_span(nodes))]

    def _find_guards(self) -> None:
        """Note what an earlier port to `any` has kept for CUDA."""
        for node in self._module.find(ast.Compare):
            if self._module.code(node.left) in (f"{ANYDEVICE}.TYPE", f"{ANYDEVICE}.CARD"):
                self._served.append(self._get_span([node]))
                branch = self._module.parent[node]
                is_cuda = get_string(node.comparators[0]) == "cuda"
                if is_cuda and getattr(branch, "test", None) is node:
                    body, other = get_sides(branch)
                    side = body if isinstance(node.ops[0], ast.Eq) else other
                    self._cuda_only.append(self._get_span(side))

    def _read_test(self, test: Node | None) -> str:
        """In `kind == "cuda" and card.is_available()`, the second half is no case for that card."""
        code, nodes = self._get_code([test]), ast.walk(test) if test else ()
        offers_several = any(isinstance(n, (ast.Or, ast.Tuple, ast.List, ast.Set)) for n in nodes)
        return OTHER_DEVICE.sub("", code) if _CUDA.search(code) and not offers_several else code

    def _check_choice(self, cases: list[_Case]) -> None:
        tests = [self._read_test(test) for test, _ in cases]
        last_test, last_body = cases[-1]
        last = self._get_code(last_body) if last_test is None else ""
        # As in `"nccl" if kind == "cuda" else "hccl"`.
        has_backend = re.search(f"[\"']{self.to.card.backend}[\"']", last)
        has_cuda_test = any(map(_CUDA.search, tests))
        last_is_ours = (
            len(last) < 120 and has_cuda_test and (self.to.is_named_in(last) or has_backend)
        )
        has_other = last_is_ours or any(OTHER_DEVICE.search(test) for test in tests)
        if not has_other or not (has_cuda_test or _CUDA.search(last)):
            return
        self.exists = True
        if not last_is_ours and not self.to.is_named_in(" ".join(tests)):
            span = self._get_span([cases[0][0], *last_body])
            self._contested[span] = self._copy_case(cases, tests)
            return
        for (test, body), code in zip(cases, tests, strict=True):
            if _CUDA.search(code):
                self._served.append(self._get_span([test]))
            is_other = bool(_CUDA.search(code) or OTHER_DEVICE.search(code))
            is_ours = any(destination.get(c).is_named_in(code) for c in self.to.card_names)
            if test is None and not last_is_ours and not _NEGATED.search("".join(tests)):
                is_other = True
            if is_other and not is_ours and not _NEGATED.search(code):
                self._cuda_only.append(self._get_span(body))

    def _check_collection(self, node: ast.expr) -> None:
        """Such as `("cuda", "npu")`, a table with both as keys, or `on_cuda or on_npu`."""
        if isinstance(node, ast.BoolOp):
            names = list(map(self._module.code, node.values)) if isinstance(node.op, ast.Or) else []
        else:
            items = getattr(node, "keys", None) or getattr(node, "elts", ())
            names = [(get_string(item) or "").partition(":")[0] for item in items]
            names = [name if name.isalpha() else "" for name in names]
        has_backend = self.to.card.backend in names
        has_other = has_backend or any(map(OTHER_DEVICE.search, names))
        is_table = isinstance(node, ast.Dict) and {"cuda", "cpu"} <= set(names)
        if is_table or (has_other and any(map(_CUDA.search, names))):
            self.exists |= has_other
            is_served = has_backend or self.to.is_named_in(" ".join(names))
            if is_served:
                self._served.append(self._get_span([node]))
                return
            at = next(at for at, name in enumerate(names) if _CUDA.search(name))
            parts = [getattr(node, field, None) for field in ("keys", "elts", "values")]
            item = ": ".join(self._get_code([part[at]]) for part in parts if part)
            self._contested[self._get_span([node])] = self._respell(item[:160], " ".join(names))
