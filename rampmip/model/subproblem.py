"""The state of a solve on some of a problem's features, as one step of a larger run."""

import math
from dataclasses import replace
from typing import Self

import numpy as np

from rampmip.arrays import Floats, Ints
from rampmip.files import PathLike
from rampmip.model.problem import Predictor, Problem
from rampmip.model.result import Status
from rampmip.model.state import SolveState


def try_on_features(run: SolveState, features: Ints, predictor: Predictor) -> None:
    """Submit to `run` the `predictor` of the columns `features`, with 0 for the other columns."""
    coef = np.zeros(len(run.problem.features))
    coef[features] = predictor.coef
    run.try_solution(coef, predictor.intercept)


class SubproblemState(SolveState):
    """A run on some features with no budget. It shares the limits and signals of its parent, and
    submits its predictors to it. As a context manager it charges its nodes and work on exit.

    Args:
        parent: The run on all features.
        features: The indices of the features.
        work_limit: For this run alone, in the unit of `work`.
        certificate: The file for the proof of this run's bound.
        checkpoint: The file in which this run is saved.
        problem: What to solve on `features`; by default the parent's problem with no budget.
    """

    def __init__(
        self,
        parent: SolveState,
        features: Ints,
        work_limit: float = math.inf,
        certificate: PathLike | None = None,
        checkpoint: PathLike | None = None,
        problem: Problem | None = None,
    ) -> None:
        self._parent, self._features = parent, features
        self._node_limit, self._work_limit = parent.nodes_left, min(parent.work_left, work_limit)
        self._initial_node_count = parent.node_count
        options = replace(
            parent.options, start=None, certificate=certificate, checkpoint=checkpoint
        )
        super().__init__(problem or parent.problem.select_features(features), options)
        self.write_errors, self.objective_limit = parent.write_errors, parent.objective

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._parent.node_count = self._initial_node_count + self.node_count
        self._parent.work += self.work

    @property
    def stop_status(self) -> Status | None:
        return self._parent.stop_status

    @stop_status.setter
    def stop_status(self, status: Status | None) -> None:
        if status is not None:
            self._parent.stop_status = status

    @property
    def seconds_left(self) -> float:
        return self._parent.seconds_left

    @property
    def nodes_left(self) -> float:
        return self._node_limit - self.node_count

    @property
    def work_left(self) -> float:
        return self._work_limit - self.work

    @property
    def proved_bound(self) -> float:
        """A lower bound on the objective of every predictor on these features."""
        return self._valid_lower_bound

    def try_solution(self, coef: Floats, intercept: float) -> float:
        previous = self.incumbent
        objective = super().try_solution(coef, intercept)
        if self.incumbent is not previous and objective < self._parent.objective:
            try_on_features(self._parent, self._features, self.incumbent)
        return objective

    def update_lower_bound(self, lower_bound: float) -> None:
        """A checkpoint's `lower_bound` may exceed a later `objective_limit`, which is no fault."""
        super().update_lower_bound(min(lower_bound, self.objective_limit))

    def report_progress(self, phase: str) -> None:
        self._parent.node_count = self._initial_node_count + self.node_count
        self._parent.report_progress("heuristic" if phase == "heuristic" else "tree")
