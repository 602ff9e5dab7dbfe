"""The loss in kernels: its value, affine pieces, convex envelope and affine minorants.

As a function of the margin t, the loss is `cap` below `cap_threshold`, 0 from 1 on, and linear
between them. `lower` and `upper` are the ends of a margin range, one row per lane.
"""

from typing import NamedTuple

import numpy as np

from rampmip.compiled.jit import inline
from rampmip.compiled.simd import Vector, maximum, minimum, where
from rampmip.model.problem import Problem
from rampmip.model.tolerances import MARGIN_TOLERANCE

# The envelope of a step falls over at least this width: a steeper one would only add rounding
# error, and branching on the row closes the remaining gap.
MIN_ENVELOPE_WIDTH = 2.0**-10


class KernelLoss(NamedTuple):
    cap: float
    cap_threshold: float
    ramp_slope: float  # in absolute value; 0 if `is_step`
    is_step: bool  # whether the ramp has zero width, as in the hard-margin loss


def create_kernel_loss(problem: Problem) -> KernelLoss:
    """Return the loss of `problem`, with margins in units of `problem.margin`."""
    loss = problem.loss_function
    cap, cap_threshold, is_step = float(loss.cap), float(loss.cap_threshold), loss.is_step
    return KernelLoss(cap, cap_threshold, 0.0 if is_step else cap / (1.0 - cap_threshold), is_step)


@inline
def evaluate_loss(loss: KernelLoss, t: Vector) -> Vector:
    """Return the loss at the margins `t`."""
    if loss.is_step:
        return where(t < 1.0 - MARGIN_TOLERANCE, loss.cap, 0.0)
    return minimum(maximum((1.0 - t) * loss.ramp_slope, 0.0), loss.cap)


@inline
def classify_ranges(
    loss: KernelLoss, lower: Vector, upper: Vector
) -> tuple[Vector, Vector, Vector]:
    """Return three masks: on the whole range, the loss is the cap; is zero; is on the ramp."""
    is_capped = (upper <= loss.cap_threshold) & (upper < 1.0)
    is_on_ramp = (lower >= loss.cap_threshold) & (upper <= 1.0) & (lower < 1.0)
    return is_capped, lower >= 1.0, is_on_ramp


@inline
def compute_secant_slope(loss: KernelLoss, lower: Vector, upper: Vector) -> Vector:
    """Return the absolute slope of the secant from t = lower to t = min(upper, 1). The convex
    envelope on the range is that secant, and 0 from t = 1 on."""
    if loss.is_step:
        return loss.cap / maximum(1.0 - lower, MIN_ENVELOPE_WIDTH)
    end, threshold = minimum(upper, 1.0), loss.cap_threshold
    return where(lower < threshold, (end - threshold) / (end - lower), 1.0) * loss.ramp_slope


@inline
def compute_secant_width(loss: KernelLoss, lower: Vector, upper: Vector) -> Vector:
    """Return the divisor of the secant's slope where that depends on both ends of the range, else
    infinity. For a step, the secant is discontinuous in either end at 1: return that distance."""
    if loss.is_step:
        return where((lower < 1.0) & (upper >= 1.0), minimum(upper - 1.0, 1.0 - lower), np.inf)
    contains_threshold = (lower < loss.cap_threshold) & (upper > loss.cap_threshold)
    return where(contains_threshold, minimum(upper, 1.0) - lower, np.inf)


@inline
def evaluate_envelope(
    loss: KernelLoss, cost: Vector, slope: Vector, upper: Vector, t: Vector
) -> Vector:
    """Return the envelope of cost * loss at `t`; `slope` is -cost * compute_secant_slope(...)."""
    end = minimum(upper, 1.0)
    return cost * loss.ramp_slope * (1.0 - end) + slope * minimum(t - end, 0.0)


@inline
def compute_secant_offset(
    loss: KernelLoss, cost: Vector, alpha: Vector, upper: Vector, is_capped: Vector
) -> Vector:
    """Return phi such that phi - alpha t equals cost * loss at t = min(upper, 1)."""
    end = minimum(upper, 1.0)
    return cost * where(is_capped, loss.cap, loss.ramp_slope * (1.0 - end)) + alpha * end


@inline
def compute_minorant_offsets(
    loss: KernelLoss, cost: Vector, alpha: Vector, upper: Vector, capped_upper: Vector
) -> tuple[Vector, Vector, Vector]:
    """Return phi such that phi - alpha t <= cost * loss(t), for three domains of t:

    - the range, if `alpha` is a slope of the envelope, negated;
    - t >= cap_threshold, if alpha >= 0;
    - t < capped_upper <= cap_threshold, if alpha <= 0.
    """
    end, ramp_width = minimum(upper, 1.0), 1.0 - loss.cap_threshold
    on_range = cost * loss.ramp_slope * (1.0 - end) + alpha * end
    if_uncapped = alpha - maximum(alpha - cost * loss.ramp_slope, 0.0) * ramp_width
    return on_range, if_uncapped, cost * loss.cap + alpha * capped_upper
