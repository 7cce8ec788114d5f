"""What a chapter's opening says is what its recorded runs show."""

from statistics import fmean

from tests.helpers import ROOT
from vlnlib.analysis import cases, claims, detours, estimate, gain_while_training, ngrams, rivals
from vlnlib.extras.scout import ROOM_IDEAS, STREET_IDEAS
from vlnlib.publish.notebooks import load
from vlnlib.study import compare, compare_all, pick, recorded_runs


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


def test_chapter_9_says_how_far_scout_leads_and_which_idea_is_worth_most():
    runs = recorded_runs()

    def lead(*pair):
        return round(claims.beats(runs, *pair).difference.mean)

    def best(ideas, split, metric):
        worth = compare_all(runs, ideas, split, metric)
        return max(worth, key=lambda idea: worth[idea].difference.mean)

    most = {best(STREET_IDEAS, "dev", "TC"), best(ROOM_IDEAS, "val_unseen", "SPL")}
    statements = {
        "21 points on streets": lead("scout-streets", "arc-l2stop") == 21,
        "12 in rooms": lead("scout-rooms", "press-spoken") == 12,
        "the most valuable on both tasks is to match": most == {"words in view"},
    }
    assert untrue("09", statements) == []


def test_chapter_15_says_which_rivals_are_reproduced_and_how_far_press_leads():
    runs = recorded_runs()
    leads = {x: rivals.lead_over(runs, "press-spoken", x) for x in rivals.among(runs)}
    best, unequal = leads["envdrop"], rivals.lead_over(runs, "press-spoken-three", "envdrop")
    arrives, walks = (compare(runs, "fast", "press-spoken", "val_unseen", x) for x in ("SR", "TL"))
    metres = fmean(run.scores("val_unseen").TL.mean() for run in pick(runs, "press-spoken"))
    statements = {
        "The best earlier system is EnvDrop": rivals.lead_over_best(runs, "press-spoken") == best,
        "by about 1 point": round(best.difference.mean) == 1,
        "can't tell from luck": best.verdict == "inconclusive",
        "a lead of that size only when": best.difference.high < 7 < unequal.difference.mean,
        "FAST arrives more often": arrives.verdict == "holds",
        "over three times as far": 2 < walks.difference.mean / metres < 3,
        "PRESS beats it once distance counts": leads["fast"].verdict == "holds",
        "Three more rivals": sum(rivals.NOT_REPRODUCED in x.notes for x in leads.values()) == 3,
        "train five of them": len(leads) == 5,
    }
    assert untrue("15", statements) == []


def test_fast_gains_only_where_self_monitoring_runs_out_of_moves():
    runs = recorded_runs()
    for plain, fast in zip(pick(runs, "self-monitoring"), pick(runs, "fast"), strict=True):
        before, after = (run.episodes("val_unseen") for run in (plain, fast))
        ran_out = before.path.map(len) == 1 + 8
        assert 0.6 < ran_out.mean() < 0.7
        assert after.SR[~ran_out].mean() <= before.SR[~ran_out].mean()


def test_chapters_4_and_14_say_what_l2stop_gains_and_when():
    runs = recorded_runs()

    def gains(first, second):
        """With each agent's own rule for stopping, and then with tuned thresholds."""
        return [x(runs, first, second) for x in (claims.beats, claims.at_best_thresholds)]

    usual, tuned = gains("arc-l2stop", "arc")
    gain, attention = usual.difference.mean, claims.beats(runs, "arc", "rconcat").difference.mean
    statements = {
        "between 2 and 3 points": usual.verdict == "holds" and 2 < gain < 3,
        "About half of that": 0.4 < tuned.difference.mean / gain < 0.6,
        "can't tell the rest from luck": tuned.verdict == "inconclusive",
        "about five times as much": round(attention / gain) == 5,
    }
    assert untrue("04", statements) == []

    early = gains("arc-l2stop[updates=700]", "arc[updates=700]")
    even, varied = (
        claims.beats(runs, f"arc-l2stop[dataset={x}]", f"arc[dataset={x}]").difference
        for x in ("templated-even", "templated-varied")
    )
    statements = {
        "gains most early in training": early[0].difference.mean > usual.difference.high,
        "no sign that it gains more on routes that vary": varied.mean < even.high,
        "about as much from a lower threshold": early[1].difference.mean
        < early[0].difference.mean / 3,
    }
    sampling = gain_while_training(runs, "press-lstm", "press-lstm-tf")
    bert = [
        x.difference.mean for x in gain_while_training(runs, "press-bert", "press-lstm").values()
    ]
    statements |= {
        "small at first, and grows with training": all(
            (gain.difference.low > 0) == (update >= 1250) for update, gain in sampling.items()
        ),
        "early lead is gone by the end": min(bert[:4]) > 0 > max(bert[4:]),
    }
    assert untrue("14", statements) == []


def test_chapters_6_and_7_say_what_bert_and_sampling_gain():
    names = ["press-bert", "press-lstm", "press-lstm-tf", "press-lstm-sf"]
    bert, sampled, forced, student = names
    names += ["press-gpt", "press-three"]
    runs = [run for name in names for run in recorded_runs(name=name)]
    gain, verdict = claims.beats(runs, bert, sampled)
    gpt, three = claims.beats(runs, "press-gpt", sampled), claims.beats(runs, "press-three", bert)
    growth = ngrams.gains_more_when_new(runs, bert, sampled, "val_unseen", 2)
    statements = {
        "is not clearly better": verdict == gpt.verdict == "inconclusive",
        "between 5 and 6 points": three.verdict == "holds" and 5 < three.difference.mean < 6,
        "under a third of the paper's 7": gain.high < 7 / 3,
        "no clearer gain where the wording is new": growth.verdict != "holds",
    }
    assert untrue("06", statements) == []

    def tries(name):
        return round(100 / detours.after_any_step(runs, name, "wrong").mean(axis=None))

    gain, verdict = claims.beats(runs, sampled, forced)
    statements = {
        "one time in four, in place of one in fifteen": (tries(sampled), tries(forced)) == (4, 15),
        "about 4 points of SPL": round(gain.mean) == 4 and verdict == "holds",
        "recovers more often still": tries(student) < tries(sampled),
        "about 8 points behind": round(claims.beats(runs, sampled, student).difference.mean) == 8,
    }
    assert untrue("07", statements) == []
