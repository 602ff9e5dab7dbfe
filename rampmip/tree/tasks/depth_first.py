"""Depth-first search of a batch of open nodes of any kind, under a work limit."""

from rampmip.compiled.jit import entry
from rampmip.tree.nodes.open_nodes import BOUND, BOX, CELL_KIND, CELL_START, FACETS, OpenNodes
from rampmip.tree.tasks.box_search import BoxSearch, search_box_subtree
from rampmip.tree.tasks.output import OPEN_NODE_END, PROOF_END, OutputBuffers, has_capacity
from rampmip.tree.tasks.vertex_search import VertexSearch, open_facets, search_vertex_subtree


@entry
def search_depth_first(
    box_search: BoxSearch,
    vertex_search: VertexSearch,
    batch: OpenNodes,
    output: OutputBuffers,
    work_limit: float,
    subtree_work_limit: float,
    node_limit: int,
) -> int:
    """Search the nodes of `batch` in order, each for at most `subtree_work_limit`, until
    `work_limit` or `node_limit` is reached or `output` is full. Return the number searched."""
    task, state = box_search.workspace.task, box_search.program.state
    stop_work, stop_node_count = state.work + work_limit, task.node_count + node_limit
    for k in range(len(batch.node_data)):
        is_limit_reached = state.work >= stop_work or task.node_count >= stop_node_count
        if is_limit_reached or not has_capacity(output, 4):
            return k
        if batch.node_data[k, BOUND] < task.cutoff:
            kind, cell_data = batch.node_data[k, CELL_KIND], batch.node_data[k, CELL_START:]
            limits = min(stop_work, state.work + subtree_work_limit), stop_node_count
            if kind == BOX:
                search_box_subtree(box_search, batch, k, output, *limits)
            elif kind == FACETS:
                task.node_count += 1
                open_facets(vertex_search, cell_data, output)
            else:
                search_vertex_subtree(vertex_search, box_search, cell_data, output, *limits)
        output.ends[k, OPEN_NODE_END] = output.state.open_node_count
        output.ends[k, PROOF_END] = output.proof.state.length
    return len(batch.node_data)
