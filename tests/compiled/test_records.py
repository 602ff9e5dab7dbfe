import pytest

from rampmip.compiled import jit
from rampmip.compiled.records import Record, allocate_records


class Counter(Record):
    step: float
    is_used: bool = False
    count: int = 2**60


def test_a_kernel_updates_a_record_in_place(tmp_path, monkeypatch):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))

    @jit.entry
    def increment_counter(counter):
        counter.is_used, counter.count = True, counter.count + 1
        return counter.step

    counter, counters = Counter(step=1), allocate_records(Counter, 2)
    counter.step /= 4
    assert increment_counter(counter) == 0.25
    assert (counter.is_used, counter.count) == (True, 2**60 + 1)
    increment_counter(counters[1])
    assert [each.count for each in counters] == [0, 1]


def test_a_field_without_a_default_is_required():
    with pytest.raises(AttributeError, match="step"):
        Counter()
