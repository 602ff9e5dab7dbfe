"""The concave-convex procedure of Collobert, Sinz, Weston and Bottou, and two ways to start it.

The ramp is a difference of hinges, max(0, 1 - t) - max(0, s - t) with s = 1 - cap. A step
replaces the concave part by its tangent and minimises the rest exactly. A row with t < s then
costs max(0, 1 - t) + t - s, which is cap + max(0, t - 1); any other row costs its hinge.
"""

from collections.abc import Iterator

import numpy as np

from rampmip.arrays import Floats
from rampmip.heuristics.hinge_fits import create_hinge_solver, presolve_for_hinges
from rampmip.model.problem import Predictor, Problem

START_COUNT = 20
CONTINUATION_STAGES = 10
STEP_LOSS_THRESHOLDS = (0.5, 0.75, 0.9, 0.97, 0.99)  # ramps that approach the hard-margin step


class _Procedure:
    """CCCP in the presolved coordinates z. The hard-margin loss is treated as the ramp of cap 1."""

    def __init__(self, problem: Problem, start: Predictor | None = None) -> None:
        self.presolved = presolve_for_hinges(problem, problem.objective(*start) if start else 0.0)
        self.cap_threshold = 1.0 - problem.cap
        self._solver = create_hinge_solver(self.presolved)

    def fit_hinge_loss(self) -> Floats:
        return self._solver.minimise_hinges(self.presolved.costs)

    def generate_iterates(
        self, z: Floats, cap_threshold: float, slope: float = 1.0
    ) -> Iterator[Floats]:
        """Yield z and the iterates from it, until the set of rows below `cap_threshold` repeats."""
        costs, visited = slope * self.presolved.costs, set()
        yield z
        while (capped := z @ self.presolved.columns < cap_threshold).tobytes() not in visited:
            visited.add(capped.tobytes())
            z = self._solver.minimise_hinges(costs * ~capped, costs * capped)
            yield z

    def find_fixed_point(self, z: Floats, cap_threshold: float, slope: float = 1.0) -> Floats:
        *_, last = self.generate_iterates(z, cap_threshold, slope)
        return last

    def draw_random_point(self, rng: np.random.Generator) -> Floats:
        """Return a random hyperplane, through a random row if there is an intercept. It need not be
        feasible: it only selects the rows that are capped at first."""
        columns = self.presolved.columns
        z = 2.0 * rng.normal(size=len(columns))
        if self.presolved.problem.fit_intercept:
            row = columns[:, rng.integers(columns.shape[1])]
            z[-1] -= z @ row / row[-1]
        return z

    def select_best_predictor(self, points: list[Floats]) -> Predictor:
        predictors = map(self.presolved.to_predictor, points)
        return min(predictors, key=lambda each: self.presolved.problem.objective(*each))


def cccp_path(problem: Problem, start: tuple[Floats, float] | None = None) -> list[Predictor]:
    """Return every iterate on `problem`, from `start` (coef, intercept) or the hinge fit."""
    if start is not None:
        start = Predictor(problem.round_inward(np.asarray(start[0], dtype=float)), start[1])
    procedure = _Procedure(problem, start)
    z = procedure.presolved.to_point(*start) if start else procedure.fit_hinge_loss()
    return [
        procedure.presolved.to_predictor(each)
        for each in procedure.generate_iterates(z, procedure.cap_threshold)
    ]


def fit_cccp(problem: Problem, seed: int = 0) -> Predictor:
    """Run CCCP from the hinge fit."""
    procedure = _Procedure(problem)
    return procedure.presolved.to_predictor(
        procedure.find_fixed_point(procedure.fit_hinge_loss(), procedure.cap_threshold)
    )


def fit_multistart(problem: Problem, seed: int = 0) -> Predictor:
    """Run CCCP from the hinge fit and from random points, and return the best result."""
    procedure, rng = _Procedure(problem), np.random.default_rng(seed)
    points = [
        procedure.fit_hinge_loss(),
        *(procedure.draw_random_point(rng) for _ in range(START_COUNT - 1)),
    ]
    return procedure.select_best_predictor(
        [procedure.find_fixed_point(z, procedure.cap_threshold) for z in points]
    )


def fit_continuation(problem: Problem, seed: int = 0) -> Predictor:
    """From hinge to ramp: lower the cap geometrically from the hinge fit's largest loss, and
    run CCCP at each stage from the previous fixed point. For a step loss, then narrow the ramp."""
    procedure = _Procedure(problem)
    z = procedure.fit_hinge_loss()
    max_loss = max(problem.cap, 1.0 - (z @ procedure.presolved.columns).min())
    for cap in np.geomspace(max_loss, problem.cap, CONTINUATION_STAGES + 1)[1:]:
        z = procedure.find_fixed_point(z, 1.0 - cap)
    fixed_points = [z]
    if problem.loss_function.is_step:
        for cap_threshold in STEP_LOSS_THRESHOLDS:
            fixed_points.append(
                procedure.find_fixed_point(
                    fixed_points[-1], cap_threshold, 1.0 / (1.0 - cap_threshold)
                )
            )
    return procedure.select_best_predictor(fixed_points)
