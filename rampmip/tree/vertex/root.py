"""The coordinates and the root of a vertex tree."""

from dataclasses import replace

import numpy as np

from rampmip.arrays import Floats
from rampmip.model.presolve import SAMPLE_ROW_COUNT, PresolvedProblem, presolve
from rampmip.model.problem import Predictor
from rampmip.model.regulariser import compute_norm
from rampmip.tree.nodes.open_nodes import CELL_KIND, CELL_START, FACETS, OpenNodes, create_root_node
from rampmip.tree.vertex.cell import MAX_DIMENSION

# The ranges within which float32 here, and fixed point in the checker, neither overflow nor vanish.
MAX_ROWS, MAX_MAGNITUDE, MAX_CAP, MAX_UNIT = 100_000, 2.0**20, 2.0**10, 2.0**40
CENTRAL_SCALE = 8.0  # q on the central facet, where the margins vary by about 1 / q
MAX_CENTRAL_EXTENT = 4.0  # in margins


def _compute_shrink_factors(rows: Floats) -> Floats:
    """Return factors that shorten the longest quarter of `rows` to the longest of the others."""
    lengths = compute_norm(rows, "l2")
    return 1.0 / np.maximum(1.0, lengths / (np.sort(lengths)[len(lengths) * 3 // 4] + 1e-300))


def align_with_incumbent(presolved: PresolvedProblem, incumbent: Predictor) -> PresolvedProblem:
    """Return `presolved` in coordinates that suit the cells around `incumbent`, which are most of
    the tree. The rows near its hyperplane are then centred and uncorrelated, so that no vertex of a
    cell is much lower than the others; and the first axis is its direction."""
    if not presolved.can_rotate:
        return presolved
    problem, d = presolved.problem, len(presolved.axes)
    X = problem.X[presolved.source_rows[:: 1 + len(presolved.costs) // SAMPLE_ROW_COUNT]]
    distances = np.abs(X @ incumbent.coef + incumbent.intercept)
    distances = np.minimum(distances, 10.0 * (median := np.median(distances) + 1e-100)) / median
    weights = np.exp(-0.5 * distances**2) * _compute_shrink_factors(X - presolved.centre) ** 2
    if problem.fit_intercept:
        centre = presolved.centre + weights @ (X - presolved.centre) / weights.sum()
        centred = replace(presolve(problem, np.inf, centre), radius=presolved.radius)
        presolved = centred if centred.can_rotate else presolved
    sample = (X - presolved.centre) @ presolved.axes
    basis = np.linalg.qr(np.c_[incumbent.coef / np.diag(presolved.axes), np.eye(d)]).Q
    sample = sample @ basis[:, 1:]
    basis[:, 1:] = basis[:, 1:] @ np.linalg.eigh((sample.T * weights) @ sample).eigenvectors
    return presolved.change_axes(presolved.axes @ basis)


def estimate_column_scales(presolved: PresolvedProblem) -> Floats:
    """Return a typical |a_ij| for each coordinate j, which a few far rows do not change."""
    sample = presolved.columns[:, :: 1 + len(presolved.costs) // SAMPLE_ROW_COUNT]
    return np.sqrt(np.square(sample * _compute_shrink_factors(sample.T)).mean(axis=1))


def _round_up_to_power_of_two(x: float) -> float:
    """Also leaves room for the rounding error of `x`."""
    return float(np.exp2(np.ceil(np.log2(1.001 * x))))


def create_facets_node(presolved: PresolvedProblem) -> OpenNodes | None:
    """Return the root of a vertex tree, or None if `presolved` is too large or too badly scaled."""
    problem, columns, d = presolved.problem, presolved.columns, len(presolved.axes)
    size, row_count = columns.shape
    if not 2 <= size <= MAX_DIMENSION or row_count > MAX_ROWS or problem.cap > MAX_CAP:
        return None
    axis_norms = compute_norm(presolved.axes.T, problem.norm)
    units = np.r_[presolved.radius, axis_norms, presolved.costs.min(), presolved.costs.max()]
    if not ((units >= 1 / MAX_UNIT) & (units <= MAX_UNIT)).all():
        return None
    # A coordinate extends to where it moves the margins by about 1, or else leaves the ball.
    scales = np.maximum(estimate_column_scales(presolved)[:d], axis_norms / presolved.radius)
    exponents = np.rint(np.log2(scales.max() / scales)) - np.rint(np.log2(scales.max()))
    upper = np.append(np.exp2(exponents), np.zeros(size + 1 - d))
    upper[size] = CENTRAL_SCALE
    if presolved.has_optimum_on_sphere:
        upper[size] = _round_up_to_power_of_two(upper[:d] @ axis_norms / presolved.radius)
    else:  # a small feasible set is covered by the central facet, on which bounds are exact
        extents = np.abs(presolved.box).max(axis=0)[:d]
        if (extents * scales).max() <= MAX_CENTRAL_EXTENT:
            upper[:d] = [
                _round_up_to_power_of_two(each) for each in np.maximum(extents, 1e-3 / scales)
            ]
            upper[size] = 1.0
    max_magnitude = (upper[:d] @ np.abs(columns[:d])).max()
    if max(max_magnitude, upper[size], 1 / upper[size]) > MAX_MAGNITUDE:
        return None
    if problem.fit_intercept:  # beyond this, one class has no loss and the other is capped
        max_intercept = max_magnitude + upper[size] * problem.loss_function.saturation_margin
        upper[d] = _round_up_to_power_of_two(max_intercept / abs(columns[d, 0]))
    lower = np.append(-upper[:size], 0.0)
    lower[:d][problem.lower >= 0.0] = upper[:d][problem.upper <= 0.0] = 0.0
    root = create_root_node(presolved)
    root.node_data[0, CELL_KIND] = FACETS
    root.node_data[0, CELL_START:] = np.r_[lower, upper, np.zeros(size - 2)]
    return root
