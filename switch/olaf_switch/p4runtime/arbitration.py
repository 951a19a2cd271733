"""Client arbitration: which of the connected controllers may write. No I/O, no locks."""

from collections.abc import Callable
from dataclasses import dataclass

from finsy.proto import U128, p4r, rpc_code

from olaf_switch.errors import InvalidArgumentError, NotFoundError, UnsupportedError
from olaf_switch.p4runtime.errors import PermissionDeniedError, RebindError


@dataclass(eq=False)
class Client:
    """One controller's stream. With no election id it stays a backup."""

    send: Callable[[p4r.StreamMessageResponse], None]
    election_id: int | None = None


class Arbiter:
    """The election for one device's default role."""

    def __init__(self, device_id: int) -> None:
        self._device_id = device_id
        self._clients: list[Client] = []
        # It outlives its client, so a controller with an older id can never take over.
        self._highest_id: int | None = None
        self.primary: Client | None = None

    def bid(self, client: Client, update: p4r.MasterArbitrationUpdate) -> None:
        """Take a client's election id, and tell those whom the result concerns."""
        election_id = U128.decode(update.election_id) if update.HasField("election_id") else None
        self._check_bid(client, update, election_id)
        client.election_id = election_id
        if client not in self._clients:
            self._clients.append(client)
        if election_id is not None and election_id >= (self._highest_id or 0):
            self._highest_id = election_id
            self._change_primary(client)
        elif client is self.primary:
            self._change_primary(None)
        else:
            self._notify(client)

    def leave(self, client: Client) -> None:
        """Forget a client whose stream has ended."""
        if client in self._clients:
            self._clients.remove(client)
        if client is self.primary:
            self._change_primary(None)

    def check_device(self, device_id: int) -> None:
        if device_id != self._device_id:
            raise NotFoundError(f"no device {device_id} here; this is device {self._device_id}")

    def check_primary(
        self, request: p4r.WriteRequest | p4r.SetForwardingPipelineConfigRequest
    ) -> None:
        """Raise unless the request carries the primary's election id."""
        self.check_device(request.device_id)
        if request.role or request.role_id:
            raise NotFoundError(f"no role {request.role or request.role_id!r}; leave it unset")
        if self.primary is None:
            raise PermissionDeniedError("not primary: open a stream and win arbitration first")
        sent_id = U128.decode(request.election_id) if request.HasField("election_id") else None
        if sent_id != self._highest_id:
            raise PermissionDeniedError(f"not primary: election id {self._highest_id} is")

    def _check_bid(
        self, client: Client, update: p4r.MasterArbitrationUpdate, election_id: int | None
    ) -> None:
        has_role = bool(update.role.name or update.role.id)
        if client in self._clients and (update.device_id != self._device_id or has_role):
            raise RebindError("a stream cannot change its device or role")
        self.check_device(update.device_id)
        if has_role or update.role.HasField("config"):
            raise UnsupportedError("roles other than the default one")
        taken = {other.election_id for other in self._clients if other is not client}
        if election_id is not None and election_id in taken:
            # finsy looks for these words before it bids again with a lower id.
            raise InvalidArgumentError(f"election id {election_id} is already used")

    def _change_primary(self, primary: Client | None) -> None:
        self.primary = primary
        for client in self._clients:
            self._notify(client)

    def _notify(self, client: Client) -> None:
        update = p4r.MasterArbitrationUpdate(device_id=self._device_id)
        if self._highest_id is not None:
            update.election_id.CopyFrom(U128.encode(self._highest_id))
        if client is self.primary:
            update.status.code, update.status.message = rpc_code.OK, "is primary"
        elif self.primary is None:
            update.status.code, update.status.message = rpc_code.NOT_FOUND, "there is no primary"
        else:
            update.status.code, update.status.message = rpc_code.ALREADY_EXISTS, "is backup"
        client.send(p4r.StreamMessageResponse(arbitration=update))
