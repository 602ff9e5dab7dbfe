"""The values that are read from a table."""

import unicodedata
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple, Self

import numpy as np

from rampmip.arrays import Floats, Ints

type Row = tuple[int, list[str]]  # its number in the file, and its cells

# How R, pandas, databases, Weka and spreadsheets write a missing value or an error.
MISSING_MARKERS = frozenset(
    (
        *("", "?", "NA", "N/A", "n/a", "<NA>", "nan", "NaN", "NAN"),
        *("null", "NULL", "<null>", "\\N"),
        *("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"),
    )
)
# These further markers can be labels or categories, but never numbers.
MISSING_NUMBER_MARKERS = MISSING_MARKERS | {"-", ".", "None", "na"}
MAX_QUOTED_VALUES = 12


def normalize_text(text: str) -> str:
    """Give strings that look the same one spelling: composed accents, and single plain spaces."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def format_listing(values: Sequence[object]) -> str:
    """Quote the first `MAX_QUOTED_VALUES` of `values`, for an error message."""
    listing = ", ".join(map(repr, values[:MAX_QUOTED_VALUES]))
    return listing + ", ..." * (len(values) > MAX_QUOTED_VALUES)


class NumericCell(str):
    """The `repr` of a workbook's numeric cell, to which no decimal mark applies."""

    __slots__ = ()


class TextColumn(NamedTuple):
    """Row i holds `values[codes[i]]`, so that each distinct string is examined once."""

    values: list[str]
    codes: Ints

    def to_list(self) -> list[str]:
        return [self.values[code] for code in self.codes.tolist()]

    def get_cell(self, row_index: int) -> str:
        return self.values[self.codes[row_index]]

    def map_values(self, function: Callable[[str], str]) -> Self:
        """Apply `function` to each value, and merge those that become equal."""
        codebook: dict[str, int] = {}
        codes = [codebook.setdefault(function(value), len(codebook)) for value in self.values]
        return type(self)(list(codebook), np.array(codes)[self.codes])

    def match_rows(self, values: Collection[str]) -> np.ndarray:
        """Return a mask of the rows that hold one of `values`."""
        return np.array([value in values for value in self.values], dtype=bool)[self.codes]

    def select_rows(self, selection: np.ndarray) -> Self:
        """Return the rows in `selection`, a mask or indices, without the unused values."""
        used_codes, codes = np.unique(self.codes[selection], return_inverse=True)
        return type(self)([self.values[code] for code in used_codes.tolist()], codes)


class Cells(NamedTuple):
    """The requested columns of a table, keyed by column index. A missing number is NaN."""

    row_numbers: Ints  # in the file, from 1
    numeric_columns: list[int]
    numbers: Floats  # one column for each of `numeric_columns`
    texts: dict[int, TextColumn]

    def get_numbers(self, column: int) -> Floats:
        return self.numbers[:, self.numeric_columns.index(column)]

    def normalize_texts(self, columns: Collection[int]) -> Self:
        """Apply `normalize_text` to `columns`."""
        normalized = {j: self.texts[j].map_values(normalize_text) for j in columns}
        return self._replace(texts=self.texts | normalized)

    def select_rows(self, mask: np.ndarray) -> Self:
        if mask.all():
            return self
        texts = {column: text.select_rows(mask) for column, text in self.texts.items()}
        return self._replace(
            row_numbers=self.row_numbers[mask], numbers=self.numbers[mask], texts=texts
        )
