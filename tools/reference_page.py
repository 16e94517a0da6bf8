"""Write docs/reference.md from the tools' own data. `make notebooks` runs this."""

from pathlib import Path

from labutils.course.views import side_by_side

PAGE = Path(__file__).parents[1] / "docs/reference.md"


def text() -> str:
    return (
        "# Side by side\n\n"
        "The Gaudi and torch_npu columns are what `labutils port` writes for the CUDA line. "
        '`ms` is MindSpore, and "none" means that we know of no counterpart. '
        "`labutils scan` gives the source for each. "
        "[Lesson 00](../notebooks/00_start_here.ipynb) has a glossary. "
        "`tools/reference_page.py` writes this page.\n\n"
        f"{side_by_side.format_comparison()}"
    )


if __name__ == "__main__":
    PAGE.write_text(text(), encoding="utf-8")
