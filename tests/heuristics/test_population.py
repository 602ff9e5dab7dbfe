import numpy as np
import pytest

from rampmip import Problem, solve
from rampmip.generators import generate
from rampmip.heuristics.population import POPULATION_SIZE, PopulationSearch
from rampmip.model.presolve import presolve


def run_population(problem, thread_count, generation_count, work_limit):
    presolved = presolve(problem, problem.objective(np.zeros(len(problem.features)), 0.0))
    search = PopulationSearch(presolved, 0, thread_count)
    works = [search.run_generation(work_limit) for _ in range(generation_count)]
    return presolved, search, works


@pytest.mark.parametrize(
    "form",
    [{"radius": 3}, {"C": 1, "cap": 2, "norm": "l1"}, {"C": 100, "loss": "hard-margin"}],
)
def test_best_point_attains_the_proved_optimum(form):
    problem = Problem(*generate("brooks-b", 70, 4), **form)
    presolved, search, _ = run_population(problem, 2, 4, 1e7)
    assert len(search.members) == POPULATION_SIZE
    coef, intercept = presolved.to_predictor(search.point)
    losses = problem.losses(problem.margins(coef, intercept) + 1e-8)
    objective = problem.costs @ losses + problem.regulariser.compute_penalty(coef)
    assert search.objective == pytest.approx(objective, rel=1e-5)
    assert objective == pytest.approx(solve(problem, threads=1).lower_bound, rel=1e-3)


def test_search_is_deterministic_and_resumes_children_within_the_work_limit():
    problem = Problem(*generate("flips", 150, 20), loss="hard-margin", C=100)
    (_, first, works), (_, second, _) = (run_population(problem, 3, 40, 3e6) for _ in range(2))
    assert len(first.members) == POPULATION_SIZE
    assert [each.objective for each in first.members] == [each.objective for each in second.members]
    assert max(works) < 5e6
