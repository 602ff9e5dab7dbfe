"""From the text of the target column to two classes."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from rampmip.arrays import Ints
from rampmip.data import version_1
from rampmip.data.cells import MISSING_MARKERS, TextColumn, format_listing, normalize_text
from rampmip.data.numbers import parse_number
from rampmip.data.source import Source
from rampmip.errors import InputError

type Label = int | float | str

REST = "rest"  # all classes but the positive one, unless a class has this name
ALL_OTHERS = "*"  # likewise


def parse_label(text: str) -> Label:
    """Return a number if `text` is one, so that 1, +1 and 1.0 are the same label."""
    if text.isalpha():
        return text
    number = parse_number(text.replace(",", "."), ".")
    if number is None or not abs(number) < 2**53:
        return text
    return int(number) if number.is_integer() else number


def _describe_labels(labels: list[Label], column_name: str) -> str:
    return f"column {column_name!r} (--target) has the labels {format_listing(labels)}"


class ClassSelection(NamedTuple):
    """The classes that `--positive` and `--negative` name."""

    positive: Label | None
    negative: Label | None
    merged_name: str | None  # the one label for all other classes, if they are merged
    missing_markers: frozenset[str]

    @classmethod
    def from_source(cls, source: Source, column: TextColumn, name: str) -> ClassSelection:
        """Check the labels in `source` against the target `column`, which is called `name`."""
        normalize = str.strip if source.is_version_1 else normalize_text
        positive, negative = (
            None if label is None else parse_label(normalize(str(label)))
            for label in (source.positive, source.negative)
        )
        markers = version_1.MISSING_LABELS if source.is_version_1 else MISSING_MARKERS
        markers -= {label for label in (positive, negative) if label}  # NA can be a class
        if negative is None:
            return cls(positive, None, None, markers)
        labels = list({parse_label(text): None for text in column.values if text not in markers})
        if positive is None and len(labels) == 2 and negative in labels:
            positive = labels[1 - labels.index(negative)]
        if positive is None:
            raise InputError(
                f"--negative {negative!r} also needs --positive: {_describe_labels(labels, name)}"
            )
        if positive == negative:
            raise InputError(f"--positive and --negative are both {positive!r}")
        merged_name = None
        if negative in (REST, ALL_OTHERS) and negative not in labels:
            negative = None
            if len(labels) > 2:
                merged_name = f"not {positive}" if REST in labels else REST
        for flag, label in (("--positive", positive), ("--negative", negative)):
            if label is not None and label not in labels:
                raise InputError(f"{flag} {label!r} is absent: {_describe_labels(labels, name)}")
        return cls(positive, negative, merged_name, markers)

    def find_other_labels(self, column: TextColumn) -> set[str]:
        """Return the strings in the target `column` that belong to neither class."""
        if self.negative is None:
            return set()
        selected = (self.positive, self.negative)
        others = {text for text in column.values if parse_label(text) not in selected}
        return others - self.missing_markers

    def read_labels(
        self, column: TextColumn, row_numbers: Ints, name: str, has_header: bool
    ) -> Any:
        """Return the labels in `column`, which is called `name`. There must be exactly two."""
        values = list(map(parse_label, column.values))
        if self.merged_name is not None:
            values = [value if value == self.positive else self.merged_name for value in values]
        # Arrays of objects are slow, but only they keep 1 and 0.5, or 1 and "no", as they are.
        is_integral = all(isinstance(value, int) for value in values)
        labels = np.array(values, dtype=int if is_integral else object)[column.codes]
        if len(set(values)) == 2:
            return labels
        counts = Counter(labels.tolist())
        if len(counts) == 1:
            raise InputError(
                f"column {name!r} has only one class, {values[0]!r}; the labels (--target) need two"
            )
        first, second, third = (label for label, _ in counts.most_common(3))
        row_number = row_numbers[labels.tolist().index(third)]
        advice = (
            "choose two with --positive and --negative (a label, or rest), "
            "or another column with --target"
        )
        if not has_header and len(counts) == 3 and counts[labels[0]] == 1:
            advice = f"if row {row_numbers[0]} names the columns, give --header; or {advice}"
        raise InputError(
            f"column {name!r} has {len(counts):,} classes: row {row_number} has {third!r}, "
            f"beside {first!r} and {second!r}; {advice}"
        )
