"""From a formula to a data set and back (Frejstrup Maibing and Igel 2015, section 3).

For every coefficient vector w, the total loss is at least 2m plus the number of clauses that
`decode_assignment(w)` leaves unsatisfied; for w = `encode_assignment(assignment)` the two are
equal. docs/hardness.md has the argument.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from rampmip.arrays import Flags, Floats
from rampmip.files import PathLike, atomic_path
from rampmip.hardness.formula import ROWS_PER_CLAUSE, Formula
from rampmip.model import validation
from rampmip.model.problem import Problem
from rampmip.model.regulariser import NORMS, compute_norm, is_in_ball

# One axis for each literal of a clause, pointing the way that makes the literal true.
GADGET_POINTS = np.array([[4, 4], [-4, 4], [4, -4], [4, 0], [-4, 0], [0, 4], [0, -4]], dtype=float)
GADGET_LABELS = np.array([1, 1, 1, -1, -1, -1, -1])
LOSS_PER_CLAUSE = 2  # the loss of a satisfied clause


def encode_assignment(assignment: ArrayLike) -> Floats:
    """The coefficients that encode `assignment`: 1/2 for true, -1/2 for false, then -3."""
    return np.append(np.where(assignment, 0.5, -0.5), -3.0)


def decode_assignment(coef: ArrayLike) -> Flags:
    """The assignment that any `coef` encodes: a variable is true unless negative."""
    return np.asarray(coef)[:-1] >= 0


def compute_min_radius(variable_count: int, norm: str) -> float:
    """The radius of the smallest ball that contains the encoded assignments, rounded up."""
    coef = encode_assignment(np.ones(variable_count, dtype=bool))
    radius = float(compute_norm(coef, norm))
    return radius if is_in_ball(coef, norm, radius) else math.nextafter(radius, math.inf)


def reduce_formula(formula: Formula, norm: str = "l2") -> Problem:
    """The problem, over a ball of the given `norm`, whose optimal total loss is 2m plus the
    minimum number of unsatisfied clauses of `formula`."""
    radius = compute_min_radius(
        formula.variable_count, validation.require_choice("norm", norm, NORMS)
    )
    clauses = np.arange(len(formula))
    X = np.zeros((len(formula), ROWS_PER_CLAUSE, formula.variable_count + 1))
    X[..., -1] = 1.0
    # Adding, not assigning, keeps the gadget right when both literals share a variable.
    for literals, coordinates in zip(formula.literals.T, GADGET_POINTS.T, strict=True):
        X[clauses, :, np.abs(literals) - 1] += np.outer(np.sign(literals), coordinates)
    return Problem(
        X.reshape(-1, formula.variable_count + 1),
        np.tile(GADGET_LABELS, len(formula)),
        norm=norm,
        radius=radius,
        fit_intercept=False,
        features=[*(f"x{j + 1}" for j in range(formula.variable_count)), "one"],
    )


def write_data(problem: Problem, path: PathLike) -> None:
    """Write the rows of a reduced `problem`, which are integers, to `path` as CSV."""
    header = ",".join([*problem.features, "label"])
    with atomic_path(path) as temporary_path, temporary_path.open("w", encoding="utf-8") as file:
        np.savetxt(file, np.c_[problem.X, problem.y], "%d", ",", header=header, comments="")


def format_solve_flags(problem: Problem) -> list[str]:
    """The flags with which `rampmip solve` reads that file as `problem`."""
    return ["--norm", problem.norm, "--radius", repr(problem.radius), "--no-intercept"]


def compute_excess_loss(formula: Formula, objective: float) -> float:
    """An `objective` of the reduction of `formula`, in units of unsatisfied clauses."""
    return (ROWS_PER_CLAUSE * objective - LOSS_PER_CLAUSE) * len(formula)
