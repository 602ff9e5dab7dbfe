"""Saving a tree search, and loading it to resume. The format is in docs/long-runs.md."""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from rampmip.arrays import Floats
from rampmip.certificate.layout import serialise_data
from rampmip.errors import InputError
from rampmip.files import PathLike, atomic_path
from rampmip.model.output_paths import get_proof_directory
from rampmip.model.presolve import PresolvedProblem
from rampmip.model.problem import Predictor, Problem
from rampmip.tree.bounds.group_bound import NO_COORDINATE, NO_GROUPS, Groups
from rampmip.tree.nodes.open_nodes import (
    BOX,
    CELL_KIND,
    CELL_START,
    FACETS,
    PROJECTIVE_BOX,
    OpenNodes,
)
from rampmip.tree.nodes.workspace import MAX_FIXED_ROWS
from rampmip.tree.search import checkpoint_v1
from rampmip.tree.search.proof_log import LogPosition, LogState, require_checksums
from rampmip.tree.search.rounds import SearchState
from rampmip.tree.search.subset_state import SubsetState, decode_subsets, encode_subsets, fits_rows
from rampmip.tree.tasks.root_reductions import RootReductions
from rampmip.tree.tasks.strategy import Strategy

FORMAT, VERSION = "rampmip checkpoint", 2


class Checkpoint(NamedTuple):
    incumbent: Predictor
    lower_bound: float  # the highest that any tree has proved
    gap: float
    search_state: SearchState
    centre: Floats  # with `axes` and `radius`, the coordinates of the nodes
    axes: Floats
    radius: float
    root: Floats  # the root's `node_data`
    open_nodes: OpenNodes
    reductions: RootReductions
    log_state: LogState | None
    subsets: SubsetState = SubsetState()


def _encode_checkpoint(checkpoint: Checkpoint) -> tuple[dict[str, Any], dict[str, Any]]:
    """The header and the arrays. Their keys are part of the format."""
    state, log = checkpoint.search_state, checkpoint.log_state
    header = {
        "intercept": checkpoint.incumbent.intercept,
        "lower_bound": checkpoint.lower_bound,
        "gap": checkpoint.gap,
        "radius": checkpoint.radius,
        "search": {
            "strategy": state.strategy,
            "cutoff": state.cutoff,
            "unresolved_lower_bound": state.unresolved_lower_bound,
            "node_count": state.node_count,
            "work": state.work,
        },
        "proof": None,
    }
    if log is not None:
        header["proof"] = {
            "end": log.end,
            "best": log.best,
            "checksums": log.checksums,
            "needs_verification": log.needs_verification,
        }
    arrays = {
        "coef": checkpoint.incumbent.coef,
        "centre": checkpoint.centre,
        "axes": checkpoint.axes,
        "root": checkpoint.root,
        "node_data": checkpoint.open_nodes.node_data,
        "fixed_rows": checkpoint.open_nodes.fixed_rows,
        "leaves": checkpoint.open_nodes.leaves,
    }
    if checkpoint.reductions.groups.exist:
        arrays["group_coordinates"], arrays["group_lower_bounds"] = checkpoint.reductions.groups
    if checkpoint.reductions.probed_lower_bounds is not None:
        arrays["probed_lower_bounds"] = checkpoint.reductions.probed_lower_bounds
    return header, arrays | encode_subsets(checkpoint.subsets)


def _decode_checkpoint(header: dict[str, Any], arrays: dict[str, Any]) -> Checkpoint:
    search, proof = header["search"], header["proof"]
    groups, log_state = NO_GROUPS, None
    if "group_coordinates" in arrays:
        groups = Groups(arrays["group_coordinates"], arrays["group_lower_bounds"])
    if proof is not None:
        end, best = LogPosition(*proof["end"]), LogPosition(*proof["best"])
        log_state = LogState(end, best, tuple(proof["checksums"]), proof["needs_verification"])
    return Checkpoint(
        incumbent=Predictor(arrays["coef"], header["intercept"]),
        lower_bound=header["lower_bound"],
        gap=header["gap"],
        search_state=SearchState(
            strategy=Strategy(search["strategy"]),
            cutoff=search["cutoff"],
            unresolved_lower_bound=search["unresolved_lower_bound"],
            node_count=search["node_count"],
            work=search["work"],
        ),
        centre=arrays["centre"],
        axes=arrays["axes"],
        radius=header["radius"],
        root=arrays["root"],
        open_nodes=OpenNodes(arrays["node_data"], arrays["fixed_rows"], arrays["leaves"]),
        reductions=RootReductions(groups, arrays.get("probed_lower_bounds")),
        log_state=log_state,
        subsets=decode_subsets(arrays, log_state.end.text_bytes if log_state else None),
    )


