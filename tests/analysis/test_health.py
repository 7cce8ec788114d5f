import pytest

from tests.helpers import graph_of, tiny
from vlnlib import study
from vlnlib.analysis import claims, health
from vlnlib.datasets import Dataset, Episode

# A crossroads at node 1, entered from the south.
CROSS = graph_of([(0, -9), (0, 0), (-9, 0), (9, 0), (0, 9)], [(0, 1), (1, 2), (1, 3), (1, 4)])


@pytest.mark.parametrize(
    ("path", "side"), [([0, 1, 2], -1), ([0, 1, 3], 1), ([2, 1, 0], 1), ([0, 1, 4], 0), ([0], 0)]
)
def test_first_turns_by_hand(path, side):
    assert health.first_turn(CROSS, path) == side


def test_a_run_records_what_its_paths_show_and_an_untrained_one_is_flagged(houses):
    (run,) = study.get_runs(tiny("press-lstm", stop_weight=0.0))
    recorded, paths = run.record["health"], health.from_paths(run)
    assert recorded["out_of_steps"] == pytest.approx(paths["out_of_steps"], abs=1)
    assert recorded["first_turn"] == pytest.approx(paths["first_turn"], abs=1)
    train = study.evaluate_run(run, splits=["train"]).scores("train").SPL.mean()
    assert recorded["training_score"] == pytest.approx(train, abs=5)
    assert health.collapses([run]).endswith("runs out of steps in most walks (1 of 1 seeds)")


def test_the_recorded_collapses_are_flagged_in_the_findings():
    runs = study.recorded_runs()
    turns = [
        health.health(r)["first_turn"] for r in study.pick(runs, "ga-l2stop", "ga-l2stop-long")
    ]
    assert sum(50 <= share < 52 for share in turns) == 5
    caution = claims.findings(runs).set_index("claim").caution
    assert "GA + L2STOP takes its first turn" in caution["L2STOP helps GA"]
    assert "runs out of steps" in caution["BERT: sampling beats student forcing"]
    assert caution["L2STOP helps ARC"] == caution["BERT beats LSTM"] == ""


def test_never_turning_is_a_failure_only_where_routes_turn():
    world = Dataset("cross", "streets", CROSS, {})
    straight, bent = (Episode("e", "e", "", route, 0) for route in [(0, 1, 4), (0, 1, 2)])
    assert health.first_turns_right(world, [straight], [[0, 1, 4]]) is None
    assert health.first_turns_right(world, [bent], [[0, 1, 4]]) == 0
