"""The rows whose loss is at the cap, by increasing margin."""

from typing import Any

import numpy as np

from rampmip.cli.csv_output import write_rows
from rampmip.cli.formatting import format_count, format_table
from rampmip.data.reading import FileRows
from rampmip.model.problem import Problem
from rampmip.model.result import Result

MAX_PRINTED_ROWS = 10
MAX_PRINTED_CHARACTERS = 40  # of a row label


def _rank_outliers(
    problem: Problem, result: Result, file_rows: FileRows, limit: int | None = None
) -> tuple[FileRows, dict[str, list[Any]]]:
    margins = problem.margins(result.coef, result.intercept)
    capped_rows = result.capped_rows
    indices = capped_rows[np.argsort(margins[capped_rows], kind="stable")[:limit]]
    classes = [problem.classes[sign > 0] for sign in problem.y[indices].tolist()]
    columns = {"class": classes, "margin": (margins[indices] + 0.0).tolist()}
    return file_rows.select_rows(indices), columns


def describe_outliers(problem: Problem, result: Result, file_rows: FileRows) -> list[str]:
    """Tabulate the first outliers of `result`. `file_rows` identifies the rows of `problem`."""
    if not (count := len(result.capped_rows)):
        return ["no rows"]
    rows, columns = _rank_outliers(problem, result, file_rows, MAX_PRINTED_ROWS)
    table = [
        ["row", *map(str, rows.numbers)],
        *(
            [name, *(label[:MAX_PRINTED_CHARACTERS] for label in column.to_list())]
            for name, column in rows.labels
        ),
        ["class", *map(str, columns["class"])],
        ["margin", *(f"{margin:.4g}" for margin in columns["margin"])],
    ]
    lines = [f"{format_count(count, 'row')}, by increasing margin t_i"]
    lines += format_table(list(zip(*table, strict=True)))
    if count > MAX_PRINTED_ROWS:
        lines.append(f"and {count - MAX_PRINTED_ROWS:,} more; --outliers PATH writes all as CSV")
    return lines


def write_outliers(path: str, problem: Problem, result: Result, file_rows: FileRows) -> None:
    """Write all outliers of `result` to `path`. `file_rows` identifies the rows of `problem`."""
    write_rows(path, *_rank_outliers(problem, result, file_rows))
