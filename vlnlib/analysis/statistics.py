"""Means and paired differences of runs, with the 95% intervals of `analysis.intervals`."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from vlnlib.analysis.intervals import Estimate, all_alike, interval, places_of
from vlnlib.analysis.learning import collapses
from vlnlib.datasets.catalogue import is_generated
from vlnlib.errors import VLNError
from vlnlib.metrics import HEADLINE
from vlnlib.records import SCORES, Run
from vlnlib.training.declarations import label

DISTANCES = ("SPD", "NE", "TL")  # the other scores are percentages
LOWER_IS_BETTER = ("SPD", "NE")
FEWEST_PLACES = 5  # with fewer, the interval is over routes, and speaks of those places alone
FEWEST_ROUTES = 6  # five routes all favour one of two equal agents more often than 1 time in 20
NO_VERDICT, FAILED = "no verdict", "⚠ an arm did not learn"
ADD_IT = "In a notebook, `experiments` may lack a name that this cell needs"


@dataclass(frozen=True)
class Comparison:
    """It unpacks as `difference, verdict`."""

    difference: Estimate
    verdict: str  # on "the first is better": holds, reversed, inconclusive or NO_VERDICT
    notes: tuple[str, ...] = ()  # why it has no verdict, and how else its arms differ
    runs: tuple[Run, ...] = field(default=(), repr=False)  # those of its arms
    split: str = field(default="", repr=False)
    metric: str = field(default="", repr=False)  # if it is one score of two experiments

    def __str__(self) -> str:
        """A sentence, for a paper or a note."""
        what = "The difference"
        if self.metric:
            first, second = (label(run.experiment) for run in (self.runs[0], self.runs[-1]))
            what = f"In {self.metric} on {self.split}, {first} minus {second}"
        verdict = {
            "holds": "so the first is better" if self.metric else "so the claim holds",
            "reversed": "so the second is better" if self.metric else "so the claim is reversed",
            "inconclusive": "which is inconclusive",
        }.get(self.verdict, "with no verdict")
        notes = f" ({'; '.join(self.notes)})" if self.notes else ""
        return f"{what} is {self.difference}, {verdict}{notes}."

    def __iter__(self) -> Iterator[Any]:
        return iter((self.difference, self.verdict))


def summarise(runs: Sequence[Run], split: str, partial: bool = False) -> pd.DataFrame:
    """A row for each experiment and metric: the mean, its interval, and each seed's score.

    With `partial`, the episodes that some run lacks are left out for all.
    """
    rows = []
    for experiment, episodes in episodes_by_experiment(runs, split, partial).items():
        seeds = runs_of(runs, experiment)
        tables = [run.scores(split).drop(columns="path_id").loc[episodes] for run in seeds]
        for metric, scores in by_column(seeds, split, tables).items():
            found = estimate(scores, metric=metric)._asdict()
            about = {"experiment": experiment, "metric": metric}
            rows.append(about | found | {"seeds": scores.mean().tolist()})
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
    a, b = _paired_scores(arms, split, metric, oracle, partial)
    return _by_metric(estimate(a, -b, metric=metric), metric, arms[0] + arms[1], split)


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


def beats(runs: Sequence[Run], first: str, second: str) -> Comparison:
    """By the task's headline score, on its reported split."""
    run = runs_of(runs, first)[0]
    return compare(runs, first, second, run.reported, HEADLINE[run.config.setting])


def compare_twins(
    runs: Sequence[Run], first: str, second: str, split: str, metric: str
) -> Comparison:
    """`compare` for arms whose seeds share their training, and so their luck.

    Each seed is paired with its twin in the other arm. One that has no twin is left out.
    """
    ones, others = ({r.config.seed: r for r in runs_of(runs, name)} for name in (first, second))
    seeds = sorted(ones.keys() & others.keys())
    if not seeds:
        raise VLNError(f"{first} and {second} have no seed in common, so they are not twins")
    arms = [[arm[seed] for seed in seeds] for arm in (ones, others)]
    a, b = _paired_scores(arms, split, metric, None, False)
    difference = estimate(a - b, metric=metric, signed=True)
    found = _by_metric(difference, metric, arms[0] + arms[1], split)
    if ones.keys() == others.keys():
        return found
    return replace(found, notes=(*found.notes, f"only seeds {seeds} have twins"))


def _paired_scores(
    arms: Sequence[list[Run]], split: str, metric: str, oracle: str | None, partial: bool
) -> list[pd.DataFrame]:
    """For each arm, [episodes, seeds] its scores. All have the same episodes in the same order."""
    episodes = common_episodes([run for arm in arms for run in arm], split, partial)
    check_metric(metric, arms[0][0].scores(split))
    return [
        by_seed(arm, split, lambda r: r.scores(split, oracle)[metric][episodes]) for arm in arms
    ]


