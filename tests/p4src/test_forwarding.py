from scapy.layers.inet import ICMP, IP, TCP, UDP, IPOption_NOP
from scapy.layers.inet6 import ICMPv6ND_RS, IPv6
from scapy.layers.l2 import ARP, Ether

from olaf_core.program import LOOP_RETURN_PORT

ETHER = Ether(src="02:00:00:00:00:07", dst="02:00:00:00:00:08")
ENDS = {"src": "198.51.100.1", "dst": "192.0.2.1"}
TO_PORT_5 = IP(**ENDS, ttl=9)


def assert_untouched(bench, frame, out_port=5):
    """But for the destination MAC, in which the bench tells the time."""
    (departure,) = bench.inject(bench.worker().port, frame)
    assert (departure.port, departure.frame) == (out_port, bench.now_us.to_bytes(6) + frame[6:])


def test_other_traffic_goes_untouched_by_the_longest_prefix(live):
    bench = live()
    for payload in (ICMP(), TCP() / b"data", UDP(), UDP() / bytes(8000)):
        assert_untouched(bench, bytes(ETHER / TO_PORT_5 / payload))
    assert_untouched(bench, bytes(ETHER / IP(src="198.51.100.1", dst="192.0.2.200") / ICMP()), 6)
    assert bench.counters_by_job() == {0: {"forwarded": 5}}


def test_options_fragments_and_bad_checksums_of_others_are_left_as_they_are(live):
    bench = live()
    for odd in ({"options": [IPOption_NOP()] * 4}, {"flags": "MF"}, {"frag": 9}, {"chksum": 1}):
        assert_untouched(bench, bytes(ETHER / IP(**ENDS, **odd) / UDP() / b"\1 data"))


def test_a_segment_for_another_host_passes_untouched_wherever_it_is_cut(live):
    bench = live()
    frame = bytes(ETHER / TO_PORT_5 / UDP() / bench.worker().segment(range(640), flags=0xFF))
    for length in (34, 41, 42, 43, 60, 61, 92, 93, 400, len(frame) - 1, len(frame)):
        assert_untouched(bench, frame[:length])
    assert bench.waiting == 0


def test_a_segment_with_ip_options_or_in_fragments_never_reaches_the_queue(live):
    bench = live()
    worker = bench.worker()
    for field, value in (("options", [IPOption_NOP()] * 4), ("flags", "MF"), ("frag", 1)):
        frame = worker.frame(worker.segment())
        setattr(frame[IP], field, value)
        assert not bench.inject(worker.port, frame)
    assert bench.counters_by_job() == {0: {"unroutable": 3}}


def test_a_segment_that_forbids_fragmenting_is_whole(live):
    bench = live()
    frame = bench.worker().frame(bench.worker().segment())
    frame[IP].flags = "DF"
    assert bench.inject(bench.worker().port, frame).segments


def test_ipv6_runts_and_unknown_destinations_are_unroutable(live):
    bench = live()
    routable = bytes(ETHER / TO_PORT_5 / ICMP())
    other_udp_port = bench.worker().frame(bench.worker().segment())
    other_udp_port[UDP].dport += 1
    frames = [
        ETHER / IPv6(src="fe80::1", dst="ff02::2") / ICMPv6ND_RS(),
        ETHER / IP(src="198.51.100.1", dst="203.0.113.1") / ICMP(),
        other_udp_port,
        *(routable[:length] for length in (1, 13, 14, 33)),
    ]
    for frame in frames:
        assert not bench.inject(bench.worker().port, frame)
    assert bench.counters_by_job() == {0: {"unroutable": len(frames)}}


def test_the_switch_answers_arp_with_the_address_of_the_port_that_asked(live):
    bench = live()
    for host in (bench.worker(), bench.server()):
        asker, own = host.address, host.switch
        request = ARP(hwsrc=asker.mac, psrc=asker.ip, pdst=own.ip)
        (reply,) = bench.inject(host.port, ETHER / request)
        answer = ARP(op="is-at", hwsrc=own.mac, psrc=own.ip, hwdst=asker.mac, pdst=asker.ip)
        assert reply.port == host.port
        assert reply.frame == bytes(Ether(src=own.mac, dst=asker.mac) / answer)


def test_arp_between_hosts_follows_the_routes(live):
    bench = live()
    for operation in ("who-has", "is-at"):
        arp = ARP(op=operation, hwsrc=ETHER.src, psrc="198.51.100.1", pdst="192.0.2.1")
        assert_untouched(bench, bytes(ETHER / arp))


def test_only_carriers_come_in_by_the_loop(blocked):
    bench = blocked()
    worker = bench.worker()
    assert not bench.inject(LOOP_RETURN_PORT, ETHER / TO_PORT_5 / ICMP())
    assert not bench.inject(LOOP_RETURN_PORT, worker.frame(worker.segment()))
    assert (bench.waiting, bench.news(), bench.news(0)) == (0, {}, {})
