"""An invented district, whose streets are less tidy than most of Manhattan's.

An agent that has only met long blocks with a light at every corner loses count among short blocks
and side streets. This district gives it practice. It borrows the names of places from the training
streets, and nothing from any other part of the map.
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.random import Generator
from scipy.spatial import KDTree

from vlnlib.datasets import GAP, Dataset, Floats, Graph, Place
from vlnlib.extras.templates.survey import SIGHT, training_nodes

INVENTED = "invented street "  # how the ids of its nodes begin
STREETS, SPACING = 32, 10.0  # how many streets run each way, and the metres between nodes
BLOCKS = (2, 3, 4, 5, 6, 7, 8, 8, 9, 9, 10, 12, 14, 17)  # lengths to draw from, in nodes
MISSING = 0.17  # the share of blocks that are left out, which makes T-junctions
SIGNALS = {3: 0.5, 4: 0.8}  # by a junction's number of exits, its chance of having a light


def with_district(dataset: Dataset, seed: int) -> Dataset:
    """The data set with a district far to the north of its map. The new nodes come last."""
    random, graph = np.random.default_rng(seed), dataset.graph
    new = _streets(random, north=graph.position[:, 1].max() + GAP)
    places = dataset.places() + _places(new, dataset, random)
    return replace(dataset, graph=graph.plus(new), places=places.copy)


def _corners(random: Generator) -> Floats:
    """[STREETS², 2] a grid of uneven blocks, with each corner moved a little, and then bent."""
    gaps = SPACING * random.choice(BLOCKS, (2, STREETS))
    corners = np.stack(np.meshgrid(*gaps.cumsum(1), indexing="ij"), -1)
    room = np.stack(np.meshgrid(*np.minimum(gaps, np.roll(gaps, -1, 1)), indexing="ij"), -1)
    corners += random.uniform(-0.2, 0.2, corners.shape) * room
    return np.reshape(corners + 45 * np.sin(corners[..., ::-1] / 110), (-1, 2))


def _streets(random: Generator, north: float) -> Graph:
    points, grid = list(_corners(random)), np.arange(STREETS**2).reshape(STREETS, STREETS)
    blocks = np.concatenate([np.c_[x[:-1].ravel(), x[1:].ravel()] for x in (grid, grid.T)])
    blocks = blocks[random.random(len(blocks)) > MISSING]
    while (dead_end := (np.bincount(blocks.ravel())[blocks] < 2).any(1)).any():
        blocks = blocks[~dead_end]
    pairs: list[tuple[int, int]] = []
    for a, b in blocks.tolist():
        hops = max(2, round(np.linalg.norm(points[a] - points[b]) / SPACING))
        pairs += pairwise([a, *range(len(points), len(points) + hops - 1), b])
        points += list(np.linspace(points[a], points[b], hops + 1)[1:-1])
    used, links = np.unique(pairs, return_inverse=True)
    # As on the real map, a junction's node may lie a few metres from the junction's middle.
    metres_off = np.where(np.bincount(links.ravel()) > 2, 2.0, 0.5)[:, None]
    xy = np.array(points)[used] + metres_off * random.normal(size=(len(used), 2))
    position = np.c_[xy[:, 0], xy[:, 1] + north, np.zeros(len(xy))]
    ids = [f"{INVENTED}{k}" for k in used]
    return Graph.from_links(ids, position, links.tolist() + links[:, ::-1].tolist())


def _places(district: Graph, dataset: Dataset, random: Generator) -> list[Place]:
    """Traffic lights, and a copy of some training place for every third node."""
    xy = district.position[:, :2]
    places = [
        Place("", "signal", point[None] + random.normal(size=2))
        for point, exits in zip(xy, district.degree.tolist(), strict=True)
        if random.random() < SIGNALS.get(exits, 0)
    ]
    tree = KDTree(dataset.graph.position[training_nodes(dataset), :2])
    known = [
        p for p in dataset.places() if p.kind != "signal" and tree.query(p.outline)[0].min() < SIGHT
    ]
    for node in random.choice(np.flatnonzero(district.degree == 2), len(xy) // 3) if known else ():
        place, heading = (
            known[random.integers(len(known))],
            district.headings[node, random.integers(2)],
        )
        sin, cos = np.sin(np.radians(heading)), np.cos(np.radians(heading))
        reach = min(np.ptp(place.outline, axis=0).max(), 50) / 3  # a park has a longer front
        aside = random.uniform(7, 15) * np.array([cos, -sin])
        along = random.uniform(-5, 5) + np.linspace(-reach, reach, 1 + int(reach / 3))
        places.append(replace(place, outline=xy[node] + aside + np.outer(along, [sin, cos])))
    return places
