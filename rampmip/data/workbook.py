"""Spreadsheet workbooks."""

from collections.abc import Iterator
from io import BytesIO
from typing import Any, NamedTuple, Self

lazy import python_calamine as calamine

from rampmip.data.cells import NumericCell, Row
from rampmip.data.source import Layout
from rampmip.errors import InputError


class Sheet(NamedTuple):
    name: str
    values: list[list[Any]]
    layout: Layout

    @classmethod
    def from_workbook(cls, contents: bytes, layout: Layout) -> Self:
        """Load the sheet of the workbook `contents` that `layout` selects."""
        sheet = _load_sheet(contents, layout)
        if not sheet.height:
            return cls(sheet.name, [], layout)
        # Version 1 read error cells as empty.
        values = sheet.to_python(skip_empty_area=False, preserve_errors=not layout.is_version_1)
        return cls(sheet.name, values, layout)

    def read_rows(self) -> Iterator[Row]:
        # Version 1 applied the decimal mark to numeric cells too.
        number_type = str if self.layout.is_version_1 else NumericCell

        def format_cell(cell: Any) -> str:
            if type(cell) is float:  # a double's repr reads back as the same double
                return number_type(repr(cell).removesuffix(".0"))
            return cell.value if type(cell) is calamine.CellError else str(cell)

        skip_rows = self.layout.skip_rows
        for row_number, cells in enumerate(self.values[skip_rows:], skip_rows + 1):
            yield row_number, list(map(format_cell, cells))


def _load_sheet(contents: bytes, layout: Layout) -> calamine.CalamineSheet:
    """Load `layout.sheet`, or else the first visible sheet with two rows and two columns."""
    try:
        workbook = calamine.CalamineWorkbook.from_filelike(BytesIO(contents))
        if layout.sheet is None:
            names = [
                metadata.name
                for metadata in workbook.sheets_metadata
                if metadata.visible == calamine.SheetVisibleEnum.Visible or layout.is_version_1
            ]
        elif layout.sheet in workbook.sheet_names:
            names = [layout.sheet]
        else:
            listed_names = ", ".join(workbook.sheet_names)
            raise InputError(f"there is no sheet {layout.sheet!r}, only {listed_names}")
        if not names:
            raise InputError("the workbook has no visible sheet; name one with --sheet")
        narrow_sheets = []
        for name in names:
            sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
            if min(sheet.height, sheet.width) >= 2:  # which most cover sheets are not
                return sheet
            narrow_sheets.append(sheet)
    except calamine.CalamineError as error:
        raise InputError(f"the file is not a readable workbook: {error}") from error
    return max(narrow_sheets, key=lambda sheet: min(sheet.height, sheet.width))
