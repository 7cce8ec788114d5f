"""From prediction files to one path for each episode, and to its scores."""

import warnings
from collections.abc import Collection, Sequence
from pathlib import Path

import pandas as pd

from vlnlib.datasets import Dataset
from vlnlib.errors import VLNError
from vlnlib.files import user_path
from vlnlib.metrics import score
from vlnlib.scoring.episodes import describe, episodes_of, match
from vlnlib.scoring.predictions import Prediction

Files = Path | str | Sequence[Path | str]


def score_file(dataset: Dataset, split: str, path: Files, partial: bool = False) -> pd.DataFrame:
    """A row of scores for each episode of the split that the file, folder or files predict."""
    return score_paths(dataset, split, read_paths(dataset, split, path, partial))


def score_paths(dataset: Dataset, split: str, paths: dict[str, tuple[int, ...]]) -> pd.DataFrame:
    found = [episode for episode in episodes_of(dataset, split).values() if episode.id in paths]
    return score(dataset, found, [paths[episode.id] for episode in found])


def read_paths(
    dataset: Dataset, split: str, files: Files, partial: bool = False
) -> dict[str, tuple[int, ...]]:
    """By episode id, the nodes that were walked. A warning tells of any entries left out.

    Every episode of the split must be there, unless `partial` is set.
    """
    return {name: nodes for name, (nodes, _) in read_walks(dataset, split, files, partial).items()}


def read_walks(
    dataset: Dataset, split: str, files: Files, partial: bool
) -> dict[str, tuple[tuple[int, ...], Prediction]]:
    """`read_paths`, with each path's entry beside it."""
    given = [user_path(file) for file in ([files] if isinstance(files, Path | str) else files)]
    if not given:
        raise VLNError("name at least one file of trajectories")
    episodes = episodes_of(dataset, split)
    if goalless := [name for name, episode in episodes.items() if len(episode.route) < 2]:
        raise VLNError(
            f"{dataset.name} {split} has no goals for episodes such as {goalless[0]}, so it cannot "
            "be scored here. `score --check` tests a submission without them"
        )
    pairs = match(dataset, split, given)
    paths: dict[str, tuple[int, ...]] = {}
    for episode, prediction in pairs:
        nodes = prediction.walk(episode, dataset)
        if paths.setdefault(episode.id, nodes) != nodes:
            raise prediction.error("it is listed twice, with different trajectories")
    if not partial and (gap := missing(episodes, paths, split)):
        raise VLNError(f"{describe(given)} {gap}. Pass --partial to score the {len(paths)} it has")
    if repeats := len(pairs) - len(paths):
        message = f"left out {repeats} of the entries, which repeat earlier ones"
        warnings.warn(f"{describe(given)}: {message}", stacklevel=2)
    if all(p.walk_field == "path" and paths[e.id] == e.route for e, p in pairs):
        message = "each `path` is the episode's own route. Are these annotations, not predictions?"
        warnings.warn(f"{describe(given)}: {message}", stacklevel=2)
    return {episode.id: (paths[episode.id], prediction) for episode, prediction in pairs}


def missing(episodes: Collection[str], found: Collection[str], split: str) -> str | None:
    """In words, which of the `episodes` were not `found`, if any."""
    if absent := [name for name in episodes if name not in found]:
        count = f"{len(absent)} of the {len(episodes)}"
        return f"is missing {count} episodes of {split}, such as {absent[0]}"
    return None
