import json
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest

from rampmip import InputError, Result, Status, load_result, read_problem, save_result, solve
from rampmip.data import read_again

FIXTURES = Path(__file__).parents[1] / "fixtures"
VERSION_1 = FIXTURES / "result_v1.json"


def test_every_field_and_the_standardisation_round_trip(tmp_path):
    (tmp_path / "data.csv").write_text("a,b,label\n1,7,n\n2,3,y\n4,1,n\n9,2,y\n8,8,y\n")
    problem = read_problem(tmp_path / "data.csv", standardize=True, nonnegative="a")
    result = solve(problem, threads=1)
    save_result(result, tmp_path / "first.json")
    loaded = load_result(tmp_path / "first.json")
    for field in fields(Result):
        before, after = getattr(result, field.name), getattr(loaded, field.name)
        assert np.array_equal(before, after) if isinstance(before, np.ndarray) else before == after
    assert loaded.scores(np.array([[1.0, 7.0]])) == pytest.approx(
        problem.X[0] @ result.coef + result.intercept
    )
    save_result(loaded, tmp_path / "second.json")
    assert (tmp_path / "second.json").read_text() == (tmp_path / "first.json").read_text()


def test_version_1_still_loads():
    result = load_result(VERSION_1)
    assert (result.status, result.classes) == (Status.OPTIMAL, ("no", "yes"))
    assert result.scores(np.array([[0.0], [14.0]])) == pytest.approx([-2.5, 1.0])


def test_version_2_still_loads_and_rereads_its_table():
    result = load_result(FIXTURES / "result-v2" / "result.json")
    assert result.categories == {"colour": ["blue", "red"]}
    problem = read_again(FIXTURES / "result-v2" / "data.csv", result.source, **result.settings)
    assert problem.X.tolist() == [[-1, 0, 0], [-0.5, 1, -1], [0, 0, 0], [0.5, 0, 0], [3, 1, -1]]
    assert problem.objective(result.coef, result.intercept) == pytest.approx(result.objective)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": "other"}, "not a rampmip result"),
        ({"version": 3}, "has version 3"),
        ({"source": {"categories": {"x": ["red"]}}}, "categories do not match"),
        ({"coef": [1, 2]}, "one finite number for each feature"),
        ({"coef": [None]}, "one finite number for each feature"),
        ({"status": "great"}, "corrupt"),
        ({"intercept": "0"}, "intercept has the wrong type"),
        ({"source": {"standardization": {"center": [0]}}}, "'scale' is missing"),
        ({"source": {"standardization": {"center": [0], "scale": [0]}}}, "out of range"),
    ],
)
def test_corrupt_results_are_refused(tmp_path, change, message):
    (tmp_path / "bad.json").write_text(json.dumps(json.loads(VERSION_1.read_text()) | change))
    with pytest.raises(InputError, match=message):
        load_result(tmp_path / "bad.json")


@pytest.mark.parametrize("contents", [b"", b"\x80\x04", b"[" * 100_000], ids=len)
def test_other_files_are_refused(tmp_path, contents):
    (tmp_path / "bad.json").write_bytes(contents)
    with pytest.raises(InputError, match="not a rampmip result"):
        load_result(tmp_path / "bad.json")
