"""A file as named columns."""

from collections.abc import Iterator, Sequence
from itertools import batched, chain, islice
from pathlib import Path

import numpy as np

from rampmip.arrays import Floats
from rampmip.data import version_1
from rampmip.data.bulk import read_in_bulk
from rampmip.data.cells import Cells, Row, TextColumn
from rampmip.data.header import TableStart, count_filled_cells, find_table_start
from rampmip.data.numbers import CellError, NumberReader, is_number
from rampmip.data.source import Layout
from rampmip.data.table_file import open_table_file
from rampmip.errors import InputError
from rampmip.files import PathLike
from rampmip.model.validation import LARGEST, MAX_CELLS, MAX_ROWS, require_size

HEAD_ROWS = 30  # titles and the header must lie within these
BATCH_CELLS = 20_000
MIN_BULK_BYTES = 500_000  # a smaller file is read before pandas could be imported


class Table:
    """The table in the file `path`. Construction reads the header and the first rows only.

    Attributes:
        names: The columns that a user can refer to. Column indices count these.
        unnamed_columns: The columns whose names were generated.
        has_header: Whether the file names the columns.
        title_rows: The numbers of the non-empty rows above the table.
        row_label_column: The index, after all others, of an unnamed first column; or None.
    """

    def __init__(self, path: PathLike, layout: Layout) -> None:
        self.file = open_table_file(Path(path), layout)
        self._layout = layout
        head = list(islice(self._read_filled_rows(), HEAD_ROWS))
        if not head:
            raise InputError("the file is empty")
        start = self._find_start(head)
        self.has_header = start.titles is not None
        self.title_rows = [row_number for row_number, _ in head[: start.row_index]]
        self._data_index = start.row_index + (self.has_header and self.file.names is None)
        self._head, self._width = head[self._data_index :], start.width
        if not self._head:
            raise InputError("the file has no rows of data")
        titles = [" ".join(cell.split()) for cell in start.titles or [""] * self._width]
        positions = [
            j
            for j in range(self._width)
            if titles[j] or any(cells[j].strip() for _, cells in self._head if j < len(cells))
        ]
        # pandas and R leave the column of row labels unnamed.
        has_row_labels = self.has_header and positions[:1] == [0] and not titles[0]
        named_positions = positions[has_row_labels:]
        self.names = [titles[j] or f"x{k}" for k, j in enumerate(named_positions, 1)]
        self.unnamed_columns = {k for k, j in enumerate(named_positions) if not titles[j]}
        self.row_label_column = len(self.names) if has_row_labels else None
        self._positions = named_positions + positions[:has_row_labels]

    def _read_filled_rows(self) -> Iterator[Row]:
        return (row for row in self.file.read_rows() if any(map(str.strip, row[1])))

    def _find_start(self, head: Sequence[Row]) -> TableStart:
        if self.file.names is not None:
            return TableStart(0, list(self.file.names), len(self.file.names))
        if self._layout.is_version_1:
            return version_1.find_table_start(head, self._layout.header)
        delimited = self.file.delimited
        starts_with_quote = delimited.starts_with_quote if delimited else lambda _: False
        return find_table_start(head, self._layout.header, starts_with_quote)

    def get_head_cells(self, column: int) -> list[str]:
        """Return the cells of `column` in the first rows."""
        return [self._check_width(row)[self._positions[column]].strip() for row in self._head]

    def read_cells(self, numeric_columns: Sequence[int], text_columns: Sequence[int]) -> Cells:
        """Read `numeric_columns` as doubles, and `text_columns` as strings."""
        text_columns = list(dict.fromkeys(text_columns))
        self.require_size(len(numeric_columns))
        return self._read_in_bulk(numeric_columns, text_columns) or self._read_row_by_row(
            numeric_columns, text_columns
        )

    def require_size(self, feature_count: int) -> None:
        """Refuse a text file that exceeds the limits with `feature_count` features, unparsed."""
        require_size(self.file.libsvm.row_count if self.file.libsvm else 1, feature_count)
        max_row_count = min(MAX_ROWS, MAX_CELLS // max(1, feature_count))
        delimited = self.file.delimited
        if delimited is None or delimited.text.contents.byte_count < max_row_count * self._width:
            return
        if delimited.has_more_rows_than(max_row_count, first_row=self._head[0][0]):
            raise InputError(
                f"the data have more than {max_row_count:,} rows of {feature_count:,} features; "
                f"the limits are {MAX_ROWS:,} rows and {MAX_CELLS:,} cells"
            )

    def _create_number_reader(self) -> NumberReader:
        has_semicolons = self.file.delimited is not None and self.file.delimited.separator == ";"
        return NumberReader(
            self._layout.decimal,
            expects_comma=has_semicolons and not self._layout.is_version_1,
            has_numeric_cells=self.file.sheet is not None,
        )

    def _read_in_bulk(
        self, numeric_columns: Sequence[int], text_columns: Sequence[int]
    ) -> Cells | None:
        file = self.file.delimited
        if file is None or file.text.contents.byte_count < MIN_BULK_BYTES:
            return None
        reader = self._create_number_reader()
        try:
            self._convert_rows(reader, self._head, numeric_columns)
        except InputError:
            return None
        if reader.decimal is None and reader.expects_comma:
            return None
        first_row = self._head[0][0]
        positions = ([self._positions[j] for j in each] for each in (numeric_columns, text_columns))
        values = read_in_bulk(file, first_row, self._width, reader.decimal or ".", *positions)
        if values is None:
            return None
        numbers, texts = values
        row_numbers = first_row + np.arange(len(numbers))
        return Cells(
            row_numbers, list(numeric_columns), numbers, dict(zip(text_columns, texts, strict=True))
        )

    def _read_row_by_row(
        self, numeric_columns: Sequence[int], text_columns: Sequence[int]
    ) -> Cells:
        reader, row_count = self._create_number_reader(), 0
        row_numbers, numbers = [], []
        codebooks: dict[int, dict[str, int]] = {j: {} for j in text_columns}
        codes: dict[int, list[np.ndarray]] = {j: [] for j in text_columns}
        rows = islice(self._read_filled_rows(), self._data_index, None)
        for batch in batched(rows, BATCH_CELLS // self._width + 1, strict=False):
            row_count += len(batch)
            require_size(row_count, len(numeric_columns))
            row_numbers.append(np.array([row_number for row_number, _ in batch]))
            numbers.append(self._convert_rows(reader, batch, numeric_columns))
            for j, codebook in codebooks.items():
                texts = (cells[self._positions[j]].strip() for _, cells in batch)
                codes[j].append(np.array([codebook.setdefault(t, len(codebook)) for t in texts]))
        columns = {j: TextColumn(list(codebooks[j]), np.concatenate(codes[j])) for j in codebooks}
        return Cells(
            np.concatenate(row_numbers), list(numeric_columns), np.concatenate(numbers), columns
        )

    def _check_width(self, row: Row) -> list[str]:
        row_number, cells = row
        cell_count = count_filled_cells(cells)
        if len(cells) >= self._width >= cell_count:
            return cells
        is_first_row = not self.has_header and row_number == self._head[0][0]
        raise InputError(
            f"row {row_number} has {cell_count} cell{'s' * (cell_count != 1)}; the table has "
            f"{self._width} columns" + f"; --skip-rows {row_number} ignores it" * is_first_row
        )

    def _convert_rows(
        self, reader: NumberReader, batch: Sequence[Row], columns: Sequence[int]
    ) -> Floats:
        rows = [row[1] if len(row[1]) == self._width else self._check_width(row) for row in batch]
        positions = [self._positions[j] for j in columns]
        cells = [row[j] for row in rows for j in positions]
        try:
            context = () if self._layout.is_version_1 else chain.from_iterable(rows)
            values = reader.read_numbers(cells, context)
            if (is_too_large := np.abs(values) > LARGEST).any():
                index = int(is_too_large.argmax())
                raise CellError(index, f"{cells[index][:40]} is beyond the limit of {LARGEST:g}")
        except CellError as error:
            i, k = divmod(error.index, len(columns))
            message = f"row {batch[i][0]}, column {self.names[columns[k]]!r}: {error.reason}"
            if 2 * sum(is_number(row[positions[k]]) for row in rows) <= len(rows):
                message += "; --one-hot encodes text, --drop leaves a column out, "
                message += "and --target names the labels"
            raise InputError(message) from None
        return values.reshape(len(rows), len(columns))
