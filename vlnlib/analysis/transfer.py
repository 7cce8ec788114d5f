"""How a street split differs from what the agents were trained on."""

from collections.abc import Sequence
from statistics import mean, pstdev

import pandas as pd

from vlnlib.analysis.facts import remembered
from vlnlib.datasets import Dataset
from vlnlib.envs import StreetEnv
from vlnlib.envs.streets import FORWARD
from vlnlib.training.readers import Vocabulary


def split_facts(dataset: Dataset | str, splits: Sequence[str]) -> pd.DataFrame:
    """A column for each split."""
    return pd.DataFrame({split: facts_of(dataset, split) for split in splits})


@remembered
def facts_of(dataset: Dataset, split: str) -> dict[str, float]:
    known = {word for e in dataset.episodes("train") for word in Vocabulary.tokens(e.instruction)}
    episodes = dataset.episodes(split)
    env = StreetEnv(dataset.graph, episodes)
    words = [word for episode in episodes for word in Vocabulary.tokens(episode.instruction)]
    nodes = [len(episode.route) for episode in episodes]
    facing = env.teacher(*env.reset(episodes)) == FORWARD
    return {
        "starts facing along the route, %": 100 * int(facing.sum()) / len(episodes),
        "words and marks in an instruction": len(words) / len(episodes),
        "of which not in train, %": 100 * sum(w not in known for w in words) / len(words),
        "nodes in a route: mean": mean(nodes),
        "nodes in a route: standard deviation": pstdev(nodes),
    }
