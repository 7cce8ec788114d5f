from itertools import pairwise

import pytest

from tests.helpers import graph_of, tiny
from vlnlib.analysis import cases, stopping
from vlnlib.datasets import Dataset, Episode, load_dataset
from vlnlib.envs import StreetEnv
from vlnlib.errors import VLNError
from vlnlib.plug.datasets import register_dataset
from vlnlib.study import get_runs, load_navigator, pick, plan


@pytest.mark.parametrize(
    ("path", "success", "expected"),
    [
        ([0], False, "stopped early"),
        ([0, 1, 2], False, "stopped early"),
        ([0, 1, 2, 3, 4, 5, 6], False, "stopped late"),
        ([0, 1, 2, 3, 30], False, "stopped late"),
        ([0, 1, 2, 20], False, "wrong turn"),
        ([0, 1, 0], False, "wrong turn"),
        ([0, 9, 8, 4, 5, 6], False, "wrong turn"),
        ([0, 9, 8, 4], True, "success"),
    ],
)
def test_a_failure_is_named_after_its_first_mistake(path, success, expected):
    assert stopping.outcome((0, 1, 2, 3, 4), path, success) == expected


def test_a_street_run_records_its_oracles_and_thresholds(town):
    jobs = tiny("arc-l2stop", updates=30, observations="places", learning_rate=0.03)
    runs = get_runs(jobs + plan(["street-teacher"]))
    run, teacher = pick(runs, "arc-l2stop", "ga", "street-teacher")
    episodes = run.episodes("test")
    assert episodes.path.tolist() == load_navigator(run).paths(town.episodes("test"))
    assert (run.by_threshold("test")[0.5] == episodes.TC).all() and episodes.TC.any()
    means = {row["oracle"]: row["TC"] for row in run.rows() if row["split"] == "test"}
    assert means["direction"] > means[None] < means["stop"]
    for oracle, mean in means.items():
        assert stopping.with_oracle(runs, "arc-l2stop", "test", oracle)[0].mean() == pytest.approx(
            mean
        )
    assert run.stop_probability("test").index.is_monotonic_increasing

    best, scores = stopping.at_best_threshold(runs, "arc-l2stop")
    assert best == run.by_threshold("dev").mean().idxmax()
    assert scores[0].tolist() == run.by_threshold("test")[best].tolist()
    assert (cases.outcomes_by_seed(runs, "street-teacher", "test") == "success").all(axis=None)
    with pytest.raises(VLNError, match="not scored at other stop thresholds"):
        teacher.by_threshold("test")
    with pytest.raises(VLNError, match="not scored with the oracle 'stopp'"):
        run.episodes("test", "stopp")


def test_the_hop_counter_by_hand():
    """A street runs north through nodes 0 to 5, and another leaves node 2 for 6 and 7."""
    points = [(0, 10 * k) for k in range(6)] + [(10, 20), (20, 20)]
    graph = graph_of(points, [*pairwise(range(6)), (2, 6), (6, 7)])
    routes = [(0, 1), (0, 1, 2, 6, 7), (0, 1, 2, 3), (0, 1, 2, 3, 4, 5)]
    episodes = [Episode(f"e{k}", f"e{k}", "", route, 0) for k, route in enumerate(routes)]
    assert stopping.best_count(episodes) == 4  # within one hop of the routes of 3, 4 and 5
    env = StreetEnv(graph, episodes)
    paths = {x: stopping.counted_paths(env, episodes[:3], 4, x) for x in stopping.ORACLES}
    assert paths["none"] == [[0, 1, 2, 3, 4]] * 3
    assert paths["direction"] == [[0, 1, 2, 3, 4], [0, 1, 2, 6, 7], [0, 1, 2, 3, 4]]
    assert (paths["stop"][0], paths["stop"][2]) == ([0, 1], [0, 1, 2, 3]) and 7 not in paths[
        "stop"
    ][1]


def test_the_hop_counter_has_the_runs_step_limit():
    graph = graph_of([(0, 10 * k) for k in range(80)], list(pairwise(range(80))))
    long = [Episode("e", "e", "", tuple(range(1, 72)), 0)]
    register_dataset(
        "long", Dataset("long", "streets", graph, {"train": long.copy, "test": long.copy})
    )
    found = (stopping.hop_counter_successes("long", "test", limit) for limit in (0, 75))
    assert [successes["none"] for successes in found] == [[], ["e"]]


@pytest.mark.real_data
def test_steered_by_the_teacher_the_hop_counter_completes_the_routes_of_about_its_length():
    world = load_dataset("map2seq-small")
    hops = stopping.best_count(world.episodes("train"))
    off_by = {e.id: abs(len(e.route) - 1 - hops) for e in world.episodes("test")}
    near = {name for name, off in off_by.items() if off <= 1}
    found = stopping.hop_counter_successes(world, "test", 0)["direction"]
    assert len(near) > 200 and near.issubset(found)
    assert len(found) < 1.1 * len(near)  # a few cut a corner, or come back past the goal
