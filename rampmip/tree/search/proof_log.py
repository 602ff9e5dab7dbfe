"""The proof while it grows: an append-only file, and a list of which subtree replaces which leaf.

Every open node has a leaf in the log that proves its bound, so each position of the log describes
a complete proof. Searching an open node appends a subtree that replaces its leaf.
"""

import os
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rampmip.arrays import Bytes, Ints
from rampmip.compiled.jit import entry
from rampmip.errors import InputError
from rampmip.tree.nodes.open_nodes import OpenNodes
from rampmip.tree.tasks.output import PROOF_END
from rampmip.tree.tasks.task import TaskResult

FILE_NAMES = "text", "replacements"
# The fields of a replacement, which are offsets in the file `text`.
LEAF_START, LEAF_END, SUBTREE_START, SUBTREE_END = range(4)
# The fields of a stack frame, which is a span of `text` that is being copied.
OFFSET, END, NEXT_REPLACEMENT = range(3)
BLOCK_BYTES = 1 << 22

type Span = tuple[int, int]  # the start and end of some bytes in `text`


class LogPosition(NamedTuple):
    """A moment in the log: the span of the tree's root in `text`, and the sizes of both files."""

    root_start: int = 0
    root_end: int = 0
    text_bytes: int = 0
    replacement_bytes: int = 0

    @property
    def file_sizes(self) -> tuple[int, int]:
        return self.text_bytes, self.replacement_bytes

    def replace_root(self, span: Span) -> LogPosition:
        """Return the same moment with the root at `span`."""
        return self._replace(root_start=span[0], root_end=span[1])


class LogState(NamedTuple):
    """What a checkpoint stores of a log."""

    end: LogPosition = LogPosition()  # anything after it was appended by a run that was killed
    best: LogPosition = LogPosition()  # proves the highest lower bound so far
    checksums: tuple[int, ...] = (0, 0)  # the CRC-32 of each file up to `end`
    needs_verification: bool = False  # whether some of it was once stored with no checksum


def compute_checksums(directory: Path, position: LogPosition) -> tuple[int, ...]:
    """Return the CRC-32 of each file in `directory` up to `position`."""
    checksums = []
    for name, remaining in zip(FILE_NAMES, position.file_sizes, strict=True):
        checksum = 0
        with (directory / name).open("rb") as file:
            while remaining > 0:
                if not (block := file.read(min(remaining, BLOCK_BYTES))):
                    raise InputError(f"{directory / name} is corrupt: it is truncated")
                checksum, remaining = zlib.crc32(block, checksum), remaining - len(block)
        checksums.append(checksum)
    return tuple(checksums)


def require_checksums(directory: Path, state: LogState) -> None:
    """Raise InputError unless the files in `directory` have the checksums of `state`."""
    actual_checksums = compute_checksums(directory, state.end)
    for name, actual, expected in zip(FILE_NAMES, actual_checksums, state.checksums, strict=True):
        if actual != expected:
            raise InputError(f"{directory / name} is corrupt: its checksum does not match")


def map_replacements(directory: Path, position: LogPosition) -> Ints:
    """Map the replacements in `directory` up to `position` into memory, one per row."""
    if not position.replacement_bytes:
        return np.zeros((0, 4), np.int64)
    shape = position.replacement_bytes // 32, 4
    return np.asarray(np.memmap(directory / "replacements", "<i8", "r+", shape=shape))


@entry
def _splice_block(text: Bytes, replacements: Ints, order: Ints, stack: Ints, out: Bytes) -> int:
    """Copy the next part of the spliced proof to `out`, and return its length.

    stack[0, 0] is the height, and the frames follow. A frame's NEXT_REPLACEMENT is an index in
    `order`, or -1 until it is looked up.
    """
    written = 0
    while 0 < stack[0, 0] < len(stack) - 1 and written < len(out):
        frame = stack[stack[0, 0]]
        if frame[NEXT_REPLACEMENT] < 0:
            low, high = 0, len(order)
            while low < high:
                middle = (low + high) // 2
                is_before = replacements[order[middle], LEAF_START] < frame[OFFSET]
                low, high = (middle + 1, high) if is_before else (low, middle)
            frame[NEXT_REPLACEMENT] = low
        index, stop = frame[NEXT_REPLACEMENT], frame[END]
        if index < len(order):
            stop = min(stop, replacements[order[index], LEAF_START])
        length = min(stop - frame[OFFSET], len(out) - written)
        source, target = text[frame[OFFSET] :], out[written:]
        for k in range(length):
            target[k] = source[k]
        written, frame[OFFSET] = written + length, frame[OFFSET] + length
        if frame[OFFSET] == frame[END]:
            stack[0, 0] -= 1
        elif frame[OFFSET] == stop:
            replacement, child = replacements[order[index]], stack[stack[0, 0] + 1]
            frame[OFFSET], frame[NEXT_REPLACEMENT] = replacement[LEAF_END], index + 1
            child[OFFSET], child[END] = replacement[SUBTREE_START], replacement[SUBTREE_END]
            child[NEXT_REPLACEMENT] = -1
            stack[0, 0] += 1
    return written


