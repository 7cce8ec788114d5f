"""Whether a run learned. A difference from a run that didn't is no effect of its method.

An agent has learned if it does clearly better than a null agent on its own training routes, and if
it sets off the right way on new ones more often than luck would. Running out of steps is no sign
of failure, because a fully trained student forcing does so too.
"""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from vlnlib.analysis.facts import remembered
from vlnlib.datasets import Dataset, Episode, Graph, load_dataset
from vlnlib.datasets.types import bearing
from vlnlib.envs import RoomEnv, StreetEnv
from vlnlib.envs.baselines import random_paths
from vlnlib.errors import VLNError
from vlnlib.metrics import Paths, score
from vlnlib.records import Run
from vlnlib.training.declarations import label

TURN, SPAN = 55, 3  # a turn is a bend of so many degrees, judged over so many nodes each way
COIN = 50.0  # the percentage of choices between two ways that luck gets right
MARGIN = 10.0  # the points by which an agent must beat the null agent, or a coin
SUCCESS = {"streets": "TC", "rooms": "SR"}  # SPL would count a search or a detour as not learning
Signs = dict[str, float | None]


def first_turn(graph: Graph, path: Sequence[int]) -> int:
    """The side of a street path's first turn at a junction: -1 left, 1 right, 0 if it has none."""
    nodes = np.array(path)
    at = np.flatnonzero(graph.degree[nodes[1:-1]] > 2) + 1
    before, here, after = (
        graph.position[nodes.take(at + k, mode="clip")] for k in (-SPAN, 0, SPAN)
    )
    bends = (bearing(after - here) - bearing(here - before) + 180) % 360 - 180
    return int(np.sign(next(iter(bends[abs(bends) > TURN]), 0)))


def first_turns_right(graph: Graph, episodes: Sequence[Episode], paths: Paths) -> float | None:
    """The percentage of street paths whose first turn is to the route's side, where both turn.

    It is 0 if only routes turn, and None if none does.
    """
    wanted = [first_turn(graph, episode.route) for episode in episodes]
    if not any(wanted):
        return None
    taken = [first_turn(graph, path) for path in paths]
    return _percentage([a == b for a, b in zip(wanted, taken, strict=True) if a and b])


def first_steps_right(episodes: Sequence[Episode], paths: Paths) -> float:
    """The percentage of paths that set off to their route's second node."""
    pairs = zip(episodes, paths, strict=True)
    return _percentage([tuple(path[:2]) == episode.route[:2] for episode, path in pairs])


def setting_off(dataset: Dataset, episodes: Sequence[Episode], paths: Paths) -> Signs:
    """How well these paths begin, and what luck would get for the first step."""
    if dataset.setting == "streets":
        turns, luck = first_turns_right(dataset.graph, episodes, paths), COIN
    else:
        exits = dataset.graph.degree[[episode.route[0] for episode in episodes]]
        turns, luck = None, round(float(np.mean(100 / exits)), 2)
    steps = first_steps_right(episodes, paths)
    return {"first_step": steps, "null_first_step": luck, "first_turn": turns}


@lru_cache(8)  # every seed of every experiment asks about the same episodes
def null_success(dataset: Dataset, episodes: tuple[Episode, ...]) -> float:
    """The percentage of these episodes in which Random ends at the goal."""
    streets = dataset.setting == "streets"
    env = StreetEnv(dataset.graph, episodes) if streets else RoomEnv(dataset.graph)
    scores = score(dataset, episodes, random_paths(env, episodes))
    return round(float(scores[SUCCESS[dataset.setting]].mean()), 2)


def health(run: Run) -> Signs:
    """The signs that `study.evaluation` measures. One that the run can't show is None."""
    recorded = run.record.get("health", {})
    if "first_step" in recorded:
        return dict(recorded)
    streets = "TC" in run.record["evaluations"][0]  # its data set may not be declared now
    try:
        signs = dict(signs_from_paths(run))
    except VLNError:  # a stored run that has some of the signs opens without its data
        if not recorded:
            raise
        signs = _recorded_signs(run, streets)
    for name in ("out_of_steps", "training_score"):
        if name in recorded:
            signs[name] = recorded[name]
    if streets:  # where the headline score is the success
        signs["training_success"] = signs["training_score"]
    return signs


@remembered
def signs_from_paths(run: Run) -> Signs:
    """For a stored run that lacks some of the signs: those that its paths and its data can tell."""
    dataset, paths = load_dataset(run.config.dataset), run.episodes(run.reported).path
    episodes = [episode for episode in dataset.episodes(run.reported) if episode.id in paths.index]
    if not episodes:  # its data set has other episodes now, so only its own record can tell
        return _recorded_signs(run, dataset.setting == "streets")
    spent = _percentage((paths.map(len) > RoomEnv.max_steps).tolist())
    return setting_off(dataset, episodes, [paths[episode.id] for episode in episodes]) | {
        "out_of_steps": spent if dataset.setting == "rooms" else None,
        "training_score": None,
        "training_success": None,
        # Random does alike on any split, and a cross-validated run has no single training split.
        "null_success": null_success(dataset, tuple(episodes)),
    }


def _recorded_signs(run: Run, streets: bool) -> Signs:
    unknown = ("first_step", "null_first_step", "training_success", "null_success")
    signs: Signs = dict.fromkeys((*unknown, "out_of_steps", "training_score", "first_turn"))
    if streets:
        signs["first_turn"] = run.record.get("health", {}).get("first_turn")
    return signs


def collapse(run: Run) -> str:
    """What shows that a trained run has not learned its task; empty if nothing does."""
    if not run.trained or run.unstored is not None or run.config.no_instruction:
        return ""
    signs = health(run)
    if not _beats(signs["training_success"], signs["null_success"]):
        return "does little better than Random on its training routes"
    if not _beats(signs["first_step"], signs["null_first_step"]):
        return "sets off little better than by luck"
    if not _beats(signs["first_turn"], COIN):
        return "takes its first turn no better than a coin"
    return ""


def collapses(runs: Sequence[Run]) -> str:
    """A sentence about the experiments among these that collapsed, or nothing if none did."""
    seeds = Counter(run.experiment for run in runs)
    found = Counter((run.experiment, collapse(run)) for run in runs if run.trained)
    signs = {sign for _, sign in found}
    if len(signs) == 1 and "" not in signs and len(seeds) > 2:
        return f"every trained agent here {signs.pop()}"
    return "; ".join(
        f"{label(name)} {sign} ({count} of {seeds[name]} seeds)"
        for (name, sign), count in found.items()
        if sign
    )


def _beats(own: float | None, null: float | None) -> bool:
    """Where luck alone nearly always succeeds, closing half of the gap to 100 is enough."""
    if own is None or null is None:
        return True
    return own >= null + min(MARGIN, (100 - null) / 2)


def _percentage(cases: Sequence[bool]) -> float:
    return round(100 * sum(cases) / max(len(cases), 1), 2)
