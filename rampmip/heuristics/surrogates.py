"""Convex losses, minimised under the problem's own ball or penalty and coefficient bounds.

Each is a function of t / margin, and replaces the ramp in the problem's objective.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from rampmip import losses
from rampmip.arrays import Floats
from rampmip.convex.hinges import HingeSolver
from rampmip.heuristics.hinge_fits import create_hinge_solver, presolve_for_hinges
from rampmip.heuristics.smooth import minimise_smooth
from rampmip.model.problem import Predictor, Problem

ANCHOR_WEIGHT = 100.0  # of the perceptron's extra hinge, in units of the rows' total cost
MAX_EXPONENT = 40.0


def fit_hinge(problem: Problem, seed: int = 0) -> Predictor:
    """Fit a support vector machine."""
    presolved = presolve_for_hinges(problem)
    return presolved.to_predictor(create_hinge_solver(presolved).minimise_hinges(presolved.costs))


def fit_logistic(problem: Problem, seed: int = 0) -> Predictor:
    """Fit logistic regression, in base 2."""

    def evaluate_loss(t: Floats) -> tuple[Floats, Floats]:
        return losses.logistic(t), -np.exp(-np.logaddexp(0.0, t)) / np.log(2.0)

    return minimise_smooth(problem, evaluate_loss)


def fit_exponential(problem: Problem, seed: int = 0) -> Predictor:
    """Minimise the loss of AdaBoost."""

    def evaluate_loss(t: Floats) -> tuple[Floats, Floats]:
        # Below -MAX_EXPONENT, which only trial steps reach, the tangent avoids overflow.
        clipped = np.maximum(t, -MAX_EXPONENT)
        value = losses.exponential(clipped)
        return value * (1.0 + clipped - t), -value

    return minimise_smooth(problem, evaluate_loss)


def fit_squared(problem: Problem, seed: int = 0) -> Predictor:
    """Fit least squares to the labels."""
    return minimise_smooth(problem, lambda t: (losses.squared(t), 2.0 * (t - 1.0)))


def fit_perceptron(problem: Problem, seed: int = 0) -> Predictor:
    """Minimise the perceptron loss. An extra hinge excludes its trivial minimum at w = 0, b = 0:
    the average of the two classes' mean margins, which does not depend on b, must be 1."""
    anchor_cost = ANCHOR_WEIGHT * problem.costs.sum()
    class_fractions = np.zeros(len(problem.y))
    for members in (problem.y > 0, problem.y < 0):
        class_fractions[members] = problem.weights[members] / (
            2.0 * problem.weights[members].sum() or 1.0
        )
    shortfall = losses.hinge(
        class_fractions @ problem.margins(problem.regulariser.min_norm_coef), problem.margin
    )
    presolved = presolve_for_hinges(problem, float(anchor_cost * shortfall))

    signed_fractions = class_fractions * problem.y
    anchor = signed_fractions @ (problem.X - presolved.centre) @ presolved.axes
    if problem.fit_intercept:
        anchor = np.append(anchor, signed_fractions.sum() * presolved.intercept_unit)
    anchored = replace(
        presolved,
        columns=np.column_stack([presolved.columns, anchor / problem.margin]),
        costs=np.append(presolved.costs, anchor_cost),
        dual_norms=np.append(presolved.dual_norms, presolved.dual_norms.max()),
    )
    breakpoints: Any = np.append(np.zeros(len(presolved.costs)), 1.0)
    return presolved.to_predictor(
        HingeSolver(anchored, breakpoints).minimise_hinges(anchored.costs)
    )
