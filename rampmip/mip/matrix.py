"""A linear Pyomo model as arrays, and those arrays scaled into the range that HiGHS accepts."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyomo.environ as pyo
from pyomo.common.collections import ComponentMap
from pyomo.repn import generate_standard_repn
from scipy import sparse

from rampmip.arrays import Flags, Floats, Ints
from rampmip.mip.builder import Poll

MIN_ENTRY = 2e-9  # HiGHS drops entries of 1e-9 and less without relaxing their rows
# The most that one variable may change a row, whose tolerance is absolute. More is allowed where
# HiGHS's solution is only a hint, from which a bound is then proved.
MAX_TRUSTED_EFFECT, MAX_CHECKED_EFFECT = 1e6, 1e12


@dataclass(frozen=True, eq=False)
class Matrix:
    """Minimise <costs, x> + offset with row_lower <= entries @ x <= row_upper and
    lower <= x <= upper. The Pyomo variables are units * x."""

    entries: sparse.csr_array
    row_lower: Floats
    row_upper: Floats
    lower: Floats
    upper: Floats
    costs: Floats
    offset: float
    is_integer: Flags
    units: Floats
    column_indices: ComponentMap

    @property
    def max_abs_bounds(self) -> Floats:
        return np.maximum(np.abs(self.lower), np.abs(self.upper))

    def get_columns(self, variables: Iterable[Any]) -> Ints:
        """The column index of each of the Pyomo `variables`."""
        return np.array([self.column_indices[variable] for variable in variables], dtype=np.int64)

    def compute_max_effect(self) -> float:
        """The largest |entries[i, j] x_j| within the bounds."""
        effects = np.abs(self.entries.data) * self.max_abs_bounds[self.entries.indices]
        return float(effects.max(initial=0.0))

    def scale_objective(self, factor: float) -> Matrix:
        return replace(self, costs=factor * self.costs, offset=factor * self.offset)

    def scale_rows(self, factor: float) -> Matrix:
        return replace(
            self,
            entries=factor * self.entries,
            row_lower=factor * self.row_lower,
            row_upper=factor * self.row_upper,
        )


def to_matrix(model: pyo.ConcreteModel, poll: Poll = lambda: None) -> Matrix:
    """Convert `model`, keeping its order of variables and constraints; call `poll` for each."""
    column_indices, is_integer = ComponentMap(), []
    bounds: list[tuple[float | None, float | None]] = []
    for variable in model.component_data_objects(pyo.Var):
        poll()
        column_indices[variable] = len(bounds)
        bounds.append(variable.bounds)
        is_integer.append(variable.is_binary())
    values: list[float] = []
    columns: list[int] = []
    row_starts, sides = [0], []
    for constraint in model.component_data_objects(pyo.Constraint):
        poll()
        lhs, body, rhs = constraint.to_bounded_expression(evaluate_bounds=True)
        row = generate_standard_repn(body, quadratic=False)
        values += row.linear_coefs
        columns += [column_indices[variable] for variable in row.linear_vars]
        row_starts.append(len(values))
        sides.append((lhs, rhs, row.constant))
    objective = generate_standard_repn(model.objective.expr, quadratic=False)
    costs = np.zeros(len(bounds))
    costs[[column_indices[variable] for variable in objective.linear_vars]] = objective.linear_coefs

    # A missing bound is None, which becomes NaN, which fmax and fmin ignore.
    lower, upper = np.array(bounds, dtype=float).T
    row_lower, row_upper, constants = np.array(sides, dtype=float).reshape(-1, 3).T
    return Matrix(
        entries=sparse.csr_array((values, columns, row_starts), (len(sides), len(bounds)), float),
        row_lower=np.fmax(row_lower - constants, -np.inf),
        row_upper=np.fmin(row_upper - constants, np.inf),
        lower=np.fmax(lower, -np.inf),
        upper=np.fmin(upper, np.inf),
        costs=costs,
        offset=float(objective.constant),
        is_integer=np.array(is_integer),
        units=np.ones(len(bounds)),
        column_indices=column_indices,
    )


def scale_matrix(matrix: Matrix, max_effect: float) -> Matrix:
    """A relaxation of `matrix`, whose variables must be bounded, that HiGHS loads unchanged.

    A row that one variable can change by over `max_effect` is emptied, columns are scaled by
    powers of two, and each tiny entry is removed with its row relaxed by its maximum effect.
    """
    entries, bounds = matrix.entries.tocoo(), matrix.max_abs_bounds
    row_count, rows, columns = len(matrix.row_lower), entries.row, entries.col
    effects = np.abs(entries.data) * bounds[columns]
    is_emptied = np.bincount(rows, effects > max_effect, row_count) > 0
    values = np.where(is_emptied[rows] | (effects == 0.0), 0.0, entries.data)

    # A unit of a variable changes no row by more than about 1, and its range is at least about 1.
    max_slopes = 1.0 / np.where(bounds > 0.0, bounds, 1.0)
    np.maximum.at(max_slopes, columns, np.abs(values))
    units = np.where(matrix.is_integer, 1.0, np.exp2(-np.round(np.log2(max_slopes))))
    values = values * units[columns]

    is_retained = np.abs(values) >= MIN_ENTRY
    slack = np.where(is_emptied, np.inf, np.bincount(rows, effects * ~is_retained, row_count))
    retained = (values[is_retained], (rows[is_retained], columns[is_retained]))
    return replace(
        matrix,
        entries=sparse.csr_array(retained, entries.shape),
        row_lower=matrix.row_lower - slack,
        row_upper=matrix.row_upper + slack,
        lower=matrix.lower / units,
        upper=matrix.upper / units,
        costs=matrix.costs * units,
        units=matrix.units * units,
    )
