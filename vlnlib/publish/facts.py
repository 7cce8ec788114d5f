"""Working out the facts that `analysis.facts` looks up. This needs the real data."""

import json
import lzma
from itertools import product
from typing import Any

from vlnlib.analysis import (
    cases,
    detours,
    facts,
    intervals,
    learning,
    ngrams,
    stopping,
    transfer,
)
from vlnlib.datasets import load_dataset
from vlnlib.datasets.catalogue import is_generated
from vlnlib.files import shipped, write_atomically
from vlnlib.study import Run, recorded_runs


def wanted_facts() -> dict[str, tuple[Any, ...]]:
    """By its key, each fact's function, its run or data set, and its other arguments."""
    calls: list[tuple[Any, ...]] = []
    published = (run for run in recorded_runs("study") if run.origin == "published")
    runs = [run for run in published if not is_generated(run.config.dataset)]  # needs a download
    rooms, streets = (
        {run.config.dataset for run in runs if run.config.setting == task}
        for task in ("rooms", "streets")
    )
    for run in runs:
        calls += product([cases.outcome_codes], [run], run.splits)
        if run.config.setting == "rooms":
            calls += product([detours.habits], [run], run.splits)
        if run.trained and "first_step" not in run.record.get("health", {}):
            calls.append((learning.signs_from_paths, run))
    calls += product([intervals.places_of], sorted(rooms), ["val_seen", "val_unseen"])
    calls += product([intervals.places_of], ["map2seq-small"], ["dev", "test", "touchdown"])
    others = sorted(streets - {"map2seq-small"})
    calls += product([intervals.places_of], others, ["dev", "test"])
    counter = [stopping.hop_counter_successes]
    calls += product(counter, ["map2seq-small"], ["dev", "test", "touchdown"], [0])
    calls += product(counter, others, ["dev", "test"], [0])
    calls += product([ngrams.overlap], ["r2r"], ["val_seen", "val_unseen"], range(1, 5))
    calls += product([ngrams.share_new], ["r2r"], ["val_unseen"], range(1, 5))
    calls.append((ngrams.share_new, "r2r", "val_seen", 2))
    calls += product([transfer.facts_of], ["map2seq-small"], ["dev", "test", "touchdown"])
    return {facts.key(*call): call for call in calls}


def work_out(function: Any, subject: Run | str, *arguments: Any) -> Any:
    loaded = load_dataset(subject) if isinstance(subject, str) else subject
    return function.__wrapped__(loaded, *arguments)


def refresh_facts() -> None:
    found = {key: work_out(*call) for key, call in wanted_facts().items()}
    if found != facts.stored():
        write_atomically(shipped("results") / facts.FILE, lzma.compress(json.dumps(found).encode()))
        facts.stored.cache_clear()
