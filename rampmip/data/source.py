"""How a file is to be read, as plain values that a result or a certificate can store.

The field names are keys of those stored formats, and keywords of `read_problem`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

from rampmip.errors import InputError
from rampmip.model import validation

FORMATS = ("csv", "excel", "libsvm", "arff")
SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}
# Raise this whenever a file that was accepted is read differently or refused; see `version_1`.
READER_VERSION = 2


def _require_type(name: str, value: Any, expected_type: Any, description: str) -> None:
    if not isinstance(value, expected_type):
        raise InputError(f"{name} must be {description}, not {value!r}")


def to_column_list(option: str, columns: Any) -> list[str]:
    """Return one column or several as a list of strings. `option` names them in an error."""
    if isinstance(columns, str | int):
        columns = [columns]
    _require_type(option, columns, list | tuple, "a list of columns")
    return [str(column) for column in columns]


@dataclass(kw_only=True)
class Layout:
    """Where the cells of a file are. A field that is None is detected."""

    reader_version: int = READER_VERSION
    file_format: str | None = None
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header: bool | None = None
    skip_rows: int = 0
    sheet: str | None = None

    def __post_init__(self) -> None:
        if self.reader_version not in range(1, READER_VERSION + 1):
            raise InputError(
                f"reader_version must be at most {READER_VERSION}, not {self.reader_version!r}; "
                "a newer rampmip may read it"
            )
        for name in ("separator", "encoding", "sheet"):
            _require_type(name, getattr(self, name), str | None, "a string")
        _require_type("header", self.header, bool | None, "True or False")
        if self.file_format is not None:
            validation.require_choice("file_format", self.file_format, FORMATS)
        if self.decimal is not None:
            validation.require_choice("decimal", self.decimal, (".", ","))
        if self.skip_rows != 0:
            validation.require_positive_integer("skip_rows", self.skip_rows)
            validation.require_size(self.skip_rows, 0)
        self.skip_rows = int(self.skip_rows)
        if self.separator is not None:
            self.separator = SEPARATOR_NAMES.get(self.separator, self.separator)
            if len(self.separator) != 1 or self.separator in '"\r\n':
                raise InputError(f"separator must be one character, not {self.separator!r}")

    @property
    def is_version_1(self) -> bool:
        return self.reader_version == 1

    @classmethod
    def from_options(cls, options: Mapping[str, Any]) -> Self:
        """Build an instance from those `options` that are its fields."""
        names = {field.name for field in fields(cls)}
        return cls(**{name: value for name, value in options.items() if name in names})


@dataclass(kw_only=True)
class Source(Layout):
    """A layout, and how its table is prepared. A column is a name, or a number from 1."""

    target: str | int | None = None  # by default the last column
    weight: str | int | None = None
    columns: Sequence[str] = ()  # by default all the others
    drop: Sequence[str] = ()
    keep: Sequence[str] = ()  # features, even if they look like identifiers
    positive: str | float | None = None
    negative: str | float | None = None
    class_weight: str | None = None
    one_hot: bool = False
    drop_incomplete: bool = False
    standardize: bool = False
    robust_scale: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("target", "weight"):
            _require_type(name, getattr(self, name), str | int | None, "a column")
        for name in ("positive", "negative"):
            _require_type(name, getattr(self, name), str | int | float | None, "a label")
        for name in ("one_hot", "drop_incomplete", "standardize", "robust_scale"):
            _require_type(name, getattr(self, name), bool, "True or False")
        for name in ("columns", "drop", "keep"):
            setattr(self, name, to_column_list(name, getattr(self, name)))
        if self.standardize and self.robust_scale:
            raise InputError("give --standardize or --robust-scale, not both")
