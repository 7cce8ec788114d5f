"""Readers for Touchdown's street graph, its episodes and map2seq's, and the map's places."""

import csv
import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from vlnlib.datasets.parsing import (
    as_heading,
    as_id,
    as_nodes,
    as_text,
    check_degrees,
    read_episode_records,
    read_lines,
)
from vlnlib.datasets.types import Episode, Floats, Graph, Place
from vlnlib.errors import VLNError
from vlnlib.files import digest

Point = tuple[float, float]  # latitude and longitude
MANHATTAN = (40.73, -73.99)
METRES_PER_DEGREE = 111_195
TOUCHDOWN_NODES = "0fffd3bb4a105a04"  # a hash of its graph's ids, which knows a user's copy too

# The kinds of place that an agent tells apart, by the value of an OpenStreetMap tag.
KINDS = {
    "signal": "traffic_signals",
    "restaurant": "restaurant",
    "cafe": "cafe",
    "fast food": "fast_food ice_cream",
    "bar": "bar pub nightclub biergarten",
    "bank": "bank atm",
    "pharmacy": "pharmacy chemist",
    "grocery": "supermarket convenience deli greengrocer",
    "bakery": "bakery confectionery",
    "clothes": "clothes shoes",
    "hotel": "hotel hostel",
    "bike rental": "bicycle_rental",
    "parking": "parking",
    "park": "park garden playground pitch dog_park",
    "church": "place_of_worship",
    "school": "school college university library",
    "theatre": "theatre cinema museum",
    "monument": "attraction memorial artwork monument fountain",
    "bus stop": "bus_stop",
    "subway": "subway_entrance station",
    "service": "post_office police fire_station hospital",
    "shop": "",  # any other shop
    "other": "",
}
_KIND_OF = {value: kind for kind, values in KINDS.items() for value in values.split()}


def read_graph(nodes: Path, links: Path) -> Graph:
    ids, yaw, degrees = _read_nodes(nodes)
    index = {name: node for node, name in enumerate(ids)}

    def parse_link(line: str) -> tuple[tuple[int, ...], float]:
        source, heading, target = _fields(line, "source,heading,target")
        return as_nodes([source, target], index), as_heading(heading)

    pairs, headings = zip(*read_lines(links, parse_link), strict=True)
    check_degrees(links, headings)
    position = np.c_[to_metres(degrees, _origin(nodes, degrees)), np.zeros(len(ids))]
    is_touchdown = digest(sorted(ids)).startswith(TOUCHDOWN_NODES)
    return Graph.from_links(ids, position, pairs, [x % 360 for x in headings], yaw, is_touchdown)


def read_yaws(nodes: Path) -> dict[str, float]:
    """The heading that the centre of each panorama faces."""
    ids, yaw, _ = _read_nodes(nodes)
    return dict(zip(ids, yaw.tolist(), strict=True))


def read_origin(nodes: Path) -> Point:
    """The point from which `read_graph` measures these nodes' positions."""
    return _origin(nodes, _read_nodes(nodes)[2])


def to_metres(degrees: Floats, origin: Point) -> Floats:
    """[n, 2] latitudes and longitudes, as metres east and north of `origin` on a flat map."""
    north, east = (degrees - origin).T
    east = east - 360 * np.round(east / 360)  # across the date line
    narrowing = np.cos(np.radians(origin[0]))  # meridians draw together towards the poles
    return np.c_[east * METRES_PER_DEGREE * narrowing, north * METRES_PER_DEGREE]


def _origin(nodes: Path, degrees: Floats) -> Point:
    """All maps of New York share an origin. Any other has its own, at its middle latitude."""
    if (abs(degrees - MANHATTAN) < 0.5).all():
        return MANHATTAN
    south, north = degrees[:, 0].min(), degrees[:, 0].max()
    parallels = np.cos(np.radians(degrees[:, 0]))  # their lengths
    if parallels.max() > 1.1 * parallels.min():
        raise VLNError(
            f"{nodes} reaches from latitude {south:g} to {north:g}, which no flat map can hold "
            "in metres. Make a data set of each city"
        )
    return (south + north) / 2, degrees[0, 1]


