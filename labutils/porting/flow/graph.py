"""The steps that values take through a project, as a graph that grows on demand."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from labutils.porting.flow import steps
from labutils.porting.flow.vertices import Comparison, Use, Vertex
from labutils.porting.python.modules import ProjectModules

Edges = Mapping[Vertex, list[Vertex]]


def reach(vertices: Iterable[Vertex], edges: Edges) -> set[Vertex]:
    found = set(vertices)
    pending = list(found)
    while pending:
        for vertex in edges.get(pending.pop(), ()):
            if vertex not in found:
                found.add(vertex)
                pending.append(vertex)
    return found


class Flow:
    def __init__(self, modules: ProjectModules) -> None:
        self._modules = modules
        self.forward: dict[Vertex, list[Vertex]] = {}
        self.backward: dict[Vertex, list[Vertex]] = defaultdict(list)
        self.comparisons: list[tuple[Vertex, Vertex]] = []
        self.uses: dict[Vertex, set[Use]] = defaultdict(set)
        """All that is done with each vertex's value, there or further on."""

    def add_use(self, vertex: Vertex, use: Use) -> None:
        """Give a use to this vertex, and to all that lead to it."""
        pending = [vertex]
        while pending:
            if use not in self.uses[vertex := pending.pop()]:
                self.uses[vertex].add(use)
                pending += self.backward[vertex]

    def explore(self, start: Vertex) -> set[Use]:
        """Take every step from a vertex, and return the uses of its value."""
        pending = [start]
        while pending:
            if (vertex := pending.pop()) in self.forward:
                continue
            self.forward[vertex] = []
            for step in steps.follow(self._modules, vertex):
                if isinstance(step, Use):
                    self.add_use(vertex, step)
                elif isinstance(step, Comparison):
                    self.comparisons.append((vertex, step.partner))
                else:
                    self._connect(vertex, step)
                    pending.append(step)
        return self.uses[start]

    def _connect(self, source: Vertex, target: Vertex) -> None:
        self.forward[source].append(target)
        self.backward[target].append(source)
        for use in list(self.uses[target]):
            self.add_use(source, use)
