"""From a file of any format to its rows of strings, numbered as an editor shows them."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from rampmip.data import version_1
from rampmip.data.arff import ArffFile, is_arff
from rampmip.data.cells import Row
from rampmip.data.delimited import DelimitedFile
from rampmip.data.libsvm import LibsvmFile, is_libsvm
from rampmip.data.opening import Contents, read_bytes
from rampmip.data.source import Layout
from rampmip.data.text import TextFile
from rampmip.data.workbook import Sheet

MAX_FILE_BYTES = 2_000_000_000
MAX_WORKBOOK_BYTES = 200_000_000  # a workbook is compressed, and is loaded whole
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


class TableFile(NamedTuple):
    """A file's rows, and what its format declares about them."""

    read_rows: Callable[[], Iterator[Row]]
    names: Sequence[str] | None = None  # None if a row of the file may be a header
    nominal_names: Sequence[str] = ()
    target_name: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    delimited: DelimitedFile | None = None
    libsvm: LibsvmFile | None = None


def open_table_file(path: Path, layout: Layout) -> TableFile:
    """Open `path`. Workbooks are detected by suffix, LIBSVM and ARFF by their first record."""
    file_format = layout.file_format
    if file_format == "excel" or (file_format is None and path.suffix.lower() in WORKBOOK_SUFFIXES):
        sheet = Sheet.from_workbook(read_bytes(path, MAX_WORKBOOK_BYTES), layout)
        return TableFile(sheet.read_rows, sheet=sheet.name)
    contents = Contents.from_path(path, MAX_FILE_BYTES)
    detection = (version_1.ENCODINGS, contents.byte_count + 1) if layout.is_version_1 else ()
    text = TextFile.from_contents(contents, layout.encoding, layout.skip_rows, *detection)
    if file_format == "libsvm" or (file_format is None and is_libsvm(text)):
        libsvm = LibsvmFile.from_text(text, layout)
        return TableFile(libsvm.read_rows, libsvm.names, encoding=text.encoding, libsvm=libsvm)
    if file_format == "arff" or (file_format is None and not layout.is_version_1 and is_arff(text)):
        arff = ArffFile.from_text(text)
        return TableFile(
            arff.read_rows, arff.names, arff.nominal_names, arff.output_name, encoding=text.encoding
        )
    delimited = DelimitedFile.from_text(text, layout.separator)
    return TableFile(delimited.read_rows, encoding=text.encoding, delimited=delimited)
