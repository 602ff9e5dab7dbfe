"""Minimising a smooth convex loss under any regulariser, with SciPy's SLSQP.

The unknowns are the scaled coefficients v, then the intercept if there is one, then epigraph
variables, which bound each |w_j| (one each for l1, one in total for linf) and sum to the norm.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, NonlinearConstraint, minimize

from rampmip.arrays import Floats
from rampmip.model.presolve import presolve
from rampmip.model.problem import Predictor, Problem

SmoothLoss = Callable[[Floats], tuple[Floats, Floats]]  # values and slopes at t / margin
MAX_ITERATIONS = 2_000
TOLERANCE = 1e-13  # relative to the objective at the start


class _Model:
    def __init__(self, problem: Problem, loss: SmoothLoss) -> None:
        self.problem, self._loss, self._costs = problem, loss, problem.costs
        coef, d = problem.regulariser.min_norm_coef, len(problem.features)
        values, _ = loss(problem.margins(coef) / problem.margin)
        self._objective_scale = (
            problem.regulariser.compute_penalty(coef) + float(self._costs @ values) or 1.0
        )
        self._centre = problem.X.mean(axis=0) * problem.fit_intercept
        X = (problem.X - self._centre) / problem.margin
        # A unit of v_j moves the margins by about 1, unless that would leave the ball.
        deviations = np.sqrt(np.mean(X**2, axis=0))
        self._scales = 1.0 / np.maximum(
            deviations, 1.0 / presolve(problem, self._objective_scale).radius
        )
        ones = np.ones((len(X), int(problem.fit_intercept)))
        self._rows = problem.y[:, None] * np.hstack([X * self._scales, ones])

        # |v| <= epigraph_matrix @ epigraph, and the norm is norm_weights @ epigraph.
        max_scale = self._scales.max(keepdims=True)
        self._epigraph_matrix, self._norm_weights = {
            "l2": (np.zeros((d, 0)), np.zeros(0)),
            "l1": (np.eye(d), self._scales),
            "linf": ((max_scale / self._scales)[:, None], max_scale),
        }[problem.norm]
        self._epigraph_start = self._rows.shape[1]
        self._variable_count = self._epigraph_start + len(self._norm_weights)
        self._to_coef = np.eye(d, self._variable_count) * self._scales[:, None]
        self._to_norm = np.append(np.zeros(self._epigraph_start), self._norm_weights)

    def create_start(self) -> Floats:
        v = self.problem.regulariser.min_norm_coef / self._scales
        epigraph = np.full(len(self._norm_weights), np.abs(v).max())
        return np.concatenate([v, np.zeros(self._epigraph_start - len(v)), epigraph])

    def evaluate_objective(self, x: Floats) -> tuple[float, Floats]:
        values, slopes = self._loss(self._rows @ x[: self._epigraph_start])
        value, gradient = self._costs @ values, np.zeros(self._variable_count)
        gradient[: self._epigraph_start] = (self._costs * slopes) @ self._rows
        if self.problem.C is not None:
            w = self._to_coef @ x
            is_l2 = self.problem.norm == "l2"
            value += w @ w / 2.0 if is_l2 else self._to_norm @ x
            gradient += w @ self._to_coef if is_l2 else self._to_norm
        return float(value) / self._objective_scale, gradient / self._objective_scale

    def create_bounds(self) -> Bounds:
        unbounded = np.full(self._variable_count - len(self._scales), np.inf)
        lower, upper = self.problem.lower / self._scales, self.problem.upper / self._scales
        return Bounds(np.append(lower, -unbounded), np.append(upper, unbounded))

    def create_constraints(self) -> list[Any]:
        radius, d = self.problem.radius, len(self._scales)
        if self.problem.norm == "l2":
            if radius is None:
                return []
            square = np.square(self._to_coef / radius).sum(axis=0)
            return [
                NonlinearConstraint(lambda x: square @ x**2, -np.inf, 1.0, lambda x: 2 * square * x)
            ]
        v = np.eye(d, self._epigraph_start)
        epigraph_rows = LinearConstraint(
            np.block([[v, self._epigraph_matrix], [-v, self._epigraph_matrix]]), lb=0.0
        )
        return (
            [epigraph_rows, LinearConstraint(self._to_norm / radius, ub=1.0)]
            if radius
            else [epigraph_rows]
        )

    def to_predictor(self, x: Floats) -> Predictor:
        coef = self.problem.round_inward(self._to_coef @ x)
        at_centre = self.problem.margin * x[len(coef) : self._epigraph_start].sum()
        return Predictor(coef, float(at_centre - self._centre @ coef))


def minimise_smooth(problem: Problem, loss: SmoothLoss) -> Predictor:
    """Return the minimiser of the objective of `problem` with `loss` in place of its own."""
    model = _Model(problem, loss)
    solution = minimize(
        model.evaluate_objective,
        model.create_start(),
        jac=True,
        method="SLSQP",
        bounds=model.create_bounds(),
        constraints=model.create_constraints(),
        options={"maxiter": MAX_ITERATIONS, "ftol": TOLERANCE},
    )
    return model.to_predictor(solution.x)
