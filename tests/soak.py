"""Random small problems at extreme scales, checked against brute force, exact arithmetic and
their certificates. Each `_create_*` function turns a base problem into one of its family, and
returns it with its optimum, or with None where floating-point brute force is unreliable."""

from fractions import Fraction

import numpy as np

import rampmip
from rampmip import Problem
from tests.brute_force import compute_exact_objective, solve_by_enumeration
from tests.random_problems import create_noisy_problem, create_tiny_problem
from tests.supports.enumeration import (
    create_budget_problem,
    solve_each_subset,
    solve_without_budget,
)
from tests.switches import force_strategies, force_subset_bound
from tests.zero_one_enumeration import create_grid_problem, enumerate_optimum

SUBSET_METHODS, SUBSET_INTERVAL = {0: "partition", 1: "conflicts"}, 5


def _replace_data(problem, X, **changes):
    return Problem(X, problem.y, sample_weight=problem.weights, **problem.settings | changes)


def _create_plain(base, rng):
    return base, solve_by_enumeration(base)


def _create_collinear(base, rng):
    mixing = rng.integers(-2, 3, (base.X.shape[1], 2)) * rng.choice([1.0, 0.1])
    problem = _replace_data(base, np.hstack([base.X, base.X @ mixing]), lower=None, upper=None)
    return problem, solve_by_enumeration(problem)


def _create_scaled(base, rng):
    """A power of two scales exactly, so brute force can run on the base problem."""
    scale = 2.0 ** rng.integers(-27, 28)
    divisor = 1.0 if base.C is None else scale ** (2 if base.norm == "l2" else 1)
    form = {"radius": base.radius / scale} if base.C is None else {"C": base.C / divisor}
    bounds = {"lower": base.lower / scale, "upper": base.upper / scale}
    return _replace_data(base, base.X * scale, **form, **bounds), solve_by_enumeration(
        base
    ) / divisor


def _create_shifted(base, rng):
    base = _replace_data(base, np.round(base.X * 64) / 64, fit_intercept=True)
    return _replace_data(base, base.X + np.round(10 ** rng.uniform(0, 8))), solve_by_enumeration(
        base
    )


def _create_mixed_columns(base, rng):
    return _replace_data(base, base.X * 10 ** rng.uniform(-8, 8, base.X.shape[1])), None


def _create_extreme_strength(base, rng):
    form = "radius" if base.C is None else "C"
    return _replace_data(base, base.X, lower=None, **{form: 10 ** rng.uniform(-8, 8)}), None


def _create_extreme_options(base, rng):
    """`cap`, `margin` and `C` or `radius` from their whole ranges, on columns far from zero."""

    def draw_option(min_exponent):
        limit = rng.choice([1, 12, 50])
        return 10 ** rng.uniform(max(min_exponent, -limit), limit)

    options = {"radius" if base.C is None else "C": draw_option(-50), "margin": draw_option(-50)}
    if base.loss == "ramp":
        options["cap"] = draw_option(-6)
    X = base.X + rng.choice([0, 1.7e9, 1.7e12]) * base.fit_intercept
    return _replace_data(base, X, lower=None, **options), None


def _create_one_decimal(base, rng):
    """Rows often tie on the margin in decimal arithmetic, but not as doubles."""
    X = np.round(rng.normal(size=base.X.shape), 1)
    options = {"loss": "hard-margin", "cap": 1, "C": None, "radius": rng.choice([1, 2, 5, 10])}
    return _replace_data(base, X, **options), None


def _create_timestamps(base, rng):
    seconds = np.round(rng.uniform(1.7e9, 1.8e9, (len(base.X), 1)))
    X = np.hstack([seconds * rng.choice([1, 1e3, 1e6, 1e9]), base.X])
    return _replace_data(base, X, lower=None, upper=None, fit_intercept=True), None


def _create_near_duplicates(base, rng):
    X = base.X[rng.integers(0, rng.integers(1, 4), len(base.X))]
    problem = _replace_data(base, X + rng.normal(size=X.shape) * 10 ** rng.uniform(-15, -9))
    return problem, None


def _create_noisy(base, rng):
    """Plain boxes, which share no bound with projective ones, give the optimum."""
    problem = create_noisy_problem(rng.integers(2**31))
    with force_strategies("boxes"):
        reference = rampmip.solve(problem, gap=1e-8, threads=1, work_limit=5)
    return problem, reference.objective if reference.status == "optimal" else None


