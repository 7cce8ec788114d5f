"""The baseline's worlds, written the way the field's code is: one episode at a time, on dicts.

They share no logic with vlnlib's environments and metrics, so the tests use them as a check.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import groupby, pairwise, product
from typing import Any

import networkx as nx
import numpy as np

from vlnlib.datasets import Dataset, Episode
from vlnlib.datasets.streets import KINDS


class World:
    """A data set as dicts, built once and shared by the simulators."""

    def __init__(self, dataset: Dataset, views: Any = None) -> None:
        graph, self.views = dataset.graph, views
        self.position = graph.position.tolist()
        self.exits = {
            node: list(
                zip(
                    graph.headings[node, :n].tolist(),
                    graph.neighbours[node, :n].tolist(),
                    strict=True,
                )
            )
            for node, n in enumerate(graph.degree)
        }
        self.graph = nx.Graph()
        for node, exits in self.exits.items():
            for _, other in exits:
                self.graph.add_edge(
                    node, other, weight=math.dist(self.position[node], self.position[other])
                )
        if dataset.setting == "rooms":
            self.distance = dict(nx.all_pairs_dijkstra_path_length(self.graph))
            return
        cells = defaultdict(list)
        for place in dataset.places():
            for x, y in place.outline.tolist():
                cells[x // 30, y // 30].append((x, y, list(KINDS).index(place.kind)))
        self.nearby = {  # each node's places are listed in advance, as in ORAR and VELMA
            node: [
                (east - x, north - y, kind)
                for i, j in product((-1, 0, 1), repeat=2)
                for east, north, kind in cells.get((x // 30 + i, y // 30 + j), ())
                if math.hypot(east - x, north - y) <= 30
            ]
            for node, (x, y, _) in enumerate(self.position)
        }


class StreetSimulator:
    stop = 3

    def __init__(self, world: World, episode: Episode) -> None:
        self.world, self.route, self.path = world, episode.route, [episode.route[0]]
        self.node, self.heading, self.turned = episode.route[0], episode.heading, 0.0

    def outcome(self, node: int, heading: float, action: int) -> tuple[int, float]:
        there = dict(self.world.exits[node]).get(heading, node) if action == 0 else node
        options = [h for h, _ in self.world.exits[there]]
        if action == self.stop or len(options) < 2:
            return node, heading
        if action == 0:
            return there, min(options, key=lambda h: 180 - abs(abs(h - heading) - 180))
        sign = 1 if action == 2 else -1
        return there, min(
            (h for h in options if h != heading), key=lambda h: sign * (h - heading) % 360
        )

    def step(self, action: int) -> None:
        self.node, heading = self.outcome(self.node, self.heading, action)
        change = (heading - self.heading) % 360
        self.heading, self.turned = heading, change - 360 * (change > 180)
        if self.node != self.path[-1]:
            self.path.append(self.node)

    def teacher(self) -> int:
        if self.node == self.route[-1]:
            return self.stop
        following = self.route[self.route.index(self.node) + 1]
        wanted = next(h for h, node in self.world.exits[self.node] if node == following)
        turn = (wanted - self.heading) % 360
        return 0 if turn == 0 else 2 if turn < 180 else 1

    def is_key_point(self) -> bool:
        return len(self.world.exits[self.node]) > 2 or len(self.path) == 1

    def observe(self) -> np.ndarray:
        places, exits = np.zeros((2, 3, len(KINDS)), np.float32), np.zeros(8, np.float32)
        sin, cos = math.sin(math.radians(self.heading)), math.cos(math.radians(self.heading))
        for east, north, kind in self.world.nearby[self.node]:
            ahead, right = east * sin + north * cos, east * cos - north * sin
            zone = int(right > 0), (ahead >= -8) + (ahead >= 8), kind
            places[zone] = max(places[zone], 1 - math.hypot(east, north) / 30)
        for heading, _ in self.world.exits[self.node]:
            exits[round((heading - self.heading) / 45) % 8] += 1
        degree = min(max(len(self.world.exits[self.node]), 2), 5)
        rest: list[float] = [degree == n for n in (2, 3, 4, 5)]
        pose = self.node, self.heading
        for _ in range(3):
            pose = self.outcome(*pose, 0)
            rest.append(len(self.world.exits[pose[0]]) > 2)
        return np.concatenate([places.ravel(), exits, [*rest, self.turned / 90]], dtype=np.float32)


class RoomSimulator:
    """Action k walks to neighbour k; -1 stops."""

    stop = -1

    def __init__(self, world: World, episode: Episode, angle_repeats: int = 1) -> None:
        self.world, self.goal, self.path = world, episode.route[-1], [episode.route[0]]
        self.node, self.heading = episode.route[0], 30 * round(episode.heading / 30)
        self.angle_repeats = angle_repeats

    def step(self, action: int) -> None:
        if action != self.stop:
            heading, self.node = self.world.exits[self.node][action]
            self.heading = 30 * round(heading / 30)
            self.path.append(self.node)

    def teacher(self) -> int:
        if self.node == self.goal:
            return self.stop
        distance = self.world.distance
        via = [
            distance[self.node][n] + distance[n][self.goal] for _, n in self.world.exits[self.node]
        ]
        return via.index(min(via))

    def observe(self) -> tuple[np.ndarray, np.ndarray]:
        """The 8 views and the candidates, each a view's features followed by its angles."""

        def feature(sector: int, heading: float, elevation: float) -> np.ndarray:
            psi = math.radians(heading - self.heading)
            angles = [math.sin(psi), math.cos(psi), math.sin(elevation), math.cos(elevation)]
            view = self.world.views[self.node][sector]
            return np.concatenate([view, angles * self.angle_repeats], dtype=np.float32)

        candidates, here = [], self.world.position[self.node]
        for heading, node in self.world.exits[self.node]:
            x, y, z = (b - a for a, b in zip(here, self.world.position[node], strict=True))
            candidates.append(
                feature(round(heading / 45) % 8, heading, math.atan2(z, math.hypot(x, y)))
            )
        return np.stack([feature(k, 45 * k, 0) for k in range(8)]), np.stack(candidates)


