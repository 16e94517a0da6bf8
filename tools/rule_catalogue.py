"""Write docs/rules.md, by porting the example of each rule in rule_examples.yaml."""

import re
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from labutils import porting
from labutils.porting.catalogue import MANUAL

PAGE = Path(__file__).parents[1] / "docs/rules.md"
HEAD = """\
# The porting rules

Each row is a real run of [`labutils port`](porting.md) on the code under *Before*. The imports that the port adds are not shown. For a manual finding, *After* is one way to fix it by hand, and a scan of that code finds nothing. The level applies to this example: in other code, the same rule is manual if it cannot be sure of the fix. *Silent* means that the code raises no error if you do not change it. `tools/rule_catalogue.py` writes this page.
"""  # noqa: E501
COLUMNS = "| Rule | Why | Before | After | With `--to any` |\n|:--|:--|:--|:--|:--|\n"
_ADDED_IMPORT = re.compile(r"^import (torch_npu|habana_frameworks\S*|anydevice)( .*)?\n", re.M)


@dataclass
class Example:
    rule: str
    before: str
    file: str = "example.py"
    to: str = "hpu"
    by_hand: str | None = None
    beside: dict[str, str] = field(default_factory=dict)

    def run(self, code: str, to: str) -> tuple[str, porting.ScanResult]:
        """The code after a port, and what was found in it."""
        head = "import torch\n" if self.file.endswith(".py") else ""
        with tempfile.TemporaryDirectory() as folder:
            root = Path(folder)
            for name, content in {self.file: f"{head}{code}\n", **self.beside}.items():
                (root / name).write_text(content, encoding="utf-8")
            result = porting.scan([root], to) if to == "mindspore" else porting.port(root, to)
        for changed in result.changed:
            if changed.path.name == self.file:
                code = changed.ported.decode().replace(head, "", 1)
        if self.rule != "plugin-import":
            code = _ADDED_IMPORT.sub("", code)
        return code.replace("  # noqa: F401", "").strip(), result


def read_sections() -> dict[str, list[Example]]:
    content = yaml.safe_load(Path(__file__).with_name("rule_examples.yaml").read_text("utf-8"))
    return {
        title: [Example(rule, **fields) for rule, fields in rules.items()]
        for title, rules in content.items()
    }


def _format_code(code: str) -> str:
    lines = (f"{'&emsp;' * line.startswith(' ')}`{line.strip()}`" for line in code.splitlines())
    return "<br>".join(lines) or "Removed"


def _format_portable(example: Example) -> str:
    if example.to in ("any", "mindspore"):
        return ""
    after, result = example.run(example.before, "any")
    if after != example.before:
        return _format_code(after)
    return "By hand" if result.manual else "Unchanged"


def _format_row(example: Example) -> str:
    after, result = example.run(example.before, example.to)
    found = next((f for f in result.findings if f.rule == example.rule), None)
    if found is None:
        raise ValueError(f"The example of {example.rule} is not found by that rule.")
    if (found.level is MANUAL) != (example.by_hand is not None):
        raise ValueError(
            f"The example of {example.rule} is {found.level}. Only manual has by_hand."
        )
    if example.by_hand is not None:
        after = example.by_hand
        left = example.run(after, example.to)[1].findings
        own = [finding for finding in left if Path(finding.path).name == example.file]
        if any(finding.rule != "plugin-import" for finding in own):
            raise ValueError(f"What is written by hand for {example.rule} does not scan clean.")
    level = f"{example.to}: {found.level}{', silent' if found.silent else ''}"
    cells = [
        f"`{example.rule}`<br>{level}",
        found.message,
        _format_code(example.before),
        _format_code(after),
        _format_portable(example),
    ]
    return f"| {' | '.join(cells)} |\n"


def format_page() -> str:
    tables = (
        f"\n## {title}\n\n{COLUMNS}{''.join(map(_format_row, examples))}"
        for title, examples in read_sections().items()
    )
    return HEAD + "".join(tables)


if __name__ == "__main__":
    PAGE.write_text(format_page(), encoding="utf-8")
