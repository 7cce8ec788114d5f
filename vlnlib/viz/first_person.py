"""What a person would see from a pose: the user's photograph if there is one, or else a drawing."""

from functools import lru_cache
from textwrap import fill

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke
from PIL import Image

from vlnlib import scenes, sight
from vlnlib.datasets import Dataset, Episode, street_directions
from vlnlib.datasets.catalogue import DATASETS
from vlnlib.datasets.types import bearing
from vlnlib.errors import VLNError
from vlnlib.scenes.tracer import Pixels
from vlnlib.vision import photograph, unroll
from vlnlib.vision.photographs import photographs_of
from vlnlib.viz.export import may_quote
from vlnlib.viz.theme import Plot

WIDTH = 1800  # pixels all round: about twice what is shown, which smooths the edges
# Degrees: left, right, bottom and top. Rooms are shown all round, and no doorway is cut in two.
WINDOWS = {"streets": (-135, 135, -26, 42), "rooms": (-135, 225, -46, 40)}
SIDES = {-90: "left", 0: "ahead", 90: "right", 180: "behind"}
DRAWN = "drawn from the map, with made-up buildings"
CREDIT = "; places © OpenStreetMap contributors"
MOST_PICTURES = 8
EDGED = [withStroke(linewidth=2.5, foreground="black")]


def has_view(dataset: Dataset) -> bool:
    return scenes.can_draw(dataset) or bool(photographs_of(dataset))


def credit(dataset: Dataset) -> str:
    """What a picture that shows the fetched street maps' places has to add to its label."""
    fetched = dataset.name in DATASETS and DATASETS[dataset.name].needs
    return CREDIT if fetched and dataset.setting == "streets" else ""


def exit_angles(dataset: Dataset, node: int, heading: float) -> list[float]:
    """Where each exit lies in the picture, in degrees to the right of the heading."""
    directions = street_directions if dataset.setting == "streets" else sight.ways
    left = WINDOWS[dataset.setting][0]
    return [(way - heading - left) % 360 + left for way in directions(dataset.graph, node)]


def plot_walk(dataset: Dataset, episode: Episode, show_text: bool = True) -> Figure:
    """The view along an episode's route, with an arrow for the way that it goes on.

    A long route gets pictures of its start, its goal and its sharpest turns alone.
    """
    if not has_view(dataset):
        raise VLNError(f"{dataset.name} cannot be drawn, and there are no photographs of it")
    route = list(episode.route)
    onward = bearing(np.diff(dataset.graph.position[route], axis=0))
    headings = np.r_[episode.heading, onward]
    turns = (np.diff(headings) + 180) % 360 - 180
    telling = np.r_[np.inf, abs(turns[1:]) + 30 * (dataset.graph.degree[route[1:-1]] > 2), np.inf]
    steps = np.sort(np.argsort(-telling[: len(route)], kind="stable")[:MOST_PICTURES]).tolist()
    title = f"{dataset.name}, episode {episode.id}"
    if show_text and may_quote(dataset):
        title = f"“{episode.instruction}”"
    title = fill(title, 100, max_lines=12)
    above = 0.3 + 0.2 * title.count("\n")  # inches
    height = above + 2.6 * len(steps)
    edges = dict(left=0.04, right=0.99, bottom=0.3 / height, top=1 - above / height, hspace=0.14)
    figure = plt.figure(figsize=(9.8, height), layout="none", FigureClass=Plot)
    axes = figure.subplots(len(steps), squeeze=False, gridspec_kw=edges)
    axes[0, 0].set_title(title, size="large", parse_math=False)
    for ax, k in zip(axes[:, 0], steps, strict=True):
        draw_view(ax, dataset, route[k], headings[k], mark_exits=False)
        last = k == len(route) - 1
        ax.set_ylabel(f"{k} move{'s' * (k > 1)} on{': the goal' * last}" if k else "the start")
        if not last:
            left, right, bottom, _ = WINDOWS[dataset.setting]
            x = min((turns[k] - left) % 360 + left, right - 6)
            mark = "↶" if x == right - 6 else "⬆"  # it turns round, out of the picture
            ax.text(x, bottom + 2, mark, size=26, color="#ffd21f", ha="center", path_effects=EDGED)
    return figure


def draw_view(
    ax: Axes, dataset: Dataset, node: int, heading: float, mark_exits: bool = True
) -> None:
    """The view, with a label that says what kind of picture it is. Rooms' exits get numbers."""
    left, right, bottom, top = WINDOWS[dataset.setting]
    if not (found := all_round(dataset, node)):
        ax.text(0.5, 0.5, "There is no photograph of this spot." * has_view(dataset), ha="center")
        return ax.set_axis_off()
    (pixels, label), scale = found, WIDTH / 360
    columns = round((heading + left + 180) * scale) + np.arange(round((right - left) * scale))
    picture = Image.fromarray(pixels.take(columns, 1, mode="wrap"))
    # Pillow shrinks it much faster than Matplotlib.
    ratio = min(ax.bbox.width / picture.width, ax.bbox.height / picture.height)
    size = round(picture.width * ratio), round(picture.height * ratio)
    ax.imshow(picture.resize(size, Image.Resampling.HAMMING), extent=(left, right, bottom, top))
    sides = {angle: name for angle, name in SIDES.items() if angle < right}
    ax.set_xticks(list(sides), list(sides.values()))
    ax.set_yticks([])
    ax.spines[:].set_visible(False)
    plate = dict(facecolor="white", alpha=0.8, linewidth=0, pad=1.5)
    ax.text(right - 1, top - 1.5, label, size=7, ha="right", va="top", bbox=plate)
    for k, x in enumerate(exit_angles(dataset, node, heading), 1):
        if mark_exits and x < right:
            mark = str(k) if dataset.setting == "rooms" else "↑"
            disc = dict(boxstyle="circle", fc="white")
            ax.text(x, bottom + 5, mark, size=9, ha="center", va="center", bbox=disc)


@lru_cache(64)  # at most 150 MB
def all_round(dataset: Dataset, node: int) -> tuple[Pixels, str] | None:
    """The rows that are shown of a node's panorama, with north in the middle, and their label."""
    _, _, bottom, top = WINDOWS[dataset.setting]
    rows = slice((90 - top) * WIDTH // 360, (90 - bottom) * WIDTH // 360)
    if real := photograph(dataset, node):
        return unroll(real, size=(WIDTH // 2, WIDTH))[rows].copy(), "a photograph"
    if not scenes.can_draw(dataset):
        return None
    label = "a generated world" if scenes.is_made_up(dataset) else DRAWN + credit(dataset)
    return scenes.draw(dataset, node, WIDTH, max(top, -bottom))[rows].copy(), label
