"""Small panoramas for the generated worlds: sky, ground, exits and coloured landmarks."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from vlnlib.datasets.types import Graph, bearing

HEIGHT, WIDTH, HORIZON = 8, 64, 6
SKY, GROUND, EXIT = (128, 128, 128), (96, 96, 96), (224, 224, 224)
# One colour for each kind of landmark: the corners of the colour cube.
COLOURS = 255 * np.array(
    [(0, 0, 1), (0, 1, 0), (1, 0, 0), (1, 1, 0), (1, 0, 1), (0, 1, 1), (0, 0, 0), (1, 1, 1)]
)


def render(graph: Graph, sightings: Iterable[tuple[int, float, float, int]]) -> NDArray[np.uint8]:
    """[N, 3, HEIGHT, WIDTH]. Column c looks at the compass heading 360 · (c + ½) / WIDTH.

    A sighting is (node, heading, apparent size from 0 to 1, kind). Larger ones are drawn in front.
    """
    pictures = np.empty((len(graph), HEIGHT, WIDTH, 3), np.uint8)
    pictures[:, :HORIZON], pictures[:, HORIZON:] = SKY, GROUND

    def columns(heading: float, half_width: int) -> NDArray[np.int64]:
        return (round(heading * WIDTH / 360) + np.arange(-half_width, half_width)) % WIDTH

    for node, degree in enumerate(graph.degree):
        for other in graph.neighbours[node, :degree]:
            heading = float(bearing(graph.position[other] - graph.position[node]))
            pictures[node, HORIZON:, columns(heading, 2)] = EXIT
    for node, heading, size, kind in sorted(sightings, key=lambda sighting: sighting[2]):
        top = HORIZON - max(1, round(size * HORIZON))
        pictures[node, top:HORIZON, columns(heading, max(1, round(4 * size)))] = COLOURS[kind]
    return np.ascontiguousarray(pictures.transpose(0, 3, 1, 2))
