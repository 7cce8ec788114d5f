"""Kinds of failure, and how street agents stop: oracles, stop probabilities and thresholds."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.artist import Artist
from matplotlib.figure import Figure

from vlnlib.analysis import cases, stopping
from vlnlib.analysis.provenance import with_cautions
from vlnlib.analysis.statistics import (
    episodes_by_experiment,
    estimate,
    experiments_of,
    has_lost_episodes,
)
from vlnlib.study import Run
from vlnlib.viz.text import captioned
from vlnlib.viz.theme import (
    GREEN,
    GREY,
    PINK,
    RED,
    SKY,
    WIDTH,
    colours,
    heading_of_runs,
    labels,
    legend,
    panels,
)


def outcome_table(runs: Sequence[Run], split: str, partial: bool = False) -> pd.DataFrame:
    """The percentage of episodes with each outcome, with 95% intervals."""
    table = _outcomes(runs, split, partial).map(str)
    return captioned(with_cautions(table, runs), runs, split, "Percent of episodes [95% interval]")


def plot_outcomes(runs: Sequence[Run], split: str, partial: bool = False) -> Figure:
    shares = _outcomes(runs, split, partial).map(lambda share: share.mean)
    palette = [GREEN, SKY, RED, *[PINK] * (shares.shape[1] - 4), GREY]
    figure, (ax,) = panels(1, 8, 1.3 + 0.35 * len(shares))
    shares.plot.barh(ax=ax, stacked=True, width=0.75, color=palette, legend=False)
    ax.set(xlabel="percent of episodes", xlim=(0, 100))
    heading_of_runs(ax, runs, split)
    ax.invert_yaxis()
    figure.legend(loc="outside lower center", ncols=5, frameon=False)
    return figure


def oracle_table(runs: Sequence[Run], split: str) -> pd.DataFrame:
    """Each experiment's TC with no help and with each oracle, and last a null agent's."""
    oracles = {"no oracle": None, "oracle direction": "direction", "oracle stop": "stop"}
    rows = {
        text: [str(estimate(stopping.with_oracle(runs, name, split, x))) for x in oracles.values()]
        for name, text in labels(runs).items()
    }
    table = with_cautions(pd.DataFrame.from_dict(rows, "index", columns=list(oracles)), runs)
    if len({run.config.dataset for run in runs}) == 1 and not has_lost_episodes(runs[0], split):
        null = [str(estimate(stopping.of_hop_counter(runs[0], split, x))) for x in oracles.values()]
        table.loc["null: only counts hops", list(oracles)] = null
    return captioned(table.fillna(""), runs, split, "TC in percent [95% interval]")


def plot_stop_probability(runs: Sequence[Run], split: str) -> Figure:
    """A line for each run: its mean p(STOP) near the goal, while the teacher steers it there."""
    figure, (ax,) = panels(1, WIDTH, 3.4)
    colour, label = colours(runs), labels(runs)
    lines: dict[str, Artist] = {}
    for run in runs:
        name, curve = run.experiment, run.stop_probability(split)
        (lines[label[name]],) = ax.plot(curve, ".-", color=colour[name], alpha=0.8)
    lines["counts as success"] = ax.axvspan(-1.5, 1.5, color="0.92", zorder=0)
    ax.set(
        xlabel="hops past the goal (negative: before it)",
        ylabel="mean probability of STOP",
        ylim=(0, 1),
    )
    heading_of_runs(ax, runs, split, "the teacher steers to the goal; a line for each run")
    ax.locator_params("x", integer=True)
    ax.legend(lines.values(), lines.keys(), frameon=False, loc="upper left")
    return figure


def plot_thresholds(runs: Sequence[Run], split: str) -> Figure:
    """TC against the stop threshold, with a band for its 95% interval."""
    figure, (ax,) = panels(1, WIDTH, 3.4)
    colour, label = colours(runs), labels(runs)
    for name in experiments_of(runs):
        scores = stopping.at_thresholds(runs, name, split)
        table = pd.DataFrame([estimate(x) for x in scores.values()], list(scores))
        ax.plot(table["mean"], ".-", color=colour[name], label=label[name])
        ax.fill_between(table.index, table.low, table.high, color=colour[name], alpha=0.12)
    ax.set(xlabel="stop threshold", ylabel="task completion (TC), %", xlim=(0, 1), ylim=(0, None))
    heading_of_runs(ax, runs, split, "line: mean, band: 95% interval")
    legend(ax)
    return figure


def _outcomes(runs: Sequence[Run], split: str, partial: bool) -> pd.DataFrame:
    episodes = episodes_by_experiment(runs, split, partial)
    kinds = cases.OUTCOMES[runs[0].config.setting]
    found = {
        text: cases.outcomes_by_seed(runs, name, split, episodes[name])
        for name, text in labels(runs).items()
    }
    rows = [[estimate(100.0 * (x == kind)) for kind in kinds] for x in found.values()]
    return pd.DataFrame(rows, list(found), kinds)
