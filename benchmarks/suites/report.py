"""The HTML report, as a whole process: imports, reading, fitting, drawing and writing."""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks import models
from benchmarks.registry import Settings, Suite
from benchmarks.results import Row
from benchmarks.timing import best_of, run_process

suite = Suite("report", "The report")

SCRIPT = """
import sys, iwls
data, formula, offset, page = sys.argv[1:]
fit = iwls.glm(formula, data, family="poisson", offset=offset or None)
fit{then}.report(page)
"""


def seconds(model: models.Model, then: str = "") -> float:
    with tempfile.TemporaryDirectory() as folder:
        data, page = Path(folder, "data.parquet"), Path(folder, "report.html")
        model.data.to_parquet(data)
        command = [
            sys.executable,
            "-c",
            SCRIPT.format(then=then),
            data,
            model.formula,
            model.offset or "",
            page,
        ]
        return best_of(lambda: run_process(command))


@suite.job("report-textbook")
def textbook(settings: Settings) -> Iterator[Row]:
    what = "a process that fits the textbook model, searches and writes the report"
    yield Row("report, textbook", what, seconds(models.small(settings), ".step()"), "s", at_most=5)


@suite.job("report-motor")
def motor(settings: Settings) -> Iterator[Row]:
    what = "a process that fits the motor model and writes the report"
    yield Row("report, motor", what, seconds(models.motor(settings)), "s", at_most=15)
