"""Readers for Room-to-Room: connectivity, annotations and captions."""

import math
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from vlnlib.datasets.distances import Metres
from vlnlib.datasets.records import as_heading, as_id, as_nodes, as_text, read_records
from vlnlib.datasets.types import NO_EXIT, Dataset, Episode, Graph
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
    graph = Graph.from_links(ids, np.array(positions), links)
    for node, name in enumerate(ids):
        if (other := graph.index[name]) != node:
            raise VLNError(
                f"{paths[0].parent}: the image_id {name!r} is used in {buildings[node]} and again "
                f"in {buildings[other]}; give every viewpoint its own"
            )
    return graph, tuple(buildings)


def read_annotations(
    path: Path, graph: Graph, per_path: int | None = INSTRUCTIONS_PER_PATH
) -> list[Episode]:
    """One episode for each instruction, with the leaderboard's id `<path_id>_<k>`.

    Only the first `per_path` instructions of a record are read. None reads them all. A record may
    instead hold one `instruction`, and then its `instr_id`, if it has one, names the episode.
    """
    return [episode for record in _read_paths(path, graph) for episode in record[:per_path]]


def _read_paths(path: Path, graph: Graph) -> list[list[Episode]]:
    """The episodes of each record."""
    so_far: Counter[str] = Counter()

    def parse(entry: Any) -> list[Episode]:
        path_id, route = as_id(entry["path_id"]), as_nodes(entry["path"], graph.index)
        heading = math.degrees(as_heading(entry["heading"])) % 360
        texts = entry["instruction"] if "instruction" in entry else entry["instructions"]
        if isinstance(texts, list):
            named = {f"{path_id}_{k}": text for k, text in enumerate(texts)}
        else:
            named = {as_id(entry.get("instr_id", f"{path_id}_{so_far[path_id]}")): texts}
            so_far[path_id] += 1
        return [Episode(k, path_id, as_text(text), route, heading) for k, text in named.items()]

    return read_records(path, parse)


def read_extra_paths(path: Path, dataset: Dataset) -> list[Episode]:
    """More training episodes, such as a speaker model's. They may not leak the unseen buildings.

    A path of just a start and a goal, as in EnvDrop's file, stands for the shortest way between.
    """
    graph, building, records = dataset.graph, dataset.buildings, _read_paths(path, dataset.graph)
    episodes = [e for record in records for e in record[:INSTRUCTIONS_PER_PATH] if e.instruction]
    if not episodes:
        raise VLNError(f"{path} holds no instructions. Have a speaker model write them first")
    seen = {building[episode.route[0]] for episode in dataset.episodes("train")}
    shortest = _shortest_paths(graph, [e.route for e in episodes if len(e.route) == 2])
    exits = graph.neighbours.tolist()
    routes: dict[str, tuple[int, ...]] = {}
    for episode in episodes:
        where, route = f"{path}, path {episode.path_id}", shortest.get(episode.route, episode.route)
        if building[route[0]] not in seen:
            raise VLNError(f"{where}: {building[route[0]]} is not a training building")
        if len(route) < 2 or any(b not in exits[a] for a, b in pairwise(route)):
            raise VLNError(
                f"{where}: it must be two or more viewpoints, joined by edges, "
                "or just a start and a goal in one building"
            )
        if routes.setdefault(episode.path_id, route) != route:
            raise VLNError(f"{where}: two different paths have this path_id")
    if unused := sum(map(len, records)) - len(episodes):
        warnings.warn(
            f"{path}: left out {unused} of {unused + len(episodes)} instructions, for being blank "
            f"or after the first {INSTRUCTIONS_PER_PATH} of their record",
            stacklevel=2,
        )
    _warn_of_leaks(path, set(routes.values()), dataset)
    return [
        replace(e, id=f"extra-{e.id}", path_id=f"extra-{e.path_id}", route=routes[e.path_id])
        for e in episodes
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


def _warn_of_leaks(path: Path, routes: set[tuple[int, ...]], dataset: Dataset) -> None:
    for split in [name for name in dataset.splits if name != "train"]:
        held_out = {(e.route[0], e.route[-1]) for e in dataset.episodes(split)}
        if leaked := sum((route[0], route[-1]) in held_out for route in routes):
            warnings.warn(
                f"{path}: {leaked} of its {len(routes)} routes are {split}'s, which the run "
                "reports. Training on them will flatter that split's scores",
                stacklevel=3,
            )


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
