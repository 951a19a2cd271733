import numpy as np
import pytest

from olaf_core.errors import InputError
from olaf_core.model import ModelShape
from olaf_ps.export import exporting
from olaf_ps.history import History
from olaf_pulse.store import Subscriber
from olaf_pulse.store.store import Store
from tests.planned import plan_of, random_model

SHAPE = ModelShape(700, 2)
STEPS = np.zeros(2, np.int64)


def job_with(store, **settings):
    server = {"store": str(store), "store_every": "10ms", **settings}
    return plan_of(SHAPE, jobs=[{"server": server}]).jobs[0]


def test_a_store_follows_the_servers_history_to_its_last_version(tmp_path):
    view = random_model(SHAPE).view()
    history, model = History(4, 7, view, STEPS), {}
    with Subscriber(tmp_path, model, poll_s=0.05) as subscriber:
        with exporting(job_with(tmp_path), history):
            assert subscriber.wait().step == 7
            for flip in range(1, 50):
                history.add(view ^ np.uint16(flip), STEPS)
        assert subscriber.sync().step == 56
    stored = b"".join(model[name].data.tobytes() for name in ("weights", "mean", "variance"))
    assert stored == history.newest.view.tobytes()


def test_a_store_keeps_its_first_version_and_as_many_of_the_newest_as_the_job_says(tmp_path):
    view = random_model(SHAPE).view()
    history, job = History(4, 0, view, STEPS), job_with(tmp_path, store_keep=2)
    with Subscriber(tmp_path, {}, poll_s=0.05) as subscriber, exporting(job, history):
        for flip in range(1, 6):
            subscriber.wait(flip - 1)
            history.add(view ^ np.uint16(flip), STEPS)
    assert [version.step for version in Store(str(tmp_path)).versions()] == [0, 4, 5]


def test_a_bad_store_stops_the_server_at_its_start():
    history = History(4, 0, random_model(SHAPE).view(), STEPS)
    with pytest.raises(InputError, match="not ftp"), exporting(job_with("ftp://x"), history):
        pass
