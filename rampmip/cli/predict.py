"""`rampmip predict`."""

from collections.abc import Sequence
from typing import Any

import click

from rampmip.cli.csv_output import write_rows
from rampmip.cli.options import add_option
from rampmip.cli.problem_options import layout_flags
from rampmip.cli.source_report import describe_omitted_rows
from rampmip.data.prediction import read_new_rows
from rampmip.data.results import load_result
from rampmip.data.source import Layout
from rampmip.data.summary import summarize_rows
from rampmip.model.output_paths import check_outputs


@click.command("predict")
@click.argument("result_file", metavar="RESULT")
@click.argument("file")
@add_option("--keep", multiple=True, metavar="COL,...", help="Copy these columns of FILE.")
@add_option("--drop-incomplete", is_flag=True, help="Leave out rows with a missing feature.")
@add_option("--output", "-o", metavar="PATH", help="Write here, not to standard output.")
@layout_flags
def command(
    result_file: str,
    file: str,
    keep: Sequence[str],
    drop_incomplete: bool,
    output: str | None,
    **flags: Any,
) -> None:
    """Apply a saved RESULT to the rows of FILE, matching columns by name.

    Writes CSV: each row's number in FILE, its predicted label and its score.
    """
    check_outputs([output], [result_file, file])
    result = load_result(result_file)
    data = read_new_rows(file, Layout(**flags), result, keep, drop_incomplete)
    if len(data.incomplete_row_numbers):
        omitted = describe_omitted_rows("incomplete", summarize_rows(data.incomplete_row_numbers))
        click.echo(f"rampmip: left out {omitted}", err=True)
    scores = result.scores(data.X).tolist()
    labels = list(map(str, result.classes))
    predictions = [labels[score > 0] for score in scores]
    write_rows(output, data.rows, {"prediction": predictions, "score": scores})
