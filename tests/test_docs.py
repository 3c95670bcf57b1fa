"""Every ```python block of the README and the manual runs, page by page."""

import re
import textwrap
from pathlib import Path

import matplotlib
import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).resolve().parents[1]
BLOCK = re.compile(r"^( *)```python\b.*\n((?s:.*?))^\1```", re.MULTILINE)


def examples(text):
    """Each block's code, padded so that a traceback gives the page's line numbers."""
    return ["\n" * text.count("\n", 0, b.start(2)) + textwrap.dedent(b[2]) for b in BLOCK.finditer(text)]


PAGES = {
    page.relative_to(ROOT).as_posix(): blocks
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
    if (blocks := examples(page.read_text(encoding="utf-8")))
}


def test_only_python_blocks_are_found():
    text = (
        '```py\nskipped\n```\n```python\na = 1\n```\n- item\n\n    ```python title="b"\n    b = 2\n    ```\n'
    )
    assert examples(text) == ["\n" * 4 + "a = 1\n", "\n" * 9 + "b = 2\n"]


@pytest.mark.filterwarnings("ignore::iwls.errors.IwlsWarning", "ignore:FigureCanvasAgg is non-interactive")
@pytest.mark.parametrize("page", PAGES)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    matplotlib.use("Agg")
    namespace = {"__name__": "__main__"}
    for code in PAGES[page]:
        try:
            exec(compile(code, ROOT / page, "exec"), namespace)
        finally:
            plt.close("all")
