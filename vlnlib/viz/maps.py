"""Graphs, routes and paths, seen from above."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from vlnlib.datasets import Dataset, Episode
from vlnlib.metrics import ROOM_THRESHOLD, metres
from vlnlib.viz.theme import colours, panels

MARGIN = {"streets": 35.0, "rooms": 4.0}  # metres of map around a route


def plot_world(dataset: Dataset, splits: Sequence[str]) -> None:
    """Where the splits' routes lie: the whole street map, or the first building of each split."""
    (x, y, _), colour = dataset.graph.position.T, colours(splits)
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
    dataset: Dataset, episode: Episode, paths: Mapping[str, Sequence[int]] | None = None
) -> None:
    """An episode's route, and a panel for each named path, with where it stopped."""
    xy, route, paths = dataset.graph.position[:, :2], list(episode.route), paths or {"": []}
    points = xy[[*route, *(node for path in paths.values() for node in path)]]
    centre = (points.min(0) + points.max(0)) / 2
    reach = np.ptp(points, axis=0).max() / 2 + MARGIN[dataset.setting]
    near_goal = _successes(dataset, route[-1])
    shown = _surroundings(dataset, episode) & (abs(xy - centre) < 1.5 * reach).all(1)
    axes = panels(
        len(paths), min(10, 2 + 3.2 * len(paths)), 4.6 if len(paths) < 3 else 3.6, sharey=True
    )
    for ax, (name, colour) in zip(axes, colours(paths).items(), strict=True):
        _draw_graph(ax, dataset, shown)
        ax.scatter(xy[shown, 0], xy[shown, 1], s=6, c="0.75", linewidths=0)
        ax.plot(*xy[route].T, color="#f0dfa0", linewidth=8, solid_capstyle="round", label="route")
        ax.scatter(
            xy[near_goal, 0],
            xy[near_goal, 1],
            s=90,
            c="none",
            edgecolors="black",
            linewidths=0.7,
            zorder=3,
            label="counts as success",
        )
        ax.plot(*xy[route[0]], "ks", zorder=4, label="start")
        ax.plot(*xy[route[-1]], "k*", markersize=11, zorder=4, label="goal")
        if path := list(paths[name]):
            ax.plot(*xy[path].T, color=colour, linewidth=2, zorder=5, label="path")
            ax.plot(
                *xy[path[-1]],
                "X",
                color=colour,
                markersize=9,
                markeredgecolor="white",
                zorder=6,
                label="end",
            )
        ax.set(
            title=name,
            xlim=(centre[0] - reach, centre[0] + reach),
            ylim=(centre[1] - reach, centre[1] + reach),
        )
        ax.label_outer()
    if not dataset.name.startswith(("map2seq", "touchdown")):  # a real map has too many to name
        _name_places(axes, dataset, set(route))
    figure = axes[0].figure
    figure.legend(
        *axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=6, frameon=False
    )
    figure.suptitle(f"{dataset.name}, episode {episode.id}")


def _surroundings(dataset: Dataset, episode: Episode) -> np.ndarray:
    """[N] true in the episode's building, or everywhere on streets."""
    if dataset.setting == "streets":
        return np.ones(len(dataset.graph), bool)
    return np.asarray(np.array(dataset.buildings) == dataset.buildings[episode.route[0]])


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
