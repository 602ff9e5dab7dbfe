"""The bounds of single nodes against points sampled in them, scored on the original data.

A node is entered through `Prober`, whose kernel solves one node and leaves its workspace intact.
"""

from functools import partial

import numpy as np
import pytest

from rampmip import Problem
from rampmip.convex.program import ORIGINAL_INDEX
from rampmip.generators import generate
from rampmip.model.options import Options
from rampmip.model.presolve import presolve
from rampmip.model.regulariser import NORMS, compute_norm
from rampmip.model.state import SolveState
from rampmip.tree.nodes import workspace
from rampmip.tree.nodes.box import split_serialised_boxes
from rampmip.tree.nodes.open_nodes import CELL_START, create_root_node
from rampmip.tree.nodes.workspace import DOMINATED, MARGIN_LOWER, MARGIN_UPPER
from rampmip.tree.reductions.probing import Prober
from rampmip.tree.tasks.task import SearchParameters, Task
from rampmip.tree.tasks.worker import Worker

LOSSES = [{"cap": 1.0}, {"cap": 2.0, "margin": 0.5}, {"loss": "hard-margin"}]
FORMS = [{"radius": 2.0}, {"C": 1.0}]
NODE_COUNT, POINT_COUNT, FEATURE_COUNT = 12, 400, 3


class RandomNode:
    """A box around a random feasible point, with rows fixed as they are at that point, and the
    margins and objectives of random feasible points in it. The first point is that centre."""

    def __init__(self, presolved, rng, fixed_row_count):
        problem, self.node = presolved.problem, create_root_node(presolved)
        direction = rng.normal(size=FEATURE_COUNT)
        coef = (
            direction
            / compute_norm(direction, problem.norm)
            * min(2.0, rng.uniform(0.5, 4))
            * 0.999
        )
        centre = presolved.to_point(coef, rng.normal())
        lower, upper, start = split_serialised_boxes(self.node.node_data[0, CELL_START:])
        widths = 10 ** rng.uniform(-2.5, 0.5) * rng.random((2, len(centre)))
        lower[:], upper[:], start[:] = centre - widths[0], centre + widths[1], centre
        fractions = np.clip(rng.uniform(-0.5, 1.5, (POINT_COUNT, len(centre))), 0, 1)
        points = np.vstack([centre, lower + fractions * (upper - lower)])

        coefs = points[:, :FEATURE_COUNT] @ presolved.axes.T
        intercepts = presolved.intercept_unit * points[:, FEATURE_COUNT:].sum(axis=1)
        scores = coefs @ problem.X.T + (intercepts - coefs @ presolved.centre)[:, None]
        all_margins, norms = problem.y * scores, compute_norm(coefs, problem.norm)
        losses = problem.loss_function.compute_values(problem.margin - all_margins)
        penalties = (norms**2 / 2 if problem.norm == "l2" else norms) * (problem.C is not None)
        objectives = losses @ problem.costs + penalties
        margins = all_margins[:, presolved.source_rows] / problem.margin

        rows = rng.choice(margins.shape[1], fixed_row_count, replace=False)
        signs = np.where(margins[:, rows] >= presolved.cap_threshold, 1, -1)
        self.node = self.node._replace(fixed_rows=(signs[:1] * (rows + 1)).astype(np.int32))
        is_inside = (norms <= presolved.radius) & (signs == signs[0]).all(axis=1)
        self.margins, self.objectives = margins[is_inside], objectives[is_inside]
        self.norms = norms[is_inside]
        # The tightest objective limit that keeps every point, and no pruning by a new incumbent.
        limit = 1.001 * self.objectives.max()
        self.parameters = SearchParameters(limit, limit, 0.0, 0.0, False, keeps_solved_nodes=True)


