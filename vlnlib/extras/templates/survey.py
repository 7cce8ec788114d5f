"""The streets that training covers: new routes on them, and what those pass."""

from collections.abc import Sequence
from itertools import groupby
from random import Random
from typing import NamedTuple

from scipy.spatial import KDTree

from vlnlib.datasets import Dataset, Floats, Graph, bearing, street_directions, turn
from vlnlib.errors import VLNError

SIGHT, SIGNAL_SIGHT = 24.0, 14.0  # metres to a landmark, and to a junction's traffic signal
TURN, TURN_CHANCE = 50, 0.42  # degrees that make a turn, and how often a route takes one
NAMELESS = ("bike rental", "bus stop", "parking", "park", "church", "subway")  # called by kind
Route = list[int]


class Sight(NamedTuple):
    name: str
    side: str


class Crossing(NamedTuple):
    first: int  # positions in the route
    last: int
    signal: bool
    turn: str  # left, right, or empty for straight on
    ways: frozenset[str]  # the turns that are possible


def training_nodes(dataset: Dataset) -> list[int]:
    return sorted({node for episode in dataset.episodes("train") for node in episode.route})


class Survey:
    """It knows only the nodes of the training routes, so it never enters an unseen area.

    Give `nodes` to survey those instead.
    """

    def __init__(self, dataset: Dataset, nodes: Sequence[int] = ()) -> None:
        self.graph = graph = dataset.graph
        xy, nodes = graph.position[:, :2], list(nodes) or training_nodes(dataset)
        self.exits: dict[int, dict[int, float]] = {}  # by node and neighbour, the heading
        for node in nodes:
            others, ways = graph.neighbours[node, : graph.degree[node]], graph.headings[node]
            self.exits[node] = dict(zip(others.tolist(), ways.tolist(), strict=False))
        self._streets: dict[int, dict[int, float]] = {}
        self.starts = [node for node in nodes if len(self.exits[node]) == 2]
        self.signals: set[int] = set()
        self.landmarks: dict[int, list[tuple[str, float]]] = {}  # names, and their bearings
        tree = KDTree(xy[nodes])
        for place in dataset.places():
            if place.kind == "signal":
                near = tree.query_ball_point(place.outline[0], SIGNAL_SIGHT)
                self.signals |= {nodes[i] for i in near}
            elif name := f"a {place.kind}" if place.kind in NAMELESS else place.name:
                for point, far, i in zip(place.outline, *tree.query(place.outline), strict=True):
                    if far < SIGHT:
                        where = float(bearing(point - xy[nodes[i]]))
                        self.landmarks.setdefault(nodes[i], []).append((name, where))

    def route(self, length: int, random: Random) -> Route:
        """A random walk that never doubles back; empty if it gets stuck."""
        route = [random.choice(self.starts)]
        while len(route) < length:
            ways = [n for n in self.exits[route[-1]] if n in self.exits and n not in route]
            if len(route) > 1 and len(ways) > 1:
                ways.sort(key=lambda way: abs(self.bend([*route[-2:], way])))
                may_turn = abs(self.bend(route[-5:])) < TURN and random.random() < TURN_CHANCE
                ways = ways[1:] if may_turn else ways[:1]
            if not ways or abs(self.bend([*route[-2:], way := random.choice(ways)])) > 135:
                return []
            route.append(way)
        return route

    def bend(self, nodes: Route) -> float:
        """Degrees to the right, from the first edge to the last."""
        first, last = self.exits[nodes[0]][nodes[1]], self.exits[nodes[-2]][nodes[-1]]
        return turn(last - first)

    def crossings(self, route: Route) -> list[Crossing]:
        """Neighbouring junction nodes make one crossing."""
        runs = groupby(range(len(route)), lambda i: len(self.exits[route[i]]) > 2)
        spans = [list(run) for is_junction, run in runs if is_junction]
        return [self._crossing(route, span[0], span[-1]) for span in spans]

    def _crossing(self, route: Route, first: int, last: int) -> Crossing:
        """Turns go by the streets' directions. A junction's node often lies off its middle, so by
        single links some turns look straight, and some straight ways look like turns."""
        if first:
            came = self.streets(route[first])[route[first - 1]] + 180
        else:
            came = self.streets(route[0])[route[1]]

        def side(node: int, onward: int) -> str:
            bend = turn(self.streets(node)[onward] - came)
            return "" if abs(bend) < TURN else "right" if bend > 0 else "left"

        exits = [(node, way) for node in route[first : last + 1] for way in self.exits[node]]
        ways = frozenset(side(node, way) for node, way in exits if way not in route[: last + 1])
        taken = side(route[last], route[last + 1]) if last + 1 < len(route) else ""
        signal = not self.signals.isdisjoint(route[first : last + 1])
        return Crossing(first, last, signal, taken, ways)

    def streets(self, node: int) -> dict[int, float]:
        """By a node's neighbour, the heading of the street that leads through it."""
        if node not in self._streets:
            others = self.graph.neighbours[node].tolist()
            self._streets[node] = dict(
                zip(others, street_directions(self.graph, node), strict=False)
            )
        return self._streets[node]

    def sights(self, route: Route, first: int, last: int) -> list[Sight]:
        """The landmarks beside the route between these positions."""
        return [
            Sight(name, "right" if (where - self.exits[a][b]) % 360 < 180 else "left")
            for i in range(max(first, 1), min(last + 1, len(route)))
            for a, b in [route[i - 1 : i + 1]]
            for name, where in self.landmarks.get(b, ())
        ]

    def to_next_junction(self, route: Route) -> Route:
        """The route, carried on to the end of its block, for 24 nodes at most.

        Empty if the training routes don't cover that much.
        """
        onward = list(route)
        while len(self.exits.get(onward[-1], ())) == 2 and len(onward) < len(route) + 24:
            onward += [n for n in self.exits[onward[-1]] if n != onward[-2]]
        return onward if onward[-1] in self.exits else []


def traffic(graph: Graph) -> Floats:
    """[N] the heading of the traffic: a panorama is centred on the way that its car drove."""
    if graph.yaw is None:
        raise VLNError("this map has no yaw, so it doesn't show which way the traffic flows")
    return graph.yaw
