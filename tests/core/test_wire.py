import random

import numpy as np
import pytest

from olaf_core.wire import Ack, Join, Kind, Olaf, Origin, Patch, Report, Segment, Welcome, layouts
from olaf_core.wire.derive import fields_json
from olaf_core.wire.lanes import check_of
from olaf_core.wire.patches import pack_patch, unpack_patch
from olaf_core.wire.serial import ReplayWindow, ahead, unwrap


@pytest.mark.parametrize(
    ("message", "field", "value"),
    [
        (Olaf() / Segment(reward_sum=-5, lanes=[0] * 128), "reward_sum", -5),
        (Olaf() / Ack(mean_reward=-7), "mean_reward", -7),
        (Olaf() / Origin() / Join(statistics=9), "statistics", 9),
        (Olaf(kind=Kind.WELCOME) / Origin() / Welcome(scale=-12), "scale", -12),
        (Olaf() / Report(reward=1.5, loss=0, moments=[1, 2]), "reward", 1.5),
    ],
)
def test_the_hot_path_reads_what_the_layers_write(message, field, value):
    fields, body = layouts.parse(bytes(message))
    assert getattr(fields, field) == value
    assert len(body) == {Segment: 256, Report: 16}.get(type(message.payload), 0)


def test_random_bytes_never_make_the_parser_raise():
    rng = random.Random(0)
    datagrams = [
        bytes([1, rng.randrange(24)]) + rng.randbytes(rng.randrange(120)) for _ in range(999)
    ]
    assert 0 < sum(layouts.parse(datagram) is not None for datagram in datagrams) < 999


def test_checks_add_up_like_lanes():
    a, b = np.random.default_rng(0).integers(0, 30_000, (2, 640))
    place = {"shard": 7, "scale": -9}
    parts = check_of(a, bias=15_000, contributors=1, **place) + check_of(
        b, bias=15_001, contributors=4, **place
    )
    assert check_of(a + b, bias=30_001, contributors=5, **place) == parts % 2**32


def test_patch_datagrams_fit_and_each_stands_alone():
    blocks = [(shard, -3, bytes([shard]) * 400) for shard in (0, 1, 2, 3, 7)]
    datagrams = list(pack_patch(blocks, 1000, version=5))
    unpacked = [unpack_patch(*layouts.parse(datagram)) for datagram in datagrams]
    assert unpacked == [blocks[:2], blocks[2:4], blocks[4:]]
    assert max(map(len, datagrams)) <= 1000
    assert [block.data for block in Olaf(datagrams[1])[Patch].blocks] == [
        data for *_, data in blocks[2:4]
    ]


def test_a_damaged_patch_datagram_yields_no_block():
    [datagram] = pack_patch([(0, 0, b"abc")], 1000, version=5)
    assert unpack_patch(*layouts.parse(datagram[:-1] + b"x")) == []


def test_numbers_compare_across_the_wrap():
    assert (ahead(1, 2**32 - 1), ahead(2**32 - 1, 1)) == (2, -2)
    assert unwrap(1, near=3 * 2**32 - 5) == 3 * 2**32 + 1


def test_the_replay_window_lets_each_number_through_once():
    window, top = ReplayWindow(), 2**32 - 1
    arrivals = [top, 1, top, 0, 0, 70, 6, 7, 7]
    assert [window.accept(seq) for seq in arrivals] == [1, 1, 0, 1, 0, 1, 0, 1, 0]


def test_the_stored_fields_are_those_of_the_layers():
    assert layouts.FIELDS_PATH.read_text() == fields_json(), "run python -m olaf_core.wire.derive"
