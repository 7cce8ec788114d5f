"""Every claim of the two papers: the effect that each reports, and how we test it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import pandas as pd

from vlnlib.analysis import detours, ngrams, papers, rivals, stopping
from vlnlib.analysis.intervals import Estimate
from vlnlib.analysis.statistics import (
    Comparison,
    beats,
    by_seed,
    compare,
    estimate,
    fit_to_say,
    judge,
    judge_small,
    runs_of,
)
from vlnlib.records import Run

Test = Callable[..., Comparison]  # of the runs, and the names of a claim's experiments
# How a paper's protocol differs from ours, beyond its image features and its larger agents.
TOUCHDOWN = "the paper uses Touchdown's routes and instructions, and we use map2seq's"
FULL_RECIPE = "PRESS's Table 4 seems to use three instructions and speaker-made data, and we don't"
UNEQUAL = "in PRESS's Table 3 it seems to hear three instructions, and here it hears one"
SMALL = 3  # points within which a difference hardly matters


class Claim(NamedTuple):
    text: str
    notebook: int
    group: str  # the claims that a notebook shows together
    experiments: tuple[str, ...]
    published: float | None = None  # the paper's effect, where it prints one
    protocol: str = ""  # how the protocol behind that effect differs from ours
    test: Test = beats
    metric: str = ""  # if not the task's headline


def _by_sed(runs: Sequence[Run], first: str, second: str) -> Comparison:
    return compare(runs, first, second, "test", "SED")


def _beats_their_mean(runs: Sequence[Run], first: str, *others: str) -> Comparison:
    own, *theirs = (stopping.with_oracle(runs, name, "test", None) for name in (first, *others))
    return judge(estimate(own, *(-scores / len(theirs) for scores in theirs)))


def _hardly_differ(runs: Sequence[Run], first: str, second: str) -> Comparison:
    return judge_small(beats(runs, first, second).difference, SMALL)


def _stopping_is_harder(runs: Sequence[Run], name: str) -> Comparison:
    stop, direction = (stopping.with_oracle(runs, name, "test", x) for x in ("stop", "direction"))
    return judge(estimate(stop - direction, signed=True))


def _threshold_hardly_matters(runs: Sequence[Run], name: str) -> Comparison:
    at = stopping.at_thresholds(runs, name, "test")
    return judge_small(estimate(at[0.7] - at[0.2], signed=True), SMALL)


def at_best_thresholds(runs: Sequence[Run], first: str, second: str) -> Comparison:
    """Each agent stops at the threshold that is best for it on dev, or on val-seen."""
    a, b = (stopping.at_best_threshold(runs, name)[1] for name in (first, second))
    return fit_to_say(judge(estimate(a, -b)), runs_of(runs, first) + runs_of(runs, second))


def _recovers(runs: Sequence[Run], first: str, second: str) -> Comparison:
    a, b = (detours.after_any_step(runs, name, "wrong") for name in (first, second))
    return judge(estimate(a, -b))


def _wording_is_newer(runs: Sequence[Run], name: str) -> Comparison:
    """By the percentage of an instruction's bigrams that training lacks. No agent has a part."""
    run = runs_of(runs, name)[0]

    def novelty(split: str) -> Estimate:
        new = ngrams.novelty(run.config.dataset, split, 2)[run.scores(split).index]
        return estimate(by_seed([run], split, lambda _: new))

    return judge(novelty("val_unseen").minus(novelty("val_seen")))


def _loses_less(runs: Sequence[Run], first: str, second: str) -> Comparison:
    """Its gap from seen to unseen is the smaller one by as much as its lead grows between them."""
    seen, unseen = (compare(runs, first, second, x, "SPL") for x in ("val_seen", "val_unseen"))
    return judge(unseen.difference.minus(seen.difference))


def _beats_the_best_rival(runs: Sequence[Run], name: str, *_others: str) -> Comparison:
    return rivals.lead_over_best(runs, name)


def _table(
    notebook: int, scores: pd.Series, protocol: str
) -> Callable[[str, str, str, str], Claim]:
    """Makes claims that one row of a paper's table beats another. `scores` is its column."""
    by_name = scores.rename(papers.EXPERIMENT_OF_ROW)
    return lambda group, text, first, second: Claim(
        text, notebook, group, (first, second), by_name[first] - by_name[second], protocol
    )


