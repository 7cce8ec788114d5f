"""The commands that make runs and use them again."""

import json
import shutil
import sys
import warnings
from dataclasses import replace

import pytest
import torch

from tests.helpers import CPU, ROOT, TINY, flags, python, tiny
from vlnlib import __version__, plug, study
from vlnlib.analysis.intervals import next_seed
from vlnlib.cli import main
from vlnlib.errors import VLNError
from vlnlib.models.hub import GPT
from vlnlib.study.keys import folder_name
from vlnlib.training.checkpoint import Checkpoint
from vlnlib.training.loop import Trainer


def listed(capsys, profile):
    capsys.readouterr()
    assert main(["results", "--profile", profile, "--json"]) == 0
    return json.loads(capsys.readouterr().out)


@pytest.mark.parametrize(
    ("experiment", "setting", "value", "reader"),
    [
        ("arc", "stop_threshold", 0.2, "arc-l2stop"),
        ("arc", "angle_repeats", 3, "press-lstm"),
        ("arc", "epsilon_schedule", "falling", "l2stop-sampling"),
        ("press-bert", "word_dropout", 0.5, "press-lstm"),
        ("press-bert", "tuning_rate", 0.1, "small-bert-tuned"),
        ("press-lstm", "whiten", False, "press-bert"),
        ("press-blind", "view_width", 9, "press-bert"),
        ("street-random", "hidden", 9, "arc"),
    ],
)
def test_a_setting_that_is_never_read_is_named(experiment, setting, value, reader):
    with pytest.warns(match=f"the setting {setting} has no effect on {experiment},"):
        study.plan([experiment], **{setting: value})
    with warnings.catch_warnings(action="error"):
        study.plan([reader, "room-random"], **{setting: value})


@pytest.mark.parametrize("experiment", ["ga", "arc-l2stop", "press-lstm", "scout-rooms"])
def test_the_settings_called_unread_really_change_no_loss(experiment):
    def losses(config):
        trainer = Trainer(config, CPU)
        return [trainer.update() for _ in range(2)]

    (job,) = tiny(experiment)
    others = dict(stop_threshold=0.1, direction_weight=0.1, angle_repeats=5, whiten=False)
    others |= dict(epsilon_schedule="falling", tuning_rate=0.5, tuning_batch_size=3, min_count=50)
    unread = {name: value for name, value in others.items() if name not in job.config.reads()}
    assert unread and losses(job.config.replace(**unread)) == losses(job.config)


def test_warnings_are_one_line_each_on_stderr():
    typed = ["-p", "hidden", "5", "-p", "hidden", "6"]
    with python("-m", "vlnlib", "export", "room-random", "unused.json", *typed) as process:
        lines = process.communicate()[0].splitlines()
    assert lines[:2] == [
        "warning: -p hidden is given twice; only the last, 6, counts",
        "warning: the setting hidden has no effect on room-random, where it is never read",
    ]


def test_a_short_encoder_name_resolves_as_in_the_experiments():
    (changed,), (usual,) = (
        study.plan([name], "study", [0], encoder="gpt") for name in ("press-lstm", "press-gpt")
    )
    assert changed.config == usual.config
    assert changed.changes == {"encoder": GPT, "vector_dropout": 0.1}


def test_the_version_is_the_cited_one(capsys):
    with pytest.raises(SystemExit):
        main(["--version"])
    assert capsys.readouterr().out == f"vlnlib {__version__}\n"
    assert f"\nversion: {__version__}\n" in (ROOT / "CITATION.cff").read_text()


def test_a_sweep_draws_its_values_and_logs_to_tensorboard(tmp_path, capsys):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    plot, logs = tmp_path / "sweep.png", tmp_path / "logs"
    command = ["sweep", "press-lstm", "optimiser", "adam", "muon", "--plot", str(plot), *flags()]
    assert main([*command, "--jobs", "1", "--tensorboard", str(logs)]) == 0
    printed = capsys.readouterr().out
    assert plot.read_bytes().startswith(b"\x89PNG")
    for run in study.recorded_runs("quick"):
        assert f"optimiser = {run.config.optimiser}: {run.rows()[0]['SPL']:.1f} [" in printed
        events = EventAccumulator(str(logs / run.folder.name)).Reload()
        assert [x.step for x in events.Scalars("train/loss")] == list(range(1, 11))
        logged = [x.value for x in events.Scalars("val_seen/SPL")]
        assert logged == pytest.approx(run.curve.SPL.tolist())
    assert main(command) == 1 and "exists already" in capsys.readouterr().err
    with pytest.warns(match="no effect"):
        assert main(["sweep", "arc", "stop_threshold", "0.2", "0.4"]) == 1


def test_a_further_seed_is_predicted_by_students_t():
    assert next_seed([1, 2, 3]) == pytest.approx((2, 2 - 4.968, 2 + 4.968), abs=1e-3)


