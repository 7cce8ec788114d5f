"""A place of your own: 360° photographs, and one small file of spots, links and routes."""

import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from vlnlib.datasets import (
    SPLITS,
    Dataset,
    Episode,
    Graph,
    as_heading,
    as_id,
    as_nodes,
    as_text,
    parse_each,
)
from vlnlib.errors import VLNError
from vlnlib.files import read_json
from vlnlib.vision.photographs import equirectangular, heading_of

PLACE_FILE = "place.json"
T = TypeVar("T")
Headings = dict[str, float | None]


def read_place(path: Path) -> Dataset:
    """The place that a file describes. Its photographs lie beside it, or in `photographs`."""
    content, graph, headings = _read(path)
    photographs = equirectangular(path.parent, headings)
    if missing := [name for name in graph.ids if name not in photographs]:
        raise VLNError(
            f"{path.parent} lacks the photographs of {len(missing)} of its {len(graph)} spots, "
            f"such as {missing[0]}.jpg"
        )
    graph = replace(graph, yaw=np.array([heading_of(photographs[name]) for name in graph.ids]))
    splits = {s: _episodes(path, content, s, graph).copy for s in SPLITS if s in content}
    if not splits:
        raise VLNError(f"{path} has no routes: list them under some of {', '.join(SPLITS)}")
    setting = content.get("setting", "rooms")
    return Dataset("", setting, graph, splits, photographs=photographs.copy)


def read_headings(path: Path) -> Headings:
    """The heading that the centre of each spot's photograph faces, where the file gives one."""
    return _read(path)[2]


def _read(path: Path) -> tuple[dict[str, Any], Graph, Headings]:
    content = read_json(path)
    try:
        _check_fields(content, ("setting", "spots", "links", *SPLITS))
        if (setting := content.get("setting", "rooms")) not in ("rooms", "streets"):
            raise ValueError(f"the setting is {setting!r:.60}, not rooms or streets")
    except ValueError as error:
        raise VLNError(f"{path}: {error}") from None
    index: dict[str, int] = {}
    headings: Headings = {}

    def parse_spot(spot: Any) -> list[float]:
        _check_fields(spot, ("id", "position", "heading"))
        if (name := _name(spot["id"])) in index:
            raise ValueError(f"{name} is listed twice")
        index[name] = len(index)
        position = np.array(spot["position"], float)
        if position.shape not in ((2,), (3,)) or not np.isfinite(position).all():
            raise ValueError("its position must be [east, north] or [east, north, up], in metres")
        headings[name] = as_heading(spot["heading"]) % 360 if "heading" in spot else None
        return [*position, 0.0][:3]

    def parse_link(link: Any) -> tuple[int, ...]:
        if not isinstance(link, list) or len(link) != 2:
            raise ValueError(f'expected two spots, as in ["hall", "den"], but found {link!r:.60}')
        a, b = as_nodes(map(_name, link), index)
        if (table[a, :2] == table[b, :2]).all():
            raise ValueError(f"{link[0]} and {link[1]} are at one position, so it has no direction")
        return a, b

    table = np.array(_each(path, content, "spots", parse_spot))
    links = {
        pair for a, b in _each(path, content, "links", parse_link) for pair in [(a, b), (b, a)]
    }
    return content, Graph.from_links(list(index), table, sorted(links)), headings


def _episodes(path: Path, content: dict[str, Any], split: str, graph: Graph) -> list[Episode]:
    """One for each instruction, named as in R2R. A route with no id is named as in `test3`."""
    numbers = count(1)

    def parse(route: Any) -> list[Episode]:
        _check_fields(route, ("id", "path", "heading", "instructions"))
        name, texts = as_id(route.get("id", f"{split}{next(numbers)}")), route["instructions"]
        if not isinstance(route["path"], list):
            raise ValueError("its path must be a list of spots")
        nodes = as_nodes(map(_name, route["path"]), graph.index)
        texts = [as_text(text) for text in (texts if isinstance(texts, list) else [texts])]
        if not (texts and all(texts)):
            raise ValueError("it needs instructions, and none may be blank")
        heading = as_heading(route.get("heading", 0)) % 360
        return [Episode(f"{name}_{k}", name, text, nodes, heading) for k, text in enumerate(texts)]

    return [episode for route in _each(path, content, split, parse) for episode in route]


def _each(path: Path, content: dict[str, Any], field: str, parse: Callable[[Any], T]) -> list[T]:
    if not (isinstance(items := content.get(field), list) and items):
        raise VLNError(f"{path} needs {field!r}, as a list that is not empty")
    return parse_each(path, ((f"{field}, entry {k}", x) for k, x in enumerate(items, 1)), parse)


def _check_fields(record: Any, known: Sequence[str]) -> None:
    """A mistyped `heading` would otherwise turn a photograph to the north without a word."""
    if not isinstance(record, dict):
        raise ValueError(f"expected an object, but found {record!r:.60}")
    if unknown := [field for field in record if field not in known]:
        raise ValueError(f"there is no field {unknown[0]!r:.60}; choose from {', '.join(known)}")


def _name(value: object) -> str:
    return unicodedata.normalize("NFC", as_id(value))
