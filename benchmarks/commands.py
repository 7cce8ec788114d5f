"""The commands, each timed in a process of its own, as a user would start it."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.speed import Rows
from vlnlib import study

EVERYWHERE = [
    "--version",
    "findings",
    "results",
    "results arc",
    "experiments",
    "experiments arc",
    "train arc --dry-run",
    "train arc",
    "train arc",  # again, now that it is cached
    "train press-lstm",
    "book --out book",
]
WITH_DATA = [
    "score --dataset r2r --split val_unseen --partial 10.json",
    "score --dataset r2r --split val_unseen 2349.json",
    "breakdown 2349.json --dataset r2r --split val_unseen",
    "compare arc-l2stop arc --dataset map2seq-small --split test",
    "train arc --profile study -p updates 1",
    "train press-lstm --profile study -p updates 1",
]


def commands(profile: str) -> Rows:
    """From an empty cache, in this order. The files that are scored have so many episodes."""
    with TemporaryDirectory() as name:
        folder, asked = Path(name), EVERYWHERE + WITH_DATA * (profile == "study")
        if profile == "study":
            (run,) = study.get_runs(study.plan(["room-random"], "study", [0]))
            walks = run.trajectories("val_unseen")
            for count in (10, len(walks)):
                (folder / f"{count}.json").write_text(json.dumps(walks[:count]))
        rows = [{"command": "import torch", "seconds": _seconds(folder, "-c", "import torch")}]
        for command in asked:
            seconds = _seconds(folder, "-m", "vlnlib", *command.split())
            rows.append({"command": command, "seconds": seconds})
        return rows


def notebooks(profile: str) -> Rows:
    """`run_all.py` from an empty cache, a job at a time. It prints each notebook's time itself.

    This is time on the clock, because the kernels' CPU time is not reported to the runner.
    """
    options, began = ["--profile", profile, "--jobs", "1"], time.perf_counter()
    with TemporaryDirectory() as folder:
        _seconds(Path(folder), "-m", "vlnlib", "run", *options, show=True)
    return [{"command": f"run_all.py {' '.join(options)}", "seconds": time.perf_counter() - began}]


def _seconds(folder: Path, *arguments: str, show: bool = False) -> float:
    """CPU time, that of any further processes included."""
    settings, before = os.environ | {"VLN_CACHE": str(folder / "cache")}, os.times()
    command = [sys.executable, *arguments]
    subprocess.run(command, cwd=folder, env=settings, capture_output=not show, check=True)
    after = os.times()
    return after.children_user + after.children_system - sum(before[2:4])