Nodes = Sequence[int]


def fidelity(
    d: Callable[[int, int], float], route: Nodes, path: Nodes, threshold: float, success: bool
) -> dict[str, float]:
    cost = np.full((len(route) + 1, len(path) + 1), np.inf)
    cost[0][0] = 0
    for i, j in product(range(len(route)), range(len(path))):
        cost[i + 1][j + 1] = d(route[i], path[j]) + min(cost[i][j], cost[i][j + 1], cost[i + 1][j])
    ndtw = np.exp(-cost[-1][-1] / (threshold * len(route)))
    coverage = np.mean([np.exp(-np.min([d(r, p) for p in path]) / threshold) for r in route])
    expected, length = (
        coverage * sum(d(*e) for e in pairwise(route)),
        sum(d(*e) for e in pairwise(path)),
    )
    cls = coverage * expected / (expected + abs(expected - length))
    return {"nDTW": 100 * ndtw, "SDTW": 100 * ndtw * success, "CLS": 100 * float(cls)}


def street_scores(world: World, route: Nodes, path: Nodes) -> dict[str, float]:
    path = [node for node, _ in groupby(path)]
    hops: dict[int, dict[int, int]] = {}
    for source in route:  # one search from each route node, until it has seen all of the path
        hops[source], left = {}, set(path)
        for depth, layer in enumerate(nx.bfs_layers(world.graph, source)):
            hops[source] |= dict.fromkeys(left.intersection(layer), depth)
            if not (left := left.difference(layer)):
                break
    edits = list(range(len(path) + 1))
    for i, r in enumerate(route, 1):
        above, edits = edits, [i]
        for j, p in enumerate(path):
            edits.append(min(above[j] + (r != p), above[j + 1] + 1, edits[j] + 1))
    spd = hops[route[-1]][path[-1]]
    sed = (spd <= 1) * (1 - edits[-1] / max(len(route), len(path)))
    rest = fidelity(
        lambda a, b: 1 if world.graph.has_edge(a, b) else hops[a][b], route, path, 1, spd <= 1
    )
    return {"TC": 100 * (spd <= 1), "SPD": spd, "SED": 100 * sed} | rest


def room_scores(world: World, route: Nodes, path: Nodes) -> dict[str, float]:
    path, distance = [node for node, _ in groupby(path)], world.distance
    to_goal = [distance[node][route[-1]] for node in path]
    length, success = sum(distance[a][b] for a, b in pairwise(path)), to_goal[-1] < 3
    return {
        "TL": length,
        "NE": to_goal[-1],
        "OSR": 100 * (min(to_goal) < 3),
        "SR": 100 * success,
        "SPL": 100 * success * to_goal[0] / max(to_goal[0], length),
    } | fidelity(lambda a, b: distance[a][b], route, path, 3, success)
