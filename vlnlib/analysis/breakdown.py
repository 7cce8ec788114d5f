"""Where an agent does well and badly: its scores in groups of episodes, with 95% intervals."""

from collections.abc import Sequence

import pandas as pd

from vlnlib.analysis import cases
from vlnlib.analysis.statistics import (
    by_column,
    check_metric,
    episodes_by_experiment,
    estimate,
    runs_of,
)
from vlnlib.datasets import load_dataset
from vlnlib.errors import VLNError
from vlnlib.metrics import HEADLINE
from vlnlib.records import Run

GROUPINGS = ("outcome", "building", "route length", "instruction length")
LENGTHS = 4  # lengths are put in about so many groups, of about equal size


def break_down(
    runs: Sequence[Run], split: str, by: str, metric: str = "", partial: bool = False
) -> pd.DataFrame:
    """A row for each experiment and group: its number of `episodes`, and `mean`, `low` and `high`.

    Those are of the `metric`, by default the task's headline score. By "outcome" they are of the
    percentage of episodes that have it. With `partial`, the episodes that some run lacks are left
    out for all.
    """
    if (by := by.replace("-", " ").replace("_", " ")) not in GROUPINGS:
        raise VLNError(f"by = {by!r}: choose from {', '.join(GROUPINGS)}")
    rows = {}
    for name, episodes in episodes_by_experiment(runs, split, partial).items():
        seeds = runs_of(runs, name)
        setting = seeds[0].config.setting
        if by == "outcome":
            outcomes = cases.outcomes_by_seed(runs, name, split, episodes)
            for kind in cases.OUTCOMES[setting]:
                hits = outcomes == kind
                rows[name, kind] = hits.sum().mean(), *estimate(100.0 * hits)
            continue
        tables = [run.scores(split).loc[episodes] for run in seeds]
        chosen = check_metric(metric or HEADLINE[setting], tables[0])
        scores = by_column(seeds, split, tables)[chosen]
        groups = _groups(seeds[0], split, by)[episodes]
        for group, members in groups.groupby(groups, observed=True):
            found = estimate(scores[(groups == group).to_numpy()], metric=chosen)
            rows[name, group] = len(members), *found
    index = pd.MultiIndex.from_tuples(rows, names=["experiment", by])
    return pd.DataFrame(rows.values(), index, ["episodes", "mean", "low", "high"])


def _groups(run: Run, split: str, by: str) -> pd.Series:
    """By instr_id, the name of each episode's group."""
    dataset = load_dataset(run.config.dataset)
    episodes = pd.Series({episode.id: episode for episode in dataset.episodes(split)})
    if by == "building":
        if not dataset.buildings:
            raise VLNError(f"by = 'building': {dataset.name} has no buildings")
        return episodes.map(lambda episode: dataset.buildings[episode.route[0]])
    if by == "route length":
        return _ranges(episodes.map(lambda episode: len(episode.route)), "nodes")
    return _ranges(episodes.map(lambda episode: len(episode.instruction.split())), "words")


def _ranges(lengths: pd.Series, unit: str) -> pd.Series:
    """Names such as "5 to 8 words", in order. Equal lengths share a group."""
    group = lengths
    if lengths.nunique() > LENGTHS:
        group = (lengths.rank(method="min") - 1) * LENGTHS // len(lengths)
    ends = lengths.groupby(group).agg(["min", "max"]).itertuples()
    names = {k: f"{a} {unit}" if a == b else f"{a} to {b} {unit}" for k, a, b in ends}
    return group.map(names).astype(pd.CategoricalDtype(list(names.values()), ordered=True))
