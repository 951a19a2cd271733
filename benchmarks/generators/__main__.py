"""Throughput and costs of training with generators. Linux only."""

import json
from typing import Annotated

import typer

from benchmarks.generators import live, lock_step, patch_requests
from olaf import configure

app = typer.Typer(help=__doc__, add_completion=False)
ONE_WORKER = {"clusters": 1, "workers": 1}


@app.command()
def throughput(
    generators: int = 3,
    batch: Annotated[int, typer.Option(help="Steps in every batch; 0 lets it adapt.")] = 0,
    local_steps: Annotated[int, typer.Option(help="Each over the whole batch.")] = 0,
    seconds: float = 10,
) -> None:
    """CartPole through the switch, with one worker."""
    generation = {"batch_steps": batch, "min_batch_steps": batch} if batch else {}
    settings = {"generators": generators, "generation": generation, **ONE_WORKER}
    ppo = {"envs": 4, "steps": 32, "local_steps": local_steps}
    experiment = configure("CartPole-v1", ppo=ppo, **settings)
    _show(live.measure(experiment, seconds))


@app.command()
def uneven(sigma: float = 1.0, envs: int = 16, seconds: float = 15) -> None:
    """Generators against lock-step generation, on envs with slow and uneven steps."""
    wrappers = [{"name": "benchmarks.generators.uneven:Uneven", "args": {"sigma": sigma}}]
    settings = {"generators": envs, "wrappers": wrappers, **ONE_WORKER}
    experiment = configure("CartPole-v1", ppo={"envs": 1, "steps": 32}, **settings)
    rates = {
        "lock_step_by_step": lock_step.by_step(experiment.jobs[0], seconds),
        "lock_step_by_rollout": lock_step.by_rollout(experiment.jobs[0], seconds),
    }
    _show(rates | live.measure(experiment, seconds))


@app.command()
def patches(width: int = 64, versions: int = 100) -> None:
    """The server's CPU time for a request, with two hidden layers of this width."""
    experiment = configure("CartPole-v1", model={"hidden": [width, width]})
    _show(patch_requests.measure(experiment, versions))


def _show(figures: dict[str, float]) -> None:
    print(json.dumps({name: round(figure, 2) for name, figure in figures.items()}))


if __name__ == "__main__":
    app()
