"""Graphs, routes and paths, seen from above."""

import re
from collections.abc import Mapping, Sequence
from itertools import cycle
from textwrap import fill
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.markers import MarkerStyle
from matplotlib.patches import Circle
from matplotlib.path import Path
from matplotlib.ticker import MaxNLocator

from vlnlib.datasets import Dataset, Episode
from vlnlib.datasets.catalogue import is_generated
from vlnlib.datasets.types import Floats
from vlnlib.datasets.words import split_words
from vlnlib.envs.street_views import SIGHT
from vlnlib.errors import VLNError
from vlnlib.metrics import ROOM_THRESHOLD, metres
from vlnlib.viz.first_person import credit
from vlnlib.viz.landmarks import Labels, Landmark, room_landmarks, street_landmarks
from vlnlib.viz.theme import PALETTE, WIDTH, heading, palette, panels

MARGIN = {"streets": 35.0, "rooms": 4.0}  # metres of map around a route
CLOSE = 36.0  # metres of map each way in a close-up: between three and four hops


def plot_world(dataset: Dataset, splits: Sequence[str]) -> Figure:
    """Where the splits' routes lie: the whole street map, or the first building of each split."""
    (x, y, _), colour = dataset.graph.position.T, palette(splits)
    streets = dataset.setting == "streets"
    figure, axes = panels(1, 7, 5) if streets else panels(len(splits), 9, 3.6)
    for ax, split in zip(cycle(axes), splits):
        episodes = dataset.episodes(split)
        shown = surroundings(dataset, episodes[0])
        nodes = [n for n in {n for episode in episodes for n in episode.route} if shown[n]]
        _draw_graph(ax, dataset, shown)
        size = 12 if shown.sum() < 2000 else 0.8
        ax.scatter(x[nodes], y[nodes], s=size, c=colour[split], linewidths=0, label=split, zorder=3)
        if streets:
            ax.legend(
                title="on a route of",
                frameon=False,
                markerscale=(30 / size) ** 0.5,
                loc="upper left",
                bbox_to_anchor=(1, 1),
            )
        else:
            ax.set_title(f"a building of {split}")
    figure.suptitle(dataset.name)
    return figure


def plot_paths(
    dataset: Dataset,
    episode: Episode,
    paths: Mapping[str, Sequence[Any]] | None = None,
    colours: Sequence[str] = PALETTE,
) -> Figure:
    """An episode's route, and a panel for each named path, with where it stopped.

    A path lists its nodes by their numbers, or by their ids as text.
    """
    paths = {name: _numbers(dataset, path) for name, path in (paths or {"": []}).items()}
    size = {1: (5.2, 4.6), 2: (8.4, 4.6), 3: (WIDTH, 3.7)}.get(len(paths), (10, 4.0))
    figure, axes = panels(len(paths), *size, sharey=True)
    figure.set_layout_engine("compressed")  # or square panels may push their titles too high
    draw_paths(axes, dataset, episode, paths, colours)
    for ax in axes:
        ax.label_outer()
    columns = min(7, 1 + 2 * len(paths))
    legend = axes[0].get_legend_handles_labels()
    close: dict[str, Any] = dict(columnspacing=1, handletextpad=0.4, frameon=False)
    figure.legend(*legend, loc="outside lower center", ncols=columns, **close)
    heading(axes[0], f"{dataset.name}, episode {episode.id}{credit(dataset)}")
    return figure


def is_large(dataset: Dataset) -> bool:
    """Whether a hop is too small to see on a map of a whole route, as on real streets."""
    real = dataset.setting == "streets" and not is_generated(dataset.name)
    return real and len(dataset.graph) > 100


def draw_paths(
    axes: Sequence[Axes],
    dataset: Dataset,
    episode: Episode,
    paths: Mapping[str, Sequence[int]],
    colours: Sequence[str] = PALETTE,
    also: Sequence[int] = (),
) -> None:
    """One path on each of the axes. All show the same square, which holds the nodes `also` too."""
    xy = dataset.graph.position[:, :2]
    nodes = [*episode.route, *also, *(node for path in paths.values() for node in path)]
    centre = (xy[nodes].min(0) + xy[nodes].max(0)) / 2
    reach = np.ptp(xy[nodes], axis=0).max() / 2 + MARGIN[dataset.setting]
    for ax, (name, path), colour in zip(axes, paths.items(), cycle(colours)):
        _draw_square(ax, dataset, episode, path, colour, centre, reach, nodes)
        lines = re.sub(", ?", ", ", name).replace(" [", "\n[").split("\n")
        ax.set_title("\n".join(fill(line, 32) for line in lines), y=1)  # changes can be many
        if is_large(dataset) and len(episode.route) > 1:
            inset, goal = _inset(ax, xy[nodes]), xy[episode.route[-1]]
            _draw_square(inset, dataset, episode, path, colour, goal, CLOSE, nodes)
            _frame(inset, "goal, enlarged")
        ends = [episode.route[0], episode.route[-1], *path[-1:]]
        marks = xy[[*episode.route, *path] if dataset.setting == "rooms" else ends]
        _draw_landmarks(ax, dataset, landmarks_along(dataset, episode, [*path, *also]), marks)


