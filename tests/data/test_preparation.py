"""Categories, missing values and the choice of two classes."""

import numpy as np
import pandas as pd
import pytest

from rampmip import InputError, read_problem
from rampmip.data import read_again, table


@pytest.fixture
def path(tmp_path):
    return tmp_path / "data.csv"


@pytest.mark.parametrize("min_bulk_bytes", [0, np.inf])
@pytest.mark.parametrize("negative", ["b", "rest"])
@pytest.mark.parametrize("seed", range(3))
def test_preparation_matches_pandas(path, monkeypatch, seed, negative, min_bulk_bytes):
    monkeypatch.setattr(table, "MIN_BULK_BYTES", min_bulk_bytes)
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "colour": rng.choice(["red", "None", "light, blue"], 80),
            "size": rng.normal(size=80),
            "doors": rng.choice(["2", "4", "more"], 80),
            "count": rng.integers(0, 5, 80).astype(float),
            "label": rng.choice(["a", "b", "c"], 80),
        }
    ).mask(rng.random((80, 5)) < 0.05)
    frame.to_csv(path, index=False, na_rep=["", "NA", "?"][seed])
    frame = frame.dropna().query("label != 'c'" if negative == "b" else "label == label")
    expected = pd.get_dummies(frame.drop(columns="label"), prefix_sep="=")
    problem = read_problem(
        path, one_hot=True, drop_incomplete=True, positive="a", negative=negative
    )
    assert sorted(problem.features) == sorted(expected)
    assert problem.X.tolist() == expected[list(problem.features)].to_numpy(float).tolist()
    assert problem.y.tolist() == np.where(frame.label == "a", 1, -1).tolist()
    assert problem.classes == (negative, "a")
    omitted = problem.source["table"]["omitted_rows"].values()
    row_numbers = [i for rows in omitted for a, b in rows["ranges"] for i in range(a, b + 1)]
    assert sorted(row_numbers) == sorted(set(range(2, 82)) - set(frame.index + 2))
    again = read_again(path, problem.source | {"categories": {"colour": ["forged"]}})
    assert (again.source, again.X.tolist()) == (problem.source, problem.X.tolist())


CLASSES = "x,label\n0.5,a\n1,b\n2,c\n"


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("x,label\nred,0\nblue,1\n", {}, "'red' is not a finite number; --one-hot"),
        ("x,label\nred,0\n,1\n", {"one_hot": True}, r"row 3, .* --drop-incomplete .*\(1 of 2\)"),
        ("x,label\n0.5,0\n1,1\n2.5x,1\n", {"one_hot": True}, "row 4, column 'x': '2.5x' is not"),
        ("x,z,label\n1,,0\n,2,1\n", {"drop_incomplete": True}, "every row has a missing value"),
        ("x,z,label\n1,,0\n2,,1\n", {"drop_incomplete": True}, "'z' has only missing values"),
        ("x,x=a,label\na,1,0\nb,3,1\n", {"one_hot": True}, "more than one feature is named 'x=a'"),
        (
            "name,x,label\n" + "".join(f"n{i},0.5,{i % 2}\n" for i in range(12)),
            {"one_hot": True},
            "'name' looks like a row identifier",
        ),
        (CLASSES, {"positive": "a"}, "3 classes: .* --positive and --negative"),
        (CLASSES, {"negative": "a"}, "'a' also needs --positive: column 'label' "),
        (CLASSES, {"positive": "a", "negative": "a"}, "--negative are both 'a'"),
        (CLASSES, {"positive": "a", "negative": "d"}, "'d' is absent: .*--target.* 'a', 'b', 'c'"),
    ],
)
def test_refusals_name_the_flag(path, text, options, message):
    path.write_text(text)
    with pytest.raises(InputError, match=message):
        read_problem(path, **options)


@pytest.mark.parametrize(
    ("labels", "options", "classes", "y"),
    [
        ("0 1.0 2 1", {"positive": 1, "negative": "2"}, (2, 1), [1, -1, 1]),
        ("0 1 2", {"positive": 0, "negative": "rest"}, ("rest", 0), [1, -1, -1]),
        ("0 1", {"negative": 1}, (1, 0), [1, -1]),
        ("0 1", {"positive": 0, "negative": "rest"}, (1, 0), [1, -1]),
        ("run rest walk", {"positive": "run", "negative": "rest"}, ("rest", "run"), [1, -1]),
        ("run rest walk", {"positive": "run", "negative": "*"}, ("not run", "run"), [1, -1, -1]),
        ("EU NA", {"positive": "NA"}, ("EU", "NA"), [-1, 1]),
    ],
)
def test_class_selection(path, labels, options, classes, y):
    path.write_text("x,label\n" + "".join(f"0.5,{label}\n" for label in labels.split()))
    problem = read_problem(path, **options)
    assert (problem.classes, problem.y.tolist()) == (classes, y)


def test_source_of_swapped_classes_reads_the_same_problem(path):
    path.write_text(CLASSES)
    swapped = read_problem(path, positive="a", negative="b").replace(positive="b")
    again = read_again(path, swapped.source)
    assert (again.classes, again.y.tolist()) == (("a", "b"), [-1, 1])


def test_missing_values_in_other_classes_are_irrelevant(path):
    path.write_text(CLASSES.replace("2,c", ",c"))
    assert read_problem(path, positive="a", negative="b").X.tolist() == [[0.5], [1]]


def test_arff_declares_numeric_categories(path):
    path.write_text("@relation r\n@attribute x {1,2}\n@attribute y {0,1}\n@data\n1,0\n2,1\n")
    assert read_problem(path, one_hot=True).features == ("x=1", "x=2")


def test_values_that_look_the_same_are_one_category_or_class(path):
    path.write_text(
        "x,label\nlight blue,été\nlight\u00a0blue,e\u0301te\u0301\nred,hiver\n", "utf-8"
    )
    problem = read_problem(path, one_hot=True)
    assert (problem.features, problem.y.tolist()) == (("x=light blue", "x=red"), [1, 1, -1])
