"""What can be seen from a pose, put so that a person can read it."""

from functools import lru_cache

import numpy as np
from matplotlib.axes import Axes
from scipy.spatial import KDTree

from vlnlib.datasets import Dataset
from vlnlib.datasets.r2r import SECTORS
from vlnlib.datasets.types import Place, bearing
from vlnlib.envs.street_views import SIGHT

SIDES = (
    "ahead",
    "ahead right",
    "right",
    "behind right",
    "behind",
    "behind left",
    "left",
    "ahead left",
)
MOST_PLACES = 8


def side(degrees: float) -> str:
    """A word for an angle to the right of the heading."""
    return SIDES[round(degrees / 45) % 8]


def exits(dataset: Dataset, node: int, heading: float) -> list[str]:
    """Each exit's number and side, and in rooms how far it leads, and whether up or down."""
    graph, found = dataset.graph, []
    for k, other in enumerate(graph.neighbours[node, : graph.degree[node]]):
        offset = graph.position[other] - graph.position[node]
        slope = ", up" if offset[2] > 0.3 else ", down" if offset[2] < -0.3 else ""
        far = f", {np.linalg.norm(offset):.1f} m{slope}" if dataset.setting == "rooms" else ""
        found.append(f"{k + 1}: {side(graph.headings[node, k] - heading)}{far}")
    return found


def in_view(dataset: Dataset, node: int, heading: float) -> list[tuple[str, str]]:
    """Sides, and what lies there: a caption of each sector, or the nearest places."""
    if dataset.setting == "rooms":
        if not dataset.captions():
            return [("exits", "; ".join(exits(dataset, node, heading)))]
        sectors = [(round(heading / 45) + k) % SECTORS for k in range(SECTORS)]
        return [(SIDES[k], dataset.captions()[node][s][0]) for k, s in enumerate(sectors)]
    here, (tree, owners) = dataset.graph.position[node, :2], _outlines(dataset)
    near = sorted(tree.query_ball_point(here, SIGHT), key=lambda i: np.hypot(*tree.data[i] - here))
    seen: dict[Place, tuple[str, str]] = {}
    for i in near:
        place, offset = owners[i], tree.data[i] - here
        name = f" ({place.name})" if place.name not in ("", place.kind) else ""
        where = f"{side(float(bearing(offset)) - heading)}, {np.hypot(*offset):.0f} m"
        seen.setdefault(place, (where, place.kind + name))
    ways = dataset.graph.headings[node, : dataset.graph.degree[node]]
    streets = ("streets", ", ".join(side(way - heading) for way in ways))
    return [streets, *list(seen.values())[:MOST_PLACES]]


def draw_panorama(ax: Axes, dataset: Dataset, node: int, heading: float) -> None:
    """A generated world's picture, with the heading in the middle. Real ones have none."""
    ax.set_axis_off()
    if dataset.panoramas is not None:
        picture = dataset.panoramas[node].transpose(1, 2, 0)
        width = picture.shape[1]
        picture = np.roll(picture, width // 2 - round(heading * width / 360), 1)
        crop = width * 3 // 16 * (dataset.setting == "streets")  # a street agent sees 225°
        ax.imshow(picture[:, crop : width - crop], interpolation="nearest")


@lru_cache(2)
def _outlines(dataset: Dataset) -> tuple[KDTree, list[Place]]:
    places = dataset.places()
    points = np.concatenate([np.zeros((0, 2)), *(place.outline for place in places)])
    return KDTree(points), [place for place in places for _ in place.outline]
