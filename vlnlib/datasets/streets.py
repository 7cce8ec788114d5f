"""Readers for Touchdown's street graph, its episodes and map2seq's, and the map's places."""

import csv
import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from vlnlib.datasets.records import as_heading, as_id, as_nodes, as_text, read_lines, read_records
from vlnlib.datasets.types import Episode, Graph, Place

ORIGIN = (40.73, -73.99)  # latitude and longitude in Lower Manhattan, where x = y = 0
METRES_PER_DEGREE = 111_195
EAST_SCALE = float(np.cos(np.radians(ORIGIN[0])))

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


def to_metres(latitude: str, longitude: str) -> tuple[float, float]:
    """East and north of ORIGIN, on a flat map: within 0.1% across Manhattan."""
    if not (abs(float(latitude)) <= 90 and abs(float(longitude)) <= 180):
        raise ValueError(f"{latitude}, {longitude} is not a latitude and a longitude")
    east = (float(longitude) - ORIGIN[1]) * METRES_PER_DEGREE * EAST_SCALE
    return east, (float(latitude) - ORIGIN[0]) * METRES_PER_DEGREE


def read_graph(nodes: Path, links: Path) -> Graph:
    index: dict[str, int] = {}

    def parse_node(line: str) -> tuple[float, ...]:
        name, yaw, latitude, longitude = _fields(line, "id,yaw,latitude,longitude")
        if name in index:
            raise ValueError(f"{name} is listed twice")
        index[name] = len(index)
        return *to_metres(latitude, longitude), 0.0, as_heading(yaw)

    def parse_link(line: str) -> tuple[tuple[int, ...], float]:
        source, heading, target = _fields(line, "source,heading,target")
        return as_nodes([source, target], index), as_heading(heading) % 360

    table = np.array(read_lines(nodes, parse_node))
    pairs, headings = zip(*read_lines(links, parse_link), strict=True)
    return Graph.from_links(list(index), table[:, :3], pairs, headings, yaw=table[:, 3])


def read_yaws(nodes: Path) -> dict[str, float]:
    """The heading that the centre of each panorama faces."""

    def parse(line: str) -> tuple[str, float]:
        name, yaw, *_ = _fields(line, "id,yaw,latitude,longitude")
        return name, as_heading(yaw)

    return dict(read_lines(nodes, parse))


def read_seen_area(path: Path, graph: Graph) -> set[int]:
    """The nodes of the part of the city that training may use."""

    def parse(line: str) -> tuple[int, bool]:
        name, *_, area = _fields(line, "id,yaw,latitude,longitude,area")
        if area not in ("seen", "unseen"):
            raise ValueError(f"the area is {area!r}, not seen or unseen")
        return as_nodes([name], graph.index)[0], area == "seen"

    return {node for node, seen in read_lines(path, parse) if seen}


def read_episodes(path: Path, graph: Graph) -> list[Episode]:
    """Touchdown's or map2seq's JSON lines, or the array of map2seq's first release."""

    def parse(entry: Any) -> Episode:
        if "route" in entry:
            text, way = entry["instructions"], entry["route"]
            nodes, heading = way["pano_path"], way["initial_heading"]
        else:
            text, nodes = entry["navigation_text"], entry["route_panoids"]
            heading = entry["start_heading"]
        name = as_id(entry["instructions_id" if "instructions_id" in entry else "route_id"])
        route = as_nodes(nodes, graph.index)
        path_id = f"{route[0]}-{route[-1]}"
        other = as_id(entry["id"]) if "id" in entry else ""
        return Episode(name, path_id, as_text(text), route, int(as_heading(heading)) % 360, other)

    return read_records(path, parse)


def read_places(pois: Path, poi_links: Path) -> list[Place]:
    """OpenStreetMap's points of interest, each with the points of its outline."""
    outlines = defaultdict(set)

    def parse_point(line: str) -> None:
        *_, latitude, longitude, name = _fields(line, "node,heading,latitude,longitude,place")
        outlines[float(name)].add(to_metres(latitude, longitude))

    def parse_place(line: str) -> Place:
        name, latitude, longitude, rest = line.split(",", 3)
        tags = dict(json.loads(rest))
        known = (
            _KIND_OF[value] for key, value in tags.items() if key != "name" and value in _KIND_OF
        )
        kind = next(known, "shop" if "shop" in tags else "other")
        points = sorted(outlines[float(name)] | {to_metres(latitude, longitude)})
        return Place(tags.get("name", ""), kind, np.array(points))

    read_lines(poi_links, parse_point)
    return read_lines(pois, parse_place)


def _fields(line: str, layout: str) -> list[str]:
    fields = [field.strip() for field in next(csv.reader([line.rstrip(",")]))]
    if len(fields) != layout.count(",") + 1:
        raise ValueError(f"expected {layout} but found {line!r:.80}")
    return fields
