"""Smaller big-M values from the incumbent's objective. Every step keeps some optimum in range."""

from functools import partial

import numpy as np

from rampmip.arrays import Floats
from rampmip.heuristics.incumbent import IncumbentSearch
from rampmip.heuristics.supports import THOROUGH_EXCHANGE_COUNT, SupportSearch
from rampmip.mip.budget import call_within_limits, check_limits, try_lower_bound
from rampmip.mip.conflicts import add_conflicts, add_packed_conflicts
from rampmip.mip.formulation import Formulation, create_presolved_formulation
from rampmip.mip.matrix import MAX_TRUSTED_EFFECT
from rampmip.model.presolve import PresolvedProblem
from rampmip.model.state import SolveState
from rampmip.tree.nodes.open_nodes import create_root_node
from rampmip.tree.nodes.workspace import MAX_RESIDENT_ROWS
from rampmip.tree.reductions.bound_tightening import (
    TightenedBounds,
    create_tie_preserving_parameters,
    tighten_bounds_by_search,
)
from rampmip.tree.reductions.probing import Prober
from rampmip.tree.tasks.root_reductions import RootReductions
from rampmip.tree.tasks.strategy import Strategy, list_strategies

DESCENT_COUNT = 1_000  # of the local search beforehand: every step depends on the incumbent
MAX_EASY_BINARIES = 12  # HiGHS solves so many faster than more tightening would
# The fraction of the ranges that a step must remove for another to run.
MIN_TREE_GAIN, MIN_PROBING_GAIN = 0.1, 0.01
MAX_PROBING_PASSES = 10  # over the rows and then the box
INITIAL_NODE_LIMIT = 1_000
MAX_LOW_DIMENSION = 7  # up to this many unknowns, a longer tree search nearly always helps


def improve_incumbent(run: SolveState, incumbents: IncumbentSearch) -> None:
    """Search for the incumbent of `run`: with `incumbents`, unless there is a feature budget."""
    if run.problem.feature_budget is None:
        incumbents.run_initial_descents(DESCENT_COUNT)
    else:
        SupportSearch(run, run.problem.feature_budget).run_search(THOROUGH_EXCHANGE_COUNT)


def tighten_formulation(run: SolveState, presolved: PresolvedProblem) -> Formulation:
    """Tighten by the incumbent's objective, the tree if `run` allows it, probing and conflicts."""
    form = call_within_limits(run, lambda: _create_initial_formulation(presolved, run.objective))
    if run.options.tree_bounds:
        form = _tighten_by_tree(run, presolved, form)
    form = _tighten_by_probing(run, presolved, form)
    form = form.place_tangents_around(presolved.to_point(*run.incumbent))
    # Conflicts have no M, so they also replace rows whose range is too wide for HiGHS.
    if _is_easy(form) and (np.abs(form.rows) @ form.max_abs_bounds).max() <= MAX_TRUSTED_EFFECT:
        return form
    return add_conflicts(run, add_packed_conflicts(run, presolved, form))


def _create_initial_formulation(presolved: PresolvedProblem, objective: float) -> Formulation:
    form = create_presolved_formulation(presolved)
    # No row costs more than the incumbent's `objective`; the factor 2 leaves room for rounding.
    max_losses = 2.0 * objective / form.costs
    lower = 1.0 if form.problem.loss_function.is_step else 1.0 - max_losses
    lower = np.where(max_losses < form.problem.cap, lower, -np.inf)
    return form.restrict_margins(lower, form.margin_upper)


def _restrict_to_bounds(form: Formulation, bounds: TightenedBounds, point: Floats) -> Formulation:
    """Apply `bounds`, widened to hold the incumbent's `point`: the search may prune its node, but
    HiGHS is validated against it."""
    box_lower, box_upper, lower, upper = bounds
    point = np.clip(point, form.box_lower, form.box_upper)
    t = form.rows @ point
    form = form.restrict_to_box(np.minimum(box_lower, point), np.maximum(box_upper, point))
    return form.restrict_margins(np.minimum(lower, t + 1e-9), np.maximum(upper, t - 1e-9))


def _compute_big_m_sum(form: Formulation) -> float:
    """The sum of the unfixed rows' M values, less the part that no tightening could remove."""
    return float((form.cap_threshold - form.margin_lower[form.is_unfixed]).sum())


def _is_easy(form: Formulation) -> bool:
    has_few_binaries = int(form.is_unfixed.sum()) <= MAX_EASY_BINARIES
    return has_few_binaries and _compute_big_m_sum(form) <= 10.0 * MAX_EASY_BINARIES


def _tighten_by_tree(
    run: SolveState, presolved: PresolvedProblem, form: Formulation
) -> Formulation:
    """Run ever longer searches, while they reduce M and are cheap beside HiGHS's search."""
    node_limit, tightened = INITIAL_NODE_LIMIT, form
    strategy = call_within_limits(run, lambda: list_strategies(presolved, run.objective)[0])
    while not (run.is_gap_closed or _is_easy(tightened)):
        check_limits(run)
        previous_sum, previous_node_count = _compute_big_m_sum(tightened), run.node_count
        bounds = tighten_bounds_by_search(run, presolved, strategy, node_limit)
        point = presolved.to_point(*run.incumbent)
        tightened = call_within_limits(run, partial(_restrict_to_bounds, form, bounds, point))
        run.report_progress("mip")
        has_gained = _compute_big_m_sum(tightened) < (1.0 - MIN_TREE_GAIN) * previous_sum
        is_promising = (
            has_gained or strategy is Strategy.VERTICES or len(point) <= MAX_LOW_DIMENSION
        )
        is_cheap = node_limit < 30 * tightened.is_unfixed.sum() ** 2
        if run.node_count - previous_node_count < node_limit or not (is_promising and is_cheap):
            break
        node_limit *= 4
    return tightened


def _tighten_by_probing(
    run: SolveState, presolved: PresolvedProblem, form: Formulation
) -> Formulation:
    """The root's relaxation is the model's without its xi and z, and far quicker to solve."""
    if run.is_gap_closed or not form.is_unfixed.any() or len(form.rows) > MAX_RESIDENT_ROWS:
        return form
    root = create_root_node(presolved)
    lower, upper = (corner[0] for corner in root.corners)
    lower[:], upper[:] = np.maximum(lower, form.box_lower), np.minimum(upper, form.box_upper)
    parameters = create_tie_preserving_parameters(run, True)._replace(
        reductions=RootReductions(probed_lower_bounds=form.margin_lower)
    )
    prober = Prober(presolved, root, parameters, write_proof=False)
    point = np.clip(presolved.to_point(*run.incumbent), lower, upper)
    for _ in range(MAX_PROBING_PASSES):
        check_limits(run)
        probed = prober.probe_rows(run, form.cap_threshold, MIN_PROBING_GAIN)
        try_lower_bound(run, probed.bound)
        if run.is_gap_closed:
            break
        previous_widths = form.box_upper - form.box_lower
        form = form.restrict_margins(probed.probed_lower_bounds, form.margin_upper)
        form = form.restrict_to_box(*prober.tighten_box(run, point))
        if (form.box_upper - form.box_lower > 0.9 * previous_widths).all():
            break
    return form
