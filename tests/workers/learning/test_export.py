import pickle
import subprocess
import sys

import pytest

from olaf_core.errors import InputError
from olaf_core.experiment import Job
from olaf_workers.learning import evaluate, export_policy, initial_model
from tests.workers.learning import models
from tests.workers.learning.fixtures import Sampler, job_for, random_model

PLAIN_TORCH = """
import pathlib, pickle, sys
for name in "olaf olaf_core olaf_workers olaf_ps tests gymnasium".split():
    sys.modules[name] = None  # Importing it now fails.
import numpy as np, torch
from torch.utils._pytree import tree_map

def batch(values):
    return tree_map(lambda *leaves: torch.as_tensor(np.stack(leaves)), *values)

for path in sorted(pathlib.Path().glob("*.pt2")):
    policy = torch.export.load(path).module()
    observations, actions = zip(*pickle.loads(path.with_suffix(".played").read_bytes()))
    for rows in (1, len(actions)):
        found = policy(batch(observations[:rows]))
        torch.testing.assert_close(found, batch(actions[:rows]), atol=1e-4, rtol=1e-4)
    print(path.stem)

torch.export.load("native.pt2").module()(torch.zeros(1, 3, dtype=torch.float64))
"""

JOBS = {
    "cnn": job_for("Sampler", env_args={"observations": "everything", "actions": "dict"}),
    "native": job_for("Sampler", env_args={"observations": "box", "actions": "box"}),
    "own": job_for(
        "Sampler",
        env_args={"observations": "discrete", "actions": "discrete"},
        model={"name": f"{models.MODULE}:Awkward"},
    ),
}


def test_plain_torch_takes_the_actions_that_evaluation_took(tmp_path):
    for name, job in JOBS.items():
        model = random_model(job)
        Sampler.played.clear()
        evaluate(job, model, 4, 0)
        (tmp_path / f"{name}.played").write_bytes(pickle.dumps(Sampler.played))
        export_policy(job, model, tmp_path / f"{name}.pt2")
    result = subprocess.run(
        [sys.executable, "-c", PLAIN_TORCH], cwd=tmp_path, capture_output=True, text=True
    )
    assert (result.returncode, result.stdout.split()) == (0, list(JOBS)), result.stderr


def test_a_path_that_cannot_be_written_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match=r"cannot write .*policy.pt2"):
        export_policy(Job(), initial_model(Job(), 0), tmp_path / "file" / "policy.pt2")
