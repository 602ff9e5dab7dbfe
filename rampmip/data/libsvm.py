"""LIBSVM files: a label, then index:value for each feature that is not zero."""

import re
from collections.abc import Iterator
from typing import NamedTuple, Self

from rampmip.data.cells import Row
from rampmip.data.numbers import is_number
from rampmip.data.source import Layout
from rampmip.data.text import TextFile
from rampmip.errors import InputError
from rampmip.model.validation import MAX_FEATURES

LABEL_COLUMN = "label"
_RECORD = re.compile(r"([^\s,;:]+|[+-]?[\d.]+:[^\s,;:]+)(\s+qid:\d+)?(\s+\d+:[^\s,;:]+)+\s*")
_INDEX = re.compile(r"\s([0-9]{1,18}):")


def _read_records(text: TextFile) -> Iterator[tuple[int, str]]:
    for row_number, line in text.enumerate_lines():
        if record := line.partition("#")[0].strip():
            yield row_number, record


def is_libsvm(text: TextFile) -> bool:
    # A row of zeros is a bare label, which does not identify the format.
    records = (record for _, record in _read_records(text))
    first_record = next((r for r in records if len(r.split()) > 1 or not _is_label(r)), "")
    return _RECORD.fullmatch(first_record) is not None


def _is_label(field: str) -> bool:
    return "," not in field and all(map(is_number, field.split(":", 1)))


class LibsvmFile(NamedTuple):
    text: TextFile
    indices: list[int]
    has_labels: bool
    row_count: int

    @classmethod
    def from_text(cls, text: TextFile, layout: Layout) -> Self:
        """Scan `text` for its feature indices, and for whether its records start with a label."""
        indices: set[str] = set()
        has_labels, row_count = True, 0
        for row_number, record in _read_records(text):
            first_field = record.split(maxsplit=1)[0]
            is_label = ":" not in first_field or layout.is_version_1
            if not row_count:
                has_labels = is_label
            elif is_label != has_labels:
                raise InputError(
                    f"row {row_number} starts with {first_field!r}; "
                    "either every row or none must start with a label"
                )
            indices.update(_INDEX.findall(record if has_labels else f" {record}"))
            row_count += 1
        used_indices = sorted({*map(int, indices)}) or [1]
        all_indices = range(min(used_indices[0], 1), max(used_indices[-1], 1) + 1)
        is_too_wide = len(all_indices) > MAX_FEATURES
        return cls(text, used_indices if is_too_wide else list(all_indices), has_labels, row_count)

    @property
    def names(self) -> list[str]:
        return [*(f"x{index}" for index in self.indices), *[LABEL_COLUMN] * self.has_labels]

    def read_rows(self) -> Iterator[Row]:
        """Yield each record as dense cells, with any label last."""
        positions = {str(index): position for position, index in enumerate(self.indices)}
        for row_number, record in _read_records(self.text):
            fields = record.split()
            cells, seen_indices = ["0"] * len(positions), set()
            for pair in fields[self.has_labels :]:
                index, colon, value = pair.partition(":")
                if index == "qid":
                    continue
                if not colon or index not in positions:
                    raise self._create_error(f"row {row_number}: {pair!r} is not index:value")
                if index in seen_indices:
                    raise self._create_error(f"row {row_number} gives index {index} twice")
                seen_indices.add(index)
                cells[positions[index]] = value
            yield row_number, cells + fields[: self.has_labels]

    def _create_error(self, message: str) -> InputError:
        return InputError(message + "; label:weight is not supported" * (not self.has_labels))
