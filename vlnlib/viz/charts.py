"""Scores, differences and learning curves. Intervals come from `vlnlib.analysis.statistics`."""

from collections.abc import Mapping, Sequence
from textwrap import fill

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from vlnlib.analysis.statistics import FAILED, Comparison, fit_to_say
from vlnlib.metrics import HEADLINE
from vlnlib.study import Run, break_down, summarise
from vlnlib.study.parameters import check_settings
from vlnlib.training.config import all_settings
from vlnlib.viz.export import label_figure
from vlnlib.viz.text import SHARED
from vlnlib.viz.theme import (
    BLUE,
    VERDICTS,
    WIDTH,
    colours,
    heading,
    heading_of_runs,
    labels,
    legend,
    palette,
    panels,
)
from vlnlib.viz.widgets.markup import with_unit


def plot_scores(
    runs: Sequence[Run], split: str, metrics: Sequence[str], partial: bool = False
) -> Figure:
    """A bar for the mean, a line for its 95% interval, and a dot for each seed.

    With `partial`, the episodes that some run lacks are left out for all.
    """
    summary = summarise(runs, split, partial).rename(index=labels(runs), level="experiment")
    figure, axes = panels(len(metrics), 9, 1.1 + 0.4 * len(summary.index.unique(0)), sharey=True)
    for ax, metric in zip(axes, metrics, strict=True):
        table = summary.xs(metric, level="metric")
        ax.barh(table.index, table["mean"], 0.7, color=list(colours(runs).values()), alpha=0.6)
        ax.hlines(table.index, table["low"], table["high"], color="black")
        seeds = table["seeds"].explode()
        ax.scatter(seeds, seeds.index, 16, "white", edgecolors="black", zorder=3)
        ax.set_xlabel(with_unit(metric))
    axes[0].invert_yaxis()
    key = "bar: mean, line: 95% interval, dot: a seed"
    heading_of_runs(axes[0], runs, split, f"{key}; {SHARED}" if partial else key)
    return figure


def plot_differences(
    comparisons: Mapping[str, Comparison], xlabel: str, title: str, runs: Sequence[Run] = ()
) -> Figure | None:
    """Paired differences with their 95% intervals. The colour follows the verdict.

    `runs` stands for the arms of any comparison that does not have its own, as `compare`'s do.
    With no comparison there is no figure.
    """
    if not comparisons:
        return None
    found = [fit_to_say(x, runs) for x in comparisons.values()]
    notes = [fill("; ".join(x.notes), 46).splitlines() for x in found]
    inches = 0.45 + 0.2 * max(0, *(len(lines) - 1 for lines in notes))  # for each row
    figure, (ax,) = panels(1, 9, 1.1 + inches * len(found))
    for row, comparison in enumerate(found):
        difference, verdict = comparison
        colour, marker = VERDICTS[FAILED if FAILED in comparison.notes else verdict]
        ax.plot([difference.low, difference.high], [row, row], color=colour)
        ax.plot(difference.mean, row, marker, color=colour)
        text = "\n".join([f"{difference} {verdict}".replace("-", "−"), *notes[row]])
        ax.text(1.01, row, text, va="center", transform=ax.get_yaxis_transform())
        label_figure(comparison.runs, comparison.split)
    ax.axvline(0, color="black", linewidth=0.8)
    ax.set_yticks(range(len(comparisons)), [fill(claim, 44) for claim in comparisons])
    ax.set(xlabel=xlabel, ylim=(len(comparisons) - 0.5, -0.5))
    heading(ax, title)
    return figure


def plot_gains(
    curves: Mapping[str, Mapping[float, Comparison]], xlabel: str, ylabel: str, title: str
) -> Figure:
    """For each named curve, paired differences and their 95% intervals against some condition."""
    figure, (ax,) = panels(1, 8, 3.4)
    ticks = sorted({x for points in curves.values() for x in points})
    apart = (ticks[-1] - ticks[0]) / 80  # so that the curves' intervals don't hide each other
    for k, (name, colour) in enumerate(palette(curves).items()):
        points = curves[name]
        mean, low, high = np.array([point.difference for point in points.values()]).T
        x = np.array(list(points)) + apart * (k - (len(curves) - 1) / 2)
        ax.plot(x, mean, marker="os^Dv"[k % 5], color=colour, label=name)
        ax.vlines(x, low, high, color=colour)
        for at, y, point in zip(x, high, points.values(), strict=True):
            if FAILED in point.notes:
                ax.text(at, y, "⚠", ha="center", va="bottom")
            label_figure(point.runs, point.split)
    ax.axhline(0, color="black", linewidth=0.8)
    ax.set(xlabel=xlabel, ylabel=ylabel)
    ax.set_xticks(ticks, [f"{x:,g}" for x in ticks])
    key = "mean and 95% interval"
    heading(ax, f"{title}\n{key}; {FAILED}" if ax.texts else f"{title}\n{key}")
    legend(ax)
    return figure


