"""Shared set-up of the baselines that minimise sums of hinges."""

from rampmip import losses
from rampmip.convex.hinges import HingeSolver
from rampmip.model.presolve import PresolvedProblem, presolve
from rampmip.model.problem import Problem

# A hinge fit leaves support vectors exactly on the margin, where rounding would decide their step
# loss. For a step loss, the fit increases the margin by this fraction.
STEP_LOSS_CLEARANCE = 1e-8


def presolve_for_hinges(problem: Problem, extra_objective: float = 0.0) -> PresolvedProblem:
    """Presolve `problem` with a box that contains the hinge fit, and every predictor whose
    penalty exceeds the hinge fit's objective by at most `extra_objective`."""
    coef = problem.regulariser.min_norm_coef
    hinges = losses.hinge(problem.margins(coef), problem.margin)
    objective = problem.regulariser.compute_penalty(coef) + float(problem.costs @ hinges)
    return presolve(problem, objective + extra_objective)


def create_hinge_solver(presolved: PresolvedProblem) -> HingeSolver:
    """Return a solver for the rows of `presolved`, with the clearance that its loss needs."""
    is_step = presolved.problem.loss_function.is_step
    return HingeSolver(presolved, 1.0 + STEP_LOSS_CLEARANCE * is_step)
