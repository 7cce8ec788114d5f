"""Time and memory at ten times the episodes and ten times the graph, on generated grid cities."""

import tracemalloc
from itertools import pairwise
from random import Random
from typing import Any

import numpy as np

from benchmarks.speed import Rows, seconds
from vlnlib.datasets import Dataset, Episode, Graph
from vlnlib.datasets.types import Place
from vlnlib.envs import StreetEnv
from vlnlib.envs.baselines import teacher_paths
from vlnlib.envs.street_views import PlaceViews
from vlnlib.metrics import hops, score

BLOCK, ROUTE = 10, 40  # nodes, as in Manhattan


def city(side: int, episodes: int) -> Dataset:
    """`side` × `side` junctions, a place at every fifth node, and random routes."""
    along = range((side - 1) * BLOCK + 1)
    streets = [[(BLOCK * k, i) for i in along] for k in range(side)]
    streets += [[(y, x) for x, y in street] for street in streets]
    index = {p: n for n, p in enumerate(sorted({p for street in streets for p in street}))}
    links = [(index[p], index[q]) for street in streets for p, q in pairwise(street)]
    position = 10.0 * np.array([(x, y, 0) for x, y in index])
    graph = Graph.from_links([str(p) for p in index], position, links + [(b, a) for a, b in links])
    random, walks = Random(0), []
    for k in range(episodes):
        route = [random.randrange(len(graph))]
        while len(route) < ROUTE:
            ways = graph.neighbours[route[-1], : graph.degree[route[-1]]].tolist()
            route.append(random.choice([n for n in ways if n not in route[-2:]]))
        walks.append(Episode(str(k), str(k), "", tuple(route), graph.headings[route[0], 0]))
    places = [Place("", "cafe", point[None, :2] + 5) for point in position[::5]]
    return Dataset("grid", "streets", graph, {"all": walks.copy}, places.copy)


def scaling() -> Rows:
    """The work: build every table, walk the teacher along each route, and score it."""
    rows: Rows = []
    for side, count in ((40, 800), (40, 8000), (125, 800), (125, 8000)):
        dataset = city(side, count)

        def work(dataset: Dataset = dataset) -> Any:
            hops.cache_clear()
            episodes = dataset.episodes("all")
            env = StreetEnv(dataset.graph, episodes, lambda env: PlaceViews(dataset, env))
            score(dataset, episodes, teacher_paths(env, episodes))
            return env

        time = seconds(work, 1)
        tracemalloc.start()  # sees Python's and NumPy's memory; torch's tables are added below
        env = work()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        tables = sum(
            getattr(x, "nbytes", 0) for part in (env, env.views) for x in vars(part).values()
        )
        rows.append(
            {
                "nodes": len(dataset.graph),
                "episodes": count,
                "seconds": time,
                "MB": (peak + tables) / 2**20,
            }
        )
        rows[-1] |= {f"× {name}": rows[-1][name] / rows[0][name] for name in ("seconds", "MB")}
    return rows
