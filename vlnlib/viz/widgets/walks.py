"""Agents' walks, and one step of each: where it stands, what it sees, and what it decides."""

from collections.abc import Collection, Sequence
from html import escape
from itertools import groupby, pairwise
from textwrap import fill
from typing import NamedTuple

import numpy as np
import torch
from matplotlib import rc_context
from matplotlib.figure import Figure

from vlnlib import sight
from vlnlib.analysis import cases
from vlnlib.datasets import Dataset, Episode, load_dataset
from vlnlib.envs.rooms import HEADINGS, RoomEnv
from vlnlib.errors import VLNError
from vlnlib.extras.rivals.seq2seq import TurningRooms, turning
from vlnlib.metrics import ROOM_THRESHOLD, score
from vlnlib.study import Run, load_navigator
from vlnlib.training.declarations import AGENTS
from vlnlib.training.navigator import Navigator, Trace
from vlnlib.training.readers import Vocabulary
from vlnlib.viz import maps
from vlnlib.viz.first_person import draw_view, has_view
from vlnlib.viz.theme import colours, labels
from vlnlib.viz.widgets import agents_view
from vlnlib.viz.widgets.markup import Texts, paragraph, side_by_side

TITLE, LEGEND, TICKS = 0.42, 0.5, 0.27  # inches: over the maps, under them, and under the views
TURNING_MOVES = ("turn left", "turn right", "forward")  # those of `TurningRooms`, in order
SUCCESS = {
    "streets": "A walk succeeds if it ends at the goal, or one hop from it.",
    "rooms": f"A walk succeeds if it ends less than {ROOM_THRESHOLD:.0f} m from the goal, on foot.",
}


class Walk(NamedTuple):
    run: Run
    poses: list[tuple[int, float]]  # the node and heading before each step, and at the end
    out_of_steps: bool
    trace: Trace | None = None  # only an agent with weights has attention and probabilities
    cut: bool = False  # whether the instruction fills all the tokens that the agent reads
    moves: Sequence[str] = ()  # what its moves are called, if they are not the task's usual ones
    unknown: Collection[str] = ()  # the instruction's words that are not in its vocabulary
    thoughts: Sequence[str] = ()  # what it wrote at each node of its path

    @property
    def path(self) -> list[int]:
        return [node for node, _ in groupby(node for node, _ in self.poses)]


def agent_of(run: Run) -> Navigator | str:
    """The run's agent, or why it can't be had."""
    try:
        return load_navigator(run)
    except VLNError as error:
        return str(error)


def follow(run: Run, navigator: Navigator, episode: Episode) -> Walk:
    if navigator.search:  # it walks its whole search, and no step of that is one decision
        dataset = load_dataset(run.config.dataset)
        return replay(run, dataset, episode, navigator.paths([episode])[0])
    env, trace = navigator.env, navigator.trace(episode)
    states = [env.reset([episode])[0]]
    for action in trace.actions:
        if action != env.stop:
            states.append(env.step(states[-1], torch.tensor([action])))
    poses = [(int(env.node[s.pose]), float(env.heading[s.pose])) for s in states]
    cut = navigator.reader.tokens(episode.instruction + " more") == trace.words
    moves = TURNING_MOVES if isinstance(env, TurningRooms) else ()
    reader = navigator.reader
    unknown = set(trace.words) - set(reader.ids) if isinstance(reader, Vocabulary) else set()
    return Walk(run, poses, trace.actions[-1] != env.stop, trace, cut, moves, unknown)


def replay(run: Run, dataset: Dataset, episode: Episode, path: Sequence[int]) -> Walk:
    """A recorded path, facing as an agent does on arrival. A street's turns are not recorded."""
    graph = dataset.graph
    came = [graph.headings[a, (graph.neighbours[a] == b).argmax()] for a, b in pairwise(path)]
    poses = list(zip(path, [episode.heading, *came], strict=True))
    if dataset.setting == "streets":
        poses[1:] = [(n, graph.headings[n, sight.nearest_exit(graph, n, h)]) for n, h in poses[1:]]
        return Walk(run, poses, False)
    poses = [(n, round(h * HEADINGS / 360) % HEADINGS * 360 / HEADINGS) for n, h in poses]
    spent = len(came) == (run.config.max_steps or RoomEnv.max_steps)
    return Walk(run, poses, run.trained and spent and _moves_are_steps(run))


