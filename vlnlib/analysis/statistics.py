"""Means and paired differences of runs, with the 95% intervals of `analysis.intervals`."""

from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from vlnlib.analysis.intervals import Estimate, interval
from vlnlib.analysis.places import places_of
from vlnlib.errors import VLNError
from vlnlib.records import SCORES, Run

LOWER_IS_BETTER = ("SPD", "NE", "TL")
FEWEST_PLACES = 5  # with fewer, the interval is over routes, and speaks of those places alone
ADD_IT = "In a notebook, `experiments` may lack a name that this cell needs"


class Comparison(NamedTuple):
    difference: Estimate
    verdict: str  # on "the first is better": holds, reversed or inconclusive


def summarise(runs: Sequence[Run], split: str) -> pd.DataFrame:
    """A row for each experiment and metric: the mean, its interval, and each seed's score."""
    check_some(runs)
    rows = []
    for experiment in experiments_of(runs):
        seeds = runs_of(runs, experiment)
        tables = [run.scores(split).drop(columns="path_id") for run in seeds]
        for metric, scores in by_column(seeds, split, tables).items():
            about = {"experiment": experiment, "metric": metric}
            rows.append(about | estimate(scores)._asdict() | {"seeds": scores.mean().tolist()})
    return pd.DataFrame(rows).set_index(["experiment", "metric"])


def compare(
    runs: Sequence[Run],
    first: str,
    second: str,
    split: str,
    metric: str,
    oracle: str | None = None,
    partial: bool = False,
) -> Comparison:
    """`first` minus `second` on the same episodes, and whether `first` is better.

    With `partial`, the episodes that some run lacks are left out for all.
    """
    arms = [runs_of(runs, name) for name in (first, second)]
    tables = [run.scores(split, oracle) for arm in arms for run in arm]
    shared = shared_episodes(tables)
    if shared.empty or (not partial and any(len(table) > len(shared) for table in tables)):
        raise VLNError(
            f"{first} and {second} were not run on the same episodes; {len(shared)} are in all "
            "their runs, and `partial` compares on those"
        )
    check_metric(metric, tables[0])
    a, b = (by_seed(arm, split, lambda r: r.scores(split, oracle)[metric][shared]) for arm in arms)
    return judge(estimate(a, -b), metric in LOWER_IS_BETTER)


def compare_all(
    runs: Sequence[Run],
    claims: Mapping[str, tuple[str, str]],
    split: str,
    metric: str,
    oracle: str | None = None,
) -> dict[str, Comparison]:
    """`compare` for each claim's pair. A claim is marked if its interval can't show seeds' luck."""
    return {
        marked(claim, runs, pair): compare(runs, *pair, split, metric, oracle)
        for claim, pair in claims.items()
    }


def marked(claim: str, runs: Sequence[Run], experiments: Sequence[str]) -> str:
    return claim + " (one seed)" * any(len(runs_of(runs, name)) == 1 for name in experiments)


def compare_twins(
    runs: Sequence[Run], first: str, second: str, split: str, metric: str
) -> Comparison:
    """`compare` for arms whose seeds share their training, and so their luck: seeds are paired."""
    a, b = (
        by_seed(runs_of(runs, name), split, lambda run: run.scores(split)[metric])
        for name in (first, second)
    )
    return judge(estimate(a - b), metric in LOWER_IS_BETTER)


def by_seed(seeds: Sequence[Run], split: str, values: Callable[[Run], pd.Series]) -> pd.DataFrame:
    """[episodes, seeds] the `values`, by instr_id, of one experiment's runs."""
    return by_column(seeds, split, [values(run).to_frame("values") for run in seeds])["values"]


def by_column(
    seeds: Sequence[Run], split: str, tables: Sequence[pd.DataFrame]
) -> dict[Any, pd.DataFrame]:
    """`by_seed` for each column of the runs' `tables`.

    The rows are indexed by their episodes' route and place, which is what `estimate` needs.
    """
    ids, place = tables[0].index, places_of(seeds[0].config.dataset, split)
    if not all(table.index.equals(ids) for table in tables):
        raise VLNError("the seeds of one experiment must all have the same episodes")
    levels = [seeds[0].scores(split).path_id[ids], [place[name] for name in ids.tolist()]]
    index = pd.MultiIndex.from_arrays(levels, names=["path_id", "place"])
    return {x: pd.DataFrame(np.stack([t[x] for t in tables], 1), index) for x in tables[0]}


def estimate(*arms: pd.DataFrame) -> Estimate:
    """`interval` for `by_seed` tables. To pair the seeds too, pass their difference as one arm."""
    index = arms[0].index  # one with a single level names the routes alone
    levels = index.codes if index.nlevels > 1 else [index, index]
    routes, places = (np.unique(x, return_inverse=True)[1] for x in levels)
    scores = [arm.to_numpy(float).T for arm in arms]
    found = interval(scores, places if places.max() + 1 >= FEWEST_PLACES else routes)
    if len(arms) > 1:
        return found
    return Estimate(*np.clip(found, scores[0].min(), scores[0].max()).tolist())  # 0 to 100, say


def judge(difference: Estimate, lower_is_better: bool = False) -> Comparison:
    if difference.low <= 0 <= difference.high:
        return Comparison(difference, "inconclusive")
    return Comparison(
        difference, "holds" if (difference.mean > 0) != lower_is_better else "reversed"
    )


def judge_size(difference: Estimate, published: float) -> str:
    if difference.low <= published <= difference.high:
        return "compatible"
    return "smaller" if difference.high < published else "larger"


def judge_small(difference: Estimate, margin: float) -> Comparison:
    """The verdict on "they differ by less than `margin`"."""
    if -margin < difference.low and difference.high < margin:
        return Comparison(difference, "holds")
    beyond = difference.low > margin or difference.high < -margin
    return Comparison(difference, "reversed" if beyond else "inconclusive")


def experiments_of(runs: Sequence[Run]) -> list[str]:
    return list(dict.fromkeys(run.experiment for run in runs))


def runs_of(runs: Sequence[Run], experiment: str) -> list[Run]:
    """One experiment's seeds. `arc` also stands for `arc[hidden=128]`, if that is the only ARC."""
    names = experiments_of(runs)
    matches = [experiment] if experiment in names else experiments_of(pick(runs, experiment))
    if len(matches) != 1:
        raise VLNError(f"{experiment!r} must name one of these experiments: {names}. {ADD_IT}")
    seeds: dict[int, Run] = {}
    for run in (run for run in runs if run.experiment in matches):
        if seeds.setdefault(run.config.seed, run) != run:  # the very same run just counts once
            raise VLNError(f"{run.experiment} has two different runs of seed {run.config.seed}")
    return list(seeds.values())


def pick(runs: Sequence[Run], *experiments: str) -> list[Run]:
    """The runs of these experiments, in this order. One that was not run is passed over."""
    return [run for name in experiments for run in runs if name in (run.experiment, run.name)]


def check_some(runs: Sequence[Run]) -> None:
    if not runs:
        raise VLNError(f"there are no runs to show. {ADD_IT}")


def shared_episodes(tables: Sequence[pd.DataFrame]) -> pd.Index:
    return reduce(pd.Index.intersection, (table.index for table in tables))


def check_metric(metric: str, table: pd.DataFrame) -> str:
    if metric not in (choices := [name for name in table if name in SCORES]):
        raise VLNError(f"metric = {metric!r}: choose from {choices}")
    return metric
