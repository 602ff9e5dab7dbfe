"""Seeded tiny problems of every form, with ties and duplicate rows."""

import numpy as np

from rampmip import Problem


def create_tiny_problem(seed, **fixed):
    rng = np.random.default_rng(seed)
    row_count, feature_count = rng.integers(4, 9), rng.integers(1, 4)
    if rng.random() < 0.5:
        X = rng.integers(-2, 3, (row_count, feature_count)).astype(float)
    else:
        X = rng.normal(size=(row_count, feature_count))
    if rng.random() < 0.3:
        X[-1] = X[0]
    y = np.append([1, -1], rng.choice([-1, 1], row_count - 2))
    options = {
        "norm": str(rng.choice(["l2", "l1", "linf"])),
        "loss": str(rng.choice(["ramp", "ramp", "hard-margin"])),
        "margin": float(rng.choice([1.0, 1.0, 0.3])),
        "fit_intercept": bool(rng.random() < 0.75),
        "sample_weight": rng.integers(1, 4, row_count) if rng.random() < 0.3 else None,
        "radius" if rng.random() < 0.5 else "C": float(10 ** rng.uniform(-0.4, 1.3)),
    }
    if rng.random() < 0.25:
        options["lower"] = rng.choice([0.0, -np.inf, -0.5, 0.1], feature_count)
        options["upper"] = rng.choice([np.inf, 0.7], feature_count)
    if "radius" in fixed or "C" in fixed:
        options |= {"radius": None, "C": None}
    cap = float(rng.choice([1.0, 1.0, 2.0, 0.5]))
    options |= fixed
    if options["loss"] == "ramp":
        options.setdefault("cap", cap)
    return Problem(X, y, **options)


def create_noisy_problem(seed):
    """A problem of any form with dozens of rows, of which many are capped: too large for brute
    force, and large enough for projective boxes to do most of a search."""
    rng = np.random.default_rng([seed, 2])
    row_count, feature_count = rng.integers(24, 70), rng.integers(2, 5)
    y = rng.permutation(np.resize([-1, 1, 1], row_count))
    X = rng.normal(size=(row_count, feature_count)) + 0.5 * y[:, None]
    X[rng.random(row_count) < 0.1] *= 10 ** rng.uniform(0, 2)
    X = X @ (np.eye(feature_count) + rng.choice([0, 0.5]) * rng.normal(size=(feature_count,) * 2))
    X = np.round(X, rng.choice([0, 3, 12]))
    options = create_tiny_problem(seed).settings | {"lower": None, "upper": None}
    if options["C"] is not None:
        options["C"] *= rng.choice([0.1, 1, 300])
    if rng.random() < 0.3:
        options["lower"] = rng.choice([0.0, -np.inf, -0.3, 0.05], feature_count)
        options["upper"] = rng.choice([np.inf, 0.6], feature_count)
    weights = rng.uniform(0.2, 3, row_count) if rng.random() < 0.3 else None
    return Problem(X, y, sample_weight=weights, **options)
