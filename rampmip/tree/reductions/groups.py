"""Lower bounds from groups of sparse rows.

A bound that relaxes each row separately misses conflicts among a few rows. Rows whose support lies
in a few coordinates form a subproblem small enough to be solved exactly, once per cell: a choice of
those coordinates' signs. A row in several groups gives each a fraction of its cost, so the sum of
the groups' lower bounds is a lower bound.
"""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rampmip.arrays import Floats, Ints
from rampmip.model.presolve import PresolvedProblem
from rampmip.model.state import SolveState
from rampmip.tree.bounds.group_bound import MAX_SUPPORT, NO_COORDINATE, NO_GROUPS, Groups, is_sparse
from rampmip.tree.nodes.open_nodes import OpenNodes
from rampmip.tree.proof.encoder import encode_group, encode_group_cell
from rampmip.tree.tasks.task import SearchParameters, Task
from rampmip.tree.tasks.worker import Worker

MAX_GROUPS = 1_000
CELL_SETUP_WORK, CELL_WORK_LIMIT = 1e5, 5e6


class Group(NamedTuple):
    support: Ints  # the coordinates in which its rows are not zero
    rows: Ints
    cost_fractions: Floats


class SolvedGroups(NamedTuple):
    groups: Groups
    proof: bytes  # of the lower bounds; it precedes the tree that uses them


NO_SOLVED_GROUPS = SolvedGroups(NO_GROUPS, b"")


def find_groups(presolved: PresolvedProblem) -> list[Group]:
    """Return a group for each maximal support in `presolved`, with all rows whose support it
    contains. A row's cost is divided in proportion to the cost of each group's exclusive rows."""
    if not is_sparse(presolved):
        return []
    supports, support_indices = np.unique(presolved.columns.T != 0, axis=0, return_inverse=True)
    support_indices, sizes = support_indices.ravel(), supports.sum(axis=1)
    if (sizes == sizes.max()).sum() > MAX_GROUPS:  # known before comparing all pairs
        return []
    indicators = supports.astype(np.float32)
    is_subset = indicators @ indicators.T == sizes[:, None]
    maximal = np.flatnonzero(is_subset.sum(axis=1) == 1)
    if len(maximal) > MAX_GROUPS:
        return []
    exclusive_costs = np.bincount(support_indices, presolved.costs)[maximal]
    fractions = is_subset[:, maximal] * (exclusive_costs + 1e-300)
    fractions *= (1.0 - 1e-12) / fractions.sum(axis=1, keepdims=True)  # no sum may round above 1
    members = [np.flatnonzero(column[support_indices]) for column in fractions.T]
    return [
        Group(np.flatnonzero(supports[index]), rows, column[support_indices[rows]])
        for index, rows, column in zip(maximal, members, fractions.T, strict=True)
    ]


def _iterate_cells(root: OpenNodes, coordinates: Ints) -> Iterator[tuple[Ints, OpenNodes]]:
    """Bisect `root` at zero in `coordinates`. Yield, in preorder, the coordinates bisected since
    the previous cell, and the cell."""
    for signs in itertools.product((0, 1), repeat=len(coordinates)):
        cell, is_positive = root.take_nodes(np.arange(1)), np.array(signs, bool)
        lower, upper = cell.corners
        lower[0, coordinates[is_positive]] = upper[0, coordinates[~is_positive]] = 0.0
        yield coordinates[len(np.trim_zeros(signs, "b")) :], cell


def _bound_cell(
    run: SolveState, worker: Worker, cell: OpenNodes, max_cost: float, gap: float, write_proof: bool
) -> tuple[float, bytes]:
    """Return a lower bound on the cost of the worker's rows in `cell`, at most `max_cost`, and its
    proof. It loses `gap`, and half as much again for the checker's rounding error."""
    parameters = SearchParameters(
        max_cost, max_cost, gap, 0.01 * gap * max_cost, branches_on_rows=True
    )
    node_limit = int(min(run.nodes_left, 2**62))
    result = worker.run_task(
        Task(cell, parameters, CELL_WORK_LIMIT, CELL_WORK_LIMIT, node_limit, write_proof)
    )
    run.node_count += result.node_count
    run.work += result.work + CELL_SETUP_WORK
    bound = result.open_nodes.bounds.min(initial=min(result.cutoff, result.unresolved_lower_bound))
    return max(0.0, float(bound) * (1.0 - 0.5 * gap)), result.proof.tobytes()


def _tabulate_bounds(cell_bounds: list[float], coordinate_count: int) -> Floats:
    """Return one group's `Groups.lower_bounds`: for an unknown sign, the minimum over both."""
    shape = (2,) * coordinate_count + (1,) * (MAX_SUPPORT - coordinate_count)
    table = np.broadcast_to(np.reshape(cell_bounds, shape), (2,) * MAX_SUPPORT)
    for axis in range(MAX_SUPPORT):
        table = np.concatenate([table, table.min(axis, keepdims=True)], axis)
    return table.ravel()


def solve_groups(
    run: SolveState,
    presolved: PresolvedProblem,
    root: OpenNodes,
    write_proof: bool,
    gap_fraction: float = 0.2,
) -> SolvedGroups:
    """Bound the groups of `presolved` in the box `root`, with a proof if `write_proof`. Return no
    groups if that would take far more work than `run` has done, or if `run` stops first. Each is
    solved to `gap_fraction` of the run's gap."""
    groups = find_groups(presolved)
    setup_work = CELL_SETUP_WORK * sum(2 ** len(group.support) for group in groups)
    if not 0 < setup_work <= 3.0 * run.work:
        return NO_SOLVED_GROUPS
    worker, (lower, upper) = Worker(presolved), root.corners
    coordinates = np.full((len(groups), MAX_SUPPORT), NO_COORDINATE)
    tables, proof, gap = [], [], gap_fraction * min(run.options.gap, 1e-6)
    for index, (support, rows, cost_fractions) in enumerate(groups):
        free_signs = support[(lower[0, support] < 0.0) & (upper[0, support] > 0.0)]
        coordinates[index, : len(free_signs)] = free_signs
        costs = np.zeros(len(presolved.costs))
        costs[rows] = cost_fractions * presolved.costs[rows]
        worker.set_costs(costs)
        proof.append(encode_group(rows, cost_fractions))
        cell_bounds, max_cost = [], presolved.problem.cap * costs.sum()
        for bisected_coordinates, cell in _iterate_cells(root, free_signs):
            if run.get_stop_status():
                return NO_SOLVED_GROUPS
            bound, subtree = _bound_cell(run, worker, cell, max_cost, gap, write_proof)
            cell_bounds.append(bound)
            proof.append(encode_group_cell(bisected_coordinates, bound, subtree))
        tables.append(_tabulate_bounds(cell_bounds, len(free_signs)))
    return SolvedGroups(Groups(coordinates, np.array(tables)), b"".join(proof))
