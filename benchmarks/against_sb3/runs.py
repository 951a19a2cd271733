"""Runs each contender as a fresh process, and times it from its spawn."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from benchmarks.against_sb3.results import Timing
from olaf import configure
from olaf.stored.run_folder import RunFolder
from olaf_core.checkpoint import Checkpoint
from olaf_core.experiment import Job

_OLAF = str(Path(sys.executable).with_name("olaf"))
_GRACE_S = 1  # For the time that Stable-Baselines3 is excused.
_PROBE_S = 15


def job_of(env: str) -> Job:
    return configure(env, clusters=2, workers=2).jobs[0]


def time_olaf(env: str, seed: int, *flags: str, **variables: str) -> Timing:
    with tempfile.TemporaryDirectory() as out:
        command = [_OLAF, "train", env, "--clusters=2", "--workers=2", f"--seed={seed}"]
        started_s = time.time()
        done = subprocess.run(
            [*command, f"--out={out}", "--json", *flags],
            env=os.environ | variables,
            capture_output=True,
            text=True,
        )
        process_s = time.time() - started_s
        if not done.stdout:
            sys.exit(done.stderr)
        summary, job = json.loads(done.stdout), job_of(env)
        if not summary["reached_target"]:
            return Timing(process_s=process_s)
        # It is written as it passes, unless that is in the closing evaluation at `max_steps`.
        passed, ran_out = (
            RunFolder(Path(out)).best_checkpoint(job),
            summary["env_steps"] >= job.max_steps,
        )
        return Timing(
            process_s=process_s,
            confirmed_s=process_s if ran_out else passed.stat().st_mtime - started_s,
            env_steps=Checkpoint.load(passed).env_steps,
        )


def time_first_olaf(env: str, seed: int) -> Timing:
    """With no machine code cached for the switch, the roles or the actor."""
    with tempfile.TemporaryDirectory() as empty:
        return time_olaf(env, seed, XDG_CACHE_HOME=empty, NUMBA_CACHE_DIR=empty)


def warm_olaf(env: str) -> None:
    time_olaf(env, 0, "--target-reward=-1000000", "--set=eval_episodes=1")


def time_sb3(settings: str, env: str, seed: int, threads: int, limit_s: float) -> Timing:
    job, started_s = job_of(env), time.time()
    lines = _lines_of(settings, job, seed, threads, limit_s + _GRACE_S)
    started_s += sum(line.get("excused_s", 0) for line in lines)
    process_s = time.time() - started_s
    if not (last := next((line for line in lines if "passed" in line), None)):
        return Timing(process_s=min(process_s, limit_s), threads=threads)
    return Timing(
        process_s=process_s,
        confirmed_s=last["at_s"] - started_s,
        trained_s=last["made_s"] - started_s,
        env_steps=last["steps"],
        threads=threads,
    )


def probe_sb3(settings: str, env: str, threads: int) -> Timing:
    """How fast it trains while it is judged against a target that is out of reach."""
    job = job_of(env).model_copy(update={"target_reward": 1e6})
    updates = _lines_of(settings, job, 0, threads, _PROBE_S)[1:]
    if len(updates) < 2:
        return Timing(process_s=_PROBE_S, env_steps=0, threads=threads)
    training_s = updates[-1]["at_s"] - updates[0]["at_s"]
    return Timing(process_s=training_s, env_steps=updates[-1]["steps"], threads=threads)


def _lines_of(settings: str, job: Job, seed: int, threads: int, limit_s: float) -> list[dict]:
    command = [sys.executable, "-m", "benchmarks.against_sb3.peer", settings]
    command += [job.model_dump_json(), str(seed), str(threads)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, process_group=0) as run:
        try:
            with suppress(subprocess.TimeoutExpired):
                run.communicate(timeout=limit_s)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(run.pid, signal.SIGKILL)
        printed, _ = run.communicate()
    if run.returncode not in (0, -signal.SIGKILL):
        sys.exit(f"Stable-Baselines3 failed on {job.env} with the settings {settings}")
    return [json.loads(line) for line in printed.splitlines()]
