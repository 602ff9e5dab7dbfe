import highspy
import numpy as np
import pyomo.environ as pyo
import pytest
from click.testing import CliRunner

from rampmip import InputError, Problem, build_model, export_model, solve
from rampmip.cli.export import command
from rampmip.generators import generate
from rampmip.mip.highs import solve_mip
from rampmip.mip.matrix import to_matrix
from tests.brute_force import solve_by_enumeration
from tests.random_problems import create_tiny_problem

EXACT = {"mip_rel_gap": 0.0, "mip_abs_gap": 0.0, "mip_feasibility_tolerance": 1e-8}
X, Y = [[0.0, 1.0], [1.0, 3.0], [2.0, 0.0], [3.0, 1.0], [4.0, 2.0]], [-1, -1, 1, 1, -1]


def compute_optimum(model):
    result = solve_mip(to_matrix(model), EXACT, lambda _: False)
    assert result.is_optimal
    return result.objective


def read_and_solve(path):
    highs = highspy.Highs()
    for name, value in {"output_flag": False, **EXACT}.items():
        highs.setOptionValue(name, value)
    assert highs.readModel(str(path)) != highspy.HighsStatus.kError
    highs.run()
    assert highs.getModelStatus() == highspy.HighsModelStatus.kOptimal
    return highs


@pytest.mark.parametrize("seed", range(36))
def test_an_export_solved_by_highspy_alone_has_the_same_optimum(seed, tmp_path):
    problem = create_tiny_problem(seed)
    path = tmp_path / ("model.mps", "model.lp")[seed % 2]
    tighten = ("none", "lp", "tree")[seed % 3]
    export_model(problem, path, tighten=tighten, integrality_tolerance=1e-8)
    value = read_and_solve(path).getObjectiveValue()
    assert value == pytest.approx(solve_by_enumeration(problem), rel=1e-6, abs=1e-6)


@pytest.mark.parametrize("tighten", ["lp", "tree"])
@pytest.mark.parametrize("options", [{"radius": 3.0}, {"C": 1.0, "cap": 2.0}])
def test_tightening_removes_binaries_and_keeps_the_optimum(tighten, options):
    rng = np.random.default_rng(0)
    data = rng.normal(size=(24, 2))
    labels = np.sign(data[:, 0] + 0.5 * rng.normal(size=24))
    problem = Problem(data + 5.0, labels, norm="l1", margin=0.7, **options)
    plain, tight = build_model(problem), build_model(problem, tighten=tighten)
    assert len(tight.z) < len(plain.z) == 24
    assert compute_optimum(tight) == pytest.approx(compute_optimum(plain), rel=1e-6)


@pytest.mark.parametrize("seed", range(12))
def test_the_plain_model_is_exact_for_any_predictor_that_a_user_forces(seed):
    problem, rng = (
        create_tiny_problem(seed, norm=("l1", "linf")[seed % 2]),
        np.random.default_rng(seed),
    )
    model = build_model(problem)
    ball = problem.replace(radius=model.max_norm.value)
    coef = ball.round_inward(1e3 * rng.normal(size=len(problem.features)))
    intercept = rng.choice([-1, 1, 0.1]) * model.max_intercept.value if problem.fit_intercept else 0
    model.forced = pyo.ConstraintList()
    for variable, value in zip(model.w.values(), coef, strict=True):
        model.forced.add(variable == value)
    if problem.fit_intercept:
        model.forced.add(model.b == intercept)
    assert compute_optimum(model) == pytest.approx(problem.objective(coef, intercept), rel=1e-6)


@pytest.mark.parametrize("norm", ["l2", "l1", "linf"])
@pytest.mark.parametrize("tighten", ["none", "tree"])
def test_pyomo_solves_the_default_model_with_highs_and_sets_every_coefficient(norm, tighten):
    problem = Problem(np.column_stack([X, np.zeros(len(X))]), Y, norm=norm, radius=0.1)
    model = build_model(problem, tighten=tighten)
    pyo.SolverFactory("highs").solve(model)
    coef, expected = (
        [variable.value for variable in model.w.values()],
        solve_by_enumeration(problem),
    )
    assert pyo.value(model.objective) == pytest.approx(expected, rel=1e-5)
    assert problem.objective(coef, model.b.value) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("radius", [1.0, 3.0, 6.0])
