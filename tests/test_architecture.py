"""The rules of docs/architecture.md."""

import ast
import graphlib
import re
from pathlib import Path

import pytest

from labutils import targets

PACKAGE = Path(__file__).parents[1] / "labutils"
JOBS = "doctor explain launch parity plan porting profiling rehearsal run".split()
VENDORS = r"(?i)gaudi|ascend(?!ing)|habana|mindspore|huawei|hccl|(?<![a-z])[hn]pu(?![a-z])"
MODULES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): (
        ast.parse(path.read_bytes())
    )
    for path in PACKAGE.rglob("*.py")
}


def imports(module):
    """Our own modules that it imports, inside functions too."""
    for node in ast.walk(MODULES[module]):
        if isinstance(node, ast.ImportFrom) and node.module in MODULES:
            for alias in node.names:
                inner = f"{node.module}.{alias.name}"
                yield inner if inner in MODULES else node.module


def part(module):
    return module.partition(".")[2].partition(".")[0]


def test_there_is_no_circle_of_imports():
    graphlib.TopologicalSorter({name: set(imports(name)) - {name} for name in MODULES}).prepare()


@pytest.mark.parametrize(
    ("users", "never"),
    [
        (["system"], [*JOBS, "vendors", "targets", "course", "fleet", "cli"]),
        (JOBS, ["vendors", "course", "fleet", "cli"]),
        (["rehearsal"], ["run"]),
        (["vendors"], ["course", "fleet", "cli"]),
        (["course"], ["fleet", "cli"]),
    ],
)
def test_imports_point_down(users, never):
    edges = [(name, used) for name in MODULES if part(name) in users for used in imports(name)]
    assert edges and [edge for edge in edges if part(edge[1]) in never] == []


@pytest.mark.parametrize("job", [*JOBS, "system"])
def test_a_jobs_code_names_no_vendor(job):
    """A comment or a docstring may, to give a reason."""
    named = []
    for name in (name for name in MODULES if part(name) == job):
        nodes = list(ast.walk(MODULES[name]))
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        for node in set(nodes) - docstrings:
            for _, value in ast.iter_fields(node):
                if isinstance(value, str) and re.search(VENDORS, value):
                    named.append((name, value))
    assert named == []


def test_the_lessons_and_the_fleet_start_programs_in_one_way():
    users = [name for name in MODULES if part(name) in ("course", "fleet", "cli")]
    calls = [
        (name, ast.unparse(node.func))
        for name in users
        for node in ast.walk(MODULES[name])
        if isinstance(node, ast.Call)
    ]
    assert any(called == "process.run" for _, called in calls)
    assert [call for call in calls if re.match(r"subprocess\.|children\.run", call[1])] == []


def test_a_misspelt_topic_is_an_error():
    with pytest.raises(LookupError, match="no topic 'operator'"):
        targets.get("npu").load_facts("operator", dict)
    with pytest.raises(LookupError, match="no topic 'traces'"):
        targets.get("cpu").load_code("traces")
