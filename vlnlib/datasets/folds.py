"""Cross-validation, for a set of episodes that is too small to spare a test split.

The episodes are dealt into folds. For each fold one agent is trained without it, and tested on it.
So every episode is tested once, by an agent that has never seen its route or one much like it.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from vlnlib.datasets.types import Episode
from vlnlib.errors import VLNError

FOLDS = 3
OVERLAP = 0.5  # a route that has this share of its links in common with another stays with it


def split_of_fold(episodes: Sequence[Episode], fold: int, split: str) -> list[Episode]:
    """What the agent of a fold, counted from 0, has as its "train", "dev" or "test" split.

    The episodes are dealt into nine parts, of which each fold has three. One part of the next fold
    is its dev, on which its stop threshold is chosen.
    """
    parts: list[set[int]] = [set() for _ in range(3 * FOLDS)]
    for group in sorted(overlapping(episodes), key=len, reverse=True):
        min(parts, key=len).update(group)  # the emptiest part gets the whole group
    if not all(parts):
        raise VLNError(f"cross-validation needs {len(parts)} or more routes that don't overlap")
    test = set().union(*parts[fold::FOLDS])
    dev = parts[2 * FOLDS + (fold + 1) % FOLDS]
    chosen = {"train": set(range(len(episodes))) - dev - test, "dev": dev, "test": test}[split]
    return [episodes[i] for i in sorted(chosen)]


def overlapping(episodes: Sequence[Episode]) -> list[list[int]]:
    """The episodes' numbers, in groups that hold each route and all that overlap it."""
    links: dict[frozenset[int], int] = {}  # a link is the same in both directions
    walked = {
        (i, links.setdefault(frozenset(link), len(links)))
        for i, episode in enumerate(episodes)
        for link in (pairwise(episode.route) if len(episode.route) > 1 else [episode.route])
    }
    uses = csr_array((np.ones(len(walked)), np.array(list(walked)).T))  # [episodes, links]
    shared = (uses @ uses.T).toarray()
    count, group = connected_components(shared >= OVERLAP * shared.diagonal(), directed=False)
    return [np.flatnonzero(group == k).tolist() for k in range(count)]
