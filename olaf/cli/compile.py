"""`olaf compile`."""

from pathlib import Path
from typing import Annotated

import typer

from olaf_core.errors import InputError

EXAMPLE = "Example: olaf compile p4src/olaf.p4 -o build/mine.json"


def compile_p4(
    source: Annotated[Path, typer.Argument(metavar="FILE.p4", help="The program's main file.")],
    out: Annotated[
        Path, typer.Option("--out", "-o", metavar="JSON", help="The P4Info is written beside it.")
    ],
) -> None:
    """Compile a P4 program for --program, with a local p4c or with p4lang's image."""
    from olaf.tools.p4c import compile_program
    from olaf_core.program import Program

    if out.suffix != ".json":
        raise InputError(f"-o {out}: name a .json file, such as build/mine.json")
    compile_program(source, Program(out))
    print(f"wrote {out}")
