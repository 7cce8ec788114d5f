"""A street graph and its places as solids. The town and Manhattan are built by the same rules.

A map gives the streets' middle lines and where its places are. The rest is made up: each node gets
a lot on each side where no street leaves it, and each place goes on the nearest lot.
"""

from collections import defaultdict
from functools import cache, lru_cache
from random import Random
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy.spatial import ConvexHull, KDTree

from vlnlib.datasets import NO_EXIT, Dataset, Floats, Graph, Ints, Place, bearing
from vlnlib.scenes import fronts
from vlnlib.scenes.canvas import Canvas
from vlnlib.scenes.tracer import Solid, put

# In metres. ROAD, KERBSIDE and SETBACK are measured from the street's middle line.
SIGHT, ROAD, KERBSIDE, SETBACK, DEPTH, FURTHEST_PLACE = 100.0, 3.5, 4.3, 6.0, 8.0, 25.0
PAVEMENT = "#bdb9b0"
LAYERS = (ROAD + 0.25, 0.01, "#e2dfd8"), (ROAD, 0.02, "#5b5e66")  # the kerb, and asphalt on top
SHOP = 3.5  # metres of front that a legible sign needs


class Lot(NamedTuple):
    node: int
    front: Floats  # [2] the middle of its edge along the pavement
    heading: float  # from the street towards it
    width: float


def street(dataset: Dataset, node: int, town: bool) -> list[Solid]:
    """What lies within SIGHT of a node. The `town` is low, and has lights at every junction."""
    graph, (points, owners) = dataset.graph, outlines(dataset)
    position, here = graph.position[:, :2], graph.position[node, :2]
    nodes = np.flatnonzero(np.hypot(*(position - here).T) < SIGHT)
    links = sorted(
        {(min(a, b), max(a, b)) for a in nodes for b in graph.neighbours[a] if b != NO_EXIT}
    )
    ends = position[np.array(links or [(node, node)])]
    lines = KDTree(np.linspace(ends[:, 0], ends[:, 1], 13).reshape(-1, 2))  # points along them
    near: dict[Place, list[Floats]] = defaultdict(list)
    for k in sorted(points.query_ball_point(here, SIGHT)):
        near[owners[k]].append(points.data[k])

    solids = [part for a, b in links for part in _road(graph, int(a), int(b))]
    bent = np.abs(np.ptp(graph.headings[nodes, :2], axis=1) - 180) > 10
    for spot in position[nodes[bent | (graph.degree[nodes] != 2)]]:  # round off the links' ends
        solids += [Solid("post", (*spot, 0), (2 * r, 2 * r, h), skin) for r, h, skin in LAYERS]
    signals = [place.outline[0] for place in near if place.kind == "signal"]
    if town:
        signals = list(position[nodes[graph.degree[nodes] > 2]])
    for spot in signals:
        for corner in _kerbside(spot, lines, 2):
            solids += put(fronts.traffic_light(), corner, float(bearing(corner - here)))
    for place in (place for place in near if place.kind in fronts.ON_PAVEMENT):
        middle = place.outline.mean(0)
        for spot in _kerbside(middle, lines, 1):
            solids += put(fronts.signpost(place), spot, float(bearing(spot - here)))
    housed = [place for place in near if place.kind not in ("signal", *fronts.ON_PAVEMENT)]
    return solids + _built(_lots(graph, nodes, lines), housed, tallest=3 if town else 7)


@lru_cache(2)
def outlines(dataset: Dataset) -> tuple[KDTree, list[Place]]:
    """The points of every place's outline, and the place that each belongs to."""
    places = dataset.places()
    points = np.concatenate([np.zeros((0, 2)), *(place.outline for place in places)])
    return KDTree(points), [place for place in places for _ in place.outline]


def _road(graph: Graph, a: int, b: int) -> list[Solid]:
    """One link, with a zebra crossing if it leads from a junction out into a block."""
    a, b = sorted((a, b), key=lambda node: -graph.degree[node])
    way = graph.position[b, :2] - graph.position[a, :2]
    length = float(np.hypot(*way))
    parts = [Solid("box", (0, length / 2, 0), (2 * r, length + 0.6, h), x) for r, h, x in LAYERS]
    others = graph.neighbours[b, : graph.degree[b]]
    if graph.degree[a] > 2 >= graph.degree[b] and (graph.degree[others] > 2).sum() == 1:
        parts.append(Solid("box", (0, 5.5, 0.02), (2 * ROAD, 2.2, 0.004), _zebra()))
    elif graph.degree[a] <= 2:
        parts.append(Solid("box", (0, length / 2, 0), (0.16, length / 3, 0.03), "#f2d16b"))
    return put(parts, graph.position[a], float(bearing(way)))


def _kerbside(spot: Floats, lines: KDTree, count: int) -> list[Floats]:
    """Up to `count` points near a spot that are just off the road, and well apart."""
    steps = np.arange(-10, 10.1, 0.5)
    grid = spot + np.stack(np.meshgrid(steps, steps), -1).reshape(-1, 2)
    grid = grid[np.abs(lines.query(grid, distance_upper_bound=5)[0] - KERBSIDE) < 0.3]
    found: list[Floats] = []
    while len(grid) and len(found) < count:
        found.append(grid[np.hypot(*(grid - spot).T).argmin()])
        grid = grid[(grid - spot) @ (found[-1] - spot) < -10]  # across the street
    return found


