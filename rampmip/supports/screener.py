"""Screening supports in one reused workspace, since most searches are shorter than their set-up."""

import math
from dataclasses import replace
from functools import cache, cached_property
from typing import Any

import numpy as np

from rampmip.arrays import Floats, Ints
from rampmip.compiled.simd import aligned_zeros, round_up_to_lanes
from rampmip.convex.program import COST
from rampmip.convex.regulariser import bound_penalty_slope
from rampmip.model.presolve import PresolvedProblem, presolve
from rampmip.model.problem import Problem
from rampmip.supports.facets import SharedRoot, create_shared_root, load_vertex_rows
from rampmip.supports.loading import ColumnStore, LoadBuffers, create_column_store, load_columns
from rampmip.supports.screening import (
    Limits,
    Screening,
    create_proof,
    get_final_bound,
    splice_subtrees,
)
from rampmip.tree.nodes.open_nodes import CELL_START, create_root_node
from rampmip.tree.tasks.output import OutputBuffers
from rampmip.tree.tasks.strategy import Strategy
from rampmip.tree.tasks.task import SearchParameters, Task
from rampmip.tree.tasks.worker import Worker
from rampmip.tree.vertex.root import create_facets_node, estimate_column_scales

LOADING_OVERHEAD = 2e5  # the work of one search besides its nodes
MAX_SHARED_ROOTS = 4_096


def _select_columns(presolved: PresolvedProblem, features: Ints) -> PresolvedProblem:
    """Return the columns `features` of `presolved`, which is not rotated. No rows are merged."""
    coordinates = np.append(features, np.arange(len(presolved.axes), len(presolved.columns)))
    return replace(
        presolved,
        problem=presolved.problem.select_features(features),
        columns=presolved.columns[coordinates],
        centre=presolved.centre[features],
        axes=presolved.axes[np.ix_(features, features)],
    )


