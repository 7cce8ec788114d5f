"""PRESS is compared only with rivals that gain what their own papers promise."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from tests.analysis.test_statistics import PATHS, places  # noqa: F401
from vlnlib import viz
from vlnlib.analysis import Estimate, rivals
from vlnlib.analysis.statistics import Comparison
from vlnlib.study import recorded_runs

NOISE = np.random.default_rng(0).normal(size=(20, 400))


def runs_with(**scores):
    """One run of each experiment. A pair of numbers is its mean SR and SPL."""
    runs = []
    for noise, (name, (success, weighted)) in zip(NOISE, scores.items(), strict=False):
        table = pd.DataFrame({"path_id": PATHS, "SR": success + noise, "SPL": weighted + noise})
        name = name.replace("_", "-")
        config = SimpleNamespace(dataset="r2r", setting="rooms", seed=0)
        about = dict(changes={}, trained=False, reported="val_unseen", config=config)
        runs.append(
            SimpleNamespace(experiment=name, name=name, scores=lambda *_, t=table: t, **about)
        )
    return runs


def test_a_rival_that_gains_nothing_gets_no_verdict_and_is_not_the_best():
    runs = runs_with(
        press_spoken=(50, 46),
        follower=(40, 30),
        speaker_follower=(44, 35),
        press_lstm_tf=(47, 41),
        envdrop=(47, 45),
    )
    assert rivals.among(runs) == ["speaker-follower", "envdrop"]
    assert [rivals.is_reproduced(runs, name) for name in rivals.among(runs)] == [True, False]
    lead = rivals.lead_over(runs, "press-spoken", "envdrop")
    assert lead.difference.low > 0 and (lead.verdict, lead.notes) == (
        "no verdict",
        ("not reproduced here",),
    )
    best = rivals.lead_over_best(runs, "press-spoken")
    assert best.verdict == "holds" and best.difference.mean == pytest.approx(11, abs=0.2)


@pytest.mark.parametrize(("success", "verdict"), [(50, "reversed"), (40, "no verdict")])
def test_the_best_rival_decides_the_claim_if_it_is_reproduced(success, verdict):
    runs = runs_with(press_spoken=(50, 46), press_lstm_tf=(45, 41), envdrop=(success, 48))
    best = rivals.lead_over_best(runs, "press-spoken")
    assert best.verdict == verdict and best.difference.mean == pytest.approx(-2, abs=0.2)


def test_a_rival_is_not_its_own_baseline():
    """Where there is no other run, `self-monitoring` also stands for it without its monitor."""
    (run,) = runs_with(self_monitoring=(40, 30))
    run.experiment, run.changes = "self-monitoring[monitor_weight=0.0]", {"monitor_weight": 0.0}
    assert rivals.among([run]) == []


def test_the_trade_is_drawn_with_metres_across_and_success_upwards():
    runs = recorded_runs(name="press-lstm-sf")
    success, metres = (
        Comparison(Estimate(*x), "holds", (), tuple(runs), "val_unseen")
        for x in ((4, 3, 6), (-2, -2.5, -1))
    )
    (ax,) = viz.plot_trade({"an idea": [success, metres]}).axes
    assert ax.lines[0].get_xydata().tolist() == [[-2, 4]]
    crosses = [bar.get_segments()[0].tolist() for bar in ax.collections]
    assert crosses == [[[-2, 3], [-2, 6]], [[-2.5, 4], [-1, 4]]]
