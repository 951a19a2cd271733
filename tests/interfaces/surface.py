"""Reads what is public out of the code, as entries that each have a list of words.

A word that ends in `!` is required. `1:name` is the first positional argument, or the first field
of a message.
"""

import ast
import inspect
import re
import runpy
import sys
from enum import Enum
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace
from typing import Literal, get_args, get_origin

import pytest
from pydantic import BaseModel
from scapy.packet import Packet

PACKAGES = (
    "olaf",
    "olaf_pulse",
    "olaf_pulse.store",
    "olaf_switch",
    "olaf_switch.p4runtime",
    "olaf_switch.stf",
    "olaf_core.wire",
)
MODULES = {
    "olaf_core.files": "replacing",
    "olaf_pulse.block": "Encoding decode encode encode_whole",
    "olaf_pulse.flat": "apply diff hash_bits",
    "olaf_pulse.hooks.fsdp": "gather",
    "olaf_pulse.hooks.trainer": "PulseCallback",
    "olaf_workers.rules": "Feedback",
}
# Callers get these and never make them, so their constructors may change.
HANDED_OUT = {
    *("ActionProfile", "ActionSpec", "Change", "Counter", "DirectionStats", "Feedback", "KeySpec"),
    *("Meter", "Outcome", "ParamSpec", "Patch", "PortStats", "Register", "Remark", "ReplicaLists"),
    *("Script", "Serving", "SwitchStats", "Table", "TableSpec", "TensorSummary", "TraceRecord"),
    *("ValueSet", "Version", "Worker"),
}
RECORDS = (
    "olaf.compare.results:Comparison",
    "olaf.compare.results:Run",
    "olaf.compare.results:Tuning",
    "olaf.sim.results:SimResult",
    "olaf.sim.results:Trace",
    "olaf.training.results:Progress",
    "olaf.training.results:Summary",
    "olaf.verify.results:Answer",
    "olaf_core.plan:Plan",
    "olaf_core.teeth:LastTeeth",
)
SERVICES = {
    "olaf.v1.ParameterServer": ("olaf_core.server_api", "olaf_ps.service"),
    "olaf.v1.Buffer": ("olaf_workers.experience.remote", "olaf_workers.experience.service"),
}
_SOURCES = ("olaf", "olaf_controller", "olaf_core", "olaf_ps", "olaf_pulse", "olaf_workers")
_INTERNAL_VARIABLES = {"OLAF_TETHERED"}


def python():
    for module, names in _public_modules():
        yield module, sorted(names)
        for name, thing in sorted(names.items()):
            if inspect.isclass(thing):
                yield from _class(f"{module}.{name}", thing)
            elif inspect.isfunction(thing):
                yield f"{module}.{name}()", _arguments(thing)


def commands():
    return _command("olaf", import_module("typer.main").get_command(import_module("olaf.cli").app))


def settings():
    return _table("experiment", import_module("olaf").Experiment)


def records():
    """Every JSON record, by the name of its class. Those of a plan's experiment are `settings`."""
    waiting = [getattr(import_module(home), name) for home, name in (r.split(":") for r in RECORDS)]
    for model in waiting:
        yield model.__name__, _fields(model)
        for field in model.model_fields.values():
            inner = [*_models_in(field.annotation)]
            waiting += [m for m in inner if m not in waiting and m.__name__ != "Experiment"]


def services():
    """Environment variables, routes and metrics, which only a running role could be asked for."""
    texts = (path.read_text("utf-8") for name in _SOURCES for path in _files(name))
    variables = {name for text in texts for name in re.findall(r'"((?:OLAF|PULSE)_\w+)"', text)}
    yield "environment", sorted(variables - _INTERNAL_VARIABLES)
    yield "http", re.findall(r'case "(/\w+)"', _source("olaf.monitoring.endpoint"))
    for client, server in SERVICES.values():
        methods = re.findall(r'"([A-Z]\w+)": service\.', _source(server))
        yield import_module(client).SERVICE, sorted(methods)
    yield from sorted(pair for path in _files("olaf.monitoring") for pair in _metrics(path))


AREAS = {area.__name__: area for area in (python, commands, settings, records, services)}


def _public_modules():
    for name in PACKAGES:
        package = import_module(name)
        yield name, {each: getattr(package, each) for each in package.__all__}
    for name, listed in MODULES.items():
        held = _without_transformers(name) if "trainer" in name else vars(import_module(name))
        yield name, {each: held[each] for each in listed.split() if each in held}


