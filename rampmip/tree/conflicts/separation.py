"""A local search for conflicts whose rows have a low total price.

A conflict is a convex combination of rows that nearly cancels. With a last coordinate of 1 appended
to each row, that is a non-negative least-squares fit of the last unit vector. The search minimises
the members' prices plus a weight times the squared residual, by adding, removing and exchanging
members while the weight grows. Nothing here affects validity: `inequalities.py` proves the results.
"""

from typing import NamedTuple

import numpy as np

from rampmip.arrays import Floats, Ints
from rampmip.compiled.jit import entry, inline, kernel
from rampmip.compiled.records import Record

NO_ROW = -1
# The fields of `ActiveSet.row_data`.
SQUARED_DISTANCE = 0  # from the span of the members
CORRELATION = 1  # with the residual
PRODUCT = 2  # scratch
MAX_RATIO, BLOCKING_PRICE = 3, 4  # of the member whose multiplier reaches 0 first if the row enters
MIN_SQUARED_DISTANCE, MIN_MULTIPLIER, MIN_GAIN = 1e-9, 1e-8, 1e-6
WEIGHT_GROWTH = 2.0
INTERCEPT_SCALE = 2.0  # the intercept is free, so its coordinate should cancel first


class FitState(Record):
    member_count: int = 0
    squared_residual: float = 1.0
    work: float = 0.0


class ActiveSet(NamedTuple):
    """The least-squares fit by the current members. One thread's memory."""

    vectors: Floats  # one column per row
    members: Ints
    multipliers: Floats
    inverse: Floats  # of the members' Gram matrix
    tableau: Floats  # column j has the coefficients of row j's projection on the members
    row_data: Floats
    state: FitState


class Trials(NamedTuple):
    """Independent searches. The first axis of every array is the trial."""

    prices: Floats  # per row
    initial_weights: Floats  # divided by the squared residual of the initial members
    final_weights: Floats
    members: Ints  # input and output, padded with NO_ROW
    multipliers: Floats  # output


def create_active_set(rows: Floats, intercept_signs: Floats, max_size: int) -> ActiveSet:
    """Return memory for conflicts of up to `max_size` of `rows`, whose coefficients of the
    intercept are `intercept_signs`."""
    scale = np.median(np.linalg.norm(rows, axis=1)) or np.abs(rows).max() or 1.0
    vectors = np.vstack([rows.T / scale, INTERCEPT_SCALE * intercept_signs, np.ones(len(rows))])
    return ActiveSet(
        vectors=np.ascontiguousarray(vectors),
        members=np.zeros(max_size, np.int64),
        multipliers=np.zeros(max_size),
        inverse=np.zeros((max_size, max_size)),
        tableau=np.zeros((max_size, len(rows))),
        row_data=np.zeros((BLOCKING_PRICE + 1, len(rows))),
        state=FitState(),
    )


@kernel
def _add_multiple(target: Floats, factor: float, source: Floats) -> None:
    for j in range(len(target) if factor != 0.0 else 0):
        target[j] += factor * source[j]


@kernel
def _add_member(fit: ActiveSet, row: int) -> None:
    """Add `row`, unless it depends linearly on the members or there is no free slot."""
    state, tableau, inverse, products = fit.state, fit.tableau, fit.inverse, fit.row_data[PRODUCT]
    distances, correlations = fit.row_data[SQUARED_DISTANCE], fit.row_data[CORRELATION]
    count, distance = state.member_count, distances[row]
    if not distance > MIN_SQUARED_DISTANCE or count == len(fit.members):
        return
    new_row, multiplier = tableau[count], correlations[row] / distance
    for j in range(len(products)):
        products[j] = new_row[j] = 0.0
    for k in range(len(fit.vectors)):
        _add_multiple(products, fit.vectors[k, row], fit.vectors[k])
    _add_multiple(new_row, 1.0 / distance, products)
    for slot in range(count):
        _add_multiple(new_row, -products[fit.members[slot]] / distance, tableau[slot])
        inverse[slot, count] = inverse[count, slot] = -tableau[slot, row] / distance
    for slot in range(count):
        coefficient = tableau[slot, row]
        _add_multiple(inverse[slot, :count], -coefficient, inverse[count])
        _add_multiple(tableau[slot], -coefficient, new_row)
        fit.multipliers[slot] -= coefficient * multiplier
    for j in range(len(products)):
        distances[j] -= distance * new_row[j] * new_row[j]
        correlations[j] -= distance * multiplier * new_row[j]
    inverse[count, count] = 1.0 / distance
    fit.members[count], fit.multipliers[count] = row, multiplier
    state.squared_residual -= distance * multiplier * multiplier
    state.member_count += 1
    state.work += 0.2 * len(products) * (2 * count + 0.5 * len(fit.vectors) + 8)


@kernel
def _remove_member(fit: ActiveSet, slot: int) -> None:
    """Remove the member in `slot`, and move the last member there."""
    state, tableau, inverse = fit.state, fit.tableau, fit.inverse
    distances, correlations = fit.row_data[SQUARED_DISTANCE], fit.row_data[CORRELATION]
    last, old_row = state.member_count - 1, tableau[slot]
    distance, multiplier = 1.0 / inverse[slot, slot], fit.multipliers[slot]
    for other in range(last + 1):
        if other != slot:
            factor = -distance * inverse[other, slot]
            _add_multiple(inverse[other, : last + 1], factor, inverse[slot])
            _add_multiple(tableau[other], factor, old_row)
            fit.multipliers[other] += factor * multiplier
    for j in range(len(old_row)):
        distances[j] += distance * old_row[j] * old_row[j]
        correlations[j] += distance * multiplier * old_row[j]
    for j in range(len(old_row)):
        old_row[j] = tableau[last, j]
    for other in range(last):
        inverse[slot, other] = inverse[other, slot] = inverse[last, other]
    inverse[slot, slot] = inverse[last, last]
    fit.members[slot], fit.multipliers[slot] = fit.members[last], fit.multipliers[last]
    state.squared_residual += distance * multiplier * multiplier
    state.member_count = last
    state.work += 0.2 * len(old_row) * (last + 6)


