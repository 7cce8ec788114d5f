"""What can be seen from a pose, in words: for people, and for agents that read text."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from vlnlib.datasets import Dataset, Graph, town
from vlnlib.datasets.directions import turn
from vlnlib.datasets.r2r import SECTORS
from vlnlib.datasets.render import COLOURS
from vlnlib.datasets.types import Floats, Place, bearing
from vlnlib.datasets.words import split_words
from vlnlib.envs.street_views import BESIDE, NODES_AHEAD, SIGHT, ZONES
from vlnlib.envs.streets import ACTIONS
from vlnlib.extras.scout.senses import SIGN_METRES
from vlnlib.scenes.street import outlines

# What a caption may be summed up by, where the caption itself may not be passed on.
THINGS = split_words(
    "archway balcony bar bathroom bathtub bed bedroom bench bookshelf cabinets chair chairs "
    "chandelier closet couch counter desk dining door doorway dresser fireplace garden hallway "
    "kitchen lamp living mirror office painting patio piano plant pool railing refrigerator rug "
    "shelves shower sink sofa staircase stairs statue stove table television toilet tv window"
)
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
STRIP = {"streets": (-112.5, 112.5), "rooms": (-135, 225)}  # degrees that a panorama's strip spans
Rows = list[tuple[str, str]]


def angle(degrees: float) -> str:
    """A turn in words."""
    right = turn(degrees)
    return "round" if abs(right) > 170 else f"{abs(right):.0f}° {'right' if right > 0 else 'left'}"


def direction(degrees: float) -> int:
    """Which of eight directions an angle is nearest to, counted clockwise."""
    return round(degrees / 45) % SECTORS


def side(degrees: float) -> str:
    """A word for an angle to the right of the heading."""
    return SIDES[direction(degrees)]


def whereabouts(degrees: float) -> str:
    """`side`, as it stands in a sentence."""
    word = side(degrees)
    return word.replace(" ", " and to the ") if word not in ("left", "right") else f"to the {word}"


def ways(graph: Graph, node: int) -> list[float]:
    """The compass heading of each of a node's exits."""
    return list(graph.headings[node, : graph.degree[node]].tolist())


def nearest_exit(graph: Graph, node: int, heading: float) -> int:
    """The exit that a street agent is turned to face when it arrives with this heading."""
    return int(np.argmin([abs(turn(way - heading)) for way in ways(graph, node)] or [0]))


def exit_sides(graph: Graph, node: int, heading: float) -> list[int]:
    """In rooms, each exit's place in SIDES: that of the sector whose view the agent gets for it."""
    return [(direction(way) - direction(heading)) % SECTORS for way in ways(graph, node)]


def in_words(dataset: Dataset, node: int, heading: float) -> str:
    """All that the map or the captions say of a pose, with a line for each side."""
    rows = rows_in_view(dataset, node, heading, "places", names=True, quote=True)
    return "\n".join(f"{where}: {what}" if what else where for where, what in rows)


def rows_in_view(
    dataset: Dataset, node: int, heading: float, source: str, names: bool, quote: bool
) -> Rows:
    """What the observations called `source` hold, with or without the `names` of places."""
    if dataset.setting == "rooms":
        return _sectors(dataset, node, heading, source not in ("blind", "exits"), quote)
    if source == "blind":
        return []
    rows = [("streets", ", ".join(side(way - heading) for way in ways(dataset.graph, node)))]
    if source == "panoramas":
        return rows + _bars(dataset, node, heading)
    rows.append(("junctions", _junctions_ahead(dataset.graph, node, heading)))
    if source != "exits":
        rows += _zones(dataset, node, heading)
    if source not in ("places", "exits") or names:
        rows.append(("names", _names(dataset, node, heading)))
    return rows


def _sectors(dataset: Dataset, node: int, heading: float, sees: bool, quote: bool) -> Rows:
    """Each side with the exits that lie in it, and all of its captions."""
    graph, rows = dataset.graph, []
    sides = exit_sides(graph, node, heading)
    for k, name in enumerate(SIDES):
        exits = [_exit(graph, node, slot) for slot, found in enumerate(sides) if found == k]
        sector = (direction(heading) + k) % SECTORS
        captions = dataset.captions()[node][sector] if sees and dataset.captions() else []
        seen = " / ".join(captions) if quote else ", ".join(things_in(captions))
        if exits or captions:
            rows.append((", ".join([name, *exits]), seen))
    return rows


