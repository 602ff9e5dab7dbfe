"""Writing a certificate, in the format that docs/certificate-format.md specifies."""

import hashlib
import json
import struct
import zlib
from collections.abc import Iterable, Iterator
from compression import zstd
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from rampmip.arrays import Floats
from rampmip.certificate.layout import serialise_data
from rampmip.files import PathLike, atomic_path
from rampmip.model.presolve import PresolvedProblem
from rampmip.model.problem import Predictor, Problem

MAGIC = b"rampmip certificate 2\n"
ZLIB, ZSTD = range(2)
MAX_BLOCK_BYTES, MAX_COMPRESSION_RATIO = 1 << 22, 1_032  # the checker's limits
# zlib is too slow for larger trees, but every Python can read it.
MAX_ZLIB_TREE_BYTES = 1 << 18
ZSTD_OPTIONS: dict[int, int] = {
    zstd.CompressionParameter.compression_level: 1,
    zstd.CompressionParameter.checksum_flag: 1,
}


def split_into_blocks(chunks: Iterable[bytes | memoryview]) -> Iterator[bytearray]:
    """The same bytes in blocks of MAX_BLOCK_BYTES, of which the last may be shorter."""
    block = bytearray()
    for chunk in chunks:
        while len(chunk):
            free_bytes = MAX_BLOCK_BYTES - len(block)
            block += chunk[:free_bytes]
            chunk = chunk[free_bytes:]
            if len(block) == MAX_BLOCK_BYTES:
                yield block
                block = bytearray()
    if block:
        yield block


def compress_block(block: bytearray) -> bytes:
    """Return `block` as it is stored."""
    method, payload = ZSTD, b""
    if len(block) > MAX_ZLIB_TREE_BYTES:
        payload = zstd.compress(block, options=ZSTD_OPTIONS)
    if len(block) > MAX_COMPRESSION_RATIO * len(payload):  # zlib cannot exceed this ratio
        method, payload = ZLIB, zlib.compress(block, 1)
    return struct.pack("<BI", method, len(payload)) + payload


def compress_tree(chunks: Iterable[bytes | memoryview], thread_count: int) -> Iterator[bytes]:
    """Yield the stored blocks of the concatenated `chunks`, using `thread_count` threads."""
    with ThreadPoolExecutor(thread_count) as executor:
        blocks = split_into_blocks(chunks)
        yield from executor.map(compress_block, blocks, buffersize=thread_count + 1)


def _choose_precision(presolved: PresolvedProblem, box: tuple[Floats, Floats]) -> int:
    """Bits for the checker's grid: 80, and more for each extreme scale."""
    problem = presolved.problem
    scales = np.array(
        [
            *(presolved.radius, problem.margin, problem.cap, presolved.costs.min()),
            *(np.abs(presolved.axes).max(), np.abs(presolved.axes).max(axis=1).min()),
            *(np.abs(presolved.columns).max(), np.abs(box).max(), np.abs(box).max(axis=0).min()),
        ]
    )
    return 80 + int(np.maximum(np.abs(np.frexp(scales)[1]) - 12, 0).sum())


def describe_root(presolved: PresolvedProblem, box: tuple[Floats, Floats]) -> dict[str, Any]:
    """Return the header's fields for the coordinates of `presolved` and the root `box`."""
    return {
        "centre": presolved.centre.tolist(),
        "axes": [[j, k, presolved.axes[j, k]] for j, k in np.argwhere(presolved.axes).tolist()],
        "intercept_unit": presolved.intercept_unit,
        "radius": presolved.radius,
        "lo": box[0].tolist(),
        "hi": box[1].tolist(),
        "precision": _choose_precision(presolved, box),
    }


def encode_claim(
    problem: Problem, predictor: Predictor, lower_bound: float, proof_fields: dict[str, Any]
) -> bytes:
    """Return all that precedes the proof that `lower_bound` holds for `problem`: the header, with
    `predictor` and the `proof_fields`, and the data."""
    data = serialise_data(problem)
    header = {
        "rows": len(problem.X),
        "features": len(problem.features),
        "data_sha256": hashlib.sha256(data).hexdigest(),
        "problem": problem.settings,
        "source": problem.source,
        "coef": predictor.coef.tolist(),
        "intercept": predictor.intercept,
        "lower_bound": lower_bound,
    }
    return MAGIC + json.dumps(header | proof_fields, allow_nan=False).encode() + b"\n" + data


def write_certificate(
    path: PathLike, claim: bytes, tree: Iterable[bytes | memoryview], thread_count: int = 1
) -> None:
    """Write a certificate atomically.

    Args:
        path: The output file.
        claim: From `encode_claim`.
        tree: The nodes in preorder, in chunks of any size, which may share one buffer.
        thread_count: The number of threads that compress the tree.
    """
    with atomic_path(path) as temporary_path, temporary_path.open("wb") as file:
        file.write(claim)
        file.writelines(compress_tree(tree, thread_count))
