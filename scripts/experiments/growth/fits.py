"""Exponential against polynomial growth, fitted to runs of which some were stopped early.

Both laws are lines for log(cost) with normal errors: against the size, or against its logarithm.
A stopped run enters the likelihood as "more than this" (Tobit regression). Dropping such runs,
or taking their limit for a measurement, would flatten the line.
"""

from typing import NamedTuple

import numpy as np
from scipy import optimize, stats

from rampmip.arrays import Flags, Floats

CONFIDENCE = 0.95
MIN_SIZE_COUNT = 3  # through two sizes, either law fits as well as the other
MIN_RUN_COUNT = 5
MIN_GROWTH_FACTOR = 10.0  # over less than this factor, overheads and noise would pick the law
MIN_SCATTER = 0.2  # in log(cost): a lack of fit below this is no reason to reject a law


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


class Line(NamedTuple):
    slope: Estimate
    log_likelihoods: Floats  # of each run
    intercept: float


class Growth(NamedTuple):
    first_size: float  # the smallest that was fitted
    last_size: float  # the largest at which a run finished
    log_scale: float  # of the exponential law
    rate: Estimate  # of the exponential law, exp(rate * size)
    degree: Estimate  # of the polynomial law, size ** degree
    advantage: Estimate  # the exponential law's log-likelihood less the polynomial's
    factor: float  # from the smallest size to the largest, by the steeper law
    is_exponential_adequate: bool  # whether that law passes the lack-of-fit test

    def predict_cost(self, sizes: Floats) -> Floats:
        """Return the exponential law's cost at `sizes`."""
        return np.exp(self.log_scale + self.rate.value * sizes)

    @property
    def supports_exponential(self) -> bool:
        return self.is_exponential_adequate and self.verdict in ("exponential", "undecided")

    @property
    def verdict(self) -> str:
        if self.factor < MIN_GROWTH_FACTOR or max(self.rate.low, self.degree.low) <= 0:
            return "too little growth"
        if self.advantage.low > 0:
            return "exponential"
        return "polynomial" if self.advantage.high < 0 else "undecided"


def _create_estimate(value: float, deviation: float, run_count: int) -> Estimate:
    half = deviation * stats.t.ppf((1.0 + CONFIDENCE) / 2.0, run_count - 2)
    return Estimate(float(value), float(value - half), float(value + half))


class _Likelihood:
    """In Olsen's parameters p = (intercept, slope, 1) / deviation, in which it is concave."""

    def __init__(self, x: Floats, y: Floats, censored: Flags) -> None:
        self.design = np.column_stack([-np.ones(len(x)), -x, y])  # times p: the residuals
        self.censored, self.uncensored_count = censored, int(np.count_nonzero(~censored))

    def compute_terms(self, p: Floats) -> Floats:
        r = self.design @ p
        return np.where(self.censored, stats.norm.logsf(r), stats.norm.logpdf(r) + np.log(p[2]))

    def compute_cost(self, p: Floats) -> float:
        return -self.compute_terms(p).sum() if p[2] > 0 else np.inf

    def _compute_derivatives(self, p: Floats) -> tuple[Floats, Floats]:
        """Return the first and second derivatives of each run's cost by its residual."""
        r = self.design @ p
        hazard = np.exp(stats.norm.logpdf(r) - stats.norm.logsf(r))
        return np.where(self.censored, hazard, r), np.where(self.censored, hazard * (hazard - r), 1)

    def compute_gradient(self, p: Floats) -> Floats:
        return self._compute_derivatives(p)[0] @ self.design - [
            0.0,
            0.0,
            self.uncensored_count / p[2],
        ]

    def compute_hessian(self, p: Floats) -> Floats:
        curvature = (self.design.T * self._compute_derivatives(p)[1]) @ self.design
        return curvature + np.diag([0.0, 0.0, self.uncensored_count / p[2] ** 2])


