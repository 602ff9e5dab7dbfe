"""Running the tasks of an estimate, whose nodes and proofs are discarded."""

from rampmip.model.state import SolveState
from rampmip.tree.search.executor import Executor
from rampmip.tree.tasks.task import Task, TaskResult


def run_sample_task(run: SolveState, executor: Executor, task: Task) -> TaskResult | None:
    """Run `task` on `executor`, and charge it to `run`. Return None once `run` has to stop."""
    if run.get_stop_status():
        return None
    nodes, work = int(min(task.node_limit, run.nodes_left)), min(task.work_limit, run.work_left)
    (result,) = executor.run_tasks([task._replace(node_limit=nodes, work_limit=work)])
    if result is not None:
        run.node_count += result.node_count
        run.work += result.work
        run.report_progress("tree")
    return None if run.get_stop_status() else result  # a limit may have truncated the task
