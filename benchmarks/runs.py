"""Whole runs a core-hour, with set-up, learning curve and evaluation, against the released code."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory
from typing import Any

from vlnlib.errors import VLNError
from vlnlib.files import cache_root
from vlnlib.study import plan
from vlnlib.training.device import pick_device
from vlnlib.training.loop import Trainer

RELEASED, EXPERIMENTS, SEEDS = "399337d", ("arc-l2stop", "press-bert"), (0, 1, 2)
ROOT = Path(__file__).resolve().parent.parent


def runs(profile: str) -> Iterator[list[dict[str, Any]]]:
    """For each experiment, a table of both sides."""
    with TemporaryDirectory() as scratch:
        export(RELEASED, released := Path(scratch, "released"))
        for experiment in EXPERIMENTS:
            _compute_features(experiment, profile)
            yield compare({"released": released, "vlnlib": ROOT}, experiment, profile)


def export(commit: str, folder: Path) -> None:
    archive = folder.with_suffix(".zip")
    command = ["git", "archive", "--output", str(archive), commit, "vlnlib"]
    try:
        subprocess.run(command, cwd=ROOT, check=True)
    except (OSError, subprocess.CalledProcessError):
        raise VLNError(f"this benchmark needs git, and a clone that has commit {commit}") from None
    shutil.unpack_archive(archive, folder)


def compare(sides: dict[str, Path], experiment: str, profile: str) -> list[dict[str, Any]]:
    """Each side trains every seed in one process. They take turns, to meet a like load."""
    results: dict[str, list[dict[str, float]]] = {side: [] for side in sides}
    with ExitStack() as stack:
        workers = {}
        for side, code in sides.items():
            cache = Path(stack.enter_context(TemporaryDirectory()))
            (cache / "features").symlink_to(cache_root() / "features")
            workers[side] = stack.enter_context(_worker(code, cache, experiment, profile))
        for seed in SEEDS:
            for side, worker in workers.items():
                print(seed, file=worker.stdin, flush=True)
                if not (answer := worker.stdout.readline()):
                    raise VLNError(f"{experiment} failed on the {side} side")
                results[side].append(json.loads(answer))
    spent = {side: done[-1]["seconds"] for side, done in results.items()}
    return [
        {
            experiment: side,
            "runs a core-hour": 3600 * len(done) / spent[side],
            "ratio": f"{spent['released'] / spent[side]:.2f}",
            "seconds a run": spent[side] / len(done),
            "in updates": mean(run["updates"] for run in done),
            "mean score": mean(run["score"] for run in done),
            "by seed": " ".join(f"{run['score']:.1f}" for run in done),
        }
        for side, done in results.items()
    ]


def _worker(code: Path, cache: Path, experiment: str, profile: str) -> Any:
    return subprocess.Popen(
        [sys.executable, "-P", Path(__file__).with_name("worker.py"), experiment, profile],
        env=os.environ | {"PYTHONPATH": str(code), "VLN_CACHE": str(cache)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


def _compute_features(experiment: str, profile: str) -> None:
    """Language-model features are computed once and kept, so neither side should pay for them."""
    trainer = Trainer(plan([experiment], profile)[0].config, pick_device("cpu"))
    for split in trainer.config.splits:
        trainer.navigator.reader([e.instruction for e in trainer.dataset.episodes(split)])
