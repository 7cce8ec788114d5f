"""What an agent gets to see from a pose, put so that a person can read it."""

import io
from collections.abc import Sequence

import numpy as np
from PIL import Image

from vlnlib.datasets import Dataset, Graph, town
from vlnlib.datasets.r2r import SECTORS
from vlnlib.datasets.render import COLOURS
from vlnlib.datasets.types import Place, bearing
from vlnlib.envs.street_views import BESIDE, NODES_AHEAD, SIGHT, ZONES
from vlnlib.extras.scout.senses import SIGN_METRES, SIGN_WORDS
from vlnlib.recipes.observations import papers_cnn
from vlnlib.study import Run
from vlnlib.viz.first_person import has_view
from vlnlib.viz.landmarks import places_near, things_in
from vlnlib.viz.widgets.panel import image, paragraph, table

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


def turn(degrees: float) -> float:
    """An angle wrapped into (-180, 180]: right is positive."""
    return 180 - (180 - degrees) % 360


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


def in_view(dataset: Dataset, run: Run, node: int, heading: float, quote: bool = True) -> Rows:
    """Sides, and what the run's agent is told lies there. Unless `quote`, captions are summed up.

    Where the agent's view cannot be put into words, these are the map's places or the captions.
    """
    return _rows(dataset, node, heading, _source(run), _matches_words(run), quote)


def in_words(dataset: Dataset, node: int, heading: float) -> str:
    """All that the map or the captions say of a pose, with a line for each side."""
    rows = _rows(dataset, node, heading, "places", names=True, quote=True)
    return "\n".join(f"{where}: {what}" if what else where for where, what in rows)


def _rows(
    dataset: Dataset, node: int, heading: float, source: str, names: bool, quote: bool
) -> Rows:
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


def describe_view(dataset: Dataset, run: Run, node: int, heading: float, quote: bool = True) -> str:
    """`in_view` as HTML, under a sentence that says how it relates to what the agent gets."""
    source, rows = _source(run), in_view(dataset, run, node, heading, quote)
    about = {
        "blind": "It has no view at all.",
        "exits": "It has only the geometry of the graph.",
        "places": f"It has the nearest place of each kind in six zones, up to {SIGHT:.0f} m away.",
        "captions": "It has one vector for each side, made from all of that side's captions.",
        "panoramas": "It has this strip of pixels, in which each landmark is a coloured bar.",
    }.get(source, "It cannot be put into words, so this is what lies near by.")
    if _matches_words(run) and dataset.setting == "streets":
        about += f" It also has the nearest {SIGN_WORDS} words of names within {SIGN_METRES:.0f} m."
    if not quote and dataset.setting == "rooms" and dataset.captions():
        about += " The captions are not ours to print, so these are things that they mention."
    strip = _strip(dataset, node, heading) if source == "panoramas" else ""
    listed = table(["where", "what"], rows) if rows else ""
    return paragraph(about, "The agent's view.") + strip + listed


def more_than_agents_see(dataset: Dataset, runs: Sequence[Run]) -> str:
    """What these runs' agents get in place of the picture. Empty if there is no picture."""
    gets = dict.fromkeys(_gets(run) for run in runs if run.trained)
    if not gets or not has_view(dataset):
        return ""
    who = "an agent sees. It gets" if len(gets) == 1 else "these agents see. They get"
    return f"The picture shows more than {who} {', or '.join(gets)}."


def _source(run: Run) -> str:
    return (
        "unknown" if not run.trained else "blind" if run.config.blind else run.config.observations
    )


def _gets(run: Run) -> str:
    config = run.config
    if config.blind:
        return "no view at all"
    if config.observations == "panoramas":
        return "a strip 8 pixels high"
    cropped = config.source.encoder.function is papers_cnn
    return config.source.label(config) + ", and only of the 78° ahead" * cropped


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
    pixels = _pixels(dataset, node, heading)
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


def _pixels(dataset: Dataset, node: int, heading: float) -> np.ndarray:
    """The part of a generated panorama that an agent gets."""
    assert dataset.panoramas is not None
    pixels = dataset.panoramas[node].transpose(1, 2, 0)  # [height, width, 3]
    scale = pixels.shape[1] / 360
    left, right = (round(edge * scale) for edge in STRIP[dataset.setting])
    return pixels.take(round(heading * scale) + np.arange(left, right), 1, mode="wrap")


def _strip(dataset: Dataset, node: int, heading: float) -> str:
    png, strip = io.BytesIO(), _pixels(dataset, node, heading)
    Image.fromarray(strip.repeat(5, 0).repeat(5, 1)).save(png, "png")
    return image(png.getvalue(), "The strip of pixels that the agent gets")


def _matches_words(run: Run) -> bool:
    return bool(dict(run.config).get("match_words"))
