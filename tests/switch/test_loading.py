import contextlib
import json
import random

import pytest

from olaf_switch import Program, ProgramError, Switch, UnsupportedError
from olaf_switch.compiler import stages
from olaf_switch.native import object_cache
from tests.switch.samples import document, program, route, switch_with


@pytest.mark.parametrize(
    "text", [b"", b"\xff", b"[]", b"{}", b'{"pipelines": 3}', b"[" * 100_000], ids=len
)
def test_what_is_not_a_program_is_refused(text):
    with pytest.raises(ProgramError):
        Switch().load(text)


@pytest.mark.parametrize(
    ("old", "new", "feature"),
    [
        (b'"csum16"', b'"toeplitz"', "the hash algorithm toeplitz"),
        (b'"mark_to_drop"', b'"generate_digest"', "digest"),
        (b'"mark_to_drop"', b'"teleport"', "the primitive teleport"),
        (b'"extern_instances":[]', b'"extern_instances":[{"type":"Oven"}]', "the extern Oven"),
        (b'"name":"standard_metadata"', b'"name":"psa"', "architectures other than v1model"),
    ],
)
def test_an_unsupported_feature_is_named_and_the_old_program_runs_on(old, new, feature):
    switch = switch_with("router")
    route(switch, 0, "forward", 1)
    with pytest.raises(UnsupportedError) as refusal:
        switch.load(program("router").replace(old, new))
    assert refusal.value.feature == feature
    assert switch.inject(0, bytes(14)) == [(1, bytes(14))]


def test_a_fault_in_the_json_is_located():
    broken = program("router").replace(b'["udp","dst_port"]', b'["udp","dst_prot"]')
    with pytest.raises(ProgramError, match=r"action In\.readdress .* 'dst_prot'"):
        Switch.check(broken)


def places(node):
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


@pytest.mark.parametrize("name", ["externs", "flow", "parsing", "router", "tables"])
def test_damaged_json_is_compiled_or_refused_but_never_crashes_the_compiler(name):
    rng = random.Random(0)
    for _ in range(25):
        damaged = document(name)
        parent, key = rng.choice(list(places(damaged)))
        parent[key] = rng.choice([None, -1, 0, 1 << 70, "", "x", [], {}])
        with contextlib.suppress(ProgramError, UnsupportedError):
            stages.build_module(Program(json.dumps(damaged).encode()), traced=False)


@pytest.fixture
def builds(monkeypatch, tmp_path):
    """Starts from an empty cache, and lists the programs that had to be compiled."""
    seen, build = [], stages.build_module
    monkeypatch.setattr(object_cache, "directory", lambda: tmp_path / "cache")
    monkeypatch.setattr(stages, "build_module", lambda p, **kw: seen.append(p) or build(p, **kw))
    return seen


def test_a_program_is_compiled_again_only_if_its_cached_code_is_damaged(builds, tmp_path):
    Switch.check(program("router"))
    Switch.check(program("router"))
    assert len(builds) == 1
    [cached] = (tmp_path / "cache").iterdir()
    cached.write_bytes(cached.read_bytes()[:-100])
    Switch.check(program("router"))
    assert len(builds) == 2


def test_a_cache_that_cannot_be_written_is_done_without(builds, tmp_path):
    (tmp_path / "cache").write_text("a file in the way")
    assert switch_with("router").loaded