def plot_curves(runs: Sequence[Run]) -> Figure | None:
    """A line for each run: its training loss, and its score on the tuning split.

    If none of the runs was trained, there is no figure.
    """
    trained = [run for run in runs if len(run.curve)]
    if not trained:
        return None
    config, colour = trained[0].config, colours(trained)
    metric, split = HEADLINE[config.setting], config.splits[0]
    figure, (loss, score) = panels(2, 10, 3.4)
    lines, shortest = {}, min(run.config.updates for run in trained)
    for run in sorted(trained, key=lambda run: -run.config.seed):  # so that no colour covers all
        name, curve = run.experiment, run.curve
        style = "--" if run.config.updates >= 2 * shortest else "-"
        loss.plot(curve["update"], curve["loss"], style, color=colour[name], alpha=0.8)
        (lines[name],) = score.plot(
            curve["update"], curve[metric], style, color=colour[name], alpha=0.8
        )
    loss.set(xlabel="updates", ylabel="training loss per step")
    score.set(xlabel="updates", ylabel=f"{with_unit(metric)} on {split}", ylim=(0, None))
    score.legend(
        [lines[name] for name in labels(trained)],
        labels(trained).values(),
        frameon=False,
        bbox_to_anchor=(1, 1),
        loc="upper left",
    )
    heading_of_runs(score, trained, split, "a line for each run")
    return figure


def plot_sweep(
    runs: Sequence[Run], setting: str, split: str, xlabel: str = "", metrics: Sequence[str] = ()
) -> Figure:
    """Scores, by default the headline one, against a `Config` setting in which the runs differ."""
    summary, metrics = summarise(runs, split), metrics or [HEADLINE[runs[0].config.setting]]
    check_settings([setting])
    value = {
        run.experiment: (all_settings() | run.config.defaults | dict(run.config))[setting]
        for run in runs
    }
    if not all(type(x) in (int, float) for x in value.values()):
        value = {name: str(x) for name, x in value.items()}
    figure, axes = panels(len(metrics), WIDTH if len(metrics) < 3 else 10, 3.2)
    for ax, metric in zip(axes, metrics, strict=True):
        table = summary.xs(metric, level="metric").rename(value).sort_index()
        seeds = table["seeds"].explode()
        ax.plot(table["mean"], color=BLUE)
        ax.vlines(table.index, table["low"], table["high"], color=BLUE)
        ax.scatter(seeds.index, seeds, 16, "white", edgecolors="black", zorder=3)
        ax.set(xlabel=xlabel or setting, ylabel=with_unit(metric), xticks=table.index)
        ax.set_ylim(0, None)
    heading_of_runs(axes[0], runs, split, "line: mean, bar: 95% interval, dot: a seed")
    return figure


def plot_breakdown(
    runs: Sequence[Run], split: str, by: str, metric: str = "", partial: bool = False
) -> Figure:
    """`study.break_down`, with a row for each group of episodes and a dot for each experiment."""
    table, colour = break_down(runs, split, by, metric, partial), colours(runs)
    groups = table.index.unique(1)
    figure, (ax,) = panels(1, 8, 1.4 + len(groups) * (0.18 + 0.1 * len(colour)))
    for k, (name, text) in enumerate(labels(runs).items()):
        rows = table.loc[name]
        y = groups.get_indexer(rows.index) + 0.6 * ((k + 0.5) / len(colour) - 0.5)
        ax.hlines(y, rows.low, rows.high, color=colour[name])
        ax.plot(rows["mean"], y, "os^Dv"[k % 5], color=colour[name], label=text)
    metric = metric or HEADLINE[runs[0].config.setting]
    what = "percent of episodes" if by == "outcome" else with_unit(metric)
    ax.set_yticks(range(len(groups)), groups)
    ax.set(xlabel=what, ylabel=groups.name, ylim=(len(groups) - 0.5, -0.5))
    legend(ax)
    key = "mean and 95% interval"
    heading_of_runs(ax, runs, split, f"{key}; {SHARED}" if partial else key)
    return figure


def plot_lines(table: pd.DataFrame, ylabel: str, title: str) -> Figure:
    """A line for each column, against the index."""
    figure, (ax,) = panels(1, 7, 3)
    styles = ["-", "--", "-.", ":"] * len(table.columns)
    table.plot(
        ax=ax,
        color=palette(table.columns),
        style=styles[: len(table.columns)],
        ylabel=ylabel,
        title=title,
    )
    legend(ax)
    return figure
