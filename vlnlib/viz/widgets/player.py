"""Watching agents: in recorded episodes, and with an instruction of your own."""

from collections.abc import Sequence
from dataclasses import replace

import ipywidgets as ui
from matplotlib.figure import Figure

from vlnlib.analysis import cases
from vlnlib.datasets import load_dataset
from vlnlib.errors import VLNError
from vlnlib.study import Run
from vlnlib.study.weights import SHOWCASE, with_weights
from vlnlib.viz.export import label_figure, may_quote
from vlnlib.viz.theme import labels
from vlnlib.viz.widgets.panel import Panel, Texts, button, paragraph
from vlnlib.viz.widgets.walks import Walk, agent_of, draw_walks, follow, replay

ANY, MAX_CHARACTERS = "anything", 1000
WIDE = {"description_width": "initial"}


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

    size = (9.2, 4.5)

    def __init__(self, runs: Sequence[Run]) -> None:
        first = [with_weights(run) for run in cases.first_seeds(runs)]
        shown = dict(zip(labels(first).values(), first, strict=True))
        if len(shown) > 2:
            raise VLNError(f"the player shows at most two experiments; got {list(shown)}")
        config, split = runs[0].config, runs[0].reported
        self.dataset, self.runs = load_dataset(config.dataset), shown
        self.episodes = {episode.id: episode for episode in cases.episodes_of(first, split)}
        self.notes = [SHOWCASE] * any(run.origin == "showcase" for run in first)
        self.tables = {name: cases.outcomes(run, split) for name, run in shown.items()}
        self.agents = {
            name: agent_of(run) if run.config.instructions == 1 else f"{run} hears several at once"
            for name, run in shown.items()
        }
        self.notes += [
            f"No attention or probabilities: {x}."
            for x in self.agents.values()
            if isinstance(x, str)
        ]
        options = [ANY, *cases.OUTCOMES[config.setting], cases.FAILURE]
        self.filters = {
            n: ui.Dropdown(options=options, description=n, style=WIDE, layout={"width": "auto"})
            for n in shown
        }
        self.episode = ui.Dropdown(
            options=list(self.episodes), description="episode", layout={"width": "230px"}
        )
        self.step, stepper = _stepper()
        self.walks: list[Walk] = []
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

    def draw(self, figure: Figure) -> Texts:
        if self.episode.value is None:
            return Texts(paragraph("No episode has these outcomes."))
        episode = self.episodes[self.episode.value]
        if self._walked != episode.id:
            self.walks = [
                replay(self.runs[name], self.dataset, episode, self.tables[name].path[episode.id])
                if isinstance(agent, str)
                else follow(self.runs[name], agent, episode)
                for name, agent in self.agents.items()
            ]
            self._walked = episode.id
            self.step.max = max(len(walk.poses) for walk in self.walks)
        steps = [self.step.value - 1] * len(self.walks)
        free = may_quote(self.dataset)
        label_figure(list(self.runs.values()), figure=figure)
        above, below = draw_walks(
            figure, self.dataset, episode, self.walks, steps, quote=(free, free)
        )
        which = f"Episode {episode.id}, one of {len(self.episode.options)}:"
        told = paragraph(episode.instruction if free else "", which)
        below += "".join(map(paragraph, self.notes))
        if all(walk.trace and walk.trace.attention.numel() for walk in self.walks):
            return Texts(above, told + below)  # the attention already spells the instruction out
        return Texts(told + above, below)


class OwnInstruction(Panel):
    """Write an instruction, choose one of the reported split's starts, and watch an agent go."""

    size = (9.2, 4.5)

    def __init__(self, run: Run, instruction: str = "Turn left, then stop.") -> None:
        self.run = run = with_weights(run)
        self.dataset, self.agent = load_dataset(run.config.dataset), agent_of(run)
        episodes = self.dataset.episodes(run.reported)
        self.starts = list({(e.route[0], e.heading): e for e in episodes}.values())
        self.instruction = ui.Textarea(
            instruction, description="instruction", layout={"width": "95%"}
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
            self.walk = follow(self.run, self.agent, self.episode)
            self.step.max = len(self.walk.poses)
            self.step.value = len(self.walk.trace.actions if self.walk.trace else self.walk.poses)

    def _go(self, _: object = None) -> None:
        self.step.unobserve(self.refresh, "value")
        try:
            self._follow()
        finally:
            self.step.observe(self.refresh, "value")
        self.refresh()

    def draw(self, figure: Figure) -> Texts:
        if isinstance(self.walk, str):
            return Texts(paragraph(self.walk))
        label_figure([self.run], figure=figure)
        steps, quote = [self.step.value - 1], (True, may_quote(self.dataset))
        return draw_walks(figure, self.dataset, self.episode, [self.walk], steps, quote=quote)
