"""From a job to a finished run: train it, evaluate it and record it."""

import platform
import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import vlnlib
from vlnlib.edits import mark
from vlnlib.errors import VLNError, require
from vlnlib.records import Run, write_record
from vlnlib.study.evaluation import check_up, evaluate
from vlnlib.study.experiments import Job, changes_text
from vlnlib.study.folds import fold_jobs, join
from vlnlib.study.keys import folder_name, inputs
from vlnlib.study.stores import find, lock, move_into_place, stores
from vlnlib.training.checkpoint import WEIGHTS, Checkpoint
from vlnlib.training.device import one_core, pick_device
from vlnlib.training.loop import Trainer, Watcher

CHECKPOINT = "checkpoint.safetensors"


@dataclass(frozen=True)
class RunOptions:
    """How to make a run. None of this is part of its key."""

    device: str = "auto"
    retrain: bool = False
    tensorboard: Path | None = None
    apart: bool = False  # from the runs that requests find


def run_job(job: Job, how: RunOptions) -> Run:
    """Train, going on from a checkpoint if there is one. A second process waits for the first."""
    made_from = inputs(job.config)
    folder = stores(job.profile, how.apart)[0] / folder_name(job, made_from)
    draft = folder.with_name(f".{folder.name}.unfinished")
    with lock(folder), one_core(), _within_memory(job):
        if not how.retrain and (run := find(job, how.apart)):
            return run
        if folds := fold_jobs(job):
            made, results = join(job, [run_job(fold, how) for fold in folds])
            write_record(draft, _asked(job, made_from) | made, results)
        else:
            _train(job, made_from, how, draft)
        move_into_place(draft, folder)
        for leftover in [folder / CHECKPOINT, *folder.glob(".*.part")]:
            leftover.unlink(missing_ok=True)
        return Run.load(folder)


def _asked(job: Job, made_from: dict[str, Any]) -> dict[str, Any]:
    """The start of a record. Edited code is named, so that its seeds are pooled with no others."""
    experiment = job.name + changes_text(job.changes | mark(made_from.get("edits", {})))
    return job.description() | {"experiment": experiment, "inputs": made_from}


@contextmanager
def _within_memory(job: Job) -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        # On a CPU, PyTorch has no class of its own for this error.
        signs = ("can't allocate memory", "not enough memory", "out of memory", "bad_alloc")
        if isinstance(error, RuntimeError) and not any(sign in str(error) for sign in signs):
            raise
        raise VLNError(
            f"{job} ran out of memory; lower batch_size or the layers' sizes, or run fewer jobs"
        ) from None


def _resumable(path: Path, job: Job, retrain: bool) -> Checkpoint | None:
    try:
        saved = Checkpoint.load(path) if path.exists() else None
        if saved and saved.config.departures() != job.config.departures():
            raise VLNError(f"{path} belongs to another run. Use --retrain to train again")
    except VLNError:
        if not retrain:
            raise
        warnings.warn(f"{job} starts again, as its checkpoint can't be used", stacklevel=2)
        return None
    return saved


def _train(job: Job, made_from: dict[str, Any], how: RunOptions, draft: Path) -> None:
    config, device, began = job.config, pick_device(how.device), time.monotonic()
    cost: dict[str, Any] = {"device": device.type, "machine": platform.machine()}
    curve, earlier, health = [], 0.0, {}
    if config.learns:
        trainer = Trainer(config, device, _resumable(draft / CHECKPOINT, job, how.retrain))
        earlier, curve = trainer.seconds, trainer.curve
        with watcher(how.tensorboard, folder_name(job, made_from), trainer.done) as watch:
            trainer.train(draft / CHECKPOINT, str(job), watch)
        trainer.checkpoint(resumable=False).save(draft / WEIGHTS)
        health = {"health": check_up(config, trainer.navigator)}
        cost |= {
            "precision": "bfloat16" if trainer.bfloat16 else "float32",
            "parameters": sum(p.numel() for p in trainer.agent.parameters()),
            "training_seconds": round(trainer.seconds, 1),
        }
    results = evaluate(config, trainer.navigator if config.learns else None)
    cost |= {
        "seconds": round(earlier + time.monotonic() - began, 1),
        "peak_memory_mb": _peak_memory(),
    }
    versions = {"vlnlib": vlnlib.__version__, "python": platform.python_version()}
    versions |= {name: version(name) for name in ("torch", "transformers", "numpy")}
    made = {"versions": versions, "cost": cost, "curve": curve}
    write_record(draft, _asked(job, made_from) | made | health, results)


def _peak_memory() -> int | None:
    """Of this process so far, in MB."""
    if sys.platform == "win32":
        return None
    import resource

    unit = 2**20 if sys.platform == "darwin" else 2**10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // unit


@contextmanager
def watcher(folder: Path | None, run: str, done: int) -> Iterator[Watcher]:
    """Writes under `folder`, if there is one. What was logged after update `done` is dropped."""
    if folder is None:
        yield lambda update, figures: None
        return
    require("tensorboard", "--tensorboard")
    from torch.utils.tensorboard import SummaryWriter

    with SummaryWriter(str(folder / run), purge_step=done + 1, flush_secs=5) as writer:

        def watch(update: int, figures: dict[str, float]) -> None:
            for name, value in figures.items():
                writer.add_scalar(name, value, update)

        yield watch
