"""Being the agent: following an instruction with no map, and being scored beside the runs."""

from collections.abc import Sequence
from typing import Any

from matplotlib.figure import Figure
from scipy.sparse.csgraph import breadth_first_order

from vlnlib.datasets import Episode
from vlnlib.metrics import METRICS, score
from vlnlib.study import Run
from vlnlib.viz.export import label_figure
from vlnlib.viz.first_person import draw_view, has_view
from vlnlib.viz.widgets import agents_view
from vlnlib.viz.widgets.markup import Texts, paragraph, with_unit
from vlnlib.viz.widgets.pad import exit_button, street_button
from vlnlib.viz.widgets.panel import Json
from vlnlib.viz.widgets.person import Pedestrian, Stance, Visitor, way_back
from vlnlib.viz.widgets.player import EpisodePlayer
from vlnlib.viz.widgets.scenery import scenery, view
from vlnlib.viz.widgets.sketch import KEY, Sketch
from vlnlib.viz.widgets.walks import SUCCESS, outcome, verdict

YOU = "#7b3294"  # the colour of your path
OF_THE_END = ("TC", "SPD", "SR", "NE")  # the scores that depend only on where a walk ends
HOW = {
    "streets": "Walk with ↑, turn with ← and →, and press the space bar to stop.",
    "rooms": "Take an exit with its number or an arrow key, and press the space bar to stop.",
}


class BeTheAgent(EpisodePlayer):
    """Follow an instruction with the agents' actions, and then watch their first seeds try it."""

    questions = (*EpisodePlayer.questions, "start", "stance", "score", "score_at", "rivals", "maps")
    size = (9.2, 2.6)

    def __init__(self, runs: Sequence[Run]) -> None:
        super().__init__(runs)
        self.streets = self.dataset.setting == "streets"
        self.person = (Pedestrian if self.streets else Visitor)(self.dataset.graph)
        self.limit = runs[0].config.max_steps or self.person.max_steps
        self.eyes = max(self.runs, key=lambda run: run.trained and not run.config.blind)

    def opening(self) -> Json:
        return {
            "kind": "game",
            "scenery": scenery(self.dataset),
            "episodes": list(self.episodes),
            "limit": self.limit,
            "how": HOW[self.dataset.setting],
            "note": agents_view.more_than_agents_see(self.dataset, self.runs),
            "rivals": self.names,
            "scores": [with_unit(name) for name in METRICS[self.dataset.setting]],
            "rules": f"{SUCCESS[self.dataset.setting]} {KEY}",
        }

    def start(self, name: str) -> Json:
        episode = self.episodes[name]
        instruction = episode.instruction if self.quote[0] else "(left out)"
        return {"instruction": instruction, "to": self.person.start(episode)}

    def stance(self, fields: Sequence[Any]) -> Json:
        """What a person sees from a `Stance`, and each move that they can make from it."""
        at, graph = Stance(*fields), self.dataset.graph
        moves = self.person.moves(at)
        sides = [move.side for move in moves]
        buttons = [
            street_button(move.name, move.side)
            if self.streets
            else exit_button(k, sides, move.name)
            for k, move in enumerate(moves)
        ]
        here = at.node, at.heading
        return {
            "view": view(self.dataset, *here, way_back(graph, at.node, at.came_from)),
            "spot": graph.position[at.node, :2].round(1).tolist(),
            "bearings": self.person.bearings(at),
            "sees": agents_view.describe_view(self.dataset, self.eyes, *here, self.quote[1]),
            "moves": [x._asdict() | button for x, button in zip(moves, buttons, strict=True)],
        }

    def score(self, name: str, path: Sequence[int], out_of_steps: bool = False) -> Json:
        episode = self.episodes[name]
        result = outcome(self.dataset, episode, path)
        scores = score(self.dataset, [episode], [path]).iloc[0][list(METRICS[self.dataset.setting])]
        return {
            "won": result == "success",
            "verdict": verdict(result, out_of_steps),
            "scores": [f"{x:z.1f}" for x in scores],
        }

    def score_at(self, name: str, node: int) -> Json:
        """What holds for every path that ends at this node. The book cannot list all the paths."""
        _, before = breadth_first_order(self.dataset.graph.edges, self.episodes[name].route[0])
        path = [node]  # any path will do, but it must be one that can be walked
        while before[path[0]] >= 0:
            path.insert(0, int(before[path[0]]))
        found = self.score(name, path)
        scores = zip(METRICS[self.dataset.setting], found["scores"], strict=True)
        return {
            "won": found["won"],
            "verdict": "success" if found["won"] else "failure",
            "scores": [x if metric in OF_THE_END else "–" for metric, x in scores],
        }

    def rivals(self, name: str) -> list[Json]:
        return [self.score(name, path) for path in self._paths(self.episodes[name])]

    def maps(self, name: str, path: Sequence[int]) -> list[str]:
        """A map with room for this path, which the browser draws, and one for each run's path."""
        episode = self.episodes[name]
        paths = self._paths(episode)
        sketch = Sketch.whole(self.dataset, episode, [*path, *(n for x in paths for n in x)])
        theirs = [sketch.svg(*pair) for pair in zip(paths, self.colours, strict=True)]
        return [sketch.svg(episode.route[:1], YOU), *theirs]

    def draw_still(self, figure: Figure) -> Texts:
        label_figure(self.runs, figure=figure)
        start = self.start(next(iter(self.episodes)))
        if has_view(self.dataset):
            draw_view(figure.add_axes((0.01, 0.1, 0.98, 0.9)), self.dataset, *start["to"][:2])
        above = paragraph(start["instruction"], "Instruction:")
        above += paragraph("You are at the start.", f"Step 1 of at most {self.limit}.")
        return Texts(above, paragraph(self.opening()["note"]) + self.stance(start["to"])["sees"])

    def _paths(self, episode: Episode) -> list[list[int]]:
        return [table.path[episode.id] for table in self.tables]
