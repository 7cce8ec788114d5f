"""Real processes, really killed. Every run must end as the uninterrupted one does."""

import json
import os
import signal
import warnings
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.helpers import alive, assert_same_run, flags, python, tiny, wait_for
from vlnlib.errors import VLNError
from vlnlib.study import get_runs, recorded_runs
from vlnlib.training.checkpoint import Checkpoint
from vlnlib.training.loop import Trainer

UPDATES = 60
JOBS = tiny("press-lstm", [0, 1], updates=UPDATES)
TRAIN = ["-m", "vlnlib", "train", "press-lstm", *flags(updates=UPDATES)]


@pytest.fixture(scope="module")
def uninterrupted(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("VLN_CACHE", str(tmp_path_factory.mktemp("reference")))
        return get_runs(JOBS)


def checkpoints(cache):
    return list(cache.glob("runs/quick/.*.unfinished/checkpoint.safetensors"))


def count_updates(monkeypatch):
    made, update = [], Trainer.update
    monkeypatch.setattr(Trainer, "update", lambda self: made.append(self.done) or update(self))
    return made


def test_a_run_killed_twice_resumes(cache, uninterrupted, monkeypatch):
    for reached in (6, 24):
        with python(*TRAIN) as process:
            wait_for(
                lambda n=reached: any(
                    Checkpoint.load(c).progress["done"] >= n for c in checkpoints(cache)
                )
            )
            process.kill()
    assert recorded_runs("quick") == []
    made = count_updates(monkeypatch)
    (run,) = get_runs(JOBS[:1])
    assert 0 < len(made) <= UPDATES - 24
    assert_same_run(run, uninterrupted[0])
    assert {f.name for f in run.folder.iterdir()} == {
        "run.json",
        "episodes.csv.xz",
        "weights.safetensors",
    }


@pytest.mark.parametrize("ending", ["Ctrl-C", "kill"])
def test_no_worker_outlives_its_parent_and_jobs_change_nothing(cache, uninterrupted, ending):
    with python(*TRAIN, "--seed", 0, "--seed", 1, "--jobs", 2) as process:
        wait_for(lambda: checkpoints(cache))
        workers = process.children(recursive=True)
        os.killpg(process.pid, signal.SIGINT) if ending == "Ctrl-C" else process.kill()
        output = process.communicate()[0]
    assert len(workers) >= 2
    wait_for(lambda: not alive(workers), 30)
    if ending == "Ctrl-C":
        assert process.returncode == 130 and "Traceback" not in output
        for run, expected in zip(get_runs(JOBS, jobs=2), uninterrupted, strict=True):
            assert_same_run(run, expected)


def test_an_interrupt_while_workers_start_gives_no_traceback():
    with python(*TRAIN, "--seed", 0, "--seed", 1, "--jobs", 2) as process:

        def importing_torch():
            workers = process.children()
            return any("libtorch" in x.path for one in workers for x in one.memory_maps())

        wait_for(importing_torch)
        os.killpg(process.pid, signal.SIGINT)
        output = process.communicate()[0]
    assert process.returncode == 130
    assert output.splitlines()[1:] == ["", "Interrupted. Run the command again to resume."]


def test_a_scheduler_without_workers_is_reported():
    from distributed import LocalCluster

    options = dict(n_workers=0, host="127.0.0.1", dashboard_address=None, processes=True)
    with (
        LocalCluster(**options) as cluster,
        warnings.catch_warnings(action="error", category=UserWarning),
        pytest.raises(UserWarning, match="has no workers"),
    ):
        get_runs(JOBS, scheduler=cluster.scheduler_address)


def test_two_processes_ask_for_one_run(cache, uninterrupted, monkeypatch):
    made = count_updates(monkeypatch)
    with python(*TRAIN) as process:
        wait_for(lambda: checkpoints(cache))
        (run,) = get_runs(JOBS[:1])
        process.communicate()
    assert process.returncode == 0 and made == []
    assert_same_run(run, uninterrupted[0])


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("name", ["checkpoint.safetensors", "run.json"])
def test_a_full_disk_is_named_and_loses_nothing(cache, uninterrupted, monkeypatch, name):
    update = Trainer.update

    def fill_the_disk_midway(self):
        if self.done == 35:
            (checkpoints(cache)[0].parent / f".{name}.{os.getpid()}.part").symlink_to("/dev/full")
        return update(self)

    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "update", fill_the_disk_midway)
        with pytest.raises(VLNError, match=f"cannot write .*{name}: No space left on device"):
            get_runs(JOBS[:1])
    assert recorded_runs("quick") == []
    made = count_updates(monkeypatch)
    assert_same_run(get_runs(JOBS[:1])[0], uninterrupted[0])
    assert len(made) <= UPDATES - 30


def test_a_dask_cluster_gives_the_same_runs_though_a_worker_is_killed(tmp_path, uninterrupted):
    """The workers have caches of their own, as on machines that share no disk."""
    loopback, file = ["--host", "127.0.0.1", "--no-dashboard"], tmp_path / "scheduler.json"
    loopback += ["--dashboard-address", "127.0.0.1:0", "--scheduler-file", file]
    with ExitStack() as stack:
        stack.enter_context(python("-m", "distributed.cli.dask_scheduler", *loopback, "--port", 0))
        wait_for(lambda: file.exists() and file.read_text().strip().endswith("}"))
        workers = {}
        for name in ("a", "b"):
            env = os.environ | {"VLN_CACHE": str(tmp_path / name), "VLN_QUIET": "1"}
            command = [
                "-m",
                "distributed.cli.dask_worker",
                *loopback,
                "--no-nanny",
                "--nthreads",
                1,
            ]
            workers[name] = stack.enter_context(python(*command, env=env))
        address = json.loads(file.read_text())["address"]
        client = stack.enter_context(
            python(*TRAIN, "--seed", 0, "--seed", 1, "--scheduler", address)
        )
        victim = wait_for(lambda: [name for name in workers if checkpoints(tmp_path / name)])[0]
        workers[victim].kill()
        output = client.communicate(timeout=600)[0]
    assert client.returncode == 0, output
    assert checkpoints(tmp_path / victim)
    for run, expected in zip(recorded_runs("quick"), uninterrupted, strict=True):
        assert_same_run(run, expected)
