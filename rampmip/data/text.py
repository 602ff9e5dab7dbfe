"""Decoding text files."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from io import TextIOWrapper
from itertools import islice
from typing import NamedTuple, Self, TextIO

lazy import chardet

from rampmip.data.opening import MAX_BUFFERED_BYTES, Contents
from rampmip.errors import InputError

# A table has too few words to tell more encodings apart than these.
ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256"),
    *("shift_jis", "euc-kr", "gb18030"),
)


class TextFile(NamedTuple):
    """Text whose first `skip_rows` lines are ignored."""

    contents: Contents
    encoding: str
    skip_rows: int = 0

    @classmethod
    def from_contents(
        cls,
        contents: Contents,
        encoding: str | None = None,
        skip_rows: int = 0,
        candidates: Sequence[str] = ENCODINGS,
        sample_bytes: int = MAX_BUFFERED_BYTES,
    ) -> Self:
        """Without `encoding`, chardet picks among `candidates` from the first `sample_bytes`."""
        if encoding is None:
            sample = contents.read_prefix(sample_bytes + 1)  # chardet then allows for truncation
            guess = chardet.detect(sample, max_bytes=sample_bytes, include_encodings=candidates)
            if (encoding := guess["encoding"]) is None:
                raise InputError(f"the file is not text, but {guess['mime_type']} (--encoding)")
            encoding = encoding.replace("ascii", "utf-8")  # for what follows the sample
        return cls(contents, encoding, skip_rows)

    @contextmanager
    def open_stream(self, first_line: int | None = None) -> Iterator[TextIO]:
        """Yield a stream at line number `first_line`; by default, after the skipped lines."""
        try:
            with self.contents.open_stream() as binary:
                stream = TextIOWrapper(binary, self.encoding, newline="")
                for _ in islice(stream, self.skip_rows if first_line is None else first_line - 1):
                    pass
                yield stream
        except (UnicodeError, LookupError) as error:
            raise InputError(f"the file is not text in {self.encoding} (--encoding)") from error

    def read_lines(self) -> Iterator[str]:
        with self.open_stream() as stream:
            yield stream.readline().removeprefix("\ufeff")  # a byte order mark
            yield from stream

    def enumerate_lines(self) -> Iterator[tuple[int, str]]:
        """Yield each line with its number in the file, from 1."""
        return enumerate(self.read_lines(), self.skip_rows + 1)
