"""One run of Stable-Baselines3, as a process: SETTINGS JOB_AS_JSON SEED THREADS.

It prints a line of JSON for the time that it owes to OLAF, one for each update, and one for the
model that passes.
"""

import sys
import time

import torch
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize


def main(settings: str, job_as_json: str, seed: int, threads: int) -> None:
    started_s = time.monotonic()
    from benchmarks.against_sb3 import judging
    from benchmarks.against_sb3.settings import RECIPES
    from olaf_core.experiment import Job

    job = Job.model_validate_json(job_as_json)
    recipe = RECIPES[settings](job)
    judging.say(excused_s=time.monotonic() - started_s)

    torch.set_num_threads(1)
    # SB3 asks for frames by default, and the lander then simulates its exhaust, many times slower.
    plain = {"disable_env_checker": True, "render_mode": None}
    envs = make_vec_env(job.env, recipe.envs, seed, env_kwargs=plain)
    if recipe.normalise:
        envs = VecNormalize(envs, **recipe.normalise)
    agent = PPO("MlpPolicy", envs, seed=seed, device="cpu", **recipe.ppo)
    judging.train(agent, recipe.timesteps, job, threads)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4]))
