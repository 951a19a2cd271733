import random
import struct
import zlib

import pytest
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether

from olaf_switch import Count, InvalidArgumentError, MeterRates, OutOfRangeError
from tests.switch.samples import route, switch_with

ADD, WRITE, READ, METER, RANDOM, CRC32, CRC16, XOR16, PACKED, BOUNDED, LOG, SIGNED = range(12)
FRAME_BYTES = 9 + 256
WORD_LIMIT = 1 << 2048


@pytest.fixture
def switch():
    return switch_with("externs")


def frame(op, index=0, result=0, word=0):
    return struct.pack("!BII", op, index, result) + word.to_bytes(256)


def call(switch, *args, now_us=0, **fields):
    [(_, reply)] = switch.inject(0, frame(*args, **fields), now_us)
    return int.from_bytes(reply[5:9])


def test_wide_words_add_exactly_however_far_the_carries_run(switch):
    rng, total = random.Random(0), 0
    for _ in range(300):
        limbs = [rng.choice([0, 1, 2**64 - 1, rng.getrandbits(64)]) for _ in range(32)]
        wanted = sum(limb << 64 * index for index, limb in enumerate(limbs))
        word = rng.choice([wanted, (wanted - total) % WORD_LIMIT, 1])
        total = (total + word) % WORD_LIMIT
        assert switch.inject(0, frame(ADD, 3, word=word)) == [(1, frame(ADD, 3, word=total))]
    assert switch.register("In.sums").read_all() == [0, 0, 0, total]


def test_the_control_plane_and_the_program_share_registers(switch):
    cells = switch.register("In.cells")
    cells.write(1, 0xDEADBEEF)
    call(switch, WRITE, 2, 77)
    assert (call(switch, READ, 1), cells.read(2)) == (0xDEADBEEF, 77)


@pytest.mark.parametrize("index", [4, 5, 1 << 31, (1 << 32) - 1])
def test_an_index_out_of_range_does_nothing(switch, index):
    call(switch, WRITE, index, 77)
    call(switch, ADD, index, word=WORD_LIMIT - 1)
    assert call(switch, READ, index, 55) == 55
    assert not any(any(switch.register(name).read_all()) for name in switch.program.registers)
    assert switch.counter("In.calls").read_all() == [Count(0, 0)] * 4


def test_the_control_plane_cannot_leave_an_array_or_a_width(switch):
    cells = switch.register("In.cells")
    for index in (-1, 4):
        with pytest.raises(OutOfRangeError):
            cells.write(index, 0)
    with pytest.raises(InvalidArgumentError):
        cells.write(0, 1 << 32)


def test_a_signed_value_read_from_a_register_is_not_negative_as_on_bmv2(switch):
    assert call(switch, SIGNED, 0xFFFFFFFF, 9) == 0


def test_clearing_the_state_zeroes_counters_and_registers_but_keeps_meters(switch):
    rates = MeterRates(1, 2, 3, 4)
    switch.meter("In.rates").write(1, rates)
    call(switch, WRITE, 2, 77)
    assert switch.counter("In.calls").read(2) == Count(1, FRAME_BYTES)
    switch.clear_state()
    assert (switch.counter("In.calls").read(2), call(switch, READ, 2)) == (Count(0, 0), 0)
    assert switch.meter("In.rates").read(1) == rates


def test_a_meter_goes_yellow_then_red_and_recovers_with_time(switch):
    assert call(switch, METER, 0, 9) == 0
    size = FRAME_BYTES
    switch.meter("In.rates").write(0, MeterRates(size, size, 2 * size, 2 * size))
    times_us = [0, 0, 0, 499_999, 500_000, 1_000_000]
    assert [call(switch, METER, now_us=now_us) for now_us in times_us] == [0, 1, 2, 2, 1, 0]


def test_random_covers_its_range_and_no_more(switch):
    assert {call(switch, RANDOM, 14) for _ in range(200)} == {10, 11, 12, 13, 14}


@pytest.mark.parametrize(
    ("op", "expected"),
    [
        (CRC32, zlib.crc32(b"1234")),
        (CRC16, 0x14BA),
        (XOR16, 0x3132 ^ 0x3334),
        (PACKED, 0b101_00001000_10_00001000_000),
        (BOUNDED, 100 + 0x31323334 % 7),
    ],
)
def test_hashes_give_the_known_answers(switch, op, expected):
    assert call(switch, op, 0x31323334, word=0b10) == expected


def datagram(dst, dport, payload):
    ethernet = Ether(src="00:00:00:00:00:01", dst="00:00:00:00:00:02")
    return bytes(ethernet / IP(src="10.0.0.1", dst=dst) / UDP(dport=dport) / payload)


@pytest.mark.parametrize("payload", [b"", b"odd", b"\xff" * 9000], ids=len)
def test_updated_checksums_agree_with_scapy(payload):
    switch = switch_with("router")
    route(switch, 0, "readdress", 1, 0xC0A80109, 999)
    departures = switch.inject(0, datagram("10.0.0.2", 5, payload))
    assert departures == [(1, datagram("192.168.1.9", 999, payload))]


def test_a_wrong_checksum_is_flagged():
    switch = switch_with("router")
    route(switch, 0, "forward", 1)
    damaged = bytearray(good := datagram("10.0.0.2", 5, b""))
    damaged[22] ^= 1
    assert [len(switch.inject(0, bytes(sent))) for sent in (damaged, good)] == [0, 1]
