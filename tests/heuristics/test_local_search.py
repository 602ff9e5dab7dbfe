import numpy as np
import pytest

from rampmip import Problem, solve
from rampmip.generators import generate
from rampmip.hardness import random_formula, reduce_formula
from rampmip.hardness.reduction import compute_excess_loss
from rampmip.heuristics import baseline
from rampmip.heuristics.incumbent import IncumbentSearch
from rampmip.heuristics.local_search import LocalSearch
from rampmip.model.options import Options
from rampmip.model.presolve import presolve
from rampmip.model.state import SolveState
from tests.random_problems import create_tiny_problem


def create_run(problem):
    run = SolveState(problem, Options())
    return run, presolve(problem, run.objective)


def test_reported_objective_is_attained_by_a_feasible_predictor():
    for seed in range(100):
        problem = create_tiny_problem(seed)
        _, presolved = create_run(problem)
        search = LocalSearch(presolved, seed)
        search.run_descents(1e9, 100)
        coef, intercept = presolved.to_predictor(search.point)
        margins = problem.margins(coef, intercept) + 1e-8 * problem.margin
        objective = problem.costs @ problem.losses(margins)
        objective += problem.regulariser.compute_penalty(coef)
        assert search.objective == pytest.approx(objective, rel=1e-5, abs=1e-5), seed


@pytest.mark.parametrize("form", [{"radius": 5}, {"C": 1}, {"C": 1000}, {"C": 10, "lower": 0}])
@pytest.mark.parametrize("norm", ["l2", "l1", "linf"])
def test_hard_margin_objective_equals_the_proved_optimum(norm, form):
    problem = Problem(*generate("brooks-b", 70, 4), loss="hard-margin", norm=norm, **form)
    result = solve(problem, threads=1)
    objective = problem.objective(*baseline("local-search")(problem, 0))
    assert objective == pytest.approx(result.lower_bound, rel=1e-3)


@pytest.mark.parametrize("norm", ["l2", "l1", "linf"])
def test_reduced_formula_reaches_the_integer_programs_optimum(norm):
    formula = random_formula(20, 80, 0)
    problem = reduce_formula(formula, norm)
    objective = problem.objective(*baseline("local-search")(problem, 0))
    expected = formula.compute_min_unsatisfied()
    assert compute_excess_loss(formula, objective) == pytest.approx(expected, abs=1e-4)


def test_wide_hard_margin_fit_has_no_more_errors_than_flipped_labels():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 30))
    y = X.sum(axis=1) > 0
    y[:25] ^= True
    problem = Problem(X, y, loss="hard-margin", C=1e6)
    assert np.count_nonzero(problem.margins(*baseline("local-search")(problem, 0)) < 1) <= 25


def test_only_long_runs_with_a_wide_gap_get_a_population_until_stagnation():
    run, presolved = create_run(Problem(*generate("flips", 60, 3), loss="hard-margin"))
    search, initial_objective = IncumbentSearch(run, presolved), run.objective

    def measure_population_work(work, gap):
        run.work, run.lower_bound = work, (1 - gap) * run.objective
        search.continue_population()
        return run.work - work

    assert measure_population_work(1e11, gap=0.1) == 0
    assert measure_population_work(1e9, gap=0.9) == 0
    works = [measure_population_work(1e11, gap=0.9) for _ in range(50)]
    assert works[0] > 0
    assert works[-1] == 0
    assert run.objective < initial_objective
