"""What room agents do once they are off the route. All from recorded runs."""

from collections.abc import Sequence

import pandas as pd

from vlnlib.analysis.facts import remembered
from vlnlib.analysis.statistics import by_column, runs_of
from vlnlib.datasets import load_dataset
from vlnlib.records import Run


def after_step(runs: Sequence[Run], experiment: str, kind: str) -> dict[int, pd.DataFrame]:
    """For each step k, [episodes, seeds] SR once that step was forced "wrong" or "right"."""
    seeds = runs_of(runs, experiment)
    tables = [run.after_forced_step(kind) for run in seeds]
    return {k: x.dropna() for k, x in by_column(seeds, seeds[0].reported, tables).items()}


def after_any_step(runs: Sequence[Run], experiment: str, kind: str) -> pd.DataFrame:
    """[trials, seeds] all the steps' trials together."""
    return pd.concat(after_step(runs, experiment, kind).values())


@remembered
def habits(run: Run, split: str) -> dict[str, float | None]:
    """How a run's own walks, with nothing forced, stray and double back."""
    routes = {e.id: set(e.route) for e in load_dataset(run.config.dataset).episodes(split)}
    table = run.episodes(split)
    strays = [not routes[key].issuperset(path) for key, path in table.path.items()]
    return {
        "leaves the route, %": 100 * sum(strays) / len(table),
        "SR of those that do": float(table.SR[strays].mean()) if any(strays) else None,
        "revisits a node, %": 100 * table.path.map(lambda path: len(set(path)) < len(path)).mean(),
    }
