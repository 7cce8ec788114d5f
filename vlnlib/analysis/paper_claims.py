"""Every claim of the two papers: the effect that each reports, and how we test it."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import pandas as pd

from vlnlib.analysis import detours, ngrams, papers, stopping
from vlnlib.analysis.statistics import (
    Comparison,
    compare,
    compare_twins,
    estimate,
    fit_to_say,
    judge,
    judge_small,
    runs_of,
)
from vlnlib.metrics import HEADLINE
from vlnlib.records import Run

Test = Callable[..., Comparison]  # of the runs, and the names of a claim's experiments
# How a paper's protocol differs from ours, beyond its image features and its larger agents.
TOUCHDOWN = "the paper uses Touchdown's routes and instructions, and we use map2seq's"
FEW_ROUTES = "the paper trains on 6,526 Touchdown routes, and we on 444 and on map2seq's"
BRIEF = "our room agents are not trained to the end"
FULL_RECIPE = (
    f"{BRIEF}; Table 4 seems to use three instructions and speaker-made data, and we don't"
)
ONE_INSTRUCTION = f"{BRIEF}; our rows with the speaker's data still have one instruction"
SMALL = 3  # points within which a difference hardly matters


def beats(runs: Sequence[Run], first: str, second: str) -> Comparison:
    """By the task's headline score, on its reported split."""
    run = runs_of(runs, first)[0]
    return compare(runs, first, second, run.reported, HEADLINE[run.config.setting])


class Claim(NamedTuple):
    text: str
    notebook: int
    group: str  # the claims that a notebook shows together
    experiments: tuple[str, ...]
    published: float | None = None  # the paper's effect, where it prints one
    protocol: str = ""  # how the protocol behind that effect differs from ours
    test: Test = beats
    metric: str = ""  # if not the task's headline
    margin: float = 0  # if it says that a difference is small: under so many points


def _twins(runs: Sequence[Run], first: str, second: str) -> Comparison:
    return compare_twins(runs, first, second, "val_unseen", "SPL")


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


def _leads_when_new(runs: Sequence[Run], first: str, second: str) -> Comparison:
    return ngrams.gains_more_when_new(runs, first, second, "val_unseen", 2)


def _table(
    notebook: int, scores: pd.Series, protocol: str
) -> Callable[[str, str, str, str], Claim]:
    """Makes claims that one row of a paper's table beats another. `scores` is its column."""
    by_name = scores.rename(papers.EXPERIMENT_OF_ROW)
    return lambda group, text, first, second: Claim(
        text, notebook, group, (first, second), by_name[first] - by_name[second], protocol
    )


_FULL, _ORACLES = "arc-l2stop", papers.L2STOP_TABLE_3["dev", "TC"]
_table_1 = _table(4, papers.L2STOP_TABLE_1["test", "TC"], TOUCHDOWN)
_table_2 = _table(5, papers.L2STOP_TABLE_2["dev", "TC"], TOUCHDOWN)
_table_4 = _table(5, papers.L2STOP_TABLE_4["test", "TC"], TOUCHDOWN)
_HELPS = {
    agent: _table_1("helps", f"L2STOP helps {agent}", f"{agent.lower()}-l2stop", agent.lower())
    for agent in ("GA", "RCONCAT", "ARC")
}
_BEATS = {
    agent: _table_1("agents", f"ARC beats {agent}", "arc", agent.lower())
    for agent in ("RCONCAT", "GA")
}
_HARDER = Claim(
    "stopping is harder than steering", 5, "oracles", (_FULL,),
    _ORACLES["oracle stop"] - _ORACLES["oracle direction"], TOUCHDOWN, _stopping_is_harder,
)  # fmt: skip
_FLAT = Claim(
    "the stop threshold hardly matters", 5, "threshold", (_FULL,),
    test=_threshold_hardly_matters, margin=SMALL,
)  # fmt: skip


def _trained_long(claim: Claim, *experiments: str, group: str = "long") -> Claim:
    text = f"trained long, {claim.text}"
    return claim._replace(text=text, notebook=4, group=group, experiments=experiments)


def _on_touchdown(claim: Claim, *experiments: str) -> Claim:
    names, text = tuple(f"touchdown-{name}" for name in experiments), f"on Touchdown, {claim.text}"
    return Claim(text, 12, "touchdown", names, claim.published, FEW_ROUTES, claim.test)


def _tuned(claim: Claim) -> Claim:
    """The same claim, when each arm has had the same tuning, its stop threshold included."""
    return claim._replace(text=f"{claim.text} when both are tuned", test=at_best_thresholds)


