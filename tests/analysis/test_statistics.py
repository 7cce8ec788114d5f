from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from vlnlib.analysis.intervals import Estimate
from vlnlib.analysis.statistics import (
    compare,
    compare_all,
    compare_twins,
    estimate,
    judge_size,
    judge_small,
    pick,
    summarise,
)
from vlnlib.errors import VLNError
from vlnlib.records import Run
from vlnlib.study.experiments import plan

RANDOM = np.random.default_rng(0).normal(size=400)
PATHS = [str(k) for k in range(400)]
METRICS = ("TC", "SPD", "TL")


def run(experiment, scores, seed=None, routes=PATHS, **training):
    table = pd.DataFrame({"path_id": routes[: len(scores)]} | dict.fromkeys(METRICS, scores))
    seed = scores[0] if seed is None else seed
    return SimpleNamespace(
        experiment=experiment,
        name=experiment[0],
        changes={},
        trained=bool(training),
        config=SimpleNamespace(dataset="r2r", seed=seed, **{"batch_size": 8} | training),
        scores=lambda *split: table,
    )


@pytest.fixture(autouse=True)
def places(monkeypatch):
    """Each path is a place of its own, unless a test says otherwise."""
    place = dict(enumerate(range(400)))
    monkeypatch.setattr("vlnlib.analysis.statistics.places_of", lambda *_: place)
    monkeypatch.setattr("vlnlib.analysis.statistics.collapses", lambda runs: "")
    return place


