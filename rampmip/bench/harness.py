"""A benchmark session: every method on every instance with every seed, scored and recorded."""

from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from contextlib import closing, nullcontext
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from rampmip.bench.calls import Call
from rampmip.bench.coefficients import CoefficientTable
from rampmip.bench.environment import describe_environment
from rampmip.bench.execution import run_calls
from rampmip.bench.fingerprints import assign_fingerprints, compute_package_revision
from rampmip.bench.folds import Fold, split_into_folds
from rampmip.bench.instances import collect_instances, describe_instance
from rampmip.bench.method_results import MethodResult, Outcome
from rampmip.bench.methods import Method, collect_methods
from rampmip.bench.optima import OptimumProver
from rampmip.bench.records import RecordLog, RunKey, RunRecord, SessionRecord
from rampmip.bench.results import Benchmark
from rampmip.bench.scoring import require_consistent, score_run
from rampmip.errors import InputError
from rampmip.files import PathLike, create_directory
from rampmip.heuristics import BASELINES
from rampmip.model import validation
from rampmip.model.problem import Problem
lazy from rampmip.bench.report import write_report
lazy from rampmip.tree.search.cluster import connect_to_cluster

MAX_TIME_LIMIT = 1e8  # seconds; the system's timers overflow not far beyond


def benchmark(
    methods: Any = (),
    instances: Any = "quick",
    *,
    baselines: Iterable[str] = tuple(BASELINES),
    seeds: int | Sequence[int] = 3,
    time_limit: float = 10.0,
    warm_up_limit: float = 10.0,
    proof_limit: float = 60.0,
    tolerance: float = 1e-5,
    folds: int | None = None,
    reference: str | None = None,
    certificates: PathLike | None = None,
    jobs: int = 1,
    cluster: Any = None,
    output: PathLike | None = None,
    resume: bool = False,
    report: bool = True,
    progress: bool | Callable[[RunRecord], None] = False,
) -> Benchmark:
    """Run `methods` and the `baselines` on `instances`, and score every result.

    Args:
        methods: One method, a list, or a mapping from names. A method is a callable that takes
            the problem, and optionally `seed` and `time_limit`, and returns or yields
            `(coef, intercept)`; a scikit-learn estimator; "module:function"; "exact"; or the
            path of a CSV file of coefficients.
        instances: One instance, a list, or a mapping from names. An instance is a `Problem`, an
            `Instance`, or a suite or name pattern of the library.
        baselines: The names of the built-in heuristics to add.
        seeds: The number of seeds, or the seeds.
        time_limit: Seconds for each run, on one thread.
        warm_up_limit: Seconds for a method's untimed first call.
        proof_limit: Seconds to prove each optimum; 0 solves no instance.
        tolerance: The largest gap that is a hit, and the largest difference that is a tie.
        folds: The number of cross-validation folds, or None for no cross-validation.
        reference: The name of the method to compare the others with; by default the first.
        certificates: A directory for the certificate of each instance that is solved.
        jobs: The number of concurrent runs, and of threads that prove an optimum.
        cluster: A Dask client, cluster or scheduler address, with one run per worker thread.
        output: The directory for the records and the report.
        resume: Whether to reuse the recorded runs of user code, which must be unchanged.
        report: Whether to write the report to `output`.
        progress: Whether to show a progress bar; or a callback for each new run.
    """
    time_limit = _validate_seconds("time_limit", time_limit)
    warm_up_limit = _validate_seconds("warm_up_limit", warm_up_limit)
    proof_limit = 0.0 if proof_limit == 0 else _validate_seconds("proof_limit", proof_limit)
    tolerance = validation.require_positive_number("tolerance", tolerance)
    jobs, seeds = validation.require_positive_integer("jobs", jobs), _validate_seeds(seeds)
    instances = collect_instances(instances)
    methods = collect_methods(methods, [baselines] if isinstance(baselines, str) else baselines)
    if reference is not None:
        validation.require_choice("reference", reference, [method.name for method in methods])
    for method in methods:
        if isinstance(method.source, CoefficientTable):
            method.source.require_any_instance([instance.name for instance in instances])
    splits = {each.name: _split_instance(each.name, each.problem, folds) for each in instances}
    certificate_directory = _create_certificate_directory(certificates, proof_limit)
    log = RecordLog(None if output is None else Path(output))
    log.open_for_writing()

    connection = nullcontext() if cluster is None else connect_to_cluster(cluster)
    with connection as client, _create_progress_bar(progress is True) as bar:
        revision = compute_package_revision(describe_environment(jobs, None))
        prover = OptimumProver(log, proof_limit, jobs, revision, resume, certificate_directory)
        instances = list(map(prover.tighten_interval, bar.track(instances, description="optima")))
        environment = describe_environment(jobs, client)
        resumed = log.get_records(SessionRecord) if resume else []
        session = SessionRecord(
            methods=assign_fingerprints(methods, environment, resumed),
            instances={each.name: describe_instance(each, splits[each.name]) for each in instances},
            seeds=seeds,
            time_limit=time_limit,
            tolerance=tolerance,
            environment=environment,
            reference=reference,
        )
        log.append_record(session)
        recorded_keys, all_keys = {run.key for run in log.get_records(RunRecord)}, session.keys
        keys = [key for key in all_keys if key not in recorded_keys]
        task = bar.add_task("runs", total=len(all_keys), completed=len(all_keys) - len(keys))
        problems = {each.name: each.problem for each in instances}
        runs = _execute_runs(keys, methods, problems, splits, warm_up_limit, jobs, client)
        with closing(runs):
            for run in runs:
                log.append_record(run)
                require_consistent(run, session.instances[run.instance]["lower_bound"])
                bar.advance(task)
                if callable(progress):
                    progress(run)

    results = Benchmark(session, log.get_records(RunRecord))
    if output is not None and report:
        write_report(results, output)
    return results


