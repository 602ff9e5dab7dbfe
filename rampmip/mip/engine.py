"""The mip engine: tighten the model, solve it with HiGHS, and validate what HiGHS reports."""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from rampmip.arrays import Floats
from rampmip.convex.hinges import HingeSolver
from rampmip.heuristics.incumbent import IncumbentSearch
from rampmip.heuristics.repair import try_point
from rampmip.mip.budget import SCALED_OBJECTIVE, check_limits, estimate_pivot_work, prepare_model
from rampmip.mip.formulation import Formulation
from rampmip.mip.groups import add_group_bounds
from rampmip.mip.highs import MipResult, ModelRejectedError, StoppedError, solve_mip
from rampmip.mip.matrix import MAX_CHECKED_EFFECT, MAX_TRUSTED_EFFECT
from rampmip.mip.relaxation import Relaxation
from rampmip.mip.tightening import improve_incumbent, tighten_formulation
from rampmip.model.presolve import PresolvedProblem
from rampmip.model.state import SolveState

MAX_NODES = 2**31 - 1
MAX_REFINEMENTS = 50
FEASIBILITY_TOLERANCE = 1e-8
PIVOTS_PER_NODE, ROOT_PIVOTS_PER_ROW = 40, 20
HIGHS_OPTIONS = {
    "threads": 1,  # its parallel search is not repeatable
    "presolve": "off",  # it has cut off optima of big-M models
    "mip_feasibility_tolerance": FEASIBILITY_TOLERANCE,
    "mip_rel_gap": 0.0,
    # The start is nearly always optimal, so the time goes to the proof.
    "mip_heuristic_effort": 0.0,
    "mip_heuristic_run_feasibility_jump": False,
    "mip_heuristic_run_rins": False,
    "mip_heuristic_run_rens": False,
    "mip_heuristic_run_root_reduced_cost": False,
    "mip_find_analytic_centre": False,
    "mip_detect_symmetry": False,
    # Its nodes are cheapest with few cuts and little strong branching.
    "mip_allow_cut_separation_at_nodes": False,
    "mip_pscost_minreliable": 2,
    "mip_pool_soft_limit": 1,
    "mip_pool_age_limit": 1,
}


def run_mip(run: SolveState, presolved: PresolvedProblem, incumbents: IncumbentSearch) -> None:
    """Close the gap of `run`, or return at a limit or when HiGHS makes no more progress."""
    improve_incumbent(run, incumbents)
    previous_objective, initial_bound = math.inf, run.lower_bound
    with suppress(StoppedError, ModelRejectedError):
        # The ranges and the tolerances depend on the incumbent, so a better one justifies a retry.
        while not run.is_gap_closed and run.objective < 0.99 * previous_objective:
            check_limits(run)
            previous_objective = run.objective
            presolved = presolved.restrict_to_objective(run.objective)
            form = add_group_bounds(run, presolved, tighten_formulation(run, presolved))
            _solve_with_refinement(run, presolved, form)
    if run.lower_bound > run.objective + run.compute_gap_tolerance(run.objective):
        run.lower_bound = initial_bound  # a later predictor has disproved an earlier bound


def _solve_with_refinement(run: SolveState, presolved: PresolvedProblem, form: Formulation) -> None:
    """Solve the model and, for l2, solve again with tangents where it underestimated the norm."""
    for _ in range(MAX_REFINEMENTS):
        if run.is_gap_closed:
            return
        has_binaries = form.is_unfixed.any() or form.problem.feature_budget is not None
        solve_model = _solve_mixed_integer if has_binaries else _solve_continuous
        points = solve_model(run, presolved, form)
        if not form.lacks_tangent_at(points):
            return
        form = form.add_tangents(points)


