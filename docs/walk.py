"""Draws the picture at the top of the README. Run it from a checkout: python docs/walk.py"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from vlnlib import viz
from vlnlib.datasets import load_dataset
from vlnlib.datasets.types import bearing
from vlnlib.viz.first_person import draw_view

town = load_dataset("town")
episode = town.episodes("dev")[3]
route = list(episode.route)
headings = [episode.heading, *bearing(np.diff(town.graph.position[route], axis=0))]
moments = {0: "1. Go forward", 1: "2. The corner: turn left", 3: "3. Not yet", 4: "4. STOP"}

viz.use_theme()
figure, axes = plt.subplots(2, 2, figsize=(11, 3.9), dpi=100)
figure.suptitle(f"“{episode.instruction}”", size=20)
for ax, (step, text) in zip(axes.flat, moments.items(), strict=True):
    draw_view(ax, town, route[step], headings[step], mark_exits=False)
    ax.set_title(text, size=15)
    ax.set_xticks([])
    plt.setp(ax.texts, size=13)  # large enough for the slides, which show this picture too
figure.savefig(Path(__file__).with_suffix(".png"))
