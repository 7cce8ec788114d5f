import pytest

from tests.helpers import ROOT
from vlnlib.analysis import cases, claims
from vlnlib.errors import VLNError
from vlnlib.publish.notebooks import Notebook
from vlnlib.study import get_runs, plan
from vlnlib.study.stores import recorded_runs


@pytest.mark.parametrize(
    ("path", "success", "passed", "outcome"),
    [
        ([0, 9, 3], True, True, "success"),
        ([0], False, False, "stopped early"),
        ([0, 1, 2, 3, 8, 9], False, True, "passed the goal"),
        ([0, 9, 1], False, False, "wrong first step"),
        ([0, 1, 9], False, False, "wrong turn"),
    ],
)
def test_room_outcomes_by_hand(path, success, passed, outcome):
    assert cases.room_outcome([0, 1, 2, 3], path, success, passed) == outcome


def test_a_case_is_the_first_of_its_kind_and_its_share_is_counted_for_each_seed():
    runs = get_runs(plan(["room-random", "room-teacher"], seeds=(0, 1)))
    kind = {"room-random": "success", "room-teacher": "success"}
    hits, tables = cases.of_kind(runs, "val_unseen", kind), [r.episodes("val_unseen") for r in runs]
    assert hits.mean().tolist() == pytest.approx([table.SR.mean() for table in tables[:2]])
    assert cases.choose(runs, "val_unseen", hits) == tables[0].SR.idxmax()
    none = cases.of_kind(runs, "val_unseen", kind | {"room-teacher": cases.FAILURE})
    assert cases.choose(runs, "val_unseen", none) is None
    with pytest.raises(VLNError, match="no outcome 'stopped late'"):
        cases.of_kind(runs, "val_unseen", {"room-random": "stopped late"})


def test_the_claims_carry_the_papers_effects_and_the_findings_test_them_all():
    every = claims.L2STOP + claims.PRESS
    published = {claim.text: claim.published for claim in every}
    assert published["L2STOP helps ARC"] == pytest.approx(16.68 - 14.13)
    assert published["stopping is harder than steering"] == pytest.approx(61.04 - 30.63)
    assert published["three instructions help PRESS"] == 50 - 38
    assert published["sampling beats student forcing"] == 48 - 31
    assert len(every) <= 24
    asked = Notebook.read(ROOT / "notebooks/10_findings.ipynb").parameters["experiments"]
    assert set(asked) == {name for x in every for name in x.experiments}


def test_the_street_verdicts_that_the_readme_and_notebooks_4_and_5_state_are_the_recorded_ones():
    runs = [run for run in recorded_runs() if run.config.dataset == "map2seq-small"]
    found = claims.findings(runs, claims.L2STOP).set_index("claim")
    assert set(found.index[found.verdict == "holds"]) == {
        "ARC + L2STOP beats RCONCAT",
        "attention helps: ARC beats RCONCAT",
        "L2STOP helps ARC",
        "L2STOP helps GA",
        "a heavier loss on STOP helps",
        "branches that share all layers beat those that share fewer",
        "the stop threshold hardly matters",
        "a stop weight λ of 5 or 20 hardly matters",
    }
    gain, harder = found.loc["L2STOP helps ARC"], found.loc["stopping is harder than steering"]
    assert round(gain.ours.mean, 1) == 2.6 and (gain["size"], harder["size"]) == (
        "compatible",
        "smaller",
    )
    left, verdict = claims.at_best_thresholds(runs, "arc-l2stop", "arc")
    assert 0.4 < left.mean / gain.ours.mean < 0.6 and verdict == "inconclusive"
    assert claims.at_best_thresholds(runs, "arc-l2stop", "l2stop-no-weighting").verdict == "holds"
