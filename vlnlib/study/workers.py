"""Making runs in other processes: on this machine's cores, or on a Dask cluster.

A job travels with the declarations that a user has made here. A cluster's workers need vlnlib and
the data, and their finished runs come back as files.
"""

import multiprocessing
import os
import pickle
import signal
import sys
import threading
import warnings
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import CancelledError, ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Any

import cloudpickle

from vlnlib import progress
from vlnlib.datasets.catalogue import DATASETS
from vlnlib.errors import VLNError, require
from vlnlib.files import write_atomically
from vlnlib.records import EPISODES, RECORD, Run
from vlnlib.registry import REGISTRIES, users_entries
from vlnlib.study.experiments import Job
from vlnlib.study.keys import folder_name
from vlnlib.study.runs import RunOptions, run_job
from vlnlib.study.stores import lock, move_into_place, stores
from vlnlib.training.checkpoint import WEIGHTS
from vlnlib.training.declarations import Declaration

Finished = Generator[tuple[Job, Run], None, None]


@dataclass(frozen=True)
class Payload:
    """All that another process needs to make a run. It needs none of the user's Python files."""

    job: Job
    how: RunOptions
    folder: str  # the name that the run has here
    declarations: bytes

    @classmethod
    def of(cls, job: Job, how: RunOptions) -> "Payload":
        used = [DATASETS[job.config.dataset], *job.config.declarations.values()]
        entries = {k: x for k, x in users_entries().items() if any(x is one for one in used)}
        modules = set()
        for key, entry in entries.items():
            if isinstance(entry, Declaration):
                modules |= entry.fingerprint.modules - {sys.modules["__main__"]}
                entries[key] = replace(entry, version=entry.identity)  # a copy might hash otherwise
        with ExitStack() as stack:
            for module in modules:
                cloudpickle.register_pickle_by_value(module)
                stack.callback(cloudpickle.unregister_pickle_by_value, module)
            try:
                return cls(job, how, folder_name(job), cloudpickle.dumps(entries))
            except (pickle.PicklingError, TypeError) as error:
                raise VLNError(
                    f"the code of {job} can't be sent to another process ({error}); use one job"
                ) from None

    def run(self) -> Run:
        for (kind, name), entry in pickle.loads(self.declarations).items():
            REGISTRIES[kind].add(name, entry)
        if folder_name(self.job) != self.folder:
            raise VLNError(
                f"a worker has other data or another vlnlib than this process, for {self.job}. "
                "After an edit of its code, every process needs the same files and a restart"
            )
        return run_job(self.job, self.how)


def on_cluster(todo: Sequence[Job], how: RunOptions, address: str) -> Finished:
    """If a worker dies, Dask gives its job to another, which resumes any checkpoint it can see."""
    require("distributed", "--scheduler")
    from distributed import Client, KilledWorker
    from distributed import as_completed as as_finished

    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise VLNError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        if not client.nthreads():  # no error, because a queue such as Slurm's may bring them yet
            warnings.warn(
                f"the Dask scheduler at {address} has no workers, so nothing trains until one "
                f"joins. Start one with `dask worker {address} --nthreads 1`, or press Ctrl-C",
                stacklevel=2,
            )
        futures = {client.submit(_work, Payload.of(job, how), pure=False): job for job in todo}
        for future in as_finished(futures, loop=client.loop):
            try:
                yield futures[future], _keep(futures[future], how, future.result())
            except CancelledError:
                raise VLNError(
                    f"lost the Dask scheduler at {address}; run again to resume"
                ) from None
            except KilledWorker:
                raise VLNError(
                    f"{futures[future]} lost one worker after another; check their memory"
                ) from None


def _work(payload: Payload) -> dict[str, bytes]:
    folder = payload.run().folder
    return {
        f: (folder / f).read_bytes() for f in (RECORD, EPISODES, WEIGHTS) if (folder / f).exists()
    }


def _keep(job: Job, how: RunOptions, files: dict[str, bytes]) -> Run:
    folder = stores(job.profile, how.apart)[0] / folder_name(job)
    draft = folder.with_name(f".{folder.name}.received")
    with lock(folder):
        for name, content in files.items():
            write_atomically(draft / name, content)
        move_into_place(draft, folder)
        return Run.load(folder)


def on_cores(todo: Sequence[Job], how: RunOptions, workers: int) -> Finished:
    context, others = multiprocessing.get_context("spawn"), set(multiprocessing.active_children())
    arguments = (context.Value("i"), progress.in_notebook())
    pool = ProcessPoolExecutor(min(workers, len(todo)), context, _start_worker, arguments)
    try:
        payloads = [Payload.of(job, how) for job in todo]
        with _holding_interrupts():
            futures = {pool.submit(payload.run): payload.job for payload in payloads}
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


def _start_worker(started: Any, for_notebook: bool) -> None:
    progress.plain_warnings()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides
    with started.get_lock():
        progress.line = None if for_notebook else started.value  # a notebook has one line for bars
        started.value += 1

    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()
