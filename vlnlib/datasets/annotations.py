"""A user's file of episodes, in either setting, with an id of its own for each episode."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from vlnlib.datasets import r2r, streets
from vlnlib.datasets.types import Dataset, Episode
from vlnlib.errors import VLNError


def read_own_episodes(path: Path, world: Dataset) -> list[Episode]:
    """Every instruction of the file. Where ids repeat, something else has to tell them apart."""
    if world.setting == "streets":  # Touchdown and map2seq both count from 0, and are often merged
        episodes = streets.read_episodes(path, world.graph)
        counts = Counter(episode.id for episode in episodes)
        episodes = [
            replace(e, id=at_start(e.id, world.graph.ids[e.route[0]])) if counts[e.id] > 1 else e
            for e in episodes
        ]
    else:
        episodes = r2r.read_annotations(path, world.graph, per_path=None)
        if _repeated(episodes):
            episodes = [replace(e, id=e.other_id or e.id, other_id="") for e in episodes]
    if name := _repeated(episodes):
        raise VLNError(f"{path} has two episodes with the id {name}; give each record its own")
    return episodes


def at_start(name: str, start: str) -> str:
    """The id of an episode that shares its name with others, by the id of its first node."""
    return f"{name}@{start}"


def _repeated(episodes: list[Episode]) -> str | None:
    counts = Counter(episode.id for episode in episodes)
    return next((name for name, count in counts.items() if count > 1), None)
