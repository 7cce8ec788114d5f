"""Saying where some numbers come from."""

from collections import Counter
from collections.abc import Sequence

import pandas as pd

from vlnlib.analysis.learning import collapse, collapses
from vlnlib.analysis.statistics import check_some, experiments_of, runs_of
from vlnlib.datasets.catalogue import is_generated
from vlnlib.edits import edited_since
from vlnlib.outputs import joined
from vlnlib.records import ANSWERS, ILLEGAL, Run
from vlnlib.training.declarations import label

REMARKS = {  # by a run's origin; published runs and a user's new ones need none
    "your rerun": "with your reruns in place of published runs",
    "file": "with trajectories from files",
}


def describe(runs: Sequence[Run], split: str) -> str:
    """What a table or figure of these runs shows: profile, data, observations and seeds, and
    the range of their training budgets if those differ."""
    check_some(runs)
    profile = joined(run.record["profile"] for run in runs)
    updates = sorted({run.config.updates for run in runs if run.trained})
    seeds = sorted(set(Counter(run.experiment for run in runs).values()))
    parts = [
        profile and f"{profile} profile",
        f"{joined(map(_data, runs))} {split}",
        _observations(runs),
        f"{' or '.join(map(str, seeds))} seed{'s' * (seeds[-1] > 1)}",
        f"from {updates[0]:,} to {updates[-1]:,} updates" if len(updates) > 1 else "",
        _remarks(runs),
    ]
    return "; ".join(filter(None, parts))


def provenance(runs: Sequence[Run], split: str = "") -> list[dict[str, str]]:
    """What travels with a table or figure of these runs: an entry for each profile and data set.

    `split` is by default the reported one.
    """
    groups: dict[tuple[str, str], list[Run]] = {}
    for run in runs:
        groups.setdefault((run.record["profile"], _data(run)), []).append(run)
    return [
        {
            "profile": profile,
            "data": data,
            "split": split or own[0].reported,
            "failed": collapses(own),
            "remarks": _remarks(own),
        }
        for (profile, data), own in groups.items()
    ]


def with_cautions(table: pd.DataFrame, runs: Sequence[Run]) -> pd.DataFrame:
    """A table with a row for each experiment, in order, and columns for what sets some apart: the
    `updates` if they differ, and how many seeds `did not learn` if any didn't."""
    arms, table = [runs_of(runs, name) for name in experiments_of(runs)], table.copy()
    updates = [f"{arm[0].config.updates:,}" if arm[0].trained else "" for arm in arms]
    if len(set(updates) - {""}) > 1:
        table["updates"] = updates
    failed = [sum(bool(collapse(run)) for run in arm) for arm in arms]
    if any(failed):
        counts = zip(failed, map(len, arms), strict=True)
        table["did not learn"] = [f"⚠ {k} of {n} seeds" if k else "" for k, n in counts]
    return table


def _data(run: Run) -> str:
    name = run.config.dataset
    return f"generated {name}" if is_generated(name) else name


def _observations(runs: Sequence[Run]) -> str:
    """If several stand in for images, that is said only of the last."""
    named = joined(run.config.source.label(run.config) for run in runs if run.trained)
    return named.replace(" in place of images and ", " and ")


def _remarks(runs: Sequence[Run]) -> str:
    origins = [REMARKS.get(run.origin, "") for run in runs]
    illegal = [_illegal_answers(runs_of(runs, name)) for name in _answering_in_words(runs)]
    return joined([*origins, *illegal, edited_since(runs)])


def _answering_in_words(runs: Sequence[Run]) -> list[str]:
    return experiments_of([run for run in runs if ANSWERS in run.record["evaluations"][0]])


def _illegal_answers(seeds: Sequence[Run]) -> str:
    counts = pd.DataFrame(run.record["evaluations"][0] for run in seeds)
    illegal, answers = counts[ILLEGAL].sum(), counts[ANSWERS].sum()
    name = label(seeds[0].experiment)
    return f"{illegal:,} of {name}'s {answers:,} answers were no legal action" if illegal else ""
