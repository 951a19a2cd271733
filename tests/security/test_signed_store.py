import shutil

import numpy as np
import pytest

from olaf_pulse.store import Publisher, StoreError, Subscriber, versions

SECRET = "the publisher's own secret"


def weights(value):
    return {"w": np.full(1000, value, np.float32)}


def publish(store, *values):
    with Publisher(store) as publisher:
        for value in values:
            publisher.publish(weights(value))
            publisher.flush()


def synced(store):
    held = weights(0)
    with Subscriber(store, held) as subscriber:
        subscriber.sync()
    return held["w"][0]


@pytest.fixture
def signed(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("PULSE_SECRET", SECRET)
    publish(tmp_path / "signed", 1, 2)
    return tmp_path / "signed"


def test_a_reader_with_the_secret_follows_a_signed_store(signed):
    assert synced(signed) == 2
    assert not any(SECRET.encode() in p.read_bytes() for p in signed.rglob("*") if p.is_file())


def test_a_reader_is_told_when_its_secret_is_missing_or_another(signed, monkeypatch):
    monkeypatch.setenv("PULSE_SECRET", "not the publisher's secret")
    with pytest.raises(StoreError, match="not signed with this PULSE_SECRET"):
        versions(signed)
    monkeypatch.delenv("PULSE_SECRET")
    with pytest.raises(StoreError, match="is signed; set PULSE_SECRET"):
        versions(signed)


@pytest.mark.parametrize("secret", [None, "the secret of a forger"])
def test_a_version_put_there_without_the_secret_is_passed_over(signed, tmp_path, secret):
    with pytest.MonkeyPatch.context() as forger:
        forger.setenv("PULSE_SECRET", secret) if secret else forger.delenv("PULSE_SECRET")
        publish(tmp_path / "forged", 1, 2, 666)
    for path in (tmp_path / "forged").glob("*/**/*"):
        target = signed / path.relative_to(tmp_path / "forged")
        if path.is_file() and not target.exists():
            target.parent.mkdir(exist_ok=True)
            shutil.copy(path, target)
    assert len(list((signed / "versions").iterdir())) == 3
    assert synced(signed) == 2


def test_a_signed_record_does_not_hold_under_another_number(signed):
    shutil.copy(signed / f"versions/{0:012}.json", signed / f"versions/{2:012}.json")
    assert [version.number for version in versions(signed)] == [0, 1]


def test_a_changed_patch_is_not_applied(signed):
    for part in signed.glob("data/*/*"):
        part.write_bytes(part.read_bytes()[:4] + bytes(32) + part.read_bytes()[36:])
    with pytest.raises(StoreError):
        synced(signed)
