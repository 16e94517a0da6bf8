"""Put the literals that must agree into groups, and decide what becomes of each group."""

import ast
import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence

from labutils.porting.catalogue import MANUAL, REVIEW, SAFE, Level
from labutils.porting.destination import Destination
from labutils.porting.flow import shapes
from labutils.porting.flow.graph import Flow, reach
from labutils.porting.flow.literals import CardIndex, Mention
from labutils.porting.flow.vertices import Use, Vertex, make_field, make_variable
from labutils.porting.mentions import BACKEND, DEVICE
from labutils.porting.python.modules import ProjectModules
from labutils.porting.python.nodes import get_string, last_name

DROPS_INDEX = ("device-index", REVIEW)
"""The rule and the level for an index that the card has no use for."""
AS_DEVICE = {Use.DEVICE, Use.AUTOCAST, Use.COMPARED_WITH_DEVICE, Use.FOREIGN}
_MAY_CHANGE_A_MEANING = {Use.PATH, Use.COMMAND, Use.UNKNOWN, Use.COMPARED_WITH_INPUT}


def _find_groups(flow: Flow, mentions: Sequence[Mention]) -> Iterator[list[Mention]]:
    """Two literals must agree if they can meet in a comparison."""
    by_vertex = defaultdict(list)
    for mention in mentions:
        by_vertex[mention.vertex].append(mention)
    carrying = reach(by_vertex, flow.forward)
    meetings = [(a, b) for a, b in flow.comparisons if a in carrying and b in carrying]
    on_the_way = carrying & reach(itertools.chain(*meetings), flow.backward)
    links = defaultdict(list)
    for one, other in meetings + [(a, b) for b in on_the_way for a in flow.backward[b]]:
        if one in carrying:
            links[one].append(other)
            links[other].append(one)
    done: set[Vertex] = set()
    for vertex in by_vertex:
        if vertex not in done:
            linked = reach([vertex], links)
            done |= linked
            yield [mention for member in linked & by_vertex.keys() for mention in by_vertex[member]]


class LiteralGroup:
    """Some literals that must agree, and what becomes of them."""

    def __init__(self, flow: Flow, members: list[Mention], to: Destination) -> None:
        self.members, self.to = members, to
        self.uses = {use for member in members for use in flow.uses[member.vertex]}
        self.indices = {member.index for member in members}
        self.level, self.rule = self._decide()

    @property
    def rewrites(self) -> bool:
        return self.level in (SAFE, REVIEW)

    @property
    def keeps_index(self) -> bool:
        """It is compared with a tensor's device, which always has an index."""
        return CardIndex.PREFIX in self.indices or Use.COMPARED_WITH_DEVICE in self.uses

    def choose_rule(self, mention: Mention) -> tuple[str, Level] | None:
        """Choose the rule and the level for one of its literals. None if that is right as it is."""
        if self.level is None or mention.is_served:
            return None
        if mention.obstacle and (self.rule != "unclear" or mention.obstacle == "several-devices"):
            return mention.obstacle, MANUAL
        if self.level is MANUAL:
            return str(self.rule), MANUAL
        if mention.word == BACKEND:
            return "nccl", self.level
        if mention.index is CardIndex.OTHER and self.to.cards_without("indexed"):
            return DROPS_INDEX
        if not mention.is_test:
            return "device-string", self.level
        tests_index = mention.index is CardIndex.ZERO and self.to.cards_without("indexed")
        return "device-test", REVIEW if tests_index else self.level

    def spell_without_index(self) -> str:
        return f"{self.to.card.name}:0" if self.keeps_index else self.to.card.name

    def _looks_like_device(self) -> bool:
        """By its form, its guard or its holder's name. This counts only where no use tells."""
        values = [member for member in self.members if not member.is_test]
        if any((m.is_guarded and values) or m.is_listed_with_cpu for m in self.members):
            return True
        if Use.PATH in self.uses or any(member.needs_reader for member in values):
            return False
        if Use.NAMED in self.uses and values:
            return True
        is_backend = self.members[0].word == BACKEND
        has_index = any(member.index is not CardIndex.NONE for member in values)
        return (is_backend or has_index) and self.uses != {Use.MESSAGE}

    def _find_obstacle(self) -> str | None:
        """Find the rule that keeps a device from being rewritten."""
        if Use.FOREIGN in self.uses:
            return "gpu-option"
        if Use.SPELLED in self.uses:
            return "device-spelling"
        if self.to.cards_without("indexed"):
            tested = {member.index for member in self.members if member.is_test}
            reads_index = Use.INDEX_READ in self.uses or tested & {CardIndex.ZERO, CardIndex.OTHER}
            if Use.INDEX_ADDED in self.uses:
                return "device-index"
            if CardIndex.OTHER in self.indices and reads_index:
                return "index-test"
        # In one code base a value is right on a GPU too, so a test that stays does not hold it.
        holding = (m for m in self.members if not (m.is_test and self.to.portable))
        return "linked-literal" if any(member.obstacle for member in holding) else None

    def _decide(self) -> tuple[Level | None, str | None]:
        """Choose the level, or None for what is no device, and for a manual one the rule."""
        is_device = bool(self.uses & AS_DEVICE)
        if is_device or self._looks_like_device():
            if rule := self._find_obstacle():
                return MANUAL, rule
            return SAFE if is_device and not self.uses & _MAY_CHANGE_A_MEANING else REVIEW, None
        uses = self.uses - {Use.NAMED}
        is_harmless = uses and uses <= {Use.MESSAGE, Use.PATH}
        rule = "device-spelling" if Use.SPELLED in self.uses else "unclear"
        return (None, None) if is_harmless else (MANUAL, rule)


def _find_holder(vertex: Vertex) -> Vertex | None:
    """Find the variable or the field that an expression reads."""
    module, item = vertex.module, vertex.item
    if module is None or not isinstance(item, ast.AST):
        return vertex
    node = shapes.unwrap(item)
    if isinstance(node, ast.Name):
        return make_variable(module, node.id, node)
    name = last_name(node) or get_string(getattr(node, "slice", None))
    return make_field(name) if name else None


class Decisions:
    def __init__(self, modules: ProjectModules, mentions: list[Mention], to: Destination) -> None:
        self.flow = flow = Flow(modules)
        for mention in mentions:
            flow.explore(mention.vertex)
        for vertex, partner in list(flow.comparisons):
            self._judge_partner(vertex, partner)
        by_word = ([m for m in mentions if m.word == word] for word in (DEVICE, BACKEND))
        found = (members for own in by_word for members in _find_groups(flow, own))
        groups = [LiteralGroup(flow, members, to) for members in found]
        self.mentions = {mention.place: mention for mention in mentions}
        self.groups = {mention.place: group for group in groups for mention in group.members}

    def _judge_partner(self, vertex: Vertex, partner: Vertex) -> None:
        """Note on a vertex what it is compared with."""
        flow, module, node = self.flow, partner.module, partner.item
        if isinstance(node, ast.Constant):
            return
        if module and isinstance(node, ast.AST) and shapes.names_device(module, node):
            flow.add_use(vertex, Use.COMPARED_WITH_DEVICE)
        elif (holder := _find_holder(partner)) and {Use.DEVICE, Use.AUTOCAST} & flow.explore(
            holder
        ):
            flow.add_use(vertex, Use.DEVICE)
            flow.add_use(vertex, Use.COMPARED_WITH_INPUT)
