"""Reading a large, regular CSV file many times faster than row by row."""

from collections.abc import Sequence
from io import TextIOBase
from typing import TextIO

import numpy as np
lazy import pandas as pd

from rampmip.arrays import Floats
from rampmip.data.cells import MISSING_NUMBER_MARKERS, TextColumn
from rampmip.data.delimited import DelimitedFile
from rampmip.model.validation import LARGEST


class _NulRejectingStream(TextIOBase):
    """pandas would silently truncate a cell at a NUL character."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def read(self, size: int | None = -1, /) -> str:
        if "\0" in (chunk := self._stream.read(-1 if size is None else size)):
            raise ValueError("the text contains a NUL character")
        return chunk


def read_in_bulk(
    file: DelimitedFile,
    first_row: int,
    width: int,
    decimal: str,
    numeric_positions: Sequence[int],
    text_positions: Sequence[int],
) -> tuple[Floats, list[TextColumn]] | None:
    """Return the numbers and strings at those positions, from line `first_row` on.

    Return None if the file is irregular: pandas does not locate errors, so such files are left
    to the row-by-row reader. Every row must have `width` cells, and occupy one line.
    """
    numeric = set(numeric_positions)
    if numeric & set(text_positions):
        return None
    try:
        with file.text.open_stream(first_row) as stream:
            frame = pd.read_csv(  # correctly rounded since pandas 3.1
                _NulRejectingStream(stream),  # type: ignore[call-overload]
                sep=file.separator,
                decimal=decimal,
                header=None,
                dtype={j: "float64" if j in numeric else "object" for j in range(width)},
                engine="c",
                keep_default_na=False,
                na_values={j: list(MISSING_NUMBER_MARKERS) for j in numeric},
                skip_blank_lines=False,
                skipinitialspace=True,
            )
    except ValueError:
        return None
    if frame.shape[1] != width:
        return None
    texts = {j: pd.factorize(frame[j].to_numpy()) for j in range(width) if j not in numeric}
    # pandas pads short and empty rows, which then look like rows with a missing last cell.
    last = width - 1
    has_short_rows = frame[last].hasnans if last in numeric else "" in texts[last][1]
    has_line_breaks = any({"\r", "\n"} & set("".join(values)) for _, values in texts.values())
    numbers = frame[list(numeric_positions)].to_numpy(float)
    extremes = [reduce(numbers, None, initial=0.0) for reduce in (np.fmin.reduce, np.fmax.reduce)]
    if has_short_rows or has_line_breaks or np.abs(extremes).max() > LARGEST:
        return None
    columns = (TextColumn(texts[j][1].tolist(), texts[j][0]) for j in text_positions)
    return numbers, [column.map_values(str.strip) for column in columns]
