"""Graphs, routes and paths, seen from above."""

import re
from collections.abc import Mapping, Sequence
from itertools import cycle
from textwrap import fill
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.patches import Circle

from vlnlib.datasets import Dataset, Episode
from vlnlib.datasets.catalogue import is_generated
from vlnlib.errors import VLNError
from vlnlib.metrics import ROOM_THRESHOLD, metres
from vlnlib.viz.theme import PALETTE, palette, panels

MARGIN = {"streets": 35.0, "rooms": 4.0}  # metres of map around a route


def plot_world(dataset: Dataset, splits: Sequence[str]) -> None:
    """Where the splits' routes lie: the whole street map, or the first building of each split."""
    (x, y, _), colour = dataset.graph.position.T, palette(splits)
    streets = dataset.setting == "streets"
    axes = panels(1, 7, 5) * len(splits) if streets else panels(len(splits), 9, 3.6)
    for ax, split in zip(axes, splits, strict=True):
        episodes = dataset.episodes(split)
        shown = _surroundings(dataset, episodes[0])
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
    axes[0].figure.suptitle(dataset.name)


def plot_paths(
    dataset: Dataset,
    episode: Episode,
    paths: Mapping[str, Sequence[Any]] | None = None,
    colours: Sequence[str] = PALETTE,
) -> None:
    """An episode's route, and a panel for each named path, with where it stopped.

    A path lists its nodes by their numbers, or by their ids as text.
    """
    paths = {name: _numbers(dataset, path) for name, path in (paths or {"": []}).items()}
    size = min(10, 2 + 3.2 * len(paths)), 4.6 if len(paths) < 3 else 4.0
    axes = panels(len(paths), *size, sharey=True)
    draw_paths(axes, dataset, episode, paths, colours)
    if dataset.setting == "streets" and not is_generated(dataset.name):
        _magnify_goal(axes, dataset, episode, paths, colours)
    for ax in axes:
        ax.label_outer()
    figure, columns = axes[0].figure, min(7, 1 + 2 * len(paths))
    legend = axes[0].get_legend_handles_labels()
    figure.legend(*legend, loc="outside lower center", ncols=columns, frameon=False)
    figure.suptitle(f"{dataset.name}, episode {episode.id}")


def draw_paths(
    axes: Sequence[Axes],
    dataset: Dataset,
    episode: Episode,
    paths: Mapping[str, Sequence[int]],
    colours: Sequence[str] = PALETTE,
    also: Sequence[int] = (),
) -> None:
    """One path on each of the axes. All show the same square, which holds the nodes `also` too."""
    xy, height = dataset.graph.position[:, :2], dataset.graph.position[:, 2]
    nodes = [*episode.route, *also, *(node for path in paths.values() for node in path)]
    centre = (xy[nodes].min(0) + xy[nodes].max(0)) / 2
    reach = np.ptp(xy[nodes], axis=0).max() / 2 + MARGIN[dataset.setting]
    shown = _surroundings(dataset, episode) & (abs(xy - centre) < 1.5 * reach).all(1)
    shown &= (height > height[nodes].min() - 1) & (height < height[nodes].max() + 1)  # its floors
    for ax, name, colour in zip(axes, paths, cycle(colours)):
        _draw_graph(ax, dataset, shown)
        ax.plot(*xy[shown].T, ".", color="0.75", markersize=3, zorder=1)
        _draw_route(ax, dataset, list(episode.route))
        if path := list(paths[name]):
            ax.plot(*xy[path].T, color=colour, linewidth=2, zorder=5, label="path")
            ax.plot(*xy[path[-1]], "X", color=colour, ms=9, mec="white", zorder=6, label="end")
        lines = re.sub(", ?", ", ", name).replace(" [", "\n[").split("\n")
        ax.set_title("\n".join(fill(line, 32) for line in lines), y=1)  # changes can be many
        ax.set(xlim=centre[0] + [-reach, reach], ylim=centre[1] + [-reach, reach])
    if is_generated(dataset.name):  # a real map has too many to name
        _name_places(axes, dataset, set(episode.route if len(episode.route) > 1 else nodes))


def draw_heading(ax: Axes, dataset: Dataset, node: int, heading: float) -> None:
    here, angle = dataset.graph.position[node, :2], np.radians(heading)
    tip = here + np.ptp(ax.get_xlim()) / 9 * np.array([np.sin(angle), np.cos(angle)])
    ax.annotate(
        "", tuple(tip), tuple(here), arrowprops={"arrowstyle": "->", "color": "black"}, zorder=8
    )


