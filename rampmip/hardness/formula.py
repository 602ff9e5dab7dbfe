"""Max-2-SAT formulas."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy import optimize, sparse

from rampmip.arrays import Ints
from rampmip.errors import InputError
from rampmip.model import validation

ROWS_PER_CLAUSE = 7


def require_reducible(variable_count: int, clause_count: int) -> None:
    """Reject, before any allocation, a formula whose data set would exceed the size limits."""
    validation.require_positive_integer("the number of variables", variable_count)
    validation.require_positive_integer("the number of clauses", clause_count)
    try:
        validation.require_size(ROWS_PER_CLAUSE * clause_count, variable_count + 1)
    except InputError as error:
        raise InputError(
            f"{variable_count:,} variables and {clause_count:,} clauses are too many: "
            f"once reduced, {error}"
        ) from error


class Formula:
    """`clauses` of one or two literals over `variable_count` variables. As in DIMACS, the literal
    j is variable j, counted from 1, and -j is its negation.

    `literals` has two entries for every clause: the unit clause (a) is stored as (a or a).
    A repeated clause counts each time.
    """

    def __init__(self, variable_count: int, clauses: Sequence[Sequence[int]]) -> None:
        require_reducible(variable_count, len(clauses))
        self.variable_count = int(variable_count)
        pairs = [self._to_pair(number, clause) for number, clause in enumerate(clauses, start=1)]
        self.literals: Ints = np.array(pairs, dtype=np.int64)

    def _to_pair(self, number: int, clause: Sequence[int]) -> tuple[int, int]:
        distinct = list(dict.fromkeys(clause))
        if not distinct:
            raise InputError(f"clause {number} is empty")
        if len(distinct) > 2:
            raise InputError(
                f"clause {number} has {len(distinct)} literals; Max-2-SAT allows at most two"
            )
        for literal in distinct:
            if abs(literal) not in range(1, self.variable_count + 1):
                raise InputError(
                    f"clause {number} has the literal {literal}, "
                    f"but the variables are 1 to {self.variable_count}"
                )
        return distinct[0], distinct[-1]

    def __len__(self) -> int:
        return len(self.literals)

    def __repr__(self) -> str:
        return f"Formula({self.variable_count} variables, {len(self)} clauses)"

    def count_unsatisfied(self, assignment: ArrayLike) -> int:
        """The number of false clauses under `assignment`, one truth value for each variable."""
        values = np.asarray(assignment, dtype=bool)
        if values.shape != (self.variable_count,):
            raise InputError(
                f"the assignment has shape {values.shape}, not ({self.variable_count},)"
            )
        is_true = values[np.abs(self.literals) - 1] == (self.literals > 0)
        return int(np.count_nonzero(~is_true.any(axis=1)))

    def compute_min_unsatisfied(self) -> int:
        """The minimum number of false clauses, from an integer program on the formula itself: a
        truth value for each variable and a slack for each clause."""
        clause_count, literals = len(self), self.literals.ravel()
        indices = np.arange(len(literals)) // 2, np.abs(literals) - 1
        signs = sparse.coo_array((np.sign(literals), indices), (clause_count, self.variable_count))
        rows = sparse.hstack([signs, sparse.eye_array(clause_count)], "csr")
        constraints = optimize.LinearConstraint(rows, 1 - (self.literals < 0).sum(axis=1))
        costs = np.append(np.zeros(self.variable_count), np.ones(clause_count))
        options = {"mip_rel_gap": 0.0}
        solution = optimize.milp(
            costs, integrality=1, bounds=(0, 1), constraints=constraints, options=options
        )
        return round(solution.fun)
