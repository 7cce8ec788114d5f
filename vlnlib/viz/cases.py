"""Recorded episodes, drawn."""

from collections.abc import Mapping, Sequence

from vlnlib.analysis import cases
from vlnlib.analysis.provenance import describe
from vlnlib.analysis.statistics import estimate, runs_of
from vlnlib.datasets import load_dataset
from vlnlib.study import Run, label
from vlnlib.viz.maps import plot_paths
from vlnlib.viz.text import needs_data, say
from vlnlib.viz.theme import colours, labels


def plot_episode(runs: Sequence[Run], episode_id: str | int, show_text: bool = True) -> None:
    """Any recorded episode: a panel for the first seed of each experiment, with its outcome."""
    shown = cases.first_seeds(runs)
    _, episode = cases.find_episode(shown[0], episode_id)
    paths = {}
    for run, name in zip(shown, labels(shown).values(), strict=True):
        row = cases.outcomes(run, cases.find_episode(run, episode_id)[0]).loc[episode.id]
        paths[f"{name}\n{row.outcome}"] = row.path
    if show_text:
        print(episode.instruction)
    plot_paths(load_dataset(shown[0].config.dataset), episode, paths, list(colours(shown).values()))


def show_case(
    runs: Sequence[Run], split: str, kind: Mapping[str, str], show_text: bool = True
) -> None:
    """How common it is that these experiments have these outcomes, and the first such episode."""
    runs = [run for name in kind for run in runs_of(runs, name)]
    hits = cases.of_kind(runs, split, kind)
    both = "; ".join(f"{label(name)}: **{outcome}**" for name, outcome in kind.items())
    say(f"{both}. That is {estimate(hits)} percent of episodes *({describe(runs, split)})*.")
    if chosen := cases.choose(runs, split, hits):
        with needs_data():
            plot_episode(runs, chosen, show_text)
    else:
        say("With the first seed there is no such episode to draw.")
