"""Numbers, sections and tables as plain text, so that no name can be interpreted as markup."""

from collections.abc import Iterable, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context

import click

TITLE_WIDTH = 11
SECONDS_PER_UNIT = {"second": 1, "minute": 60, "hour": 3_600, "day": 86_400, "year": 31_557_600}
MAX_DISPLAYED_YEARS = 1_000


def _format_rounded(value: float, digits: int, rounding: str) -> str:
    return f"{float(Context(digits, rounding).create_decimal(value)):.{digits}g}"


def format_rounded_down(value: float, digits: int = 9) -> str:
    """Round `value` toward -infinity, to `digits` significant digits."""
    return _format_rounded(value, digits, ROUND_FLOOR)


def format_rounded_up(value: float, digits: int = 9) -> str:
    """Round `value` toward +infinity, to `digits` significant digits."""
    return _format_rounded(value, digits, ROUND_CEILING)


def format_interval(lower: float, upper: float) -> str:
    """Round outward, so that the printed interval contains [`lower`, `upper`]."""
    return f"[{format_rounded_down(lower)}, {format_rounded_up(upper)}]"


def format_gap(gap: float) -> str:
    """Format the relative `gap`, which is at most 1, as a percentage."""
    return f"{100 * gap:.3g}%"


def format_count(count: int, noun: str) -> str:
    """Format `count` with the singular or plural of `noun`."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def format_forecast(seconds: float) -> str:
    """Format the estimate `seconds` to one significant digit, in the largest unit that fits."""
    if seconds > MAX_DISPLAYED_YEARS * SECONDS_PER_UNIT["year"]:
        return f"over {format_count(MAX_DISPLAYED_YEARS, 'year')}"
    seconds = max(seconds, 1.0)
    unit = [name for name, size in SECONDS_PER_UNIT.items() if size <= seconds][-1]
    return f"about {format_count(int(float(f'{seconds / SECONDS_PER_UNIT[unit]:.1g}')), unit)}"


def format_section(title: str, lines: Sequence[str]) -> list[str]:
    """Indent `lines`, with `title` in the margin of the first."""
    return [f"{'' if i else title:<{TITLE_WIDTH}}{line}" for i, line in enumerate(lines)]


def format_table(rows: Sequence[Sequence[str]]) -> list[str]:
    """Align the cells of `rows`: the first column to the left, the others to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "   ".join([first.ljust(widths[0]), *map(str.rjust, others, widths[1:], strict=True)])
        for first, *others in rows
    ]


def print_lines(lines: Iterable[str]) -> None:
    """Print `lines`, with any control characters from a user's file escaped."""
    for line in lines:
        click.echo("".join(c if c.isprintable() else ascii(c)[1:-1] for c in line))