@kernel
def _remove_nonpositive_members(fit: ActiveSet) -> None:
    while fit.state.member_count:
        min_slot = 0
        for slot in range(fit.state.member_count):
            min_slot = slot if fit.multipliers[slot] < fit.multipliers[min_slot] else min_slot
        if fit.multipliers[min_slot] > MIN_MULTIPLIER:
            return
        _remove_member(fit, min_slot)


@inline
def _run_ratio_tests(fit: ActiveSet, prices: Floats) -> None:
    ratios, blocking_prices = fit.row_data[MAX_RATIO], fit.row_data[BLOCKING_PRICE]
    for j in range(len(ratios)):
        ratios[j] = 1e-9
    for slot in range(fit.state.member_count):
        coefficients, price = fit.tableau[slot], prices[fit.members[slot]]
        reciprocal = 1.0 / fit.multipliers[slot]
        for j in range(len(ratios)):
            ratio, previous = reciprocal * coefficients[j], blocking_prices[j]
            blocking_prices[j] = price if ratio > ratios[j] else previous
            ratios[j] = max(ratio, ratios[j])
    fit.state.work += 0.3 * len(ratios) * fit.state.member_count


@inline
def _apply_best_move(fit: ActiveSet, prices: Floats, weight: float) -> bool:
    """After the ratio tests, apply the move that gains most, or return False if none gains."""
    row_data, changes = fit.row_data, fit.row_data[PRODUCT]
    for j in range(len(changes)):
        distance, correlation = abs(row_data[SQUARED_DISTANCE, j]), row_data[CORRELATION, j]
        is_added = (correlation > 0.0) & (correlation * row_data[MAX_RATIO, j] < distance)
        step = correlation / (distance + 1e-300) if is_added else 1.0 / row_data[MAX_RATIO, j]
        change = prices[j] + weight * step * (step * distance - 2.0 * correlation)
        changes[j] = change if is_added else change - row_data[BLOCKING_PRICE, j]
    fit.state.work += 3.0 * len(changes)
    min_change, entering_row, leaving_slot = -MIN_GAIN, NO_ROW, NO_ROW
    for j in range(len(changes)):
        if changes[j] < min_change:
            min_change, entering_row = changes[j], j
    for slot in range(fit.state.member_count):
        change = weight * fit.multipliers[slot] ** 2 / fit.inverse[slot, slot]
        if change - prices[fit.members[slot]] < min_change:
            min_change, entering_row = change - prices[fit.members[slot]], NO_ROW
            leaving_slot = slot
    if entering_row != NO_ROW:
        correlation, leaving_slot = row_data[CORRELATION, entering_row], NO_ROW
        max_ratio = row_data[SQUARED_DISTANCE, entering_row] / correlation
        max_ratio = max_ratio if correlation > 0.0 and max_ratio > 0.0 else 0.0
        for slot in range(fit.state.member_count):
            ratio = fit.tableau[slot, entering_row] / fit.multipliers[slot]
            if ratio > max_ratio:
                max_ratio, leaving_slot = ratio, slot
    if leaving_slot != NO_ROW:
        _remove_member(fit, leaving_slot)
    if entering_row != NO_ROW:
        _add_member(fit, entering_row)
    return min_change < -MIN_GAIN


@entry
def search_conflicts(fit: ActiveSet, trials: Trials, work_limit: float) -> int:
    """Replace the members of each of `trials` by a local minimum, and write its multipliers, until
    `fit.state.work` reaches `work_limit`. Return the number of trials that were run."""
    state = fit.state
    state.work = 0.0
    for trial in range(len(trials.members)):
        if state.work >= work_limit:
            return trial
        prices, members = trials.prices[trial], trials.members[trial]
        state.member_count, state.squared_residual = 0, 1.0
        distances = fit.row_data[SQUARED_DISTANCE]
        for j in range(len(prices)):
            distances[j], fit.row_data[CORRELATION, j] = 0.0, 1.0
        for k in range(len(fit.vectors)):
            for j in range(len(prices)):
                distances[j] += fit.vectors[k, j] ** 2
        for row in members:
            if row != NO_ROW:
                _add_member(fit, row)
        final_weight, has_moved = trials.final_weights[trial], True
        weight = trials.initial_weights[trial] / max(state.squared_residual, 1e-12)
        for _ in range(60 + 6 * len(members)):
            if has_moved:
                _remove_nonpositive_members(fit)
                _run_ratio_tests(fit, prices)
            has_moved = _apply_best_move(fit, prices, min(weight, final_weight))
            if not has_moved:
                if weight >= final_weight or state.squared_residual < 1e-13:
                    break
                weight *= WEIGHT_GROWTH
        for slot in range(len(members)):
            is_member = slot < state.member_count and fit.multipliers[slot] > 0.0
            members[slot] = fit.members[slot] if is_member else NO_ROW
            trials.multipliers[trial, slot] = fit.multipliers[slot] if is_member else 0.0
    return len(trials.members)
