"""A user's data set: a folder in R2R's or Touchdown's format, a place, or made in Python."""

import hashlib
import re
import warnings
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse.csgraph import connected_components

from vlnlib.datasets import r2r, streets
from vlnlib.datasets.catalogue import DATASETS, USUAL_SPLITS, DatasetKind, load_dataset
from vlnlib.datasets.distances import Metres
from vlnlib.datasets.parsing import full_id
from vlnlib.datasets.types import SPLITS, Dataset, Episode, Graph, has_goals
from vlnlib.datasets.words import needs_script_rules
from vlnlib.errors import VLNError
from vlnlib.files import digest, user_path
from vlnlib.metrics import ROOM_THRESHOLD
from vlnlib.scoring.episodes import read_own_episodes
from vlnlib.vision.photographs import equirectangular, in_buildings, photographs_of
from vlnlib.vision.place import PLACE_FILE, read_place

# A split's name, and then any suffix that is no part of another name, as in R2R_val_seen_enc.json.
SUFFIX = r"(?:[ ._-](?!seen|unseen|train|val|dev|test|json)[^ ._-]+)*"
SPLIT_FILE = re.compile(rf"(?:^|[ ._-])({'|'.join(SPLITS)})({SUFFIX})\.jsonl?(?:\.gz|\.bz2|\.xz)?$")
Splits = dict[str, list[Episode]]


def register_dataset(
    name: str,
    source: Dataset | Path | str,
    world: str = "",
    splits: tuple[str, str] | None = None,
    **settings: Any,
) -> None:
    """Declare a data set, from a folder or from a `Dataset`. It is read now, once.

    With `world`, the folder holds only episodes, and they lie in that data set's buildings or
    streets. `splits` are the one that learning curves watch and the one that is reported.
    `settings`, such as `max_steps`, apply to every run on it.
    """
    if world and isinstance(source, Dataset):
        raise VLNError("world goes with a folder of episodes; a Dataset has a graph of its own")
    if not (world or isinstance(source, Dataset)):
        place = user_path(source) / PLACE_FILE
        source = read_place(place) if place.exists() else source
    if isinstance(source, Dataset):
        scenery, episodes = source, {split: source.episodes(split) for split in source.splits}
    else:
        folder = user_path(source)
        if not folder.is_dir():
            raise VLNError(f"the data set {name!r} needs a folder, and {folder} is none")
        scenery = load_dataset(world) if world else _read_world(folder)
        episodes = _read_splits(folder, scenery)
    for split, own in episodes.items():
        _check_episodes(own, scenery.graph, f"{name} {split}")
    if world:
        known = DATASETS[world]
        content, holds, needs = known.checksum(), known.holds, known.needs
    else:
        if scenery.setting == "rooms":
            _check_metres(name, scenery.graph, episodes)
        scenery = _in_memory(scenery)
        content, holds, needs = _content(scenery), _holds(scenery), ""
    listed = {split: repr(own) for split, own in episodes.items()}
    checksum = digest([content, listed, *_rules(None if world else scenery, episodes)])
    load = partial(_assemble, _Contents(name, world or scenery, episodes))
    chosen = _choose_splits(name, episodes, splits, USUAL_SPLITS[scenery.setting])
    kind = DatasetKind(scenery.setting, load, lambda: checksum, holds, chosen, needs, settings)
    DATASETS.add(name, kind)


class _Contents:
    """What travels to the processes that train: the episodes, and the world or its name."""

    def __init__(self, name: str, world: Dataset | str, episodes: Splits) -> None:
        self.name, self.world, self.episodes = name, world, episodes


@cache
def _assemble(contents: _Contents) -> Dataset:
    world = load_dataset(contents.world) if isinstance(contents.world, str) else contents.world
    splits = {split: own.copy for split, own in contents.episodes.items()}
    return replace(world, name=contents.name, splits=splits)


