"""Every tolerance that decides a status, with its reason.

A term that only bounds the rounding error of one formula stays beside that formula.
"""

import math

DEFAULT_GAP = 1e-6
# Kernels perturb breakpoints by 1e-11 and sum millions of doubles, so they cannot prove less.
MIN_GAP = 1e-9

# An optimum of 0 has no relative gap, so below this objective the gap is absolute.
NEAR_ZERO = 1e-4

# The relative error of `Problem.objective`: 1% of MIN_GAP. It is relative to the predictor's own
# loss and to no option, since a large `cap` or `C` would magnify any absolute tolerance.
OBJECTIVE_TOLERANCE = 1e-11

# A lower bound that exceeds a feasible objective by this fraction is not explained by rounding.
# It is treated as a fault, and discarded.
BOUND_CONFLICT_TOLERANCE = 1e-7

# In a kernel, a row of a step loss this close to the margin has no loss. Such an objective only
# guides the search: the predictor is repaired and scored again before it is the incumbent.
MARGIN_TOLERANCE = 1e-9

# The fraction of the gap by which a repaired predictor may exceed the kernel's objective. It is
# well within the half that `compute_search_gaps` reserves.
REPAIR_GAP_FRACTION = 0.1

# Under l1, a coefficient that changes no margin by more than this is set to exactly 0. The kernels
# perturb breakpoints by 1e-11, so they cannot distinguish it from 0.
ZERO_COEF_TOLERANCE = 1e-10

# Rows that miss the margin by less than this, relative to the largest possible margin, are not
# declared a conflict: a certificate's grid of 2**-80 could not prove it.
MIN_CONFLICT_DEPTH = 2.0**-72

# With weights that sum to N multiples of one unit, a mean of step losses is a multiple of 1 / N. A
# node is pruned once its bound is STEP_PRUNING_FRACTION of a step above the next lower multiple,
# and a bound is rounded up if it is STEP_ROUNDING_FRACTION above one. Up to MAX_STEP_COUNT, both
# fractions exceed the rounding error of a bound, and `compute_certified_bound` loses no step.
MAX_STEP_COUNT, STEP_PRUNING_FRACTION, STEP_ROUNDING_FRACTION = 1_000_000, 1e-2, 1e-3

# Enlarges a radius or box that must contain an optimum by more than its rounding error.
OUTWARD_FACTOR = 1.0 + 1e-9


def compute_absolute_gap(gap: float, loss_scale: float) -> float:
    """Return the absolute gap within which an objective near 0 is optimal.

    Args:
        gap: The relative gap. One above the default does not increase the absolute gap.
        loss_scale: `Problem.loss_scale`. If `C` or `cap` makes that small,
            the absolute gap shrinks with it, or every predictor would be optimal.
    """
    return min(gap, DEFAULT_GAP) * NEAR_ZERO * min(1.0, loss_scale)


def compute_search_gaps(gap: float, absolute_gap: float) -> tuple[float, float]:
    """Return the relative and absolute gaps at which the tree prunes a node. The rest of `gap`
    and `absolute_gap` is reserved for re-scoring the incumbent and for the certificate."""
    return gap - 0.5 * min(gap, DEFAULT_GAP), 0.5 * absolute_gap


def compute_cutoff(objective: float, gap: float, absolute_gap: float) -> float:
    """Return the bound that is within the relative `gap` or the `absolute_gap` of `objective`."""
    return objective - max(gap * objective, absolute_gap)


def round_up_bound(lower_bound: float, step_count: float | None) -> float:
    """Return `lower_bound`, raised to the next multiple of 1 / `step_count` unless that is None."""
    if step_count is None:
        return lower_bound
    multiple = math.ceil(lower_bound * step_count - STEP_ROUNDING_FRACTION)
    return max(lower_bound, multiple / step_count)


def compute_step_gap(step_count: float | None) -> float:
    """Return the absolute gap that `round_up_bound` closes for this `step_count`."""
    return (1.0 - STEP_PRUNING_FRACTION) / (step_count or math.inf)


def compute_certified_bound(lower_bound: float, gap: float, absolute_gap: float) -> float:
    """Return the bound that a certificate claims. It is below `lower_bound` by a fraction of
    `gap` and `absolute_gap`, because the checker rounds the multipliers to its own grid."""
    return max(0.0, lower_bound - 0.2 * min(gap, DEFAULT_GAP) * lower_bound - 0.1 * absolute_gap)
