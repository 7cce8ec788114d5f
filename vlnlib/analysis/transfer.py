"""How a street split differs from what the agents were trained on."""

from collections.abc import Sequence
from statistics import mean, pstdev

import pandas as pd

from vlnlib.analysis.facts import remembered
from vlnlib.datasets import Dataset, load_dataset
from vlnlib.envs import StreetEnv
from vlnlib.envs.streets import FORWARD
from vlnlib.records import Run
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


def sets_off_right(runs: Sequence[Run], split: str) -> float:
    """The percentage of the runs' paths whose first move is the route's."""
    right = sum(first_moves_right(run, split) for run in runs)
    return 100 * right / sum(len(run.scores(split)) for run in runs)


@remembered
def first_moves_right(run: Run, split: str) -> int:
    routes = {e.id: e.route for e in load_dataset(run.config.dataset).episodes(split)}
    return sum(tuple(path[:2]) == routes[key][:2] for key, path in run.episodes(split).path.items())
