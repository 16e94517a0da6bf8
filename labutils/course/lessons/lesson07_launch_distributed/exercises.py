"""The checks of the exercises of lesson 07."""

from collections.abc import Callable, Iterable
from typing import Any

from labutils.course.checks.exercise import Exercise, WrongBehaviour, expect
from labutils.course.checks.result import Wrong
from labutils.vendors.ascend import rank_table


def check_read_ranks(answer: Callable[[dict[str, str]], object]) -> None:
    torchrun = {"RANK": "11", "WORLD_SIZE": "16", "LOCAL_RANK": "3"}
    mpirun = {
        "OMPI_COMM_WORLD_RANK": "9",
        "OMPI_COMM_WORLD_SIZE": "12",
        "OMPI_COMM_WORLD_LOCAL_RANK": "1",
    }
    first = {"RANK": "0", "LOCAL_RANK": "0"}
    for name, variables, right in (
        ("torchrun", torchrun, (11, 16, 3)),
        ("mpirun", mpirun, (9, 12, 1)),
        ("no launcher", {"HOME": "somewhere"}, (0, 1, 0)),
        ("torchrun started by mpirun", {**mpirun, **torchrun}, (11, 16, 3)),
        ("both, as torchrun's rank 0", {**mpirun, **torchrun, **first}, (0, 16, 0)),
    ):
        got = answer(dict(variables))
        if got is None and name == "no launcher":
            raise WrongBehaviour("With no launcher it gave None. A lone process is (0, 1, 0).")
        got = tuple(got) if isinstance(got, Iterable) and not isinstance(got, (str, dict)) else got
        expect(f"Under {name}, read_ranks", got, right)


def check_visible_modules(answer: Callable[[str, list[int]], str]) -> None:
    modules = {2: 1, 0: 6, 3: 5, 1: 4, 4: 0}  # by index, in the order of the rows
    listing = "index, module_id\n" + "".join(f"{i}, {m}\n" for i, m in modules.items())
    for indices in ([2], [2, 3], [0, 1], [0, 1, 3, 4]):
        got, right = answer(listing, list(indices)), [str(modules[index]) for index in indices]
        if not isinstance(got, str) or sorted(got.split(",")) != sorted(right):
            why = f"It is one string with no spaces, in any order. The listing was {listing!r}."
            expect(f"For indices {indices}, visible_modules", got, ",".join(right), why)


def check_make_rank_table(answer: Callable[[dict[str, dict[int, str]]], Any]) -> None:
    for layout in ({"a": [0, 1]}, {"a": [0, 1], "b": [0, 1]}, {"a": [4, 5, 6], "b": [2], "c": [0]}):
        servers = {
            name: {device: f"192.0.2.{10 * n + device + 1}" for device in devices}
            for n, (name, devices) in enumerate(layout.items())
        }
        wanted = {(name, str(i), ip) for name, ips in servers.items() for i, ip in ips.items()}
        table = answer(servers)
        if found := rank_table.find_problems(table):
            raise Wrong(f"For servers with the devices {layout}: {found[0]}")
        listed = {
            (server["server_id"], device["device_id"], device.get("device_ip"))
            for server in table["server_list"]
            for device in server["device"]
        }
        if listed != wanted:
            raise Wrong(f"The table lists {sorted(listed)}, where {sorted(wanted)} is right.")


CHECKS = [
    Exercise(check_visible_modules, only_for="hpu"),
    Exercise(check_read_ranks),
    Exercise(check_make_rank_table, only_for="npu"),
]
