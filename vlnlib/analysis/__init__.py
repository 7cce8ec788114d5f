"""What recorded runs show: statistics, the papers' claims and numbers, and kinds of failure."""

from vlnlib.analysis import cases, claims, detours, ngrams, papers, rivals, stopping, transfer
from vlnlib.analysis.checkpoints import gain_while_training
from vlnlib.analysis.intervals import Estimate
from vlnlib.analysis.learning import health
from vlnlib.analysis.looking import first_look
from vlnlib.analysis.statistics import (
    by_seed,
    compare_twins,
    estimate,
    fit_to_say,
    judge,
    judge_size,
    judge_small,
    runs_of,
)

__all__ = [
    "Estimate", "by_seed", "cases", "claims", "compare_twins", "detours", "estimate", "first_look",
    "fit_to_say", "gain_while_training", "health", "judge", "judge_size", "judge_small", "ngrams",
    "papers", "rivals", "runs_of", "stopping", "transfer",
]  # fmt: skip
