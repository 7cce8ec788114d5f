"""One agent's walk, shown a step at a time."""

from collections.abc import Sequence
from html import escape
from itertools import groupby, pairwise, zip_longest
from typing import NamedTuple

import torch
from matplotlib.figure import Figure

from vlnlib.datasets import Dataset, Episode
from vlnlib.envs.streets import ACTIONS
from vlnlib.training.navigator import Navigator, Trace
from vlnlib.viz.first_person import draw_view, has_view
from vlnlib.viz.maps import draw_heading, draw_paths
from vlnlib.viz.widgets import sight
from vlnlib.viz.widgets.panel import EDGES, paragraph, side_by_side, table


class Walk(NamedTuple):
    poses: list[tuple[int, float]]  # the node and heading before each step, and at the end
    trace: Trace | None  # only an agent with weights can say what it thought

    @property
    def path(self) -> list[int]:
        return [node for node, _ in groupby(node for node, _ in self.poses)]


def follow(navigator: Navigator, episode: Episode) -> Walk:
    env, trace = navigator.env, navigator.trace(episode)
    states = [env.reset([episode])[0]]
    for action in trace.actions:
        if action != env.stop:
            states.append(env.step(states[-1], torch.tensor([action])))
    return Walk([(int(env.node[s.pose]), float(env.heading[s.pose])) for s in states], trace)


def replay(dataset: Dataset, episode: Episode, path: Sequence[int]) -> Walk:
    """A recorded path, facing the way that it came."""
    graph = dataset.graph
    headings = [graph.headings[a, (graph.neighbours[a] == b).argmax()] for a, b in pairwise(path)]
    return Walk(list(zip(path, [episode.heading, *headings], strict=True)), None)


def draw_walks(
    figure: Figure,
    dataset: Dataset,
    episode: Episode,
    walks: dict[str, Walk],
    step: int,
    colours: Sequence[str],
) -> str:
    """Each walk as it stands before `step`, on a map and from within, and a column of text for it.

    One that has ended stays at its end.
    """
    count, columns = len(walks), []
    if has_view(dataset):
        figure.set_size_inches(11.5, 2.9 * count)
        edges = EDGES | dict(top=1 - 0.16 / count, bottom=0.09 / count, hspace=0.33)
        maps, views = figure.subplots(
            count, 2, squeeze=False, width_ratios=(1, 3.4), gridspec_kw=edges
        ).T
    else:
        maps, views = figure.subplots(1, count, squeeze=False, gridspec_kw=EDGES)[0], []
    so_far = {name: [node for node, _ in walk.poses[: step + 1]] for name, walk in walks.items()}
    ahead = [node for walk in walks.values() for node in walk.path]
    draw_paths(maps, dataset, episode, so_far, colours, ahead)
    for ax, view, (name, walk) in zip_longest(maps, views, walks.items()):
        t = min(step, len(walk.poses) - 1)
        ax.set_axis_off()
        draw_heading(ax, dataset, *walk.poses[t])
        if view:
            draw_view(view, dataset, *walk.poses[t])
            view.set_title(name, loc="left")  # there is more room for it here
            ax.set_title("")
        steps = len(walk.trace.actions if walk.trace else walk.poses)
        state = f"step {t + 1} of {steps}" if t < steps else "out of steps"
        seen = table(["in view", ""], sight.in_view(dataset, *walk.poses[t]))
        columns.append(
            paragraph(f"{name}; {state}" if view else state) + _thoughts(dataset, walk, t) + seen
        )
    return side_by_side(columns)


def _thoughts(dataset: Dataset, walk: Walk, t: int) -> str:
    """The attention over the words, and each action's probability."""
    if not (trace := walk.trace) or t == len(trace.actions):
        return ""
    p = trace.probabilities[t].tolist()
    moves = ACTIONS[:-1] if dataset.setting == "streets" else sight.exits(dataset, *walk.poses[t])
    rows = [
        (name, f"{p[k]:.2f}", "█" * round(10 * p[k]) + " taken" * (k == trace.actions[t]))
        for k, name in [*enumerate(moves), (len(p) - 1, "STOP")]
    ]
    return _attention(trace, t) + table(["action", "probability", ""], rows)


def _attention(trace: Trace, t: int) -> str:
    if not trace.attention.shape[1]:
        return paragraph("This agent has no attention.")
    weights, spans = (trace.attention[t] / trace.attention[t].max()).tolist(), []
    for word, weight in zip(trace.words, weights, strict=True):
        tag = "b" if weight > 0.5 else "span"  # bold survives where styles are dropped
        spans.append(
            f"<{tag} style='background:rgba(222,143,5,{0.7 * weight:.2f})'>{escape(word)}</{tag}>"
        )
    return paragraph("attention: ").replace("</p>", " ".join(spans) + "</p>")
