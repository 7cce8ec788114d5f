"""Walking by hand: as the agent, who sees no map, or on the map, to try the scores."""

from collections.abc import Sequence
from functools import partial

import ipywidgets as ui
import torch
from matplotlib.figure import Figure

from vlnlib.analysis import cases
from vlnlib.datasets import Dataset, Episode, load_dataset
from vlnlib.envs import RoomEnv, StreetEnv
from vlnlib.envs.baselines import visited
from vlnlib.envs.streets import ACTIONS
from vlnlib.metrics import METRICS, score
from vlnlib.study import Run
from vlnlib.viz.first_person import draw_view, has_view
from vlnlib.viz.maps import draw_paths
from vlnlib.viz.theme import PALETTE, colours, labels
from vlnlib.viz.widgets import sight
from vlnlib.viz.widgets.panel import EDGES, Panel, button, paragraph, relabel, table

COMPASS = ("north", "north-east", "east", "south-east", "south", "south-west", "west", "north-west")


class BeTheAgent(Panel):
    """Follow an instruction under the agents' rules, and be scored beside their first seeds."""

    def __init__(self, runs: Sequence[Run]) -> None:
        shown, config, split = cases.first_seeds(runs), runs[0].config, runs[0].reported
        self.dataset, name = load_dataset(config.dataset), labels(shown)
        self.episodes, graph = cases.episodes_of(shown, split), self.dataset.graph
        self.rivals = {name[run.experiment]: run.episodes(split).path for run in shown}
        self.colours = ["black", *colours(shown).values()]
        self.note = paragraph(sight.more_than_agents_see(self.dataset, shown))
        self.streets = config.setting == "streets"
        self.env = StreetEnv(graph, self.episodes) if self.streets else RoomEnv(graph)
        self.env.max_steps = config.max_steps or self.env.max_steps
        self.number = ui.BoundedIntText(1, min=1, max=len(self.episodes), description="episode")
        self.moves = [button("", partial(self.act, k)) for k in range(self.env.stop)]
        self.stop = button("stop", partial(self.act, self.env.stop))
        self.states = [self.env.reset(self.episodes[:1])[0]]
        self.number.observe(self.restart, "value")
        super().__init__(
            [self.number, button("start again", self.restart)], [*self.moves, self.stop]
        )

    def restart(self, _: object = None) -> None:
        self.states = [self.env.reset([self.episodes[self.number.value - 1]])[0]]
        self.refresh()

    @property
    def ended(self) -> bool:
        steps = len(self.states) - 1
        return steps == self.env.max_steps or (
            steps > 0 and int(self.states[-1].action) == self.env.stop
        )

    def act(self, action: int) -> None:
        offered = action == self.env.stop or self.moves[action].description  # after a fast click
        if offered and not self.ended:
            self.states.append(self.env.step(self.states[-1], torch.tensor([action])))
            self.refresh()

    def draw(self, figure: Figure) -> str:
        episode, pose = self.episodes[self.number.value - 1], self.states[-1].pose
        here = self.dataset, int(self.env.node[pose]), float(self.env.heading[pose])
        relabel(self.moves, ACTIONS[:-1] if self.streets else sight.exits(*here))
        for one in (*self.moves, self.stop):
            one.disabled = self.ended
        text = paragraph(episode.instruction)
        if not self.ended:
            figure.set_size_inches(11, 3.2 if has_view(self.dataset) else 0.1)
            draw_view(figure.add_axes((0, 0.08, 1, 0.92)), *here)
            steps = paragraph(f"Step {len(self.states)} of at most {self.env.max_steps}.")
            return text + steps + table(["in view", ""], sight.in_view(*here)) + self.note
        (mine,) = visited(self.env, torch.stack([state.pose for state in self.states], 1))
        paths = {"you": mine} | {name: found[episode.id] for name, found in self.rivals.items()}
        return text + _scored(figure, self.dataset, episode, paths, self.colours)


class MetricPlayground(Panel):
    """Change a path a step at a time, and see each score and its last change."""

    size = (5.0, 3.6)

    def __init__(self, dataset: Dataset, episode: Episode, path: Sequence[int] = ()) -> None:
        self.dataset, self.episode, self.path = dataset, episode, list(path or episode.route)
        self.before = self.path
        self.moves = [
            button("", partial(self.extend, k)) for k in range(dataset.graph.degree.max())
        ]
        edits = [
            button("take back a step", lambda: self.change(self.path[:-1] or self.path)),
            button("only the start", lambda: self.change(episode.route[:1])),
            button("the route", lambda: self.change(episode.route)),
        ]
        super().__init__(edits, self.moves)

    def extend(self, slot: int) -> None:
        if slot < self.dataset.graph.degree[self.path[-1]]:  # a fast click may find an old button
            self.change([*self.path, int(self.dataset.graph.neighbours[self.path[-1], slot])])

    def change(self, path: Sequence[int]) -> None:
        self.before, self.path = self.path, list(path)
        self.refresh()

    def draw(self, figure: Figure) -> str:
        graph, end = self.dataset.graph, self.path[-1]
        ways = graph.headings[end, : graph.degree[end]]
        relabel(self.moves, [f"go {COMPASS[round(way / 45) % 8]}" for way in ways])
        _maps(figure, self.dataset, self.episode, {"your path": self.path}, PALETTE)
        scores = score(self.dataset, [self.episode] * 2, [self.before, self.path])
        before, now = scores.to_numpy()
        rows = [
            ["score", *(f"{x:.1f}" for x in now)],
            ["last change", *(f"{x:+.1f}" for x in now - before)],
        ]
        return table(["", *scores.columns], rows)


def _maps(
    figure: Figure,
    dataset: Dataset,
    episode: Episode,
    paths: dict[str, list[int]],
    colours: Sequence[str],
) -> None:
    axes = list(figure.subplots(1, len(paths), squeeze=False, gridspec_kw=EDGES)[0])
    draw_paths(axes, dataset, episode, paths, colours)
    for ax in axes:
        ax.set_axis_off()


def _scored(
    figure: Figure,
    dataset: Dataset,
    episode: Episode,
    paths: dict[str, list[int]],
    colours: Sequence[str],
) -> str:
    _maps(figure, dataset, episode, paths, colours)
    scores = score(dataset, [episode] * len(paths), list(paths.values())).to_numpy()
    rows = ([name, *(f"{x:.1f}" for x in row)] for name, row in zip(paths, scores, strict=True))
    return table(["", *METRICS[dataset.setting]], rows)