@pytest.mark.real_data
def test_a_verified_rerun_stays_apart_and_a_retrained_one_is_marked(capsys, monkeypatch):
    jobs = study.plan(["room-random"], "study", [0])
    assert main(["verify", "room-random"]) == 0
    assert "within the recorded seeds' spread" in capsys.readouterr().out
    stay = lambda env, episodes, seed: [[e.route[0]] for e in episodes]  # noqa: E731
    with monkeypatch.context() as patch:
        patch.setattr("vlnlib.recipes.baselines.random_paths", stay)
        assert main(["verify", "room-random"]) == 1
    assert "0.0, outside the spread" in capsys.readouterr().out
    assert study.get_runs(jobs)[0].folder.parent == ROOT / "results/study"
    assert {row["origin"] for row in listed(capsys, "study")} == {"published"}

    study.get_runs(jobs, retrain=True)
    assert {row["origin"] for row in listed(capsys, "study")} == {"published", "your rerun"}
    assert {run.origin for run in study.recorded_runs()} == {"published"}
    assert main(["train", "room-random", "--profile", "study"]) == 0
    assert "1 reused (your rerun: 1)" in capsys.readouterr().out


def test_verify_leaves_your_own_runs_as_they_are(cache):
    runs = study.get_runs(study.plan(["room-random"], seeds=[0, 1]))
    written = (runs[0].folder / "run.json").stat().st_mtime_ns
    assert main(["verify", "room-random", "--profile", "quick"]) == 0
    assert (runs[0].folder / "run.json").stat().st_mtime_ns == written
    assert study.Run.load(cache / "verified/quick" / runs[0].folder.name).rows() == runs[0].rows()


def test_damaged_stray_and_copied_folders_hide_and_double_nothing(cache, capsys):
    before, store = listed(capsys, "study"), cache / "runs/study"
    (job,) = study.plan(["arc"], "study", [0])
    shipped = ROOT / "results/study" / folder_name(job)
    shutil.copytree(shipped, store / "arc copy")
    (shutil.copytree(shipped, store / shipped.name) / "run.json").write_text("{")
    (store / "notes").mkdir()
    with pytest.warns() as caught:
        assert listed(capsys, "study") == before
    said = " ".join(str(warning.message) for warning in caught)
    assert all(str(store / name) in said for name in ("arc copy", shipped.name, "notes"))
    with pytest.warns(match="using the published run"):
        assert study.get_runs([job])[0].folder == shipped


def test_retraining_gets_past_a_damaged_checkpoint(cache):
    (job,) = tiny("press-lstm")
    draft = cache / f"runs/quick/.{folder_name(job)}.unfinished"
    draft.mkdir(parents=True)
    (draft / "checkpoint.safetensors").write_bytes(b"half")
    with pytest.raises(VLNError, match=r"is damaged .* Use --retrain"):
        study.get_runs([job])
    with pytest.warns(match="starts again"):
        assert len(study.get_runs([job], retrain=True)[0].curve) == 10


def test_weights_are_scored_elsewhere_and_start_another_run(houses, capsys, monkeypatch):
    (run,) = study.get_runs(tiny("press-lstm", updates=30))
    unseen = {"test": houses.splits["val_unseen"]}
    plug.register_dataset("elsewhere", replace(houses, splits=unseen))
    capsys.readouterr()
    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "__init__", None)  # loading an agent needs no training data
        where = ["--dataset", "elsewhere", "--json", *flags(updates=30)]
        assert main(["evaluate", "press-lstm", *where]) == 0
    (row,) = json.loads(capsys.readouterr().out)
    assert (row["dataset"], row["split"], row["SPL"]) == ("elsewhere", "test", run.rows()[1]["SPL"])
    assert len(study.evaluate_run(run, splits=["train"]).episodes("train")) == 3600
    with pytest.raises(VLNError, match="works in rooms, and town has streets"):
        study.evaluate_run(run, "town")

    (job,) = tiny("press-lstm", [5], start_from=str(run.folder))
    saved = Checkpoint.load(run.folder / "weights.safetensors").part("agent")
    torch.testing.assert_close(dict(Trainer(job.config, CPU).agent.state_dict()), saved)
    for changes, message in (({"hidden": 9}, "do not fit"), ({"encoder": "bert"}, "has encoder")):
        with pytest.raises(VLNError, match=message):
            Trainer(tiny("press-lstm", start_from=str(run.folder), **changes)[0].config, CPU)
    key = folder_name(job)
    (run.folder / "weights.safetensors").write_bytes(b"other weights")
    assert folder_name(job) != key


