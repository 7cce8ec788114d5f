"""Generated houses: rooms joined by doors, one object in each, three instructions for each path.

An instruction names some steps by direction and others only by the object in the next room, so
an agent must both read and look. Rooms are over 3 m apart: only the right one is a success.
"""

from dataclasses import replace
from itertools import pairwise, product
from random import Random

import numpy as np
from scipy.sparse.csgraph import dijkstra

from vlnlib.datasets.r2r import INSTRUCTIONS_PER_PATH, SECTORS
from vlnlib.datasets.render import render
from vlnlib.datasets.types import Dataset, Episode, Graph, Place, bearing

OBJECTS = (
    ("piano", "keyboard"), ("sink", "basin"), ("plant", "fern"), ("bathtub", "tub"),
    ("sofa", "couch"), ("rug", "carpet"), ("lamp", "light"), ("bed", "bunk"),
)  # fmt: skip
SEEN_HOUSES, UNSEEN_HOUSES = 40, 10
SIDE = 4  # a house has so many rooms each way
ROOM_WIDTH = 4.0  # metres
PATHS = {"train": 1200, "val_seen": 80, "val_unseen": 120}
TURNS = (
    ("go straight", "keep going ahead"),
    ("turn right", "go right"),
    ("turn around", "go behind you"),
    ("turn left", "go left"),
)
TOWARDS = ("walk to the {}", "head for the {}", "pass the {}")
ENDINGS = ("stop at the {}", "wait by the {}")


def make_houses(seed: int = 0) -> Dataset:
    random = Random(seed)
    graph = _floor_plans(random)
    objects = [random.randrange(len(OBJECTS)) for _ in graph.ids]
    doors = [
        (node, float(graph.headings[node, k]), 1.0, objects[graph.neighbours[node, k]])
        for node in range(len(graph))
        for k in range(graph.degree[node])
    ]
    captions = [[["a bare wall"] for _ in range(SECTORS)] for _ in graph.ids]
    for node, heading, _, kind in doors:
        sector = round(heading * SECTORS / 360) % SECTORS
        captions[node][sector] = [f"a doorway with a {OBJECTS[kind][0]} beyond it"]
    names = [OBJECTS[kind][0] for kind in objects]
    places = [Place(name, name, p[None, :2]) for name, p in zip(names, graph.position, strict=True)]

    _, before = dijkstra(graph.edges, return_predecessors=True)
    seen_rooms, used, splits = SEEN_HOUSES * SIDE**2, set(), {}
    for split, count in PATHS.items():
        rooms = range(seen_rooms, len(graph)) if split == "val_unseen" else range(seen_rooms)
        episodes: list[Episode] = []
        while len(episodes) < count * INSTRUCTIONS_PER_PATH:
            start = random.choice(rooms)
            route = [start - start % SIDE**2 + random.randrange(SIDE**2)]
            while route[0] != start:
                route.insert(0, int(before[start, route[0]]))
            path_id = f"{start}-{route[-1]}"
            if 3 <= len(route) <= 5 and path_id not in used:
                used.add(path_id)
                path = Episode("", path_id, "", tuple(route), 90 * random.randrange(4))
                episodes += [
                    replace(
                        path,
                        id=f"{path_id}_{k}",
                        instruction=_describe(path, graph, objects, random),
                    )
                    for k in range(INSTRUCTIONS_PER_PATH)
                ]
        splits[split] = episodes.copy
    buildings = tuple(name.split("-")[0] for name in graph.ids)
    pictures = render(graph, doors)
    return Dataset(
        "houses", "rooms", graph, splits, places.copy, captions.copy, buildings, pictures
    )


def _floor_plans(random: Random) -> Graph:
    """Each house is a grid of rooms. Random doors join them all, and a few more make loops."""
    ids: list[str] = []
    position, links = [], []
    cells = list(product(range(SIDE), repeat=2))
    for house in range(SEEN_HOUSES + UNSEEN_HOUSES):
        node = {cell: len(ids) + k for k, cell in enumerate(cells)}
        ids += [f"house{house}-{x}{y}" for x, y in cells]
        position += [
            [*(ROOM_WIDTH * c + random.uniform(-0.4, 0.4) for c in cell), 0] for cell in cells
        ]
        walls = [((x, y), b) for x, y in cells for b in ((x + 1, y), (x, y + 1)) if b in node]
        random.shuffle(walls)
        part = {cell: cell for cell in cells}
        for a, b in walls:
            if part[a] != part[b] or random.random() < 0.5:
                links += [(node[a], node[b]), (node[b], node[a])]
                part = {cell: part[a] if p == part[b] else p for cell, p in part.items()}
    return Graph.from_links(ids, np.array(position), links)


def _describe(path: Episode, graph: Graph, objects: list[int], random: Random) -> str:
    clauses, facing = [], path.heading
    for here, there in pairwise(path.route):
        heading = float(bearing(graph.position[there] - graph.position[here]))
        turn = random.choice(TURNS[round((heading - facing) / 90) % 4])
        name = random.choice(OBJECTS[objects[there]])
        in_view = [objects[n] for n in graph.neighbours[here, : graph.degree[here]]]
        unmistakable = in_view.count(objects[there]) == 1
        if there == path.route[-1]:
            ending = random.choice(ENDINGS).format(name)
            clauses.append(ending if unmistakable else f"{turn} and {ending}")
        else:
            by_object = unmistakable and random.random() < 0.5
            clauses.append(random.choice(TOWARDS).format(name) if by_object else turn)
        facing = heading
    return random.choice((", then ", ", ")).join(clauses).capitalize() + "."
