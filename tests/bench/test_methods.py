"""How methods are told apart, and how their return values are parsed and scored."""

from functools import partial

import numpy as np
import pytest

from rampmip import InputError, Problem
from rampmip.bench.coefficients import CoefficientTable
from rampmip.bench.method_results import parse_return_value
from rampmip.bench.methods import collect_methods
from rampmip.bench.records import RunKey
from rampmip.bench.scoring import score_run

PROBLEM = Problem(np.eye(2), [1, -1], norm="l1", lower=[0, None], fit_intercept=False)


def score_value(value):
    return score_run(RunKey("m", "", "i", "", 0, 1.0), PROBLEM, parse_return_value(value, 0.1))


@pytest.mark.parametrize(
    ("value", "outcome"),
    [
        ((np.array([[0.5, -0.5]]), np.zeros(1)), "ok"),
        (([0.6, -0.5], 0), "infeasible"),
        (([-0.1, 0.5], 0), "infeasible"),
        (([0.5, -0.5], 0.1), "infeasible"),
        (([0.5], 0), "invalid"),
        (([np.nan, 0], 0), "invalid"),
        (([0, 0], None), "invalid"),
        (([1j, 0], 0), "invalid"),
        (np.zeros(3), "invalid"),
        ("no", "invalid"),
    ],
)
def test_outcome_of_each_return_value(value, outcome):
    run = score_value(value)
    assert run.outcome == outcome
    assert (run.objective is None) == (outcome != "ok")


def test_nearly_feasible_predictor_is_projected_and_gains_nothing():
    run = score_value(([0.50002, -0.50002], 0))
    assert PROBLEM.is_feasible(np.array(run.coef))
    assert 0.5 <= run.objective == pytest.approx(0.5)


def test_a_table_as_r_writes_it(tmp_path):
    path = tmp_path / "r.csv"
    path.write_text(
        '"","instance","seed","seconds","intercept","w1","w2"\n'
        '"1","narrow",NA,0.5,-1,2,NA\n"2","wide",1,NA,0,3,4\n"3","slow",NA,99,0,1,1\n',
        encoding="utf-8-sig",
    )
    get_result = partial(CoefficientTable(path).get_result, time_limit=10)
    narrow = get_result("narrow", 7)
    assert (narrow.coef, narrow.intercept, narrow.seconds) == ([2], -1, 0.5)
    assert get_result("wide", 1).coef == [3, 4]
    assert get_result("wide", 0).outcome == "missing"
    assert get_result("slow", 0).outcome == "timeout"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "cannot read"),
        ("name,w\na,1\n", "no column 'instance'"),
        ("instance,w\na,one\n", "instance 'a'"),
        ("instance,w\na,1\na,2\n", "two rows"),
        ("instance,seconds,w\na,-1,1\n", "seconds"),
        ("instance,w\nb,1\n", "names none of the instances"),
    ],
)
def test_bad_tables_are_refused(tmp_path, content, cause):
    (tmp_path / "bad.csv").write_text(content)
    with pytest.raises(InputError, match=cause):
        CoefficientTable(tmp_path / "bad.csv").require_any_instance(["a"])


def test_definition_digest_depends_on_bound_arguments():
    def get_digest(method):
        return collect_methods(method, ())[0].definition_digest

    def create_constant_method(size):
        return lambda problem: ([size], 0.0)

    assert (
        get_digest(create_constant_method(1))
        == get_digest(create_constant_method(1))
        != get_digest(create_constant_method(2))
    )
    assert get_digest(partial(create_constant_method, size=1)) != get_digest(
        partial(create_constant_method, size=2)
    )


def test_a_callable_object_is_told_apart_by_its_state():
    class Constant:
        def __init__(self, size):
            self.size = size

        def __call__(self, problem):
            return [self.size], 0.0

    methods = collect_methods({"a": Constant(1), "b": Constant(1), "c": Constant(2).__call__}, ())
    assert (
        methods[0].definition_digest == methods[1].definition_digest != methods[2].definition_digest
    )
