"""A short search on some features, which prunes most supports for a fraction of the cost of a
full solve: it has no heuristic, no rounds and no restarts."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from rampmip.certificate.writer import compress_block, describe_root, split_into_blocks
from rampmip.model.presolve import PresolvedProblem, presolve
from rampmip.model.problem import Predictor, Problem
from rampmip.tree.nodes.open_nodes import OpenNodes, create_root_node
from rampmip.tree.tasks.output import PROOF_END
from rampmip.tree.tasks.strategy import Strategy, list_strategies, select_root
from rampmip.tree.tasks.task import SearchParameters, Task, TaskResult
from rampmip.tree.tasks.worker import Worker

PRESOLVING_OVERHEAD, PRESOLVING_CELL_WORK = 2e6, 50.0  # the work of one search besides its nodes


class Limits(NamedTuple):
    """Of one search."""

    parameters: SearchParameters
    work_limit: float
    node_limit: int
    write_proof: bool = False

    def create_task(self, nodes: OpenNodes) -> Task:
        return Task(nodes, self.parameters, self.work_limit, *self[1:])


class Proof(NamedTuple):
    """A tree, as a certificate stores it."""

    header: dict[str, Any]  # its coordinates and root
    blocks: bytes


class Screening(NamedTuple):
    """The outcome of one search."""

    lower_bound: float  # 0 unless the search finished
    node_count: int
    work: float
    predictor: Predictor | None  # on the features searched, if it seems to beat the incumbent
    proof: Proof | None  # if one was requested, and the search finished


def get_final_bound(result: TaskResult, input_count: int) -> float:
    """Return the bound that `result` proves for its `input_count` nodes; 0 if any is left open."""
    if not 0 < result.searched_count == input_count or len(result.open_nodes.bounds):
        return 0.0
    return min(result.cutoff, result.unresolved_lower_bound)


def create_proof(
    presolved: PresolvedProblem, root: OpenNodes, chunks: Iterable[memoryview]
) -> Proof:
    """Return the tree in `chunks`, for the coordinates of `presolved` and the box `root`."""
    lower, upper = root.corners
    blocks = map(compress_block, split_into_blocks(chunks))
    return Proof(describe_root(presolved, (lower[0], upper[0])), b"".join(blocks))


def splice_subtrees(parent: TaskResult, children: TaskResult) -> Iterator[memoryview]:
    """Yield the proof of `parent`, with the leaves of its open nodes replaced by `children`."""
    offset = child_offset = 0
    for (start, end), child_end in zip(
        parent.open_nodes.leaves, children.ends[:, PROOF_END], strict=True
    ):
        yield parent.proof[offset:start].data
        yield children.proof[child_offset:child_end].data
        offset, child_offset = (end if child_end > child_offset else start), child_end
    yield parent.proof[offset:].data


def screen_problem(problem: Problem, limits: Limits) -> Screening:
    """Search `problem` within `limits`, with its own coordinates and strategy."""
    objective = limits.parameters.incumbent_objective
    presolved = presolve(problem, objective)
    presolved = presolved.change_axes(presolved.compute_principal_axes())
    strategy = list_strategies(presolved, objective)[0]
    parameters = limits.parameters._replace(branches_on_rows=strategy is Strategy.ROWS)
    limits = limits._replace(parameters=parameters)
    worker, root_box = Worker(presolved), create_root_node(presolved)
    nodes = select_root(presolved, strategy, root_box)
    result = worker.run_task(limits.create_task(nodes))
    node_count, work = result.node_count, result.work
    chunks: Iterable[memoryview] = [result.proof.data]
    if strategy is Strategy.VERTICES:  # the root has only opened its facets
        parent, nodes = result, result.open_nodes
        limits = limits._replace(node_limit=limits.node_limit - node_count)
        result = worker.run_task(limits.create_task(nodes))
        node_count, work = node_count + result.node_count, work + result.work
        chunks = splice_subtrees(parent, result)
    bound = get_final_bound(result, len(nodes.bounds))
    has_improved = result.incumbent_objective < objective
    return Screening(
        lower_bound=bound,
        node_count=node_count,
        work=work + PRESOLVING_OVERHEAD + PRESOLVING_CELL_WORK * problem.X.size,
        predictor=presolved.to_predictor(result.incumbent_point) if has_improved else None,
        proof=create_proof(presolved, root_box, chunks) if limits.write_proof and bound else None,
    )
