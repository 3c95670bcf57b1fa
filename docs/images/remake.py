"""Remake the manual's pictures: python docs/images/remake.py

Each page's examples are run. An image that directly follows an example shows that example's figure.
The picture of the report needs Chromium on the path.
"""

import contextlib
import io
import os
import re
import shutil
import subprocess
import tempfile
import warnings
from pathlib import Path

import matplotlib.pyplot as plt
from PIL import Image

import iwls

HERE = Path(__file__).resolve().parent
EXAMPLE = re.compile(r"^```python\n((?s:.*?))^```\n(?:\n!\[.*\]\(.*images/(.+\.png)\))?", re.MULTILINE)


def save_small(image: Image.Image, name: str) -> None:
    image.convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE).save(HERE / name, optimize=True)


def draw_page(page: Path) -> None:
    namespace = {"__name__": "__main__"}
    for code, name in EXAMPLE.findall(page.read_text(encoding="utf-8")):
        exec(code, namespace)
        if name:
            plt.savefig("figure.png", dpi=100)
            save_small(Image.open("figure.png"), name)
        plt.close("all")


def photograph_report() -> None:
    """Two parts of the page side by side: its head, and the effects."""
    formula = "child ~ gender * (amount + first + last + freq)"
    chosen = iwls.glm(formula, iwls.datasets.book_club(), family="poisson").step()
    chosen.report("report.html", title="Children's books (simulated data)")
    page, sheet = Path("report.html").read_text(encoding="utf-8"), Image.new("RGB", (1620, 975), "#d8dee4")
    hidden = ("#search, #tests", "header, #findings, #model, #coefficients, #search, #tests")
    for left, selectors in zip((0, 820), hidden, strict=True):
        style = f"{selectors} {{ display: none }}</style>"
        Path("part.html").write_text(page.replace("</style>", style), encoding="utf-8")
        command = [
            shutil.which("chromium") or "chromium",
            *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
            *("--disable-background-networking", "--disable-component-update", "--hide-scrollbars"),
            *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
            *("--user-data-dir=profile", "--window-size=800,1200", "--screenshot=part.png"),
            Path("part.html").resolve().as_uri(),
        ]
        subprocess.run(command, check=True, capture_output=True)
        sheet.paste(Image.open("part.png"), (left, 0))
    save_small(sheet, "report.png")


if __name__ == "__main__":
    plt.switch_backend("Agg")
    warnings.simplefilter("ignore", iwls.IwlsWarning)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for page in [HERE.parent / "plots.md", *sorted(HERE.parent.glob("tutorials/*.md"))]:
            with contextlib.redirect_stdout(io.StringIO()):
                draw_page(page)
        photograph_report()
