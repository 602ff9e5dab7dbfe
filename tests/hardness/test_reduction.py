import itertools

import numpy as np
import pytest

import rampmip
from rampmip.errors import InputError
from rampmip.hardness import (
    Formula,
    Graph,
    decode_assignment,
    encode_assignment,
    planted_formula,
    random_formula,
    reduce_formula,
)
from rampmip.model.regulariser import NORMS

# A unit clause, a doubled literal, a tautology, a repeated clause; variable 4 is unused.
EDGE_CASES = Formula(4, [[1], [-1, -1], [2, -2], [-1, 3], [-1, 3], [-3], [2, 3, 2]])


def enumerate_assignments(formula):
    return itertools.product([False, True], repeat=formula.variable_count)


def enumerate_min_unsatisfied(formula):
    return min(
        sum(all(values[abs(a) - 1] != (a > 0) for a in clause) for clause in formula.literals)
        for values in enumerate_assignments(formula)
    )


def compute_total_loss(problem, coef):
    return problem.objective(coef) * len(problem.X)


@pytest.mark.parametrize("engine", ["tree", "mip"])
@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize(
    "formula", [random_formula(3, 9, seed=1), random_formula(4, 12, seed=0), EDGE_CASES], ids=repr
)
def test_the_optimum_counts_the_unsatisfied_clauses(formula, norm, engine):
    minimum = enumerate_min_unsatisfied(formula)
    problem = reduce_formula(formula, norm)
    result = rampmip.solve(problem, engine=engine, tree_bounds=False, threads=1)
    assert result.status == "optimal"
    assert compute_total_loss(problem, result.coef) == pytest.approx(
        2 * len(formula) + minimum, abs=1e-4
    )
    assert formula.count_unsatisfied(decode_assignment(result.coef)) == minimum


def test_one_clause_gives_the_seven_rows_of_the_paper():
    problem = reduce_formula(Formula(3, [[3, -1]]))
    rows = {(*row, label) for row, label in zip(problem.X.tolist(), problem.y, strict=True)}
    positive = {(-4, 0, 4, 1, 1), (-4, 0, -4, 1, 1), (4, 0, 4, 1, 1)}
    negative = {(0, 0, 4, 1, -1), (0, 0, -4, 1, -1), (4, 0, 0, 1, -1), (-4, 0, 0, 1, -1)}
    assert rows == positive | negative
    assert not problem.fit_intercept
    assert problem.radius == pytest.approx((3 / 4 + 9) ** 0.5)


@pytest.mark.parametrize("formula", [EDGE_CASES, random_formula(5, 20)], ids=repr)
def test_an_assignment_costs_exactly_what_it_leaves_unsatisfied(formula):
    problem = reduce_formula(formula)
    for values in enumerate_assignments(formula):
        expected = 2 * len(formula) + formula.count_unsatisfied(values)
        assert compute_total_loss(problem, encode_assignment(values)) == pytest.approx(expected)
        assert tuple(decode_assignment(encode_assignment(values))) == values


@pytest.mark.parametrize("clause", [[1, 2], [-1, 2], [-1, -2], [1], [-1], [1, -1]], ids=str)
def test_no_coefficients_cost_less_than_their_assignment(clause):
    formula = Formula(2, [clause])
    problem = reduce_formula(formula)
    slopes = [-2, -0.5, -0.25, 0, 0.25, 0.5, 2]
    for coef in itertools.product(slopes, slopes, [-9, -3, -1, 0, 1, 3]):
        assert (
            compute_total_loss(problem, coef)
            >= 2 + formula.count_unsatisfied(decode_assignment(coef)) - 1e-12
        )


@pytest.mark.parametrize("norm", NORMS)
def test_the_ball_holds_the_assignments_exactly(norm):
    for variables in range(1, 40):
        problem = reduce_formula(Formula(variables, [[1]]), norm)
        assert problem.is_feasible(encode_assignment([True] * variables))


def test_the_least_number_is_that_of_trying_every_assignment():
    for formula in [EDGE_CASES, *(random_formula(6, 30, seed) for seed in range(4))]:
        assert formula.compute_min_unsatisfied() == enumerate_min_unsatisfied(formula)


def test_each_uncut_edge_leaves_one_clause_false():
    graph = Graph([(10, 20), (20, 30), (30, 10), (20, 10), (30, 30), (0, 30)])
    formula = graph.to_formula()
    for values in enumerate_assignments(formula):
        near, _ = graph.partition_vertices(np.array(values))
        uncut = sum((u in near) == (v in near) for u, v in graph.edges)
        assert formula.count_unsatisfied(values) == uncut


def test_random_formulas_depend_on_the_seed_alone():
    first, again, other = (random_formula(4, 300, seed).literals for seed in (1, 1, 2))
    assert (first == again).all() and (first != other).any()
    assert (abs(first[:, 0]) != abs(first[:, 1])).all()
    assert set(first.flat) == {-4, -3, -2, -1, 1, 2, 3, 4}


@pytest.mark.parametrize("unsatisfied", [0, 3, 20])
def test_the_planted_assignment_leaves_what_was_asked(unsatisfied):
    formula, hidden = planted_formula(6, 20, seed=5, unsatisfied=unsatisfied)
    assert (len(formula), formula.count_unsatisfied(hidden)) == (20, unsatisfied)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: random_formula(1, 4), "at least 2 variables"),
        (lambda: random_formula(3, 0), "number of clauses"),
        (lambda: random_formula(3, 10**12), "too many"),
        (lambda: planted_formula(3, 4, unsatisfied=5), "from 0 to 4"),
        (lambda: Formula(2, [[1, 0]]), "the literal 0"),
        (lambda: EDGE_CASES.count_unsatisfied([True]), "shape"),
        (lambda: reduce_formula(EDGE_CASES, "l3"), "norm must be"),
    ],
)
def test_bad_arguments_are_named(call, cause):
    with pytest.raises(InputError, match=cause):
        call()
