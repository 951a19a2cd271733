"""A compiled P4 program: p4c's BMv2 JSON, and the P4Info that lies beside it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from olaf_core.errors import InputError
from olaf_core.limits import MAX_PROGRAM_BYTES, check_size

# Numbers that p4src/constants.p4 fixes.
LOOP_PORT = 508
LOOP_RETURN_PORT = 509
CPU_PORT = 510
CARRIER_SESSION = 255
FIRST_SWITCH = 4000
KEYS = 65536

DEVICE_ID = 1  # Of every switch, in P4Runtime.


@dataclass(frozen=True)
class Program:
    json: Path

    @property
    def p4info(self) -> Path:
        return self.json.with_suffix(".p4info.txtpb")

    @property
    def sources_hash(self) -> Path:
        return self.json.with_suffix(".sha256")

    @classmethod
    def at(cls, json: Path | None) -> Self:
        """A user's own program, or ours if there is none."""
        program = cls(json.resolve() if json else Path(__file__).parent / "compiled" / "olaf.json")
        for path in (program.json, program.p4info):
            if program.json.suffix != ".json" or not path.is_file():
                raise InputError(
                    f"no compiled program at {path}; `olaf compile FILE.p4 -o NAME.json` writes one"
                )
            check_size(path, MAX_PROGRAM_BYTES, "a compiled program")
        return program
