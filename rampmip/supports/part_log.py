"""The proof while it grows: an append-only file of the certificate's parts, each with its bound."""

import json
import os
import struct
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from rampmip.errors import InputError
from rampmip.supports.families import Family

FILE_NAME = "parts"
PREFIX = struct.Struct("<dQ")  # of a record: the part's bound, and its size in bytes
BLOCK_BYTES = 1 << 22
# The header fields that belong to the whole certificate, and not to a part.
DATA_FIELDS = "rows", "features", "data_sha256", "source"
CLAIM_FIELDS = *DATA_FIELDS, "problem", "coef", "intercept", "lower_bound"


class PartLogState(NamedTuple):
    """What a checkpoint stores of a log. A run that was killed may have appended more."""

    size: int = 0
    checksum: int = 0  # CRC-32


def _read_blocks(file: BinaryIO, size: int) -> Iterator[bytes]:
    while size > 0 and (block := file.read(min(size, BLOCK_BYTES))):
        size -= len(block)
        yield block


def require_checksum(directory: Path, state: PartLogState) -> None:
    """Raise InputError unless the log in `directory` has the checksum of `state`."""
    checksum = 0
    with (directory / FILE_NAME).open("rb") as file:
        for block in _read_blocks(file, state.size):
            checksum = zlib.crc32(block, checksum)
        if (file.tell(), checksum) != state:
            raise InputError(f"{directory / FILE_NAME} is corrupt: its checksum does not match")


class PartLog:
    """A file in `directory`, continued from `state`. A failed write is kept in `error`."""

    def __init__(self, directory: Path, state: PartLogState) -> None:
        self.directory, self.state = directory, state
        self.error: OSError | None = None
        self._file = (directory / FILE_NAME).open("ab")
        self._file.truncate(state.size)

    def append_part(
        self,
        family: Family,
        bound: float,
        header: dict[str, Any],
        blocks: Iterable[bytes],
        size: int,
    ) -> None:
        """Append the proof of `bound` for `family`: a tree with the coordinates in `header`, stored
        in `blocks` of `size` bytes in all."""
        header = {"family": [*family.chosen, family.first_candidate], "bytes": size} | header
        line = json.dumps(header, allow_nan=False).encode() + b"\n"
        try:
            for block in chain([PREFIX.pack(bound, len(line) + size) + line], blocks):
                self._file.write(block)
                checksum = zlib.crc32(block, self.state.checksum)
                self.state = PartLogState(self.state.size + len(block), checksum)
        except OSError as error:
            self.error = error

    def append_certificate(self, family: Family, bound: float, path: Path) -> None:
        """Append the proof of `bound` for `family` that is in the certificate at `path`."""
        with path.open("rb") as file:
            file.readline()
            header = json.loads(file.readline())
            start = file.seek(8 * header["rows"] * (header["features"] + 2), os.SEEK_CUR)
            size = path.stat().st_size - start
            header = {name: value for name, value in header.items() if name not in CLAIM_FIELDS}
            self.append_part(family, bound, header, _read_blocks(file, size), size)

    def flush(self) -> None:
        """Write the file to the disk. Raises the error of any failed write."""
        if self.error is not None:
            raise self.error
        self._file.flush()
        os.fsync(self._file.fileno())

    def read_parts(self, min_bound: float) -> Iterator[bytes]:
        """Yield the bytes of the parts that prove at least `min_bound`."""
        self.flush()
        with (self.directory / FILE_NAME).open("rb") as file:
            while prefix := file.read(PREFIX.size):
                bound, size = PREFIX.unpack(prefix)
                if bound >= min_bound:
                    yield from _read_blocks(file, size)
                else:
                    file.seek(size, os.SEEK_CUR)

    def close(self) -> None:
        with suppress(OSError):  # `flush` has reported any error that matters
            self._file.close()
