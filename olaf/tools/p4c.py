"""Compiles P4 with a local p4c, or with p4lang's image, into files that hold no machine path."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from olaf_core.errors import InputError
from olaf_core.program import Program

COMPILER = "p4c-bm2-ss"
IMAGE = "p4lang/p4c"


def hash_sources(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted(folder.glob("*.p4")):
        digest.update(f"{path.name}\0{path.read_text(encoding='utf-8')}\0".encode())
    return digest.hexdigest()


def compile_program(source: Path, program: Program) -> None:
    """Warnings are errors. The old files stay as they were unless p4c succeeds."""
    if not source.is_file():
        raise InputError(f"no P4 file at {source}; check the path")
    with tempfile.TemporaryDirectory() as scratch:
        draft = Program(Path(scratch) / "program.json")
        command = [*_compiler(source.parent.resolve(), scratch), "--Werror", f"./{source.name}"]
        command += ["-o", str(draft.json), "--p4runtime-files", str(draft.p4info)]
        if subprocess.run(command, cwd=source.parent, stdout=sys.stderr).returncode:
            raise InputError(f"{source} did not compile; the messages above say why")
        compiled = json.loads(draft.json.read_bytes(), object_hook=_without_source_info)
        compiled["program"] = source.name
        program.json.parent.mkdir(parents=True, exist_ok=True)
        program.json.write_text(json.dumps(compiled, separators=(",", ":")) + "\n")
        shutil.copyfile(draft.p4info, program.p4info)
        program.sources_hash.write_text(hash_sources(source.parent) + "\n")


def _compiler(sources: Path, scratch: str) -> list[str]:
    if shutil.which(COMPILER):
        return [COMPILER]
    if shutil.which("docker"):
        mounts = ["-v", f"{sources}:/p4:ro", "-v", f"{scratch}:{scratch}", "-w", "/p4"]
        user = f"{os.getuid()}:{os.getgid()}"
        return ["docker", "run", "--rm", "--user", user, *mounts, IMAGE, COMPILER]
    raise InputError(f"neither {COMPILER} nor docker is on PATH; install p4lang's p4c package")


def _without_source_info(node: dict[str, Any]) -> dict[str, Any]:
    node.pop("source_info", None)
    return node
