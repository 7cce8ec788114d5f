"""Getting many runs: from matching records, or else on this machine's cores or a cluster."""

import json
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import closing
from pathlib import Path

from vlnlib import progress
from vlnlib.datasets.catalogue import check_files
from vlnlib.edits import check_in_effect, edits_of, is_patched
from vlnlib.errors import VLNError, if_interrupted, require
from vlnlib.files import digest, read_json, user_path, write_atomically
from vlnlib.metrics import HEADLINE
from vlnlib.records import Run
from vlnlib.study.experiments import Job
from vlnlib.study.folds import fold_jobs
from vlnlib.study.keys import Published, folder_name
from vlnlib.study.runs import RunOptions, run_job
from vlnlib.study.stores import find, stores
from vlnlib.study.workers import Finished, on_cluster, on_cores
from vlnlib.training.device import pick_device


@if_interrupted("Interrupted. Run this cell again, and it goes on from its last checkpoint.")
def get_runs(
    plan: Sequence[Job],
    *,
    device: str = "auto",
    retrain: bool = False,
    jobs: int = 1,
    scheduler: str | None = None,
    report: Callable[[str], None] = progress.say,
    tensorboard: Path | str | None = None,
    apart: bool = False,
) -> list[Run]:
    """A finished run for each job of the plan, in its order.

    It first reports which runs it reuses, and how much there is to train. If you have
    retrained a published run, you get your rerun. `tensorboard` is a folder to log training to.
    Runs that are made `apart` are stored where no other request finds them.
    """
    if jobs < 1:
        raise VLNError(f"jobs = {jobs}: must be at least 1")
    if not scheduler:
        pick_device(device)
    if tensorboard:
        require("tensorboard", "--tensorboard")
    how = RunOptions(
        device, retrain, user_path(tensorboard).resolve() if tensorboard else None, apart
    )
    check_in_effect(job.config for job in plan if not isinstance(job, Published))
    names = {job: folder_name(job) for job in plan}
    # A retraining notes what it has finished, so that the same call can take it up again.
    request = digest(sorted(set(names.values())))[:12]
    ledger = stores("", apart)[0] / f".retraining-{request}.json"
    retrained = read_json(ledger) if retrain and ledger.exists() else []
    reusable = (job for job in names if not retrain or names[job] in retrained)
    runs = {job: run for job in reusable if (run := find(job, apart))}
    todo = sorted((job for job in names if job not in runs), key=lambda job: not job.config.learns)
    if any(isinstance(job, Published) and edits_of(job.config) for job in todo):
        raise VLNError(
            "the published runs can't be retrained while their code is edited. To train your "
            "version, use the command `train`, or set a notebook's `seeds`"
        )
    if (scheduler or jobs > 1) and is_patched(job.config for job in todo):
        if scheduler:
            raise VLNError(
                "the library is patched in this process, and a cluster's workers would not run "
                "the patch. Train without the scheduler, or edit the file on every machine"
            )
        jobs = 1  # other processes would import the library without the patch
    for dataset in dict.fromkeys(job.config.dataset for job in todo):
        check_files(dataset)  # a missing file is named now, and not after hours of other runs
    if todo:
        report(f"{_reused(runs.values())} {describe_work(todo, jobs)}")
        began = time.monotonic()
        with closing(_start(todo, how, jobs, scheduler)) as finished:
            for count, (job, run) in enumerate(finished, 1):
                runs[job] = run
                if retrain:
                    write_atomically(ledger, json.dumps([names[done] for done in runs]).encode())
                left = _time_left(todo, runs, time.monotonic() - began)
                report(f"[{count}/{len(todo)}] {_headline(run)}{left}")
    elif runs:
        report(f"{_reused(runs.values())} Nothing to train.")
    if retrain:
        ledger.unlink(missing_ok=True)
    return [runs[job] for job in plan]


def describe_plan(plan: Sequence[Job], retrain: bool, workers: int) -> str:
    """What `get_runs` would do, a line for each run. Nothing is trained or written."""
    todo = [job for job in dict.fromkeys(plan) if retrain or not find(job)]
    lines = [f"{job}: {'to do' if job in todo else 'reused'}" for job in dict.fromkeys(plan)]
    return "\n".join([*lines, describe_work(todo, workers) if todo else "Nothing to train."])


def describe_work(todo: Sequence[Job], workers: int) -> str:
    """No time is guessed here. Each long run says how long it will take, once it has begun."""
    runs = "1 run" if len(todo) == 1 else f"{len(todo)} runs"
    at_once = max(1, min(workers, sum(job.config.learns for job in todo)))
    return (
        f"{runs} to do, {at_once} at a time, with {_updates(todo):,} updates in all. "
        "An interrupted run resumes."
    )


def _updates(jobs: Iterable[Job]) -> int:
    trained = (fold for job in jobs if job.config.learns for fold in fold_jobs(job) or [job])
    return sum(job.config.updates for job in trained)


def _time_left(todo: Sequence[Job], done: Collection[Job], seconds: float) -> str:
    """Going by the time that the finished updates took."""
    made = _updates(job for job in todo if job in done)
    minutes = seconds * (_updates(todo) - made) / made / 60 if made else 0
    return f"; about {minutes:.0f} min more" if minutes >= 1 else ""


def _reused(runs: Collection[Run]) -> str:
    origins = ", ".join(f"{k}: {n}" for k, n in Counter(run.origin for run in runs).items())
    return f"{len(runs)} reused ({origins})." if runs else "0 reused."


def _start(todo: Sequence[Job], how: RunOptions, jobs: int, scheduler: str | None) -> Finished:
    if scheduler:
        return on_cluster(todo, how, scheduler)
    if min(jobs, sum(job.config.learns for job in todo)) > 1:
        return on_cores(todo, how, jobs)
    return ((job, run_job(job, how)) for job in todo)


def _headline(run: Run) -> str:
    metric = HEADLINE[run.config.setting]
    rows = [row for row in run.rows() if row["oracle"] in (None, "teacher")]
    scores = ", ".join(f"{row['split']} {row[metric]:.1f}" for row in rows)
    seconds = run.record["cost"]["seconds"]
    return f"{run.experiment} seed {run.config.seed}: {metric} {scores} ({seconds:.0f} s)"
