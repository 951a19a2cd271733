import numpy as np

from olaf_core.model import ModelShape
from olaf_core.shards import Sharding
from olaf_core.wire.blocks import encode_all
from olaf_core.wire.layouts import parse
from olaf_core.wire.patches import pack_patch
from olaf_pulse import flat
from olaf_workers.follower import Follower

SHARDING = Sharding.fitting(ModelShape(640 * 1000), 1500)
OLD, NEW = np.random.default_rng(0).integers(0, 2**16, (2, 640 * 1000), np.uint16)
RETRY_US = 20_000


def following():
    """A follower at version 0, and the messages of version 1, which are one for each shard."""
    follower = Follower(SHARDING, 0, 10**9, down_bps=1e9)
    follower.catch_up(0, flat.diff(None, OLD), 0)
    blocks = [(shard, -3, data) for shard, data in enumerate(encode_all(OLD, NEW, 640))]
    datagrams = pack_patch(blocks, 1472, version=1, result_hash=flat.hash_bits(NEW))
    return follower, [parse(datagram) for datagram in datagrams]


def test_a_lost_shard_is_asked_for_until_it_comes_and_only_then_is_the_version_swapped_in():
    follower, messages = following()
    for shard in sorted(set(range(1000)) - {5, 700}):
        follower.stage(*messages[shard], 0)
        expected = [(1, [shard - 1])] if shard in (6, 701) else []
        assert list(follower.lost(0, RETRY_US)) == expected
    follower.stage(*messages[5], 0)
    assert list(follower.lost(2 * RETRY_US, RETRY_US)) == [(1, [700])]
    assert follower.version == 0
    follower.stage(*messages[700], 0)
    assert (follower.version, set(follower.scales)) == (1, {-3})
    assert np.array_equal(follower.view, NEW)


def test_many_lost_shards_are_not_asked_for_again_before_they_can_have_come():
    follower, _ = following()
    follower.announce(1, 0)
    asked = [dict(follower.lost(now_us, RETRY_US)) for now_us in (0, 2 * RETRY_US, 10**6)]
    assert [len(each.get(1, ())) for each in asked] == [1000, 0, 1000]
