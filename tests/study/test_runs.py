import json
import shutil
from dataclasses import replace

import pytest

from tests.helpers import assert_same_run, flags, tiny
from vlnlib import study
from vlnlib.cli import main
from vlnlib.datasets import load_dataset
from vlnlib.datasets.catalogue import DATASETS
from vlnlib.errors import VLNError
from vlnlib.files import shipped
from vlnlib.scoring import score_file
from vlnlib.study import Run, get_runs, load_navigator, plan, recorded_runs
from vlnlib.study.experiments import PROFILES
from vlnlib.study.keys import folder_name, is_current
from vlnlib.study.stores import find
from vlnlib.training.declarations import AGENTS, EXPERIMENTS


def test_a_run_is_recorded_listed_reused_and_reloaded(tmp_path, capsys, houses):
    assert main(["train", "press-lstm", "--seed", "4", *flags(updates=40)]) == 0
    assert "0 reused. 1 run to do" in capsys.readouterr().out
    (run,) = get_runs(tiny("press-lstm", [4], updates=40))
    assert capsys.readouterr().out == "1 reused (yours: 1). Nothing to train.\n"
    assert run.curve["update"].tolist() == list(range(4, 41, 4))
    assert run.record["versions"]["torch"] and run.record["cost"]["training_seconds"] > 0

    main(["results", "--profile", "quick", "--json"])
    seen, unseen = json.loads(capsys.readouterr().out)
    assert (
        seen.items()
        >= dict(dataset="houses", split="val_seen", seed=4, instructions=1, oracle=None).items()
    )
    (tmp_path / "export.json").write_text(json.dumps(run.trajectories("val_unseen")))
    rescored = score_file(houses, "val_unseen", tmp_path / "export.json").mean().to_dict()
    assert rescored == pytest.approx({name: unseen[name] for name in rescored}, abs=1e-3)
    paths = load_navigator(run).paths(houses.episodes("val_unseen"))
    assert paths == run.episodes("val_unseen").path.tolist()

    kept = Run.load(shutil.copytree(run.folder, tmp_path / "kept"))
    (again,) = get_runs(tiny("press-lstm", [4], updates=40), retrain=True)
    assert "1 run to do" in capsys.readouterr().out
    assert_same_run(kept, again)


def test_a_change_of_config_data_or_method_finds_no_old_run(monkeypatch):
    (job,) = plan(["room-random"])
    get_runs([job])
    assert find(job)
    assert not find(plan(["room-random"], seeds=[1])[0])
    assert folder_name(tiny("arc")[0]) != folder_name(tiny("arc", hidden=9)[0])
    with monkeypatch.context() as patch:
        other = replace(DATASETS["houses"], checksum=lambda: "other data")
        patch.setitem(DATASETS.entries, "houses", other)
        assert not find(job)
        assert not recorded_runs("quick")
    assert len(recorded_runs("quick")) == 1
    monkeypatch.setitem(AGENTS["rooms"].entries, "random", replace(job.config.kind, version=2))
    assert not find(job)
    assert (len(recorded_runs("quick")), len(recorded_runs("quick", outdated=True))) == (0, 1)