def _execute_runs(
    keys: Sequence[RunKey],
    methods: Sequence[Method],
    problems: Mapping[str, Problem],
    splits: Mapping[str, Sequence[Fold]],
    warm_up_limit: float,
    jobs: int,
    client: Any,
) -> Generator[RunRecord]:
    """Yield the scored runs, in the order in which they finish."""
    sources = {method.name: method.source for method in methods}
    pending, calls = [], []
    for key in keys:
        source = sources[key.method]
        fold = None if key.fold is None else splits[key.instance][key.fold]
        problem = fold.training if fold else problems[key.instance]
        if not isinstance(source, CoefficientTable):
            pending.append((key, fold))
            calls.append(Call(source, problem, key.seed, key.time_limit))
        elif fold:
            message = "a table of coefficients cannot be refitted on a fold"
            yield score_run(key, problem, MethodResult(Outcome.MISSING, message=message))
        else:
            yield score_run(key, problem, source.get_result(key.instance, key.seed, key.time_limit))
    with closing(run_calls(calls, warm_up_limit, jobs, client)) as results:
        for index, result in results:
            key, fold = pending[index]
            run = score_run(key, calls[index].problem, result)
            if fold and run.coef is not None:
                error_rate = fold.compute_test_error(run.coef, run.intercept or 0.0)
                run = replace(run, test_error_rate=error_rate)
            yield run


def _split_instance(name: str, problem: Problem, fold_count: int | None) -> list[Fold]:
    try:
        return [] if fold_count is None else split_into_folds(problem, fold_count)
    except InputError as error:
        raise InputError(f"instance {name!r}: {error}") from error


def _create_certificate_directory(directory: PathLike | None, proof_limit: float) -> Path | None:
    if directory is None:
        return None
    if not proof_limit:
        raise InputError("certificates need a proof_limit above 0")
    create_directory(directory)
    return Path(directory)


def _validate_seconds(name: str, value: Any) -> float:
    return min(validation.require_positive_number(name, value), MAX_TIME_LIMIT)


def _validate_seeds(seeds: Any) -> list[int]:
    if not isinstance(seeds, Iterable):
        return list(range(validation.require_positive_integer("seeds", seeds)))
    listed = list(dict.fromkeys(seeds))
    if not listed or not all(isinstance(seed, Integral) and int(seed) >= 0 for seed in listed):
        raise InputError(f"seeds must be a count or a list of integers >= 0, not {seeds!r}")
    return [int(seed) for seed in listed]


def _create_progress_bar(is_shown: bool) -> Progress:
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    console = Console(stderr=True)
    is_shown = is_shown and (console.is_terminal or console.is_jupyter)
    return Progress(*columns, console=console, disable=not is_shown, transient=True)
