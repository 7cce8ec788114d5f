"""Readers for Room-to-Room: connectivity, annotations and captions."""

import math
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from vlnlib.datasets.distances import Metres
from vlnlib.datasets.parsing import (
    as_id,
    as_nodes,
    as_radians,
    as_text,
    full_id,
    read_episode_records,
    read_records,
)
from vlnlib.datasets.types import NO_EXIT, Dataset, Episode, Graph
from vlnlib.errors import VLNError
from vlnlib.files import read_json

INSTRUCTIONS_PER_PATH = 3  # 15 paths have a fourth, which the official evaluator ignores
SECTORS = 8


def read_connectivity(paths: Sequence[Path]) -> tuple[Graph, tuple[str, ...]]:
    """All the buildings as one graph, and the building of each node.

    If two buildings use one image_id, every node's id is `<building>_<image_id>`.
    """

    def parse(view: Any) -> tuple[str, list[float], bool, list[bool]]:
        flags = [view["included"], *view["unobstructed"]]
        if not set(flags) <= {True, False}:
            raise ValueError("included and unobstructed must be true or false")
        position = [float(view["pose"][i]) for i in (3, 7, 11)]
        if not np.isfinite(position).all():
            raise ValueError("its pose must be finite numbers")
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
    if not links:
        raise VLNError(f"{paths[0]}: no two viewpoints are included and unobstructed")
    if len(set(ids)) < len(ids):
        ids = list(map(full_id, buildings, ids))
    for name, count in Counter(ids).items():
        if count > 1:
            raise VLNError(f"{paths[0].parent}: the viewpoint {name} is listed twice")
    return Graph.from_links(ids, np.array(positions), links), tuple(buildings)


def read_annotations(
    path: Path, graph: Graph, per_path: int | None = INSTRUCTIONS_PER_PATH
) -> list[Episode]:
    """An episode for each of a record's first `per_path` instructions. None reads them all."""
    so_far: Counter[str] = Counter()

    def parse(entry: Any) -> list[Episode]:
        path_id = as_id(entry["path_id"])
        route = as_nodes(entry["path"], graph.index, entry.get("scan"))
        heading = math.degrees(as_radians(entry.get("heading", 0))) % 360
        texts = entry["instruction"] if "instruction" in entry else entry["instructions"]
        first = 0
        if not isinstance(texts, list):  # the path's instructions have a record each
            texts, first = [texts], so_far[path_id]
            so_far[path_id] += 1
        episodes = []
        for k, text in enumerate(texts[:per_path], first):
            name, other = _names(entry, path_id, k, alone=len(texts) == 1)
            episodes.append(Episode(name, path_id, as_text(text), route, heading, other))
        return episodes

    return [episode for record in read_episode_records(path, parse) for episode in record]


def _names(entry: Any, path_id: str, k: int, alone: bool) -> tuple[str, str]:
    """The `id` and `other_id` of a path's instruction k, which may be `alone` in its record."""
    if alone and "instr_id" in entry:
        return as_id(entry["instr_id"]), ""
    if alone and "instruction_id" in entry:  # RxR's, and HAMT's name for it
        return as_id(entry["instruction_id"]), f"{path_id}_{as_id(entry['instruction_id'])}"
    if alone and str(entry.get("key")).startswith(f"{path_id}_"):
        return as_id(entry["key"]), ""
    if entry.get("id") is not None:  # REVERIE's, which has a record for each object at a path's end
        return f"{path_id}_{k}", f"{as_id(entry['id'])}_{k}"
    return f"{path_id}_{k}", ""


def read_extra_paths(path: Path, dataset: Dataset) -> list[Episode]:
    """More training episodes, such as a speaker model's, but none that a run is scored on.

    A path of just a start and a goal, as in EnvDrop's file, stands for the shortest way between.
    """
    graph, building = dataset.graph, dataset.buildings
    listed = read_annotations(path, graph, per_path=None)
    episodes = [episode for episode in listed if episode.instruction]
    if not episodes:
        raise VLNError(f"{path} holds no instructions. Have a speaker model write them first")
    seen = dataset.training_buildings()
    shortest = _shortest_paths(graph, [e.route for e in episodes if len(e.route) == 2])
    routes: dict[str, tuple[int, ...]] = {}
    for episode in episodes:
        where, route = f"{path}, path {episode.path_id}", shortest.get(episode.route, episode.route)
        if building[route[0]] not in seen:
            raise VLNError(f"{where}: {building[route[0]]} is not a training building")
        if len(route) < 2 or graph.first_jump(route):
            raise VLNError(
                f"{where}: it must be two or more viewpoints, joined by edges, "
                "or just a start and a goal in one building"
            )
        if routes.setdefault(episode.path_id, route) != route:
            raise VLNError(f"{where}: two different paths have this path_id")
    held_out = {(e.route[0], e.route[-1]) for e in dataset.held_out()}
    kept = [e for e in episodes if (e.route[0], e.route[-1]) not in held_out]
    if not kept:
        raise VLNError(f"{path}: every path has the start and the goal of a held-out episode")
    if len(kept) < len(listed):
        warnings.warn(
            f"{path}: left out {len(listed) - len(kept)} of {len(listed)} instructions: "
            f"{len(episodes) - len(kept)} for the start and the goal of a held-out episode, and "
            f"{len(listed) - len(episodes)} for being blank",
            stacklevel=2,
        )
    return [
        replace(e, id=f"extra-{e.id}", path_id=f"extra-{e.path_id}", route=routes[e.path_id])
        for e in kept
    ]


def _shortest_paths(
    graph: Graph, pairs: list[tuple[int, ...]]
) -> dict[tuple[int, ...], tuple[int, ...]]:
    """The shortest path for each of B (start, goal) pairs that has one, all walked at once."""
    if not pairs:
        return {}
    metres = Metres(graph)
    pairs = [pair for pair in pairs if metres.building[pair[0]] == metres.building[pair[1]]]
    here, goal = np.array(pairs, np.int64).reshape(-1, 2).T
    steps = [here]
    while (here != goal).any():
        exits = graph.neighbours[here]  # [B, K]
        by_exit = metres(here[:, None], exits) + metres(exits, goal[:, None])
        best = np.where(exits == NO_EXIT, np.inf, by_exit).argmin(1)
        here = np.where(here == goal, goal, exits[np.arange(len(exits)), best])
        steps.append(here)
    walks = np.transpose(steps).tolist()
    return {pair: tuple(dict.fromkeys(walk)) for pair, walk in zip(pairs, walks, strict=True)}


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
