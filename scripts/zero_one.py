"""Solve each row of REFERENCE, a table of published error counts, under the zero-one loss. Its
columns are file, options (flags of `rampmip solve`) and errors; the files are in DATA_DIRECTORY."""

import shlex
import tempfile
import time
from fnmatch import fnmatch
from pathlib import Path

import click
import numpy as np
import pandas as pd
lazy import gurobipy

import rampmip
from rampmip.cli.problem_options import load_problem
from rampmip.cli.solve import command as solve_command

MAX_COEFFICIENT = 10.0  # of the standardised columns, in the maximum-score model


def run_gurobi(problem: rampmip.Problem, time_limit: float, threads: int) -> str:
    """Solve the usual maximum-score model, in which the first non-negative coefficient is 1."""
    X = (problem.X - problem.X.mean(axis=0)) / problem.X.std(axis=0)
    rows = problem.y[:, None] * np.c_[X, np.ones(len(X))]
    upper = np.full(rows.shape[1], MAX_COEFFICIENT)
    lower, fixed = -upper, np.argmax(problem.lower == 0.0)
    lower[fixed] = upper[fixed] = 1.0
    big_m = np.maximum(-rows * lower, -rows * upper).sum(axis=1)
    with (
        gurobipy.Env(params={"OutputFlag": 0}) as environment,
        gurobipy.Model(env=environment) as model,
    ):
        z = model.addMVar(len(lower), lb=lower, ub=upper)
        is_error = model.addMVar(len(rows), vtype="B", obj=1.0)
        model.addConstr(rows @ z + big_m * is_error >= 0.0)
        model.Params.TimeLimit, model.Params.Threads = time_limit, threads
        model.optimize()
        return f"Gurobi: [{model.ObjBound:.1f}, {model.ObjVal:.0f}] in {model.Runtime:.2f} s"


@click.command(help=__doc__)
@click.argument("reference", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.argument("data_directory", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--names", default="*", help="A pattern for the files.")
@click.option("--time-limit", type=float, default=10.0, help="Seconds for each run.")
@click.option("--threads", type=click.IntRange(1), default=2, help="Threads for each run.")
@click.option("--verify", is_flag=True, help="Write and check certificates.")
@click.option("--gurobi", is_flag=True, help="Time Gurobi where a coefficient is non-negative.")
def main(
    reference: Path,
    data_directory: Path,
    names: str,
    time_limit: float,
    threads: int,
    verify: bool,
    gurobi: bool,
) -> None:
    for row in pd.read_csv(reference, keep_default_na=False).to_dict("records"):
        if not fnmatch(row["file"], names):
            continue
        path = data_directory / row["file"]
        arguments = [str(path), "--loss", "zero-one", *shlex.split(row["options"])]
        problem = load_problem(path, solve_command.make_context("solve", arguments).params)
        with tempfile.TemporaryDirectory() as directory:
            proof = Path(directory, "proof") if verify else None
            result = rampmip.solve(
                problem, time_limit=time_limit, threads=threads, certificate=proof
            )
            interval = f"[{result.lower_bound * len(problem.y):.0f}, {len(result.capped_rows)}]"
            line = f"{row['file']} {row['options']}: published {row['errors']}; {interval}"
            line += f" in {result.seconds:.2f} s, with {', '.join(result.selected_features)}"
            if proof is not None:
                start_time = time.perf_counter()
                reason = rampmip.verify(proof, problem, threads=threads).reason
                line += f"; {reason or 'verified'} in {time.perf_counter() - start_time:.2f} s"
        if gurobi and (problem.lower == 0.0).any() and problem.max_features is None:
            line += f"; {run_gurobi(problem, time_limit, threads)}"
        print(line, flush=True)


if __name__ == "__main__":
    main()