def _read_nodes(path: Path) -> tuple[list[str], Floats, Floats]:
    """The ids, their yaws [N], and their latitudes and longitudes [N, 2]."""
    found: dict[str, tuple[float, ...]] = {}

    def parse(line: str) -> None:
        name, yaw, latitude, longitude = _fields(line, "id,yaw,latitude,longitude")
        if name in found:
            raise ValueError(f"{name} is listed twice")
        found[as_id(name)] = (as_heading(yaw), *_point(latitude, longitude))

    read_lines(path, parse)
    table = np.array(list(found.values()))
    return list(found), table[:, 0], table[:, 1:]


def _point(latitude: str, longitude: str) -> Point:
    if not (abs(float(latitude)) <= 90 and abs(float(longitude)) <= 180):
        raise ValueError(f"{latitude}, {longitude} is not a latitude and a longitude")
    return float(latitude), float(longitude)


def read_seen_area(path: Path, graph: Graph) -> set[int]:
    """The nodes of the part of the city that training may use."""

    def parse(line: str) -> tuple[int, bool]:
        name, *_, area = _fields(line, "id,yaw,latitude,longitude,area")
        if area not in ("seen", "unseen"):
            raise ValueError(f"the area is {area!r}, not seen or unseen")
        return as_nodes([name], graph.index)[0], area == "seen"

    return {node for node, seen in read_lines(path, parse) if seen}


def read_episodes(path: Path, graph: Graph) -> list[Episode]:
    """Touchdown's or map2seq's JSON lines, or the array of map2seq's first release.

    An episode without a heading starts facing along its route.
    """
    headings = [0.0]

    def parse(entry: Any) -> Episode:
        if "route" in entry:
            text, way, field = entry["instructions"], entry["route"], "initial_heading"
            route = as_nodes(way["pano_path"], graph.index)
        else:
            text, way, field = entry["navigation_text"], entry, "start_heading"
            route = as_nodes(entry["route_panoids"], graph.index)
        if field in way:
            headings.append(as_heading(way[field]))
            heading: float = int(headings[-1]) % 360
        else:
            first_exit = np.isin(graph.neighbours[route[0]], route[1:2]).argmax()
            heading = float(graph.headings[route[0], first_exit])
        name = as_id(entry["instructions_id" if "instructions_id" in entry else "route_id"])
        other = as_id(entry["id"]) if "id" in entry else ""
        return Episode(name, f"{route[0]}-{route[-1]}", as_text(text), route, heading, other)

    episodes = read_episode_records(path, parse)
    check_degrees(path, headings)
    return episodes


def read_places(pois: Path, poi_links: Path, origin: Point = MANHATTAN) -> list[Place]:
    """OpenStreetMap's points of interest, each with the points of its outline."""
    outlines = defaultdict(set)

    def parse_point(line: str) -> None:
        *_, latitude, longitude, name = _fields(line, "node,heading,latitude,longitude,place")
        outlines[float(name)].add(_point(latitude, longitude))

    def parse_place(line: str) -> Place:
        name, latitude, longitude, rest = line.split(",", 3)
        tags = dict(json.loads(rest))
        known = (
            _KIND_OF[value] for key, value in tags.items() if key != "name" and value in _KIND_OF
        )
        kind = next(known, "shop" if "shop" in tags else "other")
        points = outlines[float(name)] | {_point(latitude, longitude)}
        west_first = sorted(points, key=lambda point: point[::-1])
        return Place(tags.get("name", ""), kind, to_metres(np.array(west_first), origin))

    read_lines(poi_links, parse_point)
    return read_lines(pois, parse_place)


def _fields(line: str, layout: str) -> list[str]:
    fields = [field.strip() for field in next(csv.reader([line.rstrip(",")]))]
    if len(fields) != layout.count(",") + 1:
        raise ValueError(f"expected {layout} but found {line!r:.80}")
    return fields
