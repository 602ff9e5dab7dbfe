"""`rampmip bench`: compare heuristics with proved optima and with the standard methods."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from rampmip.bench.library import LIBRARY_DIRECTORY, MANIFEST, Instance, read_manifest
from rampmip.bench.scoring import BoundViolation
from rampmip.cli.exit_codes import INTERRUPTED, REJECTED
from rampmip.cli.options import add_option, list_given_parameters
from rampmip.cli.problem_options import PROBLEM_FLAGS, load_problem, problem_flags
from rampmip.cli.value_lists import add_value_list_flags, parse_value_list
from rampmip.heuristics import BASELINES
lazy from rampmip.bench import tables
lazy from rampmip.bench.coefficients import is_coefficient_table
lazy from rampmip.bench.harness import benchmark
lazy from rampmip.bench.problem_options import describe_options
lazy from rampmip.bench.report import PAGE, require_inputs_untouched
lazy from rampmip.bench.results import Benchmark
lazy from rampmip.solver.paths import format_values

# The flags that are keywords of `benchmark`.
HARNESS_FLAGS = (
    *("seeds", "time_limit", "warm_up_limit", "proof_limit", "tolerance", "folds", "reference"),
    *("certificates", "jobs", "cluster", "output", "resume"),
)


class _BenchCommand(click.Command):
    """Lets --data take all the files of a shell glob. A table of coefficients ends them."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        expanded: list[str] = []
        for argument in args:
            follows_data = expanded[-2:-1] == ["--data"] or "".join(expanded[-1:]).startswith(
                "--data="
            )
            is_file = follows_data and argument not in BASELINES and Path(argument).is_file()
            if is_file and not is_coefficient_table(argument):
                expanded.append("--data")
            expanded.append(argument)
        return super().parse_args(ctx, expanded)


def _create_option(name: str, default: Any, metavar: str, text: str) -> Any:
    return add_option(name, default=default, show_default=True, metavar=metavar, help=text)


def _list_library(context: click.Context, _: click.Parameter, is_given: bool) -> None:
    if not is_given:
        return
    for entry in read_manifest():
        interval = f"{float(entry['lower_bound']):<10.6g} {float(entry['upper_bound']):<10.6g}"
        click.echo(f"{entry['name']:<36} {interval} {entry['suite']}".rstrip())
    click.echo(f"Files and options: {LIBRARY_DIRECTORY / MANIFEST}", err=True)
    context.exit()


def _refuse_problem_flags() -> None:
    names = {"radii", "Cs", "feature_counts", *(flag.name for flag in PROBLEM_FLAGS)}
    for flag in list_given_parameters():
        if flag.name in names:
            raise click.UsageError(f"{flag.opts[0]} needs --data; library instances are fixed")


def _load_instances(paths: Sequence[str], flags: Mapping[str, Any]) -> Iterator[Instance]:
    """Yield an instance for each file and value. Files with equal stems are named by path."""
    stem_counts = Counter(Path(path).stem for path in set(paths))
    value_list = parse_value_list(flags)
    for path in paths:
        name = Path(path).stem if stem_counts[Path(path).stem] == 1 else path
        if value_list is None:
            yield Instance(name, load_problem(path, flags))
            continue
        parameter, values = value_list
        problem = load_problem(path, {**flags, parameter: min(values)})
        symbol = "K" if parameter == "max_features" else parameter[0]
        for value, label in format_values(values).items():
            yield Instance(f"{name}-{symbol}{label}", problem.replace(**{parameter: value}))


def _print_results(results: Benchmark) -> None:
    click.echo(describe_options(results.by_instance))
    click.echo(tables.create_summary_table(results).to_string(index=False))
    for method, outcome, count, instance, message in tables.create_failure_table(results).values:
        click.echo(f"{method}: {count} {outcome}, first on {instance}: {message}")


@click.command("bench", cls=_BenchCommand)
@click.argument("methods", nargs=-1)
@add_option(
    "--instances",
    "selections",
    multiple=True,
    metavar="NAME",
    help="From the library: quick, all, or a pattern such as 'heart-*'.  [default: quick]",
)
@add_option("--data", multiple=True, metavar="FILE...", help="Your own data files.")
@add_value_list_flags
@add_option("--baselines/--no-baselines", default=True, help="Whether to add every baseline.")
@_create_option("--output", "benchmark", "DIR", "For the records and the report.")
@add_option("--resume", is_flag=True, help="Reuse the recorded runs of your unchanged code.")
@_create_option("--seeds", 3, "N", "Runs of each method on each instance.")
@_create_option("--time-limit", 10.0, "S", "Seconds for each run.")
@_create_option("--warm-up-limit", 10.0, "S", "Seconds for a method's untimed first call.")
@_create_option("--proof-limit", 60.0, "S", "Seconds to prove each optimum.")
@_create_option("--tolerance", 1e-5, "G", "The largest gap that is a hit.")
@add_option("--folds", type=int, metavar="K", help="Also measure the cross-validated error.")
@add_option("--reference", metavar="METHOD", help="For wins and losses.  [default: the first]")
@add_option("--certificates", metavar="DIR", help="Keep a certificate for each optimum here.")
@_create_option("--jobs", 1, "N", "Runs at a time.")
@add_option("--scheduler", "cluster", metavar="ADDRESS", help="Run on this Dask scheduler.")
@add_option(
    "--list",
    is_flag=True,
    expose_value=False,
    callback=_list_library,
    help="Show the library's instances and their proved bounds.",
)
@problem_flags
@click.pass_context
def command(
    context: click.Context,
    /,
    methods: tuple[str, ...],
    selections: tuple[str, ...],
    data: tuple[str, ...],
    baselines: bool,
    **flags: Any,
) -> None:
    """Benchmark heuristics against proved optima, and write a report.

    Each of METHODS is module:function, file.py:function, a CSV file of coefficients, the name of
    a baseline, or exact. --radii, --Cs and the flags from --target on describe the --data files.
    """
    if not data:
        _refuse_problem_flags()
    require_inputs_untouched([*data, *methods], flags["output"])
    instances = [*_load_instances(data, flags), *selections]
    try:
        results = benchmark(
            methods,
            instances or "quick",
            baselines=BASELINES if baselines else (),
            progress=True,
            **{name: flags[name] for name in HARNESS_FLAGS},
        )
    except BoundViolation as violation:
        click.echo(f"rampmip: BOUND VIOLATED: {violation}", err=True)
        context.exit(REJECTED)
    except KeyboardInterrupt:
        click.echo("rampmip: interrupted; add --resume to continue", err=True)
        context.exit(INTERRUPTED)
    _print_results(results)
    click.echo(f"Report: {Path(flags['output'], PAGE)}")
