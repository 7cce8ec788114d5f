"""Sending a job to another process, together with the declarations that a user has made here."""

import pickle
import sys
from contextlib import ExitStack
from dataclasses import dataclass, replace
from importlib import import_module

import cloudpickle

from vlnlib.datasets.catalogue import DATASETS
from vlnlib.errors import VLNError
from vlnlib.records import Run
from vlnlib.registry import REGISTRIES, users_entries
from vlnlib.study.experiments import Job
from vlnlib.study.keys import folder_name
from vlnlib.study.runs import How, run_job
from vlnlib.training.declarations import Declaration


@dataclass(frozen=True)
class Parcel:
    """All that another process needs to make a run. It needs none of the user's Python files."""

    job: Job
    how: How
    folder: str  # the name that the run has here
    declarations: bytes

    @classmethod
    def of(cls, job: Job, how: How) -> "Parcel":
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
        import_module("vlnlib.recipes")
        for (kind, name), entry in pickle.loads(self.declarations).items():
            REGISTRIES[kind].add(name, entry)
        if folder_name(self.job) != self.folder:
            raise VLNError(
                f"a worker has other data or another vlnlib than this process, for {self.job}. "
                "After an edit of its code, every process needs the same files and a restart"
            )
        return run_job(self.job, self.how)
