"""Runs on a Dask cluster. Workers need vlnlib and the data; finished runs come back as files."""

import warnings
from collections.abc import Generator, Sequence
from concurrent.futures import CancelledError

from vlnlib.errors import VLNError
from vlnlib.files import write_atomically
from vlnlib.records import EPISODES, RECORD, Run
from vlnlib.study.experiments import Job
from vlnlib.study.extras import require
from vlnlib.study.keys import folder_name
from vlnlib.study.runs import How
from vlnlib.study.stores import lock, move_into_place, stores
from vlnlib.study.workers import Parcel
from vlnlib.training.checkpoint import WEIGHTS


def on_cluster(
    todo: Sequence[Job], how: How, address: str
) -> Generator[tuple[Job, Run], None, None]:
    """If a worker dies, Dask gives its job to another, which resumes any checkpoint it can see."""
    require("distributed", "--scheduler")
    from distributed import Client, KilledWorker, as_completed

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
        futures = {client.submit(_work, Parcel.of(job, how), pure=False): job for job in todo}
        for future in as_completed(futures, loop=client.loop):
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


def _work(parcel: Parcel) -> dict[str, bytes]:
    folder = parcel.run().folder
    return {
        f: (folder / f).read_bytes() for f in (RECORD, EPISODES, WEIGHTS) if (folder / f).exists()
    }


def _keep(job: Job, how: How, files: dict[str, bytes]) -> Run:
    folder = stores(job.profile, how.apart)[0] / folder_name(job)
    draft = folder.with_name(f".{folder.name}.received")
    with lock(folder):
        for name, content in files.items():
            write_atomically(draft / name, content)
        move_into_place(draft, folder)
        return Run.load(folder)
