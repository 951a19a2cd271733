"""Who should be admitted: the plan's workers, and those that have joined a server.

The answer rests on no client's memory, so the controller and `olaf ctl` come to the same one.
"""

import asyncio
from functools import lru_cache
from ipaddress import IPv4Address

import finsy as fy

from olaf_controller.connection import Connection
from olaf_controller.entries import neighbour_id, planned_members
from olaf_core.plan import Plan, worker_name
from olaf_core.server_api import ServerClient, ServerUnreachableError
from olaf_core.sites import Address
from olaf_core.status import Member

# By job. One whose server does not answer is left out.
Rosters = dict[int, list[Member]]

_server_at = lru_cache(maxsize=32)(ServerClient)  # Or every poll would open a connection.


async def fetch_rosters(plan: Plan) -> Rosters:
    fetches = (asyncio.to_thread(_roster, server.grpc) for server in plan.sites.servers)
    rosters = enumerate(await asyncio.gather(*fetches), 1)
    return {job: roster for job, roster in rosters if roster is not None}


def _roster(address: str) -> list[Member] | None:
    try:
        return _server_at(address).roster()
    except ServerUnreachableError:
        return None


def run_of_server(address: str) -> str | None:
    try:
        return _server_at(address).status().run_id
    except ServerUnreachableError:
        return None


async def wanted_members(
    switch: Connection, plan: Plan, name: str, rosters: Rosters
) -> list[Member]:
    """While a server is away, the workers that had joined it stay as the switch has them."""
    kept = [
        member
        for member in await read_members(switch, plan.switch_id(name))
        if member.job not in rosters
        and worker_name(member.job, member.number) not in plan.sites.workers
        and (member.job, member.number) not in {(m.job, m.number) for m in plan.added_workers}
    ]
    listed = [member for roster in rosters.values() for member in roster]
    barred = {_place(member) for member in listed if member.is_shut_out}
    return [m for m in (*kept, *planned_members(plan), *listed) if _place(m) not in barred]


def _place(member: Member) -> tuple[int, int, str, int]:
    return member.job, member.switch_id, *member.address.socket


async def read_members(switch: Connection, switch_id: int) -> list[Member]:
    """The workers that a switch admits now."""
    macs = {
        match["neighbour"]: args["mac"] for match, args in await _rows(switch, "neighbours", "mac")
    }
    return [
        Member(
            job=match["job"],
            cluster=args["cluster"],
            number=args["worker"],
            switch_id=switch_id,
            port=match["port"],
            address=Address(
                ip=str(IPv4Address(match["ip"])),
                udp_port=match["udp_port"],
                mac=macs.get(neighbour_id(match["job"], args["worker"]), 0).to_bytes(6).hex(":"),
            ),
        )
        for match, args in await _rows(switch, "senders", "worker")
    ]


async def _rows(
    switch: Connection, table: str, having: str
) -> list[tuple[dict[str, int], dict[str, int]]]:
    """The key and the arguments of each entry whose action has that argument."""
    return [
        (_numbers(entry.match or {}), _numbers(entry.action.args))
        for entry in await switch.read([fy.P4TableEntry(table)])
        if isinstance(entry, fy.P4TableEntry)
        and isinstance(entry.action, fy.P4TableAction)
        and having in entry.action.args
    ]


def _numbers(fields: dict[str, int]) -> dict[str, int]:
    """finsy decodes a field that the program annotates as an address to an object."""
    return {name: int(value) for name, value in fields.items()}
