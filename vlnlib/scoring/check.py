"""Testing a submission as R2R's leaderboard will. That needs no goals."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from vlnlib.datasets import Dataset, Episode
from vlnlib.errors import VLNError
from vlnlib.files import read_json_values
from vlnlib.scoring.episodes import describe, episodes_of, match
from vlnlib.scoring.paths import missing
from vlnlib.scoring.predictions import Prediction

FAULTS_SHOWN = 10
FIRST_IDS = "the leaderboard reads only the first id of a step"


def check(
    dataset: Dataset, split: str, files: Sequence[Path], partial: bool = False
) -> dict[str, tuple[int, ...]]:
    """By episode id, the nodes that the leaderboard will see. One error lists what it would refuse.

    Streets have no leaderboard, so there the ids, starts and edges are tested in any layout.
    """
    pairs, rooms = match(dataset, split, files), dataset.setting == "rooms"
    faults = []
    if rooms and not _is_one_array(files):
        faults.append("the leaderboard takes one JSON array, uncompressed, with no byte-order mark")
    first = {episode.id: (episode, prediction) for episode, prediction in reversed(pairs)}
    if gap := missing(episodes_of(dataset, split), first, split):
        if partial:
            warnings.warn(f"{describe(files)} {gap}. A submission needs them all", stacklevel=2)
        else:
            faults.append(f"it {gap}. Pass --partial to check only those it has")
    if repeats := len(pairs) - len(first):
        message = f"left out {repeats} of the entries, because only an id's first one counts"
        warnings.warn(f"{describe(files)}: {message}", stacklevel=2)
    paths, nested = {}, []
    for episode, prediction in reversed(first.values()):
        try:
            walk = _as_submitted if rooms else Prediction.walk
            paths[episode.id] = walk(prediction, episode, dataset)
            if rooms and _is_nested(prediction):
                nested.append(episode.id)
        except VLNError as error:
            faults.append(str(error))
    if nested:
        message = f"it will score other walks in {len(nested)} of the episodes, such as {nested[0]}"
        warnings.warn(f"{describe(files)}: {FIRST_IDS}, so {message}", stacklevel=2)
    if faults:
        more = [f"and {len(faults) - FAULTS_SHOWN} more"] if len(faults) > FAULTS_SHOWN else []
        lines = [f"{describe(files)} fails the check:", *faults[:FAULTS_SHOWN], *more]
        raise VLNError("\n  ".join(lines))
    return paths


def _is_one_array(files: Sequence[Path]) -> bool:
    if len(files) > 1 or not files[0].is_file():
        return False
    return files[0].read_bytes().lstrip().startswith(b"[") and len(read_json_values(files[0])) == 1


def _is_nested(prediction: Prediction) -> bool:
    return any(len(step) > 1 for step in prediction.names())


def _as_submitted(prediction: Prediction, episode: Episode, dataset: Dataset) -> tuple[int, ...]:
    nested = _is_nested(prediction)
    if (prediction.id_field, prediction.walk_field) != ("instr_id", "trajectory"):
        raise prediction.error("the leaderboard reads only the fields instr_id and trajectory")
    for step in prediction.steps:
        if not isinstance(step, list) or not step:
            wanted = "the leaderboard needs each step as [id, heading, elevation]"
            raise prediction.error(f"{wanted}, not {step!r:.60}")
    try:
        return replace(prediction, steps=[s[:1] for s in prediction.steps]).walk(episode, dataset)
    except VLNError as error:
        raise VLNError(f"{error}, since {FIRST_IDS}" if nested else str(error)) from None
