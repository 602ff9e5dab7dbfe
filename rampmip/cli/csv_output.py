"""Writing rows of a data file as CSV that a spreadsheet does not evaluate."""

import csv
import sys
from collections.abc import Iterable, Mapping
from itertools import chain
from typing import Any, TextIO

from rampmip.data.numbers import is_number
from rampmip.data.reading import FileRows
from rampmip.files import atomic_path


def write_rows(path: str | None, rows: FileRows, columns: Mapping[str, list[Any]]) -> None:
    """Write the numbers and labels of `rows`, then `columns`, to `path` or standard output."""
    header = ["row", *(name for name, _ in rows.labels), *columns]
    labels = (column.to_list() for _, column in rows.labels)
    records = chain([header], zip(rows.numbers.tolist(), *labels, *columns.values(), strict=True))
    if path is None:
        _write_records(sys.stdout, records)
        return
    with (
        atomic_path(path) as temporary_path,
        temporary_path.open("w", encoding="utf-8", newline="") as stream,
    ):
        _write_records(stream, records)


def escape_formula(cell: Any) -> Any:
    """Prefix an apostrophe if `cell` is a string that a spreadsheet would run as a formula."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_formula and not is_number(cell) else cell


def _write_records(stream: TextIO, records: Iterable[Iterable[Any]]) -> None:
    csv.writer(stream, lineterminator="\n").writerows(map(escape_formula, r) for r in records)
    stream.flush()  # so that a broken pipe is raised here, where click handles it
