import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil
import torch

from vlnlib.datasets import Graph
from vlnlib.study import plan
from vlnlib.training.checkpoint import Checkpoint

ROOT = Path(__file__).resolve().parent.parent
CPU = torch.device("cpu")
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
TINY = dict(
    updates=10, hidden=8, text_hidden=4, word_width=4, view_width=4, batch_size=8, dropout=0.1
)


def tiny(experiment, seeds=(0,), **changes):
    return plan([experiment], "quick", seeds, **TINY | changes)


def flags(**changes):
    """`tiny`'s settings, for the command line."""
    return [str(x) for name, value in (TINY | changes).items() for x in ("-p", name, value)]


def graph_of(points, edges):
    position = np.array([(*p, 0)[:3] for p in points], float)
    return Graph.from_links(
        [f"n{k}" for k in range(len(points))], position, edges + [(b, a) for a, b in edges]
    )


def assert_same_run(a, b):
    assert a.record["episodes_sha256"] == b.record["episodes_sha256"]
    assert a.record["curve"] == b.record["curve"]
    first, second = (Checkpoint.load(run.folder / "weights.safetensors").tensors for run in (a, b))
    torch.testing.assert_close(first, second, rtol=0, atol=0)


def wait_for(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return found


def alive(processes):
    def runs(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return [process for process in processes if runs(process)]


@contextmanager
def python(*arguments, cwd=ROOT, env=None):
    """A Python process in a group of its own, which does not outlive the block."""
    command = [sys.executable, *map(str, arguments)]
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits "ignore"
    pipes = dict(stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    with psutil.Popen(command, cwd=cwd, env=env, start_new_session=True, **pipes) as process:
        try:
            yield process
        finally:
            if alive([process]):
                for member in [*process.children(recursive=True), process]:
                    member.kill()