@pytest.mark.parametrize("tighten", ["lp", "tree"])
def test_a_constraint_added_to_a_tightened_model_gives_its_optimum_or_infeasibility(
    radius, tighten
):
    problem = Problem(*generate("flips", 14, 2, seed=1), norm="l1", radius=radius)
    for fraction in (1.0, 0.9, 0.5):
        model = build_model(problem, tighten=tighten)
        model.added = pyo.Constraint(expr=sum(model.size.values()) <= fraction * radius)
        result = solve_mip(to_matrix(model), EXACT, lambda _: False)
        expected = solve(problem.replace(radius=fraction * radius)).objective
        if result.is_optimal or expected <= solve(problem).objective + 1e-9:
            assert result.objective == pytest.approx(expected, rel=2e-5, abs=1e-8)


def test_the_range_can_be_widened_for_constraints_that_need_it():
    problem = Problem(X, Y, norm="l1", C=0.1, features=["age", "dose"])
    model = build_model(problem, max_norm=50.0, max_intercept=1e3)
    model.w["age"].setlb(40.0)
    model.b.setub(-900.0)
    assert compute_optimum(model) == pytest.approx(problem.objective([40.0, 0.0], -900.0))


@pytest.mark.parametrize("options", [{"radius": 2.0}, {"C": 3.0}])
def test_the_quadratic_model_has_the_true_norm(options):
    model = build_model(Problem(X, Y, **options), l2="quadratic")
    model.w.set_values({"x1": 3.0, "x2": -4.0})
    if "C" in options:
        assert pyo.value(model.penalty) == 12.5
    else:
        assert (pyo.value(model.ball.body), model.ball.ub) == (25.0, 4.0)


@pytest.mark.parametrize("accuracy", [0.3, 1e-2, 1e-5])
def test_the_polyhedron_underestimates_the_square_by_at_most_its_accuracy(accuracy):
    problem = Problem(X, Y, C=1.0, lower=[-0.3, None])
    model = build_model(problem, l2="polyhedral", accuracy=accuracy, max_norm=2.0)
    model.objective.expr = sum(model.square.values())
    for point in np.random.default_rng(0).uniform(-0.3, 1.4, (8, 2)).tolist():
        for variable, value in zip(model.w.values(), point, strict=True):
            variable.bounds = value, value
        assert -1e-7 <= np.dot(point, point) - compute_optimum(model) <= accuracy * 4.0


@pytest.mark.parametrize("suffix", [".mps", ".lp"])
@pytest.mark.parametrize("names", [["1e5", "end\nbounds: <= é"], ["a b", "a_b"], ["same", "same"]])
def test_any_column_names_survive_an_export(names, suffix, tmp_path):
    problem = Problem(X, Y, radius=2.0, norm="l1", features=names)
    export_model(problem, tmp_path / f"model{suffix}")
    highs = read_and_solve(tmp_path / f"model{suffix}")
    assert highs.getObjectiveValue() == pytest.approx(solve_by_enumeration(problem))
    assert sum(name.startswith("w_") for name in highs.getLp().col_names_) == 2


@pytest.mark.parametrize(
    ("form", "options", "message"),
    [
        ({}, {"l2": "round"}, "l2 must be one of"),
        ({}, {"tighten": True}, "tighten must be one of"),
        ({}, {"accuracy": 2.0}, "accuracy must lie"),
        ({}, {"max_norm": 2.0}, "penalised form"),
        ({}, {"max_intercept": -1.0}, "max_intercept must be"),
        ({}, {"max_intercept": 1.0, "tighten": "lp"}, "not tightened"),
        ({}, {"integrality_tolerance": 0}, "integrality_tolerance must be"),
        ({"C": 1.0, "lower": 3.0}, {"max_norm": 2.0}, "no coefficients"),
    ],
)
def test_bad_options_are_named(form, options, message):
    with pytest.raises(InputError, match=message):
        build_model(Problem(X, Y, **form), **options)


def test_an_unknown_suffix_is_refused_and_nothing_is_written(tmp_path):
    with pytest.raises(InputError, match=r"\.mps or \.lp"):
        export_model(Problem(X, Y), tmp_path / "model.txt")
    assert not list(tmp_path.iterdir())


def test_the_command_writes_the_model_and_states_its_range(tmp_path):
    data, output = tmp_path / "data.csv", tmp_path / "model.lp"
    np.savetxt(data, np.column_stack([X, Y]), delimiter=",", header="age,dose,label", comments="")
    result = CliRunner().invoke(command, [str(data), "--output", str(output), "--radius", "2"])
    assert "norm(w) <= 2 and |b| <=" in result.output
    assert "at most 4e-07" in result.output
    assert "w_2_dose" in output.read_text()
    expected = solve_by_enumeration(Problem(X, Y, radius=2.0))
    assert read_and_solve(output).getObjectiveValue() == pytest.approx(expected, rel=1e-5)
