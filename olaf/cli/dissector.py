"""`olaf dissector`."""

from pathlib import Path
from typing import Annotated

import typer

from olaf_core.errors import InputError

EXAMPLE = "Example: olaf dissector -o olaf.lua && tshark -X lua_script:olaf.lua -r link.pcap"


def dissector(
    out: Annotated[
        Path, typer.Option("--out", "-o", metavar="FILE.lua", help="Where to write it.")
    ] = Path("olaf.lua"),
) -> None:
    """Write a Wireshark dissector for OLAF's messages, on any UDP port."""
    from olaf.tools.dissector import dissector_source

    source = dissector_source()
    try:
        out.write_text(source, encoding="utf-8")
    except OSError as error:
        raise InputError(f"cannot write {out}: {error.strerror}; check the path") from None
    print(f"wrote {out}")
