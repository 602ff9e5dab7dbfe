"""Saving a search under a feature budget. The format is in docs/features.md."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from rampmip.arrays import Ints
from rampmip.model.problem import Predictor
from rampmip.supports.families import Family, FamilyTree
from rampmip.supports.part_log import PartLogState, require_checksum
from rampmip.tree.search.checkpoint import ArchiveFile


@dataclass
class SupportSearchState:
    """Every support is in an open family, in `survivors`, or has the bound `closed_bound`."""

    open_families: list[Family]  # a stack
    survivors: list[Family]  # a stack of supports that screening did not prune
    is_sliced: bool = False  # whether the top survivor is solved with a checkpoint of its own
    closed_bound: float = math.inf
    open_bound: float = 0.0  # of every open family and survivor
    work: float = 0.0  # of all runs

    @property
    def is_finished(self) -> bool:
        return not (self.open_families or self.survivors)

    @property
    def lower_bound(self) -> float:
        return min(self.closed_bound, math.inf if self.is_finished else self.open_bound)


class SupportCheckpoint(NamedTuple):
    incumbent: Predictor
    gap: float
    order: Ints  # of the optional features
    state: SupportSearchState
    log_state: PartLogState | None


class SupportCheckpointFile(ArchiveFile):
    """The checkpoint of a problem with a feature budget, and its proof directory."""

    def save_checkpoint(self, checkpoint: SupportCheckpoint) -> None:
        """Replace the file with `checkpoint`, atomically."""
        state = checkpoint.state
        header = {
            "intercept": checkpoint.incumbent.intercept,
            "gap": checkpoint.gap,
            "supports": {
                "open_families": state.open_families,
                "survivors": state.survivors,
                "is_sliced": state.is_sliced,
                "closed_bound": state.closed_bound,
                "open_bound": state.open_bound,
                "work": state.work,
            },
            "proof": checkpoint.log_state,
        }
        arrays = {"coef": checkpoint.incumbent.coef, "feature_order": checkpoint.order}
        self.save_archive(header, arrays)

    def load_checkpoint(self) -> SupportCheckpoint | None:
        """Return the saved search, or None if there is no file. Any other file is refused.

        `log_state` is None if the proof directory has been deleted.
        """
        checkpoint = self.load_archive(self._decode_checkpoint)
        if checkpoint is None or (state := checkpoint.log_state) is None:
            return checkpoint

        def check_file() -> PartLogState:
            require_checksum(self.proof_directory, state)
            return state

        return checkpoint._replace(log_state=self.read_proof_directory(check_file))

    def _decode_checkpoint(
        self, header: dict[str, Any], arrays: dict[str, Any]
    ) -> SupportCheckpoint:
        budget, stored, proof = self._problem.feature_budget, header["supports"], header["proof"]
        coef, order = arrays["coef"], arrays["feature_order"]
        assert budget is not None
        if order.dtype != np.int64 or not np.array_equal(np.sort(order), budget.optional):
            raise ValueError("feature_order does not list the optional features")
        if (coef.shape, coef.dtype) != (self._problem.lower.shape, np.float64):
            raise ValueError("coef does not have one double for each feature")
        open_families, survivors = (
            [Family(tuple(chosen), first) for chosen, first in stored[key]]
            for key in ("open_families", "survivors")
        )
        if not all(map(FamilyTree(budget, order).is_valid, open_families + survivors)):
            raise ValueError("a family is out of range")
        numbers = (float(stored[key]) for key in ("closed_bound", "open_bound", "work"))
        return SupportCheckpoint(
            incumbent=Predictor(coef, float(header["intercept"])),
            gap=float(header["gap"]),
            order=order,
            state=SupportSearchState(open_families, survivors, bool(stored["is_sliced"]), *numbers),
            log_state=None if proof is None else PartLogState(*proof),
        )
