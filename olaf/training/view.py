"""Shows a run as it goes: a live table in a terminal or a notebook, and plain lines when piped."""

import sys
from importlib import import_module
from typing import Any, Self

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.table import Table
from rich.text import Text

from olaf.training.figures import Figures, figures, written
from olaf.training.results import Progress

_LABEL_WIDTH = 10
_COLUMN_WIDTH = 14
_Row = dict[str, str]


class ProgressView:
    """A callback that shows what `olaf train` shows. Outside a notebook it writes to stderr."""

    def __init__(self) -> None:
        self._console = Console(stderr=True)
        self._previous: Progress | None = None
        self._live: Live | None = None
        self._cell: Any = None

    def __enter__(self) -> Self:
        self._previous, starting = None, Text("Starting...")
        if self._console.is_jupyter:  # There, rich's `Live` would need ipywidgets.
            self._cell = import_module("IPython.display").display(starting, display_id=True)
        elif self._console.is_interactive:
            self._live = Live(
                starting,
                console=self._console,
                auto_refresh=False,
                redirect_stdout=sys.stdout.isatty(),
            )
            self._live.start(refresh=True)
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._live.stop()
        self._live = self._cell = None

    def __call__(self, progress: Progress) -> None:
        jobs = {label: figures(label, progress, self._previous) for label in progress.jobs}
        self._previous = progress
        if self._cell:
            self._cell.update(_table(jobs, progress))
        elif self._live:
            self._live.update(tables(jobs, progress, self._console.width), refresh=True)
        else:
            for label, job in jobs.items():
                row = {"job": label, "time": f"{progress.seconds:.0f}s", **_row(job, progress)}
                print("  ".join(f"{name} {text}" for name, text in row.items()), file=sys.stderr)


def tables(jobs: dict[str, Figures], progress: Progress, width: int) -> RenderableType:
    """Jobs that do not fit side by side go into a further table below."""
    items, across = list(jobs.items()), max((width - _LABEL_WIDTH) // _COLUMN_WIDTH, 1)
    groups = (dict(items[first : first + across]) for first in range(0, len(items), across))
    return Group(*(_table(group, progress) for group in groups))


def _table(jobs: dict[str, Figures], progress: Progress) -> Table:
    minutes, seconds = divmod(round(progress.seconds), 60)
    table = Table(box=None, pad_edge=False)
    table.add_column(f"{minutes}:{seconds:02}", style="dim", header_style="", no_wrap=True)
    for label in jobs:
        # As wide from the start as its figures will get, so that the table holds still.
        table.add_column(Text(label), justify="right", min_width=_COLUMN_WIDTH - 2, overflow="fold")
    rows = [_row(job, progress) for job in jobs.values()]
    for name in rows[0]:
        table.add_row(name, *(row[name] for row in rows))
    table.add_row("target", *(_target(job) for job in jobs.values()))
    return table


def _row(now: Figures, progress: Progress) -> _Row:
    return {
        "steps": f"{now.job.env_steps:,}",
        "steps/s": written(now.steps_per_s, ",.0f"),
        "AoM": written(now.ages.aom_ms, ",.0f", "ms"),
        "queue": f"{now.job.switch['waiting']}/{progress.capacity}",
        **{outcome: written(share, ".0%") for outcome, share in now.shares.items()},
        "reward": written(now.job.reward, ".1f"),
        "eval": written(now.job.eval_reward, ".1f"),
    }


def _target(now: Figures) -> Text:
    target = written(now.job.target_reward, "g")
    return Text(f"reached {target}", "green") if now.job.reached_target else Text(target)
