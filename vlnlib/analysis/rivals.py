"""When a rival of PRESS may be compared with it: once it reproduces its own paper's main step.

An agent that does not gain what its paper promises may be a poor copy of the method, and beating
a poor copy says nothing.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from vlnlib.analysis.statistics import (
    NO_VERDICT,
    Comparison,
    beats,
    compare,
    compare_twins,
    runs_of,
    were_run,
)
from vlnlib.records import Run

NOT_REPRODUCED = "not reproduced here"


class Step(NamedTuple):
    text: str
    without: str  # the experiment that lacks it
    only_at_test: bool = False  # then both have the same weights, and their seeds are paired


MAIN_STEPS = {
    "speaker-follower": Step("the speaker's data, added to the follower", "follower"),
    "self-monitoring": Step(
        "the progress monitor, in place of none", "self-monitoring[monitor_weight=0.0]"
    ),
    "regretful": Step("regret and markers, added to Self-Monitoring", "self-monitoring"),
    "fast": Step("FAST's search, added to Self-Monitoring", "self-monitoring", only_at_test=True),
    "envdrop": Step("EnvDrop's three parts, added to imitation", "press-lstm-tf"),
}
EXPERIMENTS = list(dict.fromkeys([*MAIN_STEPS, *(step.without for step in MAIN_STEPS.values())]))


def among(runs: Sequence[Run]) -> list[str]:
    """The rivals that were run both with their main step and without it."""
    return [rival for rival, step in MAIN_STEPS.items() if were_run(runs, rival, step.without)]


def main_step(runs: Sequence[Run], rival: str, metric: str = "SR") -> Comparison:
    """What the rival gains by its main step. Its paper reports that gain in success rate."""
    step = MAIN_STEPS[rival]
    difference = compare_twins if step.only_at_test else compare
    return difference(runs, rival, step.without, runs_of(runs, rival)[0].reported, metric)


def is_reproduced(runs: Sequence[Run], rival: str) -> bool:
    return main_step(runs, rival).verdict == "holds"


def lead_over(runs: Sequence[Run], name: str, rival: str) -> Comparison:
    """An agent's lead in SPL, which gets a verdict only if the rival is reproduced."""
    lead = beats(runs, name, rival)
    if is_reproduced(runs, rival):
        return lead
    return replace(lead, verdict=NO_VERDICT, notes=(NOT_REPRODUCED, *lead.notes))


def lead_over_best(runs: Sequence[Run], name: str) -> Comparison:
    """The smallest of its leads that have a verdict, or of all if none has."""
    leads = [lead_over(runs, name, rival) for rival in among(runs)]
    judged = [lead for lead in leads if lead.verdict != NO_VERDICT]
    return min(judged or leads, key=lambda lead: lead.difference.mean)
