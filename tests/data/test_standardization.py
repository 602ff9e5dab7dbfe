import numpy as np
import pytest
from sklearn.preprocessing import RobustScaler, StandardScaler

from rampmip.data import Standardization


def test_standardisation_matches_scikit_learn():
    rng = np.random.default_rng(0)
    X, weights = rng.normal(1e3, 7, (500, 4)), rng.random(500) * (rng.random(500) < 0.9)
    scaling = Standardization.fit(X, weights, centered=True)
    expected = StandardScaler().fit(X, sample_weight=weights).transform(X)
    assert scaling.scale_rows(X) == pytest.approx(expected, abs=1e-11)
    coef = rng.normal(size=4)
    original = scaling.to_original_units(coef, 0.5)
    assert X @ original.coef + original.intercept == pytest.approx(
        scaling.scale_rows(X) @ coef + 0.5
    )
    assert np.hstack(scaling.from_original_units(*original)) == pytest.approx([*coef, 0.5])


@pytest.mark.parametrize("row_count", [8, 9, 10, 11, 101])
@pytest.mark.parametrize("max_weight", [1, 4])
def test_robust_scaling_matches_scikit_learn_on_repeated_rows(row_count, max_weight):
    rng = np.random.default_rng(row_count)
    X = rng.standard_cauchy((row_count, 3))
    counts = np.r_[1, 1, rng.integers(0, max_weight + 1, row_count - 2)]
    expected = RobustScaler().fit(np.repeat(X, counts, axis=0)).transform(X)
    for factor in (1.0, 2.0**-20):
        scaling = Standardization.fit_robust(X, factor * counts, centered=True)
        assert scaling.scale_rows(X) == pytest.approx(expected)


@pytest.mark.parametrize("fit", [Standardization.fit, Standardization.fit_robust])
def test_row_order_changes_no_bit(fit):
    rng = np.random.default_rng(1)
    X, weights, order = rng.normal(size=(500, 4)).round(1), rng.random(500), rng.permutation(500)
    assert fit(X[order], weights[order], True).to_json() == fit(X, weights, True).to_json()


def test_constant_and_tiny_columns():
    X = np.array([[0.1, 1e-200], [0.1, -1e-200], [0.1, 0.0], [9.0, 9.0]])
    scaled = Standardization.fit(X, np.array([1.0, 1, 1, 0]), centered=True).scale_rows(X)
    assert scaled[:3, 0].tolist() == [0, 0, 0]
    assert scaled[0, 1] == pytest.approx(1.5**0.5)


def test_robust_scale_without_a_quartile_range_or_an_intercept():
    X = np.column_stack([[5.0] * 12 + [7, 8, 999], [4.0] * 15])
    centered = Standardization.fit_robust(X, np.ones(15), centered=True)
    assert centered.to_json() == {"center": [5, 4], "scale": [3, 1]}
    uncentered = Standardization.fit_robust(X, np.ones(15), centered=False)
    assert uncentered.to_json() == {"center": [0, 0], "scale": [5, 4]}
