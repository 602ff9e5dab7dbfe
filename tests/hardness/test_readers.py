import pytest

from rampmip.errors import InputError
from rampmip.hardness import Formula, read_dimacs, read_edge_list, write_dimacs


@pytest.fixture
def write_file(tmp_path):
    def write_text(text, encoding="utf-8"):
        path = tmp_path / "input.txt"
        path.write_bytes(text.encode(encoding))
        return path

    return write_text


@pytest.mark.parametrize(
    "text",
    [
        "p cnf 3 3\n1 -2 0\n3 0\n-1 2 0\n",
        "c a comment\nc\np  cnf\t3 3 \n\n 1\nc inside a clause\n-2 0 3 0 -1\n2\n0",
        "p cnf 3 3\r\n+1 -2 0\r\n3 3 0\r\n-1 2 -1 0\r\n%\r\n0\r\n\r\n",
    ],
)
def test_dimacs_as_it_is_written(write_file, text):
    formula = read_dimacs(write_file(text))
    assert (formula.variable_count, formula.literals.tolist()) == (3, [[1, -2], [3, 3], [-1, 2]])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_dimacs_as_windows_saves_it(write_file, encoding):
    path = write_file("c écrit à la main\r\np cnf 2 1\r\n1 -2 0\r\n", encoding)
    assert read_dimacs(path).literals.tolist() == [[1, -2]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no line 'p cnf"),
        ("1 2\n", "line 1: expected 'p cnf"),
        ("c 2022\n4 1 2 0\n", "line 2: a clause precedes 'p cnf.*WCNF"),
        ("h 1 2 0\n1 -1 0\n", "WCNF"),
        ("p wcnf 2 1\n3 1 2 0\n", "weighted formulas"),
        ("p cnf 2 0\n", "number of clauses must be"),
        ("p cnf 3 1\n1 2 3 0\n", "clause 1 has 3 literals"),
        ("p cnf 2 2\n1 2 0\n0\n", "clause 2 is empty"),
        ("p cnf 2 1\n1 -3 0\n", "the literal -3, but the variables are 1 to 2"),
        ("p cnf 2 1\n\n1 x 0\n", "line 3: expected an integer, found 'x'"),
        ("p cnf 2 2\n1 2 0\n", "declares 2 clauses, but the file has 1"),
        ("p cnf 2 1\n1 2 0\n1 0\n", "declares 1 clauses, but the file has more"),
        ("p cnf 2 1\n1 2\n", "does not end with 0"),
        ("p cnf 999999999 1\n1 2 0\n", "too many"),
    ],
)
def test_a_bad_formula_is_refused_by_name(write_file, text, cause):
    with pytest.raises(InputError, match=rf"input\.txt: .*{cause}"):
        read_dimacs(write_file(text))


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"absent\.cnf.*No such file"):
        read_dimacs(tmp_path / "absent.cnf")


def test_a_written_formula_reads_back(tmp_path):
    formula = Formula(5, [[1], [2, -2], [-4, 3]])
    write_dimacs(formula, tmp_path / "f.cnf", "two\nlines")
    again = read_dimacs(tmp_path / "f.cnf")
    assert (again.variable_count, again.literals.tolist()) == (5, formula.literals.tolist())


@pytest.mark.parametrize(
    "text",
    [
        "0 1\n1 7\n1 7\n",
        "# a graph\n% too\n0\t1  # first\n\n1\t7\n1\t7",
        "source,target,weight\r\n0,1,1\r\n1,7,2\r\n",
        '"node1";"node2"\n"0";"1"\n"1";"7"\n"1";"7"\n;\n',
        "0 1 {}\n1 7 {}\n1 7 {}\n",
        "0 1 1.0\n1 7 2.0\n",
        "c DIMACS\np edge 7 3\ne 0 1\ne 1 7\ne 1 7\n",
        "p edge 7 4\nn 1 9\ne 0 1\ne 1 0\ne 1 7 \ne 1 7\n",
        "0 1 1\n1 0 1\n1 7 2\n7 1 2\n",
        "8 2\n0 1 1\n1 7 2\n",
    ],
)
def test_edge_lists_as_they_are_written(write_file, text):
    assert read_edge_list(write_file(text)).edges == ((0, 1), (1, 7), (1, 7))


def test_size_line_resolves_an_ambiguous_first_line(write_file):
    path = write_file("5 2\n1 2\n2 3\n")
    assert read_edge_list(path, size_line=True).edges == ((1, 2), (2, 3))
    assert read_edge_list(path, size_line=False).edges == ((5, 2), (1, 2), (2, 3))


def test_a_reversed_edge_in_an_asymmetric_list_is_another_edge(write_file):
    assert len(read_edge_list(write_file("1 2\n2 1\n2 3\n")).edges) == 3


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("# nothing\n", "no edges"),
        ("1 2\n3\n", "line 2: expected two vertices"),
        ("a b\nb d\n", "line 2: expected an integer"),
        ("3 5\n1 2 1\n2 3 1\n", "line with the graph's size"),
        ("5 2\n1 2\n2 3\n", "either an edge or the counts.*--no-size-line"),
        ("3 3 2\n1 2 1\n2 3 1\n", "either an edge or the counts"),
        (",source,target\n0,5,6\n", "column of row numbers"),
        ("weight,source,target\n1,5,6\n", "must be the last column"),
        ("1,2\n#N/A,3\n", "line 2: expected an integer"),
        ("1 2 -1\n", "weight must be at least 1"),
        ("1 2 0.5\n", "expected an integer"),
        ("1 2 99999999999\n", "too many"),
        ("p cnf 2 1\n1 2 0\n", "not a graph"),
        ("%%MatrixMarket matrix coordinate integer symmetric\n3 3 1\n2 1 1\n", "not a graph"),
    ],
)
def test_a_bad_edge_list_is_refused_by_name(write_file, text, cause):
    with pytest.raises(InputError, match=cause):
        read_edge_list(write_file(text))
