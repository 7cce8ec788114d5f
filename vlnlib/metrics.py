"""The scores, as pure functions of a graph, reference routes R and the agent's paths P.

A batch of B episodes is scored at once. Everything follows from `d[b, i, j]`, the distance from
node i of route b to node j of path b. Short routes and paths are padded with their last node, and
`route_nodes` and `path_nodes` [B], or `n` and `m`, count their real nodes.
"""

from collections.abc import Sequence
from functools import lru_cache
from itertools import chain

import numpy as np
import pandas as pd
from rapidfuzz.distance import Levenshtein

from vlnlib.datasets.distances import Hops, Metres
from vlnlib.datasets.types import Dataset, Episode, Floats, Graph, Ints
from vlnlib.errors import VLNError

__all__ = [
    "HEADLINE", "ROOM_THRESHOLD", "cls", "dtw", "hops", "metres", "ndtw", "room_scores", "score",
    "street_scores",
]  # fmt: skip

Paths = Sequence[Sequence[int]]
METRICS = {
    "streets": ("TC", "SPD", "SED", "CLS", "nDTW", "SDTW"),
    "rooms": ("TL", "NE", "OSR", "SR", "SPL", "nDTW", "SDTW", "CLS"),
}
HEADLINE = {"streets": "TC", "rooms": "SPL"}
STREET_THRESHOLD = 1  # hops: on streets, a walk succeeds if it ends at most so far from its goal
ROOM_THRESHOLD = 3.0  # metres: in rooms, a walk succeeds if it ends nearer than this to its goal
BATCH_NODES = 2**14  # path nodes scored at once: this bounds memory

hops = lru_cache(4)(Hops)  # hops(graph)(a, b) is the distance on streets
metres = lru_cache(4)(Metres)  # and metres(graph)(a, b) that in rooms


def dtw(d: Floats, route_nodes: Ints, path_nodes: Ints) -> Floats:
    """[B] the least summed distance over alignments that keep both R and P in order."""
    d = np.ascontiguousarray(d.transpose(1, 2, 0))  # episodes last, so that each step is a vector
    cost = np.full((d.shape[0] + 1, d.shape[1] + 1, d.shape[2]), np.inf)
    cost[0, 0] = 0
    # A row at a time of: cost[i, j] = d[i, j] + min(cost[i-1, j], cost[i-1, j-1], cost[i, j-1])
    for i, row in enumerate(d):
        cost[i + 1, 1:] = row + np.minimum(cost[i, 1:], cost[i, :-1])  # advance R, or both
        walked = row.cumsum(0)  # then advance P alone, as far as it pays
        cost[i + 1, 1:] = walked + np.minimum.accumulate(cost[i + 1, 1:] - walked)
    return cost[route_nodes, path_nodes, np.arange(d.shape[2])]


def ndtw(d: Floats, route_nodes: Ints, path_nodes: Ints, threshold: float) -> Floats:
    """[B] normalised dynamic time warping: 1 when P is R, falling as they part."""
    return np.asarray(np.exp(-dtw(d, route_nodes, path_nodes) / (threshold * route_nodes)))


def cls(
    d: Floats, route_nodes: Ints, route_length: Floats, path_length: Floats, threshold: float
) -> Floats:
    """[B] coverage of R by P, weighted by how well P's length fits what it covers."""
    real = np.arange(d.shape[1]) < route_nodes[:, None]
    coverage = (np.exp(-d.min(2) / threshold) * real).sum(1) / route_nodes
    expected = coverage * route_length
    return coverage * _ratio(expected, expected + abs(expected - path_length))


def street_scores(graph: Graph, routes: Paths, paths: Paths) -> dict[str, Floats]:
    """Per episode: SPD in hops, the others in percent. A turn on the spot adds no node."""
    R, n = pad(routes)
    P, m = _without_repeats(paths)
    # P and R share their start, so no two of their nodes are further apart than this limit.
    d = hops(graph)(R[:, :, None], P[:, None, :], limit=R.shape[1] + P.shape[1])
    success = d[:, -1, -1] <= STREET_THRESHOLD
    similarity = np.zeros(len(R))
    for b in np.flatnonzero(success):  # 1 - edits / max(|R|, |P|)
        similarity[b] = Levenshtein.normalized_similarity(
            R[b, : n[b]].tolist(), P[b, : m[b]].tolist()
        )
    fidelity = ndtw(d, n, m, STREET_THRESHOLD)
    return {
        "TC": 100.0 * success,  # task completion
        "SPD": d[:, -1, -1],  # shortest-path distance to the goal
        "SED": 100 * success * similarity,  # success weighted by edit distance
        "CLS": 100 * cls(d, n, (n - 1).astype(float), (m - 1).astype(float), STREET_THRESHOLD),
        "nDTW": 100 * fidelity,
        "SDTW": 100 * success * fidelity,
    }


