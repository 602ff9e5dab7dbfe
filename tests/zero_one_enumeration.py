"""The optimum of a small zero-one problem by enumeration in rational arithmetic."""

from fractions import Fraction
from functools import cache
from itertools import combinations

import numpy as np

from rampmip import Problem


def _reduce_rows(rows):
    """Return the reduced row echelon form, as a dictionary from pivot column to row."""
    echelon = {}
    for row in rows:
        for pivot, other in echelon.items():
            row = (
                [x - row[pivot] * y for x, y in zip(row, other, strict=True)] if row[pivot] else row
            )
        if any(row):
            pivot = next(k for k, x in enumerate(row) if x)
            row = [x / row[pivot] for x in row]
            for k, other in echelon.items():
                echelon[k] = [x - other[pivot] * y for x, y in zip(other, row, strict=True)]
            echelon[pivot] = row
    return echelon


def enumerate_optimum(problem):
    """Every cell of the rows' arrangement touches a ray on which rank - 1 independent rows are 0.
    Beside that ray the other rows keep their signs, and the tied rows are a smaller problem."""
    size = len(problem.features) + problem.fit_intercept
    X = np.c_[problem.X * (problem.lower < problem.upper), np.ones(len(problem.y))][:, :size]
    rows, weights = (problem.y[:, None] * X).tolist(), list(map(Fraction, problem.weights))
    total = sum(weights)
    for j, (lower, upper) in enumerate(zip(problem.lower, problem.upper, strict=True)):
        if lower < upper and 0.0 in (lower, upper):
            rows.append((np.eye(size)[j] * (1.0 if lower == 0.0 else -1.0)).tolist())
            weights.append(2 * total)
    rows = [list(map(Fraction, row)) for row in rows]

    @cache
    def minimise_errors(indices):
        basis = sorted(_reduce_rows([rows[i] for i in indices]))
        projected = {i: tuple(rows[i][j] for j in basis) for i in indices}
        best = sum(weights[i] for i in indices)
        for chosen in combinations(set(projected.values()), len(basis) - 1) if basis else ():
            if len(echelon := _reduce_rows(chosen)) < len(chosen):
                continue
            free = next(k for k in range(len(basis)) if k not in echelon)
            ray = [-echelon[k][free] if k in echelon else 1 for k in range(len(basis))]
            margins = {i: np.dot(projected[i], ray) for i in indices}
            errors = min(sum(weights[i] for i in indices if s * margins[i] < 0) for s in (-1, 1))
            if errors < best:
                best = min(
                    best, errors + minimise_errors(tuple(i for i in indices if not margins[i]))
                )
        return best

    return minimise_errors(tuple(range(len(rows)))) / total


def create_grid_problem(seed, spacing=1.0):
    """A few rows on a small grid, so that duplicates and collinear rows are the rule. Columns are
    scaled by up to 2 ** +-30; weights, signs and the intercept vary."""
    rng = np.random.default_rng(seed)
    d = int(rng.integers(1, 5))
    row_count = int(rng.integers(4, (30, 24, 15, 12)[d - 1]))
    X = (rng.integers(0, rng.integers(2, 6, d), (row_count, d)) - rng.integers(0, 3)) * spacing
    if d > 1 and rng.random() < 0.15:
        X[:, -1] = X[:, 0] - 2.0 * X[:, -2]
    if rng.random() < 0.15:
        X[:, 0] += 2.0**30
    y = np.r_[-1, 1, rng.choice([-1, 1], row_count - 2)]
    weights = [
        None,
        None,
        np.r_[1, rng.integers(0, 4, row_count - 1)],
        rng.lognormal(0, 2, row_count),
    ]
    has_sign = rng.random((2, d)) < rng.choice([0.0, 0.3])
    return Problem(
        X * 2.0 ** (rng.integers(-30, 31, d) * (rng.random() < 0.7)),
        y,
        loss="zero-one",
        norm=str(rng.choice(["l2", "l1", "linf"])),
        fit_intercept=bool(rng.random() < 0.75),
        sample_weight=weights[rng.integers(4)],
        lower=np.where(has_sign[0], 0.0, -np.inf),
        upper=np.where(has_sign[1], 0.0, np.inf),
    )
