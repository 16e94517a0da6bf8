"""Build .venv for `make setup`, without ever replacing a vendor's torch.

It needs only the standard library, and looks for the vendor's stack in the Python that runs it.

python3 tools/setup_env.py [FOLDER]
"""

from __future__ import annotations

import json
import platform
import shutil
import subprocess
import sys
import urllib.request
import venv
from importlib import metadata, util
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PLUGINS = ("habana_frameworks", "torch_npu")
KEPT = ("torch", "numpy", "torchvision", "torchaudio", "torch-npu", "mindspore", "triton")
# A vendor's image may pin these too, for its own forks and plugins.
KEPT_LLM = (
    "accelerate",
    "deepspeed",
    "huggingface-hub",
    "peft",
    "safetensors",
    "tokenizers",
    "transformers",
)
CPU_BUILDS = "https://download.pytorch.org/whl/cpu"


def vendor_stack() -> dict[str, str]:
    """The versions to keep, or nothing where no vendor's plugin is installed. Imports none."""
    if not any(util.find_spec(plugin) for plugin in PLUGINS):
        return {}
    kept = {}
    for name in (*KEPT, *KEPT_LLM):
        try:
            kept[name] = metadata.version(name)
        except metadata.PackageNotFoundError:
            if name == "torch":
                sys.exit("A vendor's plugin is installed, but no torch. Install the one it needs.")
    return kept


def why_no_mindspore(kept: dict[str, str]) -> str | None:
    if sys.version_info >= (3, 13):
        return "it needs Python 3.12 or older. Run: make setup PYTHON=python3.12"
    if int(kept.get("numpy", "1").split(".")[0]) >= 2:
        return (
            f"it needs NumPy 1, and the vendor's stack has {kept['numpy']}. "
            "Take that lesson in a second checkout, set up with a Python that has no such stack"
        )
    if not kept.get("mindspore", "2.10.").startswith("2.10."):
        return f"the vendor's stack has MindSpore {kept['mindspore']}, which stays; we use 2.10"
    return None


def why_no_triton(kept: dict[str, str]) -> str | None:
    """Triton and Triton-Ascend write the same files, and ours would hide a vendor's."""
    if kept and util.find_spec("triton"):
        return "the vendor's stack has its own, which stays"
    if kept and util.find_spec("torch_npu"):
        return "an Ascend needs Huawei's version. Run: pip install triton-ascend"
    return None


def pins(kept: dict[str, str]) -> list[str]:
    if kept:
        return [f"{name}=={version}" for name, version in kept.items()]
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    if sys.version_info < (3, 11):  # most of the pinned releases need a newer Python
        return [line for line in lines if line.startswith("torch==")]
    return lines


def cpu_build_is_better() -> bool:
    """With no NVIDIA driver, the CPU build saves gigabytes. Only Linux has two builds."""
    if (
        platform.system() != "Linux"
        or shutil.which("nvidia-smi")
        or Path("/dev/nvidiactl").exists()
    ):
        return False
    try:
        urllib.request.urlopen(f"{CPU_BUILDS}/torch/", timeout=5).close()
    except OSError:
        return False
    return True


def create(folder: Path, kept: dict[str, str]) -> Path:
    """Make the environment, or keep it if it was made for this Python and this stack."""
    python = folder / "bin" / "python"
    if Path(sys.prefix).resolve() == folder.resolve():  # run from inside: it is already made
        return python
    record = folder / "made-for.json"
    made_for = json.dumps({"format": 1, "python": platform.python_version(), "kept": kept})
    is_stale = record.exists() and record.read_text() != made_for
    has_pip = record.exists() and not is_stale and any(folder.glob("lib/*/site-packages/pip"))
    venv.create(folder, with_pip=not has_pip, clear=is_stale)
    record.write_text(made_for)
    if kept:
        # Not --system-site-packages: that would miss a stack that is itself in a venv.
        shared = {str(metadata.distribution(name).locate_file("")) for name in kept}
        shared |= {path for path in sys.path if path.endswith(("site-packages", "dist-packages"))}
        lines = [f"import site; site.addsitedir({path!r})\n" for path in sorted(shared)]
        next(folder.glob("lib/*/site-packages")).joinpath("vendor.pth").write_text("".join(lines))
    return python


def main(folder: Path, project: str = str(ROOT)) -> None:
    if sys.version_info < (3, 10):  # noqa: UP036
        sys.exit("The course needs Python 3.10 or newer. Run: make setup PYTHON=python3.12")
    kept = vendor_stack()
    python = create(folder, kept)
    constraints = folder / "constraints.txt"
    constraints.write_text("\n".join(pins(kept)) + "\n")
    install = [str(python), "-m", "pip", "install", "--constraint", str(constraints)]
    left_out = {"mindspore": why_no_mindspore(kept), "triton": why_no_triton(kept)}
    extras = ",".join(["test", *(name for name, reason in left_out.items() if not reason)])
    editable = ["-e"] if Path(project).is_dir() else []

    def installs(extras: str) -> bool:
        return subprocess.run([*install, *editable, f"{project}[{extras}]"]).returncode == 0

    if kept:
        print("Keeping the vendor's", ", ".join(pins(kept)), flush=True)
    elif cpu_build_is_better():
        subprocess.run([*install, "--no-deps", "--index-url", CPU_BUILDS, "torch"], check=False)
    has_llm = installs(f"{extras},llm")
    # The vendor's versions may not suit that extra, and most lessons do without it.
    if not has_llm and not (kept and installs(extras)):
        sys.exit("pip failed; its reason is above. Nothing outside the environment was changed.")
    if reason := left_out["mindspore"]:
        print(f"Left out MindSpore, which lesson 05 uses: {reason}.")
    if reason := left_out["triton"]:
        print(f"Left out Triton, which lesson 12 uses: {reason}.")
    if not has_llm:
        print(
            "Left out the extra llm, which lessons 10 and 11 use: pip could not add it to the "
            "vendor's versions, and its reason is above. Take those lessons in a second checkout, "
            "set up with a Python that has no such stack."
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else ROOT / ".venv")
