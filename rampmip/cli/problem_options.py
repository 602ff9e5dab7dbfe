"""The flags that subcommands share.

A command decorated with `problem_flags` or `solve_flags` takes them as `**flags`, and passes
that dictionary to `load_problem` or `get_solve_options`; each selects its own.
"""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from typing import Any

import click

from rampmip.cli.options import create_option
from rampmip.data.reading import FileRows, build_problem, read_dataset
from rampmip.data.source import FORMATS, Source
from rampmip.files import PathLike
from rampmip.model.loss import LOSSES
from rampmip.model.options import ENGINES, Options
from rampmip.model.problem import Problem
from rampmip.model.regulariser import NORMS

type Flags = Mapping[str, Any]


def parse_assignments(texts: Sequence[str]) -> dict[str, float]:
    """Parse `texts` of the form COL=NUMBER. A bare NUMBER is assigned to "*"."""
    values: dict[str, float] = {}
    for text in texts:
        name, _, number = text.rpartition("=")
        try:
            value = float(number)
        except ValueError as error:
            raise click.BadParameter(f"expected NUMBER or COL=NUMBER; {error}") from error
        if (name := name or "*") in values and values[name] != value:
            raise click.BadParameter(f"{name!r} was given both {values[name]:g} and {value:g}")
        values[name] = value
    return values


def _create_flag(declarations: str, help_text: str, **attributes: Any) -> click.Option:
    return create_option(declarations.split(), help=help_text, **attributes)


def _create_number(
    declarations: str, metavar: str, help_text: str, **attributes: Any
) -> click.Option:
    return _create_flag(declarations, help_text, metavar=metavar, **{"type": float, **attributes})


def _create_choice(
    name: str, choices: Sequence[str], help_text: str, **attributes: Any
) -> click.Option:
    return _create_flag(name, help_text, type=click.Choice(choices), **attributes)


def _create_columns(name: str, help_text: str) -> click.Option:
    return _create_flag(name, help_text, metavar="COL,...", multiple=True)


def _create_bound(side: str) -> click.Option:
    return _create_flag(
        f"--{side}",
        f"The {side} bound of one coefficient, or of all. May be repeated.",
        metavar="[COL=]V",
        multiple=True,
        callback=lambda _context, _option, texts: parse_assignments(texts),
    )


def _show_default(value: Any) -> dict[str, Any]:
    return {"default": value, "show_default": True}


