"""What a finished agent, or a baseline, is scored on, and the signs of whether it has learned."""

from functools import partial

import pandas as pd
import torch

from vlnlib.analysis.learning import SUCCESS, Signs, null_success, setting_off
from vlnlib.datasets import Dataset, load_dataset
from vlnlib.datasets.types import has_goals
from vlnlib.envs.baselines import visited
from vlnlib.metrics import HEADLINE, score, street_success
from vlnlib.records import AFTER_STEP, Evaluation, episode_table
from vlnlib.study.probes import cut_at_thresholds, never_stop, probe, probe_recovery
from vlnlib.training.batches import check_length, share_of
from vlnlib.training.build import build_env
from vlnlib.training.config import Config
from vlnlib.training.navigator import Navigator
from vlnlib.training.rollout import greedy

SAMPLE = 300  # about so many training episodes are walked


def evaluate(config: Config, navigator: Navigator | None) -> list[Evaluation]:
    """Every held-out split that has goals. Evaluations with an oracle come after the others."""
    dataset = load_dataset(config.dataset)
    splits = [x for x in dataset.splits if x != "train" and has_goals(dataset.episodes(x))]
    if navigator is None:
        return _untrained(config, dataset, splits)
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
    if config.retold and config.speaker.retell:
        episodes = config.speaker.retell(config, episodes)
    table = episode_table(dataset, episodes, navigator.paths(episodes))
    if config.instructions == 1 and not navigator.search:
        walks = navigator.walk(episodes, partial(never_stop, navigator), exact=False)
        for threshold, paths in cut_at_thresholds(navigator.env, *walks).items():
            table[f"SPL@{threshold}"] = score(dataset, episodes, paths).SPL
        if split == config.splits[1] and navigator.env.panoramic and not config.tuning_share:
            for (kind, step), scores in probe_recovery(navigator, episodes).items():
                table[f"{AFTER_STEP}{kind} {step}"] = scores
    return [Evaluation(split, table)]


def _untrained(config: Config, dataset: Dataset, splits: list[str]) -> list[Evaluation]:
    kind = config.kind
    chosen = {split: dataset.episodes(split) for split in splits}
    if kind.episodes:
        chosen = kind.episodes(config, dataset)
    everything = [episode for episodes in chosen.values() for episode in episodes]
    env = build_env(config, dataset, everything, torch.device("cpu"), {})
    results = []
    for split, episodes in chosen.items():
        walks = kind.build(config, env, episodes)
        if not isinstance(walks, pd.DataFrame):
            walks = pd.DataFrame({"path": list(walks)})
        table = episode_table(dataset, episodes, walks.pop("path").tolist())
        table = table.join(walks.set_axis(table.index))
        results.append(Evaluation(split, table, "teacher" if kind.oracle else None))
    return results


def check_up(config: Config, navigator: Navigator) -> Signs:
    """`analysis.learning` reads the result."""
    dataset = load_dataset(config.dataset)
    episodes = dataset.episodes(config.splits[1])
    train = share_of(dataset.episodes("train"), config.training_share)
    poses, log_p = navigator.walk(episodes, greedy(navigator.agent), exact=False)
    last = log_p[:, -1]  # NaN for a walk that stopped before its last step
    spent = ~last[:, 0].isnan() & (
        navigator.agent.head.choose(last.nan_to_num()) != navigator.env.stop
    )
    routes = list(dict.fromkeys(episode.path_id for episode in train))
    chosen = set(routes[:: len(train) // SAMPLE + 1])  # each with all of its instructions
    sample = [episode for episode in train if episode.path_id in chosen]
    learned = score(dataset, sample, navigator.paths(sample, exact=False))
    return setting_off(dataset, episodes, visited(navigator.env, poses)) | {
        "out_of_steps": round(100 * float(spent.double().mean()), 2),
        "training_score": round(float(learned[HEADLINE[config.setting]].mean()), 2),
        "training_success": round(float(learned[SUCCESS[config.setting]].mean()), 2),
        "null_success": null_success(dataset, tuple(sample)),
    }
