"""Gains at the points of the learning curves."""

import pytest
from scipy import stats

from vlnlib.analysis import gain_while_training
from vlnlib.errors import VLNError
from vlnlib.study import get_runs, pick, plan


def test_each_point_has_welchs_interval_over_the_seeds_and_no_verdict():
    names = ["press-lstm", "press-lstm-tf"]
    runs = get_runs(plan(names, "study"))
    gains = gain_while_training(runs, *names)
    assert list(gains) == list(range(250, 2501, 250))
    halfway = ([run.curve.SPL[4] for run in pick(runs, name)] for name in names)
    low, high = stats.ttest_ind(*halfway, equal_var=False).confidence_interval()
    assert gains[1250].difference == pytest.approx(((low + high) / 2, low, high))
    assert {(gain.verdict, gain.split) for gain in gains.values()} == {("no verdict", "val_seen")}
    assert not gain_while_training([runs[0], runs[-1]], *names)[250].difference.has_interval


def test_an_agent_with_no_curve_is_named():
    runs = get_runs(plan(["press-lstm", "room-random"], "study", [0]))
    with pytest.raises(VLNError, match="room-random has no learning curve"):
        gain_while_training(runs, "press-lstm", "room-random")
