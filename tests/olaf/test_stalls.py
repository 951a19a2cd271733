from types import SimpleNamespace

from olaf.training.stalls import StallAlarm


def progress(seconds, applied):
    counts, switch = {"applied": applied, "stale": seconds}, {"dropped_epoch": 9 * seconds}
    job = SimpleNamespace(env_steps=seconds, counts=counts, switch=switch)
    return SimpleNamespace(seconds=seconds, jobs={"pole": job})


def test_a_stall_is_named_with_the_counter_that_grew_most_and_progress_is_not(caplog):
    alarm = StallAlarm()
    for seconds in range(100):
        alarm(progress(seconds, applied=min(seconds, 60)))
    [warning] = caplog.messages
    assert "pole: nothing has been applied" in warning
    assert "dropped_epoch" in warning
