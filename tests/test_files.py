import errno
import os

import pytest

from rampmip import InputError
from rampmip.files import atomic_path, require_writable


@pytest.fixture
def target(tmp_path):
    path = tmp_path / "result.json"
    path.write_text("old")
    return path


def test_the_file_changes_only_at_the_end_and_keeps_its_permissions(target):
    target.chmod(0o600)
    with atomic_path(target) as temporary_path:
        temporary_path.write_text("new")
        assert (temporary_path.suffix, target.read_text()) == (".json", "old")
    assert (target.read_text(), target.stat().st_mode & 0o777) == ("new", 0o600)
    assert list(target.parent.iterdir()) == [target]


@pytest.mark.parametrize(
    ("failure", "reported"),
    [(OSError(errno.ENOSPC, "No space left"), InputError), (KeyboardInterrupt, KeyboardInterrupt)],
)
def test_atomic_path_keeps_target_and_removes_temporary_file_on_error(target, failure, reported):
    with pytest.raises(reported), atomic_path(target) as temporary_path:
        temporary_path.write_text("half")
        raise failure
    assert target.read_text() == "old"
    assert list(target.parent.iterdir()) == [target]


def test_a_link_is_written_through(target):
    link = target.with_name("latest.json")
    link.symlink_to(target)
    with atomic_path(link) as temporary_path:
        temporary_path.write_text("new")
    assert link.is_symlink() and target.read_text() == "new"


def test_the_longest_name_can_be_written(tmp_path):
    path = tmp_path / ("n" * 250 + ".json")
    with atomic_path(path) as temporary_path:
        temporary_path.write_text("new")
    assert path.read_text() == "new"


@pytest.mark.parametrize(
    ("name", "message"),
    [
        (".", "a directory"),
        ("no/file", "No such file"),
        ("pipe", "regular"),
        ("n" * 300, "too long"),
    ],
    ids=["directory", "no directory", "pipe", "long name"],
)
def test_unwritable_paths_are_refused_early(tmp_path, name, message):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match=f"cannot write .*{message}"):
        require_writable(tmp_path / name)
