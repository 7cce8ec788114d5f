"""Another system's trajectory files as runs, to be compared, broken down and drawn."""

import json
from collections.abc import Sequence
from pathlib import Path

from vlnlib.datasets import load_dataset
from vlnlib.errors import VLNError
from vlnlib.files import user_path
from vlnlib.records import THOUGHTS, Evaluation, Run, episode_table
from vlnlib.scoring.paths import read_walks


def import_runs(
    name: str,
    files: Sequence[Path | str] | Path | str,
    dataset: str,
    split: str,
    partial: bool = False,
) -> list[Run]:
    """A run for each file, which counts as one seed. So does a folder with one file an episode.

    The files are read as `score` reads them, and `partial` allows missing episodes.
    """
    paths = [user_path(file) for file in ([files] if isinstance(files, Path | str) else files)]
    if not paths or len({path.resolve() for path in paths}) < len(paths):
        raise VLNError(f"{name} needs one file for each seed, each listed once; got {files}")
    world, runs = load_dataset(dataset), []
    for seed, path in enumerate(paths):
        parts = sorted(path.glob("[!.]*.json*")) if path.is_dir() else []
        walked = read_walks(world, split, parts or [path], partial)
        episodes = [episode for episode in world.episodes(split) if episode.id in walked]
        table = episode_table(world, episodes, [walked[episode.id][0] for episode in episodes])
        thoughts = {
            name: json.dumps(entry.thoughts_along(nodes))
            for name, (nodes, entry) in walked.items()
            if entry.thoughts
        }
        if thoughts:
            table[THOUGHTS] = table.index.map(thoughts)
        config = {"dataset": dataset, "agent": "", "seed": seed}
        record = {"experiment": name, "name": name, "changes": {}, "profile": "", "config": config}
        runs.append(Run.in_memory(path, record, [Evaluation(split, table)]))
    return runs
