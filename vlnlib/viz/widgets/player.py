"""Watching agents: in recorded episodes, and with an instruction of your own."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from vlnlib.analysis import cases
from vlnlib.datasets import Episode, load_dataset
from vlnlib.errors import VLNError
from vlnlib.study import Run
from vlnlib.training.navigator import Navigator
from vlnlib.viz import maps
from vlnlib.viz.export import label_figure, may_quote
from vlnlib.viz.theme import colours, labels
from vlnlib.viz.widgets import agents_view, walks
from vlnlib.viz.widgets.markup import Texts, paragraph
from vlnlib.viz.widgets.panel import Json, Panel
from vlnlib.viz.widgets.scenery import panorama, scenery, view
from vlnlib.viz.widgets.sketch import KEY, Sketch
from vlnlib.viz.widgets.walks import Walk

MAX_CHARACTERS = 1000
Subject = tuple[str, ...]  # what the browser calls the thing that the agents are to walk


@dataclass
class Step:
    value: int  # from 1
    max: int


class Watching(Panel):
    """Each experiment's first seed walks, and they are shown side by side, a step at a time."""

    questions: tuple[str, ...] = ("frame", "picture")
    size = (9.2, 4.5)

    def __init__(self, runs: Run | Sequence[Run]) -> None:
        self.runs = cases.first_seeds([runs] if isinstance(runs, Run) else runs)
        self.split = self.runs[0].reported
        self.dataset = load_dataset(self.runs[0].config.dataset)
        self.names = list(labels(self.runs).values())
        self.colours = [to_hex(colour) for colour in colours(self.runs).values()]
        self.quote = may_quote(self.dataset), may_quote(self.dataset)  # instructions, and captions
        self._walked = lru_cache(8)(self._with_map)

    @cached_property
    def agents(self) -> list[Navigator | str]:
        """Each run's agent, or why it can't be had."""
        return [walks.agent_of(run) for run in self.runs]

    def walk(self, subject: Subject) -> tuple[Episode, list[Walk]]:
        raise NotImplementedError

    def picture(self, node: int) -> Json:
        return panorama(self.dataset, node)

    def frame(self, subject: Sequence[str], t: int) -> Json:
        """A column for each walk as it stands before step t. One that has ended stays there."""
        episode, found, whole, endings = self._walked(tuple(subject))
        columns, rooms = [], self.dataset.setting == "rooms"
        for walk, name, colour, ending in zip(
            found, self.names, self.colours, endings, strict=True
        ):
            own = min(t, len(walk.poses) - 1)
            pose, path = walk.poses[own], [node for node, _ in walk.poses[: own + 1]]
            sketches = [whole]
            if maps.is_large(self.dataset):
                sketches.append(Sketch.close_up(self.dataset, episode, pose[0]))
            columns.append(
                {
                    "name": name,
                    "colour": colour,
                    "ending": ending,
                    "view": view(self.dataset, *pose),
                    "maps": [sketch.svg(path, colour, pose[1], rooms) for sketch in sketches],
                    "decides": paragraph(walks.progress(walk, own))
                    + walks.probabilities(self.dataset, walk, own),
                    "reads": walks.reading(walk, own, self.quote[0]),
                    "sees": agents_view.describe_view(self.dataset, walk.run, *pose, self.quote[1]),
                }
            )
        spelt_out = any(walk.trace and walk.trace.attention.numel() for walk in found)
        return {
            "instruction": episode.instruction if self.quote[0] and not spelt_out else "",
            "last": max(len(walk.poses) for walk in found) - 1,
            "columns": columns,
            "notes": " ".join(
                [KEY, agents_view.more_than_agents_see(self.dataset, self.runs), *self.notes()]
            ),
        }

    def notes(self) -> list[str]:
        pairs = zip(self.runs, self.agents, strict=True)
        lacks = (agent for run, agent in pairs if run.trained and isinstance(agent, str))
        return [f"No attention or probabilities: {reason}." for reason in lacks]

    def _with_map(self, subject: Subject) -> tuple[Episode, list[Walk], Sketch, list[str]]:
        episode, found = self.walk(subject)
        whole = Sketch.whole(self.dataset, episode, [node for x in found for node in x.path])
        return episode, found, whole, [walks.ending(self.dataset, episode, x) for x in found]

    def _draw_step(self, figure: Figure, subject: Subject, t: int, lead: str) -> Texts:
        episode, found, *_ = self._walked(subject)
        label_figure(self.runs, figure=figure)
        steps = [t] * len(found)
        above, below = walks.draw_walks(
            figure, self.dataset, episode, found, steps, quote=self.quote
        )
        told = paragraph(episode.instruction if self.quote[0] else "", lead)
        return Texts(told + above, below + paragraph(" ".join(self.notes())))


