"""Read names and signatures from a torch-npu wheel, which needs no CANN.

python tools/ascend_api.py WHEEL > labutils/vendors/ascend/api.json
"""

import ast
import json
import re
import sys
import zipfile
from functools import cache
from pathlib import Path

from labutils.rehearsal.schemas import ApiFacts
from labutils.vendors.ascend import stand_in

Definition = ast.FunctionDef | ast.ClassDef


class Wheel:
    def __init__(self, path: Path) -> None:
        self.release = path.name.split("-")[1]
        with zipfile.ZipFile(path) as archive:
            self.files = {
                name: archive.read(name).decode()
                for name in archive.namelist()
                if name.endswith((".py", "_by_codegen.yaml"))
            }
        self.modules = {
            name.removesuffix(".py").removesuffix("/__init__").replace("/", "."): name
            for name in self.files
            if name.endswith(".py") and name.startswith("torch_npu/")
        }
        self.names = cache(self._names)

    def _names(self, module: str) -> dict[str, Definition | None]:
        """Find what the module defines or takes from its own package, with each definition."""
        file = self.modules[module]
        package = module if file.endswith("__init__.py") else module.rpartition(".")[0]
        found: dict[str, Definition | None] = {}
        for node in ast.parse(self.files[file]).body:
            if isinstance(node, (ast.FunctionDef, ast.ClassDef)):
                found[node.name] = node
            elif isinstance(node, (ast.Assign, ast.AnnAssign)):
                targets = node.targets if isinstance(node, ast.Assign) else [node.target]
                found.update({t.id: None for t in targets if isinstance(t, ast.Name)})
            elif isinstance(node, ast.ImportFrom) and node.level == 1 and node.module:
                source = f"{package}.{node.module}"
                offered = self.names(source) if source in self.modules else {}
                for alias in node.names:
                    if alias.name == "*":
                        found.update({name: offered.get(name) for name in self.exported(source)})
                    else:
                        found[alias.asname or alias.name] = offered.get(alias.name)
        return {**dict.fromkeys(self._all(module) or ()), **found}

    def _all(self, module: str) -> list[str] | None:
        for node in ast.parse(self.files[self.modules[module]]).body:
            if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "__all__":
                return ast.literal_eval(node.value)
        return None

    def exported(self, module: str) -> list[str]:
        listed = self._all(module)
        return [n for n in self.names(module) if n[0] != "_"] if listed is None else listed

    def public(self, module: str) -> list[str]:
        names = {name for name in self.names(module) if name[0] != "_"} | set(self.exported(module))
        if module == "torch_npu":  # its operators are exported as it loads
            schemas = self.files["torch_npu/csrc/aten/npu_native_functions_by_codegen.yaml"]
            custom = re.split(r"^\w+:", schemas.partition("\ncustom:")[2], flags=re.M)[0]
            names |= set(re.findall(r"func: ([a-z]\w*)", custom))
        return sorted(name for name in names if not name.isupper())


def _format_parameters(definition: Definition) -> str | None:
    """Return None for a class that takes its arguments from a base class."""
    if isinstance(definition, ast.ClassDef):
        methods = (node for node in definition.body if isinstance(node, ast.FunctionDef))
        maker = next((m for m in methods if m.name in ("__new__", "__init__")), None)
        return _format_parameters(maker) if maker else None
    given = definition.args
    names = [a.arg for a in given.posonlyargs + given.args if a.arg not in ("self", "cls")]
    names += [f"*{given.vararg.arg}"] if given.vararg else []
    names += [a.arg for a in given.kwonlyargs]
    names += [f"**{given.kwarg.arg}"] if given.kwarg else []
    return ", ".join(names)


def read_signatures(wheel: Wheel) -> dict[str, str]:
    """Read the signatures of the calls that a port can write."""
    definitions: dict[str, Definition | None] = {}
    for module in ("npu", "npu.amp", "profiler"):
        offered = wheel.names(f"torch_npu.{module}")
        for name in wheel.public(f"torch_npu.{module}"):
            definitions[f"{module}.{name}"] = offered.get(name)
    marks = wheel.names("torch_npu.npu.mstx")["mstx"]
    for method in marks.body if marks else ():
        if isinstance(method, ast.FunctionDef):
            definitions[f"npu.mstx.{method.name}"] = method
    found = {name: _format_parameters(d) for name, d in sorted(definitions.items()) if d}
    return {name: text for name, text in found.items() if text is not None}


def read_api(wheel: Wheel) -> ApiFacts:
    """Read the names of the modules that we model, and of the modules right below them."""
    modules = [
        module
        for module in sorted(wheel.modules)
        if module in stand_in.MODELS
        or (module.rpartition(".")[0] in stand_in.MODELS and "._" not in module)
    ]
    return {
        "format": 1,
        "source": "The torch-npu wheel, read by tools/ascend_api.py",
        "release": wheel.release,
        "modules": modules,
        "names": {m: wheel.public(m) for m in stand_in.MODELS if not m.endswith("transfer_to_npu")},
        "parameters": read_signatures(wheel),
    }


if __name__ == "__main__":
    print(json.dumps(read_api(Wheel(Path(sys.argv[1]))), indent=1))
