"""The checks of lesson 01: find the card, and the layer at fault."""

import re
from collections.abc import Callable

from labutils.course.checks.exercise import WrongBehaviour, expect
from labutils.course.checks.result import Wrong
from labutils.course.views import broken_machines
from labutils.errors import BadInput


def check_cards_in(answer: Callable[[list[tuple[str, str]]], set[str]]) -> None:
    for slots, right, why in (
        ([], set(), ""),
        ([("8086", "1237"), ("1da3", "1020"), ("1da3", "1020")], {"hpu"}, "That is a Gaudi 2."),
        ([("19e5", "d802")], {"npu"}, "That is an Ascend A2."),
        ([("19e5", "a222")], set(), "Huawei makes network cards and bridges too."),
        ([("1da3", "0001")], set(), "That is a Goya, which is no Gaudi."),
        ([("8086", "1020")], set(), "A device id means something only with its vendor's."),
        ([("1da3", "1060"), ("19e5", "d803")], {"hpu", "npu"}, ""),
    ):
        got = answer(slots)
        if isinstance(got, str):
            raise Wrong(f"Return a set of names, and not the one string {got!r}.")
        expect(f"cards_in({slots})", set(got), right, why)


def check_layers_at_fault(answer: dict[int, str]) -> None:
    answer = {int(number): layer for number, layer in answer.items()}
    if not any(answer.values()):
        raise NotImplementedError
    for number in (2, 3, 4, 5, 6):
        if not answer.get(number):
            raise Wrong(f"Machine {number} has no answer yet.")
        try:
            right, why = broken_machines.check_guess(number, answer[number])
        except BadInput as error:
            raise Wrong(f"Machine {number}: {error}") from None
        if not right:
            raise Wrong(f"Machine {number}: {why}")


def _find_mounts(line: str) -> dict[str, str]:
    """Map each folder of the host that the flags mount to where the container sees it."""
    pairs = re.findall(r"(?:^| )(?:-v|--volume)[ =]?([^ :]+):([^ :]+)", line)
    for fields in re.findall(r"--mount[ =](\S+)", line):
        named = dict(field.partition("=")[::2] for field in fields.split(","))
        source = named.get("source") or named.get("src")
        target = named.get("target") or named.get("destination") or named.get("dst")
        if named.get("type") == "bind" and source and target:
            pairs.append((source, target))
    return {source.rstrip("/"): target.rstrip("/") for source, target in pairs}


def _require_devices_and_driver(call: str, line: str, chips: list[int]) -> None:
    driver = "/usr/local/Ascend/driver"
    given = set(re.findall(r"--device[ =]/dev/(\w+)", line))
    wanted = {f"davinci{chip}" for chip in chips} | {"davinci_manager", "devmm_svm", "hisi_hdc"}
    if lacking := sorted(wanted - given):
        raise Wrong(f"{call} does not pass /dev/{lacking[0]} with --device.")
    if extra := sorted(given - wanted):
        raise Wrong(f"{call} passes /dev/{extra[0]}, which is not yours.")
    mounts = _find_mounts(line)
    if "/usr/local/Ascend" in mounts.values():
        raise Wrong("Mounting all of /usr/local/Ascend hides the image's own CANN.")
    if not any(mounts.get(folder) == folder for folder in (driver, f"{driver}/lib64")):
        raise Wrong(f"{call} does not mount the host's {driver} at that same path.")
    visible = re.search(r"ASCEND_RT_VISIBLE_DEVICES=(\S*)", line)
    if visible and visible[1] != ",".join(map(str, range(len(chips)))):
        raise Wrong(f"{call} sets {visible[0]}, but inside the container ids count from 0.")


def check_ascend_flags(answer: Callable[[list[int]], list[str]]) -> None:
    for chips in ([0], [4, 5], [7, 2, 3]):
        flags = answer(list(chips))
        if not all(isinstance(flag, str) for flag in flags):
            raise Wrong('Return one flat list of strings, such as ["--device", "/dev/davinci0"].')
        written = flags if isinstance(flags, str) else " ".join(flags)
        line = " ".join(re.sub(r"""['"\\]""", "", written).split())
        call = f"ascend_flags({chips})"
        if "--privileged" in line:
            raise Wrong("--privileged hands over every device on the host. Name the ones you need.")
        # Huawei's container runtime passes in the devices and the driver by itself.
        asked = re.search(r"ASCEND_VISIBLE_DEVICES=([\d,]+)", line)
        if asked and re.search(r"--runtime[ =]ascend", line):
            if set(asked[1].split(",")) != set(map(str, chips)):
                raise Wrong(f"{call} asks the runtime for the chips {asked[1]}.")
        else:
            _require_devices_and_driver(call, line, chips)


def check_card_for_job(answer: Callable[[dict[str, object]], str]) -> None:
    def make_report(**states: str) -> dict[str, object]:
        every = {"hpu": "absent", "npu": "absent", "cuda": "absent", "cpu": "usable", **states}
        rows = {name: {"usable": s == "usable", "state": s} for name, s in every.items()}
        return {"format": 1, "targets": rows}

    for name in ("hpu", "npu", "cuda"):
        expect(f"With a usable {name}, it", answer(make_report(**{name: "usable"})), name)
    both = make_report(cuda="broken", npu="usable")
    expect("With a broken cuda and a usable npu, it", answer(both), "npu")
    for what, states in (("no card", {}), ("a busy Gaudi", {"hpu": "busy"})):
        try:
            got = answer(make_report(**states))
        except (RuntimeError, SystemExit) as error:
            if isinstance(error, NotImplementedError):
                raise
        else:
            raise WrongBehaviour(f"With {what}, it gave {got!r}. It should raise a RuntimeError.")


ONLY_FOR = {check_ascend_flags: "npu"}
