import json

import numpy as np
import pytest

from rampmip import InputError, Problem, read_problem, solve, verify
from tests.brute_force import compute_exact_objective
from tests.random_problems import create_tiny_problem

# With w = (1, 0) and b = 0 the margins are -3, 1/2 and 2.
X, Y = [[3.0, 1.0], [0.5, 1.0], [2.0, 1.0]], [-1, 1, 1]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, 1.5 / 3),
        ({"cap": 2}, 2.5 / 3),
        ({"margin": 4}, (1 + 7 / 8 + 1 / 2) / 3),
        ({"loss": "hard-margin"}, 2 / 3),
        ({"sample_weight": [0, 3, 1]}, 1.5 / 4),
        ({"class_weight": "balanced"}, (1.5 + 0.75 / 2) / 3),
        ({"C": 2}, 0.5 + 3),
        ({"C": 2, "norm": "l1"}, 1 + 3),
    ],
)
def test_objective_matches_known_values(options, expected):
    assert Problem(X, Y, **options).objective([1, 0]) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(30))
def test_objective_matches_rational_arithmetic(seed):
    problem = create_tiny_problem(seed)
    *coef, intercept = np.random.default_rng(seed).normal(size=len(problem.features) + 1)
    expected = float(compute_exact_objective(problem, coef, intercept))
    assert problem.objective(coef, intercept) == pytest.approx(expected, rel=1e-13)


def test_objective_is_accurate_when_timestamps_cancel_intercept():
    problem = Problem(1.7e15 + np.array([[-3.0], [1.0], [2.0]]), Y)
    expected = float(compute_exact_objective(problem, [0.1], -1.7e14))
    assert problem.objective([0.1], -1.7e14) == pytest.approx(expected, rel=1e-13)


@pytest.mark.parametrize("cap", [1e-6, 1, 1e9, 1e50])
@pytest.mark.parametrize("form", [{"radius": 1}, {"C": 1e6}, {"C": 1e50}])
def test_objective_is_accurate_for_rows_within_rounding_error_of_margin(form, cap):
    rng = np.random.default_rng(0)
    for offset in (0, 1.7e9, 1.7e12, 1.7e18):
        for margin in (1, 0.3, 1e-20, 1e20):
            left, right = offset + np.sort(rng.normal(size=2)) * (1 + offset * 1e-10)
            problem = Problem([[left], [right]], [0, 1], cap=cap, margin=margin, **form)
            coef = 2 * margin / (right - left)
            predictor = [coef], margin - coef * right
            expected = float(compute_exact_objective(problem, *predictor))
            assert problem.objective(*predictor) == pytest.approx(expected, rel=1e-11, abs=0)


def test_hard_margin_counts_shortfall_that_underflows():
    problem = Problem([[-1e-200], [1e-200], [0.0]], [1, 1, 0], loss="hard-margin")
    assert problem.objective([1e-200], 1.0) == 2 / 3
    assert problem.losses(problem.margins([1e-200], 1.0)).tolist() == [1, 0, 1]


@pytest.mark.parametrize("labels", [(-1, 1), (0, 1), ("no", "yes")])
@pytest.mark.parametrize("old_index", [0, 1])
@pytest.mark.parametrize("new_index", [0, 1, None])
def test_replace_positive_matches_constructor(labels, old_index, new_index):
    y, positive = (
        [labels[0], labels[1], labels[1]],
        None if new_index is None else labels[new_index],
    )
    replaced = Problem(X, y, positive=labels[old_index]).replace(positive=positive)
    expected = Problem(X, y, positive=positive)
    assert (replaced.classes, replaced.y.tolist()) == (expected.classes, expected.y.tolist())


def test_replace_keeps_sample_weight_separate_from_class_weight():
    problem = Problem(X, Y, sample_weight=[2, 1, 5], class_weight="balanced").replace(C=1)
    assert problem.sample_weight.tolist() == [2, 1, 5]
    assert problem.weights == pytest.approx([4, 2 / 3, 10 / 3])
    assert problem.replace(class_weight=None).weights.tolist() == [2, 1, 5]


def test_certificate_after_replace_positive_verifies_against_file(tmp_path):
    data_path, certificate_path = tmp_path / "data.csv", tmp_path / "proof"
    data_path.write_text("x,label\n-2,0\n-1,0\n0.5,1\n")
    result = solve(read_problem(data_path).replace(positive=0), certificate=certificate_path)
    assert result.coef[0] < 0
    assert verify(certificate_path, data_path).valid


def test_hard_margin_counts_margin_that_rounds_up_to_one():
    assert 3.0 * (1 / 3) == 1.0
    problem = Problem([[-3.0], [3.0]], [0, 1], loss="hard-margin")
    assert problem.objective([1 / 3]) == 1.0
    assert problem.objective([np.nextafter(1 / 3, 1)]) == 0.0


def test_round_inward_satisfies_bounds_and_ball():
    problem = Problem(X, Y, norm="l1", lower=[0.25, None], upper=0.5)
    assert not problem.is_feasible(np.array([0.5, -3.0]))
    rounded = problem.round_inward(np.array([0.0, -3.0]))
    assert rounded == pytest.approx([0.25, -0.75])
    assert problem.is_feasible(rounded)


def test_settings_round_trip_through_json_and_replace_switches_form():
    problem = Problem(X, ["b", "a", "a"], C=2, lower=[0, None], positive="a", features="uv")
    assert Problem(X, Y, **json.loads(json.dumps(problem.settings))).settings == problem.settings
    bounded = problem.replace(radius=3)
    assert bounded.settings == problem.settings | {"radius": 3.0, "C": None}
    assert (bounded.classes, bounded.features) == (("b", "a"), ("u", "v"))
    assert bounded.y.tolist() == Y


def test_input_arrays_are_copied_and_not_modified():
    points, weights = np.array(X), np.ones(3)
    problem = Problem(points, Y, sample_weight=weights, class_weight="balanced")
    points[:] = 0
    assert (problem.X.tolist(), weights.tolist()) == (X, [1, 1, 1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"radius": 1, "C": 1}, "not both"),
        ({"norm": "l3"}, "norm must be one of l2, l1, linf"),
        ({"loss": "hard-margin", "cap": 2}, "ramp loss only"),
        ({"fit_intercept": "no"}, "True or False"),
        ({"lower": [0, 1], "upper": 0.5}, "'x2' is above"),
        ({"lower": 0.8}, "no coefficients"),
        ({"sample_weight": [0, 1, 1], "class_weight": "balanced"}, "class -1 has zero weight"),
    ],
)
def test_invalid_options_raise_input_error(options, message):
    with pytest.raises(InputError, match=message):
        Problem(X, Y, **options)
