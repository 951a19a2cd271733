"""Options that several commands share."""

from typing import Annotated

import typer

Json = Annotated[bool, typer.Option("--json", help="Print one JSON object, and nothing else.")]
JobName = Annotated[
    str | None, typer.Option("--job", metavar="NAME", help="Which job, if there are several.")
]
