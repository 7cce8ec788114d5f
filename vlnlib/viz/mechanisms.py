"""PRESS's two explanations, drawn: new language, and recovering from a mistake."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from vlnlib.analysis import detours, ngrams
from vlnlib.analysis.statistics import Comparison, check_some, estimate, experiments_of, pick
from vlnlib.study import Run
from vlnlib.viz.theme import WIDTH, colours, heading_of_runs, labels, legend, palette, panels

QUARTERS = ("most familiar", "second", "third", "least familiar")


def plot_novelty(runs: Sequence[Run], split: str, n: int) -> Figure:
    """SR in four equal groups of instructions, by how many of their n-grams are new."""
    check_some(runs)
    groups = {name: ngrams.by_novelty(runs, name, split, n, 4) for name in experiments_of(runs)}
    figure, (ax,) = panels(1, 8, 3.4)
    _draw(ax, runs, {name: [scores for _, scores in found] for name, found in groups.items()})
    quarters = zip(QUARTERS, groups[runs[0].experiment], strict=True)
    ax.set_xticks(range(4), [f"{name}\n{new:.0f}% new" for name, (new, _) in quarters])
    ax.set_xlabel(f"quarters of the instructions, by their share of {n}-grams that train lacks")
    ax.set_ylabel("SR (%)")
    heading_of_runs(ax, runs, split, "mean and 95% interval")
    legend(ax)
    return figure


def plot_recovery(runs: Sequence[Run]) -> Figure:
    """SR after a forced wrong step, beside SR after the right one in the same episodes."""
    check_some(runs)
    figure, axes = panels(2, WIDTH, 3.4, sharey=True)
    for ax, kind in zip(axes, ("wrong", "right"), strict=True):
        found = {name: detours.after_step(runs, name, kind) for name in experiments_of(runs)}
        _draw(ax, runs, {name: list(steps.values()) for name, steps in found.items()})
        steps = found[runs[0].experiment]
        ax.set_xticks(range(len(steps)), [f"{k}\n({len(x)})" for k, x in steps.items()])
        ax.set(title=f"step k is forced the {kind} way", xlabel="k (and how many routes)")
    axes[0].set(ylabel="SR (%)", ylim=(0, 100))
    axes[0].legend(frameon=False, loc="upper left")
    heading_of_runs(axes[0], runs, runs[0].config.splits[1], "mean and 95% interval")
    return figure


def plot_trade(gains: Mapping[str, Sequence[Comparison]]) -> Figure:
    """Success gained against distance paid. Each idea has its differences in SR and in TL."""
    figure, (ax,) = panels(1, 8, 3.4)
    for k, (name, colour) in enumerate(palette(gains).items()):
        success, metres = (found.difference for found in gains[name])
        ax.plot(metres.mean, success.mean, "os^Dv"[k % 5], color=colour, label=name)
        ax.vlines(metres.mean, success.low, success.high, color=colour)
        ax.hlines(success.mean, metres.low, metres.high, color=colour)
    ax.axhline(0, color="black", linewidth=0.8)
    ax.axvline(0, color="black", linewidth=0.8)
    ax.set(xlabel="metres added to a walk", ylabel="points of SR gained")
    pairs = list(gains.values())
    arms = [run for success, _ in pairs for run in success.runs]
    runs = pick(arms, *experiments_of(arms))  # a baseline that several ideas share counts once
    heading_of_runs(ax, runs, pairs[0][0].split, "means and 95% intervals")
    legend(ax)
    return figure


def _draw(ax: Axes, runs: Sequence[Run], lines: Mapping[str, Sequence[pd.DataFrame]]) -> None:
    """For each experiment, a line through its groups' means at 0, 1, 2..., set slightly apart."""
    colour, label = colours(runs), labels(runs)
    for k, (name, groups) in enumerate(lines.items()):
        mean, low, high = np.array([estimate(scores) for scores in groups]).T
        x = np.arange(len(groups)) + 0.05 * (k - (len(lines) - 1) / 2)
        ax.plot(x, mean, marker="os^Dv"[k % 5], color=colour[name], label=label[name])
        ax.vlines(x, low, high, color=colour[name])