def test_an_interrupted_retraining_goes_on_where_it_stopped():
    def interrupt(message):
        if message.startswith("[1/3]"):
            raise KeyboardInterrupt

    jobs, messages = plan(["room-random"], seeds=[0, 1, 2]), []
    get_runs(jobs)
    with pytest.raises(KeyboardInterrupt):
        get_runs(jobs, retrain=True, report=interrupt)
    for _ in range(2):
        get_runs(jobs, retrain=True, report=messages.append)
    assert [m.split(".")[0] for m in messages if "reused" in m] == [
        "1 reused (yours: 1)",
        "0 reused",
    ]


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("run.json", lambda b: b[:50], "is damaged"),
        ("run.json", lambda b: b"[]", "is damaged"),
        ("run.json", lambda b: b.replace(b'"SR": ', b'"SR": 9'), "run.json was altered"),
        ("run.json", lambda b: b.replace(b'"format": 1', b'"format": 2'), "needs a newer vlnlib"),
        ("episodes.csv.xz", lambda b: b[:-1], "episodes.csv.xz was altered"),
    ],
)
def test_a_corrupt_run_is_named(name, damage, message):
    (run,) = get_runs(plan(["room-teacher"]))
    assert run.rows()[0]["oracle"] == "teacher"
    (run.folder / name).write_bytes(damage((run.folder / name).read_bytes()))
    with pytest.raises(VLNError, match=f"{run.folder.name}.*{message}"):
        get_runs(plan(["room-teacher"]))
    with pytest.warns(match=f"{run.folder.name}.*{message}"):
        assert recorded_runs("quick") == []
    assert get_runs(plan(["room-teacher"]), retrain=True)[0].rows() == run.rows()


def test_every_experiment_is_valid_in_every_profile():
    for profile in PROFILES:
        jobs = plan(list(EXPERIMENTS), profile, [0])
        assert len(jobs) == len(list(EXPERIMENTS))
        # One that is meant for another profile may repeat one here: quick's BERT is the small one.
        meant = [job for job in jobs if EXPERIMENTS[job.name].profile in ("", profile)]
        if profile != "study":  # only there do these differ from the plain names
            meant = [job for job in meant if not job.name.endswith("-short")]
        assert len({job.config for job in meant}) == len(meant)


def test_the_notebooks_show_every_published_run():
    names = dict.fromkeys(run.experiment for run in recorded_runs() if run.origin == "published")
    shown = study.plan_to_show(list(names), "quick", [], {}, recorded=True)
    assert len(shown) == len(list((shipped("results") / "study").iterdir()))


def test_only_the_study_profile_gives_an_experiment_more_seeds():
    names = ("arc", "ga", "arc[hidden=5]")
    counts = {profile: [len(plan([name], profile)) for name in names] for profile in PROFILES}
    assert counts == {"quick": [1, 1, 1], "study": [10, 5, 3], "paper": [3, 3, 3]}


def test_changed_settings_show_in_the_name():
    assert [job.experiment for job in plan(["arc", "street-random"], hidden=5)] == [
        "arc[hidden=5]",
        "street-random",
    ]


def test_a_changed_setting_does_not_excuse_another_with_a_similar_name():
    get_runs(plan(["street-random"]))
    (run,) = recorded_runs("quick")
    record = run.record | {"config": run.record["config"] | {"hidden": 5, "text_hidden": 5}}
    del record["name"], record["changes"]  # version 0.1 has only the experiment's text
    for changes, current in (("text_hidden=5", False), ("hidden=5,text_hidden=5", True)):
        other = Run(run.folder, record | {"experiment": f"street-random[{changes}]"})
        assert is_current(other) == current


def test_the_shipped_runs_open():
    shipped = recorded_runs("study")
    assert {"arc-l2stop", "press-bert"} <= {run.experiment for run in shipped}
    for run in (run for run in shipped if run.config.seed == 0):  # `load` checks all the checksums
        for row in run.rows():
            assert run.episodes(row["split"], row["oracle"]).nDTW.mean() == pytest.approx(
                row["nDTW"], abs=1e-3
            )
    with pytest.raises(VLNError, match="has no weights here; retraining it takes about"):
        load_navigator(next(run for run in shipped if run.name == "ga"))


@pytest.mark.real_data
def test_the_shipped_trajectories_earn_the_shipped_scores(tmp_path):
    for run in (run for run in recorded_runs("study") if run.config.seed == 0):
        row, path = run.rows()[1], tmp_path / "export.json"
        path.write_text(json.dumps(run.trajectories(row["split"])))
        scores = score_file(load_dataset(row["dataset"]), row["split"], path).mean().to_dict()
        assert scores == pytest.approx({name: row[name] for name in scores}, abs=1e-3)
