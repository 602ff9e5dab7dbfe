"""Weka's ARFF files, and KEEL's variant. SciPy parses the attribute declarations.

The data section is read as CSV, because SciPy's reader ignores surplus cells, rejects strings and
non-ASCII categories, and does not locate errors.
"""

import csv
import re
from collections.abc import Iterator
from io import StringIO
from typing import NamedTuple, Self

lazy from scipy.io import arff

from rampmip.data.cells import Row
from rampmip.data.text import TextFile
from rampmip.errors import InputError

_KEEL_DECLARATION = re.compile(r"@(input|output)s?\s+(.*)", re.IGNORECASE)
_STRING_TYPE = re.compile(r"(?<=\s)string$", re.IGNORECASE)
_SINGLE_QUOTED_CELL = re.compile(r"(^|[,\t])\s*'")


def _read_records(text: TextFile) -> Iterator[tuple[int, str]]:
    for row_number, line in text.enumerate_lines():
        if (record := line.strip()) and not record.startswith("%"):
            yield row_number, record


def is_arff(text: TextFile) -> bool:
    _, first_record = next(_read_records(text), (0, ""))
    return first_record.lower().startswith("@relation")


class ArffFile(NamedTuple):
    text: TextFile  # the data section
    names: list[str]
    nominal_names: list[str]
    output_name: str | None  # the target that a KEEL file declares

    @classmethod
    def from_text(cls, text: TextFile) -> Self:
        declarations, output_name = [], None
        for row_number, record in _read_records(text):
            if record.lower().startswith("@data"):
                data_section = text._replace(skip_rows=row_number)
                break
            if keel_declaration := _KEEL_DECLARATION.fullmatch(record):
                if keel_declaration[1].lower() == "output":
                    output_name = keel_declaration[2]
            elif record.startswith("@"):
                # SciPy has no string type, and needs a space before a list of categories.
                declarations.append(_STRING_TYPE.sub("{any}", record).replace("{", " {", 1))
        else:
            raise InputError("the ARFF file has no @data line")
        try:
            _, metadata = arff.loadarff(StringIO("\n".join([*declarations, "@data\n"])))
        except (arff.ArffError, ValueError, csv.Error, StopIteration) as error:
            raise InputError(f"the ARFF header is malformed: {error}") from error
        names = [name.strip().strip("'\"") for name in metadata.names()]
        types = metadata.types()
        nominal_names = [name for j, name in enumerate(names) if types[j] == "nominal"]
        return cls(data_section, names, nominal_names, output_name)

    def read_rows(self) -> Iterator[Row]:
        for row_number, record in _read_records(self.text):
            if record.startswith("{"):
                raise InputError(f"row {row_number} is sparse ARFF; save it dense, or as LIBSVM")
            reader = csv.reader(
                [record],
                delimiter="," if "," in record else "\t",
                quotechar="'" if _SINGLE_QUOTED_CELL.search(record) else '"',
                escapechar="\\",
                skipinitialspace=True,
            )
            try:
                yield row_number, next(reader)
            except csv.Error as error:
                raise InputError(f"row {row_number} is malformed: {error}") from error