def street_success(graph: Graph, episodes: Sequence[Episode], paths: Paths) -> Floats:
    """TC alone, which needs no search: does each path end on its goal, or next to it?"""
    ends = np.array([path[-1] for path in paths])
    goals = np.array([episode.route[-1] for episode in episodes])
    return 100.0 * ((ends == goals) | (graph.edges[ends, goals] > 0))


def room_scores(graph: Graph, routes: Paths, paths: Paths) -> dict[str, Floats]:
    """Per episode: TL and NE in metres, the others in percent. Turning adds no node."""
    R, n = pad(routes)
    P, m = _without_repeats(paths)
    distance = metres(graph)
    d = distance(R[:, :, None], P[:, None, :])
    route_length = distance(R[:, :-1], R[:, 1:]).sum(1)
    length = distance(P[:, :-1], P[:, 1:]).sum(1)
    to_goal = d[:, -1]  # from each node of the path
    shortest = to_goal[:, 0]
    success = to_goal[:, -1] < ROOM_THRESHOLD
    fidelity = ndtw(d, n, m, ROOM_THRESHOLD)
    return {
        "TL": length,  # trajectory length
        "NE": to_goal[:, -1],  # navigation error
        "OSR": 100.0 * (to_goal.min(1) < ROOM_THRESHOLD),  # oracle success: it came near
        "SR": 100.0 * success,  # success rate
        # success weighted by path length
        "SPL": 100 * success * _ratio(shortest, np.maximum(shortest, length)),
        "nDTW": 100 * fidelity,
        "SDTW": 100 * success * fidelity,
        "CLS": 100 * cls(d, n, route_length, length, ROOM_THRESHOLD),
    }


def score(dataset: Dataset, episodes: Sequence[Episode], paths: Paths) -> pd.DataFrame:
    """A row of scores for each episode. Each path starts at its episode's start."""
    if not episodes or len(episodes) != len(paths):
        raise VLNError(f"need one path for each episode; got {len(paths)} for {len(episodes)}")
    scores = street_scores if dataset.setting == "streets" else room_scores
    routes = [episode.route for episode in episodes]
    size = max(1, BATCH_NODES // max(map(len, paths)))
    batches = [
        scores(dataset.graph, routes[i : i + size], paths[i : i + size])
        for i in range(0, len(routes), size)
    ]
    columns = {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}
    return pd.DataFrame(columns, pd.Index([episode.id for episode in episodes], name="instr_id"))


def orar_scores(episodes: Sequence[Episode], scores: pd.DataFrame) -> pd.DataFrame:
    """Street `scores`, with nDTW and SDTW also as ORAR's and VLN-Transformer's code has them.

    That code divides DTW by 2√|R|, where `ndtw` divides by STREET_THRESHOLD · |R|. So one is a
    power of the other.
    """
    nodes = np.array([len(episode.route) for episode in episodes])
    fidelity = (scores["nDTW"] / 100) ** (STREET_THRESHOLD * nodes / (2 * np.sqrt(nodes)))
    return scores.assign(**{"nDTW-ORAR": 100 * fidelity, "SDTW-ORAR": scores["TC"] * fidelity})


def route_spl(graph: Graph, episodes: Sequence[Episode], scores: pd.DataFrame) -> pd.DataFrame:
    """Room `scores`, with SPL also as HAMT's and DUET's code has it: against the route's length.

    That differs from the shortest distance when a route makes a detour, as R4R's do.
    """
    R, _ = pad([episode.route for episode in episodes])
    length = metres(graph)(R[:, :-1], R[:, 1:]).sum(1)
    efficiency = _ratio(length, np.maximum(length, scores["TL"].to_numpy()))
    return scores.assign(**{"SPL-route": scores["SR"] * efficiency})


def pad(paths: Paths) -> tuple[Ints, Ints]:
    """[B, longest] nodes, each row padded with its last, and [B] lengths."""
    lengths = np.fromiter(map(len, paths), np.int64, len(paths))
    return _rows(np.fromiter(chain.from_iterable(paths), np.int64), lengths), lengths


def _rows(nodes: Ints, lengths: Ints) -> Ints:
    starts = lengths.cumsum() - lengths
    return nodes[starts[:, None] + np.minimum(np.arange(lengths.max()), lengths[:, None] - 1)]


def _without_repeats(paths: Paths) -> tuple[Ints, Ints]:
    nodes, _ = pad(paths)
    moved = np.diff(nodes, prepend=-1) != 0
    return _rows(nodes[moved], moved.sum(1)), moved.sum(1)


def _ratio(part: Floats, whole: Floats) -> Floats:
    """part / whole, where nothing out of nothing is a full score."""
    return np.divide(part, whole, out=np.ones(len(part)), where=whole > 0)
