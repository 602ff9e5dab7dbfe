import numpy as np
import pytest

from rampmip import Problem, solve, verify
from rampmip.generators import generate
from rampmip.model.presolve import presolve
from rampmip.model.regulariser import compute_norm
from rampmip.tree.nodes.open_nodes import CELL_KIND, CELL_START, PROJECTIVE_BOX
from rampmip.tree.tasks.strategy import Strategy, list_strategies
from rampmip.tree.tasks.task import SearchParameters, Task
from rampmip.tree.tasks.worker import Worker
from rampmip.tree.vertex.cell import split_serialised_cells
from rampmip.tree.vertex.root import align_with_incumbent, create_facets_node
from tests.random_problems import create_noisy_problem
from tests.switches import force_strategies, switch_off_heuristic


def sample_objectives(presolved, cell_data, rng):
    """The objectives of the feasible predictors among some vertices and inner points of a cell."""
    problem, (lower, upper) = presolved.problem, split_serialised_cells(cell_data)
    fractions = np.vstack([rng.integers(0, 2, (12, len(lower))), rng.random((4, len(lower)))])
    points = lower + fractions * (upper - lower)
    u, scales = points[:, :-1], points[:, -1]
    if presolved.has_optimum_on_sphere:
        w = u[:, : len(presolved.axes)] @ presolved.axes.T
        scales = (1 + 1e-12) * compute_norm(w, problem.norm) / presolved.radius
    points = u[scales > 0] / scales[scales > 0, None]
    return [
        problem.objective(*presolved.to_predictor(z, is_sparse=False))
        for z in points
        if problem.is_feasible(w := presolved.axes @ z[: len(presolved.axes)])
        and compute_norm(w, problem.norm) <= presolved.radius
    ]


@pytest.mark.parametrize("seed", range(30))
def test_a_cell_bound_lies_below_sampled_objectives(seed):
    problem, rng = create_noisy_problem(seed), np.random.default_rng(seed)
    optimum = solve(problem, work_limit=0.02)
    presolved = presolve(problem, 1.5 * optimum.objective)
    presolved = align_with_incumbent(presolved, optimum)
    cutoff, worker, nodes = (
        1.5 * optimum.objective,
        Worker(presolved),
        create_facets_node(presolved),
    )
    parameters, ratios = SearchParameters(cutoff, cutoff, 0.0, 0.0, False, True), []
    for _ in range(30):
        nodes = worker.run_task(Task(nodes, parameters, 1e12, 0.0)).open_nodes
        indices = np.flatnonzero(nodes.node_data[:, CELL_KIND] == PROJECTIVE_BOX)
        if not len(indices):
            break
        lowest_first = indices[np.argsort(nodes.bounds[indices])]
        nodes = nodes.take_nodes(lowest_first[:: 1 + len(indices) // 40])
        for k in range(0, len(nodes.bounds), 13):
            if objectives := sample_objectives(presolved, nodes.node_data[k, CELL_START:], rng):
                ratios.append(nodes.bounds[k] / min(objectives))
    assert 0.8 < max(ratios) <= 1 + 1e-9


@pytest.mark.parametrize("seed", range(40, 80))
def test_vertices_without_a_heuristic_agree_with_boxes_and_verify(seed, tmp_path, monkeypatch):
    problem = create_noisy_problem(seed)
    with force_strategies("boxes"):
        expected = solve(problem).objective
    switch_off_heuristic(monkeypatch)
    with force_strategies("vertices"):
        result = solve(problem, work_limit=5, certificate=tmp_path / "proof")
    assert result.status == "optimal"
    for value in (result.objective, verify(tmp_path / "proof", problem).lower_bound):
        assert value == pytest.approx(expected, rel=2e-6)


@pytest.mark.parametrize(
    "form", [{"radius": 3}, {"C": 1, "cap": 2}, {"C": 1e3, "loss": "hard-margin"}]
)
def test_a_stopped_run_certifies_a_rising_bound(form, tmp_path):
    problem = Problem(*generate("brooks-b", 600, 4, 0), **form)
    optimum, bounds = solve(problem), []
    for node_limit in (optimum.nodes // 8, optimum.nodes * 3 // 4):
        result = solve(problem, node_limit=node_limit, certificate=tmp_path / "proof")
        assert (result.status, result.nodes) == ("node_limit", node_limit)
        bounds.append(verify(tmp_path / "proof", problem).lower_bound)
        assert bounds[-1] == pytest.approx(result.lower_bound, rel=1e-6)
    assert 0 < bounds[0] <= bounds[1] < optimum.objective


@pytest.mark.parametrize(
    "form", [{"radius": 3}, {"C": 1, "cap": 2}, {"C": 1e4, "loss": "hard-margin"}]
)
def test_vertices_need_far_fewer_nodes_than_boxes(form):
    problem, node_counts = Problem(*generate("brooks-b", 150, 4, 2), **form), {}
    for strategy in ("boxes", "vertices"):
        with force_strategies(strategy):
            node_counts[strategy] = solve(problem, threads=1).nodes
    assert node_counts["vertices"] < 0.6 * node_counts["boxes"]


def test_a_plateau_at_the_optimum_is_pruned_by_its_capped_rows(tmp_path):
    problem = Problem(*generate("brooks-b", 100, 4, 0), radius=30, loss="hard-margin")
    with force_strategies("vertices"):
        result = solve(problem, node_limit=30_000, certificate=tmp_path / "proof")
    assert result.status == "optimal"
    assert verify(tmp_path / "proof", problem).lower_bound == pytest.approx(result.objective)


def test_mip_tightens_with_the_vertex_bound():
    problem = Problem(*generate("brooks-b", 150, 5, 0), radius=3)
    result = solve(problem, engine="mip", work_limit=5)
    assert result.status == "optimal"
    assert result.objective == pytest.approx(solve(problem).objective, rel=2e-6)


@pytest.mark.parametrize(
    ("data", "options", "expected"),
    [
        (("brooks-b", 400, 8), {}, Strategy.VERTICES),
        (("flips", 40, 10), {}, Strategy.ROWS),
        (("brooks-b", 400, 20), {}, Strategy.ROWS),
        (("brooks-b", 400, 1), {}, Strategy.BOXES),
        (("brooks-b", 400, 5), {"margin": 1e-15, "radius": 3e-15}, Strategy.BOXES),
    ],
)
def test_the_first_strategy_follows_the_data(data, options, expected):
    problem = Problem(*generate(*data, 0), **{"radius": 3} | options)
    objective = solve(problem, node_limit=1).objective
    assert list_strategies(presolve(problem, objective), objective)[0] is expected
