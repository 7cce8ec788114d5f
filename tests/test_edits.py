"""The code that you see is the code that ran: edits and patches of the library itself."""

import functools
import json
import os
import pickle
import shutil

import pytest

from tests.helpers import CPU, ROOT, assert_same_run, flags, python, tiny
from vlnlib import definitions, edits, loaded, metrics, plug, study, viz
from vlnlib.cli import main
from vlnlib.datasets import words
from vlnlib.envs import StreetEnv
from vlnlib.errors import VLNError
from vlnlib.extras.rivals import speaking
from vlnlib.models import streets
from vlnlib.models.heads import L2Stop
from vlnlib.models.hub import SMALL_BERT
from vlnlib.models.streets import StreetAgent
from vlnlib.study.keys import folder_name
from vlnlib.study.runs import RunOptions
from vlnlib.study.workers import Payload
from vlnlib.training import batches, features, rollout
from vlnlib.training.loop import Trainer

HEADS, RULE = "vlnlib.models.heads", "exp() > self.threshold"
ALWAYS_STOP = (HEADS, RULE, "exp() > -1")
NAMES = ("arc", "arc-l2stop", "press-lstm", "street-random")
STREETS = {"arc", "arc-l2stop", "street-random"}
LEARNERS = {"arc", "arc-l2stop", "press-lstm"}


@pytest.fixture
def scaffolding():
    """Here, unlike in the other tests, patches count."""


@pytest.fixture
def edit(monkeypatch):
    """Pretend that a file was edited before Python imported it, or only afterwards."""

    def edit(module, old, new, imported=True):
        files = definitions.on_disk()
        assert old in files[module]
        files[module] = files[module].replace(old, new, 1)
        monkeypatch.setattr(edits, "on_disk", lambda: files)
        if imported:
            monkeypatch.setitem(loaded.SOURCES, module, files[module])

    return edit


def keys():
    return {name: folder_name(study.plan([name])[0]) for name in NAMES}


def changed(before):
    return {name for name, key in keys().items() if key != before[name]}


def always_stop(self, log_p, target):
    return -log_p[:, -1]


def test_the_list_of_the_released_code_is_current():
    now, listed = definitions.listing(), definitions.RELEASED.read_text(encoding="utf-8")
    differing = {line.split()[0] for line in set(now.splitlines()) ^ set(listed.splitlines())}
    assert not differing, (
        "These files are edited. If you are experimenting, that is as it should be. To make the "
        "edit part of the project, read 'Changing the code' in docs/architecture.md."
    )


def test_every_root_and_exception_names_a_definition():
    files = definitions.on_disk()
    for module, name in set().union(edits.TRAINING, edits.EVALUATION, *edits.OTHER_TASK.values()):
        assert name in definitions.definitions(module, files[module])


def test_an_edited_file_trains_a_run_of_its_own_also_in_workers(tmp_path, capsys):
    """The edit is made in a copy of the package, which shares this test's cache."""
    (first,) = study.get_runs(tiny("arc-l2stop", stop_threshold=1.0))  # it never stops
    copy = shutil.copytree(ROOT / "vlnlib", tmp_path / "vlnlib")
    heads = copy / "models/heads.py"
    heads.write_text(heads.read_text("utf-8").replace(*ALWAYS_STOP[1:]), "utf-8")
    command = ["train", "arc-l2stop", *flags(stop_threshold=1.0), "--seed", 0, "--seed", 1]
    env = os.environ | {"PYTHONPATH": str(tmp_path)}
    with python("-m", "vlnlib", *command, "--jobs", 2, cwd=tmp_path, env=env) as process:
        assert "0 reused. 2 runs to do, 2 at a time" in process.communicate()[0]

    stopping = [run for run in study.recorded_runs("quick", outdated=True) if run != first]
    assert [list(run.edits) for run in stopping] == [["models.heads.L2Stop"]] * 2
    assert len({run.experiment for run in [first, *stopping]}) == 2
    assert all(len(path) == 1 for run in stopping for path in run.episodes("test").path)
    assert all(len(path) > 1 for path in first.episodes("test").path)

    assert study.recorded_runs("quick") == [first]  # here, the edit is undone
    capsys.readouterr()
    again = study.get_runs(tiny("arc-l2stop", [0, 1], stop_threshold=1.0))
    assert "1 reused" in capsys.readouterr().out and again[0] == first and not again[1].edits


def test_a_patch_trains_a_run_of_its_own_until_it_is_undone(monkeypatch, tmp_path, capsys):
    jobs = tiny("arc-l2stop", [0, 1], optimiser="muon")
    (first,) = study.get_runs(jobs[:1])
    kept = study.Run.load(shutil.copytree(first.folder, tmp_path / "kept"))
    with monkeypatch.context() as patch:
        patch.setattr(L2Stop, "loss", always_stop)
        assert main(["evaluate", "arc-l2stop", *flags(optimiser="muon")]) == 1
        assert "has no quick run of the edited code yet" in capsys.readouterr().err
        with pytest.warns(match=r"edited since these runs \(models.heads.L2Stop.loss"):
            assert "walked_by=" in study.evaluate_run(first).experiment
        with pytest.raises(VLNError, match="workers would not run the patch"):
            study.get_runs(jobs, scheduler="never asked")
        patched = study.get_runs(jobs, retrain=True, jobs=2)
        assert all(len(path) == 1 for run in patched for path in run.episodes("test").path)
        assert study.get_runs(jobs) == study.recorded_runs("quick") == patched
    assert len(study.summarise([first, *patched], "test").index.unique("experiment")) == 2
    assert study.recorded_runs("quick") == [first]
    assert_same_run(study.get_runs(jobs[:1])[0], kept)


