"""Where street agents go wrong, and what oracles and thresholds change. All from recorded runs.

Beside them stands a null agent, which reads and sees nothing and only counts its hops. It walks
straight on, and stops after the number of hops that suits the most training routes. A trained
agent's score with an oracle shows a skill only as far as it is above this agent's.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch

from vlnlib.analysis.facts import remembered
from vlnlib.analysis.provenance import with_cautions
from vlnlib.analysis.statistics import by_column, by_seed, estimate, experiments_of, runs_of
from vlnlib.datasets import Dataset, Episode, load_dataset
from vlnlib.datasets.catalogue import DATASETS
from vlnlib.envs import IGNORE, StreetEnv
from vlnlib.envs.baselines import visited
from vlnlib.envs.streets import FORWARD, STOP
from vlnlib.metrics import HEADLINE, street_success
from vlnlib.records import Run
from vlnlib.training.declarations import label

ORACLES = ("none", "direction", "stop")
OUTCOMES = ("success", "stopped early", "stopped late", "wrong turn")


def outcome(route: Sequence[int], path: Sequence[int], success: bool) -> str:
    """A failure is named after its first mistake."""
    if success:
        return "success"
    if tuple(path[: len(route) - 1]) == tuple(route[:-1]):  # it came next to the goal, and went on
        return "stopped late"
    return "stopped early" if tuple(path) == tuple(route[: len(path)]) else "wrong turn"


def with_oracle(
    runs: Sequence[Run], experiment: str, split: str, oracle: str | None
) -> pd.DataFrame:
    """[episodes, seeds] TC when the teacher supplies the "direction", the "stop", or nothing."""
    return by_seed(runs_of(runs, experiment), split, lambda run: run.scores(split, oracle).TC)


def of_hop_counter(run: Run, split: str, oracle: str | None) -> pd.DataFrame:
    """[episodes, 1] `with_oracle` for an agent that only counts hops, on this run's episodes."""
    successes = hop_counter_successes(run.config.dataset, split, run.config.max_steps)
    completed, ids = successes[oracle or "none"], run.scores(split).index
    return by_seed([run], split, lambda _: pd.Series(100.0 * ids.isin(completed), ids))


def at_thresholds(runs: Sequence[Run], experiment: str, split: str) -> dict[float, pd.DataFrame]:
    """For each stop threshold, [episodes, seeds] TC, or in rooms SPL."""
    seeds = runs_of(runs, experiment)
    tables = [run.by_threshold(split) for run in seeds]
    return by_column(seeds, split, tables)


def at_best_threshold(runs: Sequence[Run], experiment: str) -> tuple[Any, pd.DataFrame]:
    """The threshold with the best mean TC on dev, and [episodes, seeds] its TC on test.

    A cross-validated run has a list of thresholds: each fold chooses on its own dev episodes.
    """
    run, best = runs_of(runs, experiment)[0], []
    dev, test = (at_thresholds(runs, experiment, split) for split in run.config.splits)
    dev_fold, test_fold = (run.folds(split).to_numpy() for split in run.config.splits)
    scores = test[0.5].copy()
    for fold in np.unique(dev_fold):
        means = {x: table[dev_fold == fold].to_numpy().mean() for x, table in dev.items()}
        best.append(max(means, key=means.__getitem__))
        scores[test_fold == fold] = test[best[-1]][test_fold == fold].to_numpy()
    return best if len(best) > 1 else best[0], scores


def threshold_table(runs: Sequence[Run]) -> pd.DataFrame:
    """Each experiment's reported score with its own stop rule, and with its tuned threshold."""
    names, rows, config = experiments_of(runs), [], runs[0].config
    (dev, test), metric = config.splits, HEADLINE[config.setting]
    for name in names:
        best, scores = at_best_threshold(runs, name)
        own = estimate(by_seed(runs_of(runs, name), test, lambda run: run.scores(test)[metric]))
        rows.append([str(own), ", ".join(map(str, np.ravel(best))), str(estimate(scores))])
    agents = pd.Index(map(label, names), name="agent")
    columns = [
        f"{test} {metric} as trained",
        f"best threshold on {dev}",
        f"{test} {metric} with it",
    ]
    return with_cautions(pd.DataFrame(rows, agents, columns), runs)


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