@pytest.fixture(params=[(n, f, loss) for n in NORMS for f in FORMS for loss in LOSSES], ids=str)
def create_nodes(request):
    norm, form, loss = request.param
    rng = np.random.default_rng(request.param_index)
    return partial(create_random_nodes, rng, norm=norm, **form, **loss)


def create_random_nodes(rng, row_count, max_fixed_rows, **options):
    X, y = generate("flips", row_count, FEATURE_COUNT, int(rng.integers(100)))
    for fit_intercept, is_rotated in [(True, False), (False, False), (True, True)]:
        presolved = presolve(Problem(X, y, fit_intercept=fit_intercept, **options), 1e4)
        if is_rotated:
            rotation = np.linalg.qr(rng.normal(size=(FEATURE_COUNT, FEATURE_COUNT)))[0]
            presolved = presolved.change_axes(presolved.axes @ rotation)
        for index in range(NODE_COUNT):
            yield presolved, RandomNode(presolved, rng, index % (max_fixed_rows + 1))


def assert_bounds_are_valid_and_tight(presolved_bounds_and_nodes):
    ratios = []
    for presolved, bound, node in presolved_bounds_and_nodes:
        if bound == DOMINATED:
            assert presolved.has_optimum_on_sphere
            assert node.norms.max() < presolved.radius
        else:
            assert bound <= node.objectives.min()
            ratios.append(bound / node.objectives.min())
    assert max(ratios) > 0.9


def test_margin_ranges_contain_the_margins(create_nodes):
    checked_count = 0
    for presolved, node in create_nodes(row_count=37, max_fixed_rows=3):
        prober = Prober(presolved, node.node, node.parameters, False)
        if prober.solve_root() == DOMINATED:
            continue
        program, row_data = prober._memory.program, prober._memory.workspace.row_data
        active = slice(program.state.first_data_row, program.state.active_row_count)
        rows = program.rows[ORIGINAL_INDEX, active].astype(int) - active.start
        assert (row_data[MARGIN_LOWER, active] <= node.margins[:, rows] + 1e-12).all()
        assert (row_data[MARGIN_UPPER, active] >= node.margins[:, rows] - 1e-12).all()
        checked_count += len(rows)
    assert checked_count > 50


def test_dual_bound_is_below_the_objectives(create_nodes):
    assert_bounds_are_valid_and_tight(
        (presolved, Prober(presolved, n.node, n.parameters, False).solve_root(), n)
        for presolved, n in create_nodes(row_count=37, max_fixed_rows=3)
    )


@pytest.mark.parametrize("gap_fraction", [0.0, 0.05])
def test_probed_level_has_no_better_point_below_it(create_nodes, gap_fraction):
    checked_count = 0
    for presolved, node in create_nodes(row_count=37, max_fixed_rows=0):
        cutoff = np.median(node.objectives)
        parameters = node.parameters._replace(cutoff=cutoff, branches_on_rows=True)
        prober = Prober(presolved, node.node, parameters, False)
        if prober.solve_root() == DOMINATED:
            continue
        run = SolveState(presolved.problem, Options(threads=1))
        probed = prober.probe_rows(run, presolved.cap_threshold, 0.1, gap_fraction * cutoff)
        is_excluded = (node.margins < probed.probed_lower_bounds).any(axis=1)
        assert (node.objectives[is_excluded] >= cutoff).all()
        checked_count += is_excluded.sum()
    assert checked_count > 0


def test_tangent_bound_is_below_the_objectives(create_nodes, monkeypatch):
    monkeypatch.setattr(workspace, "MAX_RESIDENT_ROWS", 16)

    def bound_node(presolved, node):
        task = Task(node.node, node.parameters, 1e9, 0.0, node_limit=1)
        return Worker(presolved).run_task(task).open_nodes.bounds.min(initial=DOMINATED)

    assert_bounds_are_valid_and_tight(
        (presolved, bound_node(presolved, node), node)
        for presolved, node in create_nodes(row_count=203, max_fixed_rows=0)
    )
