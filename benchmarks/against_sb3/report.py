"""The results as a Markdown table and as a plot."""

from pathlib import Path

import matplotlib as mpl
from matplotlib.axes import Axes

from benchmarks.against_sb3.results import (
    FIRST_RUN,
    NAMES,
    OLAF,
    Results,
    Timing,
    is_median_known,
    least_median_s,
    median_of,
)
from olaf.report import style

_COLUMNS = (
    "env",
    "contender",
    "to the threshold, s",
    "each seed",
    "less evaluation, s",
    "to the exit, s",
    "env steps",
    "torch threads",
    "OLAF's share",
)


def table(results: Results, envs: list[str]) -> str:
    rows = [_COLUMNS, ["---"] * len(_COLUMNS)]
    for env in envs:
        ours_s = median_of(results.of(env, OLAF))
        for contender, name in (NAMES | {FIRST_RUN: "OLAF's first run"}).items():
            timings = results.of_every_seed(env, contender)
            rows.append([env if contender == OLAF else "", name, *_cells(timings, ours_s)])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _cells(timings: list[Timing], ours_s: float) -> list[str]:
    threads, median_s = timings[0].threads, least_median_s(timings)
    each = (_seconds([timing]) for timing in timings if timing.process_s)
    seeds = ", ".join(each) if len(timings) > 1 else ""
    if not is_median_known(timings):
        share = f"under {ours_s / median_s:.2f}" if threads else ""
        return [_seconds(timings), seeds, "", "", "", str(threads or ""), share]
    return [
        _seconds(timings),
        seeds,
        f"{median_of(timings, 'trained_s'):.1f}" if threads else "",
        f"{median_of(timings, 'process_s'):.1f}",
        f"{round(median_of(timings, 'env_steps'), -2):,.0f}",
        str(threads or ""),
        f"{ours_s / median_s:.2f}" if threads else "",
    ]


def _seconds(timings: list[Timing]) -> str:
    seconds = f"{least_median_s(timings):.1f}"
    return seconds if is_median_known(timings) else f"over {seconds}"


def plot(results: Results, envs: list[str], path: Path) -> None:
    with mpl.rc_context(style.SETTINGS):
        figure, panels = style.panels(len(envs), height_in=1.9, sharey=True)
        for panel, env in zip(panels, envs, strict=True):
            for row, contender in enumerate(NAMES):
                colour = style.BLUE if contender == OLAF else style.GREY
                _draw_bar(panel, row, results.of_every_seed(env, contender), colour)
            panel.set(title=env, xlim=(0, 1.1 * panel.get_xlim()[1]), ylim=(len(NAMES) - 0.5, -0.7))
            panel.set_yticks(range(len(NAMES)), NAMES.values())
            panel.grid(axis="y", visible=False)
        style.label(
            figure,
            "seconds from the command to the reward threshold. Bars are medians, hollow if runs "
            "were stopped, and dots are seeds",
        )
        figure.savefig(path, dpi=110)


def _draw_bar(panel: Axes, row: int, timings: list[Timing], colour: str) -> None:
    """A bar that was cut short is hollow."""
    is_known, length_s = is_median_known(timings), least_median_s(timings)
    panel.barh(row, length_s, 0.36, color=colour if is_known else "none", edgecolor=colour)
    reached_s = [timing.confirmed_s for timing in timings if timing.confirmed_s]
    panel.plot(reached_s, [row] * len(reached_s), "o", color=style.INK, markersize=3)
    panel.text(length_s, row - 0.22, f"{_seconds(timings)} s", ha="center", va="bottom")
