"""Changing a path on the map, to see what each score makes of it."""

from collections.abc import Sequence

from matplotlib.figure import Figure

from vlnlib import sight
from vlnlib.datasets import Dataset, Episode
from vlnlib.metrics import score
from vlnlib.viz import maps
from vlnlib.viz.theme import BLUE
from vlnlib.viz.widgets.markup import Texts, paragraph, table, with_unit
from vlnlib.viz.widgets.pad import exit_button
from vlnlib.viz.widgets.panel import Json, Panel
from vlnlib.viz.widgets.sketch import KEY, Sketch
from vlnlib.viz.widgets.walks import SUCCESS, outcome

COMPASS = ("north", "north-east", "east", "south-east", "south", "south-west", "west", "north-west")


class MetricPlayground(Panel):
    """Change a path a step at a time, and see each score and its last change."""

    questions = ("change",)
    size = (9.2, 3.9)

    def __init__(self, dataset: Dataset, episode: Episode, path: Sequence[int] = ()) -> None:
        self.dataset, self.episode = dataset, episode
        self.path = [int(node) for node in path or episode.route]

    def opening(self) -> Json:
        route = [int(node) for node in self.episode.route]
        return {"kind": "playground", "path": self.path, "route": route, "note": KEY}

    def change(self, before: Sequence[int], path: Sequence[int]) -> Json:
        """The path's map and scores, and each node that it can go on to."""
        dataset, end = self.dataset, path[-1]
        sides = [sight.direction(way) for way in sight.ways(dataset.graph, end)]
        moves = [
            exit_button(k, sides, f"exit {k + 1} ({COMPASS[side]})")
            | {"to": int(dataset.graph.neighbours[end, k])}
            for k, side in enumerate(sides)
        ]
        scores = score(dataset, [self.episode] * 2, [before, path])
        rows = [
            [with_unit(name), f"{now:z.1f}", f"{now - then:+z.1f}"]
            for name, (then, now) in scores.items()
        ]
        result = "Success." if outcome(dataset, self.episode, path) == "success" else "Failure."
        exits = [move["to"] for move in moves]
        return {
            "map": Sketch.whole(dataset, self.episode, [*path, *exits]).svg(
                path, BLUE, numbered=True
            ),
            "scores": paragraph(SUCCESS[dataset.setting], result)
            + table(["", "score", "last change"], rows),
            "moves": moves,
        }

    def draw_still(self, figure: Figure) -> Texts:
        ax = figure.add_axes((0.01, 0.15, 0.98, 0.74))
        maps.draw_paths([ax], self.dataset, self.episode, {"your path": self.path})
        maps.draw_scale(ax)
        maps.draw_legend(ax)
        return Texts(self.change(self.path, self.path)["scores"])