def _numbers(dataset: Dataset, path: Sequence[Any]) -> list[int]:
    nodes = [dataset.graph.index.get(x, -1) if isinstance(x, str) else int(x) for x in path]
    for given, node in zip(path, nodes, strict=True):
        if not 0 <= node < len(dataset.graph):
            raise VLNError(f"{given!r} is not a node of {dataset.name}")
    return nodes


def _magnify_goal(
    axes: Sequence[Axes],
    dataset: Dataset,
    episode: Episode,
    paths: Mapping[str, Sequence[int]],
    colours: Sequence[str],
) -> None:
    """A hop is tiny on a real map, so the corner furthest from the paths shows the goal larger."""
    xy, size = dataset.graph.position[:, :2], 0.38
    nodes = [*episode.route, *(node for path in paths.values() for node in path)]
    drawn = axes[0].transLimits.transform(xy[nodes])  # from 0 to 1 across the panel
    corners = np.array([(0, 0), (0, 1), (1, 0), (1, 1)]) * (1 - size)
    left, bottom = max(corners, key=lambda c: abs(drawn - c - size / 2).max(1).min())
    insets = [ax.inset_axes((left, bottom, size, size), zorder=9) for ax in axes]
    draw_paths(insets, dataset, episode, paths, colours)
    x, y = xy[episode.route[-1], :, None] + np.array([-30, 30])  # about three hops each way
    for inset in insets:
        inset.set(xlim=x, ylim=y, xticks=[], yticks=[], xlabel="", ylabel="", title="")
        inset.text(0.04, 0.03, "enlarged", size=7, transform=inset.transAxes, zorder=9)
        inset.spines[:].set(visible=True, color="0.5", linewidth=0.8)


def _draw_route(ax: Axes, dataset: Dataset, route: list[int]) -> None:
    """Success goes by walking distance, so a node inside the radius may still not count."""
    xy = dataset.graph.position[:, :2]
    ax.plot(*xy[route[0]], "ks", zorder=4, label="start")
    if len(route) == 1:
        return
    goal, near = xy[route[-1]], xy[_successes(dataset, route[-1])]
    radius = ROOM_THRESHOLD if dataset.setting == "rooms" else np.hypot(*(near - goal).T).max()
    ax.plot(*xy[route].T, color="#f0dfa0", linewidth=8, solid_capstyle="round", label="route")
    ax.plot(*goal, "k*", markersize=11, zorder=4, label="goal")
    ax.add_patch(
        Circle(tuple(goal), radius, fill=False, ec="0.4", ls=":", zorder=3, label="success radius")
    )
    ax.plot(*near.T, "ko", fillstyle="none", ms=8, mew=0.7, zorder=3, label="counts as success")


def _surroundings(dataset: Dataset, episode: Episode) -> np.ndarray:
    """[N] true in the episode's building, or everywhere on streets."""
    if dataset.setting == "streets":
        return np.ones(len(dataset.graph), bool)
    building = np.array(dataset.buildings) if dataset.buildings else metres(dataset.graph).building
    return np.asarray(building == building[episode.route[0]])


def _successes(dataset: Dataset, goal: int) -> list[int]:
    if dataset.setting == "streets":
        return [goal, *dataset.graph.edges[[goal]].indices]
    distance = metres(dataset.graph)
    nodes = np.flatnonzero(distance.building == distance.building[goal])
    return list(nodes[distance(nodes, np.array(goal)) < ROOM_THRESHOLD])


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


def _name_places(axes: Sequence[Axes], dataset: Dataset, nodes: set[int]) -> None:
    """The generated worlds' landmarks beside these nodes."""
    xy, near = dataset.graph.position[list(nodes), :2], 7 if dataset.setting == "streets" else 0.1
    places = dataset.places()
    if dataset.setting == "rooms":  # houses overlap in space, and room n holds place n
        places = [places[node] for node in nodes] if places else []
    for place in places:
        if np.linalg.norm(xy - place.outline[0], axis=1).min() < near:
            for ax in axes:
                ax.annotate(
                    place.name,
                    place.outline[0],
                    (0, 0 if near > 1 else 9),
                    textcoords="offset points",
                    ha="center",
                    va="center",
                    size=8,
                    zorder=7,
                )
