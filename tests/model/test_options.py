import math

import pytest

from rampmip import InputError
from rampmip.model.options import Options, count_available_cores


def test_threads_default_to_all_cores():
    assert Options().thread_count == count_available_cores()
    assert Options(threads=3).thread_count == 3


def test_an_infinite_limit_is_allowed():
    assert Options(time_limit=math.inf).time_limit == math.inf


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("engine", "gurobi"), ("gap", 0), ("gap", 1e-10), ("gap", 1), ("time_limit", 0)],
        *[("work_limit", math.nan), ("memory_limit", -1), ("checkpoint_interval", "1")],
        *[("threads", 0), ("threads", 1025), ("threads", True), ("node_limit", 1.5)],
    ],
)
def test_bad_values_are_named(name, value):
    with pytest.raises(InputError, match=f"{name} must"):
        Options(**{name: value})


@pytest.mark.parametrize("name", ["certificate", "checkpoint", "cluster"])
def test_the_mip_engine_refuses_what_only_the_tree_can_do(name):
    with pytest.raises(InputError, match=f"a {name} needs the engine tree"):
        Options(engine="mip", **{name: "somewhere"})
