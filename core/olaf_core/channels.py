"""Opens the gRPC channels and ports of every role."""

from collections.abc import Sequence

import grpc

from olaf_core.errors import InputError

Options = Sequence[tuple[str, int]]


def open_channel(address: str, options: Options) -> grpc.Channel:
    return grpc.insecure_channel(address, options)


def listen(server: grpc.Server, address: str) -> None:
    try:
        server.add_insecure_port(address)
    except RuntimeError:
        raise InputError(f"cannot listen on TCP {address}; is another server there?") from None
