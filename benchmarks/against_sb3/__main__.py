"""Times OLAF and Stable-Baselines3's PPO to the reward threshold. See docs/speed.md."""

import argparse
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.against_sb3 import report, runs
from benchmarks.against_sb3.results import FIRST_RUN, OLAF, Results, Timing, median_of

ENVS = ["CartPole-v1", "Acrobot-v1", "LunarLander-v3"]
_LONGEST_S = 150


def measure(results: Results, env: str, seeds: list[int]) -> None:
    results.ensure(env, FIRST_RUN, seeds[0], partial(runs.time_first_olaf, env, seeds[0]))
    if len(results.of(env, OLAF)) < len(seeds):
        runs.warm_olaf(env)
    threads = best_threads(results, env, "sb3-ours")
    for seed in seeds:  # In turns, since a shared machine's speed drifts.
        results.ensure(env, OLAF, seed, partial(runs.time_olaf, env, seed))
        run = partial(runs.time_sb3, "sb3-ours", env, seed, threads, _LONGEST_S)
        results.ensure(env, "sb3-ours", seed, run)
        if not is_zoo_slower(results, env, seeds, than_s=0):
            longest_s = max(timing.process_s for timing in results.of(env, "sb3-ours"))
            results.ensure(env, "sb3-zoo", seed, zoo_run(results, env, seed, longest_s))
    to_beat_s = min(median_of(results.of(env, "sb3-ours")), _LONGEST_S)
    for seed in seeds:  # Again, if it was stopped sooner than that.
        if not is_zoo_slower(results, env, seeds, to_beat_s):
            results.ensure(env, "sb3-zoo", seed, zoo_run(results, env, seed, to_beat_s), to_beat_s)


def zoo_run(results: Results, env: str, seed: int, limit_s: float) -> Callable[[], Timing]:
    threads = best_threads(results, env, "sb3-zoo")
    return partial(runs.time_sb3, "sb3-zoo", env, seed, threads, limit_s)


def is_zoo_slower(results: Results, env: str, seeds: list[int], than_s: float) -> bool:
    """Once most seeds have been stopped, so has the median."""
    stopped = [timing for timing in results.of(env, "sb3-zoo") if timing.confirmed_s is None]
    return 2 * sum(timing.process_s >= than_s for timing in stopped) > len(seeds)


def best_threads(results: Results, env: str, name: str) -> int:
    probes = [
        results.ensure(env, f"{name}-threads-{n}", 0, partial(runs.probe_sb3, name, env, n))
        for n in sorted({1, 2, len(os.sched_getaffinity(0))})
    ]
    return max(probes, key=lambda probe: probe.env_steps / probe.process_s).threads


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.against_sb3", description=__doc__)
    parser.add_argument("--envs", nargs="+", choices=ENVS, default=ENVS)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3, 4, 5])
    parser.add_argument(
        "--out", type=Path, default=Path("runs/against-sb3"), help="results here are not run again"
    )
    given = parser.parse_args()
    given.out.mkdir(parents=True, exist_ok=True)
    results = Results(given.out / "results.jsonl")
    for env in given.envs:
        measure(results, env, given.seeds)
    print(report.table(results, given.envs))
    report.plot(results, given.envs, given.out / "against-sb3.png")


if __name__ == "__main__":
    main()