def _by_metric(difference: Estimate, metric: str, runs: list[Run], split: str) -> Comparison:
    if metric == "TL":
        judged = Comparison(difference, NO_VERDICT, ("a shorter walk is not a better one",))
    else:
        judged = judge(difference, metric in LOWER_IS_BETTER)
    return replace(fit_to_say(judged, runs, split), metric=metric)


def fit_to_say(comparison: Comparison, runs: Sequence[Run], split: str = "") -> Comparison:
    """The comparison together with the `runs` of its arms, and with no verdict unless it is a fair
    test. One that already has its runs stays as it is. `split` is by default the reported one."""
    if comparison.runs or not runs:
        return comparison
    objections = []
    if not comparison.difference.has_interval:
        objections.append("too little evidence for an interval")
    if is_toy(runs):
        objections.append("one-seed toy runs")
    if collapses(runs):
        objections.append(FAILED)
    verdict = NO_VERDICT if objections else comparison.verdict
    notes = (*comparison.notes, *objections, *unequal_budgets(runs))
    return Comparison(comparison.difference, verdict, notes, tuple(runs), split or runs[0].reported)


def is_toy(runs: Sequence[Run]) -> bool:
    """Whether some agent has only one seed in a generated world, so that luck decides its score."""
    trained = [run for run in runs if run.trained and is_generated(run.config.dataset)]
    return any(len(runs_of(trained, name)) == 1 for name in experiments_of(trained))


def unequal_budgets(runs: Sequence[Run]) -> list[str]:
    """How the trained runs differ in their amount of training, as in "600 against 300 updates"."""
    found = []
    for setting, text in (("updates", "{} updates"), ("batch_size", "batches of {}")):
        sizes = dict.fromkeys(f"{getattr(run.config, setting):,}" for run in runs if run.trained)
        if len(sizes) > 1:
            found.append(text.format(" against ".join(sizes)))
    return found


def by_seed(seeds: Sequence[Run], split: str, values: Callable[[Run], pd.Series]) -> pd.DataFrame:
    """[episodes, seeds] the `values`, by instr_id, of one experiment's runs."""
    return by_column(seeds, split, [values(run).to_frame("values") for run in seeds])["values"]


def has_lost_episodes(run: Run, split: str) -> bool:
    """Whether the run was scored on episodes that its data set's split no longer has."""
    return not places_of(run.config.dataset, split).keys() >= set(run.scores(split).index.tolist())


def by_column(
    seeds: Sequence[Run], split: str, tables: Sequence[pd.DataFrame]
) -> dict[Any, pd.DataFrame]:
    """`by_seed` for each column of the runs' `tables`.

    The rows are indexed by their episodes' route and place, which is what `estimate` needs.
    """
    ids, place = tables[0].index, places_of(seeds[0].config.dataset, split)
    if not all(table.index.equals(ids) for table in tables):
        raise VLNError("the seeds of one experiment must all have the same episodes")
    routes = seeds[0].scores(split).path_id[ids]
    if has_lost_episodes(seeds[0], split):
        warnings.warn(
            f"{seeds[0]} has episodes that {seeds[0].config.dataset} {split} no longer has, so in "
            "its intervals routes stand in for places",
            stacklevel=2,
        )
        place = dict.fromkeys(ids, 0)
    levels = [routes, [place[name] for name in ids.tolist()]]
    index = pd.MultiIndex.from_arrays(levels, names=["path_id", "place"])
    return {x: pd.DataFrame(np.stack([t[x] for t in tables], 1), index) for x in tables[0]}


def estimate(*arms: pd.DataFrame, metric: str = "", signed: bool = False) -> Estimate:
    """`interval` for `by_seed` tables. To pair the seeds too, pass their difference as one arm,
    which is `signed`.

    The interval stays within what is possible: 0 to 100 for a percentage, and -100 to 100 for a
    difference of two. The scores count as percentages unless the `metric` is a distance.
    """
    index = arms[0].index  # one with a single level names the routes alone
    levels = index.codes if index.nlevels > 1 else [index, index]
    routes, places = (np.unique(x, return_inverse=True)[1] for x in levels)
    scores = [arm.to_numpy(float).T for arm in arms]
    mean, low, high = interval(scores, places if places.max() + 1 >= FEWEST_PLACES else routes)
    if routes.max() + 1 < FEWEST_ROUTES:
        return Estimate(mean)
    largest = max(abs(mean), *(abs(arm).max() for arm in scores))
    most = np.inf if metric in DISTANCES or round(largest) > 100 else 100.0
    least = -most if signed or len(arms) > 1 or scores[0].min() < 0 else 0.0
    if low == high:
        return all_alike(mean, int(routes.max()) + 1, least, most)
    return Estimate(mean, max(low, least), min(high, most))


