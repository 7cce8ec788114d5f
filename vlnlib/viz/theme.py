"""One colour-blind-safe look, in which a method keeps its colour."""

import re
from collections.abc import Iterable
from itertools import cycle
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes

from vlnlib.study.experiments import LONG
from vlnlib.viz.export import attach_files

BLUE, ORANGE, GREEN, RED, PURPLE, BROWN, PINK, GREY, _, SKY = sns.color_palette(
    "colorblind"
).as_hex()
VERDICTS = {"holds": (BLUE, "o"), "inconclusive": (GREY, "s"), "reversed": (RED, "X")}
COLOURS = {
    "Random": "#777777",
    "Teacher (oracle)": "#222222",
    "GA": RED,
    "GA + L2STOP": PURPLE,
    "RCONCAT": SKY,
    "RCONCAT + L2STOP": GREEN,
    "ARC": ORANGE,
    "ARC + L2STOP": BLUE,
    "one branch": SKY,
    "no key points": BROWN,
    "no weighting": GREEN,
    "shared encoder": SKY,
    "shared decoder": PURPLE,
    "separate": RED,
    "blind": GREY,
    "no instruction": RED,
    "Follower": BROWN,
    "Follower, three instructions": PINK,
    "PRESS, three instructions": SKY,
    "LSTM, teacher forcing": BROWN,
    "LSTM, student forcing": PINK,
    "LSTM, stochastic sampling": ORANGE,
    "GPT, teacher forcing": SKY,
    "GPT, student forcing": GREY,
    "GPT, stochastic sampling": BLUE,
    "GPT, frozen throughout": BLUE,
    "GPT, two stages": ORANGE,
    "GPT, fine-tuned from the start": PURPLE,
    "falling ε": ORANGE,
    "BERT, teacher forcing": PURPLE,
    "BERT, student forcing": RED,
    "BERT, stochastic sampling": GREEN,
    "stacked LSTMs": SKY,
    "+ words in view": PURPLE,
    "+ exit angles": GREEN,
    "Scout on streets": RED,
    "candidate network": SKY,
    "+ odometry": PURPLE,
    "Scout in rooms": RED,
}


def use_theme() -> None:
    settings = {
        "figure.dpi": 90,
        "figure.constrained_layout.use": True,
        "text.parse_math": False,  # a $ in an instruction is a dollar
        "axes.spines.top": False,
        "axes.spines.right": False,
    }
    sns.set_theme("notebook", "ticks", "colorblind", font_scale=0.85, rc=settings)
    pd.set_option("display.float_format", "{:.2f}".format, "display.max_colwidth", 100)
    attach_files()


def colours(names: Iterable[str]) -> dict[str, str]:
    """A method's own colour, however long it was trained. Other names get those left over."""
    method = {name: re.split(r" \[|\n|: ", str(name))[0].removesuffix(LONG) for name in names}
    own = {name: COLOURS.get(method[name]) for name in method}
    palette = [BLUE, ORANGE, GREEN, RED, PURPLE, BROWN, PINK, SKY]
    spare = cycle(sorted(palette, key=lambda colour: colour in own.values()))
    return {name: colour or next(spare) for name, colour in own.items()}


def panels(count: int, width: float, height: float, **options: Any) -> list[Axes]:
    """A row of axes in a new figure."""
    return list(plt.subplots(1, count, figsize=(width, height), squeeze=False, **options)[1][0])