def test_a_checkpoint_is_resumed_only_by_the_code_that_wrote_it(monkeypatch, cache):
    def interrupted(*_):
        raise KeyboardInterrupt

    jobs = tiny("arc-l2stop")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(L2Stop, "loss", always_stop)
        patch.setattr("vlnlib.study.runs.check_up", interrupted)
        study.get_runs(jobs)
    (run,) = study.get_runs(jobs)
    assert run.curve.loss[0] == pytest.approx(Trainer(jobs[0].config, CPU).update(), abs=1e-3)
    assert len(list(cache.glob("runs/quick/.*.unfinished/checkpoint.safetensors"))) == 1


@pytest.mark.parametrize(
    ("module", "old", "new", "affected"),
    [
        ("models.heads", RULE, "exp() > -1", {"arc-l2stop"}),
        ("models.heads", "class L2Stop", "OneBranch.x = 1\nclass L2Stop", {"arc", "press-lstm"}),
        ("models.streets", "FORGET_BIAS", "FORGET_BIAS = 9\n_", {"arc", "arc-l2stop"}),
        ("models.press", "class PRESS", "@final\nclass PRESS", {"press-lstm"}),
        ("envs.streets", "class StreetEnv", "@final\nclass StreetEnv", STREETS),
        ("training.rollout", "< epsilon", "> epsilon", LEARNERS),
        ("metrics", "def ndtw", "@final\ndef ndtw", set(NAMES)),
        ("recipes.l2stop", "import L2Stop, One", "import OneBranch as L2Stop, One", {"arc-l2stop"}),
        ("models.heads", "# equation 3", "# another remark\n", set()),
        ("models.heads", "Two branches:", "Other words:", set()),
        ("models.heads", "log_p: Tensor) -> Tensor", "log_p)", set()),
        ("models.heads", "class L2Stop", "def unused(): pass\nclass L2Stop", set()),
        ("recipes.l2stop", "# Our controls", "ablation('mine', 'Mine', hidden=3)", set()),
    ],
)
def test_an_edit_changes_the_keys_of_the_runs_that_it_can_affect(edit, module, old, new, affected):
    before = keys()
    edit(f"vlnlib.{module}", old, new)
    assert changed(before) == affected


@pytest.mark.parametrize(
    ("owner", "name", "value", "affected"),
    [
        (L2Stop, "sample", always_stop, {"arc-l2stop"}),
        (L2Stop.__init__, "__defaults__", (1.0, 0.5, 0.5), {"arc-l2stop"}),
        (L2Stop.loss, "__code__", always_stop.__code__, {"arc-l2stop"}),
        (streets, "TIME_WIDTH", 99, {"arc", "arc-l2stop"}),
        (streets.ARC, "moves", always_stop, {"arc", "arc-l2stop"}),
        (streets.ARC, "moves", StreetAgent.moves, set()),  # which it inherits anyway
        (StreetEnv, "teacher", always_stop, STREETS),
        (rollout, "stochastic_sampling", always_stop, LEARNERS),
        (metrics, "ndtw", always_stop, set(NAMES)),
    ],
)
def test_a_patch_changes_the_keys_of_the_runs_that_it_can_affect(owner, name, value, affected):
    before = keys()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(owner, name, value, raising=False)
        assert changed(before) == affected
    assert keys() == before


def test_wrappers_that_pose_as_the_original_are_told_apart(monkeypatch):
    def scaled(by, loss=L2Stop.loss):
        monkeypatch.setattr(L2Stop, "loss", functools.wraps(loss)(lambda *x: by * loss(*x)))
        return keys()["arc-l2stop"]

    assert scaled(2) == scaled(2) != scaled(3)


def test_a_users_head_depends_on_the_librarys_code_that_it_uses(edit):
    plug.register_head("mine")(lambda width: plug.L2Stop(width))
    (job,) = tiny("press-lstm", head="mine")
    before = folder_name(job)
    edit(*ALWAYS_STOP)
    assert folder_name(job) != before


def test_what_a_patch_has_computed_does_not_outlive_it(monkeypatch):
    keys()
    words.word_key("stairs")
    assert words.word_key.cache_info().currsize
    monkeypatch.setattr(L2Stop, "loss", always_stop)
    keys()
    assert not words.word_key.cache_info().currsize


def test_an_edit_that_python_has_not_imported_is_refused(edit):
    edit(*ALWAYS_STOP, imported=False)
    with pytest.raises(VLNError, match=r"models\.heads\.L2Stop was edited.*Restart"):
        study.get_runs(tiny("arc-l2stop"))
    assert study.get_runs(study.plan(["room-random"]))


