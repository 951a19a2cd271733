"""A switch as P4Runtime sees it: a pipeline config, entities and packets. No sockets, no locks."""

import contextlib
from collections.abc import Iterable
from dataclasses import dataclass, field

from finsy.proto import p4i, p4r

from olaf_switch.errors import InvalidArgumentError, NoProgramError, NotFoundError
from olaf_switch.p4runtime import packet_io
from olaf_switch.p4runtime.agreement import check_agreement
from olaf_switch.p4runtime.entities import Entities
from olaf_switch.p4runtime.errors import BatchError
from olaf_switch.p4runtime.schema import Schema
from olaf_switch.pipeline import parsed
from olaf_switch.switch import Switch

_Config = p4r.ForwardingPipelineConfig
_Request = p4r.SetForwardingPipelineConfigRequest


@dataclass(frozen=True)
class _Pipeline:
    config: _Config
    entities: Entities
    written: list[p4r.Update] = field(default_factory=list)
    """What a saved pipeline must replay when it is committed."""


class Device:
    """Every method raises `SwitchError`; `write` and `read` raise its subclass `BatchError`."""

    def __init__(self, switch: Switch) -> None:
        self._switch = switch
        self._running: _Pipeline | None = None
        self._saved: _Pipeline | None = None  # On a spare switch, which no packet reaches.

    def install(self, p4info: p4i.P4Info, program_json: bytes) -> None:
        """Load a program, with empty tables."""
        self._commit(_Config(p4info=p4info, p4_device_config=program_json))

    def configure(self, action: _Request.Action.ValueType, config: _Config | None) -> None:
        """Carry out one of SetForwardingPipelineConfig's actions."""
        if (action == _Request.COMMIT) != (config is None):
            raise InvalidArgumentError("COMMIT takes no config, and every other action needs one")
        if config is None:
            self._commit_saved()
        elif action == _Request.VERIFY:
            _load(Switch(), config)
        elif action == _Request.VERIFY_AND_SAVE:
            self._saved = _load(Switch(), config)
        elif action == _Request.VERIFY_AND_COMMIT:
            self._commit(config)
        elif action == _Request.RECONCILE_AND_COMMIT:
            self._reconcile(config)
        else:
            raise InvalidArgumentError("the request names no action, such as VERIFY_AND_COMMIT")

    @property
    def config(self) -> _Config | None:
        """The config that reads and writes refer to."""
        pipeline = self._saved or self._running
        return pipeline.config if pipeline else None

    def write(self, updates: Iterable[p4r.Update]) -> None:
        """Try every update, in order, whether or not an earlier one fails."""
        updates = list(updates)
        if self._saved:
            self._saved.written.extend(updates)
        self._addressed().write(updates)

    def read(self, queries: Iterable[p4r.Entity]) -> list[p4r.Entity]:
        found: list[p4r.Entity] = []
        self.read_into(found, queries)
        return found

    def read_into(self, found: list[p4r.Entity], queries: Iterable[p4r.Entity]) -> None:
        """Like `read`, but the answers to the good queries outlive a `BatchError`."""
        self._addressed().read_into(found, queries)

    def packet_out(self, packet: p4r.PacketOut) -> None:
        self._switch.packet_out(packet_io.frame_of(packet, _entities_of(self._running).schema))

    def packet_in_of(self, frame: bytes) -> p4r.PacketIn | None:
        """What the controller should get for a frame on the CPU port. Any thread may call this."""
        running = self._running
        return packet_io.packet_in_of(frame, running.entities.schema) if running else None

    def _addressed(self) -> Entities:
        return _entities_of(self._saved or self._running)

    def _commit(self, config: _Config) -> None:
        self._running, self._saved = _load(self._switch, config), None

    def _commit_saved(self) -> None:
        if (saved := self._saved) is None:
            raise NotFoundError("no config is saved; send VERIFY_AND_SAVE first")
        self._commit(saved.config)
        # Updates that failed on the spare switch fail again, and were reported then.
        with contextlib.suppress(BatchError):
            self.write(saved.written)

    def _reconcile(self, config: _Config) -> None:
        state = self._running.entities.snapshot() if self._running else []
        try:  # Rehearse, so that a failure leaves the switch as it was.
            _load(Switch(), config).entities.write(state)
        except BatchError as error:
            cause = next(filter(None, error.outcomes))
            raise InvalidArgumentError(f"the new program cannot keep the state: {cause}") from error
        self._commit(config)
        self.write(state)


def _load(switch: Switch, config: _Config) -> _Pipeline:
    if not config.HasField("p4info"):
        raise InvalidArgumentError("the config has no P4Info")
    program = parsed(config.p4_device_config)
    schema = Schema(config.p4info, program)
    check_agreement(schema, program)
    switch.load(config.p4_device_config)
    return _Pipeline(config, Entities(switch, schema))


def _entities_of(pipeline: _Pipeline | None) -> Entities:
    if pipeline is None:
        # finsy knows this error by its words.
        raise NoProgramError("no forwarding pipeline config is set for this device")
    return pipeline.entities
