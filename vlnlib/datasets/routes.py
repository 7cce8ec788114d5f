"""More routes for the training buildings, for a speaker to describe."""

from random import Random

import numpy as np
from scipy.sparse.csgraph import dijkstra

from vlnlib.datasets.types import Dataset, Episode
from vlnlib.errors import VLNError

FEWEST, MOST, METRES = 5, 7, 5.0  # like R2R's own routes: 5 to 7 viewpoints, and 5 m or more


def shortest_routes(dataset: Dataset) -> list[tuple[int, ...]]:
    """Every shortest path of that size in a training building. R2R has 178,300."""
    routes, buildings = [], np.array(dataset.buildings)
    for building in sorted({dataset.buildings[e.route[0]] for e in dataset.episodes("train")}):
        nodes = np.flatnonzero(buildings == building)
        metres, before = dijkstra(dataset.graph.edges[nodes][:, nodes], return_predecessors=True)
        start, goal = np.nonzero((metres >= METRES) & (metres < np.inf))
        back = [goal]  # from all the goals at once; a walk that has reached its start stays there
        while len(back) < MOST:
            back.append(np.where(back[-1] == start, start, before[start, back[-1]]))
        fits = (back[MOST - 1] == start) & (back[FEWEST - 2] != start)
        walks = nodes[np.transpose(back[::-1])[fits]].tolist()
        routes += [tuple(dict.fromkeys(walk)) for walk in walks]
    return routes


def wordless_episodes(dataset: Dataset, count: int | None = None) -> list[Episode]:
    """So many of those routes, or all, with random headings and no instructions yet.

    They are the same for every run. Routes that a held-out split uses are left out.
    """
    splits = (dataset.episodes(split) for split in dataset.splits if split != "train")
    held_out = {(e.route[0], e.route[-1]) for episodes in splits for e in episodes}
    routes = [r for r in shortest_routes(dataset) if (r[0], r[-1]) not in held_out]
    if not routes:
        raise VLNError(
            f"the training buildings of {dataset.name} hold no shortest path of {FEWEST} to "
            f"{MOST} viewpoints and {METRES:g} m or more, so a speaker has nothing to describe"
        )
    random = Random(0)
    random.shuffle(routes)
    return [
        Episode(f"spoken-{k}_0", f"spoken-{k}", "", route, random.uniform(0, 360))
        for k, route in enumerate(routes[:count])
    ]
