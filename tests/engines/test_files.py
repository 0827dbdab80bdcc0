import errno
import os

import pytest

from stangen.errors import StangenError
from stangen.files.writing import atomic_write, check_writable


def test_a_finished_file_replaces_the_old_one_through_a_link(tmp_path):
    target, link = tmp_path / "fit.nc", tmp_path / "latest.nc"
    target.write_text("old")
    target.chmod(0o600)
    link.symlink_to(target)
    with atomic_write(link) as temporary:
        temporary.write_text("new")
        assert target.read_text() == "old"
    assert target.read_text() == "new"
    assert target.stat().st_mode & 0o777 == 0o600
    assert set(tmp_path.iterdir()) == {target, link}


@pytest.mark.parametrize(
    ("fault", "raised", "words"),
    [
        (OSError(errno.ENOSPC, "No space"), StangenError, "the disk is full"),
        (KeyboardInterrupt(), KeyboardInterrupt, None),
    ],
)
def test_a_failed_write_keeps_the_old_file(tmp_path, fault, raised, words):
    target = tmp_path / "fit.nc"
    target.write_text("old")
    with pytest.raises(raised, match=words), atomic_write(target) as temporary:
        temporary.write_text("half")
        raise fault
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with atomic_write(tmp_path / "pipe") as path:
        assert path == tmp_path / "pipe"
    assert path.is_fifo()


@pytest.mark.parametrize(("name", "words"), [(".", "is a folder"), ("no/fit.nc", "no folder")])
def test_impossible_paths(tmp_path, name, words):
    with pytest.raises(StangenError, match=words):
        check_writable(tmp_path / name)


def test_no_permission(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "access", lambda path, mode: False)
    with pytest.raises(StangenError, match="permission"):
        check_writable(tmp_path / "fit.nc")
