"""Writing files so that a crash never leaves half of one."""

import os
import secrets
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from rampmip.errors import InputError

type PathLike = str | os.PathLike[str]


def _resolve_paths(path: PathLike) -> tuple[Path, Path]:
    """The file that `path` names, through any symbolic link, and an unused name beside it."""
    target = Path(os.path.realpath(path))
    # The suffix is kept because some writers choose their format by it.
    name = f".{target.stem[:40]}.{secrets.token_hex(4)}{Path(path).suffix}"
    return target, target.with_name(name)


@contextmanager
def report_write_errors(path: PathLike) -> Iterator[None]:
    """Turn a full disk or a denied permission into an error that names `path`."""
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from error


def require_writable(path: PathLike) -> None:
    """Fail now, not after a long solve, if `path` cannot be written."""
    with report_write_errors(path):
        # Path.exists() would also report an unreadable path as absent.
        with suppress(FileNotFoundError):
            mode = Path(path).stat().st_mode
            if stat.S_ISDIR(mode):
                raise InputError(f"cannot write {path}: it is a directory")
            if not stat.S_ISREG(mode):  # renaming over a device or a pipe would destroy it
                raise InputError(f"cannot write {path}: it is not a regular file")
        _, temporary_path = _resolve_paths(path)
        temporary_path.touch()
        temporary_path.unlink()


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path to write; it replaces `path` only if the block succeeds."""
    require_writable(path)
    target, temporary_path = _resolve_paths(path)
    try:
        with report_write_errors(path):
            yield temporary_path
            with temporary_path.open("rb+") as file:
                os.fsync(file.fileno())
            with suppress(FileNotFoundError):
                shutil.copymode(target, temporary_path)
            temporary_path.replace(target)
    finally:
        temporary_path.unlink(missing_ok=True)


def write_text(path: PathLike, text: str) -> None:
    """Write `text` to `path` atomically, as UTF-8 with the same line ends on every system."""
    with atomic_path(path) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8", errors="replace", newline="\n")


def create_directory(path: PathLike) -> None:
    """Create the directory `path` and its parents, unless they exist."""
    with report_write_errors(path):
        Path(path).mkdir(parents=True, exist_ok=True)