def fit_line(x: Floats, y: Floats, censored: Flags) -> Line | None:
    """Return the likeliest line, or None if the runs have no scatter from which to judge it."""
    likelihood = _Likelihood((x - x.mean()) / x.std(), y - y.mean(), censored)
    if np.linalg.matrix_rank(likelihood.design[~censored], tol=1e-9) < 3:
        return None
    p = optimize.minimize(
        likelihood.compute_cost,
        [0.0, 0.0, 1.0],
        method="trust-exact",
        jac=likelihood.compute_gradient,
        hess=likelihood.compute_hessian,
    ).x
    sensitivity = np.array([0.0, 1.0, -p[1] / p[2]]) / (p[2] * x.std())  # of the slope to p
    variance = sensitivity @ np.linalg.solve(likelihood.compute_hessian(p), sensitivity)
    run_count = likelihood.uncensored_count
    intercept = y.mean() + (p[0] - p[1] * x.mean() / x.std()) / p[2]
    # The last factor makes this the usual least-squares interval when nothing is censored.
    deviation = np.sqrt(variance * run_count / (run_count - 2))
    return Line(
        _create_estimate(p[1] / (p[2] * x.std()), deviation, run_count),
        likelihood.compute_terms(p),
        intercept,
    )


def _find_end_of_overhead(sizes: Floats, costs: Floats) -> float:
    """Return the last size before the median cost has doubled, or the first if it never does.

    A flat stretch of fixed overheads, followed by any rise at all, would look exponential.
    """
    steps = np.unique(sizes)
    medians = np.array([np.median(costs[sizes == size]) for size in steps])
    return steps[max(int(np.argmax(medians >= 2.0 * medians[0])) - 1, 0)]


def _is_linear(x: Floats, y: Floats, censored: Flags) -> bool:
    """Return whether the F test for lack of fit accepts a line, at the x where most runs end."""
    is_measured = np.array([censored[x == level].mean() < 0.5 for level in x])
    x, y = x[is_measured], y[is_measured]
    levels, groups, counts = np.unique(x, return_inverse=True, return_counts=True)
    if len(levels) < MIN_SIZE_COUNT or len(x) == len(levels):
        return False
    means = (np.bincount(groups, y) / counts)[groups]
    degrees = len(levels) - 2, len(x) - len(levels)
    lack_of_fit = np.sum((means - np.polynomial.Polynomial.fit(x, y, 1)(x)) ** 2) / degrees[0]
    scatter = max(np.sum((y - means) ** 2) / degrees[1], MIN_SCATTER**2)
    return bool(stats.f.cdf(lack_of_fit / scatter, *degrees) < CONFIDENCE)


def fit_growth(sizes: Floats, costs: Floats, censored: Flags) -> Growth | None:
    """Fit both laws to the longest range of largest sizes on which at least one is adequate.
    Return None if there is no such range with enough finished runs."""
    if censored.all():
        return None
    for first_size in np.unique(sizes[sizes >= _find_end_of_overhead(sizes, costs)]):
        x, y, is_censored = (each[sizes >= first_size] for each in (sizes, np.log(costs), censored))
        if _is_linear(x, y, is_censored) or _is_linear(np.log(x), y, is_censored):
            return _fit_both_laws(x, np.exp(y), is_censored)
    return None


def _fit_both_laws(sizes: Floats, costs: Floats, censored: Flags) -> Growth | None:
    if np.count_nonzero(~censored) < MIN_RUN_COUNT:
        return None
    exponential, polynomial = (fit_line(x, np.log(costs), censored) for x in (sizes, np.log(sizes)))
    if exponential is None or polynomial is None:
        return None
    # Vuong's test: the runs' differences in log-likelihood are treated as a sample.
    gains = exponential.log_likelihoods - polynomial.log_likelihoods
    advantage = _create_estimate(gains.sum(), gains.std(ddof=1) * np.sqrt(len(gains)), len(gains))
    rate, degree = exponential.slope, polynomial.slope
    rise = max(rate.value * np.ptp(sizes), degree.value * np.ptp(np.log(sizes)))
    return Growth(
        float(sizes.min()),
        float(sizes[~censored].max()),
        exponential.intercept,
        rate,
        degree,
        advantage,
        float(np.exp(rise)),
        _is_linear(sizes, np.log(costs), censored),
    )
