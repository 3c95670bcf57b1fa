"""Streams, and how their parts are kept in memory and in temporary files."""

import errno
import gc
import os
import pickle
import tempfile
import threading
from pathlib import Path

import numpy as np
import pytest

import iwls
from iwls.engine import shelf
from iwls.engine.stream import Stream

needs_proc = pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="lists open files through /proc")


@pytest.fixture(autouse=True)
def spill_folder(tmp_path, monkeypatch):
    gc.collect()
    monkeypatch.setattr(shelf, "_held", {})
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    iwls.set_threads(1)  # An idle pool thread may hold on to the last pass for a moment.
    yield
    iwls.set_memory_budget(None)
    iwls.set_threads(None)


def open_files(folder):
    links = [os.path.realpath(link) for link in Path("/proc/self/fd").iterdir()]
    return [link for link in links if link.startswith(str(folder))]


def numbers(runs=10):
    return Stream([lambda run=run: range(3 * run, 3 * run + 3) for run in range(runs)])


def noise(seed):
    random = np.random.default_rng(seed)
    return [random.normal(size=1000) * 10.0 ** random.integers(-8, 8) for _ in range(2)]


def test_neither_budget_nor_threads_change_a_single_bit():
    totals = set()
    for budget in (0, 100_000, None):
        for threads in (1, 3):
            iwls.set_memory_budget(budget)
            iwls.set_threads(threads)
            totals.add(numbers().store(noise).sum(lambda part: part).tobytes())
    assert len(totals) == 1
    np.testing.assert_allclose(np.frombuffer(totals.pop()), sum(sum(noise(k)) for k in range(30)), atol=1e-6)


def test_live_stores_share_the_budget_and_give_it_back():
    iwls.set_memory_budget(100_000)
    first, second = numbers().store(noise), numbers().store(noise)
    assert 80_000 < sum(shelf._held.values()) <= 100_000
    assert second.sum(len) == first.sum(len) == 60_000
    del first, second
    gc.collect()
    assert not shelf._held


def test_each_reads_only_a_little_ahead():
    iwls.set_threads(2)
    seen = []
    results = numbers(1000).each(lambda part: seen.append(part) or part)
    assert [next(results) for _ in range(5)] == [0, 1, 2, 3, 4]
    assert len(seen) <= 8


def test_views_run_as_passes_do_without_numpy_s_warnings():
    assert list(numbers(1).map(np.log).each(float)) == [-np.inf, 0, np.log(2)]


def test_the_first_error_in_row_order_is_raised():
    def fail(part):
        if part >= 7:
            raise iwls.IwlsError(f"part {part}")
        return [part]

    iwls.set_threads(4)
    for run in (numbers().sum, numbers().store, lambda function: Stream.kept(range(30), function)):
        with pytest.raises(iwls.IwlsError, match=r"part 7$"):
            run(fail)


@needs_proc
def test_spilled_rows_have_no_name_and_go_with_their_store(tmp_path):
    iwls.set_memory_budget(0)
    stored = numbers().store(noise)
    assert open_files(tmp_path) and not list(tmp_path.iterdir())
    with pytest.raises(iwls.IwlsError, match=r"fit\.save"):
        pickle.dumps(stored)
    del stored
    assert not open_files(tmp_path)


@needs_proc
def test_ctrl_c_leaves_nothing_even_while_its_traceback_lives(tmp_path):
    def interrupted(part):
        if part > 5 and threading.current_thread() is threading.main_thread():
            raise KeyboardInterrupt
        return noise(part)

    iwls.set_memory_budget(20_000)
    iwls.set_threads(2)
    with pytest.raises(KeyboardInterrupt) as caught:
        numbers(10_000).store(interrupted)
    assert caught.traceback and not open_files(tmp_path) and not shelf._held


def test_a_full_disk_is_explained(monkeypatch):
    def full(**_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(tempfile, "TemporaryFile", full)
    iwls.set_memory_budget(0)
    with pytest.raises(iwls.IwlsError, match=r"No space left.*TMPDIR"):
        numbers().store(noise)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_reads_the_rows_and_leaves_them_to_its_parent():
    iwls.set_memory_budget(0)
    stored = numbers().store(noise)
    total = stored.sum(np.sum)
    if not (child := os.fork()):
        same = stored.sum(np.sum) == total
        del stored
        os._exit(0 if same else 1)
    assert os.waitpid(child, 0)[1] == 0
    assert stored.sum(np.sum) == total
