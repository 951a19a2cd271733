"""Follows docs/own-queue-policy.md. Without p4c, the shipped program stands in for the edited."""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from olaf.tools.p4c import COMPILER
from olaf_core.program import Program
from tests.bench import Bench, bench_plan

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "own-queue-policy.md").read_text()
HAS_P4C = shutil.which(COMPILER) is not None

pytestmark = pytest.mark.timeout(600)
needs_p4c = pytest.mark.skipif(not HAS_P4C, reason=f"needs {COMPILER}")


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


(EDIT,), (COMPILE, TRAIN), (RULE, ANALYSIS) = blocks("p4"), blocks("sh"), blocks("python")


def shell(script, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    options = {"cwd": folder, "env": os.environ | {"PATH": path}, "text": True}
    return subprocess.run(["sh", "-c", f"exec {script}"], capture_output=True, **options)


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """After steps 1 to 3."""
    folder = tmp_path_factory.mktemp("checkout")
    (folder / "my_rules.py").write_text(RULE)
    if HAS_P4C:
        policy = shutil.copytree(ROOT / "p4src", folder / "p4src") / "policy.p4"
        before, after = policy.read_text().split("    return verdict;")
        policy.write_text(f"{before}{EDIT}    return verdict;{after}")
        compiled = shell(COMPILE, folder)
        assert compiled.returncode == 0, compiled.stderr
    else:
        shipped, mine = Program.at(None), Program(folder / "build" / "mine.json")
        mine.json.parent.mkdir()
        shutil.copyfile(shipped.json, mine.json)
        shutil.copyfile(shipped.p4info, mine.p4info)
    return folder


@pytest.fixture(scope="module")
def run(checkout):
    trained = shell(TRAIN, checkout)
    assert (trained.returncode, "missed" in trained.stdout) == (1, True), trained.stderr
    return checkout / "runs" / "mine"


def read(path):
    return json.loads(path.read_text())


@needs_p4c
def test_the_edited_policy_starts_afresh_at_the_fifth_update(checkout, target):
    with closing(type(target)(Program.at(checkout / "build" / "mine.json"))) as mine:
        bench = Bench(mine, bench_plan(mine, queue={"window": 1}))
        bench.install()
        bench.server().heartbeat()
        for worker in (1, 2) * 3:  # The first leaves at once.
            bench.worker(worker).push()
        assert (bench.counters()["merged"], bench.counters()["replaced_obsolete"]) == (3, 1)


def test_the_run_takes_the_program_and_the_send_rule(checkout, run):
    workers = read(run / "summary.json")["jobs"]["CartPole-v1"]["server"]["workers"]
    least = min(worker["least_probability"] for worker in workers)
    assert round(least, 3) in (0.9, 0.3)
    assert Path(read(run / "plan.json")["program"]) == (checkout / "build/mine.json").resolve()


def test_the_trace_has_a_line_for_every_segment_that_came_in(run):
    records = map(json.loads, (run / "trace-s1.jsonl").read_text().splitlines())
    segments = {
        record["packet"]
        for record in records
        if record["instance_type"] == "normal" and {"state": "segment"} in record["steps"]
    }
    assert len(segments) >= read(run / "summary.json")["switch"]["received"] > 0


def test_the_verdicts_in_the_trace_cover_those_that_the_switch_counted(checkout, run):
    printed = subprocess.check_output([sys.executable, "-c", ANALYSIS], cwd=checkout)
    counted = read(run / "summary.json")["switch"]
    if HAS_P4C:
        assert sum(json.loads(printed).values()) >= counted["merged"] + counted["replaced"] > 0
    else:
        assert json.loads(printed) == {}