def _without_transformers(module):
    """It is an extra, and takes seconds to import."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "transformers", SimpleNamespace(TrainerCallback=object))
        return runpy.run_path(find_spec(module).origin, run_name=module)


def _class(name, kind):
    if issubclass(kind, Enum):
        yield name, [f"{member.name}={member.value}" for member in kind]
    elif issubclass(kind, Packet):
        fields = enumerate(kind.fields_desc, 1)
        yield name, [f"{at}:{field.name}:{type(field).__name__}" for at, field in fields]
    elif issubclass(kind, BaseModel):
        yield name, sorted(kind.model_fields)
    elif issubclass(kind, Exception):
        yield f"{name} is a", [base.__name__ for base in kind.__mro__[1:-3]] or ["Exception"]
    else:
        if kind.__name__ not in HANDED_OUT:
            yield f"{name}()", _arguments(kind)
        members = _members(kind)
        yield name, members
        for member in members:
            if inspect.isroutine(method := getattr(kind, member, None)) and member[0] != "_":
                yield f"{name}.{member}()", _arguments(method)


def _members(kind):
    names = set()
    for owner in (base for base in kind.__mro__ if base.__module__.startswith("olaf")):
        names |= {*vars(owner), *inspect.get_annotations(owner)}
        if (init := vars(owner).get("__init__")) and Path(init.__code__.co_filename).is_file():
            names |= set(re.findall(r"\bself\.(\w+)", inspect.getsource(init)))
    protocols = {"__enter__", "__getitem__", "__iter__", "__len__", "__setitem__"}
    return sorted(name for name in names if name[0] != "_" or name in protocols)


def _arguments(function):
    words = []
    given = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    for at, argument in enumerate(given, 1):
        if argument.kind in (argument.VAR_POSITIONAL, argument.VAR_KEYWORD):
            words.append("*" if argument.kind is argument.VAR_POSITIONAL else "**")
            continue
        place = "" if argument.kind is argument.KEYWORD_ONLY else f"{at}:"
        default = "!" if argument.default is argument.empty else f"={argument.default!r}"
        words.append(place + argument.name + re.sub(r"\(.+\)", "(...)", default))
    return words


def _command(name, command):
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    words = [f"{at}:{each.name}{'!' * each.required}" for at, each in enumerate(arguments, 1)]
    for option in (each for each in command.params if each not in arguments):
        value = "" if option.is_flag else " VALUE" + "..." * option.multiple
        spellings = option.opts + option.secondary_opts
        words += [f"{spelling}{value}{'!' * option.required}" for spelling in spellings]
    if words or not hasattr(command, "commands"):
        yield name, words
    for word, inner in sorted(getattr(command, "commands", {}).items()):
        yield from _command(f"{name} {word}", inner)


def _table(name, table):
    yield name, _fields(table)
    for key, field in table.model_fields.items():
        if choices := [*_choices_in(field.annotation)]:
            yield f"{name}.{key} is one of", choices
        for inner in _models_in(field.annotation):
            yield from _table(f"{name}.{key}", inner)


def _fields(model):
    fields = model.model_fields.items()
    return [f"{name}{'!' * field.is_required()}" for name, field in fields if not field.exclude]


def _models_in(annotation):
    if inspect.isclass(annotation) and issubclass(annotation, BaseModel):
        yield annotation
    for inner in get_args(annotation):
        yield from _models_in(inner)


def _choices_in(annotation):
    for inner in get_args(annotation):
        yield from [str(inner)] if get_origin(annotation) is Literal else _choices_in(inner)


def _metrics(path):
    """Each with the label that it has of its own."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        match node:
            case ast.Call(function, [ast.Constant(str(name)), *_], keywords):
                kind = ast.unparse(function).rpartition(".")[2]
                labels = [f"by {each.value.value}" for each in keywords if each.arg == "by"]
                if kind in ("gauge", "counter"):
                    yield f"olaf_{name}{'_total' * (kind == 'counter')}", [kind, *labels]
                elif kind == "Histogram":
                    yield name, ["histogram"]
            case ast.Tuple([ast.Constant(str(name)), _, ast.Lambda()]) if name.startswith("olaf_"):
                yield name, ["gauge", "by role"]


def _files(package):
    return Path(find_spec(package).origin).parent.rglob("*.py")


def _source(module):
    return Path(find_spec(module).origin).read_text("utf-8")
