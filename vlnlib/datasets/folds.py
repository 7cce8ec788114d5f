"""Cross-validation, for a set of episodes that is too small to spare a test split.

The episodes are dealt into folds. For each fold one agent is trained without it, and tested on it.
So every episode is tested once, by an agent that has never seen it.
"""

from collections.abc import Sequence

from vlnlib.datasets.types import Episode
from vlnlib.files import digest

FOLDS = 3


def split_of_fold(episodes: Sequence[Episode], fold: int, split: str) -> list[Episode]:
    """What the agent of a fold, counted from 0, has as its "train", "dev" or "test" split.

    A third of the next fold is its dev, on which its stop threshold is chosen. Episodes that share
    their start and goal stay together.
    """
    routes = sorted({episode.path_id for episode in episodes}, key=digest)  # a fixed shuffle
    test, dev = set(routes[fold::FOLDS]), set(routes[(fold + 1) % FOLDS :: 3 * FOLDS])
    chosen = {"train": set(routes) - dev - test, "dev": dev, "test": test}[split]
    return [episode for episode in episodes if episode.path_id in chosen]
