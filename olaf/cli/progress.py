"""Shows a run: a live table on a terminal, plain lines when piped, and a few lines at the end."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout

from rich.console import Console
from rich.live import Live
from rich.table import Table
from rich.text import Text

from olaf.training.results import Counters, Progress, Summary
from olaf_core.status import freshness

_OUTCOMES = ("merged", "replaced", "dropped")


@contextmanager
def progress_view() -> Iterator[Callable[[Progress], None]]:
    """Everything goes to stderr, and so does whatever an env prints meanwhile."""
    console, previous = Console(stderr=True), None
    live = Live(Text("Starting..."), console=console, auto_refresh=False, redirect_stdout=False)

    def show(progress: Progress) -> None:
        nonlocal previous
        rows = [_figures(label, progress, previous) for label in progress.jobs]
        previous = progress
        if console.is_terminal:
            live.update(_table(rows), refresh=True)
        else:
            for row in rows:
                print("  ".join(f"{name} {text}" for name, text in row.items()), file=sys.stderr)

    with redirect_stdout(sys.stderr):
        if console.is_terminal:
            with live:
                yield show
        else:
            yield show


def describe(summary: Summary) -> str:
    lines = []
    for label, job in summary.jobs.items():
        result = "no target"
        if job.target_reward is not None:
            result = f"{'reached' if job.reached_target else 'missed'} {job.target_reward:g}"
        lines.append(
            f"{label}: {result}, with a mean reward of {_number(job.eval_reward)} after "
            f"{job.seconds:.1f} s, {job.env_steps:,} env steps and {job.model_version:,} versions"
        )
    shares = ", ".join(f"{share} {name}" for name, share in _shares(summary.switch, {}).items())
    return "\n".join(
        [
            *lines,
            f"Age of Model {_number(summary.aom_ms)} ms, silence {_number(summary.silence_ms)} ms, "
            f"Jain's index {_number(summary.jain, 3)}",
            f"The switch took {summary.switch['received']:,} segments: {shares}",
            f"The run is in {summary.folder}",
        ]
    )


def _figures(label: str, progress: Progress, previous: Progress | None) -> dict[str, str]:
    """Rates are those since the previous progress."""
    job, before = progress.jobs[label], (previous or progress).jobs[label]
    seconds = progress.seconds - (previous or progress).seconds
    return {
        "job": label,
        "time": f"{progress.seconds:.0f}s",
        "steps": f"{job.env_steps:,}",
        "steps/s": f"{(job.env_steps - before.env_steps) / seconds if seconds else 0:,.0f}",
        "reward": _number(job.reward),
        "eval": _number(job.eval_reward),
        "AoM": f"{_number(freshness(list(job.clusters)).aom_ms, 0)}ms",
        "queue": f"{job.switch['waiting']}/{progress.capacity}",
        **_shares(job.switch, before.switch),
    }


def _shares(counts: Counters, before: Counters) -> dict[str, str]:
    def since(name: str) -> int:
        return counts[name] - before.get(name, 0)

    return {name: f"{since(name) / max(since('received'), 1):.0%}" for name in _OUTCOMES}


def _number(value: float | None, decimals: int = 1) -> str:
    return "-" if value is None else f"{value:.{decimals}f}"


def _table(rows: list[dict[str, str]]) -> Table:
    """A column for each job, which fits any terminal."""
    table = Table(box=None)
    table.add_column(style="dim")
    for row in rows:
        table.add_column(Text(row["job"]), justify="right")
    for name in list(rows[0])[1:]:
        table.add_row(name, *(row[name] for row in rows))
    return table
