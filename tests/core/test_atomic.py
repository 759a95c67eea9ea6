import os

import pytest

from swallow_core import atomic


def test_a_file_is_synced_before_it_is_renamed_and_its_folder_after(tmp_path, monkeypatch):
    (path := tmp_path / "a").write_text("old")
    path.chmod(0o640)
    synced = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append((os.fstat(descriptor).st_ino, path.read_text())))
    atomic.write(path, "new")
    assert synced == [(path.stat().st_ino, "old"), (tmp_path.stat().st_ino, "new")]
    assert path.stat().st_mode & 0o777 == 0o640


def test_a_failure_half_way_leaves_what_was_there_and_no_draft(tmp_path):
    def fail():
        with atomic.replacing(tmp_path / "a") as draft:
            draft.mkdir()
            (draft / "half").touch()
            raise KeyboardInterrupt

    (tmp_path / "a").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        fail()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_an_error_names_the_users_file(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"missing/a\.csv"):
        atomic.write(tmp_path / "missing/a.csv", "")