def _require_shapes(checkpoint: Checkpoint, problem: Problem) -> None:
    """Kernels do not check their indices, so no array of the wrong shape may reach them."""
    feature_count = len(problem.features)
    coordinate_count = feature_count + problem.fit_intercept
    node_data, fixed_rows, leaves = checkpoint.open_nodes
    coordinates, lower_bounds = checkpoint.reductions.groups
    node_count, group_count, width = (
        len(node_data),
        len(coordinates),
        CELL_START + 3 * coordinate_count,
    )
    if problem.loss_function.is_scale_free:  # its engine checks the width
        width = node_data.shape[-1]
    for name, array, shape, dtype in (
        ("coef", checkpoint.incumbent.coef, (feature_count,), np.float64),
        ("centre", checkpoint.centre, (feature_count,), np.float64),
        ("axes", checkpoint.axes, (feature_count, feature_count), np.float64),
        ("root", checkpoint.root, (1, width), np.float64),
        ("node_data", node_data, (node_count, width), np.float64),
        ("fixed_rows", fixed_rows, (node_count, fixed_rows.shape[-1]), np.int32),
        ("leaves", leaves, (node_count, 2), np.int64),
        ("group_coordinates", coordinates, (group_count, NO_GROUPS[0].shape[1]), np.int64),
        ("group_lower_bounds", lower_bounds, (group_count, NO_GROUPS[1].shape[1]), np.float64),
    ):
        if (array.shape, array.dtype) != (shape, dtype) or not np.isfinite(array).all():
            raise ValueError(f"{name} is not a finite {dtype.__name__} array of shape {shape}")
    if not np.isin(node_data[:, CELL_KIND], (BOX, FACETS, PROJECTIVE_BOX)).all():
        raise ValueError("node_data has an unknown kind of cell")
    if not ((coordinates >= NO_COORDINATE) & (coordinates < coordinate_count)).all():
        raise ValueError("group_coordinates is out of range")


def _read_archive(file: BinaryIO) -> tuple[dict[str, Any], dict[str, Any]]:
    with np.lib.npyio.NpzFile(file) as archive:
        assert archive.zip is not None
        if name := archive.zip.testzip():  # NumPy can stop reading before a member's CRC-32
            raise ValueError(f"the checksum of {name} does not match")
        arrays = dict(archive)
    return json.loads(arrays.pop("header").tobytes()), arrays


