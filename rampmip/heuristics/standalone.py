"""The solver's local search, run as a standalone heuristic."""

from rampmip.heuristics.incumbent import IncumbentSearch
from rampmip.heuristics.supports import THOROUGH_EXCHANGE_COUNT, SupportSearch
from rampmip.model.options import Options
from rampmip.model.presolve import presolve
from rampmip.model.problem import Predictor, Problem
from rampmip.model.state import SolveState

MIN_DESCENTS = 200
DESCENTS_PER_FEATURE = 32
MAX_WORK = 3e9  # applies after MIN_DESCENTS


def fit_local_search(problem: Problem, seed: int = 0) -> Predictor:
    """Return the best local minimum of `problem` that a search from `seed` visits."""
    run = SolveState(problem, Options())
    if problem.feature_budget is not None:
        SupportSearch(run, problem.feature_budget, seed).run_search(THOROUGH_EXCHANGE_COUNT)
        return run.incumbent
    search = IncumbentSearch(run, presolve(problem, run.objective), seed)
    search.run_initial_descents(MIN_DESCENTS)
    for _ in range(len(problem.features) - MIN_DESCENTS // DESCENTS_PER_FEATURE):
        if run.work < MAX_WORK:
            search.run_initial_descents(DESCENTS_PER_FEATURE)
    search.descend_on_all_rows()
    return run.incumbent
