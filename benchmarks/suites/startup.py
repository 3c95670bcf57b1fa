"""Whole processes: the textbook job, and what Numba's compiling costs."""

import os
import shutil
import sys
import sysconfig
import tempfile
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

import iwls
from benchmarks.models import TEXTBOOK, shared_file
from benchmarks.registry import Settings, Skip, Suite
from benchmarks.results import Row, Timing
from benchmarks.timing import LEAST_RUNS, once, run_process

suite = Suite("startup", "Whole processes")

STATSMODELS = f"""
import sys, pandas, statsmodels.api as sm
data = pandas.read_csv(sys.argv[1])
print(sm.GLM.from_formula({TEXTBOOK!r}, data, family=sm.families.Poisson()).fit().summary())
"""
LARGE_FACTORS = """
from benchmarks.models import simulated, with_terms
from benchmarks.timing import once
print(once(with_terms(simulated(100_000, 3, [200, 30], "poisson", "log"), "f1:x0").fit_with_errors)[0])
"""


def as_installed(folder: str) -> dict[str, str]:
    """An environment in which iwls has no bytecode and Numba has nothing cached."""
    shutil.copytree(iwls.__path__[0], Path(folder, "iwls"), ignore=shutil.ignore_patterns("__pycache__"))
    path = os.pathsep.join([folder, str(Path(__file__).parents[2])])
    return {**os.environ, "PYTHONPATH": path, "NUMBA_CACHE_DIR": str(Path(folder, "numba"))}


@suite.job("textbook")
def textbook(settings: Settings) -> Iterator[Row]:
    if not find_spec("statsmodels"):
        raise Skip("no statsmodels: pip install -r benchmarks/requirements.txt")
    file = shared_file("BBBClub.csv")
    command = [
        Path(sysconfig.get_path("scripts"), "iwls"),
        "fit",
        file,
        TEXTBOOK,
        "--family=poisson",
        "--step",
    ]

    def one_round() -> list[float]:
        with tempfile.TemporaryDirectory() as folder:
            env = as_installed(folder)
            ours = [once(lambda: run_process([str(word) for word in command], env))[0] for _ in range(2)]
        return [*ours, once(lambda: run_process([sys.executable, "-c", STATSMODELS, file]))[0]]

    rounds = [one_round() for _ in range(1 if settings.quick else LEAST_RUNS)]
    first, later, theirs = map(min, zip(*rounds, strict=True))
    what = "`iwls fit --step` against a statsmodels script that fits once"
    for name, ours in (("textbook", later), ("textbook, first run after installing", first)):
        timings = [Timing("iwls", ours), Timing("statsmodels", theirs)]
        yield Row(name, what, ours / theirs, "of its time", at_most=0.6, timings=timings)


@suite.job("compile")
def compiling(settings: Settings) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        env = as_installed(folder)
        first, later = (float(run_process([sys.executable, "-c", LARGE_FACTORS], env)) for _ in range(2))
    what = "what an empty Numba cache adds to a process's first fit with large factors"
    yield Row("compile", what, first - later, "s", at_most=5)