LAYOUT_FLAGS = (
    _create_choice("--file-format", FORMATS, "The data file's format.  [default: detected]"),
    _create_flag("--separator", "Between cells: a character, tab or space.", metavar="CHAR"),
    _create_choice("--decimal", (".", ","), "The decimal mark.  [default: detected]"),
    _create_flag(
        "--encoding", "Of a text file, such as cp1252.  [default: detected]", metavar="NAME"
    ),
    _create_flag("--header/--no-header", "Whether a row names the columns.", default=None),
    _create_number("--skip-rows", "N", "Ignore the file's first N rows.", type=int, default=0),
    _create_flag("--sheet", "Of a workbook.  [default: the first visible table]", metavar="NAME"),
)
PROBLEM_FLAGS = (
    _create_flag(
        "--target", "The labels, by name or number.  [default: the last column]", metavar="COL"
    ),
    _create_choice("--norm", NORMS, "The norm of the coefficients.", **_show_default("l2")),
    _create_number("--radius", "R", "Bounded form: the norm is at most R.  [default: 1]"),
    _create_number("--C C", "C", "Penalised form: the norm's penalty plus C times the total loss."),
    _create_number(
        "--margin", "G", "The margin from which a row costs nothing.", **_show_default(1.0)
    ),
    _create_number("--cap", "K", "The most that a row can cost.", **_show_default(1.0)),
    _create_choice("--loss", LOSSES, "The loss.", **_show_default("ramp")),
    _create_flag(
        "--no-intercept fit_intercept", "Fix the intercept at 0.", flag_value=False, default=True
    ),
    _create_number("--max-features", "K", "Use at most K features: the best K.", type=int),
    _create_flag("--weight", "The column of row weights.", metavar="COL"),
    _create_choice("--class-weight", ["balanced"], "Give both classes the same total weight."),
    _create_flag("--positive", "The label of class +1.  [default: the greater]", metavar="LABEL"),
    _create_flag("--negative", "The label of class -1, or rest for all others.", metavar="LABEL"),
    _create_flag("--one-hot", "Make a 0/1 feature of each value of a text column.", is_flag=True),
    _create_flag("--drop-incomplete", "Leave out rows with a missing value.", is_flag=True),
    _create_flag(
        "--robust-scale", "Give each feature median 0 and quartiles 1 apart.", is_flag=True
    ),
    _create_flag("--standardize", "Give each feature mean 0 and deviation 1.", is_flag=True),
    _create_columns("--columns", "Use only these features, in this order."),
    _create_columns("--drop", "Leave these columns out."),
    _create_columns("--keep", "Use these as features, though they look like row identifiers."),
    _create_bound("lower"),
    _create_bound("upper"),
    _create_columns("--nonnegative", "Keep these coefficients at or above 0."),
    _create_columns("--nonpositive", "Keep these coefficients at or below 0."),
    *LAYOUT_FLAGS,
)
SOLVE_FLAGS = (
    _create_choice(
        "--engine", ENGINES, "The tree (also auto) or HiGHS.", **_show_default(Options.engine)
    ),
    _create_number(
        "--gap", "G", "The relative gap that counts as optimal.", **_show_default(Options.gap)
    ),
    _create_number("--time-limit", "S", "Stop after S seconds."),
    _create_number("--node-limit", "N", "Stop after N nodes.", type=int),
    _create_number("--work-limit", "W", "Stop, repeatably, after about W seconds' worth of work."),
    _create_number(
        "--memory-limit", "MB", "For the open nodes.", **_show_default(Options.memory_limit)
    ),
    _create_number("--threads", "N", "How many to use.  [default: all cores]", type=int),
    _create_flag(
        "--no-tree-bounds tree_bounds",
        "Keep the tree search out of the mip engine's tightening.",
        flag_value=False,
        default=True,
    ),
    _create_flag(
        "--scheduler cluster", "Search on this Dask scheduler's workers.", metavar="ADDRESS"
    ),
)
# Separate from the others, because they apply to a single solve only.
RECORD_FLAGS = (
    _create_flag("--certificate", "Write a proof for `rampmip verify`.", metavar="PATH"),
    _create_flag("--checkpoint", "Save the search here, and resume from it.", metavar="PATH"),
    _create_number(
        "--checkpoint-interval",
        "S",
        "Seconds between saves.",
        **_show_default(Options.checkpoint_interval),
    ),
)
PRINTING_FLAGS = (
    _create_flag("--json as_json", "Print one JSON object and nothing else.", is_flag=True),
    _create_flag("--quiet -q", "Show no progress.", is_flag=True),
)


def _create_decorator[Function](flags: Sequence[click.Option]) -> Callable[[Function], Function]:
    def add_flags(function: Any) -> Any:
        # Click collects a function's parameters here, last first.
        earlier = getattr(function, "__click_params__", [])
        function.__click_params__ = [*earlier, *map(copy, reversed(flags))]
        return function

    return add_flags


layout_flags = _create_decorator(LAYOUT_FLAGS)
problem_flags = _create_decorator(PROBLEM_FLAGS)
solve_flags = _create_decorator(SOLVE_FLAGS)
printing_flags = _create_decorator(PRINTING_FLAGS)
record_flags = _create_decorator(RECORD_FLAGS)


def select_flags(flags: Flags, options: Sequence[click.Parameter]) -> dict[str, Any]:
    """Return the entries of `flags` that belong to `options`."""
    names = {option.name for option in options}
    return {name: value for name, value in flags.items() if name in names}


def load_problem(path: PathLike, flags: Flags) -> Problem:
    """Return the problem that the data file `path` and the `problem_flags` in `flags` describe."""
    data = read_dataset(path, Source.from_options(flags))
    return build_problem(data, select_flags(flags, PROBLEM_FLAGS))


def load_problem_and_rows(path: PathLike, flags: Flags) -> tuple[Problem, FileRows]:
    """Return what `load_problem` does, and each row's number and labels in the file."""
    data = read_dataset(path, Source.from_options(flags), with_row_labels=True)
    return build_problem(data, select_flags(flags, PROBLEM_FLAGS)), data.rows


def get_solve_options(flags: Flags) -> dict[str, Any]:
    """Return the validated keywords for `rampmip.solve` among `flags`."""
    keywords = select_flags(flags, SOLVE_FLAGS + RECORD_FLAGS)
    Options(**keywords)
    return keywords
