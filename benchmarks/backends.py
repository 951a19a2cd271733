"""Times a learner's backend on CartPole, in CPU time: `python benchmarks/backends.py native`."""

import argparse
import time
import timeit
from contextlib import closing
from statistics import median

from olaf_core.experiment import Job
from olaf_workers.learning import initial_model, make_learner


def measure(backend: str, local_steps: int) -> tuple[float, float]:
    """The process's CPU seconds up to a first update, and those of each later one."""
    ppo = {"envs": 4, "steps": 32, "local_steps": local_steps}
    job = Job.model_validate({"model": {"backend": backend}, "ppo": ppo})
    model = initial_model(job, seed=0)
    with closing(make_learner(job, seed=0)) as learner:
        learner.learn(model)
        start_up_s = time.process_time()
        updates = timeit.repeat(
            lambda: learner.learn(model), timer=time.process_time, number=1, repeat=51
        )
    return start_up_s, median(updates)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backend", nargs="?", default="auto", choices=["auto", "native", "torch"])
    chosen = parser.parse_args().backend
    start_up_s, gradient_s = measure(chosen, local_steps=0)
    _, local_s = measure(chosen, local_steps=10)
    print(f"imports and the first update   {start_up_s:.1f} s")
    print(f"update of one gradient         {gradient_s * 1e3:.1f} ms")
    print(f"update of ten local steps      {local_s * 1e3:.1f} ms")
