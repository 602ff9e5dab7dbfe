"""A solve from end to end: presolve, find an incumbent, run an engine, score the result again."""

import operator
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, Unpack

import numpy as np

from rampmip.errors import InputError
from rampmip.heuristics.incumbent import IncumbentSearch, try_class_means
from rampmip.model import validation
from rampmip.model.minimum_margin import impose_minimum_margin
from rampmip.model.options import Options, SolveKeywords
from rampmip.model.output_paths import check_outputs, lock_checkpoint
from rampmip.model.presolve import presolve
from rampmip.model.problem import Predictor, Problem
from rampmip.model.result import Result
from rampmip.model.signed_rows import create_signed_rows
from rampmip.model.state import SolveState
from rampmip.model.subproblem import SubproblemState
from rampmip.solver.warmup import compile_kernels
from rampmip.tree.search.checkpoint import Checkpoint, CheckpointFile
from rampmip.tree.search.engine import TreeEngine
lazy from rampmip.heuristics.widest_margin import widen_margin
lazy from rampmip.heuristics.zero_one import ZeroOneIncumbents
lazy from rampmip.mip.engine import run_mip
lazy from rampmip.supports.checkpoint import SupportCheckpointFile
lazy from rampmip.supports.engine import SupportEngine
lazy from rampmip.tree.search.cluster import connect_to_cluster
lazy from rampmip.tree.search.zero_one_engine import ZeroOneEngine


def validate_start(problem: Problem, start: Any) -> Predictor:
    """Return the option `start` as a predictor, with no intercept if `problem` has none."""
    if not isinstance(start, tuple | list) or len(start) != 2:
        raise InputError("start must be a pair: the coefficients and the intercept")
    coef, intercept = (validation.to_float_array("start", part) for part in start)
    if coef.shape != (len(problem.features),) or intercept.size != 1:
        raise InputError(f"start must have {len(problem.features)} coefficients and one intercept")
    return Predictor(coef, intercept.item() if problem.fit_intercept else 0.0)


def _open_checkpoint(problem: Problem, options: Options) -> tuple[Any, Any]:
    """Return the checkpoint's file and the search to resume from it. Either may be None."""
    if options.checkpoint is None:
        return None, None
    file_type = CheckpointFile if problem.feature_budget is None else SupportCheckpointFile
    file = file_type(options.checkpoint, problem)
    checkpoint = file.load_checkpoint()
    if checkpoint and options.gap < checkpoint.gap:
        raise InputError(
            f"gap={options.gap:g} is below gap={checkpoint.gap:g} of checkpoint {file.path}; "
            f"pass gap >= {checkpoint.gap:g}"
        )
    if checkpoint and options.certificate is not None and checkpoint.log_state is None:
        raise InputError(
            f"{file.path} has no proof of the work so far: it was saved without a certificate, "
            f"or the directory {file.proof_directory} is missing"
        )
    return file, checkpoint


def solve(problem: Problem, **keywords: Unpack[SolveKeywords]) -> Result:
    """Minimise the objective of `problem`, and prove a lower bound.

    Args:
        problem: The data, loss and regulariser.
        engine: "auto" or "tree" for branch and bound, or "mip" for HiGHS.
        gap: The relative gap within which a predictor is optimal.
        threads: The number of threads; by default one per core.
        time_limit: In seconds.
        node_limit: The maximum number of nodes.
        work_limit: A deterministic limit, whose unit is about a second of one core.
        memory_limit: Megabytes for the open nodes.
        tree_bounds: Whether the mip engine may tighten its model with a tree search.
        start: A pair (coef, intercept) to try first.
        certificate: The file in which to write a proof for `verify`.
        checkpoint: The file in which to save the search, and from which to resume it.
        checkpoint_interval: Seconds between saves.
        cluster: A Dask client, cluster object or scheduler address to search on.
        progress: Called with each `Progress` record.

    Returns:
        The best predictor and bound, also after a limit or a signal.

    Raises:
        InputError: For an invalid option, or a file that cannot be used.
    """
    if not isinstance(problem, Problem):
        raise InputError(f"solve takes a rampmip.Problem, not {type(problem).__name__}")
    options = Options(**keywords)
    check_outputs([options.certificate], checkpoint=options.checkpoint)
    if problem.feature_budget is not None and options.cluster is not None:
        raise InputError("max_features cannot be searched on a cluster; use threads")
    with ExitStack() as resources:
        if options.checkpoint is not None:
            resources.enter_context(lock_checkpoint(options.checkpoint))
        (file, resumed), client = _open_checkpoint(problem, options), None
        if options.cluster is not None:
            client = resources.enter_context(connect_to_cluster(options.cluster))
        # The import and the compilation precede the run, whose clock starts at its creation.
        mip_engine = run_mip if options.engine == "mip" else None
        compile_kernels(problem, options)

        run = SolveState(problem, options)
        with run.catch_signals():
            if options.start is not None:
                run.try_solution(*validate_start(problem, options.start))
            if problem.feature_budget is None or mip_engine:
                _run_phases(run, file, resumed, mip_engine, client)
            else:
                SupportEngine(run, _solve_subproblem, file, resumed).solve()
                if problem.loss_function.is_scale_free:
                    widen_margin(run)
            return run.create_result("mip" if mip_engine else "tree")


def _solve_subproblem(run: SolveState) -> None:
    _run_phases(run, *_open_checkpoint(run.problem, run.options))


def _run_zero_one_mip(run: SolveState, mip_engine: Callable[..., object]) -> None:
    """The model has a minimum margin, so its predictors count and its bound does not."""
    features, problem = np.arange(len(run.problem.features)), impose_minimum_margin(run.problem)
    if rows := run.call_interruptibly(lambda: create_signed_rows(run.problem)):
        run.update_lower_bound(rows.constant)
    with SubproblemState(run, features, problem=problem) as state:
        _run_phases(state, None, None, mip_engine)
    widen_margin(run)


def _run_phases(
    run: SolveState,
    file: CheckpointFile | None,
    resumed: Checkpoint | None,
    mip_engine: Callable[..., object] | None = None,
    client: Any = None,
) -> None:
    problem, options = run.problem, run.options
    if resumed is not None:
        run.try_solution(*resumed.incumbent)
        run.update_lower_bound(resumed.lower_bound)
    elif run.is_large:
        try_class_means(run)

    # Neither a checkpoint nor a certificate can be written without these steps.
    has_outputs = file is not None or options.certificate is not None
    call_step: Callable[..., Any] = operator.call if has_outputs else run.call_interruptibly
    if problem.loss_function.is_scale_free:
        if mip_engine is not None:
            _run_zero_one_mip(run, mip_engine)
        elif incumbents := call_step(lambda: ZeroOneIncumbents(run)):
            incumbents.run_initial_descents()
            run.apply_objective_limit()
            if engine := call_step(lambda: ZeroOneEngine(run, incumbents, file, resumed)):
                engine.solve(client)
        return
    centre = resumed.centre if resumed else None
    if (presolved := call_step(lambda: presolve(problem, run.objective, centre))) is None:
        return
    if file is not None and resumed is not None:
        file.require_valid_rows(resumed, presolved)
    if (incumbents := call_step(lambda: IncumbentSearch(run, presolved))) is None:
        return
    incumbents.run_initial_descents()
    run.apply_objective_limit()
    restricted = presolved.restrict_to_objective(run.objective)
    if mip_engine is not None:
        mip_engine(run, restricted, incumbents)
    elif engine := call_step(lambda: TreeEngine(run, restricted, incumbents, file, resumed)):
        engine.solve(client)
