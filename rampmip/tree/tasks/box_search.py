"""Depth-first search below one box, under a work limit."""

from typing import NamedTuple

import numpy as np

from rampmip.compiled.jit import inline, kernel
from rampmip.convex.program import Program
from rampmip.convex.regulariser import is_penalised
from rampmip.tree.bounds.group_bound import Groups, compute_group_bound
from rampmip.tree.bounds.large_node import solve_large_node
from rampmip.tree.bounds.node_solver import solve_node
from rampmip.tree.nodes.branching import select_branching
from rampmip.tree.nodes.decisions import NO_BRANCHING, NO_DECISION, Branching
from rampmip.tree.nodes.open_nodes import OpenNodes
from rampmip.tree.nodes.shared_rows import SharedRows
from rampmip.tree.nodes.workspace import Workspace
from rampmip.tree.proof.box_leaf import encode_leaf
from rampmip.tree.proof.buffer import ProofBuffer, is_enabled
from rampmip.tree.proof.encoder import encode_branching, encode_group_leaf, encode_objective_limit
from rampmip.tree.tasks.output import (
    OutputBuffers,
    append_open_node,
    has_budget,
)
from rampmip.tree.tasks.stack import (
    NodeStack,
    enter_open_node,
    pop_node,
    push_node,
    write_open_node,
)


class BoxSearch(NamedTuple):
    """One thread's memory for searching boxes."""

    program: Program
    workspace: Workspace
    stack: NodeStack
    shared: SharedRows
    groups: Groups


@inline
def _bound_node(
    program: Program,
    workspace: Workspace,
    shared: SharedRows,
    groups: Groups,
    proof: ProofBuffer,
    is_subtree_root: bool,
) -> tuple[float, Branching, bool]:
    """Return the current node's bound; its branching, or NO_DECISION to leave that to
    `select_branching`; and whether the bound is the group bound."""
    task, node = workspace.task, workspace.node
    crash_basis = is_subtree_root or not node.is_loaded
    task.node_count += 1
    group_bound, bound, branching = -np.inf, -np.inf, NO_DECISION
    if len(groups.lower_bounds):
        group_bound, branching = compute_group_bound(program.state, workspace, groups)
        if group_bound >= task.cutoff or branching[0] != NO_BRANCHING:
            return group_bound, branching, True
    if not node.is_loaded:
        bound, branching = solve_large_node(program, workspace, shared, proof)
    if node.is_loaded:
        bound = solve_node(program, workspace, proof, crash_basis)
    return max(bound, group_bound), branching, group_bound > bound


@kernel
def search_box_subtree(
    search: BoxSearch,
    nodes: OpenNodes,
    node_index: int,
    output: OutputBuffers,
    stop_work: float,
    stop_node_count: int,
) -> None:
    """Search the box at `node_index` of `nodes`. Once a limit is reached, each node on the stack
    is solved, and returned as an open node with a leaf that proves its present bound."""
    program, workspace, stack, shared, groups = search
    task, proof = workspace.task, output.proof
    enter_open_node(program, workspace, shared, proof, nodes, node_index)
    if is_penalised(program.regulariser):
        encode_objective_limit(proof, task.objective_limit)
    depth, is_subtree_root = 0, True
    while True:
        bound, branching, is_group_bound = _bound_node(
            program, workspace, shared, groups, proof, is_subtree_root
        )
        is_open = bound < task.cutoff
        has_work = is_subtree_root or program.state.work < stop_work
        can_branch = is_open and has_work and depth < len(stack.frames)
        can_branch &= has_budget(task, output, depth, stop_node_count)
        is_subtree_root = False
        if can_branch:
            if branching[0] == NO_BRANCHING:
                branching = select_branching(program, workspace)
            if branching[0] != NO_BRANCHING:
                encode_branching(proof, branching, program.state.first_data_row)
                push_node(program, workspace, stack, depth, branching)
                depth += 1
                continue
            task.unresolved_lower_bound = min(task.unresolved_lower_bound, bound)
            is_open = task.keeps_solved_nodes
        leaf_start = proof.state.length
        if is_group_bound:
            encode_group_leaf(proof)
        elif is_enabled(proof):
            encode_leaf(proof, program, workspace, bound)
        if is_open:
            index = append_open_node(output, bound, leaf_start, workspace.node.fixed_row_count)
            write_open_node(program, workspace, output.open_nodes, index)
        if depth == 0:
            return
        depth -= 1
        pop_node(program, workspace, stack, depth)
