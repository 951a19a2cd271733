import os
import time
from contextlib import suppress
from unittest.mock import patch

import pytest

from olaf_pulse.store import StoreError
from olaf_pulse.store.store import Store
from tests.servers import S3_KEYS, s3_server


@pytest.mark.slow
def test_a_store_over_tls_needs_the_servers_authority_and_the_right_keys(make_tls, tmp_path):
    ours, theirs = make_tls(), make_tls()
    flags = [f"-s3.cert.file={ours['OLAF_TLS_CERT']}", f"-s3.key.file={ours['OLAF_TLS_KEY']}"]
    with s3_server(tmp_path, *flags) as url:
        right = S3_KEYS | {
            "AWS_ENDPOINT_URL": url.replace("http:", "https:"),
            "AWS_CA_BUNDLE": ours["OLAF_TLS_CA"],
        }

        def store(**changes):
            with patch.dict(os.environ, right | changes, clear=True):
                return Store("s3://models/run")

        while not store().exists():  # The first write makes the bucket, once a volume is ready.
            with suppress(StoreError):
                store().mark()
            time.sleep(0.1)
        with pytest.raises(StoreError, match="AWS_CA_BUNDLE"):
            store(AWS_CA_BUNDLE=theirs["OLAF_TLS_CA"]).exists()
        with pytest.raises(StoreError) as refusal:
            store(AWS_SECRET_ACCESS_KEY="a wrong secret").exists()
        assert "a wrong secret" not in str(refusal.value)
