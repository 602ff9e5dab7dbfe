"""The roles of a file's columns."""

import json

import numpy as np
import pytest

from rampmip import InputError, read_problem
from rampmip.data import read_again

TEXT = "id,kind,a,b,w\nann,yes,1,5,2\nbob,no,2,5,1\ncy,no,4,5,0\ndi,no,-3,5,3\n"
ROLES = {"target": "kind", "weight": "w", "drop": "id"}


@pytest.fixture
def path(tmp_path):
    (tmp_path / "data.csv").write_text(TEXT)
    return tmp_path / "data.csv"


def test_roles_by_name_or_number(path):
    problem = read_problem(path, **ROLES)
    assert (problem.features, problem.classes) == (("a", "b"), ("no", "yes"))
    assert problem.weights.tolist() == [2, 1, 0, 3]
    problem = read_problem(path, target=2, columns=["w,3"], positive="no")
    assert (problem.features, problem.y.tolist()) == (("w", "a"), [-1, 1, 1, 1])


def test_bounds_by_name(path):
    problem = read_problem(
        path, **ROLES, lower={"*": -2, "b": 0.5}, nonnegative="b", nonpositive="a"
    )
    assert (problem.lower.tolist(), problem.upper.tolist()) == ([-2, 0.5], [0, np.inf])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "class"}, "no column 'class' among 'id', 'kind'"),
        ({"drop": ()}, "row 2, column 'id': 'ann' is not a finite number; --one-hot .* --drop"),
        ({"target": None}, "column 'w' is the target"),
        ({"weight": "a"}, "row 5, column 'a': a weight cannot be negative"),
        ({"drop": "id,a,b"}, "no feature columns"),
        ({"lower": {"w": 0}}, "no column 'w'"),
        ({"positive": "maybe"}, "'maybe' is neither"),
    ],
)
def test_invalid_roles(path, options, message):
    with pytest.raises(InputError, match=message):
        read_problem(path, **ROLES | options)


def test_a_stored_source_gives_the_same_problem(path):
    original = read_problem(
        path,
        **ROLES,
        standardize=True,
        class_weight="balanced",
        positive="no",
        nonnegative="a",
        C=2,
    )
    source, settings = json.loads(json.dumps([original.source, original.settings]))
    source["standardization"]["scale"] = [9.0, 9.0]  # never trusted
    again = read_again(path, source, **settings)
    for name in ("X", "y", "weights", "lower"):
        assert (getattr(again, name) == getattr(original, name)).all()
    assert (again.source, again.settings) == (original.source, original.settings)


@pytest.mark.parametrize(
    "source", [[], {"target": []}, {"separator": 3}, {"skip_rows": "x"}, {"reader_version": 3}]
)
def test_a_corrupt_source_is_refused(path, source):
    with pytest.raises(InputError, match=r"must be|corrupt"):
        read_again(path, source)


def write_table(path, **columns):
    rows = [columns, *zip(*columns.values(), strict=True)]
    path.write_text("".join(",".join(map(str, row)) + "\n" for row in rows))


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("case", range(1001, 1013)),
        ("case", [3, 7, 1, 12, 5, 9, 2, 11, 4, 8, 10, 6]),
        ("PassengerId", range(5, 41, 3)),
        ("sample_id", [*range(0, 110, 10), 50]),
    ],
)
def test_identifiers_need_a_decision(path, name, values):
    write_table(path, **{name: values}, a=[0.5, 2, 3] * 4, label=[0, 1] * 6)
    with pytest.raises(InputError, match=f"{name}' looks like a row identifier.*--drop.*--keep"):
        read_problem(path)
    assert read_problem(path, drop=name).features == ("a",)
    for options in ({"keep": name}, {"columns": [name, "a"]}):
        assert read_problem(path, **options).X[:, 0].tolist() == list(values)


def test_distinct_measurements_and_repeated_codes_are_features(path):
    write_table(
        path, lipid=range(0, 36, 3), store_id=[1, 2, 3] * 4, y=range(0, 24, 2), ok=[0, 1] * 6
    )
    assert read_problem(path).features == ("lipid", "store_id", "y")


def test_a_saved_index_can_still_be_named(path):
    write_table(path, **{"Unnamed: 0": [0, 1]}, a=[5, 7], label=[0, 1])
    assert read_problem(path, drop="Unnamed: 0", target=3).features == ("a",)
    assert read_problem(path, keep="Unnamed: 0").X.tolist() == [[0, 5], [1, 7]]


@pytest.mark.parametrize("name", ["label", "Class", "y"])
def test_a_target_that_is_not_last_must_be_named(path, name):
    write_table(path, **{name: [0, 1, 1]}, a=[0.5, 1, 2], flag=[1, 1, 0])
    with pytest.raises(InputError, match=f"'flag', but another is named '{name}'.*--target"):
        read_problem(path)
    assert read_problem(path, target=name).y.tolist() == [-1, 1, 1]
    assert read_problem(path, target="flag").features == (name, "a")


def test_without_an_intercept_nothing_is_centred(path):
    problem = read_problem(
        path, target="kind", columns="a,b", standardize=True, fit_intercept=False
    )
    assert problem.X[:, 0] == pytest.approx(np.array([1, 2, 4, -3]) / 7.5**0.5)
    assert problem.X[:, 1].tolist() == [1, 1, 1, 1]
