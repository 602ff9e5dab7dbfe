"""What a table of timings shows: speed ratios, unsolved runs, and any contradiction."""

import itertools

import numpy as np
import pandas as pd

from experiments.speed.solvers import ENGINES, PEERS
from experiments.speed.sweep import TOTAL_SECONDS

MIN_PEER_SECONDS = 1.0
AGREEMENT_TOLERANCE = 1e-6  # relative; for a peer also absolute, as its own tolerances are
COMPARABLE_STATUSES = ("optimal", "time_limit")
BEST_GUROBI = "gurobi-best"  # on each instance, the faster of the two Gurobi peers
BEST_GUROBI_WITH_EXPORT = "gurobi-best-with-export"  # counts the time of making the tightened model


def find_contradictions(table: pd.DataFrame) -> list[str]:
    """Return a line for each lower bound that exceeds the objective of any solver's predictor."""
    lines = []
    for _, runs in table.groupby("digest", sort=False):
        best = runs.iloc[int(runs["objective"].argmin())]
        allowance = np.where(runs["solver"].isin(PEERS), AGREEMENT_TOLERANCE, 1e-9)
        limit = best["objective"] * (1.0 + AGREEMENT_TOLERANCE) + allowance
        contradicted = runs[runs["lower_bound"] > limit]
        lines += [
            f"CONTRADICTION on {run.instance}: {run.solver} has the bound {run.lower_bound:.10g},"
            f" but {best['solver']} has a predictor of objective {best['objective']:.10g}"
            for run in contradicted.itertuples()
        ]
    return lines


def _select_fastest_runs(*tables: pd.DataFrame) -> pd.DataFrame:
    """Return the comparable run of least cost on each instance."""
    runs = pd.concat(tables)
    runs = runs[runs["status"].isin(COMPARABLE_STATUSES)]
    return runs.sort_values("cost").drop_duplicates("digest")


def compute_speed_ratios(table: pd.DataFrame) -> pd.DataFrame:
    """Return how many times faster each engine is than each peer, over the instances that take
    the peer at least a second. An unsolved run counts as the time limit. auto is compared with
    the other engines too, on every instance."""
    is_solved = table["status"] == "optimal"
    table = table.assign(solved=is_solved, cost=table["seconds"].where(is_solved, table.time_limit))
    runs = dict(list(table.groupby("solver")))
    if {"gurobi", "gurobi-tightened"} <= runs.keys():
        tightened = runs["gurobi-tightened"]
        runs[BEST_GUROBI] = _select_fastest_runs(runs["gurobi"], tightened)
        if TOTAL_SECONDS in tightened:
            cost = tightened["cost"] + tightened[TOTAL_SECONDS] - tightened["seconds"]
            runs[BEST_GUROBI_WITH_EXPORT] = _select_fastest_runs(
                runs["gurobi"], tightened.assign(cost=cost)
            )
    peers = [*PEERS, BEST_GUROBI, BEST_GUROBI_WITH_EXPORT]
    lines = []
    for engine, other in [*itertools.product(ENGINES, peers), ("auto", "tree"), ("auto", "mip")]:
        if engine not in runs or other not in runs:
            continue
        both = runs[engine].merge(runs[other], on="digest", suffixes=("", "_other"))
        counted = both
        if other in peers:
            both = both[both["status_other"].isin(COMPARABLE_STATUSES)]
            counted = both[both["cost_other"] >= MIN_PEER_SECONDS]
        lines.append(
            {
                "engine": engine,
                "against": other,
                "instances": len(counted),
                "times faster": np.exp(np.log(counted["cost_other"] / counted["cost"]).mean()),
                "least, of all": (both["cost_other"] / both["cost"]).min(),
                "only ours solved": (both["solved"] & ~both["solved_other"]).sum(),
                "only theirs solved": (both["solved_other"] & ~both["solved"]).sum(),
            }
        )
    return pd.DataFrame(lines)


def list_unsolved_runs(table: pd.DataFrame) -> pd.DataFrame:
    """Return the runs that left a gap, among them a peer's `optimal` with a worse predictor,
    and how far each incumbent is above the best that any solver found."""
    best = table.groupby("digest")["objective"].transform("min")
    excess = ((table["objective"] - best) / best).fillna(0.0)
    is_open = (table["status"] != "optimal") | (table["gap"] > 100.0 * table["target_gap"])
    columns = ["instance", "solver", "status", "lower_bound", "objective", "gap"]
    return table[columns].assign(**{"above best": excess})[is_open]


def format_summary(table: pd.DataFrame) -> str:
    cells = table["seconds"].map("{:.3g}".format).where(table["status"] == "optimal", table.status)
    seconds = table.assign(cell=cells).pivot(index=["instance", "digest"], columns="solver")["cell"]
    sections = {
        "Seconds": seconds[table["solver"].unique()].droplevel("digest").reset_index(),
        "Geometric mean ratios": compute_speed_ratios(table),
        "Unsolved": list_unsolved_runs(table),
    }
    parts = [
        f"{title}\n{frame.to_string(index=False, float_format='{:.6g}'.format)}"
        for title, frame in sections.items()
        if len(frame)
    ]
    return "\n\n".join(
        [*parts, "\n".join(table["environment"].unique()), *find_contradictions(table)]
    )
