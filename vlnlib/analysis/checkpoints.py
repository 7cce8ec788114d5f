"""How the difference between two agents changes while they train."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from vlnlib.analysis.intervals import Estimate, interval
from vlnlib.analysis.statistics import NO_VERDICT, Comparison, fit_to_say, runs_of
from vlnlib.errors import VLNError
from vlnlib.metrics import HEADLINE
from vlnlib.records import Run


def gain_while_training(runs: Sequence[Run], first: str, second: str) -> dict[int, Comparison]:
    """By the number of updates, `first` minus `second` on the split that learning curves watch.

    A curve holds only mean scores, so the intervals allow for the luck of seeds and not of places.
    An unfinished run decides nothing, so no point has a verdict.
    """
    ones, others = runs_of(runs, first), runs_of(runs, second)
    metric, split = HEADLINE[ones[0].config.setting], ones[0].config.splits[0]

    def curves(seeds: list[Run]) -> pd.DataFrame:  # [points, seeds]
        if not all(run.record["curve"] for run in seeds):
            raise VLNError(f"{seeds[0].experiment} has no learning curve")
        return pd.concat([run.curve.set_index("update")[metric] for run in seeds], axis=1)

    ahead, behind = curves(ones), curves(others)
    gains = {}
    for update in ahead.index.intersection(behind.index).tolist():
        arms = [ahead.loc[[update]].to_numpy().T, -behind.loc[[update]].to_numpy().T]
        gain = interval(arms, place=np.zeros(1, np.int64))
        if min(len(ones), len(others)) == 1:
            gain = Estimate(gain.mean)
        gains[update] = fit_to_say(Comparison(gain, NO_VERDICT), ones + others, split)
    if not gains:
        raise VLNError(f"{first} and {second} were never scored after the same number of updates")
    return gains
