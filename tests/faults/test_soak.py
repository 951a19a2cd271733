"""Half an hour of loss and of workers that come and go. `-s` shows the figures."""

import asyncio
import os
import signal
import time
from collections import defaultdict
from pathlib import Path
from statistics import median

import pytest

from olaf_controller.connection import Connection
from olaf_controller.peek import read_queue
from olaf_core.program import Program
from tests.faults.runs import HeldRun

SECONDS = float(os.environ.get("OLAF_SOAK_SECONDS", 1800))
TURNS = max(round(SECONDS / 60), 5)
GROWTH_MB = 3


def resident_mb(pid):
    pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 2**20


def queue_of(plan):
    async def read():
        async with Connection(plan.sites.switches["s1"].grpc, Program.at(None)) as switch:
            return await read_queue(switch, 1)

    return asyncio.run(read())


def churn(run):
    """Each turn kills a further worker and starts another. Returns each role's memory by turn."""
    memory, began_s = defaultdict(list), time.monotonic()
    for turn in range(1, TURNS + 1):
        guest = run.role("worker", f"--cluster={1 + turn % 2}")
        if turn % 10 == 5:
            run.kill("worker4")
        time.sleep(max(began_s + turn * SECONDS / TURNS - time.monotonic(), 0))
        run.expect_training([1, 2, 3, 4, *run.until(lambda: run.roster(), "a roster")[-1:]])
        for role, pid in (run.pids() | {"launcher": run.process.pid}).items():
            memory[role].append(resident_mb(pid))
        guest.kill()
    del memory["worker4"]
    return memory


@pytest.mark.slow
@pytest.mark.timeout(SECONDS + 900)
def test_a_soak_has_flat_memory_and_leaks_no_slot_and_no_number(tmp_path):
    link = {"loss": 0.05, "bottleneck": "4mbit", "delay": "2ms"}
    server = {"checkpoint_every": "15s", "learning_rate": 0.001}
    with HeldRun(tmp_path, topology=link, server=server) as run:
        run.start().expect_training()
        memory = churn(run)
        run.until(lambda: sorted(run.roster()) == run.admitted() == [1, 2, 3, 4], "guests to go")

        workers = [pid for role, pid in run.pids().items() if role.startswith("worker")]
        for pid in workers:
            os.kill(pid, signal.SIGSTOP)
        queue = run.until(
            lambda: (q := queue_of(run.plan)).waiting == q.in_flight == 0 and q, "an empty queue"
        )
        for pid in workers:
            os.kill(pid, signal.SIGCONT)
        run.expect_training()
        job = run.finish()

    switch, free_slots = job["switch"], queue.append_available_addr - queue.write_ptr
    print(job["env_steps"], job["model_version"], switch, job["server"]["counts"], queue)
    growth_mb = {}
    for role, sizes in memory.items():
        early, late = median(sizes[TURNS // 5 :][:3]), median(sizes[-3:])
        growth_mb[role] = late - early
        print(f"{role}: {early:.1f} MB, then {late:.1f} MB; by turn {[round(s) for s in sizes]}")
    assert max(growth_mb.values()) < GROWTH_MB
    assert 0 < free_slots <= run.plan.capacity
    assert queue.append_available_addr == queue.read_ptr == queue.append_out_addr > 1000
    assert switch["dropped_full"] == switch["dropped_quota"] == 0
    assert job["server"]["counts"]["repaired_shards"] > 0
    assert max(worker["number"] for worker in job["server"]["workers"]) <= 8
