"""Readers for Room-to-Room: connectivity, annotations and captions."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from vlnlib.datasets.records import as_heading, as_id, as_nodes, as_text, read_records
from vlnlib.datasets.types import Dataset, Episode, Graph
from vlnlib.errors import VLNError
from vlnlib.files import read_json

INSTRUCTIONS_PER_PATH = 3  # 15 paths have a fourth, which the official evaluator ignores
SECTORS = 8


def read_connectivity(paths: Sequence[Path]) -> tuple[Graph, tuple[str, ...]]:
    """All the buildings as one graph, and the building of each node."""

    def parse(view: Any) -> tuple[str, list[float], bool, list[bool]]:
        flags = [view["included"], *view["unobstructed"]]
        if not set(flags) <= {True, False}:
            raise ValueError("included and unobstructed must be true or false")
        position = [float(view["pose"][i]) for i in (3, 7, 11)]
        return as_id(view["image_id"]), position, flags[0], flags[1:]

    ids: list[str] = []
    positions, links, buildings = [], [], []
    for path in paths:
        names, position, included, unobstructed = zip(*read_records(path, parse), strict=True)
        if any(len(row) != len(names) for row in unobstructed):
            raise VLNError(f"{path}: unobstructed must have one entry for each viewpoint")
        kept = np.flatnonzero(included)
        links += (np.argwhere(np.array(unobstructed)[kept][:, kept]) + len(ids)).tolist()
        ids += [names[i] for i in kept]
        positions += [position[i] for i in kept]
        buildings += [path.name.removesuffix("_connectivity.json")] * len(kept)
    return Graph.from_links(ids, np.array(positions), links), tuple(buildings)


def read_annotations(
    path: Path, graph: Graph, per_path: int | None = INSTRUCTIONS_PER_PATH
) -> list[Episode]:
    """One episode for each instruction, with the leaderboard's id `<path_id>_<k>`.

    Only the first `per_path` instructions of a path are read. None reads them all.
    """

    def parse(entry: Any) -> list[Episode]:
        path_id, route = as_id(entry["path_id"]), as_nodes(entry["path"], graph.index)
        heading = math.degrees(as_heading(entry["heading"])) % 360
        if not isinstance(entry["instructions"], list):
            raise ValueError("instructions must be a list")
        texts = entry["instructions"][:per_path]
        return [
            Episode(f"{path_id}_{k}", path_id, as_text(text), route, heading)
            for k, text in enumerate(texts)
        ]

    return [episode for episodes in read_records(path, parse) for episode in episodes]


def read_extra_paths(path: Path, dataset: Dataset) -> list[Episode]:
    """More training episodes, such as a speaker model's. They may not leak the unseen buildings."""
    episodes, building = read_annotations(path, dataset.graph), dataset.buildings
    seen = {building[episode.route[0]] for episode in dataset.episodes("train")}
    routes: dict[str, tuple[int, ...]] = {}
    for episode in episodes:
        where, route = f"{path}, path {episode.path_id}", episode.route
        if building[route[0]] not in seen:
            raise VLNError(f"{where}: {building[route[0]]} is not a training building")
        if len(route) < 2 or any(b not in dataset.graph.neighbours[a] for a, b in pairwise(route)):
            raise VLNError(f"{where}: it must be two or more viewpoints, joined by edges")
        if routes.setdefault(episode.path_id, route) != route:
            raise VLNError(f"{where}: two different paths have this path_id")
    if not episodes:
        raise VLNError(f"{path} holds no instructions")
    return [replace(e, id=f"extra-{e.id}", path_id=f"extra-{e.path_id}") for e in episodes]


def read_captions(path: Path) -> dict[str, list[list[str]]]:
    """Per viewpoint, 8 sectors clockwise from north, each with captions down, middle and top."""
    content = read_json(path)
    try:
        captions = {
            viewpoint: [
                [x.split(":", 1)[1].strip() for x in s.strip().split("\n")] for s in sectors
            ]
            for viewpoint, sectors in content.items()
        }
        if all([len(s) for s in sectors] == [3] * SECTORS for sectors in captions.values()):
            return captions
    except (AttributeError, IndexError, TypeError):
        pass
    raise VLNError(f"{path} must map each viewpoint to {SECTORS} strings of 3 labelled lines")
