"""A generated town: a street grid with landmarks, and instructions for routes through it.

Training routes lie in the west half and unseen routes in the east. Every instruction ends at a
landmark an unstated distance down a street, so an agent must look to know when to stop.
"""

from functools import lru_cache
from itertools import pairwise, product
from random import Random

import numpy as np

from vlnlib.datasets import directions
from vlnlib.datasets.render import render
from vlnlib.datasets.types import Dataset, Episode, Graph, Place, bearing

KINDS = ("bank", "park", "cafe", "church")
SIZES = {"train": 3000, "dev_seen": 200, "dev": 200, "test": 200}  # repeats then leave train
AVENUES, STREETS = 14, 8
SPACING, SETBACK, SIGHT = 10.0, 6.0, 13.0  # metres: between nodes, to a landmark, of view
PHRASES = {
    "left": ("turn left", "take a left", "go left", "make a left"),
    "right": ("turn right", "take a right", "go right", "make a right"),
    "straight": ("go straight", "keep straight", "carry straight on"),
    "junction": ("{} at the corner", "at the junction {}", "walk to the corner and {}"),
    "about": ("turn around", "face the other way"),
    "stop": ("stop at the {}", "wait by the {}", "finish at the {}", "find the {} and stop"),
}


def make_town(seed: int = 0) -> Dataset:
    random = Random(seed)
    graph = _street_grid(random)
    landmark = {
        node: random.randrange(len(KINDS))
        for node in range(len(graph))
        if graph.degree[node] == 2 and random.random() < 0.5
    }
    places, sightings = [], []
    for node, kind in landmark.items():
        across = graph.headings[node, 0] + random.choice((-90, 90))
        bend = directions.turn(graph.headings[node, 1] - graph.headings[node, 0])
        if abs(bend) < 135:  # at a corner, only the inside is off the road and in view both ways
            across = graph.headings[node, 0] + bend / 2
        east, north = np.sin(np.radians(across)), np.cos(np.radians(across))
        point = graph.position[node, :2] + SETBACK * np.array([east, north])
        places.append(Place(KINDS[kind], KINDS[kind], point[None]))
        offsets = point - graph.position[:, :2]
        distances = np.linalg.norm(offsets, axis=1)
        sightings += [
            (int(n), float(bearing(offsets[n])), (SETBACK / distances[n]) ** 2, kind)
            for n in np.flatnonzero(distances < SIGHT)
        ]
    west = graph.position[:, 0] < np.median(graph.position[:, 0])
    splits = {}
    for split, size in SIZES.items():
        area = set(np.flatnonzero(west if split in ("train", "dev_seen") else ~west).tolist())
        starts = sorted(node for node in area if graph.degree[node] == 2)
        episodes: list[Episode] = []
        while len(episodes) < size:
            episode = _episode(f"{split}-{len(episodes)}", graph, landmark, starts, random)
            if episode and area.issuperset(episode.route):
                episodes.append(episode)
        splits[split] = episodes.copy
    held_out = {episode.path_id for episode in splits["dev_seen"]()}
    splits["train"] = [e for e in splits["train"]() if e.path_id not in held_out].copy
    return Dataset(
        "town", "streets", graph, splits, places.copy, panoramas=render(graph, sightings)
    )


def _street_grid(random: Random) -> Graph:
    """Blocks of uneven size. Some streets are left out, which makes T-junctions."""
    xs = np.cumsum([random.randint(3, 5) for _ in range(AVENUES)]).tolist()
    ys = np.cumsum([random.randint(3, 5) for _ in range(STREETS)]).tolist()
    blocks = [[(x, y) for y in range(a, b + 1)] for x, (a, b) in product(xs, pairwise(ys))]
    for (i, (a, b)), (j, y) in product(enumerate(pairwise(xs)), enumerate(ys)):
        inner = 0 < j < STREETS - 1 and i % 2 == 1
        if not (inner and random.random() < 0.2):
            blocks.append([(x, y) for x in range(a, b + 1)])
    index = {point: node for node, point in enumerate(sorted({p for b in blocks for p in b}))}
    links = [(index[p], index[q]) for block in blocks for p, q in pairwise(block)]
    position = SPACING * np.array([(x, y, 0) for x, y in index])
    return Graph.from_links(
        [f"{x}.{y}n" for x, y in index], position, links + [(b, a) for a, b in links]
    )


@lru_cache(4096)
def _ways_on(graph: Graph, before: int, here: int) -> dict[str, int]:
    """Where one can go next, by the turn that it takes."""
    arrival = bearing(graph.position[here] - graph.position[before])
    turns = np.round((graph.headings[here] - arrival) / 90).astype(int) % 4
    names = ("straight", "right", "about", "left")
    exits = [k for k in range(graph.degree[here]) if turns[k] != 2]
    return {names[turns[k]]: int(graph.neighbours[here, k]) for k in exits}


def _episode(
    name: str, graph: Graph, landmark: dict[int, int], starts: list[int], random: Random
) -> Episode | None:
    """Cross one or two junctions, then stop at the first landmark of some kind; None if unlucky."""

    def onward() -> dict[str, int]:
        return _ways_on(graph, route[-2], route[-1])

    start, facing, about = random.choice(starts), random.randrange(2), random.random() < 0.1
    route = [start, int(graph.neighbours[start, facing ^ about])]
    clauses = [random.choice(PHRASES["about"])] if about else []
    for _ in range(random.randint(1, 2)):
        while graph.degree[route[-1]] == 2:
            route += onward().values()
        turn, node = random.choice(list(onward().items()))
        clauses.append(random.choice(PHRASES["junction"]).format(random.choice(PHRASES[turn])))
        route.append(node)
    for _ in range(random.randint(1, 7)):
        if "straight" in onward():
            route.append(onward()["straight"])
    kinds = [landmark.get(node) for node in route]
    if kinds[-1] is None or kinds[-1] in kinds[:-1] or len(set(route)) < len(route):
        return None
    clauses.append(random.choice(PHRASES["stop"]).format(KINDS[kinds[-1]]))
    text = random.choice((", then ", ", and ", ", ")).join(clauses).capitalize() + "."
    heading = round(graph.headings[start, facing])
    return Episode(name, f"{start}-{route[-1]}", text, tuple(route), heading)
