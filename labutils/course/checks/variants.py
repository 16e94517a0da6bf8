"""Make a task's script for one target, or one case, from the single file that is stored."""

from labutils.targets import Target

SCRIPT_CHOOSES_ITS_CARD = ("cuda", "npu")
"""The targets on which each rank must ask for a card of its own."""


def _replace_once(script: str, old: str, new: str) -> str:
    if (count := script.count(old)) != 1:
        raise ValueError(f"The script must hold {old!r} once, and holds it {count} times.")
    return script.replace(old, new)


def apply_patch(script: str, patch: str) -> str:
    """Apply a unified diff that has one hunk."""
    _, hunk = patch.split("@@\n")
    lines = hunk.splitlines(keepends=True)
    old = "".join(line[1:] for line in lines if line[0] != "+")
    new = "".join(line[1:] for line in lines if line[0] != "-")
    return _replace_once(script, old, new)


def adapt_to_target(script: str, target: Target, *, has_ranks: bool = False) -> str:
    """Change the device lines of a script that is written for the CPU."""
    device = f'torch.device("{target.name}")'
    if has_ranks:
        script = _replace_once(script, '"gloo"', f'"{target.backend}"')
        if target.name in SCRIPT_CHOOSES_ITS_CARD:
            device = f'torch.device("{target.name}", int(os.environ["LOCAL_RANK"]))'
            device += f"\ntorch.{target.name}.set_device(device)"
    script = _replace_once(script, 'torch.device("cpu")', device)
    imports = f"import torch\nimport {target.plugin}\n" if target.plugin else "import torch\n"
    if target.name == "hpu":
        imports = f'os.environ.setdefault("PT_HPU_LAZY_MODE", "0")\n\n{imports}'
    script = _replace_once(script, "import torch\n", imports)
    if "os.environ" in script:
        script = _replace_once(script, "import json\n", "import json\nimport os\n")
    return script
