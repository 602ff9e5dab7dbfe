"""Projected subgradient descent on the ramp loss itself."""

import math

import numpy as np

from rampmip import losses
from rampmip.heuristics.surrogates import fit_hinge
from rampmip.model.problem import Predictor, Problem
from rampmip.model.regulariser import compute_norm

STEP_COUNT = 500


def fit_subgradient(problem: Problem, seed: int = 0) -> Predictor:
    """Return the best iterate from the hinge fit, with normalised steps that shrink as 1/sqrt(k).

    A step loss has no gradient, so its steps use that of the ramp with cap 1.
    """
    centre = np.median(problem.X, axis=0) * problem.fit_intercept
    X = problem.X - centre
    # In these units a step of length 1, in w or in the intercept, moves a typical margin by 1.
    median_norm = float(np.median(compute_norm(X, "l2"))) or 1.0
    rows = problem.y[:, None] * np.column_stack(
        [X, np.full(len(X), median_norm * problem.fit_intercept)]
    )
    rows /= problem.margin
    initial_step, costs = problem.margin / median_norm, problem.costs

    coef, intercept = fit_hinge(problem)
    point = np.append(coef, (intercept + centre @ coef) / median_norm)
    best_point, best_objective = point, math.inf
    for step in range(1, STEP_COUNT + 1):
        point[:-1] = problem.regulariser.project_coef(point[:-1])
        t = rows @ point
        objective = problem.regulariser.compute_penalty(point[:-1]) + float(
            costs @ problem.losses(t * problem.margin)
        )
        if objective < best_objective:
            best_point, best_objective = point, objective
        gradient = -(costs * ((t < 1.0) & (losses.hinge(t) <= problem.cap))) @ rows
        gradient[:-1] += problem.regulariser.compute_subgradient(point[:-1])
        if not gradient.any():
            break
        point = point - initial_step / math.sqrt(step) * gradient / np.linalg.norm(gradient)
    coef = problem.round_inward(best_point[:-1])
    return Predictor(coef, float(median_norm * best_point[-1] - centre @ coef))
