"""Each convex fit against HiGHS, by cutting planes, and against scikit-learn."""

import numpy as np
import pytest
from scipy.optimize import linprog
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.svm import SVC

from rampmip import Problem, losses
from rampmip.generators import generate
from rampmip.heuristics import baseline, surrogates

SLOPES = {
    "hinge": lambda t: -1.0 * (t < 1),
    "perceptron": lambda t: -1.0 * (t < 0),
    "logistic": lambda t: -1 / (1 + np.exp(t)) / np.log(2),
    "exponential": lambda t: -np.exp(-t),
    "squared": lambda t: 2 * (t - 1),
}
VARIANTS = [
    {},
    {"fit_intercept": False, "margin": 0.5},
    {"lower": [0.1, None], "upper": [None, -0.05], "sample_weight": np.arange(16) % 4},
]


def create_loss_terms(problem, name):
    """(loss, rows, costs) such that the losses are those of rows @ (w, b)."""
    ones = np.full(len(problem.y), problem.fit_intercept)
    rows = problem.y[:, None] * np.column_stack([problem.X, ones]) / problem.margin
    terms = [(name, rows, problem.costs)]
    if name == "perceptron":
        means = [np.average(rows, 0, problem.weights * (problem.y == sign)) for sign in (-1, 1)]
        cost = surrogates.ANCHOR_WEIGHT * problem.costs.sum()
        terms.append(("hinge", np.mean(means, axis=0, keepdims=True), np.array([cost])))
    return terms


def compute_surrogate_objective(problem, name, coef, intercept):
    point = np.append(coef, intercept)
    loss_sums = (
        c @ getattr(losses, loss)(rows @ point)
        for loss, rows, c in create_loss_terms(problem, name)
    )
    return problem.regulariser.compute_penalty(coef) + sum(loss_sums)


def generate_lower_bounds(problem, name):
    """Increasing bounds from linear programs over (w1, w2, b, the norm's term, the losses)."""
    terms = create_loss_terms(problem, name)
    costs = np.concatenate([[0, 0, 0, problem.C is not None], *(each[2] for each in terms)])
    unit, power = np.eye(len(costs)), 2 if problem.norm == "l2" else 1
    bounds = [*zip(problem.lower.clip(-50), problem.upper.clip(max=50), strict=True), (-50, 50)]
    bounds += [(0, problem.radius and problem.radius**power / power)] + [(0, None)] * len(unit[4:])
    point, planes, sides = np.full(3, 0.1), [], []
    for _ in range(80):
        w = point[:2]
        largest = np.sign(w) * np.eye(2)[np.abs(w).argmax()]
        slope = {"l2": w, "l1": np.sign(w), "linf": largest}[problem.norm]
        planes.append(slope @ unit[:2] - unit[3])
        sides.append(w @ w / 2 if problem.norm == "l2" else 0.0)
        epigraph_variables = iter(unit[4:])
        for loss, rows, _ in terms:
            for row, t in zip(rows, (rows @ point).clip(-8, 30), strict=True):
                planes.append(SLOPES[loss](t) * row @ unit[:3] - next(epigraph_variables))
                sides.append(SLOPES[loss](t) * t - getattr(losses, loss)(t))
        solution = linprog(costs, planes, sides, bounds=bounds)
        point = solution.x[:3]
        yield solution.fun


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("form", [{"radius": 0.7}, {"C": 2}])
@pytest.mark.parametrize("norm", ["l2", "l1", "linf"])
@pytest.mark.parametrize("name", SLOPES)
def test_fit_attains_lower_bound_from_highs(name, norm, form, variant):
    X, y = generate("brooks-b", 16, 2, seed=2)
    problem = Problem(X * [2, 0.5] + [1, 0], y, norm=norm, **form, **variant)
    fit = baseline(name)(problem, 0)
    assert problem.is_feasible(fit.coef)
    assert problem.fit_intercept or fit.intercept == 0
    objective = pytest.approx(compute_surrogate_objective(problem, name, *fit), rel=1e-5, abs=1e-7)
    assert any(bound == objective for bound in generate_lower_bounds(problem, name))


@pytest.mark.parametrize(
    ("name", "reference"),
    [
        ("hinge", SVC(kernel="linear", C=2, tol=1e-8)),
        ("logistic", LogisticRegression(alpha=np.log(2) / 2, tol=1e-10)),
        ("squared", Ridge(alpha=1 / 4)),
    ],
)
def test_fit_matches_scikit_learn(name, reference):
    X, y = generate("brooks-a", 150, 8)
    fit = baseline(name)(Problem(X, y, C=2), 0)
    reference.fit(X, y)
    assert fit.coef == pytest.approx(reference.coef_.ravel(), abs=1e-3)
    assert fit.intercept == pytest.approx(np.ravel(reference.intercept_)[0], abs=1e-3)


def test_perceptron_separates_separable_data_with_nonzero_coef():
    problem = Problem(*generate("separable", 80, 3), radius=3)
    margins = problem.margins(*surrogates.fit_perceptron(problem))
    assert margins.min() > -1e-8
    assert margins.mean() > 1 - 1e-8