def _create_budget(base, rng):
    """A loop of plain solves over the subsets gives the optimum."""
    problem = create_budget_problem(rng.integers(2**31), rng.integers(5, 25), rng.integers(3, 7))
    return problem, solve_each_subset(problem, solve_without_budget)


def _create_extreme_budget(base, rng):
    """Any family with no reference optimum, with a feature budget."""
    wide = create_budget_problem(rng.integers(2**31), 8, 4).replace(max_features=None)
    families = [_create_mixed_columns, _create_extreme_strength, _create_extreme_options]
    families += [_create_one_decimal, _create_timestamps, _create_near_duplicates]
    problem, _ = rng.choice(families)(wide, rng)
    return problem.replace(max_features=rng.integers(1, 4)), None


def _create_zero_one(base, rng):
    """On a grid of tenths, rows are collinear only to within rounding error."""
    problem = create_grid_problem(rng.integers(2**31), rng.choice([1.0, 1.0, 0.1]))
    return problem, float(enumerate_optimum(problem))


# The tree solves every problem of these families to optimality.
CORE_FAMILIES = [
    _create_plain,
    _create_collinear,
    _create_scaled,
    _create_shifted,
    _create_mixed_columns,
    _create_extreme_strength,
]
FAMILIES = [
    *CORE_FAMILIES,
    _create_extreme_options,
    _create_one_decimal,
    _create_timestamps,
    _create_near_duplicates,
    _create_budget,
    _create_extreme_budget,
    _create_zero_one,
    _create_zero_one,
    _create_noisy,
    _create_noisy,
    _create_noisy,
]


def _check_exactly(problem, result, gap):
    """Check the result's objective and status in rational arithmetic."""
    objective = compute_exact_objective(problem, result.coef, result.intercept)
    assert abs(Fraction(result.objective) - objective) <= 1e-10 * objective, "inexact objective"
    if result.status == "optimal":
        floor = 1e-4 * gap * min(1.0, min(1.0, problem.cap) * problem.costs.sum())
        excess = objective - Fraction(result.lower_bound)
        assert excess <= 1.02 * max(gap * objective, floor), "optimal with an open gap"


def _check_subset_bound(problem, method, certificate, gap, objective):
    """Stop a run that works only on the bound `method`; `objective` is that of some predictor."""
    with force_subset_bound(method):
        result = rampmip.solve(
            problem, gap=gap, threads=1, work_limit=0.04, certificate=certificate
        )
    verdict = rampmip.verify(certificate, problem)
    assert verdict.valid, f"certificate of the {method} rejected: {verdict.reason}"
    assert result.lower_bound <= objective * (1 + 1e-10), f"bound of the {method} too high"


def check_random_problem(seed, certificate, with_mip=False, families=CORE_FAMILIES, gap=1e-6):
    """Return the family's name, the problem and the results. Raises AssertionError on a fault."""
    family = families[seed % len(families)]
    problem, optimum = family(create_tiny_problem(seed), np.random.default_rng([seed, 1]))
    results = [rampmip.solve(problem, gap=gap, threads=1, work_limit=5, certificate=certificate)]
    verdict = rampmip.verify(certificate, problem)
    assert verdict.valid, f"certificate rejected: {verdict.reason}"
    if with_mip:
        options = {"gap": gap, "work_limit": 5, "tree_bounds": seed % 2 == 0}
        results.append(rampmip.solve(problem, engine="mip", **options))
    floor = 1e-9 * min(1.0, problem.loss_scale)
    for result in results:
        assert result.status in ("optimal", "numerical_trouble"), f"ended with {result.status}"
        assert problem.is_feasible(result.coef)
        _check_exactly(problem, result, gap)
        assert result.lower_bound <= verdict.objective * (1 + 1e-10) + floor, "bound too high"
        assert result.objective >= verdict.lower_bound, "objective too low"
        if optimum is not None:
            assert result.lower_bound <= optimum * (1 + 1e-7) + floor, "bound above brute force"
            assert result.objective >= optimum * (1 - 1e-7) - floor, "objective below brute force"
    if results[0].status == "optimal":
        assert verdict.objective - verdict.lower_bound <= 2 * gap * verdict.objective + floor
    if method := SUBSET_METHODS.get(seed % SUBSET_INTERVAL):
        _check_subset_bound(problem, method, certificate, gap, verdict.objective + floor)
    return family.__name__.removeprefix("_create_"), problem, results
