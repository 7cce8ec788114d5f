"""Scoring anyone's trajectories from a file, and refusing those that no agent could have walked."""

from itertools import pairwise
from pathlib import Path
from typing import Any

import pandas as pd

from vlnlib.datasets import Dataset, Episode, Graph
from vlnlib.datasets.records import as_id, as_nodes, read_records
from vlnlib.datasets.types import has_goals
from vlnlib.errors import VLNError
from vlnlib.metrics import score

__all__ = ["score_file"]

MAX_STEPS = 10_000  # R2R's exhaustive beam searches walk under 1,000


def score_file(
    dataset: Dataset, split: str, path: Path | str, partial: bool = False
) -> pd.DataFrame:
    """A row of scores for each `{instr_id, trajectory}` in the file that belongs to the split."""
    paths = read_paths(dataset, split, [Path(path)], partial)
    found = [episode for episode in dataset.episodes(split) if episode.id in paths]
    return score(dataset, found, [paths[episode.id] for episode in found])


def read_paths(
    dataset: Dataset, split: str, files: list[Path], partial: bool = False
) -> dict[str, tuple[int, ...]]:
    """By episode id, the nodes that were walked."""
    episodes = {episode.id: episode for episode in dataset.episodes(split)}
    if not has_goals(dataset.episodes(split)):
        raise VLNError(f"{dataset.name} {split} has no goals, so it cannot be scored here")
    paths: dict[str, tuple[int, ...]] = {}

    def parse(entry: Any) -> None:
        if not isinstance(entry, dict):
            raise ValueError("expected an object with instr_id and trajectory")
        name = as_id(entry["instr_id"])
        if name in episodes:  # as on the leaderboard, other ids are ignored
            try:
                nodes = _walk(entry["trajectory"], episodes[name], dataset.graph)
                if paths.setdefault(name, nodes) != nodes:
                    raise ValueError("it is listed twice, with different trajectories")
            except ValueError as error:
                raise ValueError(f"episode {name}: {error}") from None

    for path in files:
        read_records(path, parse)
    missing = [name for name in episodes if name not in paths]
    if not paths:
        raise VLNError(f"{path} has no episode of {dataset.name} {split}, such as {missing[0]}")
    if missing and not partial:
        raise VLNError(
            f"{path} is missing {len(missing)} of the {len(episodes)} episodes of {split}, such as "
            f"{missing[0]}. Pass --partial to score the {len(paths)} that it has"
        )
    return paths


def _walk(steps: object, episode: Episode, graph: Graph) -> tuple[int, ...]:
    if not isinstance(steps, list):
        raise ValueError("the trajectory must be a list of steps")
    names = [name for step in steps[: MAX_STEPS + 1] for name in _names(step)]
    if max(len(steps), len(names)) > MAX_STEPS:
        raise ValueError(f"the trajectory is longer than the limit of {MAX_STEPS:,} steps")
    nodes = as_nodes(names, graph.index)
    if nodes[0] != episode.route[0]:
        raise ValueError(f"wrong start: {names[0]}, not {graph.ids[episode.route[0]]}")
    for a, b in pairwise(nodes):
        if a != b and b not in graph.neighbours[a].tolist() and a not in graph.neighbours[b]:
            raise ValueError(f"it jumps from {graph.ids[a]} to {graph.ids[b]} along no edge")
    return nodes


def _names(step: object) -> list[object]:
    """A step is a node id, a leaderboard's [id, heading, elevation], or a list of ids."""
    if not isinstance(step, list):
        return [step]
    is_triple = len(step) == 3 and all(isinstance(angle, int | float) for angle in step[1:])
    return step[:1] if is_triple else step
