"""How a data file was read, and what was left out of it."""

import textwrap
from collections.abc import Mapping
from typing import Any

from rampmip.cli.formatting import format_count
from rampmip.model.problem import Problem

LINE_WIDTH = 88
ROW_REASONS = {
    "skip_rows": "by --skip-rows",
    "title": "above the table",
    "other_class": "of other classes",
    "incomplete": "with a missing value",
}
COLUMN_REASONS = {"row_labels": "of row labels", "unused": "by --drop or --columns"}


def describe_scaling(problem: Problem) -> str:
    """Return a clause, with its leading comma, on how `problem` was scaled; or an empty string."""
    source = problem.source or {}
    if not source.get("standardization"):
        return ""
    if problem.loss_function.is_scale_free:
        return ", scaled by powers of two"
    if source.get("robust_scale"):
        return ", robustly scaled" + " but not centred" * (not problem.fit_intercept)
    return ", standardised" if problem.fit_intercept else ", scaled but not centred"


def describe_reading(source: Mapping[str, Any]) -> list[str]:
    """Name the target, weights, sheet, legacy encoding and categories in a problem's `source`."""
    summary = source["table"]
    facts = [f"target column {summary['target']!r}"]
    if summary["weight"] is not None:
        facts.append(f"weight column {summary['weight']!r}")
    if summary["sheet"] is not None:
        facts.append(f"sheet {summary['sheet']!r}")
    if summary["encoding"] and not summary["encoding"].lower().startswith("utf"):
        origin = "given" if source["encoding"] else "detected; --encoding overrides it"
        facts.append(f"encoding {summary['encoding']} ({origin})")
    encoded = [
        f"{name!r} ({format_count(len(values), 'value')})"
        for name, values in source["categories"].items()
    ]
    return [", ".join(facts), *(_wrap_line(f"one-hot: {', '.join(encoded)}") if encoded else ())]


def describe_omissions(source: Mapping[str, Any]) -> list[str]:
    """List the rows and columns of the file that a problem's `source` left out."""
    lines = []
    for reason, rows in source["table"]["omitted_rows"].items():
        lines += _wrap_line(describe_omitted_rows(reason, rows))
        if reason == "other_class":
            lines += _wrap_line(f"  labelled {_format_names(source['table']['omitted_classes'])}")
    for reason, columns in source["table"]["omitted_columns"].items():
        subject = format_count(columns["count"], "column")
        lines += _wrap_line(f"{subject} {COLUMN_REASONS[reason]}: {_format_names(columns)}")
    return lines


def _format_names(summary: Mapping[str, Any]) -> str:
    names = [repr(name) if name else "the unnamed first" for name in summary["names"]]
    return ", ".join(names) + ", ..." * (len(names) < summary["count"])


def describe_omitted_rows(reason: str, rows: Mapping[str, Any]) -> str:
    """Describe `rows`, as `summarize_rows` returns them. `reason` is a key of `ROW_REASONS`."""
    ranges = [f"{first}-{last}" if last > first else str(first) for first, last in rows["ranges"]]
    is_truncated = sum(last - first + 1 for first, last in rows["ranges"]) < rows["count"]
    listing = ", ".join(ranges) + ", ..." * is_truncated
    return f"{format_count(rows['count'], 'row')} {ROW_REASONS[reason]}: {listing}"


def _wrap_line(line: str) -> list[str]:
    return textwrap.wrap(line, LINE_WIDTH, subsequent_indent="  ", break_on_hyphens=False)
