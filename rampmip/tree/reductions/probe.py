"""One probe: proving that no point below the cutoff has a row's margin below some level.

The root is solved with the row capped below a trial level. The dual bound is affine in the level,
so the same multipliers give the level at which it reaches the cutoff. With a `subtree_gap`, the
level is higher: the bound falls short by that much, and row branching closes the gap.
"""

from typing import NamedTuple

import numpy as np

from rampmip.arrays import Floats, Ints
from rampmip.compiled.jit import entry, inline
from rampmip.compiled.records import Record
from rampmip.convex.basis import reset_basis
from rampmip.convex.dense import copy_array
from rampmip.convex.program import (
    ACTIVITY,
    ORIGINAL_INDEX,
    POINT,
    PROBED_LOWER_BOUND,
    SUBGRADIENT,
    Program,
)
from rampmip.convex.regulariser import is_penalised
from rampmip.tree.bounds.node_solver import solve_node
from rampmip.tree.nodes.branching import select_branching
from rampmip.tree.nodes.decisions import CAP_ROW, UNCAP_ROW
from rampmip.tree.nodes.open_nodes import OpenNodes
from rampmip.tree.nodes.shared_rows import SharedRows
from rampmip.tree.nodes.workspace import INFEASIBLE, Workspace
from rampmip.tree.proof.box_leaf import encode_leaf
from rampmip.tree.proof.buffer import ProofBuffer, can_hold_leaves, is_enabled
from rampmip.tree.proof.encoder import encode_branching, encode_objective_limit, encode_probe
from rampmip.tree.tasks.stack import NodeStack, enter_child, enter_open_node, pop_node, push_node

# As fractions of the distance from a lower bound to the target: the least step to a trial level,
# and the least gain that is worth a proof.
MIN_STEP_FRACTION, MIN_GAIN_FRACTION = 0.03, 0.01
SMOOTHING = 0.3  # the weight of the last probe in `ProbeState.step_fraction`


class ProbeState(Record):
    max_usable_bound: float  # the highest probed bound that a node may assume
    target: float = 0.0  # no higher level is tried
    subtree_gap: float = 0.0
    subtree_work_limit: float = 0.0
    stop_node_count: int = 0
    step_fraction: float = 0.5  # the mean gain of recent probes; it places the next trial level
    root_bound: float = 0.0


class ProbeWorkspace(NamedTuple):
    """One thread's memory for probing. The arrays have an entry per data row."""

    program: Program
    workspace: Workspace
    stack: NodeStack
    shared: SharedRows
    root: OpenNodes
    proof: ProofBuffer
    state: ProbeState
    probed_bounds: Floats
    root_lower_bounds: Floats  # of the margins' ranges at the root
    min_margins: Floats  # over this round's minimisers below the cutoff; no higher level is tried
    minimisers: Floats  # of each row's last probe, as a warm start


@inline
def _solve_trial(memory: ProbeWorkspace, row: int, level: float) -> float:
    """Return the bound of the root with the margin of `row` below `level`."""
    program, workspace = memory.program, memory.workspace
    original_index = program.state.first_data_row + row
    enter_open_node(program, workspace, memory.shared, memory.proof, memory.root, 0)
    copy_array(memory.minimisers[row], program.vectors[POINT])
    reset_basis(program.basis)
    enter_child(program, workspace, CAP_ROW, original_index, 0.0)
    workspace.node.probed_row, workspace.node.probe_level = original_index, level
    bound = solve_node(program, workspace, memory.proof, True)
    copy_array(program.vectors[POINT], memory.minimisers[row])
    return bound


@inline
def _extrapolate_level(program: Program, workspace: Workspace, surplus: float) -> float:
    """Return the level at which the trial's multipliers give a bound that is lower by `surplus`.
    If that bound does not depend on the level, return infinity with the sign of `surplus`."""
    node = workspace.node
    index = workspace.row_indices[node.probed_row]
    multiplier = program.rows[SUBGRADIENT, index]
    if index >= program.state.active_row_count or not multiplier > 0.0:
        return np.inf if surplus >= 0.0 else -np.inf
    return float(node.probe_level + (surplus - 1e-9 * abs(surplus)) / multiplier)


@inline
def _update_min_margins(program: Program, min_margins: Floats) -> None:
    first = program.state.first_data_row
    for i in range(first, program.state.active_row_count):
        row = int(program.rows[ORIGINAL_INDEX, i]) - first
        min_margins[row] = min(min_margins[row], program.rows[ACTIVITY, i])


