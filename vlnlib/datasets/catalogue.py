"""The data sets by name: their files, splits and terms."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from vlnlib.datasets import r2r, streets
from vlnlib.datasets.download import data_files, verified
from vlnlib.datasets.folds import FOLDS, OVERLAP, split_of_fold
from vlnlib.datasets.houses import make_houses
from vlnlib.datasets.town import make_town
from vlnlib.datasets.types import Dataset, Episode, Graph, Place, Setting
from vlnlib.errors import VLNError
from vlnlib.files import data_root, digest
from vlnlib.registry import Registry, built_in

STREET_FOLDERS = {
    "map2seq-small": "streets/map2seq/unseen",
    "map2seq": "streets/map2seq/unseen",
    "map2seq-seen": "streets/map2seq/seen",
    "touchdown": "streets/touchdown/seen",
    "touchdown-unseen": "streets/touchdown/unseen",
}
REAL = ("r2r", *STREET_FOLDERS, "touchdown-small")
STREET_SPLITS = ("train", "dev", "test")
GRAPH = ("streets/graph/nodes.txt", "streets/graph/links.txt")
PLACES = ("streets/osm/pois.txt", "streets/osm/poi_links.txt")
AREAS = "streets/graph/areas.txt"
# map2seq-small draws its training episodes from these.
SMALL_POOL = (
    "streets/map2seq/seen/dev.json",
    "streets/map2seq/seen/test.json",
    "streets/map2seq/original/val.json",
    "streets/map2seq/original/test_seen.json",
    "streets/map2seq/original/test_unseen.json",
)
# Real Touchdown episodes on the same map: map2seq-small's fourth split, for testing transfer.
TRANSFER = "streets/touchdown/unseen/dev.json"
PILOT_BUILDINGS = 11  # as many as val-unseen has
TERMS = {
    "r2r/": "R2R (Anderson et al. 2018) and NavGPT's captions (Zhou et al.) derive from "
    "Matterport3D (Chang et al. 2017). The Matterport3D Terms of Use apply.",
    "streets/graph/": "Touchdown's graph and episodes (Chen et al. 2019): CC BY 4.0.",
    "streets/map2seq/": "map2seq (Schumann and Riezler 2021, 2022): no licence of its own is "
    "known; the map2seq_vln repository is Apache-2.0.",
    "streets/osm/": "Places: © OpenStreetMap contributors, ODbL.",
}


def files_of(name: str) -> list[str]:
    """The files of a real data set, as paths under the data root."""
    if name not in REAL:
        raise VLNError(f"there is no data set {name!r} to fetch; choose from {', '.join(REAL)}")
    if name == "touchdown-small":
        return files_of("map2seq-small")
    if name == "r2r":
        return sorted(path for path in data_files() if path.startswith("r2r/"))
    train, *others = (f"{STREET_FOLDERS[name]}/{split}.json" for split in STREET_SPLITS)
    return [
        *GRAPH,
        *PLACES,
        *others,
        *([AREAS, *SMALL_POOL, TRANSFER] if name == "map2seq-small" else [train]),
    ]


@dataclass(frozen=True)
class DatasetKind:
    """What the study knows of a data set before it has read any file."""

    setting: Setting
    load: Callable[[], Dataset]
    checksum: Callable[[], str]  # stands for its content in a run's key, and needs no download
    holds: tuple[str, ...]  # what agents can see in it, the usual first
    splits: tuple[str, str]  # the split that learning curves watch, and the one that is reported
    needs: str = ""  # the real data set whose downloaded files it reads
    settings: dict[str, Any] = field(default_factory=dict)  # that runs on it start from
    generated: bool = False
    folds: tuple[str, ...] = ()  # if it is cross-validated, the data sets that agents train on


DATASETS = Registry[DatasetKind]("data set")
USUAL_SPLITS = {"streets": ("dev", "test"), "rooms": ("val_seen", "val_unseen")}


def load_dataset(name: str) -> Dataset:
    """A data set by name. `town` and `houses` are generated; the others are read from disk."""
    return DATASETS[name].load()


def check_files(name: str) -> None:
    """Raise `MissingData` unless all the downloaded files of a data set are sound."""
    real = DATASETS[name].needs
    if real:
        for path in files_of(real):
            verified(path, real)


def is_generated(name: str) -> bool:
    return name in DATASETS and DATASETS[name].generated


def _generated(setting: Setting, make: Callable[[], Dataset], sees: str) -> DatasetKind:
    load = cache(make)

    @cache
    def checksum() -> str:
        world = load()
        assert world.panoramas is not None
        episodes = [repr(world.episodes(split)) for split in world.splits]
        return digest([episodes, world.captions(), world.panoramas.tobytes().hex()])

    holds = ("panoramas", sees)
    return DatasetKind(setting, load, checksum, holds, USUAL_SPLITS[setting], generated=True)


def _real(name: str, setting: Setting, read: Callable[[], Dataset]) -> DatasetKind:
    return DatasetKind(
        setting,
        load=partial(_read_once, read),
        checksum=lambda: digest([data_files()[path].checksum for path in files_of(name)]),
        holds=("places" if setting == "streets" else "captions", "resnet"),
        splits=USUAL_SPLITS[setting],
        needs=name,
    )


def derived_dataset(real: str, read: Callable[[], Dataset], about: list[Any]) -> DatasetKind:
    """A data set that `read` makes from a real one. `about` is all else that decides it."""
    kind = DATASETS[real]
    return replace(
        kind, load=partial(_read_once, read), checksum=lambda: digest([kind.checksum(), *about])
    )


def _read_once(read: Callable[[], Dataset]) -> Dataset:
    return _read_under(read, data_root())  # the data root can change while Python runs


@cache
def _read_under(read: Callable[[], Dataset], root: Path) -> Dataset:
    return read()


def _load_r2r() -> Dataset:
    def folder(name: str) -> list[Path]:
        return [
            verified(path, "r2r") for path in files_of("r2r") if path.startswith(f"r2r/{name}/")
        ]

    def split(name: str) -> list[Episode]:
        return r2r.read_annotations(verified(f"r2r/annotations/R2R_{name}.json", "r2r"), graph)

    def captions() -> list[list[list[str]]]:
        found = {k: v for path in folder("captions") for k, v in r2r.read_captions(path).items()}
        return [found[viewpoint] for viewpoint in graph.ids]

    graph, buildings = r2r.read_connectivity(folder("connectivity"))
    splits = {name: partial(split, name) for name in ("train", "val_seen", "val_unseen", "test")}
    return Dataset("r2r", "rooms", graph, splits, captions=cache(captions), buildings=buildings)


def _load_r2r_pilot() -> Dataset:
    """R2R for choosing settings. It has none of val-unseen: some training buildings stand in."""
    real = load_dataset("r2r")
    held_out = set(
        sorted(real.training_buildings(), key=digest)[:PILOT_BUILDINGS]
    )  # a fixed shuffle

    def part(split: str, unseen: bool) -> list[Episode]:
        episodes = real.episodes(split)
        return [e for e in episodes if (real.buildings[e.route[0]] in held_out) == unseen]

    splits = {
        "train": partial(part, "train", unseen=False),
        "val_seen": partial(part, "val_seen", unseen=False),
        "val_unseen": partial(part, "train", unseen=True),
    }
    return replace(real, name="r2r-pilot", splits=splits)


def _load_streets(name: str) -> Dataset:
    def split(part: str) -> list[Episode]:
        if (name, part) == ("map2seq-small", "train"):
            return _small_training_split(graph, held_out=split("dev") + split("test"))
        path = TRANSFER if part == "touchdown" else f"{STREET_FOLDERS[name]}/{part}.json"
        return streets.read_episodes(verified(path, name), graph)

    def places() -> list[Place]:
        return streets.read_places(verified(PLACES[0], name), verified(PLACES[1], name))

    graph = streets.read_graph(verified(GRAPH[0], name), verified(GRAPH[1], name))
    parts = (*STREET_SPLITS, "touchdown") if name == "map2seq-small" else STREET_SPLITS
    splits = {part: partial(split, part) for part in parts}
    return Dataset(name, "streets", graph, splits, places=cache(places))


def _small_training_split(graph: Graph, held_out: list[Episode]) -> list[Episode]:
    """Each episode of the pool once, if it is not held out and lies wholly in the seen area."""
    seen = streets.read_seen_area(verified(AREAS, "map2seq-small"), graph)
    pool: dict[str, Episode] = {}
    for path in SMALL_POOL:
        for episode in streets.read_episodes(verified(path, "map2seq-small"), graph):
            pool.setdefault(episode.id, episode)
    taken = {episode.id for episode in held_out}
    return [e for e in pool.values() if e.id not in taken and seen.issuperset(e.route)]


def _load_touchdown_small(name: str, folds: Sequence[int]) -> Dataset:
    """One fold of the 800 real Touchdown episodes, or the dev and test episodes of all folds.

    map2seq's training episodes are added to each fold's. Its dev and test splits are left out,
    because they lie in the area of these Touchdown episodes, which is then no longer new.
    """
    map2seq = load_dataset("map2seq-small")

    def split(part: str) -> list[Episode]:
        own = [e for k in folds for e in split_of_fold(map2seq.episodes("touchdown"), k, part)]
        return map2seq.episodes("train") + own if part == "train" else own

    parts = STREET_SPLITS if len(folds) == 1 else STREET_SPLITS[1:]
    return replace(map2seq, name=name, splits={part: partial(split, part) for part in parts})


def _touchdown_small(name: str, folds: list[int]) -> DatasetKind:
    read = partial(_load_touchdown_small, name, folds)
    kind = derived_dataset("map2seq-small", read, [FOLDS, OVERLAP, folds])
    return replace(kind, needs="touchdown-small")


with built_in("vlnlib.datasets"):
    DATASETS.add("town", _generated("streets", make_town, "places"))
    DATASETS.add("houses", _generated("rooms", make_houses, "captions"))
    DATASETS.add("r2r", _real("r2r", "rooms", _load_r2r))
    DATASETS.add("r2r-pilot", derived_dataset("r2r", _load_r2r_pilot, [PILOT_BUILDINGS]))
    for _name in STREET_FOLDERS:
        DATASETS.add(_name, _real(_name, "streets", partial(_load_streets, _name)))
    _folds = tuple(f"touchdown-small-{k + 1}" for k in range(FOLDS))
    _whole = _touchdown_small("touchdown-small", list(range(FOLDS)))
    DATASETS.add("touchdown-small", replace(_whole, folds=_folds))
    for _fold, _name in enumerate(_folds):
        DATASETS.add(_name, _touchdown_small(_name, [_fold]))
