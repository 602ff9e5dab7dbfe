"""Line and token parsing shared by the readers of formulas and graphs."""

import re
from collections.abc import Iterator
from pathlib import Path

from rampmip.data.opening import Contents
from rampmip.data.text import TextFile
from rampmip.errors import InputError
from rampmip.files import PathLike

type Lines = Iterator[tuple[int, str]]

MAX_FILE_BYTES = 100_000_000  # well above the largest formula that can be reduced


def read_lines(path: PathLike) -> Lines:
    """The line number and stripped text of each line of `path` that is not blank."""
    file = TextFile.from_contents(Contents.from_path(Path(path), MAX_FILE_BYTES))
    return ((number, text) for number, line in file.enumerate_lines() if (text := line.strip()))


def parse_integer(token: str, line_number: int) -> int:
    """The value of `token`, or an InputError that names `line_number`."""
    if not (match := re.fullmatch(r"([-+]?[0-9]{1,18})(\.0+)?", token)):
        raise InputError(f"line {line_number}: expected an integer, found {token[:20]!r}")
    return int(match[1])
