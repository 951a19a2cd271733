"""`olaf doctor`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from olaf.cli.options import Json

EXAMPLE = "Example: olaf doctor runs/cartpole"


def doctor(
    target: Annotated[
        Path | None,
        typer.Argument(
            metavar="[RUN]",
            help="A live run's folder, or a plan.json; by default the network, if one is up.",
            show_default=False,
        ),
    ] = None,
    as_json: Json = False,
) -> None:
    """Check this machine, and follow a probe from the workers to the server.

    Exits with 1 if something is broken.
    """
    from olaf.doctor.examination import examine
    from olaf.doctor.findings import describe, is_healthy

    findings = examine(target)
    report = {"healthy": is_healthy(findings), "findings": [f.model_dump() for f in findings]}
    print(json.dumps(report) if as_json else describe(findings))
    raise typer.Exit(0 if report["healthy"] else 1)
