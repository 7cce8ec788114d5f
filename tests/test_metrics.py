import math
from itertools import product
from random import Random

import networkx as nx
import numpy as np
import pytest

from benchmarks import simulators
from tests.helpers import graph_of
from vlnlib import metrics
from vlnlib.datasets import distances
from vlnlib.datasets.distances import Hops

CELLS = list(product(range(4), range(3)))
GRID = graph_of(
    CELLS,
    [
        (i, j)
        for i, j in product(range(12), repeat=2)
        if i < j and math.dist(CELLS[i], CELLS[j]) == 1
    ],
)


def one(scores, route, path):
    route, path = (
        [CELLS.index((int(x), int(y))) for x, y in text.split()] for text in (route, path)
    )
    return {name: value[0] for name, value in scores(GRID, [route], [path]).items()}


def test_r4r_vectors_for_dtw():
    """R4R's route cuts corners, which is no obstacle to measuring distances from it."""
    scores = one(metrics.room_scores, "00 10 21 32", "00 10 20 30")
    assert scores["nDTW"] == scores["SDTW"] == pytest.approx(77.88007831)
    assert one(metrics.room_scores, "00 10 21 32", "00 10")["SDTW"] == 0


@pytest.mark.parametrize(
    ("route", "cls"), [("00 01 11 21 31 32", 81.99491513), ("01 11 21 31", 44.19719610)]
)
def test_r4r_vectors_for_cls(route, cls):
    assert one(metrics.room_scores, route, "00 10 11 21 22 32")["CLS"] == pytest.approx(cls)


def test_street_scores_by_hand_and_turns_add_no_node():
    coverage = (5 + math.exp(-1)) / 6
    ndtw = 100 * math.exp(-1 / 6)
    cls = 100 * coverage * 5 * coverage / (5 * coverage + 5 * coverage - 4)
    expected = dict(TC=100, SPD=1, SED=100 * 5 / 6, CLS=cls, nDTW=ndtw, SDTW=ndtw)
    assert one(metrics.street_scores, "00 10 20 30 31 32", "00 00 10 20 30 30 31") == pytest.approx(
        expected
    )


def test_room_success_is_strictly_under_three_metres():
    stays = one(metrics.room_scores, "00 10 20 30", "00")
    assert (stays["NE"], stays["SR"], stays["OSR"], stays["TL"]) == (3, 0, 0, 0)
    returns = one(metrics.room_scores, "00 10 20 30", "00 10 00")
    assert (returns["SR"], returns["OSR"]) == (0, 100)
    assert one(metrics.room_scores, "00 10 20 30", "00 01 11 21 31 30")["SPL"] == pytest.approx(60)


@pytest.mark.parametrize("seed", range(20))
def test_hops_match_breadth_first_search(seed):
    """Sparse random graphs have chains, dead ends, loops and parallel blocks. Add a bare ring."""
    random = Random(seed)
    plain = nx.cycle_graph(30) if seed % 2 else nx.random_labeled_tree(30, seed=seed)
    plain.add_edges_from(random.sample(range(30), 2) for _ in range(seed // 3))
    nx.add_cycle(plain, [30, 31, 32, 33, 34])
    graph, nodes = graph_of([(k, 0) for k in range(35)], list(plain.edges)), np.arange(35)
    assert np.array_equal(
        Hops(graph)(nodes[:, None], nodes[None]), nx.floyd_warshall_numpy(plain, range(35))
    )


@pytest.mark.parametrize(
    ("name", "plain"), [("town", simulators.street_scores), ("houses", simulators.room_scores)]
)
def test_batched_scores_match_the_plain_ones(request, monkeypatch, name, plain):
    monkeypatch.setattr(metrics, "BATCH_NODES", 500)
    dataset, random = request.getfixturevalue(name), Random(0)
    world, episodes, paths = simulators.World(dataset), dataset.episodes("train")[:150], []
    for episode in episodes:
        path = list(episode.route[: random.randint(1, len(episode.route))])
        for _ in range(random.choice([0, 2, 12])):
            path.append(random.choice([path[-1], *world.graph[path[-1]]]))
        paths.append(path)
    expected = [
        pytest.approx(plain(world, e.route, path)) for e, path in zip(episodes, paths, strict=True)
    ]
    assert metrics.score(dataset, episodes, paths).to_dict("records") == expected


def test_a_large_building_gives_the_same_distances_without_a_table(houses, monkeypatch):
    full = distances.Metres(houses.graph)
    monkeypatch.setattr(distances, "TABLE_NODES", 2)
    monkeypatch.setattr(distances, "KEPT_DISTANCES", 7 * full.width)
    searched = distances.Metres(houses.graph)
    routes = np.array([e.route[:3] for e in houses.episodes("val_unseen")[::9]])
    a, b = houses.graph.neighbours[routes[:, 0], :, None], routes[:, None]  # as the teacher asks
    assert np.array_equal(searched(a, b), full(a, b))
    assert searched(routes[0, 0], routes[0, 2]) == full(routes[0, 0], routes[0, 2]) > 0
    assert searched.table is None and len(searched.rows) <= 7
