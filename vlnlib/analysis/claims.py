"""Every claim of the two papers: the effect that each reports, and how we test it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import pandas as pd

from vlnlib.analysis import detours, ngrams, papers, stopping
from vlnlib.analysis.provenance import fit_to_say
from vlnlib.analysis.statistics import (
    ADD_IT,
    Comparison,
    compare,
    compare_twins,
    estimate,
    judge,
    judge_small,
    pick,
    runs_of,
)
from vlnlib.errors import VLNError
from vlnlib.metrics import HEADLINE
from vlnlib.records import Run

Test = Callable[..., Comparison]  # of the runs, and the names of a claim's experiments


def beats(runs: Sequence[Run], first: str, second: str) -> Comparison:
    """By the task's headline score, on its reported split."""
    config = runs_of(runs, first)[0].config
    return compare(runs, first, second, config.splits[1], HEADLINE[config.setting])


class Claim(NamedTuple):
    text: str
    notebook: int
    experiments: tuple[str, ...]
    published: float | None = None  # the paper's effect, where it prints one
    test: Test = beats
    metric: str = ""  # if not the task's headline


def _twins(runs: Sequence[Run], first: str, second: str) -> Comparison:
    return compare_twins(runs, first, second, "val_unseen", "SPL")


def _stopping_is_harder(runs: Sequence[Run], name: str) -> Comparison:
    stop, direction = (stopping.with_oracle(runs, name, "test", x) for x in ("stop", "direction"))
    return judge(estimate(stop - direction))


def _threshold_hardly_matters(runs: Sequence[Run], name: str) -> Comparison:
    at = stopping.at_thresholds(runs, name, "test")
    return judge_small(estimate(at[0.7] - at[0.2]), margin=3)


def _recovers(runs: Sequence[Run], first: str, second: str) -> Comparison:
    a, b = (detours.after_any_step(runs, name, "wrong") for name in (first, second))
    return judge(estimate(a, -b))


def _leads_when_new(runs: Sequence[Run], first: str, second: str) -> Comparison:
    return ngrams.gains_more_when_new(runs, first, second, "val_unseen", 2)


def _tabled(text: str, notebook: int, scores: pd.Series, first: str, second: str) -> Claim:
    """A claim that one row of a paper's table beats another."""
    return Claim(text, notebook, (first, second), scores[first] - scores[second])


_FULL = "arc-l2stop"
_T1, _T2, _T3, _T4, _P2, _P4 = (
    table[column].rename(papers.EXPERIMENT_OF_ROW)
    for table, column in (
        (papers.L2STOP_TABLE_1, ("test", "TC")),
        (papers.L2STOP_TABLE_2, ("dev", "TC")),
        (papers.L2STOP_TABLE_3, ("dev", "TC")),
        (papers.L2STOP_TABLE_4, ("test", "TC")),
        (papers.PRESS_TABLE_2, ("val_unseen", "SPL")),
        (papers.PRESS_TABLE_4, ("val_unseen", "SPL")),
    )
)

L2STOP = [
    *(
        _tabled(f"L2STOP helps {a.upper()}", 4, _T1, f"{a}-l2stop", a)
        for a in ("ga", "rconcat", "arc")
    ),
    *(_tabled(f"ARC beats {a.upper()}", 4, _T1, "arc", a) for a in ("rconcat", "ga")),
    _tabled("two branches help", 5, _T2, _FULL, "l2stop-one-branch"),
    _tabled("key points help", 5, _T2, _FULL, "l2stop-no-key-points"),
    _tabled("weighting helps", 5, _T2, _FULL, "l2stop-no-weighting"),
    Claim(
        "stopping is the harder half",
        5,
        (_FULL,),
        _T3["oracle stop"] - _T3["oracle direction"],
        _stopping_is_harder,
    ),
    _tabled("sharing all beats sharing the encoder", 5, _T4, _FULL, "l2stop-shared-encoder"),
    _tabled("sharing all beats sharing the decoder", 5, _T4, _FULL, "l2stop-shared-decoder"),
    _tabled("sharing all beats sharing nothing", 5, _T4, _FULL, "l2stop-separate"),
    Claim("the threshold hardly matters", 5, (_FULL,), test=_threshold_hardly_matters),
    Claim("γ = 0.6 beats 0.1", 5, (_FULL, "l2stop-gamma-0.1")),
    Claim("γ = 0.6 beats 0.8", 5, (_FULL, "l2stop-gamma-0.8")),
    Claim("λ = 20 beats 80", 5, (_FULL, "l2stop-lambda-80")),
]
PRESS = [
    _tabled("GPT beats LSTM", 6, _P4, "press-gpt", "press-lstm"),
    _tabled("BERT beats LSTM", 6, _P4, "press-bert", "press-lstm"),
    _tabled("BERT beats GPT", 6, _P4, "press-bert", "press-gpt"),
    Claim(
        "BERT's lead grows with new language",
        6,
        ("press-bert", "press-lstm"),
        test=_leads_when_new,
        metric="SR",
    ),
    _tabled("PRESS beats the follower", 6, _P2, "press-bert", "follower"),
    _tabled("and does so with three instructions", 6, _P2, "press-three", "follower-three"),
    _tabled("three instructions help PRESS", 6, _P2, "press-three", "press-bert"),
    Claim(
        "two stages beat fine-tuning from the start", 6, ("press-gpt-two-stage", "press-gpt-tuned")
    ),
    Claim(
        "two stages beat staying frozen",
        6,
        ("press-gpt-two-stage", "press-gpt-frozen"),
        test=_twins,
    ),
    *(
        _tabled(f"{e.upper()}: sampling beats {rival}", 7, _P4, f"press-{e}", f"press-{e}{way}")
        for rival, way in (("teacher forcing", "-tf"), ("student forcing", "-sf"))
        for e in ("lstm", "gpt", "bert")
    ),
    *(
        _tabled(f"{rival}: {e.upper()} beats LSTM", 7, _P4, f"press-{e}{way}", f"press-lstm{way}")
        for rival, way in (("teacher forcing", "-tf"), ("student forcing", "-sf"))
        for e in ("gpt", "bert")
    ),
    Claim(
        "BERT: sampling recovers more often than teacher forcing",
        7,
        ("press-bert", "press-bert-tf"),
        test=_recovers,
        metric="SR",
    ),
]


def findings(runs: Sequence[Run]) -> pd.DataFrame:
    """A row for each claim whose experiments were run."""
    rows = []
    for paper, claims, metric in (("L2STOP", L2STOP, "TC"), ("PRESS", PRESS, "SPL")):
        for claim in claims:
            if seeds := min(len(pick(runs, name)) for name in claim.experiments):
                own = pick(runs, *claim.experiments)
                ours, verdict = fit_to_say(claim.test(runs, *claim.experiments), own)
                text = claim.text + " (one seed)" * (seeds == 1)
                score = claim.metric or metric
                rows.append(
                    (paper, text, score, claim.published, ours, verdict, claim.notebook, seeds)
                )
    columns = ["paper", "claim", "score", "published", "ours", "verdict", "notebook", "seeds"]
    if not rows:
        raise VLNError(f"no claim has all of its experiments among these runs. {ADD_IT}")
    return pd.DataFrame(rows, columns=columns).astype({"published": float})