def _files(folder: Path, pattern: str) -> list[Path]:
    """The matching files in the folder, and then those one level down. Hidden ones don't count."""
    found = [*sorted(folder.glob(pattern)), *sorted(folder.glob(f"[!._]*/{pattern}"))]
    return [path for path in found if not path.name.startswith(".")]


def _file(folder: Path, name: str) -> Path | None:
    found = _files(folder, name)
    if len(found) > 1:
        raise VLNError(f"{found[0]} and {found[1]} are both {name}; keep one")
    return found[0] if found else None


def _read_world(folder: Path) -> Dataset:
    if connectivity := _files(folder, "*_connectivity.json"):
        return _read_rooms(folder, connectivity)
    nodes, links, pois, outlines = (
        _file(folder, f"{name}.txt") for name in ("nodes", "links", "pois", "poi_links")
    )
    if not (nodes and links):
        raise VLNError(
            f"{folder} holds no graph: neither <building>_connectivity.json files, nor nodes.txt "
            f"and links.txt, nor {PLACE_FILE}. For new episodes in a known world, name it, as in "
            'world="r2r"'
        )
    if bool(pois) != bool(outlines):
        raise VLNError(f"{folder} has only one of pois.txt and poi_links.txt; places need both")
    places = []
    if pois and outlines:
        places = streets.read_places(pois, outlines, streets.read_origin(nodes))
    graph = streets.read_graph(nodes, links)
    photographs = equirectangular(folder / "photographs", graph.yaws)
    return Dataset("", "streets", graph, {}, places.copy, photographs=photographs.copy)


def _read_rooms(folder: Path, connectivity: list[Path]) -> Dataset:
    graph, buildings = r2r.read_connectivity(connectivity)
    files = sorted(folder.glob("captions/[!.]*.json"))
    found = {}
    for file in files:
        for name, sectors in r2r.read_captions(file).items():
            found[name if name in graph.index else full_id(file.stem, name)] = sectors
    if found and (missing := set(graph.ids) - set(found)):
        raise VLNError(f"{folder / 'captions'} lacks viewpoints, such as {min(missing)}")
    captions = [found[viewpoint] for viewpoint in graph.ids if found]
    world = Dataset("", "rooms", graph, {}, captions=captions.copy, buildings=buildings)
    photographs = in_buildings(folder / "photographs", connectivity)
    return replace(world, photographs=photographs.copy)


def _read_splits(folder: Path, world: Dataset) -> Splits:
    """Names with a suffix count only if all have one. Beside train.json, train_old.json is none."""
    names = {
        path: SPLIT_FILE.search(path.name.lower())
        for path in _files(folder, "*.json*")
        if path.parent.name != "captions" and not path.name.endswith("_connectivity.json")
    }
    suffixed = all(found[2] for found in names.values() if found)
    files: dict[str, Path] = {}
    for path, found in names.items():
        if not found or (found[2] and not suffixed):
            problem = f"{folder}: left out {path.name}, whose name ends in none of {SPLITS}"
            warnings.warn(problem, stacklevel=3)
        elif (other := files.setdefault(found[1], path)) != path:
            raise VLNError(f"{other} and {path} are both the split {found[1]}; keep one")
    if not files:
        raise VLNError(f"{folder} holds no episodes: no .json file's name has one of {SPLITS}")
    return {split: read_own_episodes(files[split], world) for split in SPLITS if split in files}


def _check_episodes(episodes: list[Episode], graph: Graph, where: str) -> None:
    if not episodes:
        raise VLNError(f"{where} has no episodes")
    ids, goals = set(), has_goals(episodes)
    for episode in episodes:
        if episode.id in ids:
            raise VLNError(f"{where} has two episodes with the id {episode.id}")
        ids.add(episode.id)
        if not episode.route or not all(0 <= node < len(graph) for node in episode.route):
            raise VLNError(f"{where}, episode {episode.id}: its route is not on the graph")
        if goals and len(episode.route) == 1:
            raise VLNError(f"{where}, episode {episode.id}: unlike the others, it has no goal")
        if jump := graph.first_jump(episode.route):
            a, b = (graph.ids[node] for node in jump)
            raise VLNError(
                f"{where}, episode {episode.id}: its route jumps from {a} to {b} along no edge"
            )


