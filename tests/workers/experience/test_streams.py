"""What only Redis and Valkey have: credentials, keys, persistence and a memory limit."""

import pytest
import trustme

from olaf_core.errors import InputError, RunError
from olaf_workers.experience import BufferUnreachableError, open_buffer
from olaf_workers.experience.buffer import why_no_answer
from tests.servers import REDIS_PROGRAMS, redis_server
from tests.workers.experience.samples import (
    AT_ONCE,
    bundle,
    job_with,
    labels,
    outcomes,
    put,
    take,
    until,
)

pytestmark = pytest.mark.usefixtures("redis_client")
on_redis = pytest.mark.parametrize("deployment", REDIS_PROGRAMS, indirect=True)
PASSWORD = "correct-horse"


def operator(deployment):
    import redis

    return deployment.enter_context(redis.from_url(deployment.job.settings.buffer.url, protocol=2))


def certify(folder, authority, name):
    """The files of OLAF_TLS_CA, OLAF_TLS_CERT and OLAF_TLS_KEY."""
    issued = authority.issue_cert(name)
    paths = [folder / f"{name}-{part}.pem" for part in ("ca", "cert", "key")]
    pems = authority.cert_pem, issued.cert_chain_pems[0], issued.private_key_pem
    for pem, path in zip(pems, paths, strict=True):
        pem.write_to_path(path)
    return paths


def use_tls(monkeypatch, paths):
    for name, path in zip(("CA", "CERT", "KEY"), paths, strict=True):
        monkeypatch.setenv(f"OLAF_TLS_{name}", str(path))


def round_trip(url):
    with open_buffer(job_with(url=url)) as buffer:
        buffer.backlog()
        put(buffer, 1)
        return labels(take(buffer))


@pytest.mark.parametrize("program", REDIS_PROGRAMS)
def test_tls_and_a_user_come_from_the_environment(program, tmp_path, monkeypatch):
    authority = trustme.CA()
    ca, cert, key = certify(tmp_path, authority, "127.0.0.1")
    flags = ["--tls-cert-file", cert, "--tls-key-file", key, "--tls-ca-cert-file", ca]
    flags += ["--user", "default", "off"]
    flags += ["--user", "olaf", "on", f">{PASSWORD}", "~olaf1:*", "+@all", "-@dangerous"]
    monkeypatch.setenv("OLAF_REDIS_USERNAME", "olaf")
    monkeypatch.setenv("OLAF_REDIS_PASSWORD", PASSWORD)
    with redis_server(tmp_path, *flags, program=program) as url:
        use_tls(monkeypatch, certify(tmp_path, trustme.CA(), "stranger"))
        with pytest.raises(BufferUnreachableError, match="certificate verify failed"):
            round_trip(url)
        use_tls(monkeypatch, certify(tmp_path, authority, "olaf"))
        with pytest.raises(BufferUnreachableError):
            round_trip(url.replace("127.0.0.1", "localhost"))
        assert round_trip(url) == [1]
        monkeypatch.setenv("OLAF_REDIS_PASSWORD", "wrong-horse")
        with pytest.raises(InputError, match="OLAF_REDIS_PASSWORD") as refusal:
            round_trip(url)
    assert "horse" not in str(refusal.value)


@pytest.mark.parametrize("program", REDIS_PROGRAMS)
def test_a_missing_password_is_told_from_a_wrong_one(program, tmp_path, monkeypatch):
    with redis_server(tmp_path, "--requirepass", PASSWORD, program=program) as url:
        with pytest.raises(InputError, match="wants a password; set OLAF_REDIS_PASSWORD"):
            round_trip(url)
        monkeypatch.setenv("OLAF_REDIS_PASSWORD", "wrong-horse")
        with pytest.raises(InputError, match="does not take this OLAF_REDIS_PASSWORD"):
            round_trip(url)
        monkeypatch.setenv("OLAF_REDIS_PASSWORD", PASSWORD)
        assert round_trip(url) == [1]


def test_tls_on_one_side_only_gets_a_hint(tmp_path, monkeypatch):
    monkeypatch.setattr("olaf_workers.experience.streams._PATIENCE_S", 0.2)
    with redis_server(tmp_path) as url:
        assert "write redis:// if" in why_no_answer(url.replace("redis:", "rediss:"))
    ca, cert, key = certify(tmp_path, trustme.CA(), "127.0.0.1")
    flags = "--tls-cert-file", cert, "--tls-key-file", key, "--tls-ca-cert-file", ca
    with redis_server(tmp_path, *flags) as url:
        assert "write rediss:// if" in why_no_answer(url.replace("rediss:", "redis:"))


def test_a_server_without_scripts_is_refused_in_one_line(tmp_path):
    with (
        redis_server(tmp_path, "--rename-command", "EVAL", "") as url,
        pytest.raises(RunError, match=r"^[^\n]* cannot be the buffer [^\n]*Redis of 7"),
    ):
        round_trip(url)


@on_redis
def test_every_key_expires_and_a_learnt_bundle_leaves_nothing(deployment):
    buffer, server = deployment.open(), operator(deployment)
    put(buffer, 1, 2)
    buffer.acknowledge(take(buffer, 50))
    keys = {key.decode().rpartition(":")[2]: key for key in server.scan_iter()}
    assert len(keys) == 5
    assert all(0 < server.ttl(key) <= 660 for key in keys.values())
    assert (server.xlen(keys["stream"]), server.hlen(keys["bundles"])) == (1, 1)
    assert server.xpending(keys["stream"], "workers")["pending"] == 0


@on_redis
def test_a_server_that_saves_keeps_what_waits_and_what_is_held(deployment):
    buffer = deployment.open()
    put(buffer, 1, 2)
    held = take(buffer, 50)
    operator(deployment).save()
    deployment.kill()
    deployment.start()
    buffer = deployment.client()
    buffer.acknowledge(held)
    assert (labels(take(buffer)), outcomes(buffer.backlog())) == ([2], {"acknowledged": 10})


@on_redis
def test_a_server_that_is_out_of_memory_can_still_be_drained(deployment, caplog):
    buffer = deployment.open()
    put(buffer, 1)
    operator(deployment).config_set("maxmemory", 1)
    assert not buffer.put(bundle(2), AT_ONCE)
    assert "maxmemory" in caplog.text
    assert labels(take(buffer)) == [1]


@on_redis
def test_a_damaged_bundle_is_skipped_and_the_others_are_learnt(deployment, caplog):
    buffer, server = deployment.open(), operator(deployment)
    put(buffer, 1)
    [key] = server.scan_iter("*:bundles")
    server.hset(key, server.hkeys(key)[0], b"rubbish")
    put(buffer, 2)
    assert labels(take(buffer)) == [2]
    assert "skipped a bundle" in caplog.text


@on_redis
def test_a_bundle_acknowledged_in_mid_redelivery_is_not_called_damaged(
    deployment, monkeypatch, caplog
):
    slow, other = deployment.open(redeliver_after="1ms"), deployment.client()
    put(slow, 1)
    late, call = take(slow), other._backend._call

    def acknowledge_first(*command):
        if command[0] == "HMGET":
            slow.acknowledge(late)
        return call(*command)

    monkeypatch.setattr(other._backend, "_call", acknowledge_first)
    until(lambda: not take(other).bundles and other.backlog().redelivered)
    assert (outcomes(other.backlog()), caplog.messages) == ({"acknowledged": 10}, [])
