"""What a finished agent, or a baseline, is scored on."""

from collections.abc import Sequence
from functools import partial

import pandas as pd
import torch

from vlnlib.datasets import Dataset, Episode, load_dataset
from vlnlib.datasets.types import has_goals
from vlnlib.envs.baselines import random_paths, teacher_paths
from vlnlib.metrics import Paths, score, street_success
from vlnlib.records import AFTER_STEP, AT_THRESHOLD, Evaluation
from vlnlib.training.build import build_env
from vlnlib.training.config import Config
from vlnlib.training.navigator import Navigator
from vlnlib.training.recovery import probe_recovery
from vlnlib.training.stop_probes import probe


def evaluate(config: Config, navigator: Navigator | None) -> list[Evaluation]:
    """Every held-out split that has goals. Evaluations with an oracle come after the others."""
    dataset = load_dataset(config.dataset)
    splits = {name: dataset.episodes(name) for name in dataset.splits if name != "train"}
    splits = {name: episodes for name, episodes in splits.items() if has_goals(episodes)}
    if navigator is None:
        return _baseline(config, dataset, splits)
    if dataset.setting == "rooms":
        tables = {s: _table(dataset, e, navigator.paths(e)) for s, e in splits.items()}
        if config.instructions == 1 and not config.tuning_share:
            unseen = config.splits[1]
            for (kind, step), scores in probe_recovery(navigator, splits[unseen]).items():
                tables[unseen][f"{AFTER_STEP}{kind} {step}"] = scores
        return [Evaluation(split, table) for split, table in tables.items()]
    plain, helped = [], []
    for split, episodes in splits.items():
        probes = probe(navigator, episodes)
        table = _table(dataset, episodes, probes.own)
        for threshold, paths in probes.by_threshold.items():
            table[f"{AT_THRESHOLD}{threshold}"] = street_success(dataset.graph, episodes, paths)
        plain.append(Evaluation(split, table))
        for oracle, paths in probes.by_oracle.items():
            profile = probes.stop_probability if oracle == "direction" else None
            helped.append(Evaluation(split, _table(dataset, episodes, paths), oracle, profile))
    return plain + helped


def _baseline(
    config: Config, dataset: Dataset, splits: dict[str, list[Episode]]
) -> list[Evaluation]:
    everything = [episode for episodes in splits.values() for episode in episodes]
    env = build_env(config, dataset, everything, torch.device("cpu"))
    oracle = "teacher" if config.agent == "teacher" else None
    walk = teacher_paths if oracle else partial(random_paths, seed=config.seed)
    return [Evaluation(s, _table(dataset, e, walk(env, e)), oracle) for s, e in splits.items()]


def _table(dataset: Dataset, episodes: Sequence[Episode], paths: Paths) -> pd.DataFrame:
    table = score(dataset, episodes, paths)
    table.insert(0, "path", pd.Series(paths, table.index))
    table.insert(0, "path_id", [episode.path_id for episode in episodes])
    return table
