import numpy as np
import pytest

from olaf_core.checkpoint import Checkpoint
from olaf_core.datagrams import Datagrams
from olaf_core.errors import InputError
from olaf_core.model import ModelShape
from olaf_core.wire import Patch, Report
from olaf_ps.server import ParameterServer
from tests.planned import plan_of, random_model
from tests.ps.test_server import Talk


def mixed_traffic(talk):
    rng = np.random.default_rng(0)
    headers = [{}, {}, {}, {"cluster": 2}, {"epoch": 4}, {"server_epoch": 8}, {"job": 2}]
    traffic = []
    for step in range(40):
        header = headers[rng.integers(len(headers))] | ({"epoch": 6} if step > 30 else {})
        fields = {"shard": step % 2, "version": 9 * (step % 7 == 0), "generated_us": 100 * step}
        segment = talk.segment(int(rng.integers(1, 99)), header, **fields)
        extras = [segment, segment[:30], segment[:-2], segment + bytes(20_000), b""]
        traffic += [segment, [*extras, talk.message(Report())][step % 6]]
    return [talk.segment(), *traffic]


def test_a_batch_does_what_its_datagrams_do_one_by_one():
    single, batched = Talk(), Talk()
    traffic = mixed_traffic(single)
    are_current = [single.server.receive(datagram, 50) for datagram in traffic]
    last = batched.server.receive_all(Datagrams(len(traffic)).hold(*traffic), 50)
    assert last == np.flatnonzero(are_current)[-1]
    assert batched.server.poll(60) == single.server.poll(60)
    assert batched.server.status(5000) == single.server.status(5000)
    assert (batched.moved == single.moved).all()
    outcomes = {"applied", "stale", "corrupt", "duplicate", "outdated", "unknown"}
    assert outcomes <= batched.server.counts.keys()


def test_a_version_is_good_until_it_leaves_the_history():
    talk = Talk(publish_every=0)
    for version in range(256):
        talk.server.receive(talk.segment(shard=1, version=version), 9000 + 1000 * version)
        talk.server.poll(9000 + 1000 * version)
    talk.server.receive(talk.segment(version=1), 10**6)
    talk.server.receive(talk.segment(version=0), 10**6)
    assert (talk.server.counts["applied"], talk.server.counts["stale"]) == (257, 1)


def test_a_checkpoint_of_another_size_is_refused():
    with pytest.raises(InputError, match="700 weights"):
        Talk(Checkpoint.initial(random_model(ModelShape(699, 1))))


def test_a_large_model_is_published_whole_but_less_often():
    shape = ModelShape(640 * 800)
    job = plan_of(shape).jobs[0]
    talk = Talk()
    talk.server = ParameterServer(job, Checkpoint.initial(random_model(shape)), 9)
    shards = []
    for version in range(4):  # Each takes 50 ms, which is just too soon for the next.
        patches = [a[Patch] for a in talk.send(talk.segment(version=version // 2)) if Patch in a]
        shards += [len(patch.blocks) for patch in patches]
    assert (talk.server.status(0).version, sum(shards)) == (2, 2 * 800)
