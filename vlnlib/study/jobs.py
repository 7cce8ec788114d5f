"""Getting many runs: from matching records, or else on this machine's cores or a cluster."""

import json
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing
from typing import Any

from vlnlib import progress
from vlnlib.errors import VLNError
from vlnlib.files import cache_root, digest, read_json, write_atomically
from vlnlib.metrics import HEADLINE
from vlnlib.records import Run
from vlnlib.study.cluster import on_cluster
from vlnlib.study.cost import describe_cost
from vlnlib.study.experiments import Job
from vlnlib.study.runs import find, folder_name, run_job
from vlnlib.training.device import pick_device

Finished = Generator[tuple[Job, Run], None, None]


def get_runs(
    plan: Sequence[Job],
    *,
    device: str = "auto",
    retrain: bool = False,
    jobs: int = 1,
    scheduler: str | None = None,
    report: Callable[[str], None] = progress.say,
) -> list[Run]:
    """A finished run for each job of the plan, in its order. Says what training will cost first."""
    if jobs < 1:
        raise VLNError(f"jobs = {jobs}: must be at least 1")
    if not scheduler:
        pick_device(device)
    names = {job: folder_name(job) for job in plan}  # a missing file is named here, before training
    # A retraining notes what it has finished, so that the same call can take it up again.
    ledger = cache_root() / "runs" / f".retraining-{digest(sorted(set(names.values())))[:12]}.json"
    retrained = read_json(ledger) if retrain and ledger.exists() else []
    reusable = (job for job in names if not retrain or names[job] in retrained)
    runs = {job: run for job in reusable if (run := find(job))}
    todo = sorted((job for job in names if job not in runs), key=lambda job: not job.config.learns)
    if todo:
        report(f"{len(runs)} reused. {describe_cost(todo, jobs)}")
        with closing(_start(todo, device, retrain, jobs, scheduler)) as finished:
            for count, (job, run) in enumerate(finished, 1):
                runs[job] = run
                if retrain:
                    write_atomically(ledger, json.dumps([names[done] for done in runs]).encode())
                report(f"[{count}/{len(todo)}] {job}: {_headline(run)}")
    if retrain:
        ledger.unlink(missing_ok=True)
    return [runs[job] for job in plan]


def _start(
    todo: Sequence[Job], device: str, retrain: bool, jobs: int, scheduler: str | None
) -> Finished:
    if scheduler:
        return on_cluster(todo, device, retrain, scheduler)
    if min(jobs, sum(job.config.learns for job in todo)) > 1:
        return _on_cores(todo, device, retrain, jobs)
    return ((job, run_job(job, device, retrain)) for job in todo)


def _headline(run: Run) -> str:
    metric = HEADLINE[run.config.setting]
    rows = [row for row in run.rows() if row["oracle"] in (None, "teacher")]
    scores = ", ".join(f"{row['split']} {row[metric]:.1f}" for row in rows)
    return f"{metric} {scores} ({run.record['cost']['seconds']:.0f} s)"


def _on_cores(todo: Sequence[Job], device: str, retrain: bool, workers: int) -> Finished:
    context, others = multiprocessing.get_context("spawn"), set(multiprocessing.active_children())
    pool = ProcessPoolExecutor(
        min(workers, len(todo)), context, _start_worker, (context.Value("i"),)
    )
    try:
        futures = {pool.submit(run_job, job, device, retrain): job for job in todo}
        for future in as_completed(futures):
            yield futures[future], future.result()
    except BrokenProcessPool:
        raise VLNError("a worker was killed, perhaps for memory; run again to resume") from None
    except BaseException:  # an error or Ctrl-C: checkpoints keep what the workers have done
        for worker in set(multiprocessing.active_children()) - others:
            worker.kill()
        raise
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker(started: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides
    with started.get_lock():
        progress.line, started.value = started.value, started.value + 1

    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()
