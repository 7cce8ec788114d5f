"""How much of a split's language an agent has met in training, and whether that matters."""

from collections.abc import Iterable, Sequence

import pandas as pd

from vlnlib.analysis.facts import remembered
from vlnlib.analysis.statistics import Comparison, by_seed, estimate, fit_to_say, judge, runs_of
from vlnlib.datasets import Dataset, Episode
from vlnlib.records import Run


def ngrams(episodes: Iterable[Episode], n: int) -> set[tuple[str, ...]]:
    """The distinct runs of n words, in lower case and split on white space."""
    texts = (episode.instruction.lower().split() for episode in episodes)
    return {tuple(words[i : i + n]) for words in texts for i in range(len(words) - n + 1)}


@remembered
def overlap(dataset: Dataset, split: str, n: int) -> float:
    """The percentage of a split's distinct n-grams that also occur in train."""
    found = ngrams(dataset.episodes(split), n)
    return 100 * len(found & ngrams(dataset.episodes("train"), n)) / len(found)


@remembered
def share_new(dataset: Dataset, split: str, n: int) -> dict[str, float]:
    """By instr_id, the percentage of an instruction's distinct n-grams that train lacks."""
    known = ngrams(dataset.episodes("train"), n)
    own = {episode.id: ngrams([episode], n) for episode in dataset.episodes(split)}
    return {key: 100 * len(x - known) / max(len(x), 1) for key, x in own.items()}


def novelty(dataset: Dataset | str, split: str, n: int) -> pd.Series:
    return pd.Series(share_new(dataset, split, n))


def by_novelty(
    runs: Sequence[Run], experiment: str, split: str, n: int, groups: int
) -> list[tuple[float, pd.DataFrame]]:
    """Equal groups of episodes, most familiar first: their novelty, and [episodes, seeds] SR."""
    seeds = runs_of(runs, experiment)
    success = by_seed(seeds, split, lambda run: run.scores(split).SR)
    new = novelty(seeds[0].config.dataset, split, n)[seeds[0].scores(split).index]
    group = pd.qcut(new.rank(method="first"), groups, labels=False).to_numpy()
    return [(new[group == k].mean(), success[group == k]) for k in range(groups)]


def gains_more_when_new(
    runs: Sequence[Run], first: str, second: str, split: str, n: int
) -> Comparison:
    """`first`'s lead in SR on the newer half of the instructions, minus its lead on the others."""

    def contrast(experiment: str) -> pd.DataFrame:
        (_, familiar), (_, new) = by_novelty(runs, experiment, split, n, groups=2)
        return pd.concat([new / len(new), -familiar / len(familiar)]) * (len(new) + len(familiar))

    judged = judge(estimate(contrast(first), -contrast(second)))
    return fit_to_say(judged, runs_of(runs, first) + runs_of(runs, second), split)
