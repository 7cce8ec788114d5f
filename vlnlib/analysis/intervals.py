"""95% intervals that allow for the luck of seeds and the luck of places.

A score could have come out otherwise in two ways. Training could have had other seeds, and the
split could have held other places: other buildings, or other parts of the city. Episodes of one
place tend to succeed or fail together, so R2R's val-unseen is worth less than its 2,349 episodes
suggest; it has 11 buildings. Each kind of luck has a variance, and Student's t allows for how few
seeds and places there are to estimate it from.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from vlnlib.analysis.facts import remembered
from vlnlib.datasets import Dataset
from vlnlib.datasets.types import Floats, Ints

HALVINGS = 4  # a street split is cut into 16 areas


class Estimate(NamedTuple):
    """A mean and its 95% interval. The ends are NaN if the evidence is too little for one."""

    mean: float
    low: float = np.nan
    high: float = np.nan

    @property
    def has_interval(self) -> bool:
        return not np.isnan(self.low)

    def minus(self, other: "Estimate") -> "Estimate":
        """The difference from an estimate that is made on other episodes, whose luck adds."""
        mean = self.mean - other.mean
        below = np.hypot(self.mean - self.low, other.high - other.mean)
        above = np.hypot(self.high - self.mean, other.mean - other.low)
        return Estimate(mean, float(mean - below), float(mean + above))

    def __str__(self) -> str:
        if not self.has_interval:
            return f"{self.mean:z.1f}"
        return f"{self.mean:z.1f} [{self.low:z.1f}, {self.high:z.1f}]"


def interval(arms: Sequence[Floats], place: Ints) -> Estimate:
    """Add up the means of the `arms`, and give the sum's 95% interval.

    An arm holds one experiment's scores, [seeds, episodes]. All arms have the same episodes, and
    `place` [episodes] numbers their places from 0. One arm gives its mean. Two arms, of which the
    second is negated, give their difference; a place that is hard for both then cancels out.
    """
    scores, count = np.sum([arm.mean(0) for arm in arms], 0), np.bincount(place)
    # Each kind of luck as (variance, degrees of freedom). A single seed can't show its own.
    luck = [(arm.mean(1).var(ddof=1) / len(arm), len(arm) - 1) for arm in arms if len(arm) > 1]
    if len(count) > 1:  # the jackknife: how far does the mean move when a place is left out?
        without = (scores.sum() - np.bincount(place, scores)) / (len(scores) - count)
        luck.append(((len(count) - 1) * without.var(), len(count) - 1))
    mean, variance = float(scores.mean()), sum(v for v, _ in luck)
    if variance < 1e-18:
        return Estimate(mean, mean, mean)
    freedom = variance**2 / sum(v**2 / n for v, n in luck)  # Welch and Satterthwaite's rule
    reach = float(stdtrit(freedom, 0.975) * np.sqrt(variance))
    return Estimate(mean, mean - reach, mean + reach)


def all_alike(score: float, routes: int, least: float, most: float) -> Estimate:
    """The interval when every route has the same `score`, which leaves no variance to go by.

    Other routes may differ, and score anything from `least` to `most`. Clopper and Pearson's bound
    says how common they can be, given that none was seen.
    """
    if np.isinf(most):
        return Estimate(score)
    unseen = 1 - 0.025 ** (1 / routes)
    return Estimate(score, score - unseen * (score - least), score + unseen * (most - score))


def next_seed(scores: Sequence[float]) -> Estimate:
    """Where one more seed's score should lie, 19 times in 20: Student's prediction interval."""
    n, mean = len(scores), float(np.mean(scores))
    reach = float(stdtrit(n - 1, 0.975) * np.std(scores, ddof=1) * np.sqrt(1 + 1 / n))
    return Estimate(mean, mean - reach, mean + reach)


@remembered
def places_of(dataset: Dataset, split: str) -> dict[str, int]:
    """By instr_id, the number of the episode's place."""
    episodes = dataset.episodes(split)
    if dataset.setting == "rooms":
        buildings = [dataset.buildings[episode.route[0]] for episode in episodes]
        place = np.unique(buildings, return_inverse=True)[1]
    else:
        middles = [episode.route[len(episode.route) // 2] for episode in episodes]
        place = areas(dataset.graph.position[middles, :2], HALVINGS)
    return dict(zip((episode.id for episode in episodes), place.tolist(), strict=True))


def areas(points: Floats, halvings: int) -> Ints:
    """[n] an area for each of the points [n, 2]. Each halving cuts across the longer side."""
    area = np.zeros(len(points), np.int64)
    if halvings and len(points) > 1:
        along = points[:, np.ptp(points, axis=0).argmax()]
        beyond = along > np.median(along)
        area[~beyond] = 2 * areas(points[~beyond], halvings - 1)
        area[beyond] = 2 * areas(points[beyond], halvings - 1) + 1
    return area
