"""Try some of the rehearsal's rules on whatever stack this process has. It imports nothing of ours.

python rule_probe.py DEVICE PLUGIN JSON
"""

import ast
import importlib
import json
import sys
import warnings

ANSWER = "labutils-rule:"


def evaluate(code: str, names: dict[str, object]) -> str:
    """Return the value of the last line, or the error, and then any warnings."""
    *statements, last = ast.parse(code).body
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        try:
            exec(compile(ast.Module(statements, []), "<rule>", "exec"), names)
            seen = repr(eval(ast.unparse(last), names))
        except Exception as error:
            seen = f"{type(error).__name__}: {error}"
    return " ".join([seen, *(f"[warned: {warning.message}]" for warning in warned)])


def main(device: str, plugin: str, rules: str) -> None:
    torch = importlib.import_module("torch")
    autoloaded = plugin in sys.modules
    importlib.import_module(plugin)
    for name, code in json.loads(rules).items():
        names = {"torch": torch, "device": device, "plugin": plugin, "autoloaded": autoloaded}
        print(f"\n{ANSWER}", json.dumps([name, evaluate(code, names)[:1000]]), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
