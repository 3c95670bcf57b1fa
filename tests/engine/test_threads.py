import time

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import iwls
from iwls.engine.parts import InMemory, add


def test_results_are_joined_in_order_however_they_finish():
    assert InMemory(range(8)).sum(lambda part: time.sleep(0.002 * (part % 3)) or [part]) == list(range(8))


def test_results_add_by_structure():
    assert add((1, None, {"a": 1}, [1]), (2, 5, {"a": 2, "b": 1}, [2])) == (3, 5, {"a": 3, "b": 1}, [1, 2])


def test_the_earliest_part_s_error_is_raised():
    def fail(part):
        time.sleep(0.01 * (part == 0))
        raise iwls.IwlsError(f"part {part}")

    with pytest.raises(iwls.IwlsError, match="part 0"):
        InMemory(range(4)).sum(fail)


def test_an_interrupt_stops_a_pass():
    done = []

    def work(part):
        time.sleep(0.001)
        done.append(part)
        if part > 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        InMemory(range(1000)).sum(work)
    assert len(done) < 20


def test_blas_and_numpy_settings_are_left_as_found():
    with threadpool_limits(2), np.errstate(all="raise"):
        before = threadpool_info()
        iwls.glm("child ~ last", iwls.datasets.book_club(), "poisson")
        with pytest.raises(iwls.IwlsError):
            iwls.glm("child ~ nothing", iwls.datasets.book_club())
        assert threadpool_info()[: len(before)] == before
        assert set(np.geterr().values()) == {"raise"}


def test_the_thread_count_can_be_set(monkeypatch):
    monkeypatch.setenv("IWLS_THREADS", "3")
    assert iwls.get_threads() == 3
    with pytest.raises(iwls.IwlsError, match="0"):
        iwls.set_threads(0)