_SHARING = {
    "shared-encoder": "sharing the encoder",
    "shared-decoder": "sharing the decoder",
    "separate": "sharing none",
}
L2STOP = [
    _trained_long(_HELPS["ARC"], "arc-l2stop-full", "arc-full"),
    _trained_long(_tuned(_HELPS["ARC"]), "arc-l2stop-tuned", "arc-full"),
    _trained_long(_FLAT, "arc-l2stop-full"),
    _trained_long(_tuned(_HELPS["RCONCAT"]), "rconcat-l2stop-tuned", "rconcat-full", group="older"),
    _trained_long(_tuned(_HELPS["GA"]), "ga-l2stop-tuned", "ga-full", group="older"),
    _trained_long(_BEATS["RCONCAT"], "arc-full", "rconcat-full", group="older"),
    _trained_long(
        _table_1("older", "ARC beats GA when both have L2STOP", "arc-l2stop", "ga-l2stop"),
        "arc-l2stop-tuned", "ga-l2stop-tuned", group="older",
    ),
    _on_touchdown(_HELPS["ARC"], "arc-l2stop", "arc"),
    _on_touchdown(_HARDER, "arc-l2stop"),
    *_HELPS.values(),
    *_BEATS.values(),
    _table_2("parts", "a separate branch for STOP helps", _FULL, "l2stop-one-branch"),
    _table_2("parts", "steering only at junctions helps", _FULL, "l2stop-no-key-points"),
    _table_2("parts", "a heavier loss on STOP helps", _FULL, "l2stop-no-weighting"),
    _HARDER,
    *(
        _table_4("sharing", f"branches that share all layers beat {text}", _FULL, f"l2stop-{name}")
        for name, text in _SHARING.items()
    ),
    _FLAT,
    Claim("a direction weight γ of 0.6 beats 0.1", 5, "weights", (_FULL, "l2stop-gamma-0.1")),
    Claim("a direction weight γ of 0.6 beats 0.8", 5, "weights", (_FULL, "l2stop-gamma-0.8")),
    Claim("a stop weight λ of 20 beats 80", 5, "weights", (_FULL, "l2stop-lambda-80")),
]  # fmt: skip

_follower = _table(6, papers.PRESS_TABLE_2["val_unseen", "SPL"], BRIEF)
_encoders = _table(6, papers.PRESS_TABLE_4["val_unseen", "SPL"], FULL_RECIPE)
_sampling = _table(7, papers.PRESS_TABLE_4["val_unseen", "SPL"], FULL_RECIPE)
_RIVALS = {"teacher forcing": "-tf", "student forcing": "-sf"}


def _rerun(
    notebook: int, protocol: str, group: str, condition: str, text: str, first: str, second: str
) -> Claim:
    """A claim of Table 4, tested on the experiments whose names begin with `group`."""
    claim = _table(notebook, papers.PRESS_TABLE_4["val_unseen", "SPL"], protocol)(
        group, f"{condition}, {text}", f"press-{first}", f"press-{second}"
    )
    return claim._replace(experiments=(f"{group}-{first}", f"{group}-{second}"))


_wide = partial(_rerun, 14, FULL_RECIPE, "wide", "with wide views")
_weighted = partial(_rerun, 14, FULL_RECIPE, "real", "with tuned stop weights")
_spoken = partial(_rerun, 15, ONE_INSTRUCTION, "spoken", "with the speaker's data")

PRESS = [
    _spoken("BERT beats LSTM", "bert", "lstm"),
    _spoken("sampling beats teacher forcing", "bert", "bert-tf"),
    _weighted("sampling beats teacher forcing", "lstm", "lstm-tf"),
    _weighted("sampling beats student forcing", "lstm", "lstm-sf"),
    _wide("BERT beats LSTM", "bert", "lstm"),
    _wide("sampling beats teacher forcing", "lstm", "lstm-tf"),
    _wide("sampling beats student forcing", "lstm", "lstm-sf"),
    _tuned(_wide("sampling beats student forcing", "lstm", "lstm-sf")),
    _encoders("encoders", "GPT beats LSTM", "press-gpt", "press-lstm"),
    _encoders("encoders", "BERT beats LSTM", "press-bert", "press-lstm"),
    _encoders("encoders", "BERT beats GPT", "press-bert", "press-gpt"),
    Claim(
        "BERT's lead over LSTM grows with new wording", 6, "novelty", ("press-bert", "press-lstm"),
        test=_leads_when_new, metric="SR",
    ),
    _follower("follower", "PRESS beats the follower", "press-bert", "follower"),
    _follower(
        "follower", "with three instructions, PRESS beats the follower", "press-three",
        "follower-three",
    ),
    _follower("follower", "three instructions help PRESS", "press-three", "press-bert"),
    Claim(
        "freezing GPT and then fine-tuning beats fine-tuning throughout", 6, "stages",
        ("press-gpt-two-stage", "press-gpt-tuned"),
    ),
    Claim(
        "freezing GPT and then fine-tuning beats never fine-tuning", 6, "stages",
        ("press-gpt-two-stage", "press-gpt-frozen"), test=_twins,
    ),
    Claim(
        "freezing a small BERT and then fine-tuning beats fine-tuning throughout", 6, "whole",
        ("small-bert-two-stage", "small-bert-tuned"),
    ),
    Claim(
        "freezing a small BERT and then fine-tuning beats never fine-tuning", 6, "whole",
        ("small-bert-two-stage", "small-bert-frozen"), test=_twins,
    ),
    *(
        _sampling("sampling", f"{e.upper()}: sampling beats {rival}", f"press-{e}", f"press-{e}{x}")
        for rival, x in _RIVALS.items()
        for e in ("lstm", "gpt", "bert")
    ),
    *(
        _sampling("forcing", f"{rival}: {e.upper()} beats LSTM", f"press-{e}{x}", f"press-lstm{x}")
        for rival, x in _RIVALS.items()
        for e in ("gpt", "bert")
    ),
    Claim(
        "BERT: after a wrong step, sampling beats teacher forcing", 7, "recovery",
        ("press-bert", "press-bert-tf"), test=_recovers, metric="SR",
    ),
]  # fmt: skip
