"""What can be seen from a pose, put so that a person can read it."""

from collections.abc import Sequence

import numpy as np

from vlnlib.datasets import Dataset
from vlnlib.datasets.r2r import SECTORS
from vlnlib.datasets.types import Place, bearing
from vlnlib.envs.street_views import SIGHT
from vlnlib.recipes.observations import papers_cnn
from vlnlib.scenes.street import outlines
from vlnlib.study import Run
from vlnlib.viz.first_person import has_view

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
    here, (tree, owners) = dataset.graph.position[node, :2], outlines(dataset)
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


def more_than_agents_see(dataset: Dataset, runs: Sequence[Run]) -> str:
    """What these runs' agents get in place of the picture. Empty if there is no picture."""
    gets = dict.fromkeys(_gets(run) for run in runs if run.trained)
    if not gets or not has_view(dataset):
        return ""
    who = "an agent sees. It gets" if len(gets) == 1 else "these agents see. They get"
    return f"The picture shows more than {who} {', or '.join(gets)}."


def _gets(run: Run) -> str:
    config = run.config
    if config.blind:
        return "no view at all"
    if config.observations == "panoramas":
        return "a strip 8 pixels high, in which each landmark is a coloured bar"
    cropped = config.source.encoder.function is papers_cnn
    return config.source.label(config) + ", and only of the 78° ahead" * cropped
