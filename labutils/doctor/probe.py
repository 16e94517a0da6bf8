"""Ask a card to compute something, in a child: an import may crash, hang or keep the card."""

import sys
import tempfile
from dataclasses import dataclass
from importlib import machinery
from pathlib import Path

from labutils import rehearsal
from labutils.launch import children
from labutils.targets import AUTOLOAD, Target

TIME_LIMIT = 180
_ANSWER = "labutils-probe:"
_PROGRAMS = {
    "torch": """
import importlib, torch
importlib.import_module({plugin!r})
module = getattr(torch, {name!r})
if not module.is_available():
    raise SystemExit(f"torch.{name}.is_available() is False (torch {{torch.__version__}})")
ones = torch.ones(4, 4, device={name!r})
if ones.device.type != {name!r}:
    raise SystemExit(f"torch.{name} answers for {{ones.device.type}}: a shim is switched on")
if (ones @ ones).sum().item() != 64:
    raise SystemExit("a small matrix product came out wrong")
print({answer!r}, module.device_count(), module.get_device_name())
""",
    "mindspore": """
import mindspore as ms
ms.set_device("Ascend")
ones = ms.ops.ones((4, 4), ms.float32)
if float((ones @ ones).sum()) != 64:
    raise SystemExit("a small matrix product came out wrong")
print({answer!r}, 1, "MindSpore on Ascend")
""",
}


@dataclass(frozen=True)
class Result:
    cards: int
    detail: str
    """The device's name, or why there is none."""


# A kernel that went on to take its Gaudi would find it busy if it asked again.
_working: dict[tuple[str, str], Result] = {}


def probe(target: Target, framework: str, card_seen: bool) -> Result:
    if (target.name, framework) in _working:
        return _working[target.name, framework]
    plugin = target.plugin if framework == "torch" else framework
    if plugin and not machinery.PathFinder.find_spec(package := plugin.partition(".")[0]):
        return Result(0, f"the Python package {package} is not installed.")
    if framework != "torch" and not card_seen:  # spare a slow import that every laptop would pay
        return Result(0, "no Ascend device was found.")

    program = _PROGRAMS[framework].format(
        plugin=plugin or "torch", name=target.name, answer=_ANSWER
    )
    variables = {rehearsal.TARGET: ""}  # a stand-in must never pass for the card
    if framework != "torch":
        variables[AUTOLOAD] = "0"
    with tempfile.TemporaryDirectory() as folder:  # vendors' runtimes leave files where they run
        child = children.run(
            [sys.executable, "-c", program],
            timeout=TIME_LIMIT,
            variables=variables,
            folder=Path(folder),
        )
    lines = [line.strip() for line in child.output.splitlines() if line.strip()]
    for line in lines:
        if line.startswith(_ANSWER):
            _, count, name = line.split(" ", 2)
            _working[target.name, framework] = Result(int(count), f"{count} x {name}")
            return _working[target.name, framework]
    if child.timed_out:
        return Result(0, f"it gave no answer in {TIME_LIMIT} s.")
    if child.status < 0:
        return Result(0, f"loading it crashed Python with signal {-child.status}.")
    # The first error is the cause; torch wraps a plugin's failure in one of its own.
    errors = [line for line in lines if line.partition(":")[0].endswith("Error")]
    return Result(0, (errors[:1] or lines[-1:] or [f"exit status {child.status}"])[0])
