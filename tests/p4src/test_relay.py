import pytest

from olaf_core.wire import Block, Join, Kind, Olaf, Origin, Patch, Probe, Repair, Report, Welcome
from tests.p4src.scenes import TREE

QUESTIONS = [(Kind.JOIN, Join(asked_us=5)), (Kind.PROBE, Probe(asked_us=5))]
ANSWERS = [(Kind.WELCOME, Welcome(asked_us=5)), (Kind.ECHO, Probe(asked_us=5))]


def message(kind, *layers, **header):
    return bytes(Olaf(kind=kind, words=0, **header)) + b"".join(map(bytes, layers))


def origin_of(host, switch_id=1):
    return Origin(switch_id=switch_id, port=host.port, **host.address.model_dump())


def datagrams(departures, host):
    return [bytes(message) for message in departures.to(host)]


@pytest.mark.parametrize(("kind", "body"), QUESTIONS, ids=["join", "probe"])
def test_anyone_below_may_ask_and_the_switch_says_where_it_heard_them(make_bench, kind, body):
    bench = make_bench()
    stranger = bench.stranger()
    departures = stranger.send(message(kind, Origin(switch_id=9, port=9), body))
    expected = message(kind, origin_of(stranger), body, epoch=bench.epoch)
    assert datagrams(departures, bench.server()) == [expected]
    assert bench.news() == {"relayed_up": 1}


def test_questions_from_above_for_no_job_or_without_an_origin_are_refused(live):
    bench = live()
    join = message(Kind.JOIN, Origin(), Join())
    assert not bench.beyond_uplink().send(join)
    assert not bench.server().send(join)
    assert not bench.stranger().send(join[:25])
    assert not bench.stranger().send(message(Kind.JOIN, Origin(), Join(), job=2))
    assert bench.counters_by_job() == {0: {"refused": 1}, 1: {"refused": 3}}


@pytest.mark.parametrize(("kind", "body"), ANSWERS, ids=["welcome", "echo"])
def test_an_answer_finds_an_asker_that_is_in_no_table(live, kind, body):
    bench = live()
    answer = message(kind, origin_of(bench.stranger()), body)
    assert datagrams(bench.server().send(answer), bench.stranger()) == [answer]
    assert bench.news() == {"relayed_down": 1}


def test_a_question_keeps_the_origin_that_the_first_switch_wrote(live):
    bench = live(topology=TREE)
    origin = origin_of(bench.stranger(), switch_id=4)
    departures = bench.child("left").send(message(Kind.JOIN, origin, Join(), epoch=3))
    expected = message(Kind.JOIN, origin, Join(), epoch=bench.epoch)
    assert datagrams(departures, bench.server()) == [expected]


def test_an_answer_goes_down_by_the_child_that_leads_to_its_origin(live):
    bench = live(topology=TREE)
    for switch, child in (("left", "left"), ("right", "right"), ("leaf", "left")):
        origin = origin_of(bench.stranger(), bench.plan.switch_id(switch))
        answer = message(Kind.WELCOME, origin, Welcome())
        assert datagrams(bench.server().send(answer), bench.child(child)) == [answer]
    assert not bench.server().send(message(Kind.WELCOME, Origin(switch_id=60), Welcome()))


@pytest.mark.parametrize(
    ("kind", "body"),
    [(Kind.REPORT, Report(moments=[0.5] * 160)), (Kind.REPAIR, Repair(shards=[1, 3]))],
    ids=["report", "repair"],
)
def test_reports_and_repairs_skip_the_queue_if_their_worker_is_admitted(blocked, kind, body):
    bench = blocked()
    own = {"cluster": 1, "worker": 1, "seq": 8}
    departures = bench.worker().send(message(kind, body, **own))
    assert datagrams(departures, bench.server()) == [message(kind, body, epoch=bench.epoch, **own)]
    assert not bench.stranger().send(message(kind, body, **own))
    assert not bench.worker(2).send(message(kind, body, **own))
    assert bench.news() == {"relayed_up": 1, "refused": 2}


def test_a_patch_is_multicast_to_the_workers_and_child_switches_of_its_job(live):
    on_root = {"clusters": [{"switch": "s1"}, {"switch": "s2"}]}
    bench = live(jobs=[on_root, on_root], topology={"switches": [{"name": "s2"}]})
    patch = message(Kind.PATCH, Patch(blocks=[Block(data=bytes(range(256)) * 5)]), job=2)
    departures = bench.server(2).send(patch)
    audience = [bench.worker(1, job=2), bench.worker(2, job=2), bench.child("s2")]
    assert [datagrams(departures, host) for host in audience] == [[patch]] * 3
    assert (len(departures), bench.news(2)) == (3, {"relayed_down": 1})
