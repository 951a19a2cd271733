import imageio.v2 as imageio
import numpy as np
import pytest

from olaf_core.errors import InputError
from olaf_core.experiment import Job
from olaf_workers.learning import evaluate, initial_model, record_video
from tests.workers.learning.fixtures import job_for


@pytest.mark.parametrize("name", ["episode.mp4", "episode.gif"])
def test_a_video_shows_the_episode_that_evaluation_plays(tmp_path, name):
    job, path = Job(env="CartPole-v1"), tmp_path / "videos" / name
    model = initial_model(job, 0)
    record_video(job, model, path, seed=3)
    with imageio.get_reader(path) as reader:
        frames = list(reader.iter_data())
    # A GIF holds a run of equal frames once.
    assert len(frames) == pytest.approx(evaluate(job, model, 1, seed=3)[0] + 1, abs=1)
    assert not np.array_equal(frames[0], frames[-1])
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(
    ("job", "name", "message"),
    [(Job(), "episode.txt", "end its name in"), (job_for("Counter"), "a.mp4", "cannot draw")],
)
def test_what_cannot_be_recorded_is_refused_and_leaves_no_file(tmp_path, job, name, message):
    with pytest.raises(InputError, match=message):
        record_video(job, initial_model(job, 0), tmp_path / name, seed=0)
    assert not list(tmp_path.iterdir())
