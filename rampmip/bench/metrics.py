"""Statistics of runs: intervals, the primal integral, and paired comparisons."""

from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
lazy from scipy.stats import wilcoxon

from rampmip.arrays import Floats
from rampmip.bench.scoring import compute_gap

CONFIDENCE = 0.95


class PairedComparison(NamedTuple):
    wins: int
    ties: int
    losses: int
    p_value: float


def compute_wilson_interval(rate: float, count: int) -> tuple[float, float]:
    """Return Wilson's score interval for a proportion `rate` of `count` trials."""
    if not count:
        return np.nan, np.nan
    shift = NormalDist().inv_cdf((1.0 + CONFIDENCE) / 2.0) ** 2 / count
    center, half = rate + shift / 2.0, np.sqrt(shift * rate * (1.0 - rate) + shift**2 / 4.0)
    return max(0.0, (center - half) / (1.0 + shift)), min(1.0, (center + half) / (1.0 + shift))


def compute_gap_steps(
    incumbents: Sequence[Sequence[float]], best_objective: float
) -> tuple[Floats, Floats]:
    """Return the times at which a run's gap to `best_objective` changes, and the gap from each
    on. The gap is 1 from time 0 until the first of the [seconds, objective] `incumbents`."""
    times = np.array([0.0, *(seconds for seconds, _ in incumbents)])
    return times, np.array([1.0, *(compute_gap(best_objective, each) for _, each in incumbents)])


def compute_primal_integral(times: Floats, gaps: Floats, time_limit: float) -> float:
    """Return the integral of the step function (`times`, `gaps`) from 0 to `time_limit`."""
    return float(np.diff(np.minimum(times, time_limit), append=time_limit) @ gaps)


def compare_paired(gaps: Floats, reference_gaps: Floats, tolerance: float) -> PairedComparison:
    """Count where `gaps` are below, within `tolerance` of, and above `reference_gaps`, and apply
    Wilcoxon's two-sided signed-rank test to the differences that are not ties."""
    differences = gaps - reference_gaps
    differences = differences[np.abs(differences) > tolerance]
    return PairedComparison(
        wins=int((differences < 0).sum()),
        ties=len(gaps) - len(differences),
        losses=int((differences > 0).sum()),
        p_value=float(wilcoxon(differences).pvalue) if len(differences) else 1.0,
    )
