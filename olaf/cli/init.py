"""`olaf init`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from olaf_core.errors import InputError

EXAMPLE = "Example: olaf init LunarLander-v3 -o lander.toml"


def init(
    env: Annotated[str, typer.Argument(help="A Gymnasium id, or module:Id.")] = "CartPole-v1",
    out: Annotated[
        Path, typer.Option("--out", "-o", metavar="FILE", help="The file to write.")
    ] = Path("experiment.toml"),
) -> None:
    """Write a commented experiment file, with the env's tuned settings. It never overwrites."""
    from olaf.experiments.configuration import layered
    from olaf.experiments.template import template
    from olaf_workers.learning import resolve

    text = template(resolve(layered(None, {"ENV": {"env": env}}).jobs[0]))
    try:
        with out.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise InputError(f"{out} already exists; remove it, or choose another --out") from None
    except OSError as error:
        raise InputError(f"cannot write {out}: {error.strerror}; choose another --out") from None
    print(f"wrote {out}; train with: olaf train --config {shlex.quote(str(out))}")