def test_a_patch_that_would_not_reach_its_callers_is_refused(monkeypatch):
    configs = [job.config for job in tiny("press-lstm")]
    monkeypatch.setattr(rollout, "sampling_loss", always_stop)
    with pytest.raises(VLNError, match=r"Replace vlnlib\.training\.batches\.sampling_loss too"):
        edits.check_in_effect(configs)
    monkeypatch.setattr(batches, "sampling_loss", always_stop)
    edits.check_in_effect(configs)


def test_a_patch_of_a_packages_public_name_is_refused_with_the_place_that_counts(monkeypatch):
    monkeypatch.setattr("vlnlib.training.stochastic_sampling", always_stop)
    with pytest.raises(VLNError, match=r"Replace vlnlib\.training\.rollout\.stochastic_sampling"):
        study.get_runs(tiny("press-lstm"))


@pytest.mark.parametrize(
    ("module", "old", "experiment"),
    [
        ("speaker", "class Speaker", "scout-streets"),
        ("templated", "class Landm", "arc[dataset=templated-even]"),
    ],
)
def test_an_edit_of_an_extra_counts_for_the_runs_that_use_it_alone(edit, module, old, experiment):
    (job,) = study.plan([experiment], "study", [0])
    before, key = keys(), folder_name(job)
    edit(f"vlnlib.extras.templates.{module}", old, f"@final\n{old}")
    assert folder_name(job) != key and changed(before) == set()


def test_a_replaced_arc_is_the_one_that_trains(monkeypatch):
    class Mine(streets.ARC):
        pass

    before = keys()
    monkeypatch.setattr("vlnlib.recipes.l2stop.ARC", Mine)
    assert type(Trainer(tiny("arc")[0].config, CPU).agent) is Mine
    assert changed(before) == {"arc", "arc-l2stop"}


def test_an_extra_that_is_loaded_under_a_patch_does_not_pass_it_off_as_released():
    program = """
from vlnlib import edits, models, study
original, models.attend = models.attend, lambda *given: None
(job,) = study.plan(["scout-rooms"])
models.attend = original
print(*edits.edits_of(job.config))
"""
    with python("-c", program) as process:
        assert process.communicate()[0] == "extras.scout.rooms.attend (patched)\n"


def test_a_worker_with_other_code_refuses(edit):
    payload = pickle.dumps(Payload.of(tiny("arc-l2stop")[0], RunOptions()))
    edit(*ALWAYS_STOP)
    with pytest.raises(VLNError, match="a worker has other data or another vlnlib"):
        pickle.loads(payload).run()


def test_published_runs_stay_the_findings_and_say_that_the_code_was_edited(edit, capsys):
    def shown(profile):
        return study.plan_to_show(["arc", "arc-l2stop"], profile, [], {}, recorded=True)

    before = study.get_runs(shown("quick"))
    assert edits.edited_since(before) == ""
    edit(*ALWAYS_STOP)
    assert study.get_runs(shown("quick")) == study.get_runs(shown("study")) == before
    assert "edited since these runs (models.heads.L2Stop)" in edits.edited_since(before)
    assert edits.edited_since(study.pick(before, "arc")) == ""
    assert "has been edited" in viz.describe(before, "test")
    asked = study.plan(["arc-l2stop"], "study", [0])[0]
    assert folder_name(asked) not in {run.folder.name for run in before}

    capsys.readouterr()
    assert main(["results", "--json"]) == 0
    printed = capsys.readouterr()
    assert {run.folder.name for run in before} <= {row["run"] for row in json.loads(printed.out)}
    assert "models.heads.L2Stop" in printed.err
    with pytest.raises(VLNError, match="can't be retrained while their code is edited"):
        study.get_runs(shown("study"), retrain=True)
    assert main(["run", "--profile", "study", "--publish", "--only", "99"]) == 1
    assert "--publish needs the released code" in capsys.readouterr().err


def test_arc_trains_by_its_loop_once_that_is_changed(monkeypatch):
    """Otherwise a faster path, which has its own attention, stands in for the loop."""
    config = tiny("arc")[0].config
    monkeypatch.setattr(streets, "attend", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        Trainer(config, CPU).update()


@pytest.mark.parametrize(
    ("module", "old", "new_speaker", "new_vectors"),
    [
        ("extras.rivals.speaker", "class RouteSpeaker", True, False),
        ("models.language_model", "class LanguageModel", True, True),
        ("models.heads", "class OneBranch", False, False),
    ],
)
def test_cached_files_are_those_of_the_code_that_fills_them(
    edit, module, old, new_speaker, new_vectors
):
    def files():
        vectors = features._shards(SMALL_BERT, ["go left"], False, 0, 80)
        return speaking.speaker_file(tiny("press-lstm")[0].config)[1], list(vectors)

    speaker, vectors = files()
    edit(f"vlnlib.{module}", old, f"@final\n{old}")
    assert (files()[0] != speaker, files()[1] != vectors) == (new_speaker, new_vectors)
