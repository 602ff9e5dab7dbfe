import errno
import os
from pathlib import Path

import pytest

from rampmip import InputError, Problem, solve
from rampmip.cli import main
from rampmip.model.output_paths import lock_checkpoint

DATA = "x,y\n1,0\n2,1\n3,0\n4,1\n"


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("link").symlink_to("run")


@pytest.mark.parametrize("certificate", ["run", "./run", "link", "run.proof", "run.lock"])
def test_solve_refuses_a_certificate_that_collides_with_the_checkpoint(certificate, tmp_path):
    with pytest.raises(InputError, match=r"already uses|collides"):
        solve(Problem([[0], [1]], [0, 1]), checkpoint="run", certificate=certificate)
    assert list(tmp_path.iterdir()) == [tmp_path / "link"]


@pytest.mark.parametrize(
    ("data_path", "flags"),
    [
        ("data.csv", "--checkpoint run --certificate run.proof/text"),
        ("data.csv", "--checkpoint run --output run.lock"),
        ("data.csv", "--certificate proof --output proof"),
        ("run", "--checkpoint link"),
        ("run.lock", "--checkpoint run"),
        ("run.proof/text", "--checkpoint run --certificate proof"),
    ],
)
def test_the_command_refuses_colliding_paths(data_path, flags, capsys):
    Path("run.proof").mkdir()
    Path(data_path).write_text(DATA)
    with pytest.raises(SystemExit, match="2"):
        main(["solve", data_path, *flags.split()])
    message = capsys.readouterr().err
    assert "already uses" in message or "collides" in message
    assert Path(data_path).read_text() == DATA


def test_a_lock_covers_links_to_the_checkpoint():
    with lock_checkpoint("run"), pytest.raises(InputError, match="another run is using"):
        lock_checkpoint("link").__enter__()


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_a_file_system_without_locks_never_blocks_a_resume(code, monkeypatch, caplog):
    def fail_to_lock(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr("fcntl.flock", fail_to_lock)
    with lock_checkpoint("run"), lock_checkpoint("run"):  # the first stands for a killed run
        assert "has no locks" in caplog.text
