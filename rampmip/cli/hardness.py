"""`rampmip hardness`: the reduction from Max-2-SAT, in both directions."""

import json
import shlex
import sys
from typing import Any, NoReturn

import click

from rampmip import hardness
from rampmip.cli import problem_options
from rampmip.cli.exit_codes import BAD_INPUT, REJECTED, STOPPED_EARLY
from rampmip.cli.formatting import format_count, format_section, print_lines
from rampmip.cli.options import add_option
from rampmip.cli.progress import show_progress
from rampmip.hardness.reduction import LOSS_PER_CLAUSE, format_solve_flags, write_data
from rampmip.model.output_paths import check_outputs
from rampmip.model.regulariser import NORMS

ROUND_TRIP_FLAGS = [
    flag
    for flag in problem_options.SOLVE_FLAGS + problem_options.RECORD_FLAGS
    if flag.name != "gap"  # the round trip chooses its own
]
COUNT = click.IntRange(min=0)
norm_flag = add_option(
    "--norm", type=click.Choice(NORMS), default="l2", show_default=True, help="Of the ball."
)
size_line_flag = add_option(
    "--size-line/--no-size-line",
    default=None,
    help="Whether an edge list's first line holds the counts of vertices and edges.",
)


@click.group("hardness")
def command() -> None:
    """Run the reduction that makes the problem NP-hard."""


@command.command("reduce")
@click.argument("file")
@add_option("--output", "-o", required=True, metavar="DATA.csv", help="The data set to write.")
@norm_flag
@add_option("--graph", is_flag=True, help="FILE is an edge list; reduce its Max-Cut problem.")
@size_line_flag
@add_option("--json", "as_json", is_flag=True, help="Print one JSON object and nothing else.")
def reduce(
    file: str, output: str, norm: str, graph: bool, size_line: bool | None, as_json: bool
) -> None:
    """Turn a Max-2-SAT formula (DIMACS CNF) into a data set.

    Its optimal total loss is twice the number of clauses, plus the least number unsatisfied.
    """
    check_outputs([output], [file])
    formula = (
        hardness.read_edge_list(file, size_line).to_formula()
        if graph
        else hardness.read_dimacs(file)
    )
    problem = hardness.reduce_formula(formula, norm)
    write_data(problem, output)
    (row_count, feature_count), offset = problem.X.shape, LOSS_PER_CLAUSE * len(formula)
    options = format_solve_flags(problem)
    if as_json:
        sizes = {"variables": formula.variable_count, "clauses": len(formula)}
        sizes |= {"rows": row_count, "features": feature_count, "loss_offset": offset}
        click.echo(json.dumps({"output": output, "options": options, **sizes}))
        return
    print_lines(format_section("Formula", [_format_size(formula)]))
    print_lines(
        format_section(
            "Data", [f"{format_count(row_count, 'row')}, {format_count(feature_count, 'feature')}"]
        )
    )
    print_lines(format_section("Solve", [shlex.join(["rampmip", "solve", output, *options])]))
    print_lines(
        format_section("Read off", [f"least unsatisfied = {row_count} * objective - {offset}"])
    )


@command.command("solve", params=list(ROUND_TRIP_FLAGS))
@click.argument("file")
@add_option("--at-most", type=COUNT, metavar="K", help="Ask only: at most K unsatisfied?")
@norm_flag
@problem_options.printing_flags
def solve(file: str, at_most: int | None, as_json: bool, **flags: Any) -> None:
    """Solve a formula by reducing, solving and decoding.

    The exit code is 0 once the question is settled, by yes or by no, and 3 if a limit came first.
    """
    formula = hardness.read_dimacs(file)
    outcome = _run_round_trip(file, formula, at_most, flags)
    literals = [j if value else -j for j, value in enumerate(outcome.assignment, start=1)]
    fields = {
        "variables": formula.variable_count,
        "clauses": len(formula),
        "unsatisfied": outcome.unsatisfied,
        "least_unsatisfied": [outcome.lower, outcome.unsatisfied],
        "assignment": outcome.assignment.tolist(),
        "at_most": at_most,
    }
    lines = [
        *format_section("Formula", [_format_size(formula)]),
        *format_section("Assignment", [" ".join(map(str, literals))]),
        *format_section("Leaves", [f"{format_count(outcome.unsatisfied, 'clause')} unsatisfied"]),
        *format_section(
            "Proved",
            [_describe_bound(f"every assignment leaves at least {outcome.lower}", outcome)],
        ),
    ]
    _print_and_exit(outcome, f"at most {at_most} unsatisfied?", fields if as_json else lines)


