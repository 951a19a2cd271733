"""How large the files and models that users give may be. Past that, they are refused at once."""

from pathlib import Path

from olaf_core.errors import InputError

MIB = 2**20
MAX_EXPERIMENT_BYTES = 2 * MIB
MAX_PLAN_BYTES = 16 * MIB
MAX_PROGRAM_BYTES = 64 * MIB
"""Of BMv2 JSON, P4Info or STF."""
MAX_WEIGHTS = 640 * 65536
"""What one cluster's shards can hold. More clusters, or a small MTU, leave room for fewer."""
MAX_ROLLOUT_STEPS = 2**24


def check_size(path: Path, most_bytes: int, kind: str) -> None:
    if path.is_char_device():
        raise InputError(f"{path} is a device, not {kind}; check the path")
    if (size_bytes := path.stat().st_size) > most_bytes:
        raise InputError(
            f"{path} has {size_bytes / MIB:,.1f} MiB, and {kind} may have {most_bytes // MIB}; "
            "check that it is the right file"
        )
