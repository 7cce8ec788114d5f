"""What users have stored. Everything in tests/released was written by an earlier release."""

import json
import lzma
import re
import shutil
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

from tests.helpers import CPU, ROOT
from vlnlib import models, viz
from vlnlib.datasets import DATASETS, Episode, catalogue, load_dataset
from vlnlib.errors import VLNError
from vlnlib.extras.templates import TEMPLATED
from vlnlib.files import digest
from vlnlib.fingerprint import Fingerprint
from vlnlib.publish.checkout import WITH_WEIGHTS
from vlnlib.study import Run, get_runs, load_navigator, plan, recorded_runs
from vlnlib.study.experiments import Job
from vlnlib.study.keys import folder_name, inputs
from vlnlib.training import Config
from vlnlib.training.checkpoint import Checkpoint
from vlnlib.training.loop import Trainer

RELEASED = ROOT / "tests/released"
LOSSES = json.loads((RELEASED / "losses.json").read_text())
SMALL = dict(updates=60, hidden=12, text_hidden=4, word_width=6, view_width=6, batch_size=16)


@pytest.fixture
def stored(cache):
    return shutil.copytree(RELEASED / "runs", cache / "runs/quick")


@pytest.fixture
def released_town(town, monkeypatch):
    """The town had three landmarks on its road, and training routes that dev_seen has too."""
    was = json.loads(lzma.decompress((RELEASED / "town.json.xz").read_bytes()))
    repeats = [Episode(*texts, tuple(route), heading) for *texts, route, heading in was["repeats"]]
    train = sorted(town.episodes("train") + repeats, key=lambda e: int(e.id.split("-")[1]))
    places, pictures = town.places(), town.panoramas.copy()
    for k, outline in was["landmarks"].items():
        places[int(k)] = replace(places[int(k)], outline=np.array(outline))
    for node, pixels in was["panoramas"].items():
        pictures[int(node)] = pixels
    splits = {**town.splits, "train": train.copy}
    old = replace(town, splits=splits, places=places.copy, panoramas=pictures)
    kind = catalogue._generated("streets", lambda: old, "places")
    monkeypatch.setitem(DATASETS.entries, "town", kind)


@pytest.mark.parametrize(
    "golden", LOSSES, ids=lambda golden: f"{golden['experiment']}-{golden['changes']['epsilon']}"
)
def test_each_methods_first_losses_are_the_released_ones(golden, released_town):
    (job,) = plan([golden["experiment"]], "quick", [0], **golden["changes"])
    trainer = Trainer(job.config, CPU)
    assert [trainer.update() for _ in range(3)] == pytest.approx(golden["losses"], rel=1e-3)


@pytest.mark.parametrize("folder", sorted(RELEASED.glob("runs/[!.]*")), ids=lambda f: f.name)
def test_a_stored_run_is_found_and_walks_its_recorded_paths(stored, released_town, folder):
    name = folder.name.partition("-seed")[0]
    if name == "scout-streets":  # its speaker has changed since, so no request asks for it
        (run,) = recorded_runs("quick", outdated=True, name=name)
    else:
        (run,) = get_runs(plan([name], "quick", [0], **SMALL))
        assert run in recorded_runs("quick")
    assert run.record == Run.load(folder).record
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


def test_every_released_experiment_keeps_its_key_or_has_its_equal_in_the_changelog(released_town):
    """A key hashes all the settings that depart from Config's defaults, so those are held too.

    Some data, the street speakers and EnvDrop have changed since, and are named here as they were.
    """
    real, were = DATASETS["map2seq-small"].checksum(), {"touchdown-small": [3, [0, 1, 2]]}
    were |= {name: [1, list(lengths), share] for name, (lengths, share) in TEMPLATED.items()}
    changelog = (ROOT / "CHANGELOG.md").read_text(encoding="utf-8")
    equals = dict(re.findall(r"(?m)^\| `([\w.-]+)` \| `([\w.,=/\[\]-]+)` \|$", changelog))
    keys = (RELEASED / "keys.txt").read_text().split()
    assert len(keys) == 134
    for key in keys:
        name = key.partition("-seed")[0]
        (job,) = plan([equals.get(name, name)], "study", [0])
        made_from = inputs(job.config)
        if job.config.dataset in were:
            made_from["data"] = digest([real, *were[job.config.dataset]])
        if job.config.setting == "streets":
            made_from.pop("speaker", None)
        if job.config.agent == "envdrop":
            made_from["method"] = 1
        # An idea that its equal switches off is one that the released experiment never had.
        off = {k for k, x in job.config.defaults.items() if job.changes.get(k) == x}
        config = Config(**job.config.model_dump(exclude=off - Config.model_fields.keys()))
        assert folder_name(Job(name, (), "study", config), made_from) == key


def test_a_stored_agent_walks_as_before_wherever_the_town_has_not_changed(town):
    run = Run.load(next(RELEASED.glob("runs/arc-l2stop-*")))
    changed = json.loads(lzma.decompress((RELEASED / "town.json.xz").read_bytes()))["panoramas"]
    pairs = zip(
        load_navigator(run).paths(town.episodes("test")), run.episodes("test").path, strict=True
    )
    elsewhere = [now == then for now, then in pairs if not changed.keys() & map(str, then)]
    assert len(elsewhere) > 180 and all(elsewhere)


def test_a_stored_run_whose_experiment_is_gone_still_opens_and_walks(stored, released_town):
    town = load_dataset("town")
    folder = next(stored.glob("ga-seed0-*"))
    record = json.loads((folder / "run.json").read_text())
    del record["checksum"]
    record["experiment"] = record["experiment"].replace("ga", "ga-long", 1)
    (folder / "run.json").write_text(json.dumps(record | {"checksum": digest(record)}))
    (run,) = [run for run in recorded_runs("quick", outdated=True) if run.name == "ga-long"]
    assert load_navigator(run).paths(town.episodes("test")) == run.episodes("test").path.tolist()


def test_a_stored_run_keeps_its_scores_when_its_data_set_has_other_episodes(town, monkeypatch):
    run = Run.load(next(RELEASED.glob("runs/arc-l2stop-*")))
    before = viz.score_table([run], "test").iloc[0].str.split().str[0]
    others = replace(town, splits={**town.splits, "test": town.splits["dev"]})
    monkeypatch.setitem(DATASETS.entries, "town", replace(DATASETS["town"], load=lambda: others))
    with pytest.warns(UserWarning, match="routes stand in for places"):
        assert viz.score_table([run], "test").iloc[0].str.split().str[0].equals(before)
        assert len(viz.oracle_table([run], "test")) == 1  # no null agent, which would score 0
    with pytest.raises(VLNError, match="town test no longer has"):
        viz.outcome_table([run], "test")


@pytest.mark.parametrize("name", WITH_WEIGHTS)
def test_a_first_seed_is_shipped_with_its_own_weights(name):
    (run,) = get_runs(plan([name], "study", [0]))
    saved = Checkpoint.load(run.folder / "weights.safetensors")
    assert run.origin == "published" and saved.config.departures() == run.config.departures()
    assert saved.progress["curve"] == run.record["curve"]  # which no other training would share


def test_a_users_agent_keeps_its_hash_when_a_library_name_that_it_uses_has_moved():
    def attend():
        """It stands in for the library's function as it was."""

    now = Fingerprint([models.attend]).hash
    attend.__module__, attend.__qualname__ = "vlnlib.models.attention", "attend"
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "vlnlib.models.attention", models.layers)
        assert Fingerprint([attend]).hash == now