def _moves_are_steps(run: Run) -> bool:
    """Not so for an agent that walks a whole search, or that turns on the spot, as any may that
    has a user's own environment."""
    agents, name = AGENTS["rooms"], run.config.agent
    if name not in agents:
        return True
    env = agents[name].env
    may_turn = env and (env.function is turning or not agents.is_built_in(name))
    return not (may_turn or agents[name].search)


def outcome(dataset: Dataset, episode: Episode, path: Sequence[int]) -> str:
    scores = score(dataset, [episode], [path]).iloc[0]
    return cases.outcome_of(dataset.setting, episode.route, path, scores)


def verdict(outcome: str, out_of_steps: bool = False) -> str:
    """Success or failure, in words. A walk that runs out of steps is scored where it stands."""
    if outcome == "success":
        return "success" + ", though out of steps" * out_of_steps
    if out_of_steps:
        return f"failure ({f'{outcome}, then ' * ('stopped' not in outcome)}out of steps)"
    return f"failure ({outcome})"


@rc_context({"text.parse_math": False})  # a $ in a label is a dollar
def draw_walks(
    figure: Figure,
    dataset: Dataset,
    episode: Episode,
    walks: Sequence[Walk],
    steps: Sequence[int],
    whole: bool = False,
    quote: tuple[bool, bool] = (True, True),
) -> Texts:
    """A column for each walk as it stands before its step. One that has ended stays at its end.

    The maps show the `whole` paths, or else the paths so far. `quote` says whether the words of
    the instruction, and those of the captions, may be printed.
    """
    runs = [walk.run for walk in walks]
    steps = [min(t, len(walk.poses) - 1) for walk, t in zip(walks, steps, strict=True)]
    poses = [walk.poses[t] for walk, t in zip(walks, steps, strict=True)]
    (width, height), count = figure.get_size_inches(), len(walks)
    under = 0.33 * height * has_view(dataset)  # inches for the views
    figure.set_size_inches(width, height := 0.67 * height + under)
    edges = dict(left=0.01, right=0.99, wspace=0.05)
    per_walk = 1 + maps.is_large(dataset)
    above = edges | dict(top=1 - TITLE / height, bottom=(under + LEGEND) / height)
    axes = figure.subplots(1, count * per_walk, squeeze=False, gridspec_kw=above).reshape(count, -1)
    walked, thoughts = [node for walk in walks for node in walk.path], []
    if dataset.setting == "rooms":  # the maps number the exits, and so must hold them
        walked += [way for node, _ in poses for way in dataset.graph.edges[[node]].indices]
    for k, (name, colour) in enumerate(
        zip(labels(runs).values(), colours(runs).values(), strict=True)
    ):
        walk, t = walks[k], steps[k]
        path = walk.path if whole else [node for node, _ in walk.poses[: t + 1]]
        maps.draw_paths([axes[k, 0]], dataset, episode, {"": path}, [colour], walked)
        if per_walk == 2:
            maps.draw_close_up(axes[k, 1], dataset, episode, path, colour, poses[k][0])
            axes[k, 0].set_anchor("E")
            axes[k, 1].set_anchor("W")
        for ax in axes[k]:
            maps.draw_pose(ax, dataset, *poses[k])
            maps.draw_scale(ax)
        title = f"{fill(name, 120 // count, max_lines=1)}\n{ending(dataset, episode, walk)}"
        figure.text((k + 0.5) / count, 1 - 0.04 / height, title, ha="center", va="top", size=10)
        decides = paragraph(progress(walk, t), f"{name}:") + probabilities(dataset, walk, t)
        thoughts.append(decides + reading(walk, t, quote[0]))
    maps.draw_legend(axes[0, 0], under / height)
    if under:
        shown = poses[:1] if len(set(poses)) == 1 else poses
        below = edges | dict(top=under / height, bottom=TICKS / height)
        views = figure.subplots(1, len(shown), squeeze=False, gridspec_kw=below)[0]
        for ax, pose in zip(views, shown, strict=True):
            draw_view(ax, dataset, *pose)
    seen = [
        agents_view.describe_view(dataset, r, *p, quote[1])
        for r, p in zip(runs, poses, strict=True)
    ]
    if len(set(seen)) == 1:
        seen = seen[:1]
    else:
        named = zip(labels(runs).values(), seen, strict=True)
        seen = [paragraph("", f"{name}:") + view for name, view in named]
    note = paragraph(agents_view.more_than_agents_see(dataset, runs))
    return Texts(side_by_side(thoughts), note + side_by_side(seen))