def _exit(graph: Graph, node: int, slot: int) -> str:
    offset = graph.position[graph.neighbours[node, slot]] - graph.position[node]
    slope = ", up" if offset[2] > 0.3 else ", down" if offset[2] < -0.3 else ""
    return f"exit {slot + 1} ({np.linalg.norm(offset):.1f} m{slope})"


def _bars(dataset: Dataset, node: int, heading: float) -> Rows:
    """The town's landmarks that show in a strip, in which a near one may hide a far one."""
    pixels = strip_pixels(dataset, node, heading)
    return [
        (f"{side(right)}, {np.hypot(*offset):.0f} m", place.kind)
        for place, offset in places_near(dataset, node, town.SIGHT)
        if abs(right := turn(float(bearing(offset)) - heading)) < STRIP["streets"][1]
        and (pixels == COLOURS[town.KINDS.index(place.kind)]).all(-1).any()
    ]


def _zones(dataset: Dataset, node: int, heading: float) -> Rows:
    """The nearest place of each kind in each zone."""
    zones: list[dict[str, float]] = [{} for _ in ZONES]
    sin, cos = np.sin(np.radians(heading)), np.cos(np.radians(heading))
    for place, (east, north) in places_near(dataset, node, SIGHT):
        ahead, right = east * sin + north * cos, east * cos - north * sin
        zone = 3 * (right > 0) + np.digitize(ahead, (-BESIDE, BESIDE))
        zones[zone].setdefault(place.kind, np.hypot(east, north))
    return [
        (name, ", ".join(f"{kind} {far:.0f} m" for kind, far in zone.items()))
        for name, zone in zip(ZONES, zones, strict=True)
        if zone
    ]


def _names(dataset: Dataset, node: int, heading: float) -> str:
    names: dict[Place, str] = {}
    for place, offset in places_near(dataset, node, SIGN_METRES):
        where = f"{side(float(bearing(offset)) - heading)}, {np.hypot(*offset):.0f} m"
        names.setdefault(place, f"{place.name} ({where})")
    return "; ".join(text for place, text in names.items() if place.name) or "none"


def _junctions_ahead(graph: Graph, node: int, heading: float) -> str:
    found = []
    for moves in range(1, NODES_AHEAD + 1):
        slot = nearest_exit(graph, node, heading)
        node, heading = graph.neighbours[node, slot], graph.headings[node, slot]
        found += [str(moves)] * int(graph.degree[node] > 2)
    if not found:
        return f"none within {NODES_AHEAD} moves"
    return f"{' and '.join(found)} move{'s' * (found != ['1'])} ahead"


def strip_pixels(dataset: Dataset, node: int, heading: float) -> np.ndarray:
    """The part of a generated panorama that an agent gets."""
    assert dataset.panoramas is not None
    pixels = dataset.panoramas[node].transpose(1, 2, 0)  # [height, width, 3]
    scale = pixels.shape[1] / 360
    left, right = (round(edge * scale) for edge in STRIP[dataset.setting])
    return pixels.take(round(heading * scale) + np.arange(left, right), 1, mode="wrap")


def things_in(captions: Iterable[str]) -> list[str]:
    """The THINGS that these captions mention, the most frequent first."""
    counts = Counter(word for text in captions for word in split_words(text) if word in THINGS)
    return [word + " room" * (word in ("dining", "living")) for word, _ in counts.most_common()]


def places_near(dataset: Dataset, node: int, reach: float) -> list[tuple[Place, Floats]]:
    """Each point of an outline within `reach` metres, nearest first: its place, and its offset."""
    here, (tree, owners) = dataset.graph.position[node, :2], outlines(dataset)
    found = [(owners[i], tree.data[i] - here) for i in tree.query_ball_point(here, reach)]
    return sorted(found, key=lambda pair: np.hypot(*pair[1]))


def action_names(dataset: Dataset, node: int, heading: float) -> list[str]:
    """What each move from this pose is called."""
    if dataset.setting == "streets":
        return list(ACTIONS[:-1])
    sides = exit_sides(dataset.graph, node, heading)
    return [f"exit {k} ({SIDES[way]})" for k, way in enumerate(sides, 1)]
