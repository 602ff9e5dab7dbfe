import openpyxl
import pytest
from python_calamine import CalamineWorkbook

from rampmip import InputError, read_problem
from rampmip.data import read_again

ROWS = [["a", "label"], [1.234, 0], [2.125, 0], [2.5, 1], [3, 1]]
COLUMN = [[1.234], [2.125], [2.5], [3]]


@pytest.fixture
def save_workbook(tmp_path):
    def save_sheets(**sheets):
        workbook = openpyxl.Workbook()
        workbook.active.append(["A cover sheet"])
        for name, rows in sheets.items():
            sheet = workbook.create_sheet(name)
            sheet.sheet_state = "hidden" if name == "hidden" else "visible"
            for row in rows:
                sheet.append(row)
        workbook.save(tmp_path / "data.xlsx")
        return tmp_path / "data.xlsx"

    return save_sheets


def test_offset_table_below_a_title(save_workbook):
    path = save_workbook(data=[["Title"], [], *([None, *row] for row in ROWS)])
    problem = read_problem(path)
    assert (problem.X.tolist(), problem.source["table"]["sheet"]) == (COLUMN, "data")
    with pytest.raises(InputError, match="no sheet 'other', only Sheet, data"):
        read_problem(path, sheet="other")


@pytest.mark.parametrize("decimal", [None, ","])
def test_decimal_mark_applies_to_text_cells_only(save_workbook, decimal):
    path = save_workbook(data=[*ROWS[:3], ["2,5", 1], ROWS[4]])
    assert read_problem(path, decimal=decimal).X.tolist() == COLUMN
    assert read_again(path, {"decimal": decimal}).X.tolist() == [[1234], [2125], [2.5], [3]]


def test_hidden_sheets_are_read_only_by_name(save_workbook):
    path = save_workbook(hidden=[ROWS[0], [8, 0], [9, 1]], data=ROWS)
    assert read_problem(path).X.tolist() == COLUMN
    assert read_problem(path, sheet="hidden").X.tolist() == [[8], [9]]
    assert read_again(path, {}).X.tolist() == [[8], [9]]


def test_later_sheets_are_not_loaded(save_workbook):
    path = save_workbook(data=ROWS, scratch=[[1]])
    workbook = openpyxl.load_workbook(path)
    workbook["scratch"]["XFD1048576"] = 1
    workbook.save(path)
    with pytest.raises(Exception, match="limit"):
        CalamineWorkbook.from_path(path).get_sheet_by_name("scratch", load_merged_cells=False)
    assert read_problem(path).X.tolist() == COLUMN


def test_a_row_of_errors_is_not_an_empty_row(save_workbook):
    path = save_workbook(data=[*ROWS[:2], ["#DIV/0!"] * 2, *ROWS[2:]])
    with pytest.raises(InputError, match="sheet 'data': row 3, column 'a'"):
        read_problem(path)
    assert read_problem(path, drop_incomplete=True).X.tolist() == COLUMN
    assert read_again(path, {}).X.tolist() == COLUMN
