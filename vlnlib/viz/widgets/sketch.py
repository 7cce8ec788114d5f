"""Small maps as SVG, which take a few milliseconds where Matplotlib takes hundreds.

The marks are those of `viz.maps`, and `widgets.css` gives them their look.
"""

from collections.abc import Sequence
from html import escape
from textwrap import shorten

import numpy as np

from vlnlib.datasets import NO_EXIT, Dataset, Episode
from vlnlib.datasets.types import Floats
from vlnlib.viz import maps
from vlnlib.viz.landmarks import Landmark, street_landmarks

SIDE = 200  # of a map, in the units of its drawing
LETTER, LINE = 6.0, 12  # the width of a label's letter, and its height, in those units
KEY = (
    "On the maps, ■ is the start, ★ the goal and the yellow band the route. Rings count as success."
)


class Sketch:
    """A square of the map with an episode's route, on which any path can then be drawn."""

    def __init__(
        self,
        dataset: Dataset,
        episode: Episode,
        nodes: Sequence[int],
        reach: float,
        landmarks: Sequence[Landmark],
    ) -> None:
        """It shows `reach` metres each way from the middle of these `nodes`, on their floors."""
        self.dataset, self.reach, self.scale = dataset, reach, SIDE / (2 * reach)
        spots = dataset.graph.position[list(nodes)]
        self.centre = (spots.min(0) + spots.max(0))[:2] / 2
        self.ground = self._graph(episode, spots[:, 2]) + self._route(episode.route)
        self.labels = self._labels(landmarks, episode.route) + self._scale_bar()

    @classmethod
    def whole(cls, dataset: Dataset, episode: Episode, walked: Sequence[int]) -> "Sketch":
        """One that holds the route and these nodes."""
        nodes = [*episode.route, *walked]
        span = np.ptp(dataset.graph.position[nodes, :2], axis=0).max()
        reach = span / 2 + maps.MARGIN[dataset.setting] * 0.6
        return cls(
            dataset, episode, nodes, reach, maps.landmarks_along(dataset, episode, [*walked])
        )

    @classmethod
    def close_up(cls, dataset: Dataset, episode: Episode, node: int) -> "Sketch":
        """The streets round one node, with the names of the places there."""
        near = street_landmarks(dataset, [node], maps.CLOSE)
        return cls(dataset, episode, [node], maps.CLOSE, near)

    def svg(
        self, path: Sequence[int], colour: str, heading: float | None = None, numbered: bool = False
    ) -> str:
        """The path ends in an arrowhead if there is a `heading`, and otherwise in a dot.

        The exits at its end may be `numbered`. Its points are in metres, so that the browser can
        put in a path of its own.
        """
        xy = self.dataset.graph.position[list(path), :2]
        left, top = self._at(np.zeros(2))
        metres = f"matrix({self.scale:.5f} 0 0 {-self.scale:.5f} {left:.2f} {top:.2f})"
        trail = f"<polyline points='{' '.join(f'{x:.1f},{y:.1f}' for x, y in xy)}'/>"
        marks = self._numbers(path[-1]) if numbered else ""
        if heading is not None:
            marks += self._mark(path[-1], "<path class='pose' d='M0-9 6.5 7 0 3-6.5 7z'/>", heading)
        else:
            trail += f"<circle cx='{xy[-1, 0]:.1f}' cy='{xy[-1, 1]:.1f}' r='{4 / self.scale:.2f}'/>"
        return (
            f"<svg viewBox='0 0 {SIDE} {SIDE}' role='img' aria-label='A map of the route and the "
            f"path' style='color:{escape(colour)}'>{self.ground}<g class='trail' "
            f"transform='{metres}'>{trail}</g>{self.labels}{marks}</svg>"
        )

    def _at(self, xy: Floats) -> Floats:
        """Metres east and north as a place in the drawing."""
        return (xy - self.centre) * (self.scale, -self.scale) + SIDE / 2

    def _spots(self, nodes: Sequence[int] | np.ndarray) -> list[str]:
        points = self._at(self.dataset.graph.position[list(nodes), :2])
        return [f"{x:.1f} {y:.1f}" for x, y in points.tolist()]

    def _mark(self, node: int, shape: str, turned: float = 0) -> str:
        return (
            f"<g transform='translate({self._spots([node])[0]}) rotate({turned:.0f})'>{shape}</g>"
        )

    def _graph(self, episode: Episode, heights: Floats) -> str:
        graph = self.dataset.graph
        east, north, up = graph.position.T
        shown = maps.surroundings(self.dataset, episode)
        shown &= np.maximum(abs(east - self.centre[0]), abs(north - self.centre[1])) < self.reach
        shown &= (up > heights.min() - 1) & (up < heights.max() + 1)
        nodes = np.flatnonzero(shown)
        links = {
            (min(a, b), max(a, b))
            for a, exits in zip(nodes.tolist(), graph.neighbours[nodes].tolist(), strict=True)
            for b in exits
            if b != NO_EXIT
        }
        ends = list({node for link in links for node in link})
        spot = dict(zip(ends, self._spots(ends), strict=True))
        lines = "".join(f"M{spot[a]}L{spot[b]}" for a, b in sorted(links))
        return f"<path class='links' d='{lines}'/>"

    def _route(self, route: Sequence[int]) -> str:
        start = self._mark(route[0], "<path d='M-4-4h8v8h-8z'/>")
        if len(route) == 1:  # there is no goal
            return start
        band = f"<path class='route' d='M{'L'.join(self._spots(route))}'/>"
        hidden = maps.is_large(self.dataset) and self.reach > maps.CLOSE  # they would hide the goal
        near = [] if hidden else maps.successes(self.dataset, route[-1])
        rings = "".join(self._mark(node, "<circle class='ring' r='7'/>") for node in near)
        star = self._mark(route[-1], "<path d='M0-8 4.7 6.5-7.6-2.5H7.6L-4.7 6.5z'/>")
        return band + rings + start + star

    def _labels(self, landmarks: Sequence[Landmark], route: Sequence[int]) -> str:
        """Each name takes the first free spot round its point, or is left out."""
        on_route = self._at(self.dataset.graph.position[list(route), :2]).tolist()
        taken, drawn = [(x - 3, y - 3, x + 3, y + 3) for x, y in on_route], []
        for name, point in landmarks:
            text, (x, y) = shorten(name, 20, placeholder="…"), self._at(point)
            wide = LETTER * len(text)
            middle = x - wide / 2
            spots = [(x + 6, y - 6), (x - 6 - wide, y - 6), (middle, y - 19), (middle, y + 7)]
            for left, top in spots:
                right, bottom = left + wide, top + LINE
                free = all(left > c or right < a or top > d or bottom < b for a, b, c, d in taken)
                if free and min(left, top) > 0 and max(right, bottom + LINE) < SIDE:
                    taken.append((left, top, right, bottom))
                    drawn.append(f"<circle class='place' cx='{x:.1f}' cy='{y:.1f}' r='2'/>")
                    drawn.append(
                        f"<text x='{left + wide / 2:.1f}' y='{top + 9:.1f}'>{escape(text)}</text>"
                    )
                    break
        return "".join(drawn)

    def _scale_bar(self) -> str:
        lengths = [digit * 10**power for power in range(6) for digit in (1, 2, 5)]
        metres = max((x for x in lengths if x * self.scale < SIDE / 3), default=1)
        wide = metres * self.scale
        return (
            f"<path class='bar' d='M6 {SIDE - 7}h{wide:.1f}'/>"
            f"<text class='metres' x='{wide + 10:.1f}' y='{SIDE - 4}'>{metres} m</text>"
        )

    def _numbers(self, node: int) -> str:
        exits = self.dataset.graph.neighbours[node, : self.dataset.graph.degree[node]].tolist()
        return "".join(
            self._mark(way, f"<circle class='exit' r='6'/><text class='number' y='3.5'>{k}</text>")
            for k, way in enumerate(exits, 1)
        )
