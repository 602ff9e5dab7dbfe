"""Opening a user's file, compressed or not, with errors that name it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import IO, NamedTuple, Self

lazy from xopen import xopen

from rampmip.errors import InputError
from rampmip.files import PathLike

CHUNK_BYTES = 4_000_000
MAX_BUFFERED_BYTES = 32_000_000  # a larger regular file is streamed again on each pass


@contextmanager
def prefix_errors_with_path(path: PathLike) -> Iterator[None]:
    """Start the message of any InputError with `path`."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


@contextmanager
def _translate_read_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(error.strerror or str(error)) from error
    except InputError, MemoryError:
        raise
    except Exception as error:  # each decompressor that xopen may choose has its own error type
        raise InputError(f"the compressed data are corrupt: {error}") from error


def _open_decompressed(path: Path) -> IO[bytes]:
    return xopen(path, "rb", threads=0)  # with threads, xopen would start a subprocess


class Contents(NamedTuple):
    """The decompressed bytes of a file, which can be read any number of times."""

    open_stream: Callable[[], IO[bytes]]
    byte_count: int

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        return cls(partial(BytesIO, data), len(data))

    @classmethod
    def from_path(cls, path: Path, max_bytes: int) -> Self:
        """Open `path`, unless it has more than `max_bytes` bytes before or after decompression."""
        with _translate_read_errors():
            if (file_size := path.stat().st_size) > max_bytes:
                raise InputError(f"the file has {file_size:,} bytes; the limit is {max_bytes:,}")
            open_stream = partial(_open_decompressed, path)
            # A pipe can be read only once, so it is always buffered.
            buffer_limit = MAX_BUFFERED_BYTES if path.is_file() else max_bytes
            chunks, byte_count = [], 0
            with open_stream() as stream:
                while chunk := stream.read(CHUNK_BYTES):
                    byte_count += len(chunk)
                    if byte_count > max_bytes:
                        raise InputError(f"the contents exceed the limit of {max_bytes:,} bytes")
                    if byte_count <= buffer_limit:
                        chunks.append(chunk)
        if byte_count <= buffer_limit:
            return cls.from_bytes(b"".join(chunks))
        return cls(open_stream, byte_count)

    def read_prefix(self, byte_count: int) -> bytes:
        with _translate_read_errors(), self.open_stream() as stream:
            return stream.read(byte_count)


def read_bytes(path: Path, limit: int) -> bytes:
    """Return the decompressed contents of `path`, which may have at most `limit` bytes."""
    contents = Contents.from_path(path, limit)
    return contents.read_prefix(contents.byte_count)
