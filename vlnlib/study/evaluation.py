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
    splits = [x for x in dataset.splits if x != "train" and has_goals(dataset.episodes(x))]
    if navigator is None:
        return _baseline(config, dataset, {split: dataset.episodes(split) for split in splits})
    reported = config.splits[1]
    check_length(navigator.env, dataset.episodes(reported), f"{dataset.name} {reported}")
    results = [x for split in splits for x in evaluate_split(config, navigator, split)]
    return sorted(results, key=lambda result: result.oracle is not None)


def evaluate_split(config: Config, navigator: Navigator, split: str) -> list[Evaluation]:
    """The agent's own walks, and then on streets those with each oracle."""
    dataset = load_dataset(config.dataset)
    episodes = dataset.episodes(split)
    navigator.check_words(episodes, f"{dataset.name} {split}")
    if dataset.setting == "streets":
        probes = probe(navigator, episodes)
        own = navigator.paths(episodes) if navigator.search else probes.own
        table = episode_table(dataset, episodes, own)
        for threshold, paths in probes.by_threshold.items():
            table[f"TC@{threshold}"] = street_success(dataset.graph, episodes, paths)
        results = [Evaluation(split, table)]
        for oracle, paths in probes.by_oracle.items():
            profile = probes.stop_probability if oracle == "direction" else None
            helped = episode_table(dataset, episodes, paths)
            results.append(Evaluation(split, helped, oracle, profile))
        return results
    if config.retold:
        episodes = load_speaker(config).describe(episodes)
    table = episode_table(dataset, episodes, navigator.paths(episodes))
    if config.instructions == 1 and not navigator.search:
        walks = navigator.walk(episodes, partial(never_stop, navigator), exact=False)
        for threshold, paths in cut_at_thresholds(navigator.env, *walks).items():
            table[f"SPL@{threshold}"] = score(dataset, episodes, paths).SPL
        if split == config.splits[1] and navigator.env.panoramic and not config.tuning_share:
            for (kind, step), scores in probe_recovery(navigator, episodes).items():
                table[f"{AFTER_STEP}{kind} {step}"] = scores
    return [Evaluation(split, table)]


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
