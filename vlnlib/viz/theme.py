"""One colour-blind-safe look, in which a method keeps its colour."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import cycle
from textwrap import fill
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns
from IPython import get_ipython
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from vlnlib.analysis.learning import collapses
from vlnlib.analysis.provenance import describe
from vlnlib.analysis.statistics import FAILED, NO_VERDICT, experiments_of
from vlnlib.study import Run, label
from vlnlib.training.declarations import EXPERIMENTS
from vlnlib.viz.export import attach_files, label_figure

BLUE, ORANGE, GREEN, RED, PURPLE, BROWN, PINK, GREY, _, SKY = sns.color_palette(
    "colorblind"
).as_hex()
VERDICTS = {
    "holds": (BLUE, "o"),
    "inconclusive": (GREY, "s"),
    "reversed": (RED, "X"),
    NO_VERDICT: (GREY, "."),
    FAILED: (ORANGE, "v"),
}
WIDTH = 7.8  # inches: in a figure no wider than this, text is 20 pixels high on a slide
PALETTE = (BLUE, ORANGE, GREEN, RED, PURPLE, BROWN, PINK, SKY)
# Our shades of some colours. An experiment may also be declared with any of matplotlib's.
COLOURS = dict(
    blue=BLUE, orange=ORANGE, green=GREEN, red=RED, purple=PURPLE, brown=BROWN, pink=PINK, sky=SKY,
    grey="#777777", black="#222222",
)  # fmt: skip


def use_theme() -> None:
    settings = {
        "figure.dpi": 90,
        "figure.constrained_layout.use": True,
        "text.parse_math": False,  # a $ in an instruction is a dollar
        "axes.spines.top": False,
        "axes.spines.right": False,
    }
    sns.set_theme("notebook", "ticks", "colorblind", font_scale=0.85, rc=settings)
    pd.set_option("display.float_format", "{:z.2f}".format, "display.max_colwidth", 100)
    pd.set_option("display.html.use_mathjax", False)
    attach_files()


def colours(runs: Sequence[Run]) -> dict[str, str]:
    """By experiment, its declared colour. If it has none, or that is taken, one that is left."""
    own: dict[str, str] = {}
    for run in runs:
        name = EXPERIMENTS[run.name].colour if run.name in EXPERIMENTS else ""
        colour = COLOURS.get(name, name)
        if colour and colour not in own.values():
            own[run.experiment] = colour
    spare = cycle(sorted(PALETTE, key=lambda colour: colour in own.values()))
    return {name: own.get(name) or next(spare) for name in experiments_of(runs)}


def palette(names: Iterable[str]) -> dict[str, str]:
    """Colours for things that are not experiments."""
    return dict(zip(names, cycle(PALETTE)))


def labels(runs: Sequence[Run]) -> dict[str, str]:
    """By experiment, what to call it. Experiments with the same label also show their names."""
    found = {name: label(name) for name in experiments_of(runs)}
    count = Counter(found.values())
    return {name: text if count[text] == 1 else f"{text} ({name})" for name, text in found.items()}


class Plot(Figure):
    """A figure that a notebook shows once, even if it is the value of the cell that drew it."""

    def _ipython_display_(self) -> None:
        # Pyplot shows its open figures when the cell ends, so until then there is nothing to do.
        # A kernel's display hook has a message only while it is showing a cell's value.
        shell = get_ipython()
        is_value = shell and getattr(shell.displayhook, "msg", None)
        if not (is_value and plt.isinteractive() and plt.get_fignums() and plt.gcf() is self):
            raise NotImplementedError  # which tells IPython to show it as it does any figure


def panels(count: int, width: float, height: float, **options: Any) -> tuple[Figure, list[Axes]]:
    """A new figure, and a row of axes in it."""
    plt.rcParams["text.parse_math"] = False  # a $ in a user's label or instruction is a dollar
    figure = plt.figure(figsize=(width, height), layout="constrained", FigureClass=Plot)
    return figure, list(figure.subplots(1, count, squeeze=False, **options)[0])


def heading(ax: Axes, text: str) -> None:
    """The title of the whole figure, on more lines if it needs them."""
    # Matplotlib's own wrapping reads the text between two $ as mathematics, and may fail on it.
    width = int(ax.figure.bbox.width / ax.figure.dpi * 12)
    ax.figure.suptitle("\n".join(fill(line, width) for line in text.splitlines()), size="medium")


def heading_of_runs(ax: Axes, runs: Sequence[Run], split: str, key: str = "") -> None:
    """A `heading` that says which runs the figure shows. The `key` says what its marks mean."""
    lines = [describe(runs, split), key]
    if collapses(runs):
        lines.append(f"⚠ Did not learn: {collapses(runs)}")
    heading(ax, "\n".join(filter(None, lines)))
    label_figure(runs, split, ax.figure.figure)


def legend(ax: Axes) -> None:
    """Of the labelled lines, beside the axes. Matplotlib alone would drop a label such as _mine."""
    lines = [line for line in ax.lines if not str(line.get_label()).startswith("_child")]
    names = [str(line.get_label()) for line in lines]
    ax.legend(lines, names, frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
