import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from iwls.basics import lazy


@dataclass(frozen=True)
class Holder:
    compute: object

    @lazy
    def value(self):
        return self.compute()


def test_a_lazy_attribute_is_computed_once_for_each_frozen_object():
    counter = iter(range(9)).__next__
    first, second = Holder(counter), Holder(counter)
    assert [second.value, first.value, second.value, first.value] == [0, 1, 0, 1]


def test_two_objects_compute_at_the_same_time():
    meet = threading.Barrier(2, timeout=10).wait
    with ThreadPoolExecutor(2) as pool:
        assert sorted(pool.map(lambda holder: holder.value, [Holder(meet), Holder(meet)])) == [0, 1]
