"""A partition of the rows, and the problem on one of its subsets."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rampmip.arrays import Ints
from rampmip.model.presolve import PresolvedProblem


class Partition(NamedTuple):
    """Subset j has the rows order[j::subset_count]. The first subsets have been solved."""

    order: Ints
    subset_count: int
    bounds: tuple[float, ...] = ()
    spans: tuple[tuple[int, int], ...] = ()  # of their trees in the proof log

    @property
    def weight(self) -> float:
        """Of each subset. The sum must not round above 1."""
        return (1.0 - 1e-12) / self.subset_count

    @property
    def lower_bound(self) -> float:
        return self.weight * math.fsum(self.bounds)

    def get_rows(self, index: int) -> Ints:
        """Return the rows of the subset with this `index`."""
        return self.order[index :: self.subset_count]

    def create_subset(self, presolved: PresolvedProblem, index: int) -> PresolvedProblem:
        """Return `presolved` on the subset with this `index`, with its costs scaled up. It keeps
        the root box, as the certificate does."""
        rows = self.get_rows(index)
        subset = replace(
            presolved,
            columns=np.ascontiguousarray(presolved.columns[:, rows]),
            costs=self.subset_count * presolved.costs[rows],
            source_rows=presolved.source_rows[rows],
            dual_norms=presolved.dual_norms[rows],
        )
        return subset.replace_box(*presolved.box)
