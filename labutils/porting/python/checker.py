"""The collector for Python: its findings are at nodes, and it spells the target's names."""

import ast
import itertools
from collections.abc import Sequence

from labutils.porting import mentions
from labutils.porting.catalogue import MANUAL, Level
from labutils.porting.collector import Cards, Collector, ProjectContext
from labutils.porting.destination import ANYDEVICE
from labutils.porting.finding import Finding
from labutils.porting.flow.literals import Place
from labutils.porting.python import editing
from labutils.porting.python.module import Module
from labutils.porting.python.nodes import Node
from labutils.porting.spans import Edit, Span

Edits = list[Edit] | None
"""None where no edits will do."""


class Checker(Collector):
    def __init__(self, module: Module, context: ProjectContext) -> None:
        super().__init__(module.unit, context)
        self.module = module
        self.has_mention = mentions.has_mention(module.text)
        self.references = module.find_references("torch")

    # Findings

    def clear(self, where: Span | Node) -> None:
        self.cleared.append(where if isinstance(where, tuple) else self.module.span(where))

    def report(
        self, node: Node, rule: str, level: Level = MANUAL, /, on: Cards = (), **fields: str
    ) -> Finding:
        """Add a finding that has no edits."""
        # An attribute's own line is its last: `.cuda()` may end a call of many lines.
        at = self.module.end(node) - 1 if hasattr(node, "attr") else self.module.start(node)
        finding = self.add((at, at), rule, level, on=on, **fields)
        finding.node = node
        return finding

    def fix(
        self, node: Node, rule: str, level: Level, edits: Edits, on: Cards = (), **fields: str
    ) -> Finding:
        """Add a finding with its edits. It is manual if it has None, or if they lose a comment."""
        finding = self.report(node, rule, level, on=on, **fields)
        finding.edits = edits or []
        loses_comment = any(self.module.has_comment(start, end) for start, end, _ in finding.edits)
        if edits is None or loses_comment or not self.module.has_exact_span(node):
            finding.make_manual()
        return finding

    def rewrite(
        self, node: Node, rule: str, level: Level, text: str, /, on: Cards = (), **fields: str
    ) -> Finding:
        """Add a finding whose fix puts `text` in place of its node."""
        return self.fix(node, rule, level, [self.replace(node, text)], on=on, **fields)

    def remove(
        self, node: Node, rule: str, level: Level, /, on: Cards = (), **fields: str
    ) -> Finding:
        """Keep a statement away from the target. In one code base, CUDA still runs it."""
        module, statement = self.module, self.module.find_lone_statement(node)
        if statement and self.portable and editing.is_on_own_lines(module, statement):
            guard = f"if {self.spell_cuda_test(node)}:{editing.make_indent(module, statement)}"
            return self.fix(node, rule, level, [self.prepend(statement, guard)], on=on, **fields)
        if not statement or self.portable or module.has_comment(*module.span(statement)):
            return self.report(node, rule, on=on, **fields)
        finding = self.report(node, rule, level, on=on, **fields)
        finding.removes = statement
        return finding

    def get_place(self, node: Node) -> Place:
        return self.unit, self.module.start(node)

    # Edits

    def replace(self, node: Node, text: str) -> Edit:
        return Edit(*self.module.span(node), text)

    def prepend(self, node: Node, text: str) -> Edit:
        return Edit(self.module.start(node), self.module.start(node), text)

    def append(self, node: Node, text: str) -> Edit:
        return Edit(self.module.end(node), self.module.end(node), text)

    def wrap(self, node: Node, before: str, after: str = ")") -> list[Edit]:
        """Put text around an expression, which may have edits of its own."""
        return [self.prepend(node, before), self.append(node, after)]

    def rename(self, node: ast.Attribute, attribute: str) -> Edit:
        return Edit(*self.module.attribute_span(node), attribute)

    def substitute(self, node: Node, text: str) -> list[Edit]:
        """Use `text` on the target. In one code base, CUDA keeps the expression as it was."""
        if self.portable:
            return self.wrap(node, "(", f" if {self.spell_cuda_test(node)} else {text})")
        return [self.replace(node, text)]

    def make_index_zero(self, number: ast.expr) -> list[Edit]:
        """Change a card's number, for a card of which a process has only one."""
        if self.portable:
            return self.wrap(number, f"{ANYDEVICE}.index(")
        return [self.replace(number, "0")]

    def drop_arguments(self, call: ast.Call, given: Sequence[Node], cards: list[str]) -> list[Edit]:
        """Keep arguments from these cards. In one code base they must be keywords."""
        if not self.portable:
            return editing.edit_arguments(self.module, call, drop=given)
        opening = f"**{ANYDEVICE}.except_on({self.module.quote(cards[0], call)}, "
        ordered = editing.sort_arguments(self.module, call)
        edits = []
        for (is_dropped, _), run in itertools.groupby(ordered, lambda n: (n in given, n.lineno)):
            if is_dropped:
                nodes = list(run)
                edits += [self.prepend(nodes[0], opening), self.append(nodes[-1], ")")]
        return edits

    # The target's names, as expressions that can stand at a node

    def spell_cuda_test(self, at: Node) -> str:
        return f"{ANYDEVICE}.TYPE == {self.module.quote('cuda', at)}"

    def spell_device(self, at: Node) -> str:
        """Spell the device that tensors go to."""
        return f"{ANYDEVICE}.TYPE" if self.portable else self.module.quote(self.to.card.name, at)

    def spell_card(self, at: Node) -> str:
        """Spell it for a test, which must be false if one code base is told to use the CPU."""
        return f"{ANYDEVICE}.CARD" if self.portable else self.spell_device(at)

    def spell_backend(self, at: Node) -> str:
        backend = self.module.quote(self.to.card.backend, at)
        return f"{ANYDEVICE}.BACKEND" if self.portable else backend

    def spell_runtime(self, name: str = "") -> str:
        """Spell the counterpart of `torch.cuda.NAME`, or with no name, of `torch.cuda`."""
        own = f"{self.module.torch}.{self.to.card.name}"
        runtime = f"{ANYDEVICE}.runtime" if self.portable else own
        return f"{runtime}.{name}" if name else runtime
