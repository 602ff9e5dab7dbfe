"""Text files whose cells are delimited by a separator."""

import csv
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple, Self

import numpy as np
lazy from clevercsv import Detector

from rampmip.data.cells import Row
from rampmip.data.opening import CHUNK_BYTES
from rampmip.data.text import TextFile
from rampmip.errors import InputError

SEPARATORS = ",;\t| "
SAMPLE_CHARACTERS = 200_000


class DelimitedFile(NamedTuple):
    text: TextFile
    separator: str

    @classmethod
    def from_text(cls, text: TextFile, separator: str | None) -> Self:
        """Detect the separator of `text`, unless `separator` is given."""
        if separator is None:
            # Two lines from below any titles, since the detector is slow.
            sample = "".join(list(islice(filter(str.strip, text.read_lines()), 30))[-2:])
            sample = sample[:SAMPLE_CHARACTERS].replace("\0", "")  # on which the detector raises
            dialect = Detector().detect(sample, delimiters=SEPARATORS)
            separator = (dialect and dialect.delimiter) or ","
        return cls(text, separator)

    def read_rows(self) -> Iterator[Row]:
        # Strict, or an unclosed quote would consume the rest of the file.
        lines = self.text.read_lines()
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=True)
        row_number = first_row = self.text.skip_rows + 1
        try:
            for cells in reader:
                yield row_number, cells
                row_number = first_row + reader.line_num
        except csv.Error as error:
            raise InputError(f"row {row_number} has a malformed quote or cell: {error}") from error

    def starts_with_quote(self, row_number: int) -> bool:
        with self.text.open_stream(row_number) as stream:
            return stream.read(1) == '"'

    def has_more_rows_than(self, max_row_count: int, first_row: int) -> bool:
        """Count the non-empty rows from `first_row` on, in constant memory and without parsing."""
        ignored_bytes = f" \t{self.separator}".encode()
        row_count, is_quoted, follows_line_end = 0, False, True
        with self.text.open_stream(first_row) as stream:
            while row_count <= max_row_count and (chunk := stream.read(CHUNK_BYTES)):
                codes = np.frombuffer(chunk.encode().translate(None, ignored_bytes), np.uint8)
                if not len(codes):
                    continue
                is_line_end = (codes == ord("\n")) | (codes == ord("\r"))
                if is_quoted or '"' in chunk:
                    in_quotes = np.logical_xor.accumulate(codes == ord('"')) ^ is_quoted
                    is_line_end &= ~in_quotes
                    is_quoted = bool(in_quotes[-1])
                row_count += int(follows_line_end and not is_line_end[0])
                row_count += int(np.count_nonzero(is_line_end[:-1] > is_line_end[1:]))
                follows_line_end = bool(is_line_end[-1])
        return row_count > max_row_count
