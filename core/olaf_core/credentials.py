"""A deployment's credentials. They come from the environment alone, so no plan or log holds one."""

import os
import ssl
from pathlib import Path
from typing import NamedTuple

from olaf_core.errors import InputError

TLS_VARIABLES = ("OLAF_TLS_CA", "OLAF_TLS_CERT", "OLAF_TLS_KEY")
SECRET_VARIABLE = "OLAF_SECRET"
_LEAST_SECRET_BYTES = 16


class TlsFiles(NamedTuple):
    authority: Path
    certificate: Path
    key: Path


def tls_files() -> TlsFiles | None:
    """None if TLS is off. No message repeats a value, which may be a key pasted for its path."""
    values = {name: os.environ.get(name, "") for name in TLS_VARIABLES}
    if not any(values.values()):
        return None
    for name, value in values.items():
        if not os.access(value, os.R_OK):
            raise InputError(f"TLS needs {name} to be the path of a PEM file that can be read")
    files = TlsFiles(*map(Path, values.values()))
    try:  # gRPC would only say that it cannot listen, or connect.
        context = ssl.create_default_context(cafile=files.authority)
        context.load_cert_chain(files.certificate, files.key, password="")
    except OSError:
        raise InputError(
            "OLAF_TLS_CA and OLAF_TLS_CERT must be PEM certificates, "
            "and OLAF_TLS_KEY the latter's key, with no passphrase"
        ) from None
    return files


def shared_secret() -> bytes | None:
    secret = os.environb.get(SECRET_VARIABLE.encode())
    if secret is not None and len(secret.strip()) < _LEAST_SECRET_BYTES:
        raise InputError(
            f"{SECRET_VARIABLE} is shorter than {_LEAST_SECRET_BYTES} characters; "
            "make one with `openssl rand -hex 32`, or unset it"
        )
    return secret and secret.strip()
