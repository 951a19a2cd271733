import pytest
from finsy.proto import p4r

from tests.switch.p4runtime.client import status_of
from tests.switch.p4runtime.messages import (
    CONFIG,
    Part,
    call,
    default,
    entry,
    exact,
    insert,
    modify,
)

ENTRY = entry("by_exact", exact(1), does=call("mark", 7))


def config_with(**changes):
    fields = {"p4info": CONFIG.p4info, "p4_device_config": CONFIG.p4_device_config}
    return p4r.ForwardingPipelineConfig(**fields | changes)


def test_a_switch_with_no_program_says_so(connect, bmv2_differs):
    client = connect()
    client.bid(1)
    assert status_of(client.write, insert(ENTRY)) == "FAILED_PRECONDITION"
    assert status_of(client.read, entry("by_exact")) == "FAILED_PRECONDITION"
    bmv2_differs("answers FAILED_PRECONDITION")
    assert client.get_config() == p4r.ForwardingPipelineConfig()


@pytest.mark.parametrize(
    ("response_type", "fields"),
    [
        ("ALL", ["p4info", "p4_device_config"]),
        ("COOKIE_ONLY", []),
        ("P4INFO_AND_COOKIE", ["p4info"]),
        ("DEVICE_CONFIG_AND_COOKIE", ["p4_device_config"]),
    ],
)
def test_the_config_reads_back_in_the_parts_asked_for(client, response_type, fields):
    client.set_config(config=config_with(cookie={"cookie": 42}))
    parts = {field: getattr(CONFIG, field) for field in fields}
    expected = p4r.ForwardingPipelineConfig(cookie={"cookie": 42}, **parts)
    assert client.get_config(response_type) == expected


def test_a_commit_clears_the_forwarding_state(client):
    client.write(insert(ENTRY))
    client.set_config()
    assert client.read(entry("by_exact")) == []
    assert client.probe(Part.by_exact, 1) == 0xD0


def test_verify_changes_nothing(client):
    client.write(insert(ENTRY))
    client.set_config("VERIFY", config_with(cookie={"cookie": 42}))
    assert not client.get_config().HasField("cookie")
    assert client.probe(Part.by_exact, 1) == 7


def test_writes_to_a_saved_config_take_effect_at_the_commit(client):
    client.set_config("VERIFY_AND_SAVE")
    client.write(insert(ENTRY))
    assert client.read(entry("by_exact")) == [ENTRY]
    assert client.probe(Part.by_exact, 1) == 0xD0
    client.set_config("COMMIT", None)
    assert client.probe(Part.by_exact, 1) == 7


def test_a_commit_needs_a_saved_config_and_brings_none(client, bmv2_differs):
    bmv2_differs("answers UNKNOWN")
    assert status_of(client.set_config, "COMMIT", None) == "NOT_FOUND"
    client.set_config("VERIFY_AND_SAVE")
    assert status_of(client.set_config, "COMMIT") == "INVALID_ARGUMENT"


def test_reconciling_keeps_entries_and_defaults(client, bmv2_differs):
    client.write(insert(ENTRY), modify(default("keyless", call("mark", 8))))
    bmv2_differs("fails to reconcile this program with itself")
    client.set_config("RECONCILE_AND_COMMIT", config_with(cookie={"cookie": 42}))
    assert client.get_config().cookie.cookie == 42
    assert (client.probe(Part.by_exact, 1), client.probe(Part.keyless)) == (7, 8)


def renamed(old, new):
    return config_with(p4_device_config=CONFIG.p4_device_config.replace(old, new))


UNUSABLE = {
    "no config": None,
    "not JSON": config_with(p4_device_config=b"\x7fELF"),
    "not a program": config_with(p4_device_config=b"{}"),
    "no P4Info": config_with(p4info=None),
    "another kind of key": renamed(b'"range"', b'"exact"'),
    "another array size": renamed(b'"size": 4', b'"size": 5'),
    "another parameter width": renamed(b'"port", "bitwidth": 9', b'"port", "bitwidth": 8'),
}


@pytest.mark.parametrize("fault", UNUSABLE)
def test_an_unusable_config_is_refused_and_the_old_one_runs_on(client, bmv2_differs, fault):
    bmv2_differs("accepts the config, or answers with another code")
    client.write(insert(ENTRY))
    assert status_of(client.set_config, config=UNUSABLE[fault]) == "INVALID_ARGUMENT"
    assert client.probe(Part.by_exact, 1) == 7


def test_a_config_request_needs_an_action(client):
    assert status_of(client.set_config, "UNSPECIFIED") == "INVALID_ARGUMENT"


@pytest.mark.parametrize("atomicity", ["ROLLBACK_ON_ERROR", "DATAPLANE_ATOMIC"])
def test_atomic_batches_are_refused(client, atomicity):
    assert status_of(client.write, insert(ENTRY), atomicity=atomicity) == "UNIMPLEMENTED"
    assert client.read(entry("by_exact")) == []


def test_capabilities_name_the_api_version(connect):
    assert connect().stub.Capabilities(p4r.CapabilitiesRequest()).p4runtime_api_version[:2] == "1."
