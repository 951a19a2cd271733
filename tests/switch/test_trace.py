import json

from olaf_switch import Replica
from tests.switch.samples import route, switch_with


def test_a_trace_shows_parser_states_table_hits_and_the_outcome():
    switch = switch_with("router", trace=True)
    route(switch, 3, "multicast", 1)
    switch.multicast_groups.insert(1, [Replica(4), Replica(5)])
    switch.inject(3, bytes(12) + b"\x08\x00", now_us=70)
    switch.inject(2, bytes(14))
    ingress, *copies, missed = [json.loads(json.dumps(r.as_json())) for r in switch.take_trace()]
    assert (ingress["control"], ingress["port"], ingress["time_us"]) == ("ingress", 3, 70)
    assert [step for step in ingress["steps"] if "condition" not in step] == [
        {"state": "start"},
        {"state": "ipv4"},
        {"parser_error": "PacketTooShort"},
        {"table": "In.routes", "hit": True, "action": "In.multicast"},
        {"outcome": "multicast", "group": 1},
    ]
    assert [(c["packet"], c["port"], c["instance_type"]) for c in copies] == [
        (1, 4, "replicated"),
        (1, 5, "replicated"),
    ]
    assert missed["packet"] == 2
    assert missed["steps"][-2:] == [
        {"table": "In.routes", "hit": False, "action": "In.drop"},
        {"outcome": "drop"},
    ]
    assert switch.take_trace() == []


def test_log_msg_goes_into_the_trace_with_values_of_any_width():
    switch = switch_with("externs", trace=True)
    switch.inject(0, b"\x0a" + (7).to_bytes(4) + bytes(4) + (3**1292).to_bytes(256))
    assert f"message index 7 is {3**1292}" in str(switch.take_trace()[0])