def _lots(graph: Graph, nodes: Ints, lines: KDTree) -> list[Lot]:
    """A lot in each wide angle between two exits, cut back to where it is clear of all streets."""
    ways = graph.position[graph.neighbours[nodes], :2] - graph.position[nodes, None, :2]
    plots = []  # each is (node, heading, how far it reaches to the left, and to the right)
    for node, angles, lengths in zip(nodes, bearing(ways), np.hypot(*ways.T).T, strict=True):
        exits = sorted(zip(angles[: graph.degree[node]], lengths, strict=False))
        for (left, to_left), (right, to_right) in zip(exits, exits[1:] + exits[:1], strict=True):
            if (angle := (right - left) % 360 or 360) > 135:
                plots.append((node, left + angle / 2, to_left / 2, to_right / 2))
    if not plots:
        return []
    owner, heading, to_left, to_right = np.array(plots).T
    ahead = np.c_[np.sin(np.radians(heading)), np.cos(np.radians(heading))]
    across = ahead[:, ::-1] * (1, -1)
    middle = graph.position[owner.astype(int), :2] + SETBACK * ahead
    along = np.linspace(-to_left, to_right, 11).T  # [lots, 11]
    edge = middle[:, None] + along[..., None] * across[:, None]
    room = lines.query([edge, edge + DEPTH * ahead[:, None]], distance_upper_bound=SETBACK)[0]
    lots = []
    for k, clear in enumerate((room > SETBACK - 0.6).all(0)):
        if clear.sum() > 2 and np.ptp(span := along[k, clear]) > 2:
            front = middle[k] + (span[0] + span[-1]) / 2 * across[k]
            lots.append(Lot(int(owner[k]), front, heading[k], round(np.ptp(span), 1)))
    return lots


def _built(lots: list[Lot], places: list[Place], tallest: int) -> list[Solid]:
    """Each lot as a park, a church, or a building with the fronts of its shops."""
    if not lots:
        return []
    front = np.array([lot.front for lot in lots])
    angle = np.radians([lot.heading for lot in lots])
    middle = front + DEPTH / 2 * np.c_[np.sin(angle), np.cos(angle)]
    tenants: list[list[Place]] = [[] for _ in lots]
    vacant = np.array([lot.width // SHOP for lot in lots])
    for place in sorted(places, key=lambda place: not place.name):
        for k in _lots_of(place, front, angle, np.where(vacant > 0, 0, 12)):
            tenants[k].append(place)
            vacant[k] -= 1
    kinds = [" and ".join({place.kind for place in own}) for own in tenants]
    apart = middle[np.isin(kinds, ("park", "church"))]
    solids = []
    for k, (lot, own) in enumerate(zip(lots, tenants, strict=True)):
        random = Random(lot.node * 4 + round(lot.heading / 90) % 4)
        # Two lots share each corner. A building there leaves most of it to a park or church.
        depth = 0.8 if (np.hypot(*(apart - middle[k]).T) < 5).any() else DEPTH
        if kinds[k] == "park":
            parts = fronts.park(own[0], lot.width - 1)
        elif kinds[k] == "church":
            parts = fronts.church(own[0], lot.width - 0.1)
        else:
            storeys, brick = random.randint(2, tallest), random.choice(fronts.BRICKS)
            parts = fronts.building(lot.width - 0.04, depth, storeys, brick)
            for n, place in enumerate(own):
                share = max(1, (lot.width - 0.6) / len(own))
                spot = share * (n + 0.5 - len(own) / 2), -0.6  # clear of a corner's other building
                parts += put(fronts.shop(place, share), spot, 0)
        solids += put(parts, lot.front, lot.heading)
    return solids


def _lots_of(place: Place, front: Floats, angle: Floats, detour: Floats) -> list[int]:
    """The lot nearest to a place, where a full one counts as `detour` metres further off.

    A building at a corner gets a front on both streets, and a park gets every lot along it.
    """
    way = place.outline.mean(0) - front
    far = to_middle = np.hypot(*way.T)
    if len(place.outline) > 2:
        far = _boundary(place).query(front, distance_upper_bound=FURTHEST_PLACE)[0]
        far[way[:, 0] * np.sin(angle) + way[:, 1] * np.cos(angle) < 0] += 8  # across the street
    beside = np.flatnonzero(far < min(far.min() + 6, FURTHEST_PLACE))
    if len(place.outline) <= 2:
        return [int((far + detour).argmin())] if len(beside) else []
    if place.kind == "park":
        return beside.tolist()
    chosen: list[int] = []
    for k in beside[np.argsort((to_middle + detour)[beside])]:
        if all(np.cos(angle[k] - angle[other]) < 0.7 for other in chosen):
            chosen.append(int(k))
    return chosen


@lru_cache(1024)
def _boundary(place: Place) -> KDTree:
    """Points along an outline's convex hull. A map's outlines hold little more than corners."""
    hull = place.outline[ConvexHull(place.outline, qhull_options="QJ").simplices]
    return KDTree(np.linspace(hull[:, 0], hull[:, 1], 20).reshape(-1, 2))


@cache
def _zebra() -> Image.Image:
    canvas = Canvas(2 * ROAD, 1, scale=32)
    for k in range(7):
        canvas.box(k + 0.25, 0, 0.5, 1, "#f4f4f0")
    return canvas.image
