"""Means and paired differences, with 95% bootstrap intervals over seeds and whole paths.

Episodes are not independent: all of a run's share its seed, and R2R's three instructions share a
path. So a replicate redraws the seeds, and redraws the paths with all their episodes.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache, reduce
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from vlnlib.datasets.types import Floats
from vlnlib.errors import VLNError
from vlnlib.records import SCORES, Run

REPLICATES = 2000
ADD_IT = "In a notebook, `experiments` may lack a name that this cell needs"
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
    """Add up the means of the `arms`, and give the sum's 95% interval.

    An arm holds one experiment's scores, [seeds, episodes], and all arms have the same episodes.
    One arm gives its mean. Two, of which the second is negated, give their difference.

    In each replicate the arms get the same redrawn paths, so a hard path counts against both. Each
    arm redraws its own seeds, because seed 0 of one model has nothing in common with seed 0 of
    another.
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
    check_some(runs)
    rows = []
    for experiment in experiments_of(runs):
        tables = [run.scores(split) for run in runs_of(runs, experiment)]
        for metric in tables[0].columns[1:]:
            scores = by_seed(tables, metric)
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
    a, b = ([run.scores(split, oracle) for run in runs_of(runs, name)] for name in (first, second))
    shared = shared_episodes(a + b)
    if shared.empty or (not partial and any(len(table) > len(shared) for table in a + b)):
        raise VLNError(
            f"{first} and {second} were not run on the same episodes; {len(shared)} are in all "
            "their runs, and `partial` compares on those"
        )
    check_metric(metric, a[0])
    a, b = ([table.loc[shared] for table in arm] for arm in (a, b))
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
        by_seed([run.scores(split) for run in runs_of(runs, name)], metric)
        for name in (first, second)
    )
    return judge(estimate(a - b), metric in LOWER_IS_BETTER)


def check_some(runs: Sequence[Run]) -> None:
    if not runs:
        raise VLNError(f"there are no runs to show. {ADD_IT}")


def shared_episodes(tables: Sequence[pd.DataFrame]) -> pd.Index:
    return reduce(pd.Index.intersection, (table.index for table in tables))


def check_metric(metric: str, table: pd.DataFrame) -> str:
    if metric not in (choices := [name for name in table if name in SCORES]):
        raise VLNError(f"metric = {metric!r}: choose from {choices}")
    return metric


def by_seed(tables: Sequence[pd.DataFrame], column: str) -> pd.DataFrame:
    """[episodes, seeds] one column of some runs' episodes, indexed by `path_id`."""
    if not all(table.index.equals(tables[0].index) for table in tables):
        raise VLNError("the seeds of one experiment must all have the same episodes")
    return pd.DataFrame(np.stack([table[column] for table in tables], 1), tables[0]["path_id"])


def estimate(*arms: pd.DataFrame) -> Estimate:
    """`bootstrap` for `by_seed` tables. To pair the seeds too, pass their difference as one arm."""
    return bootstrap([arm.to_numpy(float).T for arm in arms], arms[0].index.tolist())


def next_seed(scores: Sequence[float]) -> Estimate:
    """Where one more seed's score should lie, 19 times in 20: Student's prediction interval."""
    n, mean = len(scores), float(np.mean(scores))
    reach = float(stdtrit(n - 1, 0.975) * np.std(scores, ddof=1) * np.sqrt(1 + 1 / n))
    return Estimate(mean, mean - reach, mean + reach)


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
    names = experiments_of(runs)
    matches = [experiment] if experiment in names else experiments_of(pick(runs, experiment))
    if len(matches) != 1:
        raise VLNError(f"{experiment!r} must name one of these experiments: {names}. {ADD_IT}")
    return [run for run in runs if run.experiment in matches]


def pick(runs: Sequence[Run], *experiments: str) -> list[Run]:
    """The runs of these experiments, in this order. One that was not run is passed over."""
    return [run for name in experiments for run in runs if name in (run.experiment, run.name)]
