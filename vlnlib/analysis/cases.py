"""Kinds of episode, how common each is, and a rule for choosing one to look at."""

from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import takewhile
from operator import and_
from typing import Any

import numpy as np
import pandas as pd

from vlnlib.analysis import stopping
from vlnlib.analysis.facts import remembered
from vlnlib.analysis.statistics import (
    by_seed,
    check_some,
    common_episodes,
    experiments_of,
    has_lost_episodes,
    runs_of,
    shared_episodes,
)
from vlnlib.datasets import Dataset, Episode, load_dataset
from vlnlib.datasets.types import Setting
from vlnlib.errors import VLNError
from vlnlib.metrics import ROOM_THRESHOLD, metres
from vlnlib.records import Run
from vlnlib.training.declarations import label

ROOM_OUTCOMES = ("success", "stopped early", "passed the goal", "wrong first step", "wrong turn")
OUTCOMES = {"streets": stopping.OUTCOMES, "rooms": ROOM_OUTCOMES}
FAILURE = "any failure"


def room_outcome(route: Sequence[int], path: Sequence[int], success: bool, passed: bool) -> str:
    """`passed` says whether the path ever came within 3 m of the goal."""
    if success:
        return "success"
    if passed:
        return "passed the goal"
    if tuple(path) == tuple(route[: len(path)]):
        return "stopped early"
    return "wrong turn" if path[1] == route[1] else "wrong first step"


def outcome_of(setting: Setting, route: Sequence[int], path: Sequence[int], scores: Any) -> str:
    """One of OUTCOMES, given the path's row of scores."""
    if setting == "streets":
        return stopping.outcome(route, path, scores.TC > 0)
    return room_outcome(route, path, scores.SR > 0, scores.OSR > 0)


def decisive_move(dataset: Dataset, route: Sequence[int], path: Sequence[int]) -> int:
    """After how many moves a failure was decided: where the path first parted from the route.

    That is also where it stopped short, or walked on from the goal. In rooms a detour may be
    harmless, so a path that came within 3 m of the goal was decided where it was nearest.
    """
    if dataset.setting == "rooms":
        to_goal = metres(dataset.graph)(np.array(path), np.array(route[-1]))
        if to_goal.min() < ROOM_THRESHOLD:
            return int(to_goal.argmin())
    shared = takewhile(lambda pair: pair[0] == pair[1], zip(route, path, strict=False))
    return max(len(list(shared)) - 1, 0)


@remembered
def outcome_codes(run: Run, split: str) -> str:
    """A digit for each episode: the position of its outcome in OUTCOMES."""
    routes = {e.id: e.route for e in load_dataset(run.config.dataset).episodes(split)}
    if has_lost_episodes(run, split):
        raise VLNError(
            f"naming a failure takes its route, and {run} has episodes that {run.config.dataset} "
            f"{split} no longer has. Train it again"
        )
    found = (
        outcome_of(run.config.setting, routes[row.Index], row.path, row)
        for row in run.episodes(split).itertuples()
    )
    kinds = OUTCOMES[run.config.setting]
    return "".join(str(kinds.index(outcome)) for outcome in found)


def outcomes(run: Run, split: str, paths: bool = True) -> pd.DataFrame:
    """`run.episodes(split)` with each episode's `outcome`. Leaving out the `paths` is quicker."""
    table, kinds = (run.episodes if paths else run.scores)(split), OUTCOMES[run.config.setting]
    return table.assign(outcome=[kinds[int(code)] for code in outcome_codes(run, split)])


def outcomes_by_seed(
    runs: Sequence[Run], experiment: str, split: str, episodes: pd.Index | slice = slice(None)
) -> pd.DataFrame:
    """[episodes, seeds] each episode's outcome. `episodes` may hold the ids of some."""
    seeds = runs_of(runs, experiment)
    return by_seed(seeds, split, lambda run: outcomes(run, split, False).outcome.loc[episodes])


def is_outcome(found: pd.DataFrame | pd.Series, wanted: str) -> pd.DataFrame | pd.Series:
    return found != "success" if wanted == FAILURE else found == wanted


def of_kind(runs: Sequence[Run], split: str, kind: Mapping[str, str]) -> pd.DataFrame:
    """[episodes, seeds] 100 where each experiment of `kind` has the outcome given for it."""
    for wanted in kind.values():
        if wanted not in (choices := (*OUTCOMES[runs[0].config.setting], FAILURE)):
            raise VLNError(f"there is no outcome {wanted!r}; choose from {list(choices)}")
    episodes = common_episodes([run for name in kind for run in runs_of(runs, name)], split)
    hits = [is_outcome(outcomes_by_seed(runs, k, split, episodes), x) for k, x in kind.items()]
    seeds = min(table.shape[1] for table in hits)
    return 100.0 * reduce(and_, (table.iloc[:, :seeds] for table in hits))


def choose(runs: Sequence[Run], split: str, hits: pd.DataFrame) -> str | None:
    """The first episode of the split that is of a kind with the first seed; None if none is."""
    ids = runs[0].scores(split).index[hits[0].to_numpy() > 0]
    return str(ids[0]) if len(ids) else None


def first_seeds(runs: Sequence[Run]) -> list[Run]:
    """One run of each experiment: the first."""
    first: dict[str, Run] = {}
    check_some(runs)
    for run in runs:
        first.setdefault(run.experiment, run)
    if len({run.config.dataset for run in runs}) != 1:
        raise VLNError(f"need runs on one data set; got {list(first)}")
    return list(first.values())


def episodes_of(runs: Sequence[Run], split: str) -> list[Episode]:
    """The episodes of a split that all these runs have walked. A file may hold only some."""
    ids = set(shared_episodes([run.scores(split) for run in runs]))
    if not ids:
        raise VLNError(f"{experiments_of(runs)} have no episode of {split} in common")
    return [e for e in load_dataset(runs[0].config.dataset).episodes(split) if e.id in ids]


def find_episode(run: Run, episode_id: str | int) -> tuple[str, Episode]:
    """The split that holds this episode, and the episode."""
    dataset = load_dataset(run.config.dataset)
    for split in run.splits:
        if str(episode_id) in (ids := run.scores(split).index):
            return split, next(e for e in dataset.episodes(split) if e.id == str(episode_id))
    raise VLNError(f"{run} has no episode {episode_id!r}; its ids look like {ids[0]!r}")


def successes_on(runs: Sequence[Run], split: str, path_id: str) -> str:
    """A sentence: each experiment's successes on one path, over its instructions and seeds."""
    counts = []
    for name in experiments_of(runs):
        won = (outcomes_by_seed(runs, name, split).loc[[path_id]] == "success").to_numpy()
        counts.append(f"{label(name)}: {won.sum()} of {won.size}")
    return f"Successes on route {path_id}. {'; '.join(counts)}."
