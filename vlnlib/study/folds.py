"""A cross-validated run: one ordinary run for each fold, joined into a single record."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from vlnlib.datasets import load_dataset
from vlnlib.datasets.catalogue import DATASETS
from vlnlib.records import FOLD, Evaluation, Run
from vlnlib.study.experiments import Job


def fold_jobs(job: Job) -> list[Job]:
    """A job for each fold of its data set. There are none unless that is cross-validated."""
    folds = DATASETS[job.config.dataset].folds if job.config.learns else ()
    changed = tuple(sorted({*job.changed, "dataset"}))
    return [replace(job, changed=changed, config=job.config.replace(dataset=x)) for x in folds]


def join(job: Job, folds: Sequence[Run]) -> tuple[dict[str, Any], list[Evaluation]]:
    """The folds' episodes side by side, with their mean curve and health, and their total cost."""
    results, dataset = [], load_dataset(job.config.dataset)
    for split, oracle in ((e["split"], e["oracle"]) for e in folds[0].record["evaluations"]):
        tables = (run.evaluation(split, oracle).assign(**{FOLD: k}) for k, run in enumerate(folds))
        table = pd.concat(tables).loc[[episode.id for episode in dataset.episodes(split)]]
        stops = None
        if oracle == "direction":
            stops = pd.DataFrame(run.stop_probability(split) for run in folds).mean().to_dict()
        results.append(Evaluation(split, table, oracle, stops))
    curve = pd.concat(run.curve for run in folds).groupby("update").mean().round(4).reset_index()
    health = pd.DataFrame((run.record["health"] for run in folds), dtype=float).mean().round(2)
    total = {
        x: sum(run.record["cost"][x] for run in folds) for x in ("seconds", "training_seconds")
    }
    record = {
        "versions": folds[0].record["versions"],
        "cost": folds[0].record["cost"] | {name: round(x, 1) for name, x in total.items()},
        "curve": curve.to_dict("records"),
        "health": {name: None if pd.isna(x) else x for name, x in health.items()},
    }
    return record, results
