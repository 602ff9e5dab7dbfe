"""From the text of cells to the nearest doubles."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np

from rampmip.arrays import Floats
from rampmip.data.cells import MISSING_NUMBER_MARKERS, NumericCell

_TYPOGRAPHY = str.maketrans("\u2212\u2013\u00a0\u202f\u2009\u2019", "--   '")
_BOOLEANS = {"true": 1.0, "false": 0.0}
_AMBIGUOUS_NUMBER = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


def _compile_number_pattern(decimal: str, group: str) -> re.Pattern[str]:
    integer_part = rf"\d*|[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+"
    return re.compile(rf"([+-]?(?:{integer_part}))(?:[{decimal}](\d*))?([eE][+-]?\d+)?")


_NUMBER_PATTERNS = {".": _compile_number_pattern(".", ","), ",": _compile_number_pattern(",", ".")}


def parse_number(cell: str, decimal: str) -> float | None:
    """Return the value of `cell` under the mark `decimal`, or None. Thousands may be grouped."""
    text = cell.translate(_TYPOGRAPHY).strip()
    match = _NUMBER_PATTERNS[decimal].fullmatch(text)
    if match is None or not (match[1].lstrip("+-") or match[2]):
        return _BOOLEANS.get(text.lower())
    integer_part = re.sub("[., ']", "", match[1])
    return float(f"{integer_part}.{match[2] or 0}{match[3] or ''}")


def is_number(cell: str) -> bool:
    """Whether `cell` is a number under either decimal mark."""
    return any(parse_number(cell, decimal) is not None for decimal in _NUMBER_PATTERNS)


class CellError(Exception):
    """The cell at `index` cannot be read, for `reason`."""

    def __init__(self, index: int, reason: str) -> None:
        self.index, self.reason = index, reason


class NumberReader:
    """Converts a file's cells batch by batch. The first marks that it meets fix the decimal mark.

    Args:
        decimal: The decimal mark, or None to detect it.
        expects_comma: Whether the file's separator is typical of decimal commas.
        has_numeric_cells: Whether cells may be instances of `NumericCell`.
    """

    def __init__(self, decimal: str | None, expects_comma: bool, has_numeric_cells: bool) -> None:
        self.decimal = decimal
        self.expects_comma = expects_comma
        self._has_numeric_cells = has_numeric_cells

    def read_numbers(self, cells: Sequence[str], context: Iterable[str] = ()) -> Floats:
        """Return the values of `cells`, with NaN for a missing one.

        `context` has all cells of the same rows; unused columns are evidence of the decimal mark.
        """
        if not self._has_numeric_cells:
            return self._parse_cells(cells, context)
        is_numeric = np.array([type(cell) is NumericCell for cell in cells], dtype=bool)
        texts = ["0" if type(cell) is NumericCell else cell for cell in cells]
        values = self._parse_cells(texts, (c for c in context if type(c) is not NumericCell))
        values[is_numeric] = [float(cell) for cell in cells if type(cell) is NumericCell]
        return values

    def _parse_cells(self, cells: Sequence[str], context: Iterable[str]) -> Floats:
        text = "\0".join(cells)
        if self.decimal is None and ("," in text or "." in text):
            self.decimal = self._detect_decimal_mark(cells, context)
        # `float` is several times faster than the patterns, but reads 1_0 as 10.
        if "_" not in text and not (self.decimal == "," and "." in text):
            plain = [cell.replace(",", ".") for cell in cells] if self.decimal == "," else cells
            with suppress(ValueError):
                values = np.fromiter(map(float, plain), float, len(cells))
                if np.isfinite(values).all():
                    return values
        return np.array([self._parse_cell(index, cell) for index, cell in enumerate(cells)])

    def _parse_cell(self, index: int, cell: str) -> float:
        decimal = self.decimal or "."
        if (value := parse_number(cell, decimal)) is not None:
            return value
        if cell.strip() in MISSING_NUMBER_MARKERS:
            return np.nan
        if is_number(cell):
            raise CellError(
                index, f"{cell!r} does not fit the decimal mark {decimal!r} (--decimal)"
            )
        raise CellError(index, f"{cell[:40]!r} is not a finite number")

    def _detect_decimal_mark(self, cells: Sequence[str], context: Iterable[str]) -> str | None:
        if mark := _find_decimal_mark(cells):
            return mark
        ambiguous_indices = [
            index
            for index, cell in enumerate(cells)
            if _AMBIGUOUS_NUMBER.fullmatch(cell.translate(_TYPOGRAPHY).strip())
        ]
        if not ambiguous_indices:
            return None
        likely_mark = _find_decimal_mark(context) or ("," if self.expects_comma else ".")
        if likely_mark == "." and not any("," in cells[index] for index in ambiguous_indices):
            return "."
        index = ambiguous_indices[0]
        reason = f"{cells[index]!r} may hold a decimal or a thousands mark; give --decimal"
        raise CellError(index, reason)


def _find_decimal_mark(cells: Iterable[str]) -> str | None:
    """Return the mark of the first cell that is a number under only one."""
    for cell in cells:
        if "." in cell or "," in cell:
            marks = [mark for mark in _NUMBER_PATTERNS if parse_number(cell, mark) is not None]
            if len(marks) == 1:
                return marks[0]
    return None