@inline
def _encode_pruned_node(memory: ProbeWorkspace, bound: float) -> None:
    """Claim only the cutoff, so that the leaf relies on no slack above it."""
    if is_enabled(memory.proof):
        claimed_bound = bound if bound >= INFEASIBLE else memory.workspace.task.cutoff
        encode_leaf(memory.proof, memory.program, memory.workspace, claimed_bound)


@inline
def _prune_subtree(memory: ProbeWorkspace) -> bool:
    """Branch on rows below the current node, and return whether every leaf reached the cutoff
    within the limits. The box is never split: the checker forgets the probed row's earlier bound,
    so it could not confirm that a smaller box contradicts it."""
    program, workspace, stack, proof = memory.program, memory.workspace, memory.stack, memory.proof
    task, depth = workspace.task, 0
    stop_work = program.state.work + memory.state.subtree_work_limit
    while True:
        bound = solve_node(program, workspace, proof, False)
        if bound >= task.cutoff:
            _encode_pruned_node(memory, bound)
            if depth == 0:
                return True
            depth -= 1
            pop_node(program, workspace, stack, depth)
            continue
        branching = select_branching(program, workspace)
        if (
            branching[0] != UNCAP_ROW
            or depth == len(stack.frames)
            or program.state.work >= stop_work
            or task.node_count + 2 > memory.state.stop_node_count
            or not can_hold_leaves(proof, depth + 3)
        ):
            return False
        task.node_count += 2
        encode_branching(proof, branching, program.state.first_data_row)
        push_node(program, workspace, stack, depth, branching)
        depth += 1


@inline
def _assume_probed_bound(memory: ProbeWorkspace, row: int) -> None:
    index = memory.workspace.row_indices[memory.program.state.first_data_row + row]
    bound = min(memory.probed_bounds[row], memory.state.max_usable_bound)
    memory.program.rows[PROBED_LOWER_BOUND, index] = bound


@inline
def _probe_row(memory: ProbeWorkspace, row: int) -> None:
    program, workspace, proof, state = memory.program, memory.workspace, memory.proof, memory.state
    lower = max(memory.probed_bounds[row], memory.root_lower_bounds[row])
    distance, max_level = state.target - lower, min(state.target, memory.min_margins[row])
    min_level = min(state.target, lower + MIN_STEP_FRACTION * max(distance, 1.0))
    if distance <= 0.0 or memory.min_margins[row] <= min_level:
        return
    trial_level = max(min_level, lower + state.step_fraction * (max_level - lower))
    bound, level = _solve_trial(memory, row, trial_level), state.target
    surplus = bound - workspace.task.cutoff + state.subtree_gap
    if bound < INFEASIBLE:
        level = min(level, _extrapolate_level(program, workspace, surplus))
    if surplus < 0.0:
        _update_min_margins(program, memory.min_margins)
    gain = min(1.0, max(0.0, (level - lower) / (max_level - lower)))
    state.step_fraction += SMOOTHING * (gain - state.step_fraction)
    if not level >= lower + MIN_GAIN_FRACTION * distance:
        return
    proof_length = proof.state.length
    encode_probe(proof, row, min(level, state.max_usable_bound))
    if is_penalised(program.regulariser):
        encode_objective_limit(proof, workspace.task.objective_limit)
    workspace.node.probe_level = level
    if state.subtree_gap == 0.0:
        _encode_pruned_node(memory, bound)
    elif not _prune_subtree(memory):
        proof.state.length = proof_length
        return
    memory.probed_bounds[row] = level
    _assume_probed_bound(memory, row)


@entry
def probe_batch(memory: ProbeWorkspace, rows: Ints, work_limit: float) -> int:
    """Probe `rows` in order until `work_limit` is spent or the proof buffer is full, and return
    their number. With no `rows`, solve the root and write `root_bound`.

    One entry does both, since each entry compiles the node solver again.
    """
    program, workspace, proof = memory.program, memory.workspace, memory.proof
    proof.state.length, stop_work = 0, program.state.work + work_limit
    for row in range(len(memory.probed_bounds)):
        _assume_probed_bound(memory, row)
    if len(rows) == 0:
        enter_open_node(program, workspace, memory.shared, proof, memory.root, 0)
        memory.state.root_bound = solve_node(program, workspace, proof, True)
    for k in range(len(rows)):
        _probe_row(memory, rows[k])
        if program.state.work >= stop_work or not can_hold_leaves(proof, 2):
            return k + 1
    return len(rows)