class EpisodePlayer(Watching):
    """Play the episodes of the reported split that all these runs have walked."""

    def __init__(self, runs: Sequence[Run]) -> None:
        super().__init__(runs)
        self.episodes = {x.id: x for x in cases.episodes_of(self.runs, self.split)}
        self.tables = [cases.outcomes(run, self.split) for run in self.runs]
        self.thoughts = [run.thoughts(self.split) for run in self.runs]

    @cached_property
    def agents(self) -> list[Navigator | str]:
        return [
            walks.agent_of(run) if run.config.instructions == 1 else f"{run} hears several at once"
            for run in self.runs
        ]

    def opening(self) -> Json:
        """Each run has a filter, which lists the episodes that have each outcome."""
        filters = []
        for name, table in zip(self.names, self.tables, strict=True):
            found = table.outcome[list(self.episodes)]
            kinds = [*cases.OUTCOMES[self.dataset.setting], cases.FAILURE]
            ids = [[kind, found.index[cases.is_outcome(found, kind)].tolist()] for kind in kinds]
            filters.append({"name": name, "outcomes": ids})
        return {
            "kind": "player",
            "scenery": scenery(self.dataset),
            "episodes": list(self.episodes),
            "filters": filters,
        }

    def walk(self, subject: Subject) -> tuple[Episode, list[Walk]]:
        """The subject holds an episode's id."""
        episode, found = self.episodes[subject[0]], []
        for k, (run, agent) in enumerate(zip(self.runs, self.agents, strict=True)):
            if isinstance(agent, str):
                walk = walks.replay(run, self.dataset, episode, self.tables[k].path[episode.id])
            else:
                walk = walks.follow(run, agent, episode)
            found.append(walk._replace(thoughts=self.thoughts[k].get(episode.id, ())))
        return episode, found

    @cached_property
    def step(self) -> Step:
        """The step of the first episode that `figure` shows. Set its `value` to draw another."""
        return Step(1, self.frame([next(iter(self.episodes))], 0)["last"] + 1)

    @property
    def figure(self) -> Figure:
        """The player's still, to save as a file."""
        return self.still()[1]

    def draw_still(self, figure: Figure) -> Texts:
        first = next(iter(self.episodes))
        lead = f"Episode {first}, one of {len(self.episodes)}:"
        return self._draw_step(figure, (first,), self.step.value - 1, lead)

    def recording(self) -> str:
        runs = [f"{run.experiment} seed {run.config.seed}" for run in self.runs]
        return f"{type(self).__name__} in {self.dataset.name} with {', '.join(runs)}"


class OwnInstruction(Watching):
    """Write an instruction, choose one of the reported split's starts, and watch agents go."""

    def __init__(
        self, runs: Run | Sequence[Run], instruction: str = "Turn left, then stop."
    ) -> None:
        super().__init__(runs)
        self.instruction, self.quote = instruction, (True, self.quote[1])
        starts: dict[tuple[int, float], Episode] = {}
        for episode in self.dataset.episodes(self.split):
            starts.setdefault((episode.route[0], episode.heading), episode)
        self.starts = {episode.id: episode for episode in starts.values()}

    def opening(self) -> Json:
        return {
            "kind": "writer",
            "scenery": scenery(self.dataset),
            "episodes": list(self.starts),
            "instruction": self.instruction,
        }

    def walk(self, subject: Subject) -> tuple[Episode, list[Walk]]:
        """The subject holds the id of the episode whose start is taken, and the instruction."""
        start, text = self.starts[subject[0]], subject[1].strip()
        if not 0 < len(text) <= MAX_CHARACTERS:
            raise VLNError(f"Write an instruction of 1 to {MAX_CHARACTERS:,} characters.")
        episode, found = replace(start, instruction=text, route=start.route[:1]), []  # no goal
        for run, agent in zip(self.runs, self.agents, strict=True):
            if isinstance(agent, str):
                raise VLNError(f"{agent}.")
            found.append(walks.follow(run, agent, episode))
        return episode, found

    def draw_still(self, figure: Figure) -> Texts:
        subject = next(iter(self.starts)), self.instruction
        last = max(len(x.trace.actions if x.trace else x.poses) for x in self._walked(subject)[1])
        return self._draw_step(figure, subject, last - 1, "Instruction:")
