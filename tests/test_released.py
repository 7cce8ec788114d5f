"""What release 399337d promised. Everything in tests/released was written by that commit."""

import inspect
import json
import shutil

import pytest
import torch

from tests.helpers import CPU, ROOT
from vlnlib.datasets import load_dataset
from vlnlib.publish.notebooks import Notebook
from vlnlib.study import Run, get_runs, load_navigator, plan, recorded_runs
from vlnlib.training.checkpoint import Checkpoint
from vlnlib.training.config import Config
from vlnlib.training.loop import Trainer

RELEASED = ROOT / "tests/released"
INTERFACE = json.loads((RELEASED / "interface.json").read_text())
LOSSES = json.loads((RELEASED / "losses.json").read_text())
SMALL = dict(updates=60, hidden=12, text_hidden=4, word_width=6, view_width=6, batch_size=16)


@pytest.fixture
def stored(cache):
    return shutil.copytree(RELEASED / "runs", cache / "runs/quick")


@pytest.mark.parametrize(
    "golden", LOSSES, ids=lambda golden: f"{golden['experiment']}-{golden['changes']['epsilon']}"
)
def test_each_methods_first_losses_are_the_released_ones(golden):
    (job,) = plan([golden["experiment"]], "quick", [0], **golden["changes"])
    trainer = Trainer(job.config, CPU)
    assert [trainer.update() for _ in range(3)] == pytest.approx(golden["losses"], rel=1e-3)


@pytest.mark.parametrize("folder", sorted(RELEASED.glob("runs/[!.]*")), ids=lambda f: f.name)
def test_a_stored_run_is_found_and_walks_its_recorded_paths(stored, folder):
    name = folder.name.partition("-seed")[0]
    changes = SMALL | {"generated": 50, "updates": 90} if name == "scout-streets" else SMALL
    (run,) = get_runs(plan([name], "quick", [0], **changes))
    assert run.record == Run.load(folder).record and run in recorded_runs("quick")
    split = run.config.splits[1]
    paths = load_navigator(run).paths(load_dataset(run.config.dataset).episodes(split))
    assert len(set(map(tuple, paths))) > 20
    assert paths == run.episodes(split).path.tolist()


def test_an_unfinished_checkpoint_resumes_to_the_released_result(stored, monkeypatch):
    made, update = [], Trainer.update
    monkeypatch.setattr(Trainer, "update", lambda self: made.append(self.done) or update(self))
    (run,) = get_runs(plan(["press-lstm"], "quick", [0], **SMALL))
    released = Run.load(RELEASED / "finished")
    assert made == list(range(54, 60))
    ours, theirs = (Checkpoint.load(r.folder / "weights.safetensors") for r in (run, released))
    torch.testing.assert_close(ours.tensors, theirs.tensors, atol=1e-4, rtol=0)
    same = run.episodes("val_unseen").path == released.episodes("val_unseen").path
    assert same.mean() > 0.98  # another processor's rounding may tip a close decision


@pytest.mark.real_data
def test_asking_for_a_recorded_run_gives_its_released_key():
    keys = (RELEASED / "keys.txt").read_text().split()
    assert len(keys) == 179
    for key in keys:
        name, _, rest = key.partition("-seed")
        (run,) = get_runs(plan([name], "study", [int(rest[0])]))
        assert run.folder == ROOT / "results/study" / key


def test_released_names_keep_their_place_and_their_arguments():
    """The names in each `__all__`, and all that the released notebooks import and use."""
    for name, arguments in INTERFACE["names"].items():
        module, attribute = name.split(":")
        found = {}
        exec(f"from {module} import {attribute.split('.')[0]}", found)
        thing = eval(attribute, found)
        if arguments:
            now = inspect.signature(thing).parameters
            ordered = [x for x in arguments if now[x].kind != now[x].KEYWORD_ONLY]
            assert list(now)[: len(ordered)] == ordered, name


def test_released_experiments_defaults_and_notebook_parameters_stay():
    assert len(plan(INTERFACE["experiments"], seeds=[0])) == len(INTERFACE["experiments"])
    assert INTERFACE["settings"].items() <= Config().model_dump().items()
    for name, parameters in INTERFACE["notebooks"].items():
        assert set(parameters) <= set(Notebook.read(ROOT / "notebooks" / name).parameters)
