"""Watching agents: in recorded episodes, and with an instruction of your own."""

from collections.abc import Sequence
from dataclasses import replace

import ipywidgets as ui
from matplotlib.figure import Figure

from vlnlib.analysis import cases
from vlnlib.datasets import load_dataset
from vlnlib.errors import VLNError
from vlnlib.study import Run, label, load_navigator
from vlnlib.study.weights import SHOWCASE, with_weights
from vlnlib.training.navigator import Navigator
from vlnlib.viz.theme import colours, labels
from vlnlib.viz.widgets.panel import Panel, button, paragraph
from vlnlib.viz.widgets.sight import more_than_agents_see
from vlnlib.viz.widgets.walks import Walk, draw_walks, follow, replay

ANY, MAX_CHARACTERS = "anything", 1000
WIDE = {"description_width": "initial"}


def _agent(run: Run) -> Navigator | str:
    """The run's agent, or why it can't be had."""
    try:
        return load_navigator(run)
    except VLNError as error:
        return str(error)


def _stepper() -> tuple[ui.IntSlider, list[ui.Widget]]:
    step = ui.IntSlider(1, 1, 1, description="step", continuous_update=False)

    def move(by: int) -> None:
        step.value += by

    return step, [
        step,
        button("previous step", lambda: move(-1)),
        button("next step", lambda: move(1)),
    ]


class EpisodePlayer(Panel):
    """Step through the reported split with two experiments' first seeds, side by side."""

    def __init__(self, runs: Sequence[Run]) -> None:
        first = [with_weights(run) for run in cases.first_seeds(runs)]
        shown = dict(zip(labels(first).values(), first, strict=True))
        if len(shown) > 2:
            raise VLNError(f"the player shows at most two experiments; got {list(shown)}")
        config, split = runs[0].config, runs[0].reported
        self.dataset, self.colours = load_dataset(config.dataset), list(colours(first).values())
        self.episodes = {episode.id: episode for episode in cases.episodes_of(first, split)}
        self.notes = [SHOWCASE] * any(run.origin == "showcase" for run in first)
        self.notes.append(more_than_agents_see(self.dataset, first))
        self.tables = {name: cases.outcomes(run, split) for name, run in shown.items()}
        self.agents = {
            name: _agent(run) if run.config.instructions == 1 else f"{run} hears several at once"
            for name, run in shown.items()
        }
        options = [ANY, *cases.OUTCOMES[config.setting], cases.FAILURE]
        self.filters = {
            n: ui.Dropdown(options=options, description=n, style=WIDE, layout={"width": "auto"})
            for n in shown
        }
        self.episode = ui.Dropdown(options=list(self.episodes), description="episode")
        self.step, stepper = _stepper()
        self.walks: dict[str, Walk] = {}
        self._walked = ""
        for choice in self.filters.values():
            choice.observe(self._filter, "value")
        self.episode.observe(self._restart, "value")
        self.step.observe(self.refresh, "value")
        super().__init__(list(self.filters.values()), [self.episode, *stepper])

    def _filter(self, _: object) -> None:
        ids = set(self.episodes)
        for name, choice in self.filters.items():
            if choice.value != ANY:
                found = self.tables[name].outcome
                ids &= set(found.index[cases.is_outcome(found, choice.value)])
        self.episode.unobserve(self._restart, "value")
        self.episode.options = [key for key in self.episodes if key in ids]
        self.episode.index = 0 if ids else None
        self.episode.observe(self._restart, "value")
        self._restart()

    def _restart(self, _: object = None) -> None:
        if self.step.value == 1:
            self.refresh()
        self.step.value = 1  # a change of step refreshes

    def draw(self, figure: Figure) -> str:
        if self.episode.value is None:
            return paragraph("No episode has these outcomes.")
        episode = self.episodes[self.episode.value]
        rows = {name: table.loc[episode.id] for name, table in self.tables.items()}
        if self._walked != episode.id:
            self._walked, self.walks = episode.id, {}
            for name, agent in self.agents.items():
                self.walks[f"{name}: {rows[name].outcome}"] = (
                    replay(self.dataset, episode, rows[name].path)
                    if isinstance(agent, str)
                    else follow(agent, episode)
                )
            self.step.max = max(len(walk.poses) for walk in self.walks.values())
        notes = self.notes + [
            f"No attention or probabilities: {x}."
            for x in self.agents.values()
            if isinstance(x, str)
        ]
        count = f"Episode {episode.id}, one of {len(self.episode.options)}: {episode.instruction}"
        columns = draw_walks(
            figure, self.dataset, episode, self.walks, self.step.value - 1, self.colours
        )
        return paragraph(count) + columns + "".join(map(paragraph, notes))


class OwnInstruction(Panel):
    """Write an instruction, choose one of the reported split's starts, and watch an agent go."""

    size = (6.0, 3.6)

    def __init__(self, run: Run, instruction: str = "Turn left, then stop.") -> None:
        run = with_weights(run)
        self.dataset, self.agent = load_dataset(run.config.dataset), _agent(run)
        self.colours = list(colours([run]).values())
        self.note = paragraph(more_than_agents_see(self.dataset, [run]))
        self.name, episodes = label(run.experiment), self.dataset.episodes(run.reported)
        self.starts = list({(e.route[0], e.heading): e for e in episodes}.values())
        self.instruction = ui.Textarea(
            instruction, description="instruction", layout={"width": "600px"}
        )
        self.start = ui.BoundedIntText(1, min=1, max=len(self.starts), description="start")
        self.step, stepper = _stepper()
        self._follow()
        self.start.observe(self._go, "value")
        self.step.observe(self.refresh, "value")
        super().__init__([self.instruction], [self.start, button("follow it", self._go)], stepper)

    def _follow(self) -> None:
        start, text = self.starts[self.start.value - 1], self.instruction.value.strip()
        self.episode = replace(start, instruction=text, route=start.route[:1])  # there is no goal
        self.walk: Walk | str
        if isinstance(self.agent, str):
            self.walk = f"{self.agent}."
        elif not 0 < len(text) <= MAX_CHARACTERS:
            self.walk = f"Write an instruction of 1 to {MAX_CHARACTERS:,} characters."
        else:
            self.walk = follow(self.agent, self.episode)
            self.step.max = len(self.walk.poses)
            self.step.value = min(self.step.max, self.agent.env.max_steps)  # its last decision

    def _go(self, _: object = None) -> None:
        self.step.unobserve(self.refresh, "value")
        try:
            self._follow()
        finally:
            self.step.observe(self.refresh, "value")
        self.refresh()

    def draw(self, figure: Figure) -> str:
        if isinstance(self.walk, str):
            figure.set_size_inches(1, 0.1)
            return paragraph(self.walk)
        walks, step = {self.name: self.walk}, self.step.value - 1
        return draw_walks(figure, self.dataset, self.episode, walks, step, self.colours) + self.note
