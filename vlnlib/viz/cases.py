"""Recorded episodes, drawn, and the step at which a failure was decided."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import groupby

import matplotlib.pyplot as plt
import numpy as np
from IPython.display import HTML, display
from matplotlib.figure import Figure

from vlnlib import sight
from vlnlib.analysis import cases
from vlnlib.analysis.provenance import describe
from vlnlib.analysis.statistics import estimate, pick, runs_of
from vlnlib.datasets import Dataset, Episode, load_dataset, street_directions
from vlnlib.datasets.catalogue import is_generated
from vlnlib.errors import MissingData
from vlnlib.outputs import plain
from vlnlib.study import Run, label
from vlnlib.training.checkpoint import WEIGHTS
from vlnlib.viz.export import label_figure, may_quote
from vlnlib.viz.maps import plot_paths
from vlnlib.viz.text import needs_data, say
from vlnlib.viz.theme import colours, labels
from vlnlib.viz.widgets.markup import paragraph
from vlnlib.viz.widgets.walks import (
    Walk,
    agent_of,
    draw_walks,
    follow,
    outcome,
    replay,
)

NO_WEIGHTS = "These are recorded paths. Attention and probabilities would need the agents' weights."


def plot_episode(runs: Sequence[Run], episode_id: str | int, show_text: bool = True) -> Figure:
    """Any recorded episode: a panel for the first seed of each experiment, with its outcome."""
    shown = cases.first_seeds(runs)
    split, episode = cases.find_episode(shown[0], episode_id)
    dataset = load_dataset(shown[0].config.dataset)
    paths = {}
    for run, name in zip(shown, labels(shown).values(), strict=True):
        row = cases.outcomes(run, cases.find_episode(run, episode_id)[0]).loc[episode.id]
        paths[f"{name}\n{row.outcome}"] = row.path
    if show_text and may_quote(dataset):
        print(episode.instruction)
    figure = plot_paths(dataset, episode, paths, list(colours(shown).values()))
    label_figure(shown, split, figure)
    return figure


def show_case(
    runs: Sequence[Run],
    split: str,
    kind: Mapping[str, str],
    show_text: bool = True,
    retold: Mapping[str, str] | None = None,
    toys: Sequence[Run] = (),
) -> None:
    """How common it is that these experiments have these outcomes, and the first such episode.

    The episode is explained as by `explain_episode`, with its instruction in `retold` if it has one
    there. Without the real data it is that of the `toys`, if they include all these experiments.
    """
    runs = [run for name in kind for run in runs_of(runs, name)]
    hits = cases.of_kind(runs, split, kind)
    both = "; ".join(f"{plain(label(name))}: **{outcome}**" for name, outcome in kind.items())
    say(f"In {estimate(hits)} percent of episodes, {both} *({plain(describe(runs, split))})*.")
    with needs_data():
        try:
            load_dataset(runs[0].config.dataset)
        except MissingData:
            if not all(pick(toys, name) for name in kind):
                raise
            runs = pick(toys, *kind)
            say("*The real data is not here, so toy agents in a generated world stand in below.*")
        shown = cases.first_seeds(runs)
        if chosen := cases.choose(shown, split, cases.of_kind(shown, split, kind)):
            explain_episode(shown, chosen, show_text, (retold or {}).get(chosen, ""))
        else:
            say("With the first seed there is no such episode to draw.")


def explain_episode(
    runs: Sequence[Run], episode_id: str | int, show_text: bool = True, instruction: str = ""
) -> None:
    """The step at which each failure was decided: what the agent saw, attended to and chose there.

    An agent that succeeds is shown at the same spot. Given an `instruction`, the agents follow
    that in place of the episode's own. Without weights, only the recorded paths can be shown.
    """
    shown, dataset = cases.first_seeds(runs), load_dataset(runs[0].config.dataset)
    split, episode = cases.find_episode(shown[0], episode_id)
    recorded = [cases.outcomes(run, split).loc[episode.id] for run in shown]
    agents = [agent_of(run) for run in shown] if all(map(_has_weights, shown)) else []
    navigators = [agent for agent in agents if not isinstance(agent, str)]
    notes = [f"No attention or probabilities: {x}." for x in agents if isinstance(x, str)]
    if len(navigators) == len(shown):
        episode = replace(episode, instruction=instruction or episode.instruction)
        walks = [follow(*pair, episode) for pair in zip(shown, navigators, strict=True)]
    else:
        instruction, notes = "", notes or [NO_WEIGHTS]
        walks = [replay(r, dataset, episode, x.path) for r, x in zip(shown, recorded, strict=True)]
    free = (show_text and may_quote(dataset)) or is_generated(dataset.name)
    if instruction:
        before = "; ".join(
            f"{label(r.experiment)}: {x.outcome}" for r, x in zip(shown, recorded, strict=True)
        )
        notes.insert(0, f"With the data set's instruction the outcomes were as follows. {before}.")
    lead = (
        f"Episode {episode.id} of {dataset.name}{', retold in our own words' * bool(instruction)}."
    )
    told = paragraph(episode.instruction if instruction or free else "", lead)
    steps, story = _decisive_steps(dataset, episode, walks)
    figure = plt.figure(figsize=(10, 5.6))
    label_figure(shown, split, figure)
    figure.set_layout_engine("none")  # `draw_walks` places its own panels
    quote = bool(instruction) or free, free
    above, below = draw_walks(figure, dataset, episode, walks, steps, whole=True, quote=quote)
    display(HTML(told + story + above))
    display(figure)
    plt.close(figure)
    display(HTML(below + paragraph(" ".join(notes))))


def _has_weights(run: Run) -> bool:
    return (run.folder / WEIGHTS).exists() and run.config.instructions == 1


def _decisive_steps(dataset: Dataset, episode: Episode, walks: list[Walk]) -> tuple[list[int], str]:
    """A step of each walk, and sentences in HTML on what went wrong there."""
    xy, steps, said = dataset.graph.position, {}, []
    for k, walk in enumerate(walks):
        if outcome(dataset, episode, walk.path) != "success":
            moves = cases.decisive_move(dataset, episode.route, walk.path)
            steps[k], mistake = _mistake(dataset, episode, walk, moves)
            when = f"after {_moves(moves)}" if moves else "at the start"
            said.append(f"{label(walk.run.experiment)}, {when}: {mistake}.")
    if not steps:
        return [len(walk.poses) - 1 for walk in walks], paragraph("No agent fails here.")
    spot = xy[walks[min(steps)].poses[steps[min(steps)]][0]]
    nearest = [np.linalg.norm(xy[[n for n, _ in w.poses]] - spot, axis=1).argmin() for w in walks]
    story = paragraph(" ".join(said), "The decisive step.")
    return [steps.get(k, int(t)) for k, t in enumerate(nearest)], story


def _mistake(dataset: Dataset, episode: Episode, walk: Walk, moves: int) -> tuple[int, str]:
    """Of the steps that a walk takes after so many moves, the wrong one, and what is wrong."""
    graph, route, path = dataset.graph, episode.route, walk.path
    stays = groupby(range(len(walk.poses)), key=lambda t: walk.poses[t][0])
    steps, node = [list(stay) for _, stay in stays][moves], path[moves]
    if outcome(dataset, episode, path[: moves + 1]) == "success":
        return steps[0], "stopping here would have succeeded, but it goes on"
    if moves == len(path) - 1:
        short = f"{_moves(len(route) - 1 - moves)} before the end of the route"
        return steps[-1], f"it {'runs out of steps' if walk.out_of_steps else 'stops'} {short}"
    exits = graph.neighbours[node].tolist()
    if not {route[moves + 1], path[moves + 1]} <= set(exits):  # another system's path may jump
        return steps[0], "it leaves the route"
    right, taken = exits.index(route[moves + 1]), exits.index(path[moves + 1])
    # On streets, turning takes steps. If it ever faced the right way, its mistake was to turn on.
    t = max((t for t in steps if walk.poses[t][1] == graph.headings[node, right]), default=steps[0])
    if dataset.setting == "rooms":
        t = steps[-1]  # Seq2seq turns on the spot before it moves
        names = sight.action_names(dataset, *walk.poses[t])
    else:
        ways, came = street_directions(graph, node), path[moves - 1] if moves else None
        straight = ways[exits.index(came)] + 180 if came in exits else episode.heading
        sides = [sight.whereabouts(way - straight) for way in ways]
        if sides[right] == sides[taken]:
            return t, f"more than one street lies {sides[right]}, and it takes the wrong one"
        names = [f"the street {side}" for side in sides]
    return t, f"the route takes {names[right]}, but it takes {names[taken]}"


def _moves(count: int) -> str:
    return f"{count} move{'s' * (count != 1)}"