class ProofLog:
    """Two files in `directory`, continued from `state`. A failed write is kept in `error`."""

    def __init__(self, directory: Path, state: LogState) -> None:
        self.directory, self.state = directory, state
        self.error: OSError | None = None
        self._files = [(directory / name).open("ab") for name in FILE_NAMES]
        for file, size in zip(self._files, state.end.file_sizes, strict=True):
            file.truncate(size)

    def append_parts(self, parts: Iterable[bytes | Span]) -> Span:
        """Append the concatenation of `parts`, and return its span. A part that is a span is not
        copied: it replaces a placeholder."""
        start, text, replacements = self.state.end.text_bytes, bytearray(), []
        for part in parts:
            if not isinstance(part, bytes):
                replacements.append((start + len(text), start + len(text) + 1, *part))
            text += part if isinstance(part, bytes) else b"\0"
        self._append_bytes((memoryview(text), np.array(replacements, "<i8").tobytes()))
        return start, start + len(text)

    def append_tree(self, root: OpenNodes, preamble: bytes, leaf: bytes) -> tuple[OpenNodes, Span]:
        """Append `preamble` and `leaf`. Return `root` with that leaf's span, and the whole span."""
        start, end = self.append_parts([preamble, leaf])
        return root._replace(leaves=np.array([[end - len(leaf), end]])), (start, end)

    def start_tree(self, root: OpenNodes, preamble: bytes, leaf: bytes) -> OpenNodes:
        """Like `append_tree`, for the main tree. Return only the root."""
        root, span = self.append_tree(root, preamble, leaf)
        self.state = self.state._replace(end=self.state.end.replace_root(span))
        return root

    def append_result(self, searched: OpenNodes, result: TaskResult) -> OpenNodes:
        """Record the `result` of a task on the nodes `searched`, and return the nodes that it
        opened, with their leaves' spans in the log."""
        offset = self.state.end.text_bytes
        ends = offset + result.ends[:, PROOF_END]
        starts = np.append(offset, ends[:-1])[: len(ends)]
        replacements = np.column_stack([searched.leaves[: len(ends)], starts, ends])
        self._append_bytes((result.proof.data, replacements[starts < ends].astype("<i8").tobytes()))
        return result.open_nodes._replace(leaves=result.open_nodes.leaves + offset)

    def _append_bytes(self, blocks: tuple[bytes | memoryview, bytes]) -> None:
        end = self.state.end
        self.state = self.state._replace(
            end=end._replace(
                text_bytes=end.text_bytes + len(blocks[0]),
                replacement_bytes=end.replacement_bytes + len(blocks[1]),
            ),
            checksums=tuple(map(zlib.crc32, blocks, self.state.checksums, strict=True)),
        )
        if self.error is None:
            try:
                for file, block in zip(self._files, blocks, strict=True):
                    file.write(block)
            except OSError as error:
                self.error = error

    def mark_best(self, span: Span | None = None) -> None:
        """Record that the main tree, or the tree at `span`, now proves the highest bound so far."""
        end = self.state.end
        self.state = self.state._replace(best=end if span is None else end.replace_root(span))

    def flush(self, durable: bool) -> None:
        """Flush both files, to the disk if `durable`. Raises the error of any failed write."""
        try:
            for file in self._files if self.error is None else ():
                file.flush()
                if durable:
                    os.fsync(file.fileno())
        except OSError as error:
            self.error = error
        if self.error is not None:
            raise self.error

    def read_best_proof(self) -> Iterator[memoryview]:
        """Yield the proof of the best bound in preorder. The files are mapped, not read."""
        self.flush(durable=False)
        require_checksums(self.directory, self.state)  # the kernel does not check offsets
        position = self.state.best
        text = np.asarray(np.memmap(self.directory / "text", np.uint8, "r+"))
        replacements = map_replacements(self.directory, position)
        order = np.argsort(replacements[:, LEAF_START])
        stack, out = np.zeros((1024, 3), np.int64), np.zeros(BLOCK_BYTES, np.uint8)
        stack[0, 0], stack[1] = 1, (position.root_start, position.root_end, -1)
        while stack[0, 0]:
            if stack[0, 0] == len(stack) - 1:
                stack = np.vstack([stack, stack])
            yield out[: _splice_block(text, replacements, order, stack, out)].data

    def close(self) -> None:
        for file in self._files:
            with suppress(OSError):  # `flush` has reported any error that matters
                file.close()
