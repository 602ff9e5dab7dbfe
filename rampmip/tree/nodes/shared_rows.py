"""The presolved rows, which all threads share, with one thread's buffers for scanning them."""

from typing import NamedTuple

import numpy as np

from rampmip.arrays import Bytes, Floats
from rampmip.compiled.simd import LANES, aligned_zeros, round_up_to_lanes
from rampmip.model.presolve import PresolvedProblem


class SharedRows(NamedTuple):
    columns: Floats
    costs: Floats
    dual_norms: Floats
    is_pinned: Bytes  # per vector of rows: whether the next `load_rows` must not aggregate them
    partial_sums: Floats  # per coordinate: a vector of sums, then one of absolute sums


def create_shared_rows(presolved: PresolvedProblem) -> SharedRows:
    """Return the rows of `presolved`, without copying them if possible."""
    # A cluster makes arrays read-only, which is another type and would compile the kernels again.
    arrays = presolved.columns, presolved.costs, presolved.dual_norms
    columns, costs, dual_norms = (np.require(array, requirements=["C", "W"]) for array in arrays)
    is_pinned = np.zeros(round_up_to_lanes(len(costs)) // LANES, np.uint8)
    return SharedRows(columns, costs, dual_norms, is_pinned, aligned_zeros(len(columns), 2 * LANES))
