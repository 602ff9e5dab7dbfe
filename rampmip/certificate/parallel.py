"""Checking a certificate's tree with compiled code, on several threads."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from rampmip.certificate.checker import (
    LEAF_COUNT,
    CellWorkspace,
    Claim,
    Grid,
    Rejected,
    TreeChecker,
    Workspace,
    ZeroOneChecker,
    check_certificate,
)
from rampmip.files import PathLike
lazy from rampmip.certificate import fixed_point

# A small tree is interpreted for about as long as it takes to load the compiled code.
SMALL_TREE_BYTES, INTERPRETER_SECONDS = 200_000, 0.5
INTERPRETED_SUBSET_NODES = 3  # the whole tree of a conflict, which does not repay its own grid
SLICE_BYTES = 1 << 17  # compiled code cannot be interrupted, so it gets this much at a time
INTERPRETED_SLICE_BYTES = 1 << 12  # between looks at the interpreter's deadline


def check_file(
    path: PathLike,
    thread_count: int,
    check_claim: Callable[[Claim], object] = bool,
    progress: Callable[[float], object] = bool,
) -> Claim:
    """Return the claim that a certificate proves, or raise the checker's Rejected.

    Args:
        path: The certificate.
        thread_count: The number of threads for a tree that is not small.
        check_claim: Called before the proof is read; it may raise Rejected.
        progress: Called with the fraction of the file that has been checked.
    """
    with Path(path).open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        parallel = ParallelChecker(thread_count, size, lambda: progress(file.tell() / size))
        return check_certificate(file, check_claim, parallel.check_tree)


class ParallelChecker:
    """The checker's `check_tree` for one certificate, compiled and on several threads.

    Args:
        thread_count: The number of threads for a tree that is not small.
        file_size: The size of the certificate in bytes.
        report_progress: Called after each block whose leaves have been checked.
    """

    def __init__(
        self, thread_count: int, file_size: int, report_progress: Callable[[], object]
    ) -> None:
        self._thread_count, self._file_size = thread_count, file_size
        self._report_progress = report_progress
        self._exact_grid: Grid | None = None  # that `grids` were derived from
        self.grids: dict[tuple[float, ...], fixed_point.FixedPointGrid] = {}  # of the main tree
        self._interpreter_deadline = 0.0
        self.is_stopped = threading.Event()

    def check_tree(
        self, claim: Claim, grid: Grid, blocks: Iterator[bytes], check_leaves: bool
    ) -> None:
        """Every thread traverses each of `blocks`, and checks its own leaves if `check_leaves`."""
        is_small = self._file_size - len(claim.data) < SMALL_TREE_BYTES
        # The parts of a certificate share one deadline.
        if not (self._interpreter_deadline and "family" in claim.header):
            self._interpreter_deadline = time.monotonic() + INTERPRETER_SECONDS * is_small
        if grid is not self._exact_grid:
            self._exact_grid, self.grids = grid, {}
        worker_count = 1 if is_small else self._thread_count
        indices = range(worker_count) if check_leaves else [-1]
        workers = [
            _ZeroOneWorker(self, claim, index, worker_count)
            if claim.is_zero_one
            else _Worker(self, claim, grid, index, worker_count)
            for index in indices
        ]
        with ThreadPoolExecutor(worker_count) as executor:
            try:
                for block in blocks:
                    futures = {executor.submit(each.check_block, block): each for each in workers}
                    wait(futures)
                    # Raise the earliest rejection, whatever the number of threads.
                    for future in sorted(futures, key=lambda each: futures[each].leaf_count):
                        future.result()
                    if check_leaves:
                        self._report_progress()
            except BaseException:
                self.is_stopped.set()
                raise
        for worker in workers:
            worker.require_complete()

    @property
    def is_compiled(self) -> bool:
        return bool(self.grids) or time.monotonic() >= self._interpreter_deadline


class _Worker(TreeChecker):
    """Visits in fixed point every node that it can, and leaves the others to the base class."""

    def __init__(
        self, parent: ParallelChecker, claim: Claim, grid: Grid, index: int, count: int
    ) -> None:
        super().__init__(claim, grid, index, count)
        self._parent, self._grids, self._nodes_to_interpret = parent, parent.grids, 0
        self._group_costs = self.work.group_costs  # the exact costs that the workspace holds

    def create_subset_checker(self, grid: Grid) -> TreeChecker:
        state = self.state
        subset = _Worker(self._parent, self.claim, grid, state.worker_index, state.worker_count)
        subset._grids, subset._nodes_to_interpret = {}, INTERPRETED_SUBSET_NODES
        return subset

    def _get_fixed_grid(self, is_for_cells: bool) -> fixed_point.FixedPointGrid:
        """The grid for the root box, or for the facets."""
        box = self.facet_box if is_for_cells else self.root_box
        key = is_for_cells, *box  # the file could change between the two passes
        if key not in self._grids:
            self._grids[key] = fixed_point.FixedPointGrid(self.grid, box, is_for_cells)
        return self._grids[key]

    @cached_property
    def _workspaces(self) -> tuple[Workspace, CellWorkspace]:
        return fixed_point.create_workspaces(self)

    def check_block(self, block: bytes) -> None:
        for offset in range(0, len(block), SLICE_BYTES):
            super().check_block(block[offset : offset + SLICE_BYTES])

    def find_next_node(self, data: bytes) -> int:
        if self._parent.is_stopped.is_set():
            raise InterruptedError
        self._nodes_to_interpret -= 1
        if self._parent.is_compiled and self._nodes_to_interpret < 0:
            boxes, cells = self._get_fixed_grid(False), self._get_fixed_grid(bool(self.facet_box))
            work, cell = self._workspaces
            if self._group_costs is not self.work.group_costs:
                self._group_costs = self.work.group_costs
                work.group_costs[:] = boxes.rescale_costs(self._group_costs)
            with suppress(fixed_point.Unconfirmed):
                fixed_point.visit_nodes(boxes.grid, cells.grid, self.state, work, cell, data)
        return super().find_next_node(data)


class _ZeroOneWorker(ZeroOneChecker):
    """Visits the common nodes in compiled code, unless the tree is small."""

    def __init__(self, parent: ParallelChecker, claim: Claim, index: int, count: int) -> None:
        super().__init__(claim, index, count)
        self._parent = parent

    @property
    def leaf_count(self) -> int:
        return self.cones.counters[LEAF_COUNT]

    @cached_property
    def _compiled_cell(self) -> CellWorkspace:
        return fixed_point.create_cell_workspace(self.cell)

    def check_block(self, block: bytes) -> None:
        offset = 0
        while offset < len(block):
            if self._parent.is_stopped.is_set():
                raise InterruptedError
            size = SLICE_BYTES if self._parent.is_compiled else INTERPRETED_SLICE_BYTES
            super().check_block(block[offset : offset + size])
            offset += size

    def visit_common_nodes(self, data: bytes) -> None:
        if not self._parent.is_compiled:
            super().visit_common_nodes(data)
            return
        try:
            fixed_point.visit_cones(self.cones, self._compiled_cell, data)
        except fixed_point.Unconfirmed:
            raise Rejected("a node is invalid, or does not prove the lower bound") from None
