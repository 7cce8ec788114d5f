"""The study at a glance: every claim's effect."""

from textwrap import fill

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from vlnlib.analysis import claims
from vlnlib.analysis.statistics import FAILED
from vlnlib.files import shipped
from vlnlib.metrics import HEADLINE
from vlnlib.outputs import plain
from vlnlib.viz.text import say, say_table
from vlnlib.viz.theme import VERDICTS, panels


def show_findings(findings: pd.DataFrame, profile: str) -> None:
    """A table of `claims.findings`. The papers' effects don't stand beside generated worlds'."""
    table = claims.as_text(findings).assign(notebook=findings.notebook)
    table = table.assign(claim=findings.paper + ": " + findings.claim).set_index("claim")
    if profile == "quick":
        table = table.drop(columns=["the paper's effect", "size"])
        findings = findings.assign(protocol="")
    files = {n: next(shipped("notebooks").glob(f"{n:02}_*")).name for n in set(table.notebook)}
    say_table(table, {"sign": "**{}**".format, "notebook": lambda n: f"[{n}]({files[int(n)]})"})
    for note in claims.footnotes(findings):
        say(plain(note))


def plot_findings(findings: pd.DataFrame, profile: str) -> Figure:
    """A forest plot: our effects with their intervals, and the papers' as hollow diamonds."""
    findings = findings.reset_index(drop=True)
    figure, (ax,) = panels(1, 9, 1.6 + 0.28 * len(findings))
    y = np.arange(len(findings)) + 1.4 * (findings.paper != findings.paper[0]).to_numpy()
    kinds = findings.verdict.mask(findings.caution != "", FAILED)
    for verdict, (colour, marker) in VERDICTS.items():
        if not (rows := (kinds == verdict).to_numpy()).any():
            continue
        mean, low, high = np.array(findings.ours[rows].tolist()).T
        ax.hlines(y[rows], low, high, color=colour)
        ax.plot(mean, y[rows], marker, color=colour, label=verdict)
    if profile != "quick":
        ax.plot(
            findings.published, y, "kD", fillstyle="none", markersize=5, label="the paper's effect"
        )
    for row, paper in findings.paper.drop_duplicates().items():
        where = ax.get_yaxis_transform()
        ax.text(-0.015, y[row] - 0.8, paper, transform=where, ha="right", weight="bold")
    ax.axvline(0, color="black", linewidth=0.8)
    usual = findings.score.isin(list(HEADLINE.values()))
    texts = findings.claim + (" (" + findings.score + ")").mask(usual, "")
    ax.set_yticks(y, [fill(text, 64) for text in texts], linespacing=0.95)
    ax.set(xlabel="difference in points: TC for L2STOP, SPL for PRESS", ylim=(y[-1] + 1, -1.6))
    ax.grid(axis="y", color="0.93")
    ax.set_title(f"{profile} profile; lines are 95% intervals")
    figure.legend(loc="outside lower center", ncols=5, frameon=False)
    return figure
