"""Landmarks for the maps, and labels that keep clear of each other."""

from collections.abc import Iterable, Sequence
from itertools import product
from textwrap import shorten

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.patheffects import withStroke
from matplotlib.transforms import Bbox

from vlnlib.datasets import Dataset
from vlnlib.datasets.types import Floats, Place
from vlnlib.sight import places_near, things_in

Landmark = tuple[str, Floats]  # a name, and metres east and north
HALO = [withStroke(linewidth=2, foreground="white")]


def street_landmarks(dataset: Dataset, nodes: Iterable[int], reach: float) -> list[Landmark]:
    """The places within `reach` metres of these nodes, each by its name or else its kind."""
    found: dict[Place, Landmark] = {}
    for node in nodes:
        for place, offset in places_near(dataset, node, reach):
            point = dataset.graph.position[node, :2] + offset
            found.setdefault(place, (place.name or place.kind, point))
    return [(name, point) for name, point in found.values() if name != "other"]


def room_landmarks(dataset: Dataset, nodes: Iterable[int]) -> list[Landmark]:
    """Each generated room's object, or else what a viewpoint's captions mention most."""
    xy, places, captions = dataset.graph.position[:, :2], dataset.places(), dataset.captions()
    if places:  # houses overlap in space, and room n holds place n
        return [(places[node].name, xy[node]) for node in nodes]
    found: dict[str, Floats] = {}  # neighbouring viewpoints see the same thing, which is named once
    for node in nodes if captions else ():
        for thing in things_in(np.ravel(captions[node]))[:1]:
            found.setdefault(thing, xy[node])
    return list(found.items())


class Labels(Artist):
    """Names beside points. Each takes the first free spot round its point, or is left out.

    The spots are chosen at drawing time, because only then is the size of the axes settled.
    """

    zorder = 6.5  # just before the names themselves

    def __init__(self, ax: Axes, landmarks: Sequence[Landmark], marks: Floats) -> None:
        """No name will cover one of the `marks` [points, 2], such as the start and the goal."""
        super().__init__()
        self.ax, self.marks = ax, marks
        self.names = [
            ax.annotate(shorten(name, 24, placeholder="…"), tuple(point), (0, 0), size=7.5)
            for name, point in landmarks
        ]
        for name in self.names:
            name.set(anncoords="offset points", zorder=7, in_layout=False, path_effects=HALO)
        ax.add_artist(self).set_in_layout(False)

    def draw(self, renderer: RendererBase) -> None:
        ax, size = self.ax, renderer.points_to_pixels(5)
        taken = [Bbox([at - size, at + size]) for at in ax.transData.transform(self.marks)]
        taken += [
            x.get_window_extent(renderer) for x in (*ax.child_axes, *ax.texts) if x.zorder > 7
        ]
        for name in self.names:
            name.set_visible(True)
            for x, y in sorted(product((1, -1, 0), repeat=2), key=np.count_nonzero)[1:]:
                ha, va = ("center", "left", "right")[x], ("center", "bottom", "top")[y]
                name.set(position=(6 * x, 6 * y), ha=ha, va=va)
                box = name.get_window_extent(renderer)
                inside = ax.bbox.contains(*box.min) and ax.bbox.contains(*box.max)
                if inside and not box.count_overlaps(taken):
                    taken.append(box)
                    break
            else:
                name.set_visible(False)
