"""The regulariser on a projective box: a tangent plane of the ball, or a minorant of the penalty.

For any gamma, q P(u / q) >= <gamma, W(u)> - q conjugate(gamma). A constraint's form times a
non-negative multiplier is at most 0, so it can be added too. Both are linear in (u, q).
"""

from rampmip.arrays import Floats
from rampmip.compiled.jit import inline, kernel
from rampmip.compiled.simd import LANES, broadcast, load, reduce_sum
from rampmip.convex.dense import (
    add_scaled,
    copy_array,
    dot_product,
    fill_zeros,
    multiply_matrix,
    multiply_transposed,
)
from rampmip.convex.regulariser import (
    L2_PENALTY,
    compute_conjugate,
    compute_norm,
    is_l2,
    is_penalised,
    write_smoothed_subgradient,
)
from rampmip.tree.vertex.cell import (
    CENTRE,
    HALF_WIDTH,
    LOWER,
    PADDED_SIZE,
    SCALE_GRADIENT,
    UPPER,
    evaluate_linear_form,
)
from rampmip.tree.vertex.penalty import get_tangent_radius, round_to_single, write_secant
from rampmip.tree.vertex.workspace import (
    BETA,
    COEF,
    GAMMA,
    LINEAR_TERM,
    MULTIPLIER,
    NORM_GRADIENT,
    TEMPORARY,
    VertexWorkspace,
)

# The subgradient of the l1 or linf norm is averaged over this fraction of the cell.
SMOOTHING = 0.2
# Weights of the penalty's curvature along q. A radial line errs only where the objective is high.
CURVATURE, RADIAL_CURVATURE = 0.7, 0.15
COARSE_GAMMA_UNIT = 1 << 16  # leaves 7 bits of a float32's mantissa, in all but the small cells


