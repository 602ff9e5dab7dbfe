"""The regulariser in kernels: a norm of w, as a ball constraint or as a penalty P(w).

This module has its value, dual norm and conjugate. `regulariser_terms.py` has its representation
in the active-set solver.
"""

import math
from typing import NamedTuple

import numpy as np

from rampmip.arrays import Floats
from rampmip.compiled.jit import inline
from rampmip.compiled.simd import Vector, broadcast, load, maximum, sqrt
from rampmip.convex.dense import dot_product
from rampmip.model.presolve import PresolvedProblem

L2_BALL, L1_BALL, LINF_BALL, L2_PENALTY, L1_PENALTY, LINF_PENALTY = range(6)


class KernelRegulariser(NamedTuple):
    form: int  # L2_BALL, ...
    feature_count: int
    radius: float  # some optimum has norm(w) <= radius, in the penalised forms too
    coefficient_scale: float  # a typical |w_j| per unit of z; for l2, the ratio of the norms


def create_kernel_regulariser(presolved: PresolvedProblem) -> KernelRegulariser:
    """Return the regulariser of `presolved`."""
    problem = presolved.problem
    form = ("l2", "l1", "linf").index(problem.norm) + L2_PENALTY * problem.regulariser.is_penalised
    scale = math.exp(np.log(np.square(presolved.axes).sum(axis=0)).mean() / 2.0)
    if len(presolved.negligible_features):
        scale = float(presolved.axes.max())
    elif not presolved.is_rotated:
        scale = 2.0 ** round(math.log2(scale))
    return KernelRegulariser(form, len(presolved.axes), float(presolved.radius), scale)


def create_regulariser_normals(
    regulariser: KernelRegulariser, presolved: PresolvedProblem
) -> Floats:
    """Return the normals of the rows that `write_regulariser_rows` defines, one per first index."""
    form, size = regulariser.form, len(presolved.columns)
    axes = presolved.axes / regulariser.coefficient_scale
    normals = np.zeros((len(axes), size + (form == LINF_PENALTY)))
    normals[:, : len(axes)] = axes
    if form == L1_BALL:  # the last row is the ball's current facet, which the solver updates
        return np.vstack([normals, np.zeros(size)])
    if form == LINF_PENALTY:  # r - w_j >= 0 and r + w_j >= 0, where r is an extra coordinate
        return np.vstack([-normals, normals]) + np.eye(1, size + 1, size)
    if form == L1_PENALTY or (form == LINF_BALL and presolved.is_rotated):
        return normals
    return normals[:0]


def bound_penalty_slope(regulariser: KernelRegulariser) -> float:
    """Return a bound on the slope of a polyhedral penalty per unit of z; 0 for the other forms."""
    is_polyhedral = regulariser.form in (L1_PENALTY, LINF_PENALTY)
    return 2.0 * regulariser.coefficient_scale if is_polyhedral else 0.0


@inline
def is_l2(regulariser: KernelRegulariser) -> bool:
    return regulariser.form % L2_PENALTY == L2_BALL


@inline
def is_l1(regulariser: KernelRegulariser) -> bool:
    return regulariser.form % L2_PENALTY == L1_BALL


@inline
def is_penalised(regulariser: KernelRegulariser) -> bool:
    return regulariser.form >= L2_PENALTY


@inline
def compute_norm(regulariser: KernelRegulariser, w: Floats, dual: bool) -> float:
    """Return the norm of `w`, or its dual norm if `dual`. `w` is padded with zeros."""
    if is_l2(regulariser):
        return math.sqrt(dot_product(w, w))
    is_sum = is_l1(regulariser) != dual
    norm = 0.0
    for j in range(regulariser.feature_count):
        norm = norm + abs(w[j]) if is_sum else max(norm, abs(w[j]))
    return norm


@inline
def compute_dual_distances(
    regulariser: KernelRegulariser, points: Floats, i: int, k: int
) -> Vector:
    """Return the dual norm of points[:d, i + lane] - points[:d, k], for d features."""
    distance = broadcast(0.0)
    if is_l2(regulariser):
        for j in range(regulariser.feature_count):
            difference = load(points, (j, i)) - points[j, k]
            distance += difference * difference
        distance = sqrt(distance)
    elif is_l1(regulariser):
        for j in range(regulariser.feature_count):
            distance = maximum(distance, abs(load(points, (j, i)) - points[j, k]))
    else:
        for j in range(regulariser.feature_count):
            distance += abs(load(points, (j, i)) - points[j, k])
    return distance


@inline
def compute_penalty(regulariser: KernelRegulariser, w: Floats) -> float:
    """Return P(w), in a penalised form."""
    norm = compute_norm(regulariser, w, False)
    return 0.5 * norm * norm if regulariser.form == L2_PENALTY else norm


@inline
def bound_norm(regulariser: KernelRegulariser, max_penalty: float) -> float:
    """Return the maximum of norm(w) within the radius, given P(w) <= max_penalty if penalised."""
    if not is_penalised(regulariser):
        return regulariser.radius
    is_squared = regulariser.form == L2_PENALTY
    return min(regulariser.radius, math.sqrt(2.0 * max_penalty) if is_squared else max_penalty)


@inline
def compute_conjugate(regulariser: KernelRegulariser, gamma: Floats) -> float:
    """Return an upper bound on <gamma, w> - P(w) within the radius; P is 0 in the bounded form."""
    norm = compute_norm(regulariser, gamma, True)
    if not is_penalised(regulariser):
        return regulariser.radius * norm
    if regulariser.form != L2_PENALTY:
        excess = norm * (1.0 + 2e-16 * (regulariser.feature_count + 1)) - 1.0
        return regulariser.radius * max(0.0, excess)
    return 0.5 * norm * norm


@inline
def write_smoothed_subgradient(
    regulariser: KernelRegulariser, w: Floats, variances: Floats, out: Floats
) -> None:
    """Write to `out` about the mean subgradient of the norm at points that are scattered around `w`
    with these `variances`. Its dual norm is at most 1, up to rounding."""
    d, norm = regulariser.feature_count, compute_norm(regulariser, w, False)
    for j in range(d):
        if is_l2(regulariser):
            out[j] = w[j]
        elif is_l1(regulariser):
            out[j] = w[j] / max(abs(w[j]), math.sqrt(variances[j]), 1e-300)
        else:
            deviation = 2.0 * math.sqrt(variances[j]) + 1e-12 * norm
            out[j] = math.copysign(max(0.0, abs(w[j]) - norm + deviation), w[j])
    factor = 1.0 / max(compute_norm(regulariser, out, True), 1.0 if is_l1(regulariser) else 1e-300)
    for j in range(d):
        out[j] *= factor
