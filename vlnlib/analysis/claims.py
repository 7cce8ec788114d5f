"""The verdicts on the claims that `paper_claims.py` lists.

The notebooks, the manual and `python -m vlnlib findings` all take their verdicts from here.
"""

from collections.abc import Sequence

import pandas as pd

from vlnlib.analysis.learning import collapses
from vlnlib.analysis.paper_claims import L2STOP, PRESS, Claim
from vlnlib.analysis.paper_claims import at_best_thresholds as at_best_thresholds
from vlnlib.analysis.statistics import (
    ADD_IT,
    NO_VERDICT,
    Comparison,
    fit_to_say,
    judge_size,
    marked,
    pick,
    runs_of,
    unequal_budgets,
    were_run,
)
from vlnlib.analysis.statistics import beats as beats
from vlnlib.errors import VLNError
from vlnlib.metrics import HEADLINE
from vlnlib.records import Run


def among(runs: Sequence[Run], *groups: str) -> list[Claim]:
    """The claims of these groups, or of all, whose experiments were run."""
    chosen = (claim for claim in L2STOP + PRESS if not groups or claim.group in groups)
    return [claim for claim in chosen if were_run(runs, *claim.experiments)]


def tested(runs: Sequence[Run]) -> list[Run]:
    """Those of the runs that some claim rests on."""
    return pick(runs, *dict.fromkeys(name for claim in among(runs) for name in claim.experiments))


def verdicts(runs: Sequence[Run], *groups: str) -> dict[str, Comparison]:
    """Each of those claims, tested."""
    return {
        marked(claim.text, runs, claim.experiments): _test(claim, runs)
        for claim in among(runs, *groups)
    }


def pairs(runs: Sequence[Run], *groups: str) -> dict[str, tuple[str, ...]]:
    """The experiments of those claims, to compare them by another score or on another split."""
    return {claim.text: claim.experiments for claim in among(runs, *groups)}


def _test(claim: Claim, runs: Sequence[Run]) -> Comparison:
    own = [run for name in claim.experiments for run in runs_of(runs, name)]
    return fit_to_say(claim.test(runs, *claim.experiments), own)


def findings(runs: Sequence[Run], chosen: Sequence[Claim] = (*L2STOP, *PRESS)) -> pd.DataFrame:
    """A row for each claim whose experiments were run.

    `verdict` is about the effect's sign, and `size` sets its interval against the paper's effect.
    `caution` names any arm that did not learn, in which case there is neither.
    """
    rows = []
    for claim in (claim for claim in among(runs) if claim in chosen):
        arms = [runs_of(runs, name) for name in claim.experiments]
        found, config = _test(claim, runs), arms[0][0].config
        ours, verdict, own = found.difference, found.verdict, found.runs
        text = marked(claim.text, runs, claim.experiments)
        budgets = "; ".join(unequal_budgets(own))
        sized = claim.published is not None and verdict != NO_VERDICT
        row = {
            "paper": "L2STOP" if claim in L2STOP else "PRESS",
            "claim": text + f" ({budgets})" * bool(budgets),
            "score": claim.metric or HEADLINE[config.setting],
            "published": claim.published,
            "ours": ours,
            "verdict": verdict,
            "notebook": claim.notebook,
            "seeds": min(map(len, arms)),
            "size": judge_size(ours, claim.published or 0) if sized else "",
        }
        rows.append(row | {"protocol": claim.protocol, "caution": collapses(own)})
    if not rows:
        raise VLNError(f"no claim has all of its experiments among these runs. {ADD_IT}")
    return pd.DataFrame(rows).astype({"published": float})


def as_text(found: pd.DataFrame) -> pd.DataFrame:
    """`findings` for reading. `footnotes` explains its marks."""
    return pd.DataFrame(
        {
            "claim": found.claim,
            "score": found.score,
            "the paper's effect": found.published.map("{:.1f}".format).replace("nan", "-"),
            "ours [95% interval]": found.ours.map(str),
            "sign": found.verdict + found.caution.map(lambda text: " ⚠" * bool(text)),
            "size": found["size"].replace("", "-") + found.protocol.map(lambda x: " †" * bool(x)),
        }
    )


def footnotes(found: pd.DataFrame) -> list[str]:
    """What the marks of `as_text` stand for."""
    protocols = dict.fromkeys(x for text in found.protocol for x in text.split("; ") if x)
    failed = dict.fromkeys(x for text in found.caution for x in text.split("; ") if x)
    notes = []
    if protocols:
        notes.append(f"† The protocols differ: {'; '.join(protocols)}.")
    if failed:
        notes.append(f"⚠ An arm did not learn, so there is no verdict: {'; '.join(failed)}.")
    return notes
