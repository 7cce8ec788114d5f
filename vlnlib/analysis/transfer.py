"""How a street split differs from what the agents were trained on."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from vlnlib.datasets import Dataset, load_dataset
from vlnlib.envs import StreetEnv
from vlnlib.envs.streets import FORWARD
from vlnlib.records import Run
from vlnlib.training.readers import Vocabulary


def split_facts(dataset: Dataset, splits: Sequence[str]) -> pd.DataFrame:
    """A column for each split."""
    known = {word for e in dataset.episodes("train") for word in Vocabulary.tokens(e.instruction)}

    def facts(split: str) -> dict[str, float]:
        episodes = dataset.episodes(split)
        env = StreetEnv(dataset.graph, episodes)
        words = [word for episode in episodes for word in Vocabulary.tokens(episode.instruction)]
        nodes = [len(episode.route) for episode in episodes]
        facing = env.teacher(*env.reset(episodes)) == FORWARD
        return {
            "starts facing along the route, %": 100 * float(facing.float().mean()),
            "words and marks in an instruction": len(words) / len(episodes),
            "of which not in train, %": 100 * sum(w not in known for w in words) / len(words),
            "nodes in a route: mean": float(np.mean(nodes)),
            "nodes in a route: standard deviation": float(np.std(nodes)),
        }

    return pd.DataFrame({split: facts(split) for split in splits})


def sets_off_right(runs: Sequence[Run], split: str) -> float:
    """The percentage of the runs' paths whose first move is the route's."""
    routes = {e.id: e.route for e in load_dataset(runs[0].config.dataset).episodes(split)}
    paths = [item for run in runs for item in run.episodes(split).path.items()]
    return 100 * sum(tuple(path[:2]) == routes[key][:2] for key, path in paths) / len(paths)