@inline
def _write_gamma(workspace: VertexWorkspace, factor: float) -> None:
    vectors = workspace.vectors
    unit = 1 if workspace.state.mantissa_unit == 1 else COARSE_GAMMA_UNIT
    for j in range(workspace.regulariser.feature_count):
        vectors[GAMMA, j] = round_to_single(factor * vectors[NORM_GRADIENT, j], unit, unit // 2)


@inline
def write_norm_tangent(workspace: VertexWorkspace, gradient: Floats) -> None:
    """Write GAMMA, and the `gradient` of <gamma, W(u)> / (R dual(gamma)) <= norm(W(u)) / R."""
    gamma, regulariser = workspace.vectors[GAMMA], workspace.regulariser
    _write_gamma(workspace, 1.0)
    multiply_matrix(workspace.axes, gamma, gradient, PADDED_SIZE)
    factor = 1.0 / (regulariser.radius * compute_norm(regulariser, gamma, True))
    for j in range(len(workspace.axes)):
        gradient[j] *= factor


@kernel
def update_tangent_plane(workspace: VertexWorkspace) -> None:
    """Choose the norm's subgradient at the cell's centre, and write what follows from it: q on the
    sphere, else the ball's constraint."""
    cell, vectors, regulariser = workspace.cell, workspace.vectors, workspace.regulariser
    axes, size, variances = workspace.axes, cell.state.coordinate_count, vectors[TEMPORARY]
    multiply_transposed(axes, cell.vectors[CENTRE], vectors[COEF], PADDED_SIZE)
    fill_zeros(variances)
    for k in range(0 if is_l2(regulariser) else len(axes)):
        for j in range(regulariser.feature_count):
            variances[j] += (SMOOTHING * cell.vectors[HALF_WIDTH, k] * axes[k, j]) ** 2
    write_smoothed_subgradient(regulariser, vectors[COEF], variances, vectors[NORM_GRADIENT])
    gradient = cell.vectors[SCALE_GRADIENT]
    if cell.state.is_on_sphere:
        write_norm_tangent(workspace, gradient)
    else:
        gradient[size] = 1.0
        if not is_penalised(regulariser):
            ball = workspace.constraints[0]
            multiply_matrix(axes, vectors[NORM_GRADIENT], ball, PADDED_SIZE)
            ball[size] = -compute_conjugate(regulariser, vectors[NORM_GRADIENT])
    cell.state.scale, cell.state.scale_range, cell.state.scale_absolute_sum = evaluate_linear_form(
        cell, gradient
    )


@inline
def compute_gamma_length(workspace: VertexWorkspace) -> float:
    """Return the factor from NORM_GRADIENT to gamma, off the sphere."""
    regulariser = workspace.regulariser
    if not is_penalised(regulariser):
        return workspace.constraints[0, MULTIPLIER] / workspace.state.cost_scale
    return get_tangent_radius(workspace) if regulariser.form == L2_PENALTY else 1.0


@inline
def _write_conjugate_term(workspace: VertexWorkspace) -> None:
    """Write GAMMA, and its conjugate to `penalty_slope`."""
    gamma, regulariser = workspace.vectors[GAMMA], workspace.regulariser
    length = compute_gamma_length(workspace)
    _write_gamma(workspace, length)
    if is_penalised(regulariser) and regulariser.form != L2_PENALTY:
        # The conjugate of a norm is steep outside the dual ball, which rounding can leave.
        while compute_norm(regulariser, gamma, True) > 1.0:
            length -= max(2.0**-23, 1.0 - length)
            _write_gamma(workspace, length)
    workspace.state.penalty_slope, workspace.state.secant_cutoff = (
        compute_conjugate(regulariser, gamma),
        0.0,
    )


@inline
def add_regulariser_term(workspace: VertexWorkspace, cutoff: float) -> float:
    """Off the sphere, write GAMMA and BETA from the multipliers, and add their term to LINEAR_TERM.
    Return the sum of the magnitudes in that term. `cutoff` is that of `write_secant`."""
    cell, vectors, constraints = workspace.cell, workspace.vectors, workspace.constraints
    size, cost_scale = cell.state.coordinate_count, workspace.state.cost_scale
    linear, max_scale = vectors[LINEAR_TERM], cell.state.scale_absolute_sum
    absolute_sum, combined = 0.0, vectors[TEMPORARY]  # the coefficients of W(u)
    if cell.state.is_radial:
        normaliser_factor = write_secant(workspace, cutoff)
        linear[size + 1] += cost_scale * normaliser_factor
        absolute_sum = normaliser_factor * cell.state.normaliser_absolute_sum
        fill_zeros(combined)
    else:
        _write_conjugate_term(workspace)
        copy_array(vectors[GAMMA], combined)
    linear[size] -= cost_scale * workspace.state.penalty_slope
    absolute_sum += workspace.state.penalty_slope * max_scale
    for j in range(len(constraints) // 2):
        beta = constraints[2 + 2 * j, MULTIPLIER] - constraints[1 + 2 * j, MULTIPLIER]
        vectors[BETA, j] = beta = round_to_single(beta / cost_scale, 1, 0)
        support = -abs(beta) * constraints[1 + 2 * j + (beta > 0.0), size]
        linear[size] -= cost_scale * support
        absolute_sum += abs(support) * max_scale
    if cell.state.is_radial and len(constraints) == 1:
        return cost_scale * absolute_sum
    for k in range(len(workspace.axes)):
        slope = magnitude = broadcast(0.0)
        for j in range(0, PADDED_SIZE, LANES):
            axis, gamma, beta = (
                load(workspace.axes, (k, j)),
                load(combined, j),
                load(vectors, (BETA, j)),
            )
            slope += axis * (gamma + beta)
            magnitude += abs(axis) * (abs(gamma) + abs(beta))
        linear[k] += cost_scale * reduce_sum(slope)
        absolute_sum += reduce_sum(magnitude) * max(-cell.vectors[LOWER, k], cell.vectors[UPPER, k])
    return cost_scale * absolute_sum


@inline
def compute_norm_curvature(workspace: VertexWorkspace, coordinate: int) -> float:
    """Return by how much the width in `coordinate` lifts the norm above its tangent plane."""
    cell, vectors, regulariser = workspace.cell, workspace.vectors, workspace.regulariser
    half_width, w = cell.vectors[HALF_WIDTH, coordinate], vectors[TEMPORARY]
    norm = compute_norm(regulariser, vectors[COEF], False)
    is_square = regulariser.form == L2_PENALTY and not cell.state.is_radial
    if coordinate >= len(workspace.axes):
        if coordinate != cell.state.coordinate_count or not (is_square or cell.state.is_radial):
            return 0.0
        factor = RADIAL_CURVATURE if cell.state.is_radial else CURVATURE
        return factor * (half_width * get_tangent_radius(workspace)) ** 2 / norm
    axis = workspace.axes[coordinate]
    if is_square:  # the square of the norm is curved along w too
        return 0.5 * half_width**2 * dot_product(axis, axis) / (norm + half_width * 1e-9)
    copy_array(vectors[COEF], w)
    add_scaled(w, half_width, axis, PADDED_SIZE)
    above = compute_norm(regulariser, w, False)
    add_scaled(w, -2.0 * half_width, axis, PADDED_SIZE)
    return 0.5 * (above + compute_norm(regulariser, w, False)) - norm


@inline
def bound_true_scale(workspace: VertexWorkspace) -> tuple[float, float]:
    """Return bounds on the q of the predictors in the cell; on the sphere, on norm(W(u)) / R."""
    cell, regulariser = workspace.cell, workspace.regulariser
    if not cell.state.is_on_sphere:
        return cell.vectors[LOWER, cell.state.coordinate_count], cell.vectors[
            UPPER, cell.state.coordinate_count
        ]
    norm, deviation = compute_norm(regulariser, workspace.vectors[COEF], False), 0.0
    for k in range(len(workspace.axes)):
        deviation += cell.vectors[HALF_WIDTH, k] * compute_norm(
            regulariser, workspace.axes[k], False
        )
    deviation += 1e-9 * (norm + deviation)
    return max(0.0, norm - deviation) / regulariser.radius, (norm + deviation) / regulariser.radius
