"""A null agent for streets, which reads and sees nothing and only counts its hops.

It walks straight on, and stops after the number of hops that suits the most training routes. A
trained agent's score with an oracle shows a skill only as far as it is above this agent's.
"""

from collections import Counter
from collections.abc import Sequence

import torch

from vlnlib.analysis.facts import remembered
from vlnlib.datasets import Dataset, Episode, load_dataset
from vlnlib.datasets.catalogue import DATASETS
from vlnlib.envs import IGNORE, StreetEnv
from vlnlib.envs.baselines import visited
from vlnlib.envs.streets import FORWARD, STOP
from vlnlib.metrics import street_success

ORACLES = ("none", "direction", "stop")


def best_count(train: Sequence[Episode]) -> int:
    """The number of hops that ends on or next to the most goals; the smallest, if several do."""
    lengths = Counter(len(episode.route) - 1 for episode in train)
    return max(range(max(lengths) + 1), key=lambda k: lengths[k - 1] + lengths[k] + lengths[k + 1])


def counted_paths(
    env: StreetEnv, episodes: Sequence[Episode], hops: int, oracle: str
) -> list[list[int]]:
    """With the oracle "direction" the teacher steers it, and with "stop" it ends on the goal."""
    state, routes = env.reset(episodes)
    poses = [state.pose]
    for _ in range(env.max_steps):
        action = torch.full_like(state.pose, FORWARD)
        if oracle == "direction":
            advice = env.teacher(state, routes)
            action = torch.where((advice == IGNORE) | (advice == STOP), action, advice)
        if oracle == "stop":
            action[env.node[state.pose] == routes[:, -1]] = STOP
        state = env.step(state, action)
        poses.append(state.pose)
    paths = visited(env, torch.stack(poses, 1))
    return paths if oracle == "stop" else [path[: hops + 1] for path in paths]


@remembered
def hop_counter_successes(dataset: Dataset, split: str, max_steps: int) -> dict[str, list[str]]:
    """For each oracle, the ids of the episodes that it completes. `max_steps` is the setting.

    In a cross-validated data set, each fold counts by those of its training routes that the other
    folds are tested on. Any routes that it borrows from elsewhere may have other lengths.
    """
    found: dict[str, list[str]] = {oracle: [] for oracle in ORACLES}
    folds = [load_dataset(name) for name in DATASETS[dataset.name].folds]
    own = set(dataset.episodes("test" if folds else "train"))
    for part in folds or [dataset]:
        hops = best_count([episode for episode in part.episodes("train") if episode in own])
        episodes = part.episodes(split)
        env = StreetEnv(part.graph, episodes)
        env.max_steps = max_steps or env.max_steps
        for oracle in ORACLES:
            paths = counted_paths(env, episodes, hops, oracle)
            scores = street_success(part.graph, episodes, paths)
            found[oracle] += [e.id for e, score in zip(episodes, scores, strict=True) if score]
    return found
