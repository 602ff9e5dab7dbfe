"""The rows that the model gets from conflicts and from groups."""

import itertools

import numpy as np
import pytest

from rampmip import Problem, solve
from rampmip.generators import generate
from rampmip.hardness import random_formula, reduce_formula
from rampmip.mip import conflicts
from rampmip.mip.formulation import create_presolved_formulation
from rampmip.model.options import Options
from rampmip.model.presolve import presolve
from rampmip.model.state import SolveState


@pytest.mark.parametrize("options", [{"radius": 3.0}, {"C": 5.0, "loss": "hard-margin"}])
@pytest.mark.parametrize("norm", ["l2", "l1", "linf"])
def test_packed_conflicts_hold_on_the_whole_ball(norm, options):
    problem = Problem(*generate("flips", 40, 5, 1, 0.3), norm=norm, **options)
    run = SolveState(problem, Options())
    presolved = presolve(problem, run.objective)
    form = conflicts.add_packed_conflicts(run, presolved, create_presolved_formulation(presolved))
    assert form.conflicts
    order = {"l2": 2, "l1": np.inf, "linf": 1}[norm]
    for rows, weights in form.conflicts:
        signed_weights = weights * problem.y[form.source_rows[rows]]
        dual_norm = np.linalg.norm(signed_weights @ problem.X[form.source_rows[rows]], order)
        assert signed_weights.sum() == pytest.approx(0.0, abs=1e-10)
        assert weights.sum() - presolved.radius * dual_norm >= 1.0


@pytest.mark.parametrize(("norm", "seed"), [("l2", 1), ("l1", 2)])
def test_groups_solve_a_reduced_formula_in_few_nodes(norm, seed):
    formula = random_formula(7, 30, seed)
    assignments = np.array(list(itertools.product((-1, 1), repeat=7)))
    values = assignments[:, np.abs(formula.literals) - 1] * formula.literals
    unsatisfied_count = (values < 0).all(axis=2).sum(axis=1).min()
    problem = reduce_formula(formula, norm)
    result = solve(problem, engine="mip", tree_bounds=False, node_limit=5_000, threads=1)
    assert unsatisfied_count > 0
    assert result.status == "optimal"
    assert result.objective * len(problem.X) == pytest.approx(2 * 30 + unsatisfied_count)
