import os

import pytest
import trustme


@pytest.fixture(autouse=True)
def _no_credentials_of_the_user(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("OLAF_TLS_", "OLAF_SECRET", "PULSE_")):
            monkeypatch.delenv(name)


@pytest.fixture
def make_tls(tmp_path_factory):
    """The variables of a deployment with an authority of its own."""

    def make(name="olaf"):
        folder, authority = tmp_path_factory.mktemp("tls"), trustme.CA()
        issued = authority.issue_cert(name, "127.0.0.1")
        pems = {
            "OLAF_TLS_CA": authority.cert_pem,
            "OLAF_TLS_CERT": issued.cert_chain_pems[0],
            "OLAF_TLS_KEY": issued.private_key_pem,
        }
        for variable, pem in pems.items():
            pem.write_to_path(folder / variable)
        return {variable: str(folder / variable) for variable in pems}

    return make
