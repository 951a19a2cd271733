import asyncio

import finsy as fy
import pytest

from olaf_controller import changes, election
from olaf_controller.amend import amend
from olaf_controller.connection import Connection
from olaf_controller.errors import NotPrimaryError
from olaf_controller.install import connect, reconcile
from olaf_controller.plan_file import PlanFile
from tests.controller.support import change, surveyed


def test_a_change_gets_past_another_controller_that_stays_primary(target, path, monkeypatch):
    monkeypatch.setattr(election, "PATIENCE_S", 0)
    change(path)

    async def beside_it():
        options = fy.SwitchOptions(initial_election_id=1 << 70)
        async with fy.Switch("other", target.address, options) as other:
            assert other.is_primary
            await amend(PlanFile(path), lambda plan: changes.set_queue(plan, {"mode": "fifo"}))

    asyncio.run(beside_it())
    assert surveyed(path).switches["s1"].mode == "fifo"


def test_a_client_that_was_outbid_cannot_write(target, path, monkeypatch):
    monkeypatch.setattr(election, "PATIENCE_S", 0)
    change(path)

    async def outbid():
        async with (
            connect(target.address, target.program) as first,
            connect(target.address, target.program),
        ):
            await reconcile(first, [])

    with pytest.raises(NotPrimaryError):
        asyncio.run(outbid())
    assert surveyed(path).switches["s1"].state == "in step"


def test_clients_that_come_together_take_turns_under_one_id(target, monkeypatch):
    monkeypatch.setattr(election, "PATIENCE_S", 600)
    events = []

    async def client():
        async with Connection(target.address, target.program) as switch, switch.turn() as stream:
            events.append(stream.election_id)
            await switch.runs_program()
            events.append("done")

    async def together():
        await asyncio.gather(client(), client(), client())

    asyncio.run(together())
    assert events == [1, "done"] * 3
