"""The files of one comparison."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import tomli_w

from olaf.compare.results import Comparison, Run, Tuning
from olaf.stored.locks import locking
from olaf.stored.records import read_record, write_record
from olaf_core.errors import InputError
from olaf_core.files import replacing


@dataclass(frozen=True)
class ComparisonFolder:
    path: Path
    _read: dict[str, Run] = field(default_factory=dict, init=False, repr=False, compare=False)

    @property
    def summary(self) -> Path:
        return self.path / "comparison.json"

    @property
    def pinned(self) -> Path:
        return self.path / "pinned.toml"

    @property
    def runs(self) -> Path:
        return self.path / "runs"

    def output(self, key: str) -> Path:
        """What a run prints while it goes."""
        return self.runs / f"{key}.out"

    def log(self, key: str) -> Path:
        """The output of a run that crashed. Its last line is the cause."""
        return self.runs / f"{key}.log"

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Makes the folder, or goes on in it. Keeps a second `olaf compare` out."""
        if self.summary.exists():
            self.comparison()
        elif not (self.runs / "lock").exists():
            for taken in filter(Path.exists, (self.pinned, self.runs)):
                raise InputError(f"a comparison would write to {taken}; choose another --out")
        self.runs.mkdir(parents=True, exist_ok=True)
        with locking(self.runs / "lock") as is_ours:
            if not is_ours:
                raise InputError(f"a comparison is going on in {self.path}; stop it first")
            yield

    def comparison(self) -> Comparison:
        return read_record(self.summary, Comparison)

    def save(self, comparison: Comparison) -> None:
        write_record(self.summary, comparison)
        pins = [
            {"contender": cell.contender}
            | ({"point": cell.point} if cell.point else {})
            | {"set": cell.tuning.winner}
            for cell in comparison.cells
            if cell.tuning.trials or cell.tuning.is_pinned
        ]
        with replacing(self.pinned) as draft:
            draft.write_text("\n".join(map(_pin, pins)), encoding="utf-8")

    def run(self, key: str) -> Run | None:
        """Its file is read once."""
        if key not in self._read and (path := self.runs / f"{key}.json").exists():
            self._read[key] = read_record(path, Run)
        return self._read.get(key)

    def save_run(self, key: str, run: Run) -> None:
        write_record(self.runs / f"{key}.json", run)
        self._read.pop(key, None)
        for path in (self.output(key), self.log(key)):
            path.unlink(missing_ok=True)

    def save_crash(self, key: str) -> None:
        self.output(key).replace(self.log(key))

    def tuning(self, key: str) -> Tuning | None:
        path = self.runs / f"{key}.tuning.json"
        return read_record(path, Tuning) if path.exists() else None

    def save_tuning(self, key: str, tuning: Tuning) -> None:
        write_record(self.runs / f"{key}.tuning.json", tuning)

    def error(self, key: str) -> str | None:
        if not self.log(key).exists():
            return None
        return self.log(key).read_text("utf-8", "replace").strip().rpartition("\n")[2]


def _pin(pin: Mapping[str, object]) -> str:
    return "[[compare.pinned]]\n" + tomli_w.dumps(pin).replace("\n[set]", "[compare.pinned.set]")