def _try_solution(
    run: SolveState, presolved: PresolvedProblem, form: Formulation, values: Floats, reported: float
) -> Floats:
    """Submit the point in HiGHS's `values` and, if it is worse than the `reported` objective, the
    true optimum with the same rows capped. Return the submitted points."""
    point = values[: len(form.box_lower)]
    problem = presolved.problem.restrict_to_support(presolved.to_predictor(point).coef)
    presolved = replace(presolved, problem=problem)
    try_point(run, presolved, point, reported)
    tolerance = 0.1 * run.compute_gap_tolerance(run.objective)
    if run.objective <= reported + tolerance or run.get_stop_status():
        return point[None]
    is_uncapped = form.rows @ point >= form.cap_threshold - 1e-6
    weights = 1e4 * form.costs.sum() if form.problem.loss_function.is_step else form.costs
    polished = HingeSolver(presolved).minimise_hinges(
        weights * is_uncapped, should_stop=run.get_stop_status
    )
    try_point(run, presolved, polished, reported)
    return np.vstack([point, polished])


def _solve_continuous(run: SolveState, presolved: PresolvedProblem, form: Formulation) -> Floats:
    """With no binary left the model is a linear program, whose bound is proved."""
    _, matrix, objective_unit, _ = prepare_model(run, form, MAX_CHECKED_EFFECT)
    with Relaxation(run, matrix) as relaxation:
        bound, values = relaxation.update_lower_bound(objective_unit)
    return _try_solution(run, presolved, form, values, bound)


def _solve_mixed_integer(run: SolveState, presolved: PresolvedProblem, form: Formulation) -> Floats:
    """Run HiGHS's search, and return the points at which l2 should be refined."""
    model, matrix, objective_unit, row_scale = prepare_model(run, form, MAX_TRUSTED_EFFECT)
    pivot_work = estimate_pivot_work(matrix)
    node_work = PIVOTS_PER_NODE * pivot_work
    run.work += ROOT_PIVOTS_PER_ROW * len(matrix.row_lower) * pivot_work
    check_limits(run)
    allowed_gap = 0.25 * run.compute_gap_tolerance(run.objective) / objective_unit
    node_limit = int(min(run.nodes_left, run.work_left / node_work + 1, MAX_NODES))
    options = HIGHS_OPTIONS | {"mip_abs_gap": allowed_gap, "mip_max_nodes": node_limit}
    margins = form.rows[form.is_unfixed] @ presolved.to_point(*run.incumbent)
    is_capped = margins < form.cap_threshold - 1e-9
    is_selected = run.incumbent.coef[: len(model.selected)] != 0.0
    binaries = matrix.get_columns([*model.z.values(), *model.selected.values()])
    start = binaries, np.append(is_capped, is_selected).astype(float)
    # An unfixed row costs at most 2 / cap incumbents per margin, and HiGHS may misplace it by the
    # feasibility tolerance divided by row_scale.
    max_error = FEASIBILITY_TOLERANCE / min(1.0, row_scale * form.problem.cap)
    safety_margin = 2.0 * SCALED_OBJECTIVE * max_error
    initial_bound, initial_node_count = run.lower_bound, run.node_count

    def update_run(result: MipResult) -> None:
        """HiGHS's bound holds only while no known predictor contradicts it."""
        run.lower_bound = initial_bound
        if objective_unit * (result.bound - safety_margin - allowed_gap) <= run.objective:
            bound = min(result.bound, result.objective - allowed_gap)
            run.update_lower_bound(objective_unit * (bound - safety_margin))
        run.node_count = initial_node_count + result.nodes

    def should_stop(result: MipResult) -> bool:
        update_run(result)
        run.report_progress("mip")
        return bool(run.stop_status) or run.seconds_left <= 0

    result = solve_mip(matrix, options, should_stop, start)
    points = np.empty((0, len(form.box_lower)))
    if result.values is not None:
        reported = objective_unit * result.objective
        points = _try_solution(run, presolved, form, result.values, reported)
    update_run(result)
    run.work += result.nodes * node_work
    return points if result.is_optimal else points[:0]
