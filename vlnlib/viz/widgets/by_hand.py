"""Walking by hand: as the agent, who sees no map, or on the map, to try the scores."""

from collections.abc import Sequence
from functools import partial

import ipywidgets as ui
from matplotlib.figure import Figure

from vlnlib import sight
from vlnlib.analysis import cases
from vlnlib.datasets import Dataset, Episode, load_dataset
from vlnlib.envs import RoomEnv, StreetEnv
from vlnlib.envs.streets import ACTIONS
from vlnlib.metrics import ROOM_THRESHOLD, score
from vlnlib.study import Run
from vlnlib.viz import maps
from vlnlib.viz.export import label_figure, may_quote
from vlnlib.viz.first_person import draw_view, has_view
from vlnlib.viz.theme import PALETTE, colours, labels
from vlnlib.viz.widgets import agents_view
from vlnlib.viz.widgets.panel import Pad, Panel, Texts, button, paragraph, table, with_unit
from vlnlib.viz.widgets.person import Pedestrian, Person
from vlnlib.viz.widgets.walks import outcome, verdict

COMPASS = ("north", "north-east", "east", "south-east", "south", "south-west", "west", "north-west")
SUCCESS = {
    "streets": "A walk succeeds if it ends at the goal, or one hop from it.",
    "rooms": f"A walk succeeds if it ends less than {ROOM_THRESHOLD:.0f} m from the goal, on foot.",
}


class BeTheAgent(Panel):
    """Follow an instruction with the agents' actions, and be scored beside their first seeds."""

    def __init__(self, runs: Sequence[Run]) -> None:
        shown, config, split = cases.first_seeds(runs), runs[0].config, runs[0].reported
        self.dataset, name = load_dataset(config.dataset), labels(shown)
        self.episodes, graph = cases.episodes_of(shown, split), self.dataset.graph
        self.rivals = {name[run.experiment]: run.episodes(split).path for run in shown}
        self.shown = shown
        self.colours = ["black", *colours(shown).values()]
        self.eyes = max(shown, key=lambda run: run.trained and not run.config.blind)
        self.note = paragraph(agents_view.more_than_agents_see(self.dataset, shown))
        self.streets = config.setting == "streets"
        self.env = StreetEnv(graph, self.episodes) if self.streets else RoomEnv(graph)
        self.env.max_steps = config.max_steps or self.env.max_steps
        self.begin = partial(Pedestrian if self.streets else Person, self.env)
        self.person = self.begin(self.episodes[0])
        self.number = ui.BoundedIntText(1, min=1, max=len(self.episodes), description="episode")
        self.number.observe(self.restart, "value")
        self.stop = button("stop", partial(self.act, self.env.stop))
        self.moves = [button(text, partial(self.act, k)) for k, text in enumerate(ACTIONS[:-1])]
        self.pad, (forward, left, right) = Pad(sight.SIDES, self.act), self.moves
        super().__init__(
            [self.number, button("start again", self.restart), self.stop],
            [left, forward, right] if self.streets else self.pad.row,
        )

    def restart(self, _: object = None) -> None:
        self.person = self.begin(self.episodes[self.number.value - 1])
        self.refresh()

    def act(self, action: int) -> None:
        self.person.act(action)
        self.refresh()

    def draw(self, figure: Figure) -> Texts:
        episode, person = self.episodes[self.number.value - 1], self.person
        here = person.node, person.heading
        for k, one in ((self.env.stop, self.stop), *enumerate(self.moves)):
            one.disabled = not person.can(k)
        if not self.streets:
            self.pad.offer([] if person.ended else sight.exit_sides(self.env.graph, *here), True)
        label_figure(self.shown, figure=figure)
        free = may_quote(self.dataset)
        instruction = paragraph(episode.instruction if free else "(left out)", "Instruction:")
        if person.ended:
            return Texts(instruction + self._result(figure, episode))
        if has_view(self.dataset):
            figure.set_figheight(2.6)
            ax = figure.add_axes((0.01, 0.1, 0.98, 0.9))
            draw_view(ax, self.dataset, *here, back=person.way_back)
        step = f"Step {person.steps + 1} of at most {self.env.max_steps}."
        seen = agents_view.describe_view(self.dataset, self.eyes, *here, free)
        return Texts(instruction + paragraph(person.news(), step), self.note + seen)

    def _result(self, figure: Figure, episode: Episode) -> str:
        paths = {"you": self.person.path}
        paths |= {name: found[episode.id] for name, found in self.rivals.items()}
        _maps(figure, self.dataset, episode, paths, self.colours)
        scores = score(self.dataset, [episode] * len(paths), list(paths.values()))
        results = [verdict(outcome(self.dataset, episode, path)) for path in paths.values()]
        results[0] = verdict(outcome(self.dataset, episode, paths["you"]), not self.person.stopped)
        rows = (
            [name, result, *(f"{x:z.1f}" for x in row)]
            for name, result, row in zip(paths, results, scores.to_numpy(), strict=True)
        )
        said = paragraph(SUCCESS[self.dataset.setting], f"{results[0].capitalize()}.")
        return said + table(["", "result", *map(with_unit, scores.columns)], rows)


class MetricPlayground(Panel):
    """Change a path a step at a time, and see each score and its last change."""

    size = (9.2, 3.9)

    def __init__(self, dataset: Dataset, episode: Episode, path: Sequence[int] = ()) -> None:
        self.dataset, self.episode, self.path = dataset, episode, list(path or episode.route)
        self.before, self.pad = self.path, Pad(COMPASS, self.extend)
        edits = [
            button("take back a step", lambda: self.change(self.path[:-1] or self.path)),
            button("only the start", lambda: self.change(episode.route[:1])),
            button("the route", lambda: self.change(episode.route)),
        ]
        super().__init__(edits, self.pad.row)

    def extend(self, slot: int) -> None:
        self.change([*self.path, int(self.dataset.graph.neighbours[self.path[-1], slot])])

    def change(self, path: Sequence[int]) -> None:
        self.before, self.path = self.path, list(path)
        self.refresh()

    def draw(self, figure: Figure) -> Texts:
        ways = sight.ways(self.dataset.graph, self.path[-1])
        self.pad.offer([sight.direction(way) for way in ways])
        _maps(figure, self.dataset, self.episode, {"your path": self.path}, PALETTE)
        scores = score(self.dataset, [self.episode] * 2, [self.before, self.path])
        before, now = scores.to_numpy()
        rows = [
            ["score", *(f"{x:z.1f}" for x in now)],
            ["last change", *(f"{x:+z.1f}" for x in now - before)],
        ]
        result = (
            "Success."
            if outcome(self.dataset, self.episode, self.path) == "success"
            else "Failure."
        )
        said = paragraph(SUCCESS[self.dataset.setting], result)
        return Texts(said + table(["", *map(with_unit, scores.columns)], rows))


def _maps(
    figure: Figure,
    dataset: Dataset,
    episode: Episode,
    paths: dict[str, list[int]],
    colours: Sequence[str],
) -> None:
    edges = dict(left=0.01, right=0.99, top=0.89, bottom=0.15, wspace=0.05)
    axes = list(figure.subplots(1, len(paths), squeeze=False, gridspec_kw=edges)[0])
    maps.draw_paths(axes, dataset, episode, paths, colours)
    for ax in axes:
        maps.draw_scale(ax)
    maps.draw_legend(axes[0])
