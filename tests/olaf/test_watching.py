import struct
import subprocess
import sys

import pytest
from rich.console import Console

from olaf.training import tensorboard
from olaf.training.figures import figures
from olaf.training.results import JobProgress, Progress
from olaf.training.view import ProgressView, tables


def progress(seconds, steps, received, merged, labels=("CartPole-v1",)):
    job = JobProgress(
        version=3,
        env_steps=steps,
        episodes=1,
        reward=21.5,
        loss=None,
        counts={},
        clusters=(),
        workers=(),
        target_reward=475,
        max_steps=10**9,
        eval_reward=None,
        reached_target=False,
        switch={"received": received, "merged": merged, "replaced": 0, "dropped": 0, "waiting": 2},
    )
    return Progress(seconds=seconds, capacity=8, jobs=dict.fromkeys(labels, job), switches={})


def events_in(path):
    data = path.read_bytes()
    while data:
        (length,) = struct.unpack_from("<Q", data)
        yield tensorboard.event_class().FromString(data[12 : 12 + length])
        data = data[16 + length :]


def test_piped_lines_give_rates_since_the_previous_line(capsys):
    with ProgressView() as view:
        view(progress(1, 1000, 100, 0))
        view(progress(3, 5000, 200, 50))
    printed = capsys.readouterr()
    assert printed.out == ""
    assert printed.err.splitlines()[1] == (
        "job CartPole-v1  time 3s  steps 5,000  steps/s 2,000  AoM -  queue 2/8  "
        "merged 50%  replaced 0%  dropped 0%  reward 21.5  eval -"
    )


@pytest.mark.parametrize("width", [24, 40, 80])
def test_no_figure_of_any_job_is_cut_off_in_a_narrow_terminal(width):
    now = progress(1, 123_456_789, 1, 0, labels=["CartPole-v1", "LunarLanderContinuous-v3", "c"])
    console = Console(width=width)
    with console.capture() as screen:
        console.print(tables({label: figures(label, now, None) for label in now.jobs}, now, width))
    assert screen.get().count("123,456,789") == 3
    assert "…" not in screen.get()


def test_event_files_hold_each_known_figure_once_for_each_step(tmp_path):
    write = tensorboard.EventFiles(tmp_path)
    for report in [progress(1, 1000, 100, 0), progress(3, 5000, 200, 50), progress(4, 5000, 0, 0)]:
        write(report)
    (path,) = tmp_path.glob("CartPole-v1/events.out.tfevents.*")
    version, *events = events_in(path)
    assert version.file_version == "brain.Event:2"
    assert [event.step for event in events] == [1000, 5000]
    assert {value.tag: value.simple_value for value in events[1].summary.value} == {
        "rollout/ep_rew_mean": 21.5,
        "time/fps": 2000,
        "train/model_version": 3,
        "queue/use": 0.25,
        "queue/merged": 0.5,
        "queue/replaced": 0,
        "queue/dropped": 0,
    }


def test_a_record_is_byte_for_byte_what_tensorboards_own_writer_makes(monkeypatch):
    monkeypatch.setattr("time.time", lambda: 1.5)
    record = tensorboard._record(step=7, summary={"value": [{"tag": "a", "simple_value": 2}]})
    assert (
        record.hex()
        == "1700000000000000e7cef81e09000000000000f83f10072a0a0a080a01611500000040599f21dc"
    )


def test_training_with_its_view_and_its_event_files_imports_no_torch():
    code = "import sys, olaf; olaf.train, olaf.ProgressView; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
