from dataclasses import replace

import pytest

from tests.helpers import ROOT, graph_of, tiny
from vlnlib import study
from vlnlib.analysis import claims, learning
from vlnlib.analysis.statistics import runs_of
from vlnlib.datasets import Dataset, Episode
from vlnlib.records import Run

# A crossroads at node 1, entered from the south.
CROSS = graph_of([(0, -9), (0, 0), (-9, 0), (9, 0), (0, 9)], [(0, 1), (1, 2), (1, 3), (1, 4)])


@pytest.mark.parametrize(
    ("path", "side"), [([0, 1, 2], -1), ([0, 1, 3], 1), ([2, 1, 0], 1), ([0, 1, 4], 0), ([0], 0)]
)
def test_first_turns_by_hand(path, side):
    assert learning.first_turn(CROSS, path) == side


def test_setting_off_by_hand():
    world = Dataset("cross", "streets", CROSS, {})
    straight, bent = (Episode("e", "e", "", route, 0) for route in [(0, 1, 4), (1, 2)])
    paths = [[0, 1, 3], [1, 3]]
    assert learning.setting_off(world, [straight, bent], paths)["first_step"] == 50
    assert learning.setting_off(world, [straight], [[0]])["first_step"] == 0
    rooms = replace(world, setting="rooms")  # node 0 has one exit, and node 1 has four
    assert learning.setting_off(rooms, [straight, bent], paths)["null_first_step"] == (100 + 25) / 2


def test_never_turning_is_a_failure_only_where_routes_turn():
    straight, bent = (Episode("e", "e", "", route, 0) for route in [(0, 1, 4), (0, 1, 2)])
    assert learning.first_turns_right(CROSS, [straight], [[0, 1, 4]]) is None
    assert learning.first_turns_right(CROSS, [bent], [[0, 1, 4]]) == 0


def test_a_run_records_what_its_paths_show_and_an_untrained_one_is_flagged():
    jobs = tiny("press-lstm", stop_weight=0.0) + study.plan(["room-random"])
    run, random = study.get_runs(jobs)
    recorded, paths = run.record["health"], learning.signs_from_paths(run)
    for sign in ("out_of_steps", "first_step", "null_first_step"):
        assert recorded[sign] == pytest.approx(paths[sign], abs=1)
    train = study.evaluate_run(run, splits=["train"]).scores("train")
    assert recorded["training_score"] == pytest.approx(train.SPL.mean(), abs=5)
    assert recorded["training_success"] == pytest.approx(train.SR.mean(), abs=5)
    assert recorded["null_success"] == pytest.approx(random.scores("val_seen").SR.mean(), abs=5)
    assert learning.collapses([run]).endswith("Random on its training routes (1 of 1 seeds)")


@pytest.mark.parametrize(
    ("signs", "failure"),
    [
        ({"out_of_steps": 100}, ""),
        ({"training_success": 25}, "does little better than Random on its training routes"),
        ({"first_step": 45}, "sets off little better than by luck"),
        ({"first_step": 100, "null_first_step": 100}, ""),  # every start has a single exit
        ({"first_turn": 59}, "takes its first turn no better than a coin"),
    ],
)
def test_what_counts_as_not_learning(signs, failure):
    run = Run.load(next(ROOT.glob("results/study/press-lstm-seed0-*")))
    sound = dict(training_success=26, null_success=16, first_step=47, null_first_step=37)
    record = run.record | {"health": sound | {"first_turn": None} | signs}
    assert learning.collapse(replace(run, record=record)) == failure


def test_the_recorded_collapses_are_flagged_in_the_findings():
    runs = study.recorded_runs()
    caution = claims.findings(runs).set_index("claim").caution
    for run, first_turn in zip(runs_of(runs, "ga"), (51.0, 90, 90, 90, 90), strict=True):
        run.record["health"] |= {"first_turn": first_turn, "training_success": 50.0}
    failed = claims.findings(study.pick(runs, "ga", "ga-l2stop")).iloc[0]
    assert failed.caution == "GA takes its first turn no better than a coin (1 of 5 seeds)"
    assert failed.verdict == "no verdict"
    assert caution["L2STOP helps ARC"] == caution.filter(like="student forcing").item() == ""
    on_touchdown = [run for run in runs if run.name.startswith("touchdown-")]
    assert learning.collapses(on_touchdown).startswith("every trained agent here sets off")
    assert not learning.collapses(study.pick(runs, "scout-streets", "speaker-follower-pragmatic"))


def test_a_run_with_the_signs_of_version_0_2_is_judged_by_those_when_its_data_is_gone():
    run = Run.load(next(ROOT.glob("results/study/arc-l2stop-short-seed3-*")))
    own = replace(run, record=run.record | {"episodes_sha256": "not a published run's"})
    own.record["health"]["first_turn"] = 51.0
    assert learning.health(own)["first_step"] is None
    assert learning.collapse(own) == "takes its first turn no better than a coin"