def ending(dataset: Dataset, episode: Episode, walk: Walk) -> str:
    if len(episode.route) == 1:  # there is no goal
        return "out of steps" if walk.out_of_steps else f"stops at step {len(walk.poses)}"
    return verdict(outcome(dataset, episode, walk.path), walk.out_of_steps)


def progress(walk: Walk, t: int) -> str:
    """A step is a decision, which may be a turn or STOP. A recorded path has only the moves."""
    if not walk.trace:
        return f"after {t} of {len(walk.poses) - 1} moves"
    steps = len(walk.trace.actions)
    text = f"step {t + 1} of {steps}" if t < steps else f"out of steps after {steps}"
    (before, faced), (node, heading) = walk.poses[max(t - 1, 0)], walk.poses[t]
    if walk.run.config.setting == "streets" and node != before and sight.direction(heading - faced):
        return f"{text}; it was turned {sight.angle(heading - faced)} on arrival"
    return text


def probabilities(dataset: Dataset, walk: Walk, t: int) -> str:
    """Each action's probability, on a bar of that length."""
    trace = walk.trace
    if not trace or t == len(trace.actions):
        return ""
    p, bars = trace.probabilities[t].tolist(), []
    moves = walk.moves or sight.action_names(dataset, *walk.poses[t])
    for k, name in [(len(p) - 1, "STOP"), *enumerate(moves)]:
        text = f"{name} {p[k]:.2f}"
        text = f"<b>{text} (chosen)</b>" if k == trace.actions[t] else text
        bar = f"background:linear-gradient(90deg,#56b4e988 {p[k]:.0%},#8882 {p[k]:.0%})"
        bars.append(f"<span style='white-space:nowrap;padding:1px 4px;{bar}'>{text}</span>")
    return paragraph("probability: ", html=" ".join(bars))


def reading(walk: Walk, t: int, quote: bool) -> str:
    """What the agent made of the instruction: its attention, what it could not read, its thought.

    A thought may repeat the instruction, so it too is left out unless one may `quote`.
    """
    said, trace = "", walk.trace
    if trace and t < len(trace.actions):
        said += _attention(trace, t, walk.unknown, quote)
    if trace and walk.unknown:
        words = [word for word in trace.words if word in walk.unknown]
        count = f"The agent has not learned {len(words)} of these {len(trace.words)} tokens"
        listed = quote and not trace.attention.numel()  # or else they are struck out above
        said += paragraph(f"{count}: {' '.join(words)}" if listed else f"{count}.")
    if trace and walk.cut:
        cut = (
            f"This agent reads no more than {len(trace.words)} tokens (words, or pieces of words). "
            "The instruction fills them all, and anything after them is left out."
        )
        said += paragraph(cut, "Warning.")
    moves = len([node for node, _ in groupby(node for node, _ in walk.poses[: t + 1])]) - 1
    if quote and moves < len(walk.thoughts) and walk.thoughts[moves]:
        thought = f"<span style='white-space:pre-wrap'>{escape(walk.thoughts[moves])}</span>"
        said += paragraph("", "It thinks:", thought)
    return said


def _attention(trace: Trace, t: int, unknown: Collection[str], quote: bool) -> str:
    """The words, shaded by their weights. The `unknown` ones are struck out."""
    if not trace.attention.shape[1]:
        return paragraph("This agent has no attention.")
    weights, spans = (trace.attention[t] / trace.attention[t].max()).tolist(), []
    if not quote:
        return paragraph(f"attention: most on token {np.argmax(weights) + 1} of {len(weights)}")
    for word, weight in zip(trace.words, weights, strict=True):
        tag = "b" if weight > 0.5 else "span"  # bold survives where styles are dropped
        text = f"<s>{escape(word)}</s>" if word in unknown else escape(word)
        spans.append(f"<{tag} style='background:rgba(222,143,5,{0.7 * weight:.2f})'>{text}</{tag}>")
    return paragraph("attention: ", html=" ".join(spans))
