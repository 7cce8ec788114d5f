"""Whether a run learned. A difference from a run that didn't is no effect of its method."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from vlnlib.analysis.facts import remembered
from vlnlib.datasets import Dataset, Episode, Graph, load_dataset
from vlnlib.datasets.types import bearing
from vlnlib.envs import RoomEnv
from vlnlib.records import Run
from vlnlib.training.declarations import label

TURN, SPAN = 55, 3  # a turn is a bend of so many degrees, judged over so many nodes each way
CHANCE, HALF = 60, 50  # percentages that mark a collapse: of first turns, and of walks out of steps


def first_turn(graph: Graph, path: Sequence[int]) -> int:
    """The side of a street path's first turn at a junction: -1 left, 1 right, 0 if it has none."""
    nodes = np.array(path)
    at = np.flatnonzero(graph.degree[nodes[1:-1]] > 2) + 1
    before, here, after = (
        graph.position[nodes.take(at + k, mode="clip")] for k in (-SPAN, 0, SPAN)
    )
    bends = (bearing(after - here) - bearing(here - before) + 180) % 360 - 180
    return int(np.sign(next(iter(bends[abs(bends) > TURN]), 0)))


def first_turns_right(
    dataset: Dataset, episodes: Sequence[Episode], paths: Sequence[Sequence[int]]
) -> float | None:
    """The percentage of paths whose first turn is to the route's side, of those where both turn.

    It is 0 if only routes turn, and None if none does. In rooms, it is the percentage
    whose first step is the route's.
    """
    pairs = list(zip((episode.route for episode in episodes), paths, strict=True))
    if dataset.setting == "rooms":
        right = [tuple(path[:2]) == route[:2] for route, path in pairs]
    else:
        sides = [[first_turn(dataset.graph, walk) for walk in pair] for pair in pairs]
        if not any(a for a, _ in sides):
            return None
        right = [a == b for a, b in sides if a and b]
    return round(100 * sum(right) / max(len(right), 1), 2)


def health(run: Run) -> dict[str, float | None]:
    """`out_of_steps` and `first_turn` on the reported split, and the `training_score`."""
    return dict(run.record.get("health") or from_paths(run))


@remembered
def from_paths(run: Run) -> dict[str, float | None]:
    """Version 0.1 recorded no health, so this is as much of it as the paths can tell."""
    dataset, paths = load_dataset(run.config.dataset), run.episodes(run.reported).path
    episodes = [episode for episode in dataset.episodes(run.reported) if episode.id in paths.index]
    spent = round(100 * float((paths.map(len) > RoomEnv.max_steps).mean()), 2)
    return {
        "out_of_steps": spent if dataset.setting == "rooms" else None,
        "first_turn": first_turns_right(dataset, episodes, paths.tolist()),
        "training_score": None,
    }


def collapse(run: Run) -> str:
    """What shows that a trained run has not learned its task; empty if nothing does."""
    if not run.trained or run.unstored is not None or run.config.no_instruction:
        return ""
    found = health(run)
    if (found["out_of_steps"] or 0) > HALF:
        return "runs out of steps in most walks"
    turns = found["first_turn"]
    if run.config.setting == "streets" and turns is not None and turns < CHANCE:
        return "takes its first turn no better than a coin"
    return ""


def collapses(runs: Sequence[Run]) -> str:
    """A sentence about the experiments among these that collapsed, or nothing if none did."""
    seeds = Counter(run.experiment for run in runs)
    found = Counter((run.experiment, sign) for run in runs if (sign := collapse(run)))
    return "; ".join(
        f"{label(name)} {sign} ({count} of {seeds[name]} seeds)"
        for (name, sign), count in found.items()
    )
