"""The same table, saved in different formats and layouts."""

import bz2
import gzip
import lzma
import os
from compression import zstd
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import dump_svmlight_file

from rampmip import InputError, read_problem
from rampmip.data import delimited, opening, table, table_file

X = [[1.5, 1200.25], [-0.25, 3.0], [0.1, 0.0], [7.0, -42.5]]
Y = [1, -1, -1, 1]
BODY = "1.5,1200.25,1\n-0.25,3,0\n0.1,0,0\n7,-42.5,1\n"
PLAIN = "a,b,label\n" + BODY
GERMAN = PLAIN.replace(",", ";").replace(".", ",")
ARFF = (
    "% a comment\n@RELATION test\n@attribute a NUMERIC\n@attribute 'b' real\n"
    "@attribute label {0,1}\n\n@DATA\n" + BODY
)


def add_row_labels(header, *prefixes):
    return header + "\n" + "".join(map("{},{}\n".format, prefixes, BODY.split(), strict=True))


@pytest.fixture(params=["row by row", "in bulk"])
def read(tmp_path, monkeypatch, request):
    if request.param == "in bulk":
        monkeypatch.setattr(table, "MIN_BULK_BYTES", 0)
        monkeypatch.setattr(opening, "MAX_BUFFERED_BYTES", 0)

    def write_and_read(contents, name="data.csv", **options):
        path = tmp_path / name
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return read_problem(path, **options)

    return write_and_read


def assert_expected_table(problem, features=("a", "b")):
    assert (problem.X.tolist(), problem.y.tolist(), problem.features) == (X, Y, features)


