"""Scores, differences and learning curves. Intervals come from `vlnlib.study.statistics`."""

from collections.abc import Mapping, Sequence

import pandas as pd

from vlnlib.metrics import HEADLINE
from vlnlib.study import Run, summarise
from vlnlib.study.experiments import label
from vlnlib.study.statistics import Comparison
from vlnlib.viz.text import describe
from vlnlib.viz.theme import BLUE, GREY, colours, panels


def plot_scores(runs: Sequence[Run], split: str, metrics: Sequence[str]) -> None:
    """A bar for the mean, a line for its 95% interval, and a dot for each seed."""
    summary = summarise(runs, split).rename(index=label, level="experiment")
    axes = panels(len(metrics), 9, 1.1 + 0.4 * len(summary.index.unique(0)), sharey=True)
    for ax, metric in zip(axes, metrics, strict=True):
        table = summary.xs(metric, level="metric")
        ax.barh(
            table.index, table["mean"], 0.7, color=list(colours(table.index).values()), alpha=0.6
        )
        ax.hlines(table.index, table["low"], table["high"], color="black")
        seeds = table["seeds"].explode()
        ax.scatter(seeds, seeds.index, 16, "white", edgecolors="black", zorder=3)
        ax.set_xlabel(metric)
    axes[0].invert_yaxis()
    axes[0].figure.suptitle(f"{describe(runs, split)}\nbar: mean, line: 95% interval, dot: a seed")


def plot_differences(comparisons: Mapping[str, Comparison], xlabel: str, title: str) -> None:
    """Paired differences with their 95% intervals. One that crosses zero is grey."""
    (ax,) = panels(1, 8, 1.1 + 0.4 * len(comparisons))
    for row, (difference, verdict) in enumerate(comparisons.values()):
        colour = GREY if verdict == "inconclusive" else BLUE
        ax.plot([difference.low, difference.high], [row, row], color=colour)
        ax.plot(difference.mean, row, "o", color=colour)
        ax.text(
            1.01, row, f"{difference} {verdict}", va="center", transform=ax.get_yaxis_transform()
        )
    ax.axvline(0, color="black", linewidth=0.8)
    ax.set_yticks(range(len(comparisons)), list(comparisons))
    ax.set(xlabel=xlabel, ylim=(len(comparisons) - 0.5, -0.5))
    ax.figure.suptitle(title)


def plot_curves(runs: Sequence[Run]) -> None:
    """A line for each run: its training loss, and its score on the tuning split."""
    trained = [run for run in runs if run.config.learns]
    if not trained:
        return
    config, colour = trained[0].config, colours(label(run.experiment) for run in trained)
    metric, split = HEADLINE[config.setting], config.splits[0]
    loss, score = panels(2, 9, 3.2)
    lines = {}
    for run in trained:
        name, curve = label(run.experiment), run.curve
        loss.plot(curve["update"], curve["loss"], color=colour[name], alpha=0.8)
        (lines[name],) = score.plot(curve["update"], curve[metric], color=colour[name], alpha=0.8)
    loss.set(xlabel="updates", ylabel="training loss per step", ylim=(0, None))
    score.set(xlabel="updates", ylabel=f"{metric} on {split}", ylim=(0, None))
    score.legend(lines.values(), lines.keys(), frameon=False)
    score.figure.suptitle(f"{describe(trained, split)}; a line for each run")


def plot_lines(table: pd.DataFrame, ylabel: str, title: str) -> None:
    """A line for each column, against the index."""
    (ax,) = panels(1, 7, 3)
    styles = ["-", "--", "-.", ":"] * len(table.columns)
    table.plot(
        ax=ax,
        color=colours(table.columns),
        style=styles[: len(table.columns)],
        ylabel=ylabel,
        title=title,
    )
    ax.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
