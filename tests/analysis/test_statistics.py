from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from vlnlib.analysis.statistics import (
    Estimate,
    compare,
    compare_all,
    compare_twins,
    estimate,
    judge_size,
    judge_small,
    summarise,
)
from vlnlib.errors import VLNError

RANDOM = np.random.default_rng(0).normal(size=400)
PATHS = [str(k) for k in range(400)]


def run(experiment, scores, seed=None):
    table = pd.DataFrame({"path_id": PATHS, "TC": scores, "SPD": scores})
    return SimpleNamespace(
        experiment=experiment,
        name=experiment[0],
        config=SimpleNamespace(dataset="", seed=scores[0] if seed is None else seed),
        scores=lambda *split: table,
    )


@pytest.fixture(autouse=True)
def places(monkeypatch):
    """Each path is a place of its own, unless a test says otherwise."""
    place = dict(enumerate(range(400)))
    monkeypatch.setattr("vlnlib.analysis.statistics.places_of", lambda *_: place)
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


def test_seeds_that_disagree_widen_the_interval_as_far_as_the_scores_go():
    row = summarise([run("a", np.full(400, x)) for x in (0.0, 3, 6)], "test").iloc[0]
    assert (row["mean"], row.low, row.high) == (3, 0, 6)


def test_size_sets_the_interval_against_the_published_effect():
    sizes = [judge_size(Estimate(2, 1, 3), published) for published in (0.5, 3, 3.1)]
    assert sizes == ["larger", "compatible", "smaller"]


def test_twins_cancel_the_luck_that_their_seeds_share():
    luck = (10, 40, 70)
    runs = [
        run(name, np.full(len(PATHS), x + gain))
        for name, gain in (("a", 1), ("b", 0))
        for x in luck
    ]
    assert compare(runs, "a", "b", "test", "TC").verdict == "inconclusive"
    assert compare_twins(runs, "a", "b", "test", "TC").difference == pytest.approx((1, 1, 1))


def test_a_difference_is_small_only_if_its_whole_interval_is():
    intervals = [(-2, 1), (-4, 1), (2, 9), (4, 9), (-9, -4)]
    verdicts = [judge_small(Estimate(0, *ends), margin=3).verdict for ends in intervals]
    assert verdicts == ["holds", "inconclusive", "inconclusive", "reversed", "reversed"]


def test_pairing_finds_a_small_steady_gain():
    runs = [
        run("a[hidden=9]", 10 * RANDOM + 0.1),
        run("b", 10 * RANDOM),
        run("c", 10 * RANDOM[::-1]),
    ]
    assert compare(runs, "a", "b", "test", "TC") == (pytest.approx((0.1, 0.1, 0.1)), "holds")
    assert compare(runs, "b", "a", "test", "TC").verdict == "reversed"
    assert compare(runs, "a", "b", "test", "SPD").verdict == "reversed"
    assert compare(runs, "a", "c", "test", "TC").verdict == "inconclusive"
    again = [run("a[hidden=9]", 10 * RANDOM + 0.1, 1), run("b", 10 * RANDOM, 1)]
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
