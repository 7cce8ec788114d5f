"""What a finished agent, or a baseline, is scored on."""

from functools import partial

import torch

from vlnlib.datasets import Dataset, Episode, load_dataset
from vlnlib.datasets.types import has_goals
from vlnlib.metrics import score, street_success
from vlnlib.records import AFTER_STEP, Evaluation, episode_table
from vlnlib.training.build import build_env
from vlnlib.training.config import Config
from vlnlib.training.episodes import check_length
from vlnlib.training.navigator import Navigator
from vlnlib.training.recovery import probe_recovery
from vlnlib.training.speaking import load_speaker
from vlnlib.training.stop_probes import cut_at_thresholds, never_stop, probe


def evaluate(config: Config, navigator: Navigator | None) -> list[Evaluation]:
    """Every held-out split that has goals. Evaluations with an oracle come after the others."""
    dataset = load_dataset(config.dataset)
    splits = {name: dataset.episodes(name) for name in dataset.splits if name != "train"}
    splits = {name: episodes for name, episodes in splits.items() if has_goals(episodes)}
    if navigator is None:
        return _baseline(config, dataset, splits)
    check_length(navigator.env, splits[config.splits[1]], f"{dataset.name} {config.splits[1]}")
    if dataset.setting == "rooms":
        if config.retold:
            splits = {name: load_speaker(config).describe(e) for name, e in splits.items()}
        tables = {s: episode_table(dataset, e, navigator.paths(e)) for s, e in splits.items()}
        probed = config.instructions == 1 and not navigator.search
        for split, episodes in splits.items() if probed else ():
            walks = navigator.walk(episodes, partial(never_stop, navigator), exact=False)
            for threshold, paths in cut_at_thresholds(navigator.env, *walks).items():
                tables[split][f"SPL@{threshold}"] = score(dataset, episodes, paths).SPL
        if probed and navigator.env.panoramic and not config.tuning_share:
            unseen = config.splits[1]
            for (kind, step), scores in probe_recovery(navigator, splits[unseen]).items():
                tables[unseen][f"{AFTER_STEP}{kind} {step}"] = scores
        return [Evaluation(split, table) for split, table in tables.items()]
    plain, helped = [], []
    for split, episodes in splits.items():
        probes = probe(navigator, episodes)
        table = episode_table(dataset, episodes, probes.own)
        for threshold, paths in probes.by_threshold.items():
            table[f"TC@{threshold}"] = street_success(dataset.graph, episodes, paths)
        plain.append(Evaluation(split, table))
        for oracle, paths in probes.by_oracle.items():
            profile = probes.stop_probability if oracle == "direction" else None
            helped.append(
                Evaluation(split, episode_table(dataset, episodes, paths), oracle, profile)
            )
    return plain + helped


def _baseline(
    config: Config, dataset: Dataset, splits: dict[str, list[Episode]]
) -> list[Evaluation]:
    everything = [episode for episodes in splits.values() for episode in episodes]
    env = build_env(config, dataset, everything, torch.device("cpu"), {})
    oracle, walk = (
        "teacher" if config.kind.oracle else None,
        partial(config.kind.build, config, env),
    )
    return [Evaluation(s, episode_table(dataset, e, walk(e)), oracle) for s, e in splits.items()]
