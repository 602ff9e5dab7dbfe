import numpy as np
import pytest
from sklearn.svm import SVC

from rampmip import InputError, Problem
from rampmip.generators import generate
from rampmip.heuristics import BASELINES, baseline
from rampmip.heuristics.cccp import cccp_path, fit_cccp, fit_continuation, fit_multistart
from rampmip.heuristics.subgradient import fit_subgradient
from rampmip.heuristics.surrogates import fit_hinge
from tests.random_problems import create_tiny_problem


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", BASELINES)
def test_baselines_are_feasible_and_deterministic_for_every_form(name):
    for seed in range(40):
        problem = create_tiny_problem(seed)
        coef, intercept = baseline(name)(problem, seed)
        assert problem.is_feasible(coef)
        assert np.isfinite(intercept)
        assert problem.fit_intercept or intercept == 0
        assert np.array_equal(coef, baseline(name)(problem, seed).coef)


@pytest.mark.parametrize("cap", [0.5, 1, 2])
@pytest.mark.parametrize("form", [{"radius": 3}, {"C": 1}, {"C": 10, "lower": 0}])
@pytest.mark.parametrize("norm", ["l2", "l1", "linf"])
def test_cccp_objective_is_non_increasing(norm, form, cap):
    problem = Problem(*generate("brooks-b", 120, 4), norm=norm, cap=cap, **form)
    rng = np.random.default_rng(0)
    for start in (None, *((3 * rng.normal(size=4), rng.normal()) for _ in range(5))):
        objectives = [problem.objective(*each) for each in cccp_path(problem, start)]
        assert np.diff(objectives).max() <= 1e-9 * objectives[0]


def test_cccp_path_runs_from_start_to_fixed_point():
    problem = Problem(*generate("brooks-a", 100, 2), radius=3)
    path = cccp_path(problem)
    assert path[0].coef == pytest.approx(fit_hinge(problem).coef)
    assert path[-1].coef == pytest.approx(fit_cccp(problem).coef)
    first = cccp_path(problem, ([1.0, -2.0], 0.5))[0]
    assert [*first.coef, first.intercept] == pytest.approx([1.0, -2.0, 0.5])


def test_cccp_fixed_point_is_svm_of_uncapped_rows():
    """Collobert's fixed point: rows with a margin under s are no longer support vectors."""
    X, y = generate("brooks-b", 150, 3)
    problem = Problem(X, y, C=1, cap=2)
    fixed_point = fit_cccp(problem)
    is_uncapped = problem.margins(*fixed_point) >= -1
    assert not is_uncapped.all()
    svm = SVC(kernel="linear", C=1, tol=1e-8).fit(X[is_uncapped], y[is_uncapped])
    assert fixed_point.coef == pytest.approx(svm.coef_[0], abs=1e-4)


def test_multistart_improves_on_local_minimum_of_cccp():
    problem = Problem(*generate("leverage", 100, 3), radius=3)
    assert problem.objective(*fit_cccp(problem)) > 0.12
    assert problem.objective(*fit_multistart(problem)) == pytest.approx(0.1)


@pytest.mark.parametrize("method", [fit_continuation, fit_subgradient])
def test_descents_improve_on_the_hinge_fit(method):
    problem = Problem(*generate("brooks-b", 100, 3), norm="l1", radius=3)
    assert problem.objective(*method(problem)) < 0.8 * problem.objective(*fit_hinge(problem))


@pytest.mark.parametrize("method", [fit_hinge, fit_cccp, fit_continuation])
def test_support_vectors_have_no_hard_margin_loss(method):
    problem = Problem(*generate("separable", 60, 3), C=100, loss="hard-margin")
    assert problem.margins(*method(problem)).min() >= 1


def test_unknown_baseline_error_lists_choices():
    with pytest.raises(InputError, match="cccp-multistart"):
        baseline("svm")
