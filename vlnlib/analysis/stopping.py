"""Where street agents go wrong, and what oracles and thresholds change. All from recorded runs."""

from collections.abc import Sequence

import pandas as pd

from vlnlib.analysis.health import collapses
from vlnlib.analysis.statistics import by_column, by_seed, estimate, experiments_of, runs_of
from vlnlib.records import Run
from vlnlib.training.declarations import label

OUTCOMES = ("success", "stopped early", "stopped late", "wrong turn")


def outcome(route: Sequence[int], path: Sequence[int], success: bool) -> str:
    """A failure is named after its first mistake."""
    if success:
        return "success"
    if tuple(path[: len(route) - 1]) == tuple(route[:-1]):  # it came next to the goal, and went on
        return "stopped late"
    return "stopped early" if tuple(path) == tuple(route[: len(path)]) else "wrong turn"


def with_oracle(
    runs: Sequence[Run], experiment: str, split: str, oracle: str | None
) -> pd.DataFrame:
    """[episodes, seeds] TC when the teacher supplies the "direction", the "stop", or nothing."""
    return by_seed(runs_of(runs, experiment), split, lambda run: run.scores(split, oracle).TC)


def at_thresholds(runs: Sequence[Run], experiment: str, split: str) -> dict[float, pd.DataFrame]:
    """For each stop threshold, [episodes, seeds] TC."""
    seeds = runs_of(runs, experiment)
    tables = [run.by_threshold(split) for run in seeds]
    return by_column(seeds, split, tables)


def at_best_threshold(runs: Sequence[Run], experiment: str) -> tuple[float, pd.DataFrame]:
    """The threshold with the best mean TC on dev, and [episodes, seeds] its TC on test."""
    dev = at_thresholds(runs, experiment, "dev")
    best = max(dev, key=lambda threshold: dev[threshold].to_numpy().mean())
    return best, at_thresholds(runs, experiment, "test")[best]


def threshold_table(runs: Sequence[Run]) -> pd.DataFrame:
    """Each experiment's test TC with its own stop rule, and with dev's best threshold."""
    rows = {}
    for name in experiments_of(runs):
        threshold, scores = at_best_threshold(runs, name)
        own, failed = (
            estimate(with_oracle(runs, name, "test", None)),
            collapses(runs_of(runs, name)),
        )
        rows[label(name) + " ⚠" * bool(failed)] = [str(own), threshold, str(estimate(scores))]
    columns = ["test TC as trained", "best threshold on dev", "test TC with it"]
    return pd.DataFrame(rows.values(), pd.Index(rows, name="agent"), columns)
