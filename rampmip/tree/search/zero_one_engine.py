"""The tree engine for the zero-one loss."""

import math
from contextlib import ExitStack
from typing import Any

import numpy as np

from rampmip.arrays import Floats
from rampmip.errors import InputError
from rampmip.heuristics.incumbent import IncumbentSearch
from rampmip.heuristics.widest_margin import widen_margin
from rampmip.heuristics.zero_one import try_correct_rows
from rampmip.model.signed_rows import SignedRows, create_signed_rows
from rampmip.model.state import SolveState
from rampmip.tree.nodes.open_nodes import BOUND, CELL_KIND
from rampmip.tree.proof.zero_one_nodes import encode_packing
from rampmip.tree.search.checkpoint import Checkpoint, CheckpointFile
from rampmip.tree.search.round_engine import RoundEngine
from rampmip.tree.search.rounds import SearchState
from rampmip.tree.tasks.root_reductions import NO_REDUCTIONS
from rampmip.tree.tasks.strategy import Strategy
from rampmip.tree.zero_one.cone import SUM_ROUNDING
from rampmip.tree.zero_one.open_cones import ROW_SET, can_use_frames, create_root_cone


class ZeroOneEngine(RoundEngine[SignedRows]):
    """Branch and bound over all linear classifiers.

    Args:
        run: Receives the incumbents and bounds.
        incumbents: The heuristic, which continues between rounds.
        checkpoint_file: Where to save the search, if anywhere.
        resumed: The checkpoint to continue from, if any.
    """

    def __init__(
        self,
        run: SolveState,
        incumbents: IncumbentSearch,
        checkpoint_file: CheckpointFile | None,
        resumed: Checkpoint | None,
    ) -> None:
        rows = create_signed_rows(run.problem)
        root = create_root_cone(rows, rows.to_point(*run.incumbent), run.objective)
        root.node_data[0, BOUND] = (1.0 - SUM_ROUNDING) * rows.constant
        if checkpoint_file is not None and resumed is not None:
            node_data = resumed.open_nodes.node_data
            has_cells = (node_data[:, CELL_KIND] != ROW_SET).any()
            if node_data.shape[1] != root.node_data.shape[1] or has_cells > can_use_frames(rows):
                raise InputError(
                    f"{checkpoint_file.path} is corrupt: node_data does not fit the rows"
                )
        super().__init__(run, rows, root, incumbents, checkpoint_file, resumed)

    def solve(self, client: Any) -> None:
        """Search until the gap is closed or a limit is reached, on the Dask `client` if any."""
        with ExitStack() as resources:
            self._acquire_resources(resources, client)
            if (resumed := self._resumed) is not None:
                self._create_search(resumed.open_nodes, resumed.search_state, NO_REDUCTIONS)
            else:
                root = self._root.take_nodes(np.arange(1))
                root = self._log.start_tree(root, b"", encode_packing([])) if self._log else root
                self._create_search(root, SearchState(Strategy.VERTICES), NO_REDUCTIONS)
            while self._should_continue:
                self._run_round()
                self._save_checkpoint_if_due()
            if self._run.objective_limit == math.inf:  # otherwise a larger run does this, once
                widen_margin(self._run)
            self._save_checkpoint()
            self._write_certificate()

    def _try_point(self, point: Floats, objective: float) -> None:
        try_correct_rows(self._run, self._presolved, point > 0.0, objective)

    def _get_coordinates(self) -> tuple[Floats, Floats, float]:
        """Each node has its own axes."""
        feature_count = len(self._run.problem.features)
        return np.zeros(feature_count), np.eye(feature_count), 0.0

    def _describe_root(self) -> tuple[dict[str, Any], bytes]:
        return {}, encode_packing([])