class ArchiveFile:
    """The container of any checkpoint of `problem` at `path`: a header and named arrays."""

    def __init__(self, path: PathLike, problem: Problem) -> None:
        self.path, self.proof_directory, self._problem = path, get_proof_directory(path), problem
        digest = hashlib.sha256(
            json.dumps([problem.X.shape, problem.settings], sort_keys=True).encode()
        )
        digest.update(serialise_data(problem))
        self._problem_hash = digest.hexdigest()

    def save_archive(self, header: dict[str, Any], arrays: dict[str, Any]) -> None:
        """Replace the file with `header` and `arrays`, atomically."""
        header = header | {"format": FORMAT, "version": VERSION, "problem": self._problem_hash}
        header["arrays"] = sorted(arrays)  # no checksum covers a ZIP file's list of members
        with atomic_path(self.path) as temporary_path, temporary_path.open("wb") as file:
            np.savez(file, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)

    def read_proof_directory[T](self, read: Callable[[], T]) -> T | None:
        """Return what `read` makes of the proof directory, or None if that has been deleted."""
        directory = self.proof_directory
        try:
            directory.stat()
            return read()
        except OSError as error:
            if isinstance(error, FileNotFoundError) and error.filename == str(directory):
                return None
            raise InputError(
                f"cannot read {error.filename or directory}: {error.strerror}"
            ) from error

    def load_archive[T](self, decode: Callable[[dict[str, Any], dict[str, Any]], T]) -> T | None:
        """Return `decode(header, arrays)`, or None if there is no file. Any other file is refused,
        and so is one for which `decode` raises an exception."""
        try:
            with Path(self.path).open("rb") as file:
                header, arrays = _read_archive(file)
            self._require_own_archive(header, arrays)
            return decode(header, arrays)
        except FileNotFoundError:
            return None
        except InputError, MemoryError:
            raise
        except Exception as error:  # zipfile and NumPy raise a dozen types for corrupt input
            raise InputError(
                f"{self.path} is not a readable checkpoint ({error}); it was not modified"
            ) from error

    def _require_own_archive(self, header: dict[str, Any], arrays: dict[str, Any]) -> None:
        if header["format"] != FORMAT or header["version"] not in (1, VERSION):
            raise InputError(f"{self.path} has a checkpoint format that this rampmip does not know")
        if header["problem"] != self._problem_hash:
            raise InputError(
                f"{self.path} is a checkpoint of another problem (other data or options); "
                "it was not modified"
            )
        if header["version"] > 1 and header["arrays"] != sorted(arrays):
            raise ValueError(f"expected the arrays {header['arrays']}")


class CheckpointFile(ArchiveFile):
    """The checkpoint of a tree search, with its proof directory."""

    def save_checkpoint(self, checkpoint: Checkpoint) -> None:
        """Replace the file with `checkpoint`, atomically."""
        self.save_archive(*_encode_checkpoint(checkpoint))

    def load_checkpoint(self) -> Checkpoint | None:
        """Return the saved search, or None if there is no file. Any other file is refused.

        `log_state` is None if the proof directory has been deleted.
        """
        if (loaded := self.load_archive(self._parse_archive)) is None:
            return None
        checkpoint, version = loaded
        return checkpoint._replace(log_state=self._check_log(checkpoint, version))

    def _parse_archive(
        self, header: dict[str, Any], arrays: dict[str, Any]
    ) -> tuple[Checkpoint, int]:
        if (version := header["version"]) == 1:
            header, arrays = checkpoint_v1.migrate_archive(header, arrays)
        checkpoint = _decode_checkpoint(header, arrays)
        _require_shapes(checkpoint, self._problem)
        return checkpoint, version

    def _check_log(self, checkpoint: Checkpoint, version: int) -> LogState | None:
        directory, state = self.proof_directory, checkpoint.log_state
        if state is None:
            return None

        def check_files() -> LogState:
            if version == 1:
                return checkpoint_v1.migrate_log(directory, state, checkpoint.open_nodes.leaves)
            require_checksums(directory, state)
            return state

        return self.read_proof_directory(check_files)

    def require_valid_rows(self, checkpoint: Checkpoint, presolved: PresolvedProblem) -> None:
        """Raise InputError unless the row indices and bounds of `checkpoint` fit `presolved`."""
        row_count = len(presolved.costs)
        rows = np.abs(checkpoint.open_nodes.fixed_rows.astype(np.int64))
        max_fixed_count = np.count_nonzero(rows, axis=1).max(initial=0)
        if rows.max(initial=0) > row_count or max_fixed_count > min(row_count, MAX_FIXED_ROWS):
            raise InputError(f"{self.path} is corrupt: fixed_rows is out of range")
        bounds = checkpoint.reductions.probed_lower_bounds
        if bounds is not None and not (
            (bounds.shape, bounds.dtype) == ((row_count,), np.float64)
            and (bounds < presolved.cap_threshold).all()
        ):
            raise InputError(f"{self.path} is corrupt: probed_lower_bounds does not fit the rows")
        if not fits_rows(checkpoint.subsets, presolved):
            raise InputError(f"{self.path} is corrupt: its subsets do not fit the rows")
