"""Means and paired differences, with 95% bootstrap intervals over seeds and whole paths.

Episodes are not independent: all of a run's share its seed, and R2R's three instructions share a
path. So a replicate redraws the seeds, and redraws the paths with all their episodes.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from vlnlib.datasets.types import Floats
from vlnlib.errors import VLNError
from vlnlib.metrics import METRICS
from vlnlib.records import Run

REPLICATES = 2000
LOWER_IS_BETTER = ("SPD", "NE", "TL")


class Estimate(NamedTuple):
    mean: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.mean:.1f} [{self.low:.1f}, {self.high:.1f}]"


class Comparison(NamedTuple):
    difference: Estimate
    verdict: str  # on "the first is better": holds, reversed or inconclusive


def bootstrap(arms: Sequence[Floats], path_ids: Sequence[str]) -> Estimate:
    """The mean of the sum of `arms`, each [seeds, episodes] over the same episodes.

    The arms share each draw of paths, which pairs them. Each draws its own seeds: equal numbers
    in two different models do not make their luck alike.
    """
    (_, path), totals = np.unique(path_ids, return_inverse=True), np.zeros(REPLICATES)
    paths, *seeds = _draws(path.max() + 1, *map(len, arms))
    for scores, drawn in zip(arms, seeds, strict=True):
        by_path = np.stack([np.bincount(path, seed) for seed in scores], 1)  # [paths, seeds]
        totals += (paths @ by_path * drawn).mean(1)
    low, high = np.percentile(totals / (paths @ np.bincount(path)), [2.5, 97.5])
    return Estimate(float(sum(scores.mean() for scores in arms)), float(low), float(high))


@lru_cache(8)
def _draws(*counts: int) -> list[Floats]:
    """For each count n, [REPLICATES, n] how often each of n things is drawn."""
    random = np.random.default_rng(0)
    return [random.multinomial(n, np.full(n, 1 / n), REPLICATES).astype(float) for n in counts]


def summarise(runs: Sequence[Run], split: str) -> pd.DataFrame:
    """A row for each experiment and metric: the mean, its interval, and each seed's score."""
    rows = []
    for experiment in experiments_of(runs):
        tables = [run.episodes(split) for run in runs_of(runs, experiment)]
        for metric in (m for m in tables[0] if m in METRICS["streets"] + METRICS["rooms"]):
            scores = by_seed(tables, metric)
            about = {"experiment": experiment, "metric": metric}
            rows.append(about | estimate(scores)._asdict() | {"seeds": scores.mean().tolist()})
    return pd.DataFrame(rows).set_index(["experiment", "metric"])


def compare(
    runs: Sequence[Run], first: str, second: str, split: str, metric: str, oracle: str | None = None
) -> Comparison:
    """`first` minus `second` on the same episodes, and whether `first` is better."""
    a, b = (
        [run.episodes(split, oracle) for run in runs_of(runs, name)] for name in (first, second)
    )
    if not a[0].index.equals(b[0].index):
        raise VLNError(f"{first} and {second} were not run on the same episodes")
    if metric not in a[0].columns[2:]:
        raise VLNError(f"metric = {metric!r}: choose from {list(a[0].columns[2:])}")
    return judge(estimate(by_seed(a, metric), -by_seed(b, metric)), metric in LOWER_IS_BETTER)


def compare_all(
    runs: Sequence[Run],
    claims: Mapping[str, tuple[str, str]],
    split: str,
    metric: str,
    oracle: str | None = None,
) -> dict[str, Comparison]:
    """`compare` for each claim's pair. A claim is marked if its interval can't show seeds' luck."""
    return {
        claim + " (one seed)" * any(len(runs_of(runs, name)) == 1 for name in pair): compare(
            runs, *pair, split, metric, oracle
        )
        for claim, pair in claims.items()
    }


def compare_twins(
    runs: Sequence[Run], first: str, second: str, split: str, metric: str
) -> Comparison:
    """`compare` for arms whose seeds share their training, and so their luck: seeds are paired."""
    a, b = (
        by_seed([run.episodes(split) for run in runs_of(runs, name)], metric)
        for name in (first, second)
    )
    return judge(estimate(a - b), metric in LOWER_IS_BETTER)


def by_seed(tables: Sequence[pd.DataFrame], column: str) -> pd.DataFrame:
    """[episodes, seeds] one column of some runs' episodes, indexed by `path_id`."""
    return pd.DataFrame(np.stack([table[column] for table in tables], 1), tables[0]["path_id"])


def estimate(*arms: pd.DataFrame) -> Estimate:
    """`bootstrap` for `by_seed` tables. To pair the seeds too, pass their difference as one arm."""
    return bootstrap([arm.to_numpy(float).T for arm in arms], arms[0].index.tolist())


def judge(difference: Estimate, lower_is_better: bool = False) -> Comparison:
    if difference.low <= 0 <= difference.high:
        return Comparison(difference, "inconclusive")
    return Comparison(
        difference, "holds" if (difference.mean > 0) != lower_is_better else "reversed"
    )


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
    names = {run.experiment for run in runs}
    matches = names & {experiment} or {run.experiment for run in pick(runs, experiment)}
    if len(matches) != 1:
        raise VLNError(f"{experiment!r} must name one of these runs' experiments: {sorted(names)}")
    return [run for run in runs if run.experiment in matches]


def pick(runs: Sequence[Run], *experiments: str) -> list[Run]:
    """The runs of these experiments, in this order. One that was not run is passed over."""
    return [
        r
        for name in experiments
        for r in runs
        if name in (r.experiment, r.experiment.split("[")[0])
    ]
