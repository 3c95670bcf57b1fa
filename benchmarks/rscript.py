"""Timing R code on a pandas table. R is `$RSCRIPT`, or else the Rscript on the PATH."""

import json
import os
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import pandas as pd

from benchmarks import timing
from benchmarks.registry import Skip
from benchmarks.results import Timing

_RUNNER = Path(__file__).with_name("runner.R")
_IN_BASE = ("R", "splines")


@cache
def r_versions() -> dict[str, str]:
    """The versions of R and of its installed packages; empty without R."""
    if not (rscript := _rscript()):
        return {}
    code = 'p <- installed.packages(); cat(paste(c("R", rownames(p)), c(format(getRversion()), p[, 3])))'
    words = timing.run_process([rscript, "-e", code]).split()
    return dict(zip(words[::2], words[1::2], strict=True))


def time_r(
    run: str,
    data: pd.DataFrame,
    *,
    answer: str = "NULL",
    setup: str = "",
    packages: Sequence[str] = (),
    cap: float | None,
) -> Timing:
    """Time the R code `run`, which sees the table as `d`, and end it if its first run passes `cap` seconds.

    `setup` runs before the clock starts. `answer` sees the value of `run` as `result`.
    """
    needed = ["jsonlite", *packages]
    if missing := [name for name in ["R", *needed] if name not in r_versions()]:
        conda = " ".join(f"r-{name.lower()}" for name in ["base", *missing] if name not in _IN_BASE)
        raise Skip(f"no {', '.join(missing)}: conda install -c conda-forge {conda}, and set RSCRIPT")
    with tempfile.TemporaryDirectory() as folder:
        columns = [_write_column(data[name], Path(folder, str(i))) for i, name in enumerate(data.columns)]
        code = {"run": run, "answer": answer, "setup": setup, "packages": needed}
        rule = {"least": timing.LEAST_RUNS, "budget": timing.BUDGET, "patience": timing.PATIENCE}
        task = {**code, **rule, "rows": len(data), "columns": columns}
        Path(folder, "task.json").write_text(json.dumps(task))
        if not _finishes(folder, cap):
            return Timing("", cap, status="cut off")
        return Timing("", **json.loads(Path(folder, "result.json").read_text()))


def _rscript() -> str | None:
    return shutil.which(os.environ.get("RSCRIPT", "Rscript"))


def _write_column(column: pd.Series, path: Path) -> dict[str, object]:
    """Raw doubles are exact, quick, and need no R package to read."""
    described: dict[str, object] = {"name": column.name, "file": path.name}
    if not pd.api.types.is_numeric_dtype(column):
        factor = column.astype("category").cat
        described |= {"levels": list(map(str, factor.categories)), "text": column.dtype != "category"}
        column = factor.codes.where(factor.codes >= 0) + 1
    column.to_numpy(float).tofile(path)
    return described


def _finishes(folder: str, cap: float | None) -> bool:
    command = [str(_rscript()), str(_RUNNER)]
    with subprocess.Popen(
        command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        cut, printed = threading.Event(), []

        def cut_off() -> None:
            cut.set()
            process.kill()

        alarm = threading.Timer(cap or threading.TIMEOUT_MAX, cut_off)
        try:
            for line in process.stdout or ():
                if line == "<first run starts>\n":
                    alarm.start()
                elif line == "<first run ends>\n":
                    alarm.cancel()
                else:
                    printed.append(line.strip())
        finally:
            alarm.cancel()
    if process.returncode and not cut.is_set():
        raise RuntimeError(" ".join(printed[-4:]))
    return not cut.is_set()
