import hashlib
import hmac
import logging
from contextlib import ExitStack, closing

import pytest

from olaf_core.errors import InputError
from olaf_core.sealed_udp import open_socket, with_room_for_seals
from olaf_core.udp import UdpSocket
from olaf_core.wire import Kind
from olaf_core.wire.layouts import ACK, JOIN, PATCH, PROBE, SEGMENT
from olaf_core.wire.seal import SEAL_BYTES, Seal
from tests.planned import plan_of
from tests.security.support import free_udp_address

SECRET = "what the deployment shares"
SEAL = Seal(SECRET.encode(), run_id="")
A_PATCH = PATCH.pack(kind=Kind.PATCH, job=1, version=7) + b"blocks"
A_JOIN = JOIN.pack(kind=Kind.JOIN, job=1, cluster=2, parameters=2000)
A_SEGMENT = SEGMENT.pack(kind=Kind.SEGMENT, job=1) + bytes(256)
A_PROBE = PROBE.pack(kind=Kind.PROBE, job=1)


def test_a_seal_is_what_the_wire_format_says():
    key = hmac.digest(b"secret", b"olaf seal 1 run", "sha256")
    tag = hashlib.blake2b(A_PATCH, key=key, digest_size=16).digest()
    assert Seal(b"secret", "run").close(A_PATCH) == A_PATCH + tag


def test_no_bit_of_a_patch_can_be_changed_unnoticed():
    sealed = SEAL.close(A_PATCH)
    assert SEAL.open(sealed) == A_PATCH
    for at in [0, *range(2, len(sealed))]:
        assert SEAL.open(sealed[:at] + bytes([sealed[at] ^ 1]) + sealed[at + 1 :]) is None
    assert not any(SEAL.open(sealed[:length]) for length in range(2, len(sealed)))


@pytest.mark.parametrize("other", [Seal(b"another secret", ""), Seal(SECRET.encode(), "earlier")])
def test_a_seal_of_another_secret_or_run_does_not_open(other):
    assert SEAL.open(other.close(A_PATCH)) is None


def test_a_join_opens_after_a_switch_has_filled_in_its_origin_and_nothing_else():
    def rewritten(**fields):
        head = JOIN.pack(**JOIN.unpack(A_JOIN)._asdict() | fields)
        return head + SEAL.close(A_JOIN)[-SEAL_BYTES:]

    origin = {"switch_id": 1, "port": 2, "mac": b"abcdef", "ip": b"wxyz", "udp_port": 65535}
    assert SEAL.open(rewritten(epoch=2**32 - 1, **origin))
    for field in ("cluster", "worker", "seq", "server_epoch", "asked_us"):
        assert SEAL.open(rewritten(**{field: 9})) is None


@pytest.fixture
def heard(monkeypatch):
    """What a sealed socket makes of a datagram from `switch` or from `stranger`."""
    monkeypatch.setenv("OLAF_SECRET", SECRET)
    address = free_udp_address()
    with ExitStack() as stack:
        ours = stack.enter_context(closing(open_socket(address, plan_of().jobs[0])))
        peers = {
            name: stack.enter_context(closing(UdpSocket(("127.0.0.1", 0))))
            for name in ("switch", "stranger")
        }

        def hear(name, datagram):
            peers[name].send([datagram], address)
            ours.wait(60e6)
            (arrived,) = ours.read()
            return arrived

        yield hear


def test_segments_are_taken_only_from_where_sealed_messages_come(heard):
    assert heard("stranger", A_PROBE) == A_PROBE
    assert heard("switch", A_SEGMENT) == b""
    assert heard("switch", SEAL.close(A_JOIN)) == A_JOIN
    assert [heard("stranger", one) for one in (A_JOIN, A_SEGMENT, A_PROBE)] == [b""] * 3
    assert heard("switch", A_SEGMENT) == A_SEGMENT


@pytest.mark.parametrize("kind", [Kind.ECHO, Kind.WELCOME, Kind.PATCH, Kind.ROUND])
def test_what_the_server_sealed_does_not_make_its_sender_the_switch(heard, kind):
    """Anyone can have an ECHO, by probing."""
    heard("switch", SEAL.close(A_JOIN))
    heard("stranger", SEAL.close(PROBE.pack(kind=kind, job=1)))
    assert [heard("stranger", A_SEGMENT), heard("switch", A_SEGMENT)] == [b"", A_SEGMENT]


def test_a_stranger_with_an_echo_does_not_keep_acks_from_a_worker(heard):
    heard("switch", SEAL.close(A_PATCH))
    heard("stranger", SEAL.close(PROBE.pack(kind=Kind.ECHO, job=1)))
    assert heard("switch", ack := ACK.pack(kind=Kind.ACK, job=1)) == ack


def test_a_message_without_its_seal_is_named_once(heard, caplog):
    with caplog.at_level(logging.WARNING):
        assert [heard("switch", A_PATCH), heard("switch", A_JOIN)] == [b"", b""]
    assert caplog.text.count("the same OLAF_SECRET") == 1


@pytest.mark.parametrize(
    ("has_tls", "ip", "warns"),
    [(True, "10.0.0.1", True), (True, "127.0.0.1", False), (False, "10.0.0.1", False)],
)
def test_tls_without_a_secret_warns_beyond_loopback(
    monkeypatch, caplog, make_tls, has_tls, ip, warns
):
    monkeypatch.setattr("olaf_core.sealed_udp.UdpSocket", lambda _: None)
    for variable, path in make_tls().items() if has_tls else ():
        monkeypatch.setenv(variable, path)
    with caplog.at_level(logging.WARNING):
        open_socket((ip, 1), plan_of().jobs[0])
    assert ("set OLAF_SECRET" in caplog.text) == warns


@pytest.mark.parametrize("mtu", [576, 591, 604, 605, 1280, 1359, 1372, 1373, 1500])
def test_every_mtu_has_room_for_a_seal_or_names_one_that_has(monkeypatch, mtu):
    monkeypatch.setenv("OLAF_SECRET", SECRET)
    try:
        job = with_room_for_seals(plan_of(topology={"mtu": mtu}).jobs[0])
    except InputError as refusal:
        mtu = int(str(refusal).rpartition(" ")[2])
        job = with_room_for_seals(plan_of(topology={"mtu": mtu}).jobs[0])
    assert job.sharding.max_datagram_bytes + SEAL_BYTES + 28 == mtu
