"""Getting many runs: from matching records, or else on this machine's cores or a cluster."""

import json
import multiprocessing
import os
import signal
import sys
import threading
from collections import Counter
from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from vlnlib import progress
from vlnlib.datasets.catalogue import check_files
from vlnlib.edits import check_in_effect, edits_of, is_patched
from vlnlib.errors import VLNError
from vlnlib.files import digest, read_json, user_path, write_atomically
from vlnlib.metrics import HEADLINE
from vlnlib.records import Run
from vlnlib.study.cluster import on_cluster
from vlnlib.study.cost import describe_cost
from vlnlib.study.experiments import Job
from vlnlib.study.extras import require
from vlnlib.study.keys import Published, folder_name
from vlnlib.study.runs import How, run_job
from vlnlib.study.stores import find, stores
from vlnlib.study.workers import Parcel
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
    tensorboard: Path | str | None = None,
    apart: bool = False,
) -> list[Run]:
    """A finished run for each job of the plan, in its order.

    It first reports which runs it reuses, and what training the others will cost. If you have
    retrained a published run, you get your rerun. `tensorboard` is a folder to log training to.
    Runs that are made `apart` are stored where no other request finds them.
    """
    if jobs < 1:
        raise VLNError(f"jobs = {jobs}: must be at least 1")
    if not scheduler:
        pick_device(device)
    if tensorboard:
        require("tensorboard", "--tensorboard")
    how = How(device, retrain, user_path(tensorboard).resolve() if tensorboard else None, apart)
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
        report(f"{_reused(runs.values())} {describe_cost(todo, jobs)}")
        with closing(_start(todo, how, jobs, scheduler)) as finished:
            for count, (job, run) in enumerate(finished, 1):
                runs[job] = run
                if retrain:
                    write_atomically(ledger, json.dumps([names[done] for done in runs]).encode())
                report(f"[{count}/{len(todo)}] {_headline(run)}")
    elif runs:
        report(f"{_reused(runs.values())} Nothing to train.")
    if retrain:
        ledger.unlink(missing_ok=True)
    return [runs[job] for job in plan]


def _reused(runs: Collection[Run]) -> str:
    origins = ", ".join(f"{k}: {n}" for k, n in Counter(run.origin for run in runs).items())
    return f"{len(runs)} reused ({origins})." if runs else "0 reused."


def _start(todo: Sequence[Job], how: How, jobs: int, scheduler: str | None) -> Finished:
    if scheduler:
        return on_cluster(todo, how, scheduler)
    if min(jobs, sum(job.config.learns for job in todo)) > 1:
        return _on_cores(todo, how, jobs)
    return ((job, run_job(job, how)) for job in todo)


def _headline(run: Run) -> str:
    metric = HEADLINE[run.config.setting]
    rows = [row for row in run.rows() if row["oracle"] in (None, "teacher")]
    scores = ", ".join(f"{row['split']} {row[metric]:.1f}" for row in rows)
    seconds = run.record["cost"]["seconds"]
    return f"{run.experiment} seed {run.config.seed}: {metric} {scores} ({seconds:.0f} s)"


def _on_cores(todo: Sequence[Job], how: How, workers: int) -> Finished:
    context, others = multiprocessing.get_context("spawn"), set(multiprocessing.active_children())
    pool = ProcessPoolExecutor(
        min(workers, len(todo)), context, _start_worker, (context.Value("i"),)
    )
    try:
        parcels = [Parcel.of(job, how) for job in todo]
        with _holding_interrupts():
            futures = {pool.submit(parcel.run): parcel.job for parcel in parcels}
        for future in as_completed(futures):
            yield futures[future], future.result()
    except BrokenProcessPool:
        raise VLNError(
            "a worker was killed, perhaps for memory; run again to resume. If a script of yours "
            'asks for several jobs, it must do so under `if __name__ == "__main__":`'
        ) from None
    except BaseException:  # an error or Ctrl-C: checkpoints keep what the workers have done
        for worker in set(multiprocessing.active_children()) - others:
            worker.kill()
        raise
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def _holding_interrupts() -> Iterator[None]:
    """Ctrl-C waits until the block ends. Workers that start meanwhile inherit that, and so are not
    interrupted in the middle of their imports."""
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _start_worker(started: Any) -> None:
    progress.plain_warnings()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides
    with started.get_lock():
        progress.line, started.value = started.value, started.value + 1

    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()
