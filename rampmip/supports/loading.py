"""Loading some columns of a problem into the workspace of a box search, as `presolve` and
`create_workspace` would, but in microseconds."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rampmip.arrays import Floats, Ints
from rampmip.compiled.jit import entry, inline
from rampmip.convex.dense import fill_zeros
from rampmip.convex.program import (
    COST,
    DUAL_NORM,
    FIXING,
    ORIGINAL_INDEX,
    PERTURBATION,
    ROW_NORM,
    compute_perturbation,
)
from rampmip.convex.regulariser import KernelRegulariser, compute_norm
from rampmip.model.presolve import PresolvedProblem
from rampmip.tree.nodes.workspace import UNFIXED


class ColumnStore(NamedTuple):
    """All columns, which threads share. The first axis of each matrix is the coordinate."""

    columns: Floats
    costs: Floats
    signed_columns: Floats  # y x, and then y, or 0 with no intercept
    ranks: Ints  # of each entry of `signed_columns` among the distinct values of its column


class LoadBuffers(NamedTuple):
    """One thread's scratch space."""

    sorted_rows: Ints  # two permutations of the rows
    counts: Ints  # one more entry than there are rows
    vector: Floats  # padded, with an entry per feature of the workspace


def equalise_scales(presolved: PresolvedProblem) -> PresolvedProblem:
    """Return `presolved`, which must not be rotated, with the median scale on every axis. The
    regulariser's rows are then the same for every support."""
    scales, columns = np.diag(presolved.axes), presolved.columns.copy()
    scale = np.sort(scales)[len(scales) // 2]
    columns[: len(scales)] *= (scale / scales)[:, None]  # exact: these are powers of two
    return replace(presolved, columns=columns, axes=scale * np.eye(len(scales)))


def create_column_store(presolved: PresolvedProblem) -> ColumnStore:
    """Return the columns of `presolved`."""
    problem, signs = presolved.problem, presolved.problem.y[presolved.source_rows]
    signed = np.vstack([signs * problem.X[presolved.source_rows].T, signs * problem.fit_intercept])
    signed = np.ascontiguousarray(signed)
    ranks = np.array([np.unique_inverse(column).inverse_indices for column in signed])
    return ColumnStore(presolved.columns, presolved.costs, signed, ranks)


@inline
def _sort_rows(ranks: Ints, features: Ints, buffers: LoadBuffers) -> None:
    """Write to sorted_rows[0] the rows in the order of (y x, y) on `features`, by a radix sort."""
    counts, parity = buffers.counts, len(features) % 2
    source, target = buffers.sorted_rows[1 - parity], buffers.sorted_rows[parity]
    for i in range(len(source)):
        source[i] = i
    for k in range(len(features), -1, -1):
        keys = ranks[features[k] if k < len(features) else len(ranks) - 1]
        for key in range(len(counts)):
            counts[key] = 0
        for key in keys:
            counts[key + 1] += 1
        for key in range(1, len(counts)):
            counts[key] += counts[key - 1]
        for i in source:
            target[counts[keys[i]]] = i
            counts[keys[i]] += 1
        source, target = target, source


@inline
def _are_rows_equal(ranks: Ints, features: Ints, i: int, k: int) -> bool:
    is_equal = ranks[len(ranks) - 1, i] == ranks[len(ranks) - 1, k]
    for j in features:
        is_equal &= ranks[j, i] == ranks[j, k]
    return is_equal


@entry
def load_columns(
    store: ColumnStore,
    features: Ints,
    buffers: LoadBuffers,
    regulariser: KernelRegulariser,
    first_row: int,
    normals: Floats,
    rows: Floats,
    row_indices: Ints,
    signed_rows: Floats,
) -> tuple[int, float, float, float]:
    """Write the sorted and merged rows of the columns `features` of `store`.

    Args:
        store: The columns, whose axes all have the scale `regulariser.coefficient_scale`.
        features: As many indices as `regulariser` has features.
        buffers: Scratch space.
        regulariser: That of the program.
        first_row: The program's first data row.
        normals: Receives the field of `Program` with this name; so does `rows`.
        row_indices: Receives the field of `Workspace` with this name; so does `signed_rows`.

    Returns:
        The number of rows, their maximum dual norm and Euclidean norm, and the sum of their
        Euclidean norms times their costs.
    """
    d, label_index = len(features), len(store.ranks) - 1
    row, previous, vector = first_row - 1, -1, buffers.vector
    max_dual_norm, max_row_norm, weighted_norm_sum = 0.0, 0.0, 0.0
    fill_zeros(vector)
    _sort_rows(store.ranks, features, buffers)
    for i in buffers.sorted_rows[0]:
        if previous < 0 or not _are_rows_equal(store.ranks, features, i, previous):
            row, previous, squared_norm = row + 1, i, 0.0
            for k in range(d + (len(store.columns) > label_index)):
                normals[k, row] = store.columns[features[k] if k < d else label_index, i]
                squared_norm += normals[k, row] ** 2
            for k in range(d):
                vector[k] = normals[k, row] / regulariser.coefficient_scale
            for k in range(d + 1 if signed_rows.shape[1] else 0):
                signed_rows[k, row] = store.signed_columns[features[k] if k < d else label_index, i]
            rows[ROW_NORM, row] = math.sqrt(squared_norm)
            rows[DUAL_NORM, row] = compute_norm(regulariser, vector, True)
            rows[COST, row], rows[FIXING, row] = 0.0, UNFIXED
            rows[ORIGINAL_INDEX, row], row_indices[row] = row, row
            rows[PERTURBATION, row] = compute_perturbation(row)
            max_dual_norm = max(max_dual_norm, rows[DUAL_NORM, row])
            max_row_norm = max(max_row_norm, rows[ROW_NORM, row])
        rows[COST, row] += store.costs[i]
        weighted_norm_sum += store.costs[i] * rows[ROW_NORM, row]
    return row + 1 - first_row, max_dual_norm, max_row_norm, weighted_norm_sum
