import fcntl

import pytest

from olaf.stored.run_folder import RunFolder
from olaf_core.errors import InputError


def test_a_passing_reader_is_not_taken_for_a_run(tmp_path, monkeypatch):
    folder = RunFolder(tmp_path)
    with folder.metrics.open("a") as reader:
        fcntl.flock(reader, fcntl.LOCK_SH)
        monkeypatch.setattr("time.sleep", lambda _: reader.close())
        with folder.locked():
            assert folder.is_locked()


def test_a_second_run_is_refused_and_the_first_keeps_its_lock(tmp_path, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda _: None)
    folder = RunFolder(tmp_path)
    assert not folder.is_locked()
    with folder.locked():
        with pytest.raises(InputError, match="a run is going on"), folder.locked():
            pass
        assert folder.is_locked()
    assert not folder.is_locked()
