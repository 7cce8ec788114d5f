"""More training data for free: a street map and its instructions with left and right swapped."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from vlnlib.datasets.types import Dataset, Episode, Graph
from vlnlib.errors import VLNError

GAP = 1000.0  # metres between the map and its image: far out of sight
IMAGE = " mirrored"  # ends the id of each node of the image
ENGLISH = re.compile(r"\b(left|right|straight|turn|go|walk|stop|the|and)\b", re.I)


def swap_sides(text: str) -> str:
    other = {"left": "right", "right": "left"}
    return re.sub(r"\b(left|right)(?=s?\b)", lambda m: other[m[0].lower()], text, flags=re.I)


def in_english(episodes: Sequence[Episode]) -> bool:
    """Whether most of these instructions are. `swap_sides` knows no other language."""
    foreign = [e for e in episodes if e.instruction and not ENGLISH.search(e.instruction)]
    return len(foreign) <= len(episodes) / 2


def ends(graph: Graph, route: Sequence[int]) -> tuple[str, str]:
    """The ids of a route's start and goal, which are the same for its mirror image."""
    return graph.ids[route[0]].removesuffix(IMAGE), graph.ids[route[-1]].removesuffix(IMAGE)


@lru_cache(1)  # for the next run on the same data
def with_mirror_image(dataset: Dataset) -> Dataset:
    """The data set with a reflected copy of its map, on which each training episode is repeated.

    Node n's image is node N + n. Other splits are unchanged.
    """
    graph, count = dataset.graph, len(dataset.graph)
    flip, shift = np.array([-1, 1, 1]), np.array([2 * graph.position[:, 0].max() + GAP, 0, 0])
    image = Graph(
        tuple(name + IMAGE for name in graph.ids),
        graph.position * flip + shift,
        graph.neighbours,
        -graph.headings % 360,
        None if graph.yaw is None else -graph.yaw % 360,
    )
    train = dataset.episodes("train")
    if not in_english(train):
        raise VLNError(
            f'mirror swaps the English words "left" and "right", and most instructions of '
            f"{dataset.name} are not in English; set mirror to false"
        )
    train += [
        replace(
            episode,
            instruction=swap_sides(episode.instruction),
            route=tuple(node + count for node in episode.route),
            heading=-episode.heading % 360,
        )
        for episode in train
    ]
    places = dataset.places()
    places = places + [replace(p, outline=p.outline * flip[:2] + shift[:2]) for p in places]
    pictures = dataset.panoramas
    return replace(
        dataset,
        graph=graph.plus(image),
        splits={s: partial(dataset.episodes, s) for s in dataset.splits} | {"train": train.copy},
        places=places.copy,
        panoramas=None if pictures is None else np.concatenate([pictures, pictures[..., ::-1]]),
    )