def draw_close_up(
    ax: Axes, dataset: Dataset, episode: Episode, path: Sequence[int], colour: str, node: int
) -> None:
    """The streets round one node, with the names of the places there."""
    xy = dataset.graph.position[:, :2]
    _draw_square(ax, dataset, episode, path, colour, xy[node], CLOSE, [node])
    marks = xy[[node, episode.route[-1]]]
    _draw_landmarks(ax, dataset, street_landmarks(dataset, [node], CLOSE), marks)
    _frame(ax, "round the agent")


def draw_pose(ax: Axes, dataset: Dataset, node: int, heading: float) -> None:
    """An arrowhead where an agent stands. In rooms its exits get their numbers."""
    graph, xy = dataset.graph, dataset.graph.position[:, :2]
    arrow = Path([(0, 1), (0.7, -0.8), (0, -0.35), (-0.7, -0.8), (0, 1)], closed=True)
    marker = MarkerStyle(arrow).rotated(deg=-heading)
    ax.plot(*xy[node], marker=marker, ls="", ms=14, mfc="white", mec="k", zorder=8, label="agent")
    if dataset.setting == "rooms":
        ways = graph.neighbours[node, : graph.degree[node]]
        for k, way in enumerate(ways, 1):
            disc = dict(boxstyle="circle,pad=0.15", fc="white", ec="0.4", linewidth=0.6)
            style: dict[str, Any] = dict(size=7.5, ha="center", va="center", clip_on=True)
            ax.text(xy[way, 0], xy[way, 1], str(k), bbox=disc, zorder=7.5, **style)


def draw_scale(ax: Axes) -> None:
    """A bar of a round length in place of the axes' ticks."""
    width = np.ptp(ax.get_xlim())
    length = MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(0, width)[1]
    ax.set(xticks=[], yticks=[], xlabel="", ylabel="")
    ax.spines[:].set(visible=True, color="0.8", linewidth=0.8)
    ax.plot([0, length / width], [-0.035] * 2, "k", transform=ax.transAxes, clip_on=False)
    ax.text(length / width, -0.035, f" {length:g} m", size=8, va="center", transform=ax.transAxes)


def draw_legend(ax: Axes, height: float = 0.0) -> None:
    """One line that explains the marks on these axes, at this share of the figure's height."""
    options: dict[str, Any] = dict(fontsize=8, columnspacing=1.2, handletextpad=0.5, frameon=False)
    handles, names = ax.get_legend_handles_labels()
    ax.figure.legend(
        handles, names, loc="lower center", bbox_to_anchor=(0.5, height), ncols=9, **options
    )


def _numbers(dataset: Dataset, path: Sequence[Any]) -> list[int]:
    nodes = [dataset.graph.index.get(x, -1) if isinstance(x, str) else int(x) for x in path]
    for given, node in zip(path, nodes, strict=True):
        if not 0 <= node < len(dataset.graph):
            raise VLNError(f"{given!r} is not a node of {dataset.name}")
    return nodes


def _draw_square(
    ax: Axes,
    dataset: Dataset,
    episode: Episode,
    path: Sequence[int],
    colour: str,
    centre: Floats,
    reach: float,
    nodes: list[int],
) -> None:
    """The map within `reach` metres of `centre`, on the floors of `nodes`, with route and path."""
    xy, height = dataset.graph.position[:, :2], dataset.graph.position[:, 2]
    shown = surroundings(dataset, episode) & (abs(xy - centre) < 1.5 * reach).all(1)
    shown &= (height > height[nodes].min() - 1) & (height < height[nodes].max() + 1)
    _draw_graph(ax, dataset, shown)
    ax.plot(*xy[shown].T, ".", color="0.75", markersize=3, zorder=1)
    _draw_route(ax, dataset, list(episode.route), ringed=reach <= CLOSE or not is_large(dataset))
    if path := list(path):
        ax.plot(*xy[path].T, color=colour, linewidth=2, zorder=5, label="path")
        ax.plot(*xy[path[-1]], "X", color=colour, ms=9, mec="white", zorder=6, label="end of path")
    ax.set(xlim=centre[0] + [-reach, reach], ylim=centre[1] + [-reach, reach])


