"""The optimum of a tiny problem by trying every set of capped rows. It shares no solver code:
the convex problems go to SciPy, and l2 is handled by cutting planes."""

import itertools
from fractions import Fraction

import numpy as np
from scipy.linalg import null_space
from scipy.optimize import linprog


def compute_exact_objective(problem, coef, intercept):
    """Return the objective of a predictor as a fraction."""
    w, loss_sum = [Fraction(value) for value in coef], 0
    for row, label, weight in zip(problem.X, problem.y, problem.weights, strict=True):
        score = sum(Fraction(x) * each for x, each in zip(row, w, strict=True))
        t = int(label) * (score + Fraction(intercept)) / Fraction(problem.margin)
        ramp = min(Fraction(problem.cap), max(0, 1 - t))
        losses = {"ramp": ramp, "hard-margin": int(t < 1), "zero-one": int(t <= 0)}
        loss_sum += Fraction(weight) * losses[problem.loss]
    if problem.C is None:
        return loss_sum / sum(map(Fraction, problem.weights))
    penalty = {"l2": sum(v * v for v in w) / 2, "l1": sum(map(abs, w)), "linf": max(map(abs, w))}
    return penalty[problem.norm] + Fraction(problem.C) * loss_sum


def solve_convex_problem(problem, uncapped, cutoff=np.inf):
    """Return the minimum objective with a hinge (for the hard-margin loss, a constraint) on the
    `uncapped` rows and no other rows; or any value from `cutoff` up if it is that high."""
    A = problem.y[uncapped, None] * problem.X[uncapped] / problem.margin
    m, d = A.shape
    # Variables: w, |w|, b, r (the norm, or half its square), slacks.
    size = 2 * d + 2 + m
    w, absolute, b, r, slack = np.split(np.eye(size), [d, 2 * d, 2 * d + 1, 2 * d + 2])
    rows = [
        -(A @ w + problem.y[uncapped, None] / problem.margin * b + slack),
        w - absolute,
        -w - absolute,
    ]
    if problem.norm == "l1":
        rows.append(absolute.sum(axis=0) - r)
    elif problem.norm == "linf" or problem.C is None:
        rows.append(absolute - r)
    matrix = np.vstack(rows)
    limits = np.append(-np.ones(m), np.zeros(len(matrix) - m))
    bounds = [*zip(problem.lower, problem.upper, strict=True), *[(0, None)] * d]
    bounds += [(None, None) if problem.fit_intercept else (0, 0), (0, problem.radius)]
    bounds += [(0, 0 if problem.loss_function.is_step else None)] * m
    costs = problem.costs[uncapped] @ slack + (0 if problem.C is None else r[0])
    tolerances = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}
    # Cutting planes converge slowly in the null space of X, where the optimal w has no component.
    is_isotropic = problem.norm == "l2" and np.isinf([problem.lower, problem.upper]).all()
    null_rows = null_space(problem.X, rcond=1e-12).T @ w if is_isotropic else w[:0]
    for _ in range(1000):
        solution = linprog(
            costs, matrix, limits, null_rows, null_rows[:, -1], bounds, options=tolerances
        )
        if solution.status == 2:
            return np.inf
        point, length = solution.x[:d], np.linalg.norm(solution.x[:d])
        if problem.norm != "l2" or solution.fun >= cutoff:
            return solution.fun
        if problem.C is None:
            if length <= problem.radius * (1 + 1e-8):
                return solution.fun
            cut, limit = point / length @ w, problem.radius
        else:
            if length**2 / 2 - r[0] @ solution.x <= 1e-8 * solution.fun + 1e-9:
                return solution.fun
            cut, limit = point @ w - r[0], length**2 / 2
        matrix, limits = np.vstack([matrix, cut]), np.append(limits, limit)
    raise AssertionError("the cutting planes did not converge")


def solve_by_enumeration(problem):
    rows = np.flatnonzero(problem.weights)
    subsets = [list(s) for k in range(len(rows) + 1) for s in itertools.combinations(rows, k)]
    best = np.inf
    for capped_cost, capped in sorted((problem.cap * problem.costs[s].sum(), s) for s in subsets):
        if capped_cost >= best:
            break
        best = min(
            best,
            capped_cost
            + solve_convex_problem(problem, np.setdiff1d(rows, capped), best - capped_cost),
        )
    return best