@command.command("max-cut", params=list(ROUND_TRIP_FLAGS))
@click.argument("file")
@add_option("--at-least", type=COUNT, metavar="K", help="Ask only: a cut of at least K edges?")
@size_line_flag
@norm_flag
@problem_options.printing_flags
def max_cut(
    file: str, at_least: int | None, size_line: bool | None, as_json: bool, **flags: Any
) -> None:
    """Find a graph's largest cut by the same round trip.

    FILE has a line `u v` or `u v weight` for each edge, all integers.
    """
    graph = hardness.read_edge_list(file, size_line)
    edge_count = len(graph.edges)
    outcome = _run_round_trip(
        file, graph.to_formula(), None if at_least is None else edge_count - at_least, flags
    )
    cut, max_cut_bound, sides = (
        edge_count - outcome.unsatisfied,
        edge_count - outcome.lower,
        graph.partition_vertices(outcome.assignment),
    )
    fields = {
        "vertices": len(graph.vertices),
        "edges": edge_count,
        "cut": cut,
        "largest_cut": [cut, max_cut_bound],
        "sides": sides,
        "at_least": at_least,
    }
    lines = [
        *format_section(
            "Graph", [f"{format_count(edge_count, 'edge')} among {len(graph.vertices):,} vertices"]
        ),
        *format_section("Sides", [" ".join(map(str, side)) or "(empty)" for side in sides]),
        *format_section("Cut", [format_count(cut, "edge")]),
        *format_section(
            "Proved", [_describe_bound(f"no cut has more than {max_cut_bound}", outcome)]
        ),
    ]
    _print_and_exit(outcome, f"a cut of at least {at_least}?", fields if as_json else lines)


@command.command("generate")
@add_option("--variables", type=int, required=True, metavar="V", help="At least 2.")
@add_option("--clauses", type=int, metavar="M", help="[default: 4 V]")
@add_option("--planted", type=COUNT, metavar="K", help="Hide an assignment that fails K clauses.")
@add_option("--seed", type=COUNT, default=0, metavar="N", help="[default: 0]")
@add_option("--output", "-o", required=True, metavar="FORMULA.cnf", help="The file to write.")
def generate(
    variables: int, clauses: int | None, planted: int | None, seed: int, output: str
) -> None:
    """Write a seeded random or planted formula."""
    clauses = 4 * variables if clauses is None else clauses
    if planted is None:
        formula, kind = hardness.random_formula(variables, clauses, seed), "random"
    else:
        formula, _ = hardness.planted_formula(variables, clauses, seed, planted)
        kind = f"planted, at most {planted} unsatisfied"
    hardness.write_dimacs(formula, output, f"Max-2-SAT, {kind}, seed {seed}")
    print_lines(format_section("Formula", [f"{_format_size(formula)}, {kind}, in {output}"]))


def _format_size(formula: hardness.Formula) -> str:
    variables = format_count(formula.variable_count, "variable")
    return f"{variables}, {format_count(len(formula), 'clause')}"


def _describe_bound(bound: str, outcome: hardness.RoundTrip) -> str:
    basis = "verified exactly" if outcome.verified else "within floating-point tolerances"
    return f"{bound}, {basis}"


def _run_round_trip(
    file: str, formula: hardness.Formula, at_most: int | None, flags: dict[str, Any]
) -> hardness.RoundTrip:
    options = problem_options.get_solve_options(flags)
    check_outputs([flags["certificate"]], [file], flags["checkpoint"])
    with show_progress(flags["quiet"]) as progress:
        return hardness.round_trip(
            formula, at_most, norm=flags["norm"], progress=progress, **options
        )


def _print_and_exit(
    outcome: hardness.RoundTrip, question: str, report: dict[str, Any] | list[str]
) -> NoReturn:
    """Print a report, as JSON or as lines, with the fields common to every round trip, and exit."""
    if isinstance(report, dict):
        names = ("answer", "status", "verified", "nodes", "seconds")
        click.echo(json.dumps(report | {name: getattr(outcome, name) for name in names}))
    else:
        nodes = format_count(outcome.nodes, "node")
        summary = f"{outcome.status}; {nodes}, {outcome.seconds:.2f} s"
        print_lines([*report, *format_section("Search", [summary])])
        if outcome.answer:
            print_lines(format_section("Answer", [f"{question} {outcome.answer}"]))
    if outcome.write_errors:
        click.echo(f"rampmip: {'; '.join(outcome.write_errors)}", err=True)
        sys.exit(BAD_INPUT)
    if outcome.rejection:
        click.echo(f"rampmip: the certificate was rejected: {outcome.rejection}", err=True)
        sys.exit(REJECTED)
    sys.exit(0 if outcome.is_decided else STOPPED_EARLY)