def _inset(ax: Axes, points: Floats) -> Axes:
    """Small axes in the corner that lies furthest from these points [points, 2]."""
    drawn, size = ax.transLimits.transform(points), 0.38  # from 0 to 1 across the panel
    corners = np.array([(0, 0), (0, 1), (1, 0), (1, 1)]) * (1 - size)
    left, bottom = max(corners, key=lambda c: abs(drawn - c - size / 2).max(1).min())
    return ax.inset_axes((left, bottom, size, size), zorder=9)


def _frame(ax: Axes, text: str) -> None:
    ax.set(xticks=[], yticks=[], xlabel="", ylabel="")
    plate = dict(facecolor="white", linewidth=0, pad=1)
    ax.text(0.04, 0.03, text, size=7, transform=ax.transAxes, zorder=9, bbox=plate)
    ax.spines[:].set(visible=True, color="0.5", linewidth=0.8)


def landmarks_along(dataset: Dataset, episode: Episode, walked: list[int]) -> list[Landmark]:
    """Those by the route, from its goal back, and then those by the nodes walked.

    A real map has too many to name, so it gets only those that the instruction names.
    """
    nodes = dict.fromkeys([*episode.route[::-1], *walked])
    if dataset.setting == "rooms":
        return room_landmarks(dataset, nodes)
    if not is_large(dataset):
        return street_landmarks(dataset, nodes, 7)
    said = f" {' '.join(split_words(episode.instruction))} "
    near = street_landmarks(dataset, episode.route[::-1], SIGHT)
    return [(name, at) for name, at in near if f" {' '.join(split_words(name))} " in said]


def _draw_landmarks(ax: Axes, dataset: Dataset, landmarks: list[Landmark], marks: Floats) -> None:
    if dataset.setting == "streets" and dataset.places():  # in rooms they lie on the nodes
        points = np.reshape([point for _, point in landmarks], (-1, 2))
        ax.plot(*points.T, "D", color="0.35", ms=3, zorder=4, label="landmark")
    Labels(ax, landmarks, marks)


def _draw_route(ax: Axes, dataset: Dataset, route: list[int], ringed: bool) -> None:
    """Success goes by walking distance, so a node inside the radius may still not count."""
    xy = dataset.graph.position[:, :2]
    ax.plot(*xy[route[0]], "ks", zorder=4, label="start")
    if len(route) == 1:
        return
    goal, near = xy[route[-1]], xy[successes(dataset, route[-1])]
    radius = ROOM_THRESHOLD if dataset.setting == "rooms" else np.hypot(*(near - goal).T).max()
    ax.plot(*xy[route].T, color="#f0dfa0", linewidth=8, solid_capstyle="round", label="route")
    ax.plot(*goal, "k*", markersize=11, zorder=4, label="goal")
    ax.add_patch(
        Circle(tuple(goal), radius, fill=False, ec="0.4", ls=":", zorder=3, label="success radius")
    )
    near = near if ringed else near[:0]  # on a large map the rings would hide the goal
    ax.plot(*near.T, "ko", fillstyle="none", ms=8, mew=0.7, zorder=3, label="counts as success")


def surroundings(dataset: Dataset, episode: Episode) -> np.ndarray:
    """[N] true in the episode's building, or everywhere on streets."""
    if dataset.setting == "streets":
        return np.ones(len(dataset.graph), bool)
    building = np.array(dataset.buildings) if dataset.buildings else metres(dataset.graph).building
    return np.asarray(building == building[episode.route[0]])


def successes(dataset: Dataset, goal: int) -> list[int]:
    if dataset.setting == "streets":
        return [goal, *dataset.graph.edges[[goal]].indices]
    distance = metres(dataset.graph)
    nodes = np.flatnonzero(distance.building == distance.building[goal])
    return list(nodes[distance(np.array(goal), nodes) < ROOM_THRESHOLD])


def _draw_graph(ax: Axes, dataset: Dataset, shown: np.ndarray) -> None:
    links = np.stack(dataset.graph.edges.nonzero(), 1)
    links = links[shown[links].all(1) & (links[:, 0] < links[:, 1])]
    ax.add_collection(
        LineCollection(
            list(dataset.graph.position[links, :2]), colors="0.85", linewidths=0.8, zorder=1
        )
    )
    ax.set(aspect="equal", xlabel="metres east", ylabel="metres north")
    ax.autoscale_view()
