"""What the console says of a Redis that goes away, and of settings that a run ignores."""

from contextlib import ExitStack
from types import SimpleNamespace

from olaf import configure
from olaf.launch.launcher import LocalLauncher
from olaf.training.outages import OutageAlarm
from tests.servers import redis_server


def progress(seconds, env_steps):
    job = SimpleNamespace(env_steps=env_steps, is_done=False)
    return SimpleNamespace(seconds=seconds, jobs={"CartPole-v1": job})


def test_each_outage_is_named_once_and_only_if_steps_stand_still(tmp_path, caplog):
    def warnings(*readings):
        caplog.clear()
        for reading in readings:
            alarm(progress(*reading))
        return [f"CartPole-v1 is waiting: no buffer answers at {url}" in m for m in caplog.messages]

    with redis_server(tmp_path) as url:
        alarm = OutageAlarm(configure("CartPole-v1", generators=1, buffer={"url": url}))
        assert warnings((0, 0), (10, 0)) == []
    assert warnings((20, 1), (30, 2), (31, 2)) == []
    assert warnings((40, 2), (50, 2)) == [True]
    assert warnings((60, 3), (70, 3)) == [True]


def test_the_local_launcher_says_that_it_does_not_scale(caplog):
    experiment = configure("CartPole-v1", generators=1, scaling={"max_generators": 4})
    with ExitStack() as stack:
        LocalLauncher().sites(experiment, stack)
    assert "follow scaling.max_generators" in caplog.text
