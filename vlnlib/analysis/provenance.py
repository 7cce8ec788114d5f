"""Saying where some numbers come from."""

from collections import Counter
from collections.abc import Iterable, Sequence

from vlnlib.analysis.statistics import check_some
from vlnlib.analysis.statistics import fit_to_say as fit_to_say
from vlnlib.datasets.catalogue import is_generated
from vlnlib.records import Run

REMARKS = {  # by a run's origin; published runs and a user's new ones need none
    "your rerun": "with your reruns in place of published runs",
    "showcase": "showcase agents",
    "file": "with trajectories from files",
}


def describe(runs: Sequence[Run], split: str) -> str:
    """What a table or figure of these runs shows: profile, data, observations and seeds."""
    check_some(runs)
    profile = _both(run.record["profile"] for run in runs)
    names = (run.config.dataset for run in runs)
    data = _both(f"generated {name}" if is_generated(name) else name for name in names)
    seeds = sorted(set(Counter(run.experiment for run in runs).values()))
    parts = [
        profile and f"{profile} profile",
        f"{data} {split}",
        _both(run.config.source.label(run.config) for run in runs if run.trained),
        f"{' or '.join(map(str, seeds))} seed{'s' * (seeds[-1] > 1)}",
        _both(REMARKS.get(run.origin, "") for run in runs),
    ]
    return "; ".join(filter(None, parts))


def _both(texts: Iterable[str]) -> str:
    return " and ".join(dict.fromkeys(filter(None, texts)))