def _check_metres(name: str, graph: Graph, episodes: Splits) -> None:
    """A few routes may end near their start, as in R4R. If most do, the scale is wrong."""
    routes = {episode.route for own in episodes.values() for episode in own}
    start, goal = np.array([(r[0], r[-1]) for r in routes if len(r) > 1], int).reshape(-1, 2).T
    # No walk is shorter than the straight line, so most routes need no search.
    near = np.linalg.norm(graph.position[start] - graph.position[goal], axis=1) < ROOM_THRESHOLD
    if near.sum() > len(start) / 2:
        count = (Metres(graph)(start[near], goal[near]) < ROOM_THRESHOLD).sum()
        if count > len(start) / 2:
            raise VLNError(
                f"{count} of the {len(start)} routes of {name!r} end within {ROOM_THRESHOLD:g} m "
                "of their start, so standing still would succeed. Are the positions in metres?"
            )


def _choose_splits(
    name: str, episodes: Splits, given: tuple[str, str] | None, usual: tuple[str, str]
) -> tuple[str, str]:
    scored = [split for split, own in episodes.items() if split != "train" and has_goals(own)]
    if not scored:
        raise VLNError(f"the data set {name!r} needs a split besides train, with goals to score")
    if given and not (len(given) == 2 and set(given) <= set(scored)):
        raise VLNError(f"splits = {given!r}: choose two from {scored}")
    first, second = given or (usual if set(usual) <= set(scored) else (scored[0], scored[-1]))
    return first, second


def _in_memory(world: Dataset) -> Dataset:
    """The world without its episodes, and with nothing left to read or compute."""
    buildings = world.buildings
    if world.setting == "rooms" and not buildings:
        part = connected_components(world.graph.edges, directed=False)[1]
        buildings = tuple(f"building {k + 1}" for k in part)
    places, captions = world.places().copy, world.captions().copy
    world = replace(world, photographs=photographs_of(world).copy)
    return replace(world, splits={}, places=places, captions=captions, buildings=buildings)


def _holds(world: Dataset) -> tuple[str, ...]:
    symbols = (
        ("places", world.places()) if world.setting == "streets" else ("captions", world.captions())
    )
    photographed = world.photographs().keys() >= set(world.graph.ids)
    pictures = [("panoramas", world.panoramas is not None), ("photographs", photographed)]
    found = [symbols, *pictures, ("exits", True)]
    return tuple(name for name, present in found if present)


def _content(world: Dataset) -> str:
    """A hash of what was read, so line ends and the like don't count."""
    graph, places, checksum = world.graph, world.places(), hashlib.sha256()
    arrays = [graph.position, graph.neighbours, graph.headings, graph.yaw, world.panoramas]
    for array in [*arrays, *(place.outline for place in places)]:
        checksum.update(b"" if array is None else np.ascontiguousarray(array).tobytes())
    names = [(place.name, place.kind) for place in places]
    return digest([graph.ids, world.buildings, world.captions(), names, checksum.hexdigest()])


def _rules(world: Dataset | None, episodes: Splits) -> list[str]:
    """The rules that decide runs on this data, and that the data alone don't show.

    They join its checksum, so that a run which was made without them is never reused.
    """
    rules, texts = [], [episode.instruction for own in episodes.values() for episode in own]
    if world:
        texts += [place.name for place in world.places()]
        texts += [text for node in world.captions() for sector in node for text in sector]
        graph = world.graph
        if world.setting == "streets" and not graph.bars_dead_ends and graph.degree.min() < 2:
            rules.append("dead ends can be entered")
    if any(map(needs_script_rules, texts)):
        rules.append("words follow their script")
    return rules
