"""The parameters, cutoff and counters of the running task, for any kind of cell."""

import numpy as np

from rampmip.arrays import Floats
from rampmip.compiled.jit import inline
from rampmip.compiled.records import Record
from rampmip.convex.dense import copy_array


class TaskState(Record):
    branches_on_rows: bool = False  # even where spatial branching is possible
    keeps_solved_nodes: bool = False  # if so they stay open, and the cutoff is constant
    objective_limit: float = np.inf  # the incumbent's objective when the task started
    incumbent_objective: float = np.inf
    cutoff: float = np.inf  # a node whose bound is at least this is pruned
    gap: float = 0.0
    absolute_gap: float = 0.0
    unresolved_lower_bound: float = np.inf  # minimum over nodes left below cutoff by rounding error
    numerical_recovery_work: float = 0.0  # on nodes branched only because of rounding error
    node_count: int = 0  # over all tasks, like numerical_recovery_work


@inline
def update_cutoff(task: TaskState, objective: float) -> None:
    """Record the `objective` of a new incumbent, and lower the cutoff."""
    task.incumbent_objective = objective
    if not task.keeps_solved_nodes:
        tolerance = max(task.gap * objective, task.absolute_gap)
        task.cutoff = min(task.cutoff, objective - tolerance)


@inline
def update_incumbent(task: TaskState, incumbent: Floats, z: Floats, objective: float) -> None:
    """If `objective` is an improvement, copy the feasible point `z` to `incumbent` (both padded),
    and lower the cutoff."""
    if objective < task.incumbent_objective:
        copy_array(z, incumbent)
        update_cutoff(task, objective)
