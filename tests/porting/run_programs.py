"""Run many small programs in one process, and write down where each left its tensor `OUT`.

python run_programs.py SCRATCH PORT:MACHINE...

It runs those in SCRATCH/PORT, and writes SCRATCH/PORT-on-MACHINE.json. On the machine `gpu` they
get the pretend GPU, and on `cpu` they are told to use the CPU.
"""

import contextlib
import io
import json
import os
import runpy
import sys
import tempfile
import warnings
from pathlib import Path

import torch
from pretend_gpu import pretending


def run(script, surroundings):
    variables, path = dict(os.environ), list(sys.path)
    sys.argv, printed = [str(script)], io.StringIO()
    sys.path.insert(0, str(script.parent))
    torch.manual_seed(0)
    try:
        with (
            tempfile.TemporaryDirectory() as scratch,
            contextlib.redirect_stdout(printed),
            contextlib.redirect_stderr(printed),
            warnings.catch_warnings(record=True) as warned,
            surroundings() as notes,
        ):
            os.chdir(scratch)
            warnings.simplefilter("always")
            out = runpy.run_path(str(script), run_name="__main__")["OUT"]
            return {
                "device": out.device.type,
                "values": out.detach().cpu().float().flatten().tolist(),
                "asked": notes,
                "warnings": [str(warning.message) for warning in warned],
            }
    except (Exception, SystemExit) as error:
        return {"error": f"{type(error).__name__}: {error}"[:300]}
    finally:
        os.chdir(script.parent)
        os.environ.clear()
        os.environ.update(variables)
        sys.path[:] = path
        torch.use_deterministic_algorithms(False)
        for name, module in list(sys.modules.items()):
            if str(vars(module).get("__file__")).startswith(str(script.parent)):
                del sys.modules[name]


if __name__ == "__main__":
    scratch = Path(sys.argv[1])
    for to, on in [job.split(":") for job in sys.argv[2:]]:
        os.environ["ANYDEVICE"] = "cpu" if on == "cpu" else ""
        surroundings = pretending if on == "gpu" else contextlib.nullcontext
        scripts = sorted((scratch / to).glob("*/main.py"))
        results = {script.parent.name: run(script, surroundings) for script in scripts}
        (scratch / f"{to}-on-{on}.json").write_text(json.dumps(results))
