"""`findings`, `compare` and `breakdown`, and other systems' files as runs."""

import json

import numpy as np
import pytest

from tests.helpers import ROOT
from vlnlib import study, viz
from vlnlib.analysis import claims, facts
from vlnlib.cli import main
from vlnlib.datasets import load_dataset
from vlnlib.errors import VLNError
from vlnlib.files import data_root
from vlnlib.publish.facts import wanted_facts, work_out

HOUSES = ["--dataset", "houses", "--split", "val_unseen"]


def answer(capsys, *arguments):
    capsys.readouterr()
    assert main([*map(str, arguments), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


@pytest.fixture
def write(houses, tmp_path):
    """Writes a system that walks the routes for which `arrives` holds, and otherwise stays put."""

    def write(name, arrives, count=None):
        entries = [
            dict(instr_id=e.id, trajectory=[houses.graph.ids[n] for n in route])
            for e in houses.episodes("val_unseen")[:count]
            for route in [e.route if arrives(e) else e.route[:1]]
        ]
        (tmp_path / name).write_text(json.dumps(entries))
        return tmp_path / name

    return write


def test_files_are_seeds_and_are_compared_with_an_experiment(write, houses, capsys, tmp_path):
    short = np.mean([len(e.route) == 3 for e in houses.episodes("val_unseen")])
    a, b = write("s0.json", lambda e: True), write("s1.json", lambda e: len(e.route) == 3)
    assert main(["compare", str(a), "room-teacher", *HOUSES]) == 1
    assert "train room-teacher --profile quick" in capsys.readouterr().err
    study.get_runs(study.plan(["room-teacher"]))
    for files in (f"{a},{b}", tmp_path / "s?.json"):
        found = answer(capsys, "compare", files, "room-teacher", *HOUSES, "--metric", "SR")
        assert found["difference"] == pytest.approx(50 * (1 + short) - 100)
        assert found["low"] < 100 * short - 100 and found["high"] > 0  # each seed's difference
        assert (found["seeds"], found["episodes"]) == ([2, 1], 360)


def test_a_subset_is_compared_only_when_asked(write, capsys):
    few, every = write("few.json", lambda e: True, 30), write("all.json", lambda e: False)
    assert main(["compare", str(few), str(every), *HOUSES]) == 1
    assert "--partial" in capsys.readouterr().err
    found = answer(capsys, "compare", few, every, *HOUSES, "--partial")
    assert (found["episodes"], found["difference"], found["verdict"]) == (30, 100, "holds")
    runs = study.import_runs("few", few, "houses", "val_unseen", partial=True)
    assert "one of 30" in viz.EpisodePlayer(runs).still()[0].above
    assert viz.describe(runs, "val_unseen") == (
        "generated houses val_unseen; 1 seed; with trajectories from files"
    )
    with pytest.raises(VLNError, match="each listed once"):
        study.import_runs("twice", [every, every], "houses", "val_unseen")


def test_one_route_gives_a_difference_and_nothing_more(write, capsys):
    pair = write("a.json", lambda e: True, 1), write("b.json", lambda e: False, 1)
    found = answer(capsys, "compare", *pair, *HOUSES, "--partial")
    assert (found["difference"], found["low"], found["high"]) == (100, None, None)
    assert main(["compare", *map(str, pair), *HOUSES, "--partial"]) == 0
    last = capsys.readouterr().out.splitlines()[-1]
    assert last == "Difference: 100.0. No verdict (too little evidence for an interval)."


def test_a_partial_breakdown_is_of_the_episodes_that_all_seeds_have(write, capsys):
    seeds = f"{write('a.json', lambda e: True, 9)},{write('b.json', lambda e: False, 6)}"
    success = answer(capsys, "breakdown", seeds, *HOUSES, "--partial")[0]
    assert (success["outcome"], success["episodes"], success["mean"]) == ("success", 3, 50)


def test_files_are_compared_on_any_episodes_that_score_takes(write, houses, capsys, tmp_path):
    own, a, b = (tmp_path / f"{name}.json" for name in ("own", "a", "b"))
    route = [houses.graph.ids[node] for node in houses.episodes("train")[0].route]
    own.write_text(json.dumps([dict(path_id="x", path=route, instructions=["Go.", "Walk."])]))
    a.write_text(json.dumps({"x_0": route, "x_1": route}))
    b.write_text(json.dumps({"x_0": route, "x_1": route[:1]}))
    where = ["--dataset", "houses", "--annotations", own]
    assert answer(capsys, "compare", a, b, *where)["difference"] == pytest.approx(50)
    assert answer(capsys, "breakdown", b, *where, "--by", "building")[0]["mean"] == pytest.approx(
        50
    )
    assert main(["compare", str(a), "room-teacher", *map(str, where)]) == 1
    assert "--annotations and several splits are for files" in capsys.readouterr().err
    pair = write("c.json", lambda e: True), write("d.json", lambda e: False)
    where = ["--dataset", "houses", "--split", "val_seen,val_unseen", "--partial"]
    assert answer(capsys, "compare", *pair, *where)["episodes"] == 360


def test_a_breakdown_by_hand(write, houses, capsys):
    episodes = houses.episodes("val_unseen")
    file, lengths = write("s.json", lambda e: len(e.route) == 3), [len(e.route) for e in episodes]
    rows = answer(capsys, "breakdown", file, *HOUSES, "--by", "route-length")
    assert [tuple(row.values())[:3] for row in rows] == [
        (f"{n} nodes", lengths.count(n), 100 * (n == 3)) for n in (3, 4, 5)
    ]
    runs = study.import_runs("mine", [file], "houses", "val_unseen")
    outcomes = study.break_down(runs, "val_unseen", "outcome").loc["mine"]
    assert outcomes.episodes[["success", "stopped early"]].tolist() == [
        lengths.count(3),
        360 - lengths.count(3),
    ]
    for by, groups in (("building", 10), ("instruction length", 4)):
        table = study.break_down(runs, "val_unseen", by, "SR")
        assert len(table) == groups and table.episodes.sum() == 360
        assert (table.episodes @ table["mean"]) == pytest.approx(100 * lengths.count(3))


def test_the_findings_need_no_data_and_are_those_of_the_manual(capsys, monkeypatch, tmp_path):
    monkeypatch.setenv("VLN_DATA", str(tmp_path / "none"))
    found = {row["claim"]: row for row in answer(capsys, "findings")}
    assert len(found) == len(claims.L2STOP + claims.PRESS)
    manual = (ROOT / "docs/results.md").read_text().replace("−", "-")
    for claim in ("L2STOP helps ARC", "sampling beats teacher forcing"):
        row = "| {published:.1f} | {mean:.1f} [{low:.1f}, {high:.1f}] | {sign} | {size}"
        assert f"| {claim} | {found[claim]['score']} {row.format(**found[claim])}" in manual
    failed = [row for row in found.values() if row["caution"]]
    assert {(row["sign"], row["size"]) for row in failed} <= {("no verdict", None)}
    pair = ["arc-l2stop", "arc", "--dataset", "map2seq-small", "--split", "test"]
    assert answer(capsys, "compare", *pair)["low"] == pytest.approx(
        found["L2STOP helps ARC"]["low"]
    )


def test_a_changed_setting_may_be_spelt_in_any_way(capsys):
    where = ["arc", "--dataset", "map2seq-small", "--split", "test"]
    names = [f"arc-l2stop[stop_weight={x}]" for x in ("20", "20.0")] + ["arc-l2stop"]
    short, stored, usual = (answer(capsys, "compare", x, *where)["difference"] for x in names)
    assert short == stored != usual


@pytest.mark.real_data
def test_the_stored_facts_are_those_of_the_real_data():
    """A run's facts are keyed by its paths, so other seeds would only repeat the first's test."""
    wanted, stale = wanted_facts(), "stale: python run_all.py --profile study --publish"
    assert wanted.keys() == facts.stored().keys(), stale
    for key, (function, subject, *arguments) in wanted.items():
        if isinstance(subject, str) or subject.config.seed == 0:
            assert work_out(function, subject, *arguments) == facts.stored()[key], stale


@pytest.mark.real_data
def test_a_third_partys_seq2seq_against_press(capsys):
    """The SR of 21.0302 and the SPL of 18.2583 are from that run's own log."""
    file = data_root() / "checks/r2r_val_unseen_seq2seq.json"
    if not file.exists():
        pytest.skip(f"needs {file}")
    where = ["--dataset", "r2r", "--split", "val_unseen"]
    press = [run.rows()[1]["SPL"] for run in study.get_runs(study.plan(["press-bert"], "study"))]
    found = answer(capsys, "compare", "press-bert", file, *where, "--metric", "SPL")
    assert found["difference"] == pytest.approx(np.mean(press) - 18.2583, abs=1e-3)
    assert 15 < found["low"] < found["difference"] < found["high"] < 33
    runs = study.import_runs("seq2seq", file, "r2r", "val_unseen")
    buildings = study.break_down(runs, "val_unseen", "building", "SR")
    assert len(buildings) == 11
    ours = study.get_runs(study.plan(["press-bert"], "study"))
    with pytest.raises(VLNError, match="two different runs"):  # a namesake is never pooled
        study.summarise(ours + study.import_runs("press-bert", file, *where[1::2]), "val_unseen")
    assert buildings.episodes @ buildings["mean"] / 2349 == pytest.approx(21.0302, abs=1e-3)
    assert len(load_dataset("r2r").episodes("val_unseen")) == len(runs[0].episodes("val_unseen"))
