"""A task of the search and its result, for any kind of cell, on a thread or a cluster."""

from typing import NamedTuple

import numpy as np

from rampmip.arrays import Bytes, Floats, Ints
from rampmip.tree.nodes.open_nodes import OpenNodes
from rampmip.tree.nodes.task_state import TaskState
from rampmip.tree.proof.buffer import get_written_bytes
from rampmip.tree.tasks.output import OutputBuffers, get_written_nodes
from rampmip.tree.tasks.root_reductions import NO_REDUCTIONS, RootReductions


class SearchParameters(NamedTuple):
    """The search's settings and bounds when a task is created."""

    incumbent_objective: float
    cutoff: float
    gap: float  # a new incumbent lowers the cutoff to this fraction below its objective,
    absolute_gap: float  # or by this amount if that is larger
    branches_on_rows: bool
    keeps_solved_nodes: bool = False
    reductions: RootReductions = NO_REDUCTIONS
    frame_records: bytes = b""  # under the zero-one loss, those of the results in this tree


class Task(NamedTuple):
    open_nodes: OpenNodes  # the input nodes, searched in order until a limit is reached
    parameters: SearchParameters
    work_limit: float
    subtree_work_limit: float  # per input node; its remaining subtree is returned open
    node_limit: int = 2**62
    write_proof: bool = False


class TaskResult(NamedTuple):
    ends: Ints  # per input node searched: where its part of `open_nodes` and of `proof` ends
    open_nodes: OpenNodes
    proof: Bytes
    node_count: int
    work: float
    incumbent_objective: float
    incumbent_point: Floats  # valid only if the task lowered `incumbent_objective`
    cutoff: float
    unresolved_lower_bound: float  # minimum over nodes left below cutoff by rounding error
    frame_records: bytes = b""  # of the frames in `proof`

    @property
    def searched_count(self) -> int:
        """The number of input nodes searched."""
        return len(self.ends)


def start_task(state: TaskState, parameters: SearchParameters) -> None:
    """Copy `parameters` to the kernels' `state`. Its counters continue."""
    state.objective_limit = state.incumbent_objective = parameters.incumbent_objective
    state.cutoff, state.unresolved_lower_bound = parameters.cutoff, np.inf
    state.gap, state.absolute_gap = parameters.gap, parameters.absolute_gap
    state.branches_on_rows = parameters.branches_on_rows
    state.keeps_solved_nodes = parameters.keeps_solved_nodes


def create_task_result(
    state: TaskState,
    output: OutputBuffers,
    searched_count: int,
    node_count: int,
    work: float,
    point: Floats,
) -> TaskResult:
    """Return the result in `state` and `output` of a task that searched `searched_count` input
    nodes with `node_count` nodes and `work`, and whose incumbent is `point`."""
    return TaskResult(
        ends=output.ends[:searched_count],
        open_nodes=get_written_nodes(output),
        proof=get_written_bytes(output.proof).copy(),
        node_count=int(node_count),
        work=float(work),
        incumbent_objective=float(state.incumbent_objective),
        incumbent_point=point,
        cutoff=float(state.cutoff),
        unresolved_lower_bound=float(state.unresolved_lower_bound),
    )
