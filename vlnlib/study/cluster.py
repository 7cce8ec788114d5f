"""Runs on a Dask cluster. Workers need vlnlib and the data; finished runs come back as files."""

from collections.abc import Generator, Sequence
from concurrent.futures import CancelledError

from vlnlib.errors import VLNError
from vlnlib.files import write_atomically
from vlnlib.records import EPISODES, RECORD, WEIGHTS, Run, lock, move_into_place, stores
from vlnlib.study.experiments import Job
from vlnlib.study.runs import folder_name, run_job


def on_cluster(
    todo: Sequence[Job], device: str, retrain: bool, address: str
) -> Generator[tuple[Job, Run], None, None]:
    """If a worker dies, Dask gives its job to another, which resumes any checkpoint it can see."""
    try:
        from distributed import Client, KilledWorker, as_completed
    except ImportError:
        raise VLNError(
            '--scheduler needs Dask: in the project folder, pip install ".[cluster]"'
        ) from None
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise VLNError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        futures = {
            client.submit(_work, job, folder_name(job), device, retrain, pure=False): job
            for job in todo
        }
        for future in as_completed(futures, loop=client.loop):
            try:
                yield futures[future], _keep(futures[future], future.result())
            except CancelledError:
                raise VLNError(
                    f"lost the Dask scheduler at {address}; run again to resume"
                ) from None
            except KilledWorker:
                raise VLNError(
                    f"{futures[future]} lost one worker after another; check their memory"
                ) from None


def _work(job: Job, name: str, device: str, retrain: bool) -> dict[str, bytes]:
    if folder_name(job) != name:
        raise VLNError(f"a worker has other data or another vlnlib than this machine, for {job}")
    folder = run_job(job, device, retrain).folder
    return {
        f: (folder / f).read_bytes() for f in (RECORD, EPISODES, WEIGHTS) if (folder / f).exists()
    }


def _keep(job: Job, files: dict[str, bytes]) -> Run:
    folder = stores(job.profile)[0] / folder_name(job)
    draft = folder.with_name(f".{folder.name}.received")
    with lock(folder):
        for name, content in files.items():
            write_atomically(draft / name, content)
        move_into_place(draft, folder)
        return Run.load(folder)
