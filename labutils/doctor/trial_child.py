"""Try devices: `python -c THIS SECONDS NAME=PLUGIN...`. This imports nothing of ours.

For another framework, PLUGIN is the path of its trial. The child says what it is about to do
before each step, so that a crash or a hang can be placed. Its messages hold fields of
`trial.TrialResult`.
"""

import importlib
import json
import os
import runpy
import signal
import sys
import traceback


def send(name: str, **fields: object) -> None:
    sys.stderr.flush()
    print("\nlabutils-trial:" + json.dumps({"name": name, **fields}), flush=True)


def try_torch_device(name: str, plugin: str) -> None:
    send(name, stage="framework")
    torch = importlib.import_module("torch")
    if plugin:
        send(name, stage="plugin")
        importlib.import_module(plugin)
    send(name, stage="count")
    module = None if name == "cpu" else getattr(torch, name)
    if module and not module.is_available():
        return send(name, failure="unavailable", error=f"torch.{name}.is_available() is False")
    if name == "cuda" and not torch.version.cuda:
        other = "an AMD card" if getattr(torch.version, "hip", None) else "a shim"
        error = f"torch.cuda says True for {other}: torch has no CUDA"
        return send(name, failure="shim", error=error)
    send(name, stage="compute")
    ones = torch.ones(4, 4, device=name)
    if ones.device.type != name:
        return send(name, failure="shim", error=f"a shim sends torch.{name} to {ones.device.type}")
    if (ones @ ones).sum().item() != 64:
        return send(name, failure="wrong result", error="a small matrix product came out wrong")
    cards, device = (module.device_count(), module.get_device_name()) if module else (1, "CPU")
    send(name, cards=int(cards), device=str(device))


def main(timeout: str, *wanted: str) -> None:
    if hasattr(signal, "alarm"):  # should our parent be killed, do not keep the card
        signal.alarm(int(float(timeout)) + 5)
    for name, _, plugin in (word.partition("=") for word in wanted):
        try:
            if plugin.endswith(".py"):
                runpy.run_path(plugin)["try_device"](name, send)
            else:
                try_torch_device(name, plugin)
        except (Exception, SystemExit) as raised:
            traceback.print_exc()
            error: BaseException = raised
            while error.__cause__:  # torch wraps a plugin's failure in one of its own
                error = error.__cause__
            first = str(error).strip().partition("\n")[0]
            failure = "autoload" if "backend extension" in str(raised) else "exception"
            send(name, failure=failure, error=f"{type(error).__name__}: {first}")
            if "torch" not in sys.modules:  # a second import would fail with other words
                break
    if not any(package in sys.modules for package in os.environ["LABUTILS_PLUGINS"].split()):
        os._exit(0)  # torch is slow to shut down, and only a plugin has something to put away


if __name__ == "__main__":
    main(*sys.argv[1:])
