"""Using a finished run's agent again: to walk, to be scored elsewhere, or for the leaderboard."""

import math
import warnings
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from vlnlib.datasets import load_dataset
from vlnlib.datasets.catalogue import DATASETS
from vlnlib.datasets.types import has_goals
from vlnlib.edits import check_in_effect, edited_since, edits_of, mark
from vlnlib.envs import RoomEnv
from vlnlib.envs.baselines import random_paths
from vlnlib.errors import VLNError, command
from vlnlib.records import Run
from vlnlib.study.evaluation import evaluate_split
from vlnlib.study.experiments import Job, changes_text
from vlnlib.training.batches import check_length
from vlnlib.training.checkpoint import WEIGHTS, Checkpoint
from vlnlib.training.config import Config
from vlnlib.training.device import one_core, pick_device
from vlnlib.training.loading import restore_navigator
from vlnlib.training.navigator import Navigator


def load_navigator(run: Run, device: str = "cpu", dataset: str = "") -> Navigator:
    """A run's trained agent, ready to follow instructions in its own data set, or in another."""
    if not run.trained:
        raise VLNError(f"{run} was not trained here, so it has no agent")
    if folds := DATASETS[run.record.get("trained_on", run.config.dataset)].folds:
        raise VLNError(f"{run} has an agent for each fold; set dataset to one, such as {folds[0]}")
    path = run.folder / WEIGHTS
    if not path.exists():
        raise VLNError(f"{run} has no weights here; {_how_to_retrain(run)}")
    saved, moved = Checkpoint.load(path), dict.fromkeys(["dataset", "max_steps"])  # by evaluate_run
    if saved.config.departures() | moved != run.config.departures() | moved:
        raise VLNError(f"{path} belongs to another run; delete its folder")
    for part, declared in run.config.declarations.items():
        recorded = run.record["inputs"].get("method" if part == "agent" else part, 1)
        if part != "speaker" and declared.identity != recorded:  # a speaker has no part in walking
            problem = f"the code of {run}'s {part} has changed since it was trained"
            warnings.warn(problem, stacklevel=2)
    if remark := edited_since([run]):
        warnings.warn(f"{run} will walk by today's code, but {remark}", stacklevel=2)
    with one_core():
        return restore_navigator(
            saved, _as_trained(saved, _config_on(run, dataset)), pick_device(device)
        )


def evaluate_run(
    run: Run, dataset: str = "", splits: Sequence[str] = (), device: str = "cpu"
) -> Run:
    """Score a run's stored weights on these splits of a data set, by default its reported one.

    The result works in tables and plots like any other run. It is not stored.
    """
    config = _config_on(run, dataset)
    check_in_effect([config])
    world, navigator, results = load_dataset(config.dataset), None, []
    for split in [splits] if isinstance(splits, str) else splits or config.splits[1:]:
        if not has_goals(episodes := world.episodes(split)):
            raise VLNError(f"{world.name} {split} has no goals, so it cannot be scored here")
        navigator = navigator or load_navigator(run, device, dataset)
        check_length(navigator.env, episodes, f"{world.name} {split}")
        with one_core():
            results.append(evaluate_split(config, navigator, split)[0])  # with no oracle
    changed = {*run.changes, *(name for name, x in config if x != getattr(run.config, name))}
    job = Job(run.name, tuple(changed), run.record["profile"], config)
    record = {k: x for k, x in run.record.items() if k in ("profile", "inputs", "cost")}
    record |= job.description()
    # Its name keeps it apart from the runs that were trained on this data set, or by this code.
    changes = job.changes | mark(run.edits)
    if (edits := edits_of(config)) != run.edits:
        changes["walked_by"] = mark(edits).get("edited", "released")
    if (home := run.record.get("trained_on", run.config.dataset)) != config.dataset:
        changes["trained_on"] = record["trained_on"] = home
        if home in DATASETS["touchdown-small"].folds:
            problem = f"{run} has trained in the area that the other street data sets hold out"
            warnings.warn(f"{problem}, so this is no test in new streets", stacklevel=2)
    record["experiment"] = run.name + changes_text(changes)
    return Run.in_memory(run.folder, record, results)


def _config_on(run: Run, dataset: str) -> Config:
    """The run's config in another data set, with that data set's step limit if it has one.

    A street agent keeps its own limit, because it has learned a vector for each step's number.
    """
    if dataset in ("", run.config.dataset):
        return run.config
    if (other := DATASETS[dataset]).setting != run.config.setting:
        raise VLNError(f"{run} works in {run.config.setting}, and {dataset} has {other.setting}")
    limit = other.settings.get("max_steps") if other.setting == "rooms" else None
    return run.config.replace(dataset=dataset, max_steps=limit or run.config.max_steps)


def _how_to_retrain(run: Run) -> str:
    minutes = run.record["cost"]["training_seconds"] / 60 + 0.6  # and evaluation
    words = [run.name, "--profile", run.record["profile"], "--seed", run.config.seed, "--retrain"]
    for setting, value in run.changes.items():
        words += ["-p", setting, value]
    first = ""
    if {"encoder", "caption_model"} & run.record["inputs"].keys():
        first = ", after language-model features that can take an hour or more the first time"
    return f"retraining it takes about {minutes:.0f} min{first}: {command('train', *words)}"


def _as_trained(saved: Checkpoint, config: Config) -> Config:
    """The config with two choices spelt out that some stored runs made without recording them."""
    if config.blind or config.setting != "streets":
        return config
    if config.observations == "resnet" and "feature_heading" not in dict(config):
        from vlnlib.vision.image_features import heading_once_guessed, papers_features

        return config.replace(feature_heading=heading_once_guessed(papers_features("streets")))
    if (config.agent, config.observations) == ("ga", "drawn"):
        channels = len(saved.part("agent")["vision.convolutions.0.weight"])
        return config.replace(arcs_cnn=channels == 32)
    return config


def submission(run: Run, split: str = "test", device: str = "cpu") -> list[dict[str, Any]]:
    """`instr_id` and `trajectory` for each episode. A step is [viewpoint, heading, elevation].

    A split that the run has not recorded, such as R2R's test, is walked now.
    """
    if run.config.setting != "rooms":
        raise VLNError(f"the leaderboard is for rooms, and {run} is on streets")
    dataset = load_dataset(run.config.dataset)
    episodes, env = dataset.episodes(split), RoomEnv(dataset.graph)
    if split in run.splits:
        walked = run.episodes(split).path
        if len(walked) < len(episodes):
            raise VLNError(f"{run} walked {len(walked):,} of {split}'s {len(episodes):,} episodes")
        paths = walked[[episode.id for episode in episodes]].tolist()
    elif run.config.agent == "random":
        paths = random_paths(env, episodes, run.config.seed)
    else:
        paths = load_navigator(run, device).paths(episodes)
    entries = []
    for episode, path in zip(episodes, paths, strict=True):
        poses = [env.start_pose(episode)]
        for here, there in pairwise(path):
            poses.append(
                int(env.after[poses[-1], env.graph.neighbours[here].tolist().index(there)])
            )
        steps = zip(path, env.heading[poses].tolist(), strict=True)
        trajectory = [[env.graph.ids[node], math.radians(heading), 0.0] for node, heading in steps]
        entries.append({"instr_id": episode.id, "trajectory": trajectory})
    return entries