def judge(difference: Estimate, lower_is_better: bool = False) -> Comparison:
    if not difference.has_interval:
        return Comparison(difference, NO_VERDICT)
    if difference.low <= 0 <= difference.high:
        return Comparison(difference, "inconclusive")
    better = difference.mean < 0 if lower_is_better else difference.mean > 0
    return Comparison(difference, "holds" if better else "reversed")


def judge_size(difference: Estimate, published: float) -> str:
    if difference.high < published:
        return "smaller"
    return "larger" if difference.low > published else "compatible"


def judge_small(difference: Estimate, margin: float) -> Comparison:
    """The verdict on "they differ by less than `margin`"."""
    if not difference.has_interval:
        return Comparison(difference, NO_VERDICT)
    if -margin < difference.low and difference.high < margin:
        return Comparison(difference, "holds")
    beyond = difference.low > margin or difference.high < -margin
    return Comparison(difference, "reversed" if beyond else "inconclusive")


def experiments_of(runs: Sequence[Run]) -> list[str]:
    return list(dict.fromkeys(run.experiment for run in runs))


def runs_of(runs: Sequence[Run], experiment: str) -> list[Run]:
    """One experiment's seeds. `arc` also stands for `arc[hidden=128]`, if that is the only ARC."""
    names = experiments_of(runs)
    matches = experiments_of(pick(runs, experiment))
    if len(matches) != 1:
        raise VLNError(f"{experiment!r} must name one of these experiments: {names}. {ADD_IT}")
    seeds: dict[int, Run] = {}
    for run in (run for run in runs if run.experiment in matches):
        if seeds.setdefault(run.config.seed, run) != run:  # the very same run just counts once
            raise VLNError(f"{run.experiment} has two different runs of seed {run.config.seed}")
    return list(seeds.values())


def pick(runs: Sequence[Run], *experiments: str) -> list[Run]:
    """The runs of these experiments, in this order. One that was not run is passed over."""
    found = {id(run): run for name in experiments for run in _answering(runs, name)}
    return list(found.values())


def were_run(runs: Sequence[Run], *experiments: str) -> bool:
    """Each as an arm of its own: under some profiles, a point of a sweep is the usual setting."""
    arms = [tuple(experiments_of(pick(runs, name))) for name in experiments]
    return all(arms) and len(set(arms)) == len(arms)


def _answering(runs: Sequence[Run], experiment: str) -> list[Run]:
    """If no run has exactly this name, those with further changes answer to it: the ones with the
    fewest, where the others have only added to theirs."""
    if exact := [run for run in runs if run.experiment == experiment]:
        return exact
    name, _, changes = experiment.removesuffix("]").partition("[")
    wanted = [change.strip().partition("=") for change in changes.split(",") if change]
    found = [r for r in runs if r.name == name and all(_has(r, k, x) for k, _, x in wanted)]
    return [r for r in found if all(r.changes.items() <= x.changes.items() for x in found)] or found


def _has(run: Run, setting: str, typed: str) -> bool:
    """Whether the run has this value, which may be typed as 20 for 20.0, or true for True."""
    value = dict(run.config).get(setting)
    if type(value) in (int, float):
        with suppress(ValueError):
            return value == float(typed)
    return str(value) == (typed.title() if type(value) is bool else typed)


def check_some(runs: Sequence[Run]) -> None:
    if not runs:
        raise VLNError(f"there are no runs to show. {ADD_IT}")


def shared_episodes(tables: Sequence[pd.DataFrame]) -> pd.Index:
    return reduce(pd.Index.intersection, (table.index for table in tables))


def common_episodes(runs: Sequence[Run], split: str, partial: bool = False) -> pd.Index:
    """The episodes that all these runs have. Only with `partial` may a run have others too."""
    tables = [run.scores(split) for run in runs]
    shared = shared_episodes(tables)
    if shared.empty or (not partial and any(len(table) > len(shared) for table in tables)):
        counts = (f"{r.experiment} has {len(x):,}" for r, x in zip(runs, tables, strict=True))
        raise VLNError(
            f"these runs do not have the same episodes of {split}: "
            f"{', '.join(dict.fromkeys(counts))}. {len(shared):,} are in all of them, and "
            "`partial` scores only those"
        )
    return shared


def episodes_by_experiment(
    runs: Sequence[Run], split: str, partial: bool = False
) -> dict[str, pd.Index]:
    """What each experiment is scored on in a table: the `common_episodes` of its data set."""
    check_some(runs)
    common = {
        name: common_episodes([run for run in runs if run.config.dataset == name], split, partial)
        for name in {run.config.dataset for run in runs}
    }
    return {run.experiment: common[run.config.dataset] for run in runs}


def check_metric(metric: str, table: pd.DataFrame) -> str:
    if metric not in (choices := [name for name in table if name in SCORES]):
        raise VLNError(f"metric = {metric!r}: choose from {choices}")
    return metric
