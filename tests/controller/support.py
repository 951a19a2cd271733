"""What the controller's tests share: a stand-in server, a running controller, edited programs."""

import asyncio
import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event
from types import SimpleNamespace

import grpc
from finsy.proto import p4i
from google.protobuf import text_format

from olaf_controller.amend import amend
from olaf_controller.plan_file import PlanFile
from olaf_controller.role import run_controller
from olaf_controller.survey import survey
from olaf_core.program import Program
from olaf_core.server_api import ROSTER, SERVICE
from olaf_core.sites import ACCESS_PORT
from olaf_core.status import Member
from tests.bench.plans import address

# A target for plans that are never installed.
NOWHERE = SimpleNamespace(address="127.0.0.1:0", program=Program.at(None))


def eventually(condition, patience_s=180):
    """The first true value. The limit is only there to end a test that has failed."""
    deadline_s = time.monotonic() + patience_s
    while not (value := condition()):
        assert time.monotonic() < deadline_s, "it never came true"
        time.sleep(0.05)
    return value


def saved(plan, folder):
    plan.save(folder / "plan.json")
    return folder / "plan.json"


def change(path, edit=lambda plan: plan):
    """As `olaf ctl` does."""
    return asyncio.run(amend(PlanFile(path), edit))


def surveyed(path):
    return asyncio.run(survey(PlanFile(path).current()))


def admitted(path):
    (job,) = surveyed(path).jobs.values()
    return [worker.number for worker in job.workers if worker.state == "admitted"]


def joiner(number, cluster=1, host=None):
    """A worker that the plan does not list."""
    place = {"switch_id": 1, "port": ACCESS_PORT, "address": address(6, host or number)}
    return Member(job=1, cluster=cluster, number=number, **place)


@contextmanager
def controller(path):
    stop = Event()
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(run_controller, path, stop)
        try:
            yield running
        finally:
            stop.set()
        running.result()


class RosterServer:
    """Answers only for its roster, which a test fills in."""

    def __init__(self):
        self.members = []
        roster = grpc.unary_unary_rpc_method_handler(lambda *_: ROSTER.dump_json(self.members))
        handlers = [grpc.method_handlers_generic_handler(SERVICE, {"Roster": roster})]
        self._server = grpc.server(ThreadPoolExecutor(2), handlers)
        self._address = f"127.0.0.1:{self._server.add_insecure_port('127.0.0.1:0')}"
        self._server.start()

    def serving(self, plan):
        (site,) = plan.sites.servers
        servers = (site.model_copy(update={"grpc": self._address}),)
        return plan.model_copy(update={"sites": plan.sites.model_copy(update={"servers": servers})})

    def close(self):
        self._server.stop(None).wait()


def edited(program, folder, edit):
    """A user's own program, made without p4c: `edit` changes the JSON and the P4Info in place."""
    compiled = json.loads(program.json.read_bytes())
    p4info = text_format.Parse(program.p4info.read_text(), p4i.P4Info())
    edit(compiled, p4info)
    copy = Program(folder / "edited.json")
    # Spelt as p4c's output is, so that an unchanged one is already in the switch's cache.
    copy.json.write_text(json.dumps(compiled, separators=(",", ":")) + "\n")
    copy.p4info.write_text(text_format.MessageToString(p4info))
    return copy.json


def named(objects, alias):
    """The P4Info object with this alias."""
    (found,) = (item for item in objects if item.preamble.alias == alias)
    return found


def with_room_for_two_clusters(compiled, p4info):
    table = named(p4info.tables, "clusters")
    table.size = 2
    for raw in (raw for pipeline in compiled["pipelines"] for raw in pipeline["tables"]):
        if raw["name"] == table.preamble.name:
            raw["max_size"] = 2
