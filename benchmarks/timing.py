"""Clocks: in this process, in a worker that can be cut off, and for a whole process."""

import ctypes
import multiprocessing
import re
import subprocess
import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from multiprocessing.pool import Pool
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.registry import Skip
from benchmarks.results import Timing

# Python and R repeat by one rule: three runs at least, more while they fit in BUDGET seconds,
# and no further run once PATIENCE seconds are spent.
LEAST_RUNS, BUDGET, PATIENCE = 3, 0.5, 4.0

_SPAWN = multiprocessing.get_context("spawn")


class Trial(NamedTuple):
    """`run` is timed. `answer` turns its result into what must agree between programs, and is not."""

    run: Callable[[], Any]
    answer: Callable[[Any], Any] = lambda result: None


def once(run: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = run()
    return time.perf_counter() - start, result


def best_of(run: Callable[[], Any], earlier: Sequence[float] = ()) -> float:
    """The best of several runs, in seconds."""
    times, spent = list(earlier), sum(earlier)
    while spent < (PATIENCE if len(times) < LEAST_RUNS else BUDGET):
        times.append(once(run)[0])
        spent += times[-1]
    return min(times)


def time_here(trial: Trial, name: str = "iwls") -> Timing:
    first, result = once(trial.run)
    return Timing(name, best_of(trial.run, [first]), trial.answer(result))


def time_apart(prepare: Callable[..., Trial], *arguments: Any, cap: float | None) -> Timing:
    """Time `prepare(*arguments)` in a worker, which is ended if the first run passes `cap` seconds.

    `prepare` is a module's function. It does the imports, and raises `Skip` for what it cannot do.
    """
    worker = _worker()
    worker.apply(_prepare, (prepare, arguments))
    try:
        worker.apply_async(_first_run).get(cap)
    except multiprocessing.TimeoutError:
        worker.terminate()
        _worker.cache_clear()
        return Timing("", cap, status="cut off")
    return worker.apply(_other_runs)


def run_process(command: Sequence[str | Path], env: Mapping[str, str] | None = None) -> str:
    """Run a command to its end, and return what it printed."""
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr.strip())
    return done.stdout


def extra_memory(function: Callable[..., Any], *arguments: Any) -> float:
    """How many MB `function(*arguments)` adds at its peak to a fresh process that holds its arguments."""
    with ProcessPoolExecutor(1, _SPAWN) as process:
        return process.submit(added_memory, partial(function, *arguments)).result()


def added_memory(run: Callable[[], Any]) -> float:
    """How many MB `run` adds to this process at its peak."""
    if not Path("/proc/self/clear_refs").exists():
        raise Skip("peak memory is read from Linux's /proc")
    getattr(ctypes.CDLL(None), "malloc_trim", int)(0)  # or memory freed earlier would be reused unseen
    Path("/proc/self/clear_refs").write_text("5")  # the peak starts again from the present size
    before = peak_memory(Path("/proc/self/status").read_text())
    run()
    return peak_memory(Path("/proc/self/status").read_text()) - before


def peak_memory(status: str) -> float:
    """In MB, from the text of a process's status file."""
    return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1024 / 1e6


@cache
def _worker() -> Pool:
    """One worker serves all peers, so that each is imported once."""
    return _SPAWN.Pool(1)


_in_worker: dict[str, Any] = {}


def _prepare(prepare: Callable[..., Trial], arguments: Sequence[Any]) -> None:
    _in_worker.clear()
    warnings.simplefilter("ignore")
    try:
        _in_worker["trial"] = prepare(*arguments)
    except ModuleNotFoundError as error:
        raise Skip(f"no {error.name}: pip install -r benchmarks/requirements.txt") from None


def _first_run() -> None:
    _in_worker["first"] = once(_in_worker["trial"].run)


def _other_runs() -> Timing:
    trial, (first, result) = _in_worker.pop("trial"), _in_worker.pop("first")
    answer = trial.answer(result)
    del result
    return Timing("", best_of(trial.run, [first]), answer)
