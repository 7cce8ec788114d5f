"""What a chapter's opening says is what its recorded runs show."""

from tests.helpers import ROOT
from vlnlib.analysis import cases, claims, estimate
from vlnlib.publish.notebooks import load
from vlnlib.study import pick, recorded_runs


def untrue(number, statements):
    """Those that are false, or that the notebook's first cell no longer makes."""
    opening = load(next(ROOT.glob(f"notebooks/{number}_*.ipynb"))).cells[0].source
    return [text for text, true in statements.items() if not (true and text in opening)]


def test_chapter_8_says_how_agents_fail():
    runs = recorded_runs()

    def share(split, kind):
        return estimate(cases.of_kind(pick(runs, *kind), split, kind)).mean

    def commonest_failure(name, split):
        found = cases.outcomes_by_seed(runs, name, split).stack()
        return found[found != "success"].mode()[0]

    def loses_nearly_as_often(method, baseline, split):
        wins = share(split, {method: "success", baseline: cases.FAILURE})
        return 0.7 < share(split, {method: cases.FAILURE, baseline: "success"}) / wins < 1

    streets, rooms = commonest_failure("arc", "test"), commonest_failure("press-bert", "val_unseen")
    statements = {
        "most often takes a wrong turn": streets == "wrong turn",
        "the wrong exit at the very start": rooms == "wrong first step",
        "L2STOP loses nearly as many": loses_nearly_as_often("arc-l2stop", "arc", "test"),
        "so does BERT": loses_nearly_as_often("press-bert", "press-lstm", "val_unseen"),
    }
    assert untrue("08", statements) == []


def test_chapter_15_says_that_every_rival_is_below_a_plain_agent():
    runs = recorded_runs()
    rivals = ["seq2seq", "seq2seq-tf", "speaker-follower", "speaker-follower-pragmatic"]
    rivals += ["self-monitoring", "envdrop"]
    leads = [claims.beats(runs, "real-lstm-tf", name).difference for name in rivals]
    (updates,) = {run.config.updates for run in pick(runs, "real-lstm-tf", "spoken-bert", *rivals)}
    statements = {
        "each of them has a lower SPL than a plain agent": all(lead.low > 0 for lead in leads),
        f"train for {updates:,} updates": True,
    }
    assert untrue("15", statements) == []
