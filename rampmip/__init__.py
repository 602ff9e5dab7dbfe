"""Proved global optima for linear classification with the ramp, hard-margin or 0-1 loss."""

# ruff: noqa: F401 - the submodules are attributes, but `import *` leaves them out
# numba, Pyomo and scikit-learn take seconds to import, and most programs need only one of them.
lazy import rampmip.bench as bench
lazy import rampmip.data as data
lazy import rampmip.generators as generators
lazy import rampmip.hardness as hardness
lazy import rampmip.heuristics as heuristics
lazy import rampmip.losses as losses
lazy import rampmip.plots as plots
lazy from rampmip.bench import benchmark
lazy from rampmip.data import read_problem
lazy from rampmip.data.results import load_result, save_result
lazy from rampmip.errors import InputError
lazy from rampmip.estimator import RampLossClassifier
lazy from rampmip.mip.export import export_model
lazy from rampmip.mip.model import build_model
lazy from rampmip.model.problem import Problem
lazy from rampmip.model.result import Result, Status
lazy from rampmip.solver.paths import solve_path
lazy from rampmip.solver.pipeline import solve
lazy from rampmip.solver.scoring import score
lazy from rampmip.verification.verifier import verify

__version__ = "0.2.0"
__all__ = [
    "InputError",
    "Problem",
    "RampLossClassifier",
    "Result",
    "Status",
    "benchmark",
    "build_model",
    "export_model",
    "load_result",
    "read_problem",
    "save_result",
    "score",
    "solve",
    "solve_path",
    "verify",
]
