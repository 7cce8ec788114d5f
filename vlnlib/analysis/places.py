"""The place of each episode: its building, or its area of the city."""

import numpy as np

from vlnlib.analysis.facts import remembered
from vlnlib.datasets import Dataset
from vlnlib.datasets.types import Floats, Ints

HALVINGS = 4  # a street split is cut into 16 areas


@remembered
def places_of(dataset: Dataset, split: str) -> dict[str, int]:
    """By instr_id, the number of the episode's place."""
    episodes = dataset.episodes(split)
    if dataset.setting == "rooms":
        buildings = [dataset.buildings[episode.route[0]] for episode in episodes]
        place = np.unique(buildings, return_inverse=True)[1]
    else:
        middles = [episode.route[len(episode.route) // 2] for episode in episodes]
        place = areas(dataset.graph.position[middles, :2], HALVINGS)
    return dict(zip((episode.id for episode in episodes), place.tolist(), strict=True))


def areas(points: Floats, halvings: int) -> Ints:
    """[n] an area for each of the points [n, 2]. Each halving cuts across the longer side."""
    area = np.zeros(len(points), np.int64)
    if halvings and len(points) > 1:
        along = points[:, np.ptp(points, axis=0).argmax()]
        beyond = along > np.median(along)
        area[~beyond] = 2 * areas(points[~beyond], halvings - 1)
        area[beyond] = 2 * areas(points[beyond], halvings - 1) + 1
    return area
