"""The graphs of a project's files as one, and what can be asked of it."""

import re
from collections import defaultdict
from collections.abc import Container, Hashable, Iterable, Mapping
from functools import cache, cached_property

from labutils.porting.flow.graph import (
    ARGUMENTS,
    Graph,
    Mention,
    Origin,
    Place,
    Use,
    Vertex,
    classify_keyword,
    field_vertex,
)

Edges = Mapping[Vertex, list[Vertex]]
_UNSET = {"field": Origin.SETTING, "return": Origin.UNKNOWN, "global": Origin.UNKNOWN}


def reach(
    vertices: Iterable[Vertex], edges: Edges, not_beyond: Container[Vertex] = ()
) -> set[Vertex]:
    found = set(vertices)
    pending = list(found)
    while pending:
        for vertex in edges.get(pending.pop(), ()):
            if vertex not in found:
                found.add(vertex)
                if vertex not in not_beyond:
                    pending.append(vertex)
    return found


def link_both_ways(pairs: Iterable[tuple[Vertex, Vertex]]) -> Edges:
    links = defaultdict(list)
    for one, other in pairs:
        links[one].append(other)
        links[other].append(one)
    return links


class ProjectGraph:
    def __init__(self, graphs: Iterable[Graph]) -> None:
        self.graph = whole = Graph()
        for graph in graphs:
            for name, value in vars(graph).items():
                joined = getattr(whole, name)
                if name in ("functions", "own_methods"):
                    for key, members in value.items():
                        joined.setdefault(key, set()).update(members)
                elif isinstance(value, list):
                    joined.extend(value)
                else:
                    joined.update(value)
        self._called: set[Hashable] = set()
        self._pass_arguments()
        self._pass_unseen_arguments()
        self.forward: dict[Vertex, list[Vertex]] = defaultdict(list)
        self.backward: dict[Vertex, list[Vertex]] = defaultdict(list)
        for source, target in whole.edges:
            self._connect(source, target)
        self.find_coming_from = cache(self._find_coming_from)
        self.find_leading_to = cache(self._find_leading_to)
        self.may_reach_unseen_call = cache(self._may_reach_unseen_call)
        self._tables = whole.find_sources(Origin.TABLE)
        self._match_keys()
        self._partners = link_both_ways(whole.comparisons)

    def _connect(self, source: Vertex, target: Vertex) -> None:
        self.forward[source].append(target)
        self.backward[target].append(source)

    def _resolve_function(self, key: Hashable) -> Hashable:
        """A class that has no `__init__` of its own takes its base's arguments."""
        name = key[1] if isinstance(key, tuple) else key
        if key in self.graph.functions:
            return key
        bases = self.graph.own_methods.get(str(name), ())
        return next((base for base in sorted(bases) if base in self.graph.functions), key)

    def _pass_arguments(self) -> None:
        graph = self.graph
        for key, slot, vertices in graph.arguments:
            function = self._resolve_function(key)
            self._called.add(function[1] if isinstance(function, tuple) else function)
            slots = graph.functions.get(function, set())
            if slot == "*" and slots:
                graph.connect(vertices, *[("parameter", function, each) for each in slots])
            elif slot in slots or (isinstance(slot, int) and "*" in slots):
                graph.connect(vertices, ("parameter", function, slot if slot in slots else "*"))
            elif isinstance(slot, str) and slot.isidentifier():
                graph.add_use(vertices, classify_keyword(slot))
                if function in graph.functions:  # it goes into `**kwargs`
                    graph.connect(vertices, field_vertex(slot))
            else:
                graph.add_use(vertices, Use.UNKNOWN)

    def _pass_unseen_arguments(self) -> None:
        """Pass those of unknown programs, of `**table`, and of callers that we do not see."""
        graph = self.graph
        for option in set(graph.options) - graph.find_sources(Origin.INPUT):
            graph.uses += [(option, Use.UNKNOWN), (option, classify_keyword(str(option[1])))]
            graph.connect([option], ARGUMENTS)  # the program may read `sys.argv` itself
        for table, key in graph.splats:
            function = self._resolve_function(key)
            if function not in graph.functions:
                graph.add_use([table], Use.UNKNOWN)
            for slot in graph.functions.get(function, ()):
                if isinstance(slot, str):
                    graph.connect([field_vertex(slot)], ("parameter", function, slot))
        for key in graph.functions:
            if isinstance(key, str) and (key not in self._called or key in graph.passed_around):
                graph.add_origin(("calls", key), Origin.CALLER)

    def _find_aliases(self, table: Vertex) -> set[Vertex]:
        """Find the vertices that may hold the same table."""
        sources = reach([table], self.backward)
        return sources | reach({table} | sources & self._tables, self.forward)

    def _match_keys(self) -> None:
        """A key is compared with the table's other keys, and goes to each loop over the table."""
        graph = self.graph
        carrying = reach((mention.vertex for mention in graph.mentions), self.forward)
        keys, loops = defaultdict(list), defaultdict(list)
        for table, key in graph.keys:
            keys[table].append(key)
        for table, variable in graph.loops:
            loops[table].append(variable)
        served = {mention.vertex for mention in graph.mentions if mention.is_served}
        splatted = {table for table, _ in graph.splats}
        tables = reach(self._tables | splatted | graph.find_sources(Origin.LOADED), self.forward)
        listed = reach((m.vertex for m in graph.mentions if not m.is_setting), self.forward)
        graph.comparisons += [
            (item, whole)
            for item, whole in graph.memberships
            if whole not in tables or (whole in listed and item[0] != "mention")
        ]
        for table in [table for table, own in keys.items() if carrying.intersection(own)]:
            aliases, ours = self._find_aliases(table), carrying.intersection(keys[table])
            for key in ours:
                others = (other for alias in aliases & keys.keys() for other in keys[alias])
                graph.comparisons += [(key, other) for other in others if other != key]
                if key[0] == "mention":
                    if aliases & splatted and key not in served:
                        graph.add_use([key], Use.NAME)
                    for alias in aliases & loops.keys() & tables:
                        for variable in loops[alias]:
                            self._connect(key, variable)

    def _find_leading_to(self, use: Use) -> set[Vertex]:
        return reach((vertex for vertex, its in self.graph.uses if its is use), self.backward)

    def _find_coming_from(self, origin: Origin) -> set[Vertex]:
        graph = self.graph
        vertices = list(graph.find_sources(origin))
        if origin is Origin.DEVICE:
            vertices += self.find_coming_from(Origin.DEVICE_ATTRIBUTE).intersection(graph.printed)
        read = {*self.forward, *(vertex for pair in graph.comparisons for vertex in pair)}
        vertices += [c for c in read if _UNSET.get(str(c[0])) is origin and c not in graph.stored]
        return reach(vertices, self.forward)

    def find_uses(self, vertices: Iterable[Vertex]) -> set[Use]:
        vertices = set(vertices)
        return {use for use in Use if not vertices.isdisjoint(self.find_leading_to(use))}

    def find_origins(self, vertices: Iterable[Vertex]) -> set[Origin]:
        vertices = set(vertices)
        return {o for o in Origin if vertices and vertices & self.find_coming_from(o)}

    def find_partners(self, vertices: Iterable[Vertex]) -> set[Vertex]:
        """Find the vertices that these are compared with."""
        return {other for vertex in vertices for other in self._partners.get(vertex, ())}

    # The project's own `cuda` and `is_cuda`

    @cached_property
    def classes_with_cuda(self) -> set[str]:
        heirs: dict[Vertex, list[Vertex]] = defaultdict(list)
        for name, members in self.graph.own_methods.items():
            for member in members:
                heirs[member,].append((name,))
        return {str(name) for (name,) in reach([("cuda",)], heirs)} - {"cuda"}

    def receiver_has_own_cuda(self, place: Place) -> bool:
        """Is this sure to be an object of a class that defines `cuda`?"""
        sources = reach(self.graph.receivers.get(place, ()), self.backward)
        classes = {vertex[1] for vertex in sources if vertex[0] == "return"}
        classes &= self.graph.own_methods.keys()
        is_known = not self.find_origins(sources) & {Origin.UNKNOWN, Origin.CALLER, Origin.SETTING}
        return bool(classes) and classes <= self.classes_with_cuda and is_known

    def _may_reach_unseen_call(self, name: str) -> bool:
        """Could an object of this class stand before a `.cuda()` that we take for torch's?"""
        objects = reach([("return", name)], self.forward)
        if name not in self._called or objects & self.find_leading_to(Use.UNKNOWN):
            return True
        receivers = self.graph.receivers.items()
        return any(
            objects.intersection(c) and not self.receiver_has_own_cuda(p) for p, c in receivers
        )

    def is_handed_on(self, setting: Mention) -> bool:
        """Does this setting reach some code without a line of Python that reads its key?"""
        keys = set(self.forward.get(setting.vertex, ()))
        sections = reach([setting.table] if setting.table else [], self.forward)
        for table, function in self.graph.splats:
            slots = self.graph.functions.get(self._resolve_function(function), ())
            takes_it = any(field_vertex(str(slot)) in keys for slot in slots)
            if table in sections or (takes_it and table in self.find_coming_from(Origin.LOADED)):
                return True
        return not keys.isdisjoint(self.graph.interpolated)

    def is_built_by(self, vertices: set[Vertex], text: str) -> bool:
        """Does the project join one of these values into just this text?"""
        patterns = {pattern for vertex, pattern in self.graph.templates if vertex in vertices}
        return any(re.fullmatch(p, text[:200]) for p in patterns if p.count(".*") < 4)