def test_a_plugged_file_brings_its_experiment(tmp_path, capsys, monkeypatch):
    file = tmp_path / "my_study.py"
    file.write_text(
        "from vlnlib import plug\n"
        f"plug.register_experiment('mine', 'Mine', 'rooms', agent='follower', **{TINY})\n"
    )
    monkeypatch.setattr(sys, "path", sys.path.copy())
    assert main(["train", "mine"]) == 1
    assert main(["train", "mine", "--plug", str(file)]) == 0
    del sys.modules["my_study"]
    assert {(row["experiment"], row["origin"]) for row in listed(capsys, "quick")} == {
        ("mine", "yours")
    }


def test_running_out_of_memory_is_one_line(capsys, monkeypatch):
    monkeypatch.setattr(Trainer, "update", lambda self: torch.empty(2**50))
    assert main(["train", "press-lstm", *flags()]) == 1
    assert capsys.readouterr().err.endswith("or run fewer jobs\n")


def test_a_long_run_says_how_long_it_will_take_from_its_first_seconds(capsys, monkeypatch):
    """Each update seems to take 40 seconds, so after the first, nine are left."""
    clock, update = [0.0], Trainer.update
    monkeypatch.setattr("vlnlib.training.loop.time.thread_time", lambda: clock[0])

    def slow(self):
        clock[0] += 40
        return update(self)

    monkeypatch.setattr(Trainer, "update", slow)
    assert main(["train", "press-lstm", *flags()]) == 0
    said = capsys.readouterr().out
    assert "with 10 updates in all" in said and said.count("will train for about 6 min") == 1


def test_a_name_can_bring_its_own_changes():
    jobs = study.plan(["arc-l2stop[stop_weight=20,updates=700]"], "study", hidden=8)
    assert jobs == study.plan(
        ["arc-l2stop"], "study", [0, 1, 2], stop_weight=20.0, updates=700, hidden=8
    )
    with pytest.raises(VLNError, match="no setting 'update'; the nearest are updates,"):
        study.plan(["arc[update=7]"])


def test_experiments_are_listed_by_topic_and_one_is_shown_with_its_settings(capsys):
    assert main(["experiments", "--json"]) == 0
    rows = json.loads(capsys.readouterr().out)
    assert [row["name"] for row in rows[:4]] == [
        "street-random",
        "street-teacher",
        "arc",
        "arc-l2stop",
    ]
    assert {row["topic"] for row in rows if "scout" in row["name"]} == {
        "Scout: streets",
        "Scout: rooms",
    }
    assert main(["experiments", "arc-l2stop", "--json"]) == 0
    shown = json.loads(capsys.readouterr().out)
    assert (shown["seeds"], shown["settings"]["stop_weight"]) == (10, 5) and shown["minutes"] > 0
    assert "tuning_rate" not in shown["settings"]
    assert main(["experiments", "arc-l2stp"]) == 1
    assert capsys.readouterr().err.startswith(
        "error: there is no experiment 'arc-l2stp'; the nearest are arc-l2stop,"
    )


def test_results_has_a_line_for_an_experiment_or_every_score_of_those_named(capsys):
    runs = study.get_runs(tiny("press-lstm", [0, 1]) + study.plan(["room-random"]))
    mean = sum(run.scores("val_unseen").SPL.mean() for run in runs[:2]) / 2
    capsys.readouterr()
    assert main(["results", "--profile", "quick"]) == 0
    _, trained, _ = capsys.readouterr().out.splitlines()
    assert trained.split()[1:] == ["houses", "val_unseen", "SPL", "yours", "2", f"{mean:.1f}"]
    assert main(["results", "room-random", "--profile", "quick"]) == 0
    printed = capsys.readouterr().out
    assert "nDTW" in printed and "press" not in printed
    assert main(["results", "arc", "--profile", "quick"]) == 1


@pytest.mark.parametrize(
    "command",
    [["train", "arc"], ["sweep", "arc", "hidden", "8"], ["verify", "arc"], ["run", "--only", "03"]],
)
def test_a_dry_run_says_what_is_to_do_and_writes_nothing(
    command, capsys, cache, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    assert main([*command, "--dry-run"]) == 0
    assert "seed 0: to do" in capsys.readouterr().out
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (None, "must be a dictionary"),
        ({"updates", 200}, "a dictionary"),
        ({"seeds": [1]}, "their own"),
    ],
)
def test_a_notebooks_changes_of_the_wrong_kind_are_named(changes, message):
    with pytest.raises(VLNError, match=message):
        study.plan_to_show(["arc"], "quick", [], changes, recorded=True)


def test_a_comparison_prints_as_a_sentence():
    runs = study.get_runs(study.plan(["room-random", "room-teacher"], seeds=[0, 1]))
    found = study.compare(runs, "room-random", "room-teacher", "val_unseen", "NE")
    expected = f"In NE on val_unseen, Random minus Teacher (oracle) is {found.difference}, "
    assert str(found) == f"{expected}so the second is better."
