import asyncio
import logging
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from unittest.mock import patch

import grpc
import pytest

from olaf.launch.bmv2 import BINARY, bmv2_command
from olaf_controller.connection import Connection
from olaf_controller.errors import SwitchUnreachableError
from olaf_core.channels import listen, server_credentials
from olaf_core.credentials import shared_secret, tls_files
from olaf_core.errors import InputError
from olaf_core.program import Program
from olaf_core.server_api import SERVICE, ServerClient, ServerUnreachableError
from olaf_switch import Switch
from olaf_switch.p4runtime import P4RuntimeServer
from tests.security.support import free_address, wait_for_port

PLAIN_CALLER = """
import concurrent.futures, contextlib, sys, grpc
from olaf_core.channels import listen
server = grpc.server(concurrent.futures.ThreadPoolExecutor(1))
listen(server, sys.argv[1])
server.start()
with contextlib.suppress(grpc.RpcError):
    grpc.insecure_channel(sys.argv[1], [("grpc.enable_http_proxy", 0)]).unary_unary("/a/b")(b"", 30)
server.stop(None).wait()
"""


@contextmanager
def server_with(variables):
    roster = grpc.unary_unary_rpc_method_handler(lambda *_: b"[]")
    handler = grpc.method_handlers_generic_handler(SERVICE, {"Roster": roster})
    server, address = grpc.server(ThreadPoolExecutor(1), [handler]), free_address()
    with patch.dict(os.environ, variables):
        listen(server, address)
    server.start()
    yield address
    server.stop(None).wait()


def roster_with(variables, address):
    with patch.dict(os.environ, variables), closing(ServerClient(address)) as client:
        return client.roster()


def runs_program_with(variables, address):
    async def ask():
        async with Connection(address, Program.at(None)) as connection:
            return await connection.runs_program()

    with patch.dict(os.environ, variables):
        return asyncio.run(ask())


def strangers(ours, make_tls):
    """One with no TLS, one of another deployment, and one that trusts us but is not certified."""
    theirs = make_tls()
    return [{}, theirs, theirs | {"OLAF_TLS_CA": ours["OLAF_TLS_CA"]}]


def test_the_server_answers_only_those_with_a_certificate_of_its_authority(make_tls):
    ours = make_tls()
    with server_with(ours) as address:
        assert roster_with(ours, address) == []
        for stranger in strangers(ours, make_tls):
            with pytest.raises(ServerUnreachableError, match="same OLAF_TLS_ settings"):
                roster_with(stranger, address)


def test_a_client_with_tls_never_falls_back_to_a_plain_server(make_tls):
    with server_with({}) as address, pytest.raises(ServerUnreachableError, match="OLAF_TLS_"):
        roster_with(make_tls(), address)


def test_a_certificate_must_name_olaf(make_tls):
    misnamed = make_tls("other")
    with server_with(misnamed) as address, pytest.raises(ServerUnreachableError):
        roster_with(misnamed, address)


def test_a_closed_port_is_not_blamed_on_tls(make_tls):
    with pytest.raises(ServerUnreachableError, match=r"no server answers at [\d.:]+$"):
        roster_with(make_tls(), free_address())


def test_the_embedded_switch_obeys_only_a_certified_controller(make_tls):
    ours = make_tls()
    with patch.dict(os.environ, ours):
        credentials = server_credentials("127.0.0.1:0")
    with P4RuntimeServer(Switch(), credentials=credentials) as server:
        assert runs_program_with(ours, server.address) is False
        for stranger in strangers(ours, make_tls):
            with pytest.raises(SwitchUnreachableError, match="OLAF_TLS_"):
                runs_program_with(stranger, server.address)


@pytest.mark.skipif(not shutil.which(BINARY), reason="needs BMv2")
def test_bmv2_obeys_only_a_certified_controller(make_tls):
    ours, address = make_tls(), free_address()
    with patch.dict(os.environ, ours):
        command = bmv2_command({}, address)
    with subprocess.Popen(command) as bmv2:
        try:
            wait_for_port(address, bmv2)
            assert runs_program_with(ours, address) is False
            for stranger in strangers(ours, make_tls):
                with pytest.raises(SwitchUnreachableError):
                    runs_program_with(stranger, address)
        finally:
            bmv2.kill()


@pytest.mark.parametrize("variable", ["OLAF_TLS_CA", "OLAF_TLS_CERT", "OLAF_TLS_KEY"])
@pytest.mark.parametrize("value", ["", "-----BEGIN PRIVATE KEY-----pasted", __file__, "/"])
def test_half_set_up_tls_is_refused_without_repeating_the_value(make_tls, variable, value):
    with (
        patch.dict(os.environ, make_tls() | {variable: value}),
        pytest.raises(InputError, match=variable) as refusal,
    ):
        tls_files()
    assert "pasted" not in str(refusal.value)


def test_a_key_of_another_certificate_is_refused(make_tls):
    mixed = make_tls() | {"OLAF_TLS_KEY": make_tls()["OLAF_TLS_KEY"]}
    with patch.dict(os.environ, mixed), pytest.raises(InputError, match="the latter's key"):
        tls_files()


@pytest.mark.parametrize("secret", ["", "hunter2", " " * 20])
def test_a_short_secret_is_refused_and_not_taken_for_none(monkeypatch, secret):
    monkeypatch.setenv("OLAF_SECRET", secret)
    with pytest.raises(InputError, match="openssl rand"):
        shared_secret()


@pytest.mark.parametrize(
    ("address", "warns"),
    [("127.0.0.1:1", False), ("9559", False), ("[::1]:1", False), ("0.0.0.0:1", True)],
)
def test_serving_beyond_loopback_without_tls_warns(caplog, address, warns):
    with caplog.at_level(logging.WARNING):
        assert server_credentials(address) is None
    assert ("anyone who reaches" in caplog.text) == warns


@pytest.mark.parametrize(
    ("variables", "is_quiet"), [({}, True), ({"GRPC_VERBOSITY": "INFO"}, False)]
)
def test_grpc_logs_no_failed_handshake_unless_asked_to(make_tls, variables, is_quiet):
    inherited = {name: text for name, text in os.environ.items() if not name.startswith("GRPC_")}
    environment = inherited | make_tls() | variables
    command = [sys.executable, "-c", PLAIN_CALLER, free_address()]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    assert ("Handshake failed" not in done.stderr) == is_quiet
