import pytest

from tests.helpers import tiny
from vlnlib.analysis import cases, stopping, transfer
from vlnlib.errors import VLNError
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
    assert transfer.sets_off_right([teacher], "test") == 100
    with pytest.raises(VLNError, match="not scored at other stop thresholds"):
        teacher.by_threshold("test")
    with pytest.raises(VLNError, match="not scored with the oracle 'stopp'"):
        run.episodes("test", "stopp")
