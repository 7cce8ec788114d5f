"""From a job to a finished run: find the matching record, or train, evaluate and record."""

import platform
import re
import shlex
import sys
import time
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch

import vlnlib
from vlnlib.datasets.catalogue import dataset_checksum, expected_checksum
from vlnlib.datasets.image_features import features_checksum
from vlnlib.errors import VLNError
from vlnlib.files import digest, read_text
from vlnlib.models.language_model import CAPTION_MODEL, revision
from vlnlib.records import WEIGHTS, Run, lock, move_into_place, stores, write_record
from vlnlib.study.evaluation import evaluate
from vlnlib.study.experiments import EXPERIMENTS, Job, plan
from vlnlib.training.checkpoint import Checkpoint
from vlnlib.training.config import Config
from vlnlib.training.device import one_core, pick_device
from vlnlib.training.loop import Trainer
from vlnlib.training.navigator import Navigator

# Raise an agent's number when a change to the code moves its scores: its old runs stop matching.
METHOD = {
    "random": 1,
    "teacher": 1,
    "ga": 1,
    "rconcat": 1,
    "arc": 1,
    "follower": 1,
    "press": 1,
    "scout": 1,
}
CHECKPOINT = "checkpoint.safetensors"


def inputs(config: Config) -> dict[str, Any]:
    """All that decides a run's result besides its config."""
    found = {"method": METHOD[config.agent], "data": dataset_checksum(config.dataset)}
    if config.learns and config.encoder != "lstm":
        found["encoder"] = revision(config.encoder)
        if config.setting == "streets":
            found["tokens"] = config.max_tokens
    if config.learns and config.observations == "captions":
        found["caption_model"] = revision(CAPTION_MODEL)
    if config.learns and config.observations == "resnet":
        found["image_features"] = features_checksum(config.setting)
    if config.learns and config.extra_paths:
        found["extra_paths"] = digest(read_text(Path(config.extra_paths)))
    return found


def folder_name(job: Job) -> str:
    """Ends in the run's key. Default settings are left out, so a new setting keeps old keys."""
    name, _, changes = job.experiment.partition("[")
    key = digest([job.config.model_dump(exclude_defaults=True), inputs(job.config), *changes])
    return f"{name}-seed{job.config.seed}-{key[:12]}"


def find(job: Job) -> Run | None:
    name = folder_name(job)
    for store in stores(job.profile):
        if (store / name).exists():
            run = Run.load(store / name)
            if run.config != job.config or run.record["inputs"] != inputs(job.config):
                raise VLNError(f"{run.folder} holds another run than its name says; delete it")
            return run
    return None


def recorded_runs(profile: str = "study", outdated: bool = False) -> list[Run]:
    """A profile's finished runs. `outdated` adds those of earlier methods and profiles."""
    found = {
        f.name: f for store in stores(profile)[::-1] for f in store.glob("[!.]*") if f.is_dir()
    }
    runs = [run for run in map(Run.load, found.values()) if outdated or _is_current(run, profile)]
    return sorted(runs, key=lambda run: (run.config.dataset, run.experiment, run.config.seed))


def _is_current(run: Run, profile: str) -> bool:
    """Whether asking for this run today would give the same method, data and config."""
    name, _, changes = run.experiment.partition("[")
    today = {"method": METHOD[run.config.agent], "data": expected_checksum(run.config.dataset)}
    if "encoder" in run.record["inputs"] and run.config.setting == "streets":
        today["tokens"] = run.config.max_tokens
    if name not in EXPERIMENTS or not today.items() <= run.record["inputs"].items():
        return False
    (usual,) = plan([name], profile, [run.config.seed])
    changed = re.findall(r"(\w+)=", changes)
    return all(k in changed or v == getattr(usual.config, k) for k, v in run.config)


def run_job(job: Job, device: str = "auto", retrain: bool = False) -> Run:
    """Train, going on from a checkpoint if there is one. A second process waits for the first."""
    folder = stores(job.profile)[0] / folder_name(job)
    draft = folder.with_name(f".{folder.name}.unfinished")
    with lock(folder), one_core():
        if not retrain and (run := find(job)):
            return run
        _train(job, pick_device(device), draft)
        move_into_place(draft, folder)
        for leftover in [folder / CHECKPOINT, *folder.glob(".*.part")]:
            leftover.unlink(missing_ok=True)
        return Run.load(folder)


def load_navigator(run: Run, device: str = "cpu") -> Navigator:
    """A run's trained agent, ready to follow instructions in its data set."""
    if not run.config.learns:
        raise VLNError(f"{run} learns nothing, so it has no agent")
    if not (run.folder / WEIGHTS).exists():
        raise VLNError(f"{run} has no weights here; {_how_to_retrain(run)}")
    with one_core():
        return Trainer(
            run.config, pick_device(device), _saved(run.folder / WEIGHTS, run.config)
        ).navigator


def _how_to_retrain(run: Run) -> str:
    minutes = run.record["cost"]["training_seconds"] / 60 + 0.6  # and evaluation
    first = ", after its features" * bool({"encoder", "caption_model"} & {*run.record["inputs"]})
    name, _, changes = run.experiment.partition("[")
    command = [name, "--profile", run.record["profile"], "--seed", run.config.seed, "--retrain"]
    for setting in re.findall(r"(\w+)=", changes):
        value = getattr(run.config, setting)
        if setting == "updates" and name in EXPERIMENTS:  # as typed, before the experiment's share
            value = int(value / EXPERIMENTS[name].budget)
        command += ["-p", setting, value]
    typed = shlex.join(map(str, command))
    return f"retraining it takes about {minutes:.0f} min{first}: python -m vlnlib train {typed}"


def _saved(path: Path, config: Config) -> Checkpoint:
    saved = Checkpoint.load(path)
    if saved.config != config:
        raise VLNError(f"{path} belongs to another run; delete its folder")
    return saved


def _train(job: Job, device: torch.device, draft: Path) -> None:
    config, began = job.config, time.monotonic()
    cost: dict[str, Any] = {"device": device.type, "machine": platform.machine()}
    curve, earlier = [], 0.0
    if config.learns:
        checkpoint = draft / CHECKPOINT
        trainer = Trainer(
            config, device, _saved(checkpoint, config) if checkpoint.exists() else None
        )
        earlier, curve = trainer.seconds, trainer.curve
        trainer.train(checkpoint, str(job))
        trainer.checkpoint(resumable=False).save(draft / WEIGHTS)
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
    record = {
        "experiment": job.experiment,
        "profile": job.profile,
        "config": config.model_dump(),
        "inputs": inputs(config),
        "versions": versions | {name: version(name) for name in ("torch", "transformers", "numpy")},
        "cost": cost,
        "curve": curve,
    }
    write_record(draft, record, results)


def _peak_memory() -> int | None:
    """Of this process so far, in MB."""
    if sys.platform == "win32":
        return None
    import resource

    unit = 2**20 if sys.platform == "darwin" else 2**10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // unit
