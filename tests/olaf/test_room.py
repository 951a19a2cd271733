import os
import resource

import pytest

import olaf


@pytest.mark.parametrize(
    ("memory_gib", "files", "message"),
    [(4, 10_000, "memory, which holds 128"), (64, 256, "ulimit -n 464")],
)
def test_too_many_roles_are_refused_before_anything_is_written(
    monkeypatch, tmp_path, memory_gib, files, message
):
    sizes = {"SC_PAGE_SIZE": 2**30, "SC_PHYS_PAGES": memory_gib}
    monkeypatch.setattr(os, "sysconf", lambda name, real=os.sysconf: sizes.get(name) or real(name))
    monkeypatch.setattr(resource, "getrlimit", lambda _: (files, files))
    with pytest.raises(olaf.InputError, match=message):
        olaf.train(olaf.configure(workers=75, generators=50), out=tmp_path / "run")
    assert not (tmp_path / "run").exists()
