"""`olaf eval` and `olaf export`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

from olaf.cli.options import JobName, Json

EVAL_EXAMPLE = "Example: olaf eval runs/cartpole --episodes 20 --video cartpole.mp4"
EXPORT_EXAMPLE = "Example: olaf export runs/cartpole -o cartpole.pt2"

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A run folder.")]
Which = Annotated[str, typer.Option("--checkpoint", metavar="WHICH", help="best or last.")]


def evaluate(
    folder: Folder,
    episodes: Annotated[int, typer.Option(metavar="N", help="Episodes to play.")] = 100,
    seed: Annotated[int, typer.Option(metavar="S", help="Seeds the episodes.")] = 0,
    job: JobName = None,
    checkpoint: Which = "best",
    video: Annotated[Path | None, typer.Option(metavar="FILE", help="Film one episode.")] = None,
    as_json: Json = False,
) -> None:
    """Play a run's policy, and print its mean reward."""
    from olaf.stored import policies

    with redirect_stdout(sys.stderr):  # An env may print.
        result = policies.evaluate(
            folder, episodes=episodes, seed=seed, job=job, checkpoint=checkpoint
        )
        if video:
            policies.record(folder, video, seed=seed, job=job, checkpoint=checkpoint)
    print(
        result.model_dump_json()
        if as_json
        else f"mean reward {result.mean_reward:.1f} ± {result.std_reward:.1f} over "
        f"{result.episodes} episodes (version {result.model_version}, {result.checkpoint})"
    )


def export(
    folder: Folder,
    out: Annotated[Path, typer.Option("--out", "-o", metavar="FILE", help="The file to write.")],
    job: JobName = None,
    checkpoint: Which = "best",
) -> None:
    """Write a run's policy, normaliser included, as a file that plain torch runs."""
    from olaf.stored import policies

    policies.export(folder, out, job=job, checkpoint=checkpoint)
    print(f"wrote {out}")