def test_places_that_disagree_widen_the_interval_unless_there_are_too_few(places):
    def reach():
        row = summarise([run("a", np.sort(RANDOM))], "test").iloc[0]
        return row.high - row["mean"]

    assert reach() == pytest.approx(1.96 * RANDOM.std() / 20, rel=0.01)
    places.update({k: k // 40 for k in places})
    assert reach() > 0.6
    places.update({k: k // 200 for k in places})
    assert reach() < 0.1


def test_seeds_that_disagree_widen_the_interval_as_far_as_a_percentage_goes():
    row = summarise([run("a", np.full(400, x)) for x in (0.0, 3, 6)], "test").iloc[0]
    assert (row["mean"], row.low, row.high) == pytest.approx((3, 0, 3 + 4.3027 * 3**0.5), 1e-4)


def test_size_sets_the_interval_against_the_published_effect():
    sizes = [judge_size(Estimate(2, 1, 3), published) for published in (0.5, 3, 3.1)]
    assert sizes == ["larger", "compatible", "smaller"]


def test_twins_cancel_the_luck_that_their_seeds_share():
    luck = (10, 40, 70)
    runs = [
        run(name, x + gain, seed)
        for name, gain in (("a", 1 + RANDOM), ("b", 0 * RANDOM))
        for seed, x in enumerate(luck)
    ]
    assert compare(runs, "a", "b", "test", "TC").verdict == "inconclusive"
    expected = pytest.approx(
        (1 + RANDOM.mean(), *stats.ttest_1samp(1 + RANDOM, 0).confidence_interval())
    )
    assert compare_twins(runs, "a", "b", "test", "TC").difference == expected
    uneven = compare_twins([*runs[:3], runs[5], runs[4]], "a", "b", "test", "TC")
    assert (uneven.difference, uneven.verdict) == (expected, "holds")
    assert uneven.notes == ("only seeds [1, 2] have twins",)
    with pytest.raises(VLNError, match="no seed in common"):
        compare_twins([runs[0], runs[4]], "a", "b", "test", "TC")


def test_a_difference_is_small_only_if_its_whole_interval_is():
    intervals = [(-2, 1), (-4, 1), (2, 9), (4, 9), (-9, -4)]
    verdicts = [judge_small(Estimate(0, *ends), margin=3).verdict for ends in intervals]
    assert verdicts == ["holds", "inconclusive", "inconclusive", "reversed", "reversed"]


def test_pairing_finds_a_small_steady_gain():
    runs = [
        run("a[hidden=9]", 10.1 * RANDOM + 0.1),
        run("b", 10 * RANDOM),
        run("c", 10 * RANDOM[::-1]),
    ]
    difference, verdict = compare(runs, "a", "b", "test", "TC")
    assert (difference, verdict) == (pytest.approx((0.1, 0.1, 0.1), abs=0.02), "holds")
    assert compare(runs, "b", "a", "test", "TL").verdict == "no verdict"
    assert compare(runs, "b", "a", "test", "TC").verdict == "reversed"
    assert compare(runs, "a", "b", "test", "SPD").verdict == "reversed"
    assert compare(runs, "a", "c", "test", "TC").verdict == "inconclusive"
    again = [run("a[hidden=9]", 10.1 * RANDOM + 0.1, 1), run("b", 10 * RANDOM, 1)]
    claims = {"a wins": ("a", "b"), "c wins": ("c", "b")}
    judged = compare_all(runs + runs + again, claims, "test", "TC")
    assert {claim: c.verdict for claim, c in judged.items()} == {
        "a wins": "holds",
        "c wins (one seed)": "inconclusive",
    }
    assert summarise(runs, "test").loc[("b", "TC"), "seeds"] == pytest.approx([10 * RANDOM.mean()])
    with pytest.raises(VLNError, match="'d' must name one"):
        compare(runs, "a", "d", "test", "TC")
    with pytest.raises(VLNError, match="b has two different runs of seed 1"):
        summarise([*again, run("b", RANDOM, 1)], "test")


def test_a_table_indexed_by_routes_alone_has_an_interval_over_them():
    mean, _, high = estimate(pd.DataFrame({0: RANDOM}, PATHS))
    assert high - mean == pytest.approx(1.96 * RANDOM.std() / 20, rel=0.01)


@pytest.mark.parametrize("routes", [["r"], ["r"] * 9, PATHS[:5]], ids=["episode", "route", "five"])
def test_too_few_routes_give_the_difference_with_no_interval_and_no_verdict(routes):
    arms = {"a": np.full(len(routes), 100.0), "b": np.zeros(len(routes))}
    runs = [run(name, x, seed, routes) for name, x in arms.items() for seed in (0, 1)]
    difference, verdict = compare(runs, "a", "b", "test", "TC")
    assert (str(difference), verdict) == ("100.0", "no verdict")
    assert judge_small(difference, 3).verdict == "no verdict"
    assert summarise(runs, "test")[["low", "high"]].isna().all(axis=None)


def test_routes_that_all_succeed_give_clopper_and_pearsons_interval():
    exact = stats.binomtest(12, 12).proportion_ci()
    row = summarise([run("a", np.full(12, 100.0))], "test").loc["a", "TC"]
    assert (row.low, row.high) == pytest.approx((100 * exact.low, 100))


def test_a_difference_of_percentages_stays_within_100_points_and_a_distance_need_not():
    runs = [run("a", np.zeros(6)), run("b", np.array([100.0] * 5 + [0]))]
    ends = stats.ttest_1samp([-100] * 5 + [0], 0).confidence_interval()
    assert compare(runs, "a", "b", "test", "TC").difference[1:] == pytest.approx((-100, ends.high))
    assert compare(runs, "a", "b", "test", "SPD").difference[1:] == pytest.approx(ends)


def test_runs_with_other_episodes_share_a_table_only_on_those_that_all_have():
    runs = [run("a", RANDOM), run("b", RANDOM[:100] + 1)]
    with pytest.raises(VLNError, match=r"a has 400, b has 100\. 100 are in all"):
        summarise(runs, "test")
    means = summarise(runs, "test", partial=True)["mean"].xs("TC", level="metric")
    assert means.tolist() == pytest.approx(RANDOM[:100].mean() + np.array([0, 1]))


def test_a_comparison_says_how_the_budgets_differ():
    runs = [run("a", RANDOM, updates=1200), run("b", RANDOM, updates=300, batch_size=4)]
    notes = compare(runs, "a", "b", "test", "TC").notes
    assert notes == ("1,200 against 300 updates", "batches of 8 against 4")
    assert compare([runs[0], run("b", RANDOM)], "a", "b", "test", "TC").notes == ()


def test_only_a_comparison_with_an_arm_that_did_not_learn_loses_its_verdict(monkeypatch):
    monkeypatch.setattr(
        "vlnlib.analysis.statistics.collapses", lambda runs: any(x.name == "c" for x in runs)
    )
    runs = [run("a", 2 * RANDOM + 9, 0), run("b", RANDOM, 0), run("c", RANDOM, 0)]
    for test in (compare, compare_twins):
        assert test(runs, "a", "b", "test", "TC").verdict == "holds"
        found = test(runs, "a", "c", "test", "TC")
        assert (found.verdict, found.notes) == ("no verdict", ("⚠ an arm did not learn",))


def test_a_name_with_changes_finds_its_runs_however_it_is_typed():
    def stored(name, **changes):
        (job,) = plan([name], "quick", [0], **changes)
        return Run(None, job.description())

    plain, heavy = stored("arc", hidden=8), stored("arc", hidden=8, stop_weight=9.0, mirror=True)
    runs = [plain, heavy, stored("ga")]
    assert pick(runs, "arc") == pick(runs, "arc[stop_weight=1]", "arc[hidden=8]") == [plain]
    assert pick(runs, "arc[stop_weight=9, mirror=true]") == [heavy]
    assert pick(runs, "arc[stop_weight=2]") == []


def test_the_luck_of_estimates_from_different_episodes_adds_in_squares():
    assert Estimate(10, 7, 14).minus(Estimate(4, 1, 8)) == pytest.approx((6, 1, 11))
    assert not Estimate(10, 7, 14).minus(Estimate(4)).has_interval
