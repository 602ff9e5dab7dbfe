import numpy as np
import pytest
from experiments.growth.fits import fit_growth, fit_line
from scipy import stats

SIZES = np.repeat(np.arange(2.0, 14.0), 5)
NONE_CENSORED = np.zeros(len(SIZES), dtype=bool)


def add_noise(costs, seed=0):
    return costs * np.random.default_rng(seed).lognormal(0.0, 0.4, len(costs))


def test_without_censoring_the_line_and_its_interval_are_least_squares():
    y = np.log(add_noise(2.0**SIZES))
    expected = stats.linregress(SIZES, y)
    half = expected.stderr * stats.t.ppf(0.975, len(y) - 2)
    slope = fit_line(SIZES, y, NONE_CENSORED).slope
    assert slope == pytest.approx(expected.slope + np.array([0, -half, half]), rel=1e-4)


def test_intervals_cover_the_true_rate_although_half_the_runs_are_stopped():
    covered = 0
    for seed in range(40):
        costs = add_noise(np.exp(0.5 * SIZES), seed)
        slope = fit_line(SIZES, np.log(np.minimum(costs, 40.0)), costs > 40.0).slope
        covered += slope.low <= 0.5 <= slope.high
        assert slope.high - slope.low < 0.25
    assert covered >= 34


@pytest.mark.parametrize(
    ("costs", "verdict"),
    [(3.0**SIZES, "exponential"), (SIZES**4, "polynomial"), (SIZES**0.5, "too little growth")],
)
def test_the_law_that_made_the_costs_is_recognised(costs, verdict):
    costs = add_noise(costs, seed=1)
    limit = np.quantile(costs, 0.8)
    assert fit_growth(SIZES, np.minimum(costs, limit), costs > limit).verdict == verdict


def test_a_fixed_overhead_does_not_make_linear_growth_exponential():
    rows = np.repeat([20.0, 50, 150, 400, 1000, 5000, 20_000, 100_000], 5)
    growth = fit_growth(rows, add_noise(1000 + rows), rows < 0)
    assert growth.verdict == "polynomial" and growth.first_size >= 400


def test_a_narrow_range_of_sizes_decides_nothing():
    assert fit_growth(SIZES + 100, add_noise(2.0**SIZES), NONE_CENSORED).verdict == "undecided"


def test_too_little_evidence_gives_no_fit():
    assert fit_growth(SIZES, add_noise(SIZES), SIZES > 3) is None
    assert fit_growth(SIZES[:0], SIZES[:0], NONE_CENSORED[:0]) is None
    assert fit_growth(SIZES, np.ones(len(SIZES)), NONE_CENSORED) is None


def test_fit_starts_after_a_plateau_and_recovers_the_rate():
    sizes = np.repeat(np.arange(2.0, 62.0, 3.0), 5)
    costs = add_noise(np.minimum(3.0**sizes, 1e3) * np.maximum(1.0, 2.0 ** ((sizes - 35) / 3)))
    growth = fit_growth(sizes, costs, sizes < 0)
    assert growth.supports_exponential and 30 <= growth.first_size <= 45
    assert np.log(2) / growth.rate.value == pytest.approx(3.0, rel=0.15)
    assert growth.predict_cost(50.0) == pytest.approx(32e3, rel=0.3)
