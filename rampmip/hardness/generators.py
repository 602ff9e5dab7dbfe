"""Seeded Max-2-SAT formulas."""

import numpy as np

from rampmip.arrays import Flags, Ints
from rampmip.errors import InputError
from rampmip.hardness.formula import Formula, require_reducible


def _sample_variable_pairs(
    variable_count: int, clause_count: int, rng: np.random.Generator
) -> Ints:
    """Two distinct variables for each clause, counted from 0."""
    require_reducible(variable_count, clause_count)
    if variable_count < 2:
        raise InputError("clauses of two distinct variables need at least 2 variables")
    first = rng.integers(variable_count, size=clause_count)
    second = (first + rng.integers(1, variable_count, size=clause_count)) % variable_count
    return np.column_stack([first, second])


def _build_formula(variable_count: int, pairs: Ints, is_positive: Flags) -> Formula:
    return Formula(variable_count, np.where(is_positive, pairs + 1, -pairs - 1).tolist())


def random_formula(variables: int, clauses: int, seed: int = 0) -> Formula:
    """`clauses` independent, uniform clauses, each on two of `variables` variables, from `seed`."""
    rng = np.random.default_rng(seed)
    pairs = _sample_variable_pairs(variables, clauses, rng)
    return _build_formula(variables, pairs, rng.random(pairs.shape) < 0.5)


def planted_formula(
    variables: int, clauses: int, seed: int = 0, unsatisfied: int = 0
) -> tuple[Formula, Flags]:
    """A formula of `variables` variables and `clauses` clauses from `seed`, and a hidden
    assignment that leaves exactly `unsatisfied` clauses false.

    Another assignment may leave fewer.
    """
    rng = np.random.default_rng(seed)
    pairs = _sample_variable_pairs(variables, clauses, rng)
    if unsatisfied not in range(clauses + 1):
        raise InputError(f"unsatisfied must be from 0 to {clauses}, not {unsatisfied!r}")
    hidden = rng.random(variables) < 0.5
    is_true = rng.choice([[True, True], [True, False], [False, True]], size=clauses)
    is_true[rng.choice(clauses, size=unsatisfied, replace=False)] = False
    return _build_formula(variables, pairs, is_true == hidden[pairs]), hidden
