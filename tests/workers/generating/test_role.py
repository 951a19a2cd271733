"""A generator on a thread, with a real server's gRPC side and a real buffer around it."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from threading import Event, Lock

import numpy as np
import pytest

from olaf.launch.ports import free_ports
from olaf_core.checkpoint import Checkpoint
from olaf_core.errors import InputError, JobFinishedError, RunError
from olaf_core.experiment import Experiment, Job
from olaf_core.model import Model
from olaf_core.plan import loopback_sites, make_plan
from olaf_ps.export import exporting
from olaf_ps.server import ParameterServer
from olaf_ps.service import Service, serving
from olaf_workers.experience import BufferUnreachableError, open_buffer
from olaf_workers.experience.role import run_buffer
from olaf_workers.generating import following
from olaf_workers.generating.role import generator_seed, run_generator
from olaf_workers.learning import initial_model
from tests.workers.learning.fixtures import job_for
from tests.workers.waiting import until


def always(action):
    """A model of Counter's, with no hidden layer, that is sure of its action."""
    biases = [0, 50] if action else [50, 0]
    return Model(np.float32([0, 0, *biases, 0, 0]), np.zeros(2, "f"), np.ones(2, "f"))


class Scene:
    def __init__(self, stack, env="Counter", **settings):
        settings = {"generators": 1, "generation": {"batch_steps": 128}} | settings
        job = job_for(env, model={"hidden": []}, **settings)
        experiment = Experiment(jobs=[job])
        sites = loopback_sites(experiment, free_ports(stack))
        self.plan = make_plan(experiment, [initial_model(job, 0).shape], sites)
        [self.job] = self.plan.jobs
        self.threads = stack.enter_context(ThreadPoolExecutor())
        self.handle = stack.enter_context(open_buffer(self.job))
        self.stop = Event()
        stack.callback(self.stop.set)
        self.generator = self.threads.submit(run_generator, self.plan, self.job, 1, self.stop)

    @contextmanager
    def server(self, model, epoch=1):
        server = ParameterServer(self.job, Checkpoint.initial(model), epoch)
        self.service, self.history = Service(server, Lock()), server.trainer.history
        with exporting(self.job, self.history), serving(self.service, self.job.site.grpc):
            yield

    @contextmanager
    def buffer(self):
        stop = Event()
        running = self.threads.submit(run_buffer, self.job, stop)
        try:
            yield
        finally:
            stop.set()
            running.result()

    def publish(self, model):
        self.history.add(model.view(), self.history.newest.shard_steps)

    def actions_of(self, version, epoch=1):
        """Those in the first bundle that has this stamp."""
        while True:
            assert not self.generator.done(), self.generator.exception()
            delivery = self.handle.take(1, version=0, server_epoch=0, timeout_s=0.1)
            self.handle.acknowledge(delivery)
            for bundle in delivery.bundles:
                if (bundle.version, bundle.server_epoch) == (version, epoch):
                    return set(bundle.arrays["actions"].ravel())

    def is_paused(self):
        try:
            return not self.handle.backlog().has_room
        except BufferUnreachableError:
            return False


@pytest.fixture
def make_scene(monkeypatch):
    monkeypatch.setattr(following, "ASK_IF_DONE_S", 0.05)
    with ExitStack() as stack:
        yield lambda *arguments, **settings: Scene(stack, *arguments, **settings)


def test_each_bundle_is_stamped_with_the_version_that_played_all_of_it(make_scene):
    scene = make_scene()
    with scene.server(always(0)), scene.buffer():
        for version in range(4):
            assert scene.actions_of(version) == {version % 2}
            scene.publish(always(1 - version % 2))


def test_the_store_can_take_the_place_of_the_server(make_scene, tmp_path):
    generation = {"batch_steps": 128, "source": "store"}
    scene = make_scene(
        generation=generation, server={"store": str(tmp_path), "store_every": "50ms"}
    )
    with scene.server(always(0)), scene.buffer():
        assert scene.actions_of(0, epoch=0) == {0}
        scene.publish(always(1))
        assert scene.actions_of(1, epoch=0) == {1}


def test_a_restarted_server_is_followed_though_it_gives_a_number_to_other_weights(make_scene):
    scene = make_scene()
    with scene.buffer():
        with scene.server(always(0)):
            assert scene.actions_of(0) == {0}
        with scene.server(always(1), epoch=2):
            assert scene.actions_of(0, epoch=2) == {1}


def test_a_restarted_buffer_is_filled_again(make_scene):
    scene = make_scene()
    with scene.server(always(1)):
        for _ in range(2):
            with scene.buffer():
                assert scene.actions_of(0) == {1}


def test_a_paused_generator_ends_with_its_job(make_scene):
    scene = make_scene()
    with scene.server(always(0)), scene.buffer():
        until(scene.is_paused)
        scene.service.finish(b"")
        assert isinstance(scene.generator.exception(), JobFinishedError)


def test_a_paused_generator_stops_when_told(make_scene):
    scene = make_scene()
    with scene.server(always(0)), scene.buffer():
        until(scene.is_paused)
        scene.stop.set()
        assert scene.generator.result() is None


def test_a_server_that_stays_away_is_named(make_scene, monkeypatch):
    monkeypatch.setattr(following, "PATIENCE_S", 0.01)
    scene = make_scene()
    with pytest.raises(RunError, match=f"no model came .* at {scene.job.site.grpc}"):
        scene.generator.result()


def test_a_faulty_env_is_named(make_scene):
    scene = make_scene("Faulty", env_args={"fault": "throws"})
    with scene.server(always(0)), pytest.raises(RunError, match=r"Faulty.*the pole fell off"):
        scene.generator.result()


def test_a_job_without_generators_is_refused():
    with ExitStack() as stack:
        experiment = Experiment()
        sites = loopback_sites(experiment, free_ports(stack))
    plan = make_plan(experiment, [always(0).shape], sites)
    with pytest.raises(InputError, match="set `generators`"):
        run_generator(plan, plan.jobs[0], 0, Event())


def test_only_a_numbered_generator_plays_the_same_in_every_run():
    assert generator_seed(0, 1, 1) == generator_seed(0, 1, 1)
    places = [(0, 1, 1), (0, 1, 2), (0, 2, 1), (1, 1, 1), (0, 1, 0), (0, 1, 0)]
    assert len({generator_seed(*place) for place in places}) == len(places)


@pytest.mark.parametrize(
    ("generation", "fetch_s", "use_s", "expected_s"),
    [
        ({}, 0.0001, 0.005, 0.01),  # No sooner than the server publishes.
        ({}, 0.3, 0.005, 3),  # A busy server, or a large model.
        ({}, 0.001, 2, 0.5),  # A slow env.
        ({}, 0.001, 600, 1),
        ({"follow_every": "50ms"}, 0.3, 2, 0.05),
    ],
)
def test_the_interval_adapts_unless_it_is_set(generation, fetch_s, use_s, expected_s):
    job = Job(generation=generation, server={"publish_every": "10ms"})
    assert following.interval_s(job, fetch_s, use_s) == pytest.approx(expected_s)