class LoadingScreener(Worker):
    """Searches any support in one workspace, and so with little overhead.

    Args:
        presolved: The problem on all features, from `equalise_scales`.
        store: Its columns.
        features: Any support.
    """

    def __init__(self, presolved: PresolvedProblem, store: ColumnStore, features: Ints) -> None:
        template = _select_columns(presolved, features)
        super().__init__(template)
        self._all_columns, self._store, self._root = presolved, store, create_root_node(template)
        self._root_parts = self._root.node_data[0, CELL_START:].reshape(3, -1)
        self._all_root_parts = create_root_node(presolved).node_data[0, CELL_START:].reshape(3, -1)
        self._buffers = LoadBuffers(
            np.zeros((2, self._row_count), np.int64),
            np.zeros(self._row_count + 1, np.int64),
            aligned_zeros(round_up_to_lanes(len(features))),
        )
        self._min_penalty_weight = presolved.problem.cap * float(presolved.costs.sum())
        self._min_penalty_weight += bound_penalty_slope(self._program.regulariser)
        self._loaded_row_count, self._shared_roots = self._row_count, dict[Any, SharedRoot]()
        self._workspace.constants.has_optimum_on_sphere = presolved.has_optimum_on_sphere

    def _create_output(self, task: Task) -> OutputBuffers:
        output = super()._create_output(task)
        loss_flags = output.proof.loss_flags[: (self._loaded_row_count + 7) // 8]
        return output._replace(proof=output.proof._replace(loss_flags=loss_flags))

    def _load_features(self, features: Ints) -> float:
        """Load the box search, and return the maximum dual norm of a row."""
        program, workspace, constants = self._program, self._workspace, self._workspace.constants
        first_row = int(program.state.first_data_row)
        self._loaded_row_count, max_dual_norm, max_row_norm, weighted_norm_sum = load_columns(
            *(self._store, features, self._buffers, program.regulariser, first_row),
            *(program.normals, program.rows, workspace.row_indices, workspace.signed_rows),
        )
        constants.resident_row_count = first_row + self._loaded_row_count
        constants.max_row_norm = max(1.0, max_row_norm)
        constants.exact_penalty_weight = self._min_penalty_weight + weighted_norm_sum
        workspace.node.fixed_row_count, workspace.task.numerical_recovery_work = 0, 0.0
        self._root_parts[:, : len(features)] = self._all_root_parts[:, features]
        if self._all_columns.problem.fit_intercept:
            max_intercept = self._all_columns.compute_max_intercept(max_dual_norm)
            self._root_parts[:2, -1] = -max_intercept, max_intercept
        return max_dual_norm

    @cached_property
    def _column_scales(self) -> Floats:
        return estimate_column_scales(self._all_columns) + 1e-300

    def _try_root(self, root: SharedRoot, column_scales: Floats) -> bool:
        """Load the vertex search from the box search, and return whether `root` is valid."""
        program, search = self._program, self._vertex_search
        workspace = search.workspace._replace(costs=np.empty(self._loaded_row_count))
        self._vertex_search = search._replace(workspace=workspace)
        search.boxes.node_data[0] = self._root.node_data[0]
        rows = program.normals, program.rows[COST], int(program.state.first_data_row)
        return load_vertex_rows(workspace, *rows, root, column_scales)

    def _load_facets(
        self, features: Ints, max_dual_norm: float, limits: Limits
    ) -> SharedRoot | None:
        """Load the vertex search, and return its root; or None if the bound does not apply.
        Supports whose scales have the same exponents try the same root first."""
        scales = np.append(
            self._column_scales[features], self._column_scales[len(self._all_columns.axes) :]
        )
        key = np.frexp(scales)[1].tobytes(), math.frexp(max_dual_norm)[1], limits.write_proof
        if (root := self._shared_roots.get(key)) and self._try_root(root, scales):
            return root
        presolved = _select_columns(self._all_columns, features)
        if (node := create_facets_node(presolved)) is None:
            return None
        self._presolved = presolved  # from which the first call creates the vertex search
        root = create_shared_root(presolved, node, self.run_task(limits.create_task(node)))
        if len(self._shared_roots) < MAX_SHARED_ROOTS:
            self._shared_roots[key] = root
        return root if self._try_root(root, scales) else None

    def screen_features(self, features: Ints, strategy: Strategy, limits: Limits) -> Screening:
        """Search the support `features` by `strategy` within `limits`. Boxes replace a vertex bound
        that does not apply."""
        max_dual_norm, root = self._load_features(features), None
        if strategy is Strategy.VERTICES and not self._all_columns.problem.regulariser.has_bounds:
            root = self._load_facets(features, max_dual_norm, limits)
        elif strategy is Strategy.ROWS:
            limits = limits._replace(parameters=limits.parameters._replace(branches_on_rows=True))
        nodes = root.opened.open_nodes if root else self._root
        result = self.run_task(limits.create_task(nodes))
        bound, predictor, proof = get_final_bound(result, len(nodes.bounds)), None, None
        if result.incumbent_objective < limits.parameters.incumbent_objective:
            presolved = _select_columns(self._all_columns, features)
            predictor = presolved.to_predictor(result.incumbent_point)
        if limits.write_proof and bound:
            chunks = splice_subtrees(root.opened, result) if root else [result.proof.data]
            proof = create_proof(_select_columns(self._all_columns, features), self._root, chunks)
        return Screening(bound, result.node_count, LOADING_OVERHEAD + result.work, predictor, proof)


@cache
def run_loading_kernels() -> None:
    """Compile the kernels that only a screener calls, or load them from the cache."""
    presolved, features = presolve(Problem([[0.0], [1.0]], [0, 1]), 1.0), np.arange(1)
    limits = Limits(SearchParameters(1.0, 1.0, 0.0, 0.0, False), 1.0, 1)
    screener = LoadingScreener(presolved, create_column_store(presolved), features)
    screener.screen_features(features, Strategy.VERTICES, limits)
