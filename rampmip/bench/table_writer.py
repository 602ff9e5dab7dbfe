"""Writing a data frame as CSV, Markdown or LaTeX, in each of which users' names stay text."""

import re
from itertools import groupby
from pathlib import Path

import pandas as pd

from rampmip.files import PathLike, write_text

_LATEX_ESCAPES = str.maketrans(
    {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    | {"\N{PLUS-MINUS SIGN}": r"$\pm$", "\N{MULTIPLICATION SIGN}": r"$\times$"}
    | {sign: "\\" + sign for sign in "&%$#_{}"}
    | {sign: "{" + sign + "}" for sign in "[]*"}  # or the \\ before a row would take them
)
_FORMULA_START = r"^(?=[=+\-@\t\r])"


def get_column_groups(table: pd.DataFrame) -> list[tuple[str, int]]:
    """Return the title and width of each group of columns, if the columns have two levels."""
    if table.columns.nlevels == 1:
        return []
    return [(title, len(list(run))) for title, run in groupby(table.columns.get_level_values(0))]


def _to_single_line(cell: object) -> str:
    return " ".join(str(cell).split())


def _escape_markdown(cell: object) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", _to_single_line(cell))


def _escape_latex(cell: object) -> str:
    return _to_single_line(cell).translate(_LATEX_ESCAPES)


def format_markdown(table: pd.DataFrame, note: str = "") -> str:
    """Return `table` with the first column aligned left, followed by the paragraph `note`."""
    header = [" ".join(name) if isinstance(name, tuple) else name for name in table.columns]
    rows = [list(map(_escape_markdown, row)) for row in (header, *table.to_numpy())]
    rows.insert(1, ["---"] + ["--:"] * (table.shape[1] - 1))
    text = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    return f"{text}\n{_escape_markdown(note)}\n" if note else text


def _format_latex_groups(table: pd.DataFrame) -> list[str]:
    cells, rules, column = [], [], 1
    for title, width in get_column_groups(table):
        cells.append(rf"\multicolumn{{{width}}}{{c}}{{{_escape_latex(title)}}}")
        if title:
            rules.append(rf"\cmidrule(lr){{{column}-{column + width - 1}}}")
        column += width
    return [" & ".join(cells) + r" \\", " ".join(rules)] if cells else []


def format_latex(table: pd.DataFrame, note: str = "") -> str:
    """Return a tabular that needs the package booktabs, with `note` under its last rule."""
    column_count = table.shape[1]
    header, *body = (
        " & ".join(map(_escape_latex, row)) + r" \\"
        for row in (table.columns.get_level_values(-1), *table.to_numpy())
    )
    footer = rf"\multicolumn{{{column_count}}}{{l}}{{\footnotesize {_escape_latex(note)}}} \\"
    lines = [rf"\begin{{tabular}}{{l{'r' * (column_count - 1)}}}", r"\toprule"]
    lines += [*_format_latex_groups(table), header, r"\midrule", *body, r"\bottomrule"]
    return "\n".join([*lines, *([footer] if note else []), "\\end{tabular}\n"])


def format_csv(table: pd.DataFrame, float_format: str | None = None) -> str:
    """Return `table`, with an apostrophe before any string that a spreadsheet would evaluate."""
    table = table.rename(columns=lambda name: re.sub(_FORMULA_START, "'", name))
    table = table.replace(_FORMULA_START, "'", regex=True)
    return table.to_csv(index=False, lineterminator="\n", float_format=float_format)


def write_table(
    path: PathLike, table: pd.DataFrame, note: str = "", float_format: str | None = None
) -> None:
    """Write `table` atomically, without its index.

    Args:
        path: Its suffix chooses the format: .md, .tex, or else CSV.
        table: In Markdown and LaTeX its cells are written as they are, so format them first.
        note: A line under a Markdown or LaTeX table.
        float_format: Of the numbers in a CSV file; by default all digits.
    """
    formatter = {".md": format_markdown, ".tex": format_latex}.get(Path(path).suffix)
    write_text(path, formatter(table, note) if formatter else format_csv(table, float_format))
