"""The paths that a run writes, checked before the work starts, and the lock on a checkpoint."""

import errno
import logging
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

lazy import filelock

from rampmip.errors import InputError
from rampmip.files import PathLike, report_write_errors, require_writable

NO_LOCK_SUPPORT = errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP

_logger = logging.getLogger(__name__)


def get_proof_directory(checkpoint: PathLike) -> Path:
    """Return the directory that holds the proof log of `checkpoint`."""
    return Path(f"{os.fspath(checkpoint)}.proof")


def create_proof_directory(
    checkpoint: PathLike | None, certificate: PathLike | None, resources: ExitStack
) -> Path:
    """Create and return the proof directory of `checkpoint`, or else a temporary one beside any
    `certificate`, which is deleted when `resources` closes."""
    if checkpoint is not None:
        with report_write_errors(directory := get_proof_directory(checkpoint)):
            directory.mkdir(exist_ok=True)
        return directory
    parent = tempfile.gettempdir() if certificate is None else Path(certificate).parent
    with report_write_errors(certificate or parent):
        return Path(resources.enter_context(tempfile.TemporaryDirectory("", ".rampmip-", parent)))


def _get_lock_path(checkpoint: PathLike) -> Path:
    return Path(f"{os.path.realpath(checkpoint)}.lock")


def _is_within(path: PathLike, other: PathLike) -> bool:
    with suppress(OSError):
        if Path(path).samefile(other):  # for a file system that ignores case
            return True
    return Path(os.path.realpath(path)).is_relative_to(os.path.realpath(other))


def check_outputs(
    outputs: Iterable[PathLike | None],
    inputs: Iterable[PathLike] = (),
    checkpoint: PathLike | None = None,
) -> None:
    """Raise InputError unless every output is writable and collides with no other path.

    Args:
        outputs: The files that will be written. None is skipped.
        inputs: The files that are read.
        checkpoint: One more output, which also uses a proof directory and a lock file.
    """
    used = [(path, "an input") for path in inputs]
    for path in (*outputs, checkpoint):
        if path is not None:
            require_writable(path)
            for other, role in used:
                if _is_within(path, other):
                    raise InputError(
                        f"cannot write {path}: the run already uses that file as {role}"
                    )
            used.append((path, "another output"))
    if checkpoint is None:
        return
    directory = get_proof_directory(checkpoint)
    for reserved, role in (
        (directory, "proof directory"),
        (_get_lock_path(checkpoint), "lock file"),
    ):
        for path, _ in used:
            if _is_within(path, reserved):
                raise InputError(
                    f"{path} collides with the {role} of checkpoint {checkpoint}; rename either"
                )


@contextmanager
def lock_checkpoint(checkpoint: PathLike) -> Iterator[None]:
    """Refuse other runs on `checkpoint`, which would overwrite each other's proof."""
    # filelock's fallback is a marker file, which outlives SIGKILL and would block a resume.
    lock = filelock.FileLock(_get_lock_path(checkpoint), blocking=False, fallback_to_soft=False)
    with report_write_errors(lock.lock_file):
        try:
            lock.acquire()
        except filelock.Timeout:
            raise InputError(f"another run is using the checkpoint {checkpoint}") from None
        except OSError as error:
            if error.errno not in NO_LOCK_SUPPORT:
                raise
            _logger.warning("the file system of %s has no locks; run one job at a time", checkpoint)
    try:
        yield
    finally:
        lock.release()
