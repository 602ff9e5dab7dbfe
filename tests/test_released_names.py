"""Every name that the manual of release 0.1.0 shows still works where it shows it."""

import inspect
import subprocess
import sys
from pkgutil import resolve_name

import click
import pytest

import rampmip
from rampmip.cli import group

SOLVE_OPTIONS = (
    "engine gap threads time_limit node_limit work_limit memory_limit tree_bounds start "
    "certificate checkpoint checkpoint_interval cluster progress"
)
PROBLEM_OPTIONS = "norm radius C margin cap loss fit_intercept class_weight lower upper"

# For each callable, the parameters that the manual names.
CALLABLES = {
    "Problem": f"X y {PROBLEM_OPTIONS} sample_weight positive features",
    "Problem.objective": "coef intercept",
    "Problem.margins": "coef intercept",
    "Problem.losses": "margins",
    "Problem.is_feasible": "coef",
    "Problem.round_inward": "coef",
    "Problem.replace": "",
    "InputError": "",
    "RampLossClassifier": f"{PROBLEM_OPTIONS} work_limit threads engine gap time_limit "
    "node_limit memory_limit heuristic random_state",
    "model.options.Options": SOLVE_OPTIONS,  # the keywords of `solve`
    "solve": "problem",
    "solve_path": "problem radius C",
    "score": "problem coef intercept",
    "verify": "",
    "read_problem": "path",
    "save_result": "",
    "load_result": "",
    "build_model": "problem l2 accuracy tighten max_norm max_intercept",
    "export_model": "problem path",
    "benchmark": "instances baselines seeds time_limit warm_up_limit proof_limit tolerance jobs "
    "cluster output",
    "bench.BoundViolation": "",
    "bench.Instance": "name problem",
    "bench.load_benchmark": "folder",
    "bench.load_instances": "",
    "data.read_again": "path",
    "generators.generate": "rows features seed share",
    "hardness.random_formula": "variables clauses seed",
    "hardness.reduce_formula": "norm",
    "hardness.round_trip": "at_most",
    "heuristics.baseline": "",
    "heuristics.cccp.cccp_path": "problem start",
    "plots.plot_boundary": "ax problem coef intercept",
    "plots.plot_margins": "ax problem coef intercept",
    "plots.plot_progress": "ax result",
    "plots.plot_path": "ax results",
    "plots.plot_losses": "ax names",
}

PROBLEM_FLAGS = (
    "radius C norm loss margin cap class-weight positive target weight columns drop no-intercept "
    "lower upper nonnegative nonpositive standardize file-format separator encoding decimal "
    "header no-header skip-rows sheet"
)
SEARCH_FLAGS = "engine gap time-limit node-limit work-limit memory-limit threads no-tree-bounds"
FLAGS = {
    "solve": f"{PROBLEM_FLAGS} {SEARCH_FLAGS} certificate checkpoint checkpoint-interval "
    "scheduler output json quiet",
    "verify": "",
    "checker": "output",
    "predict": "keep output",
    "score": f"{PROBLEM_FLAGS} {SEARCH_FLAGS} coef intercept result json",
    "path": f"{PROBLEM_FLAGS} {SEARCH_FLAGS} radii Cs plot output json",
    "export": f"{PROBLEM_FLAGS} l2 accuracy tighten max-norm max-intercept output",
    "plot": "view losses output",
    "bench": f"{PROBLEM_FLAGS} instances data list no-baselines seeds time-limit warm-up-limit "
    "proof-limit tolerance jobs scheduler output",
    "generate": "rows features share seed output",
    "hardness generate": "variables clauses planted output",
    "hardness reduce": "graph norm json output",
    "hardness solve": "at-most norm json certificate checkpoint time-limit engine",
    "hardness max-cut": "at-least norm json certificate checkpoint time-limit engine",
}


@pytest.mark.parametrize(("name", "parameters"), CALLABLES.items())
def test_callable_accepts_its_documented_parameters(name, parameters):
    function = resolve_name(f"rampmip.{name}")
    assert callable(function)
    if parameters:
        assert set(parameters.split()) <= set(inspect.signature(function).parameters)


@pytest.mark.parametrize(("name", "flags"), FLAGS.items())
def test_command_accepts_its_documented_flags(name, flags):
    command = group
    for word in name.split():
        command = command.get_command(click.Context(command), word)
    accepted = {flag for option in command.params for flag in option.opts + option.secondary_opts}
    assert {f"--{flag}" for flag in flags.split()} <= accepted


def test_documented_modules_are_attributes_after_a_plain_import():
    program = (
        "import sys, rampmip; assert 'numpy' not in sys.modules; "
        "rampmip.losses.ramp, rampmip.generators.generate, rampmip.data.read_again, "
        "rampmip.heuristics.BASELINES, "
        "rampmip.bench.Instance, rampmip.plots.plot_path, rampmip.hardness.round_trip"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


def test_losses_and_baselines_keep_their_names():
    surrogates = {"hinge", "logistic", "exponential", "squared", "perceptron"}
    assert surrogates | {"ramp", "hard_margin", "zero_one"} <= set(
        dir(resolve_name("rampmip.losses"))
    )
    methods = {"cccp", "cccp-multistart", "continuation", "subgradient", "local-search"}
    assert surrogates | methods <= set(resolve_name("rampmip.heuristics.BASELINES"))


def test_returned_objects_keep_their_attributes(tmp_path):
    X, y = [[-2], [-1], [1], [2], [9]], [0, 0, 1, 1, 0]
    problem, hardness = rampmip.Problem(X, y, norm="l1"), resolve_name("rampmip.hardness")
    result = rampmip.solve(problem, certificate=tmp_path / "proof")
    rampmip.save_result(result, tmp_path / "result.json")
    for value, attributes in [
        (problem, "X y settings fit_intercept"),
        (
            result,
            "status objective lower_bound gap coef intercept features classes accuracy "
            "capped_rows is_constant engine nodes seconds trace settings source write_errors",
        ),
        (result.trace[0], "seconds nodes lower_bound objective gap phase"),
        (rampmip.load_result(tmp_path / "result.json"), "scores features settings source"),
        (rampmip.verify(tmp_path / "proof", problem), "valid lower_bound objective"),
        (rampmip.score(problem, [0.5], 0), "feasible objective excess best"),
        (rampmip.build_model(problem), "w b xi z margin size ball objective max_norm"),
        (
            rampmip.RampLossClassifier().fit(X, y),
            "coef_ intercept_ status_ objective_ lower_bound_ gap_ capped_rows_ results_ classes_",
        ),
        (
            hardness.round_trip(hardness.random_formula(variables=2, clauses=2, seed=0)),
            "answer lower unsatisfied assignment",
        ),
        (
            resolve_name("rampmip.bench.load_instances")("iris-*")[0],
            "name problem lower_bound upper_bound",
        ),
    ]:
        assert [name for name in attributes.split() if not hasattr(value, name)] == []