_FULL = "arc-l2stop"
_SHARING = ("l2stop-shared-encoder", "l2stop-shared-decoder", "l2stop-separate")
_table_1 = _table(4, papers.L2STOP_TABLE_1["test", "TC"], TOUCHDOWN)
_table_1_sed = _table(4, papers.L2STOP_TABLE_1["test", "SED"], TOUCHDOWN)
_table_2 = _table(5, papers.L2STOP_TABLE_2["dev", "TC"], TOUCHDOWN)
_table_3 = papers.L2STOP_TABLE_3["dev", "TC"]
_table_4 = papers.L2STOP_TABLE_4["test", "TC"]

L2STOP = [
    _table_1_sed("agents", "ARC + L2STOP beats RCONCAT", _FULL, "rconcat")._replace(
        test=_by_sed, metric="SED"
    ),
    _table_1("agents", "attention helps: ARC beats RCONCAT", "arc", "rconcat"),
    _table_1("helps", "L2STOP helps ARC", _FULL, "arc"),
    _table_1("helps", "L2STOP helps RCONCAT", "rconcat-l2stop", "rconcat"),
    _table_1("helps", "L2STOP helps GA", "ga-l2stop", "ga"),
    _table_2("parts", "a separate branch for STOP helps", _FULL, "l2stop-one-branch"),
    _table_2("parts", "steering only at junctions helps", _FULL, "l2stop-no-key-points"),
    _table_2("parts", "a heavier loss on STOP helps", _FULL, "l2stop-no-weighting"),
    Claim(
        "stopping is harder than steering", 5, "oracles", (_FULL,),
        _table_3["oracle stop"] - _table_3["oracle direction"], TOUCHDOWN, _stopping_is_harder,
    ),
    Claim(
        "branches that share all layers beat those that share fewer", 5, "sharing",
        (_FULL, *_SHARING), _table_4.iloc[0] - _table_4.iloc[1:].mean(), TOUCHDOWN,
        _beats_their_mean,
    ),
    Claim(
        "the stop threshold hardly matters", 5, "threshold", (_FULL,),
        test=_threshold_hardly_matters,
    ),
    Claim(
        "a direction weight γ of 0.6 or 0.8 hardly matters", 5, "weights",
        (_FULL, "arc-l2stop[direction_weight=0.6]"), test=_hardly_differ,
    ),
    Claim(
        "a stop weight λ of 5 or 20 hardly matters", 5, "weights",
        (_FULL, "arc-l2stop[stop_weight=20.0]"), test=_hardly_differ,
    ),
]  # fmt: skip

_ROOM_SPL = {split: papers.PRESS_TABLE_2[split, "SPL"] for split in ("val_seen", "val_unseen")}
_gaps = _ROOM_SPL["val_seen"] - _ROOM_SPL["val_unseen"]
_follower = _table(6, _ROOM_SPL["val_unseen"], "")
_encoders = _table(6, papers.PRESS_TABLE_4["val_unseen", "SPL"], FULL_RECIPE)
_sampling = _table(7, papers.PRESS_TABLE_4["val_unseen", "SPL"], FULL_RECIPE)
_table_3_spl = papers.PRESS_TABLE_3["val_unseen", "SPL"]

PRESS = [
    Claim(
        "unseen buildings bring newer wording", 6, "wording", ("press-lstm",),
        test=_wording_is_newer, metric="new bigrams",
    ),
    _encoders("encoders", "BERT beats LSTM", "press-bert", "press-lstm"),
    _encoders("encoders", "GPT beats LSTM", "press-gpt", "press-lstm"),
    Claim(
        "PRESS loses less in unseen buildings than the follower", 6, "follower",
        ("press-bert", "follower"), _gaps["Follower"] - _gaps["PRESS"], test=_loses_less,
    ),
    _sampling("sampling", "sampling beats teacher forcing", "press-lstm", "press-lstm-tf"),
    _sampling("sampling", "sampling beats student forcing", "press-lstm", "press-lstm-sf"),
    Claim(
        "after a wrong step, sampling beats teacher forcing", 7, "recovery",
        ("press-lstm", "press-lstm-tf"), test=_recovers, metric="SR",
    ),
    _follower("follower", "three instructions help PRESS", "press-three", "press-bert"),
    Claim(
        "two stages beat fine-tuning a small BERT from the start", 6, "stages",
        ("small-bert-two-stage", "small-bert-tuned"),
    ),
    Claim(
        "PRESS beats its best reproduced rival", 15, "rivals",
        ("press-spoken", *rivals.EXPERIMENTS),
        _table_3_spl["PRESS"] - _table_3_spl["EnvDrop"], UNEQUAL, _beats_the_best_rival,
    ),
]  # fmt: skip
