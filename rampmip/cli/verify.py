"""`rampmip verify`."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click
lazy from rich.console import Console
lazy from rich.progress import Progress

import rampmip
from rampmip.cli import problem_options
from rampmip.cli.exit_codes import REJECTED
from rampmip.cli.formatting import format_interval, format_rounded_up, format_section, print_lines
from rampmip.cli.options import add_option
from rampmip.cli.source_report import describe_omissions, describe_scaling
from rampmip.model.problem import Problem
from rampmip.model.tolerances import DEFAULT_GAP
lazy from rampmip.verification.verifier import Verification

LAYOUT_KEYS = ("file_format", "sheet", "encoding", "header", "separator", "decimal")
JSON_KEYS = ("valid", "lower_bound", "objective", "gap", "claim", "reason")


@contextmanager
def _show_progress_bar(quiet: bool) -> Iterator[Callable[[float], object]]:
    """Yield a callback for the completed fraction."""
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=quiet or not console.is_terminal) as bar:
        task = bar.add_task("checking", total=1.0)
        yield lambda fraction: bar.update(task, completed=fraction)


def _describe_data(problem: Problem, file: str) -> list[str]:
    """Which of the file's numbers the claim is about: the certificate says how to read them."""
    source = problem.source or {}
    table, (negative, positive) = source["table"], problem.classes
    options = source | {"sheet": table["sheet"]}
    layout = [f"{key} {options[key]!r}" for key in LAYOUT_KEYS if options[key] is not None]
    target = "the last column, " if source["target"] is None else "column "
    weights = "1" if table["weight"] is None else f"column {table['weight']!r}"
    return [
        f"the numbers of {file}{describe_scaling(problem)}",
        *[f"read with {', '.join(layout)}"] * bool(layout),
        f"x: {', '.join(problem.features)}",
        *[f"one-hot: {', '.join(map(repr, source['categories']))}"] * bool(source["categories"]),
        f"y: {target}{table['target']!r}, with {negative!r} as -1 and {positive!r} as +1",
        f"c: {weights}" + ", with balanced classes" * bool(source["class_weight"]),
        *(f"left out: {line}" if line[0] != " " else line for line in describe_omissions(source)),
    ]


def _describe_verdict(result: Verification) -> list[str]:
    if result.lower_bound is None or result.objective is None or result.gap is None:
        return format_section("Status", [f"rejected: {result.reason}"])
    status = "verified exactly"
    if result.gap > DEFAULT_GAP:
        status = "the interval is verified exactly; it does not prove that the predictor is optimal"
    interval = format_interval(result.lower_bound, result.objective)
    optimum = f"in {interval}, gap {format_rounded_up(100 * result.gap, 3)}%"
    return format_section("Status", [status]) + format_section("Optimum", [optimum])


@click.command("verify")
@click.argument("certificate")
@click.argument("file")
@add_option("--threads", type=int, metavar="N", help="Threads to use.  [default: all cores]")
@problem_options.printing_flags
def command(certificate: str, file: str, threads: int | None, as_json: bool, quiet: bool) -> None:
    """Check in exact arithmetic that CERTIFICATE proves its claim about FILE.

    The exit code is 0 if it does, 4 if it is rejected and 2 for bad input.
    """
    with _show_progress_bar(quiet) as progress:
        result = rampmip.verify(certificate, file, threads=threads, progress=progress)
    data = _describe_data(result.problem, file) if result.problem else []
    if as_json:
        click.echo(json.dumps({key: getattr(result, key) for key in JSON_KEYS} | {"data": data}))
    else:
        print_lines(_describe_verdict(result))
        print_lines(format_section("Data", data) + format_section("Claim", result.claim))
    sys.exit(0 if result.valid else REJECTED)
