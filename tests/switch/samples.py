"""The small programs that the switch's tests run."""

import json
from pathlib import Path

from olaf_switch import Action, Entry, Exact, Switch

_PROGRAMS = Path(__file__).parent / "programs"


def program(name: str) -> bytes:
    return (_PROGRAMS / f"{name}.json").read_bytes()


def document(name: str) -> dict:
    return json.loads(program(name))


def switch_with(name: str, **options) -> Switch:
    switch = Switch(**options)
    switch.load(program(name))
    return switch


def route(switch: Switch, ingress_port: int, action: str, *args: int) -> None:
    """For the router program."""
    entry = Entry((Exact(ingress_port),), Action(f"In.{action}", args))
    switch.table("In.routes").insert(entry)