LAYOUTS = {
    "plain": PLAIN,
    "tabs": PLAIN.replace(",", "\t"),
    "bars": PLAIN.replace(",", "|"),
    "spaces": PLAIN.replace(",", " "),
    "aligned": " a     b label\n 1.5  1200.25 1\n-0.25    3   0\n 0.1     0   0\n 7   -42.5   1\n",
    "padded": PLAIN.replace(",", " , "),
    "decimal commas": GERMAN,
    "decimal commas and tabs": GERMAN.replace(";", "\t"),
    "quoted decimal commas": "\n".join(
        '"' + line.replace(";", '","') + '"' for line in GERMAN.split()
    ),
    "thousands": PLAIN.replace("1200.25", '"1,200.25"'),
    "german thousands": GERMAN.replace("1200,25", "1.200,25"),
    "typeset minus": PLAIN.replace("-", "\u2212"),
    "windows": b"\xef\xbb\xbf" + PLAIN.replace("\n", "\r\n").encode(),
    "old mac": PLAIN.replace("\n", "\r"),
    "utf-16": PLAIN.replace(",", "\t").encode("utf-16"),
    "titles": "Survey, spring\n\n2024\n" + PLAIN,
    "padded title": "Survey,,\n,,\n" + PLAIN + ",,\n\n",
    "separator hint": "sep=;\n" + GERMAN,
    "empty rows": PLAIN.replace("\n", "\n\n"),
    "trailing separator": PLAIN.replace("\n", ",\n"),
    "row labels": add_row_labels(",a,b,label", 0, 1, 2, 3),
    "index read back twice": add_row_labels(
        "Unnamed: 0.1,Unnamed: 0,a,b,label", "0,4", "1,2", "2,9", "3,7"
    ),
    "two index levels": add_row_labels(",,a,b,label", "p,0", "p,1", "q,0", "q,1"),
    "two levels read back": add_row_labels(
        "Unnamed: 0,Unnamed: 1,a,b,label", "p,0", "p,1", "q,0", "q,1"
    ),
    "write.table": add_row_labels('"a","b","label"', '"9"', '"2"', '"5"', '"1"').replace(",", " "),
    "write.table unquoted": add_row_labels("a,b,label", "p", "q", "r", "s").replace(",", "\t"),
    "unnamed label": "a,b,\n" + BODY,
    "arff": ARFF,
    "arff with comments": ARFF.replace("0.1,0,0", "% a comment\n0.1, 0, '0'"),
    "keel": ARFF.replace("real", "real [-50, 2000]").replace(
        "\n@DATA", "@inputs a, b\n@outputs label\n@data"
    ),
    **{module.__name__: module.compress(PLAIN.encode()) for module in (gzip, bz2, lzma, zstd)},
    "labels spelled two ways": PLAIN.replace("-42.5,1", "-42.5,+1.0"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_ordinary_layouts_give_the_same_numbers(read, layout):
    assert_expected_table(read(LAYOUTS[layout]))


@pytest.mark.parametrize(
    "text", [BODY, "Title\n" + BODY, ",Title,\n" + BODY, BODY.replace(",", ";").replace(".", ",")]
)
def test_no_header(read, text):
    assert_expected_table(read(text), ("x1", "x2"))


def test_numbers_as_column_names(read):
    assert_expected_table(read("0,1,label\n" + BODY), ("0", "1"))
    assert_expected_table(read("0.5,0.1,2\n" + BODY, header=True), ("0.5", "0.1"))
    for index in (False, True):
        text = pd.DataFrame(np.column_stack([X, Y])).to_csv(index=index)
        assert_expected_table(read(text), ("0", "1"))


def test_header_option_keeps_the_first_data_row(read):
    assert_expected_table(read("a,b,\n" + BODY, header=True))
    assert read("a,\n1,0\n2,1\n", header=True).X.tolist() == [[1], [2]]
    with pytest.raises(InputError, match="row 1 names 1 of 3 columns"):
        read("a,,\n" + BODY, header=True)


def test_headerless_text_columns(read):
    codes = "".join(map("{},{}\n".format, ["A7", 12, "B3", "C1"], BODY.split(), strict=True))
    assert_expected_table(read(codes, drop=1), ("x2", "x3"))
    assert read("red,yes\nblue,no\nred,no\nblue,yes\n", one_hot=True).y.tolist() == [1, -1, -1, 1]


def test_dropped_columns_are_evidence_of_the_decimal_mark(read):
    text = "price\trate\tlabel\n37.175\t0,5\t0\n37.675\t1,5\t1\n"
    with pytest.raises(InputError, match="give --decimal"):
        read(text, drop="rate")
    assert read(text, drop="rate", decimal=",").X.tolist() == [[37175], [37675]]
    semicolons = text.replace(",", ".").replace("\t", ";")
    assert read(semicolons, drop="rate").X.tolist() == [[37.175], [37.675]]
    with pytest.raises(InputError, match=r"row 42, .* give --decimal"):
        read("a;label\n" + "950;0\n" * 40 + "1.200;1\n")


def test_keel_names_its_target(read):
    text = "@relation r\n@attribute kind{é,'x y'}\n@attribute note string\n@attribute a real\n"
    text += "@outputs kind\n@data\né,'p, q',1\n'x y',r,2\n"
    problem = read(text, drop="note")
    assert (problem.X.tolist(), problem.classes) == ([[1], [2]], ("x y", "é"))


def test_a_pipe_is_read_once():
    reader, writer = os.pipe()
    os.write(writer, gzip.compress(PLAIN.encode()))
    os.close(writer)
    assert_expected_table(read_problem(f"/dev/fd/{reader}"))
    os.close(reader)


@pytest.mark.parametrize(
    ("encoding", "features"),
    [
        ("cp1252", ("Größe", "Länge")),
        ("cp1251", ("длина", "ширина")),
        ("shift_jis", ("身長", "体重")),
        ("gbk", ("长度", "宽度")),
    ],
)
def test_legacy_encodings(read, encoding, features):
    contents = (",".join(features) + ",Klasse\n" + BODY).encode(encoding)
    assert_expected_table(read(contents), features)
    assert_expected_table(read(contents, encoding=encoding), features)


def test_options_resolve_ambiguous_files(read):
    text = "a;label\n1,234;1\n2,500;0\n"
    assert read(text, decimal=",").X.tolist() == [[1.234], [2.5]]
    assert read(text, decimal=".").X.tolist() == [[1234], [2500]]
    assert_expected_table(read("made,by,me\n" + PLAIN, skip_rows=1))
    assert_expected_table(read(PLAIN.replace(",", "~"), separator="~"))


def test_doubles_are_exact_across_batches(read):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(9000, 3)) * 10.0 ** rng.integers(-30, 30, (9000, 3))
    text = "".join(f"{a!r},{b!r},{c!r},{i % 2}\n" for i, (a, b, c) in enumerate(values.tolist()))
    assert (values == read(text).X).all()
    assert (values == read(text.replace(",", ";").replace(".", ",")).X).all()


def test_numbers_halfway_between_doubles_are_rounded_correctly(read):
    halfway = "1.00000000000000011102230246251565404236316680908203125"
    texts = [halfway, halfway + "01", "9007199254740993", "2.2250738585072011e-308", "4.9e-324"]
    problem = read("".join(f"{text},{i % 2}\n" for i, text in enumerate(texts)))
    assert problem.X[:, 0].tolist() == [float(Fraction(text)) for text in texts]


@pytest.mark.parametrize(
    "invalid_row",
    [
        "?;1;x",
        "inf;1;x",
        "nan;1;x",
        ";1;x",
        "1.5;1;x",
        "1\0002;1;x",
        "1;1",
        "1",
        "1;1;x;y",
        "1;;x",
        "1;2;x",
        '1;1;"x',
    ],
)
@pytest.mark.parametrize("above", ["", "\n\n", '1;1;"two\nlines"\n'])
def test_error_after_the_first_rows_has_the_right_row_number(read, invalid_row, above):
    text = "a;label;note\n" + "0,5;1;x\n1,5;0;x\n" * 49 + above + invalid_row + "\n"
    with pytest.raises(InputError, match=rf"row {102 if above else 100}\b"):
        read(text, target="label", drop="note")


def test_libsvm_with_a_bare_label_or_high_indices(read):
    assert read("0.0\n1.0 1:2 2:1\n").X.tolist() == [[0, 0], [2, 1]]
    text = "1 1:2 70000:1\n0 5:1 70000:3\n"
    assert read(text).features == ("x1", "x5", "x70000")
    assert read(text, columns="x70000,x1").X.tolist() == [[1, 2], [3, 0]]


@pytest.mark.parametrize(("zero_based", "features"), [(False, ("x1", "x2")), (True, ("x0", "x1"))])
def test_libsvm(tmp_path, zero_based, features):
    path = str(tmp_path / "data")
    dump_svmlight_file(np.array(X), Y, path, zero_based=zero_based, comment="made for a test")
    assert_expected_table(read_problem(path), features)


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ("", "the file is empty"),
        ("a,b,label\n", "no rows of data"),
        (("\ufeff" + PLAIN + '1\0,"2;\n').encode(), "row 6 has a malformed quote"),
        ("label\n1\n0\n", "only one column"),
        ("Title\n\n" + PLAIN.replace("0.1", ""), "row 6, column 'a': the value is missing"),
        (PLAIN.replace("0.1", "nan"), "row 4, column 'a': the value is missing; --drop-inc"),
        (PLAIN.replace("0.1", "inf"), "row 4, column 'a': 'inf' is not a finite number"),
        *[
            (PLAIN.replace(",0\n", f",{na}\n"), "row 3, .* marks a missing")
            for na in ("NA", "?", "#N/A")
        ],
        ("4,2,no,yes\n" + BODY, "row 1 has 4 cells, more than .* --skip-rows 1"),
        ("4,2\n" + BODY, "row 1 has 2 cells; .* --skip-rows 1"),
        ("0,1,2\n" + BODY.replace(",0\n", ",2\n"), "could be data; give --header"),
        ("7,8,9\n" + BODY, "if row 1 names the columns, give --header"),
        ("a;label\n37.175;0\n37.675;1\n", "'37.175' may hold a decimal or a thousands mark"),
        ("0:1 2:1.5\n1:3 2:-1\n", "label:weight"),
        ("0:1 1:1.5\n1:3 1:-1\n", "label:weight"),
        ("1 1:1.5\n1:3 2:-1\n", "row 2 starts with '1:3'"),
        (ARFF.replace("7,-42.5,1", "7,-42,5,1"), "row 11 has 4 cells"),
        (ARFF.replace("7,-42.5,1", "{0 7}"), "row 11 is sparse ARFF"),
        (ARFF.replace("real", "imaginary"), "the ARFF header is malformed"),
        (ARFF.partition("@DATA")[0], "no @data line"),
        (gzip.compress(PLAIN.encode())[:-12], "the compressed data are corrupt"),
        (gzip.compress(PLAIN.encode())[:10] + bytes(range(255, 200, -1)), "are corrupt"),
        (lzma.compress(PLAIN.encode())[:20] + bytes(90), "the compressed data are corrupt"),
        (PLAIN.replace("0.1", "1_0"), "row 4, column 'a': '1_0' is not"),
        (PLAIN.replace("0.1", "1e999"), "row 4, column 'a': 1e999 is beyond the limit"),
        (PLAIN.replace("0.1,", ""), "row 4 has 2 cells"),
        (PLAIN.replace("0.1", "0,1"), "row 4 has 4 cells"),
        (PLAIN.replace("0.1,0,0", '0.1,0,"0'), "row 4 has a malformed quote"),
        (PLAIN.replace("0.1,0,0", "0.1,0,"), "row 4, column 'label': the value is missing"),
        (PLAIN + "1,1,maybe\n", "3 classes: row 6 has 'maybe'"),
        (PLAIN.replace(",0\n", ",1\n"), "only one class"),
        (PLAIN.replace("a,b", "a,a"), "more than one feature is named 'a'"),
        (BODY.replace("1.5", "?"), "row 1, column 'x1': the value is missing"),
        (BODY.replace("1.5", "one"), "row 1, column 1: 'one' is not .* --header .* --no-header"),
        (BODY.replace("1200.25,1", "1200.25"), "row 1 has 2 cells"),
        ("a,b,label\n" + "".join(f"9,{r}\n" for r in BODY.split()), "row 2 has 4 cells"),
        (GERMAN.replace("0,1", "0.1"), "row 4, column 'a': '0.1' does not fit the decimal mark"),
        ("a;label\n1,234;1\n2,500;0\n", "row 2, column 'a': '1,234' may hold a decimal or a"),
        ("1 1:2\n\n0 1:3 oops\n", "row 3: 'oops' is not index:value"),
        ("1 1:2\n0 1:3 1:4\n", "row 2 gives index 1 twice"),
        ("1 1:2\n0" + "".join(f" {j}:1" for j in range(1, 2002)), "2,001 features; the limit"),
        (np.random.default_rng(0).bytes(2000), "not text"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "bytes",
)
def test_refusals_name_the_cause(read, contents, message):
    with pytest.raises(InputError, match=rf"data\.csv: .*{message}"):
        read(contents)


def test_unreadable_files(read, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="not a readable workbook"):
        read(PLAIN, "data.xlsx")
    with pytest.raises(InputError, match="not text in klingon"):
        read(PLAIN, encoding="klingon")
    with pytest.raises(InputError, match="No such file"):
        read_problem(tmp_path / "absent.csv")
    monkeypatch.setattr(table_file, "MAX_FILE_BYTES", 10)
    with pytest.raises(InputError, match="bytes; the limit is 10"):
        read(PLAIN)
    monkeypatch.setattr(table_file, "MAX_FILE_BYTES", 1000)
    with pytest.raises(InputError, match="the contents exceed the limit of 1,000 bytes"):
        read(gzip.compress((PLAIN + BODY * 100).encode()), "data.csv.gz")


@pytest.mark.parametrize(("limit", "value"), [("MAX_ROWS", 100), ("MAX_CELLS", 200)])
def test_too_many_rows_are_refused_before_parsing(read, monkeypatch, limit, value):
    monkeypatch.setattr(table, limit, value)
    monkeypatch.setattr(delimited, "CHUNK_BYTES", 7)
    text = "a,b,note,label\r\n" + '1.5,2,"two\nlines",0\r\n\r\n,,,\r\n3,4,,1\r\n' * 50
    assert len(read(text, drop="note").X) == 100
    with pytest.raises(InputError, match="more than 100 rows of 2 features"):
        read(text + "unparseable", drop="note")
