"""The data sets by name: their files, splits and terms."""

from functools import cache, partial
from pathlib import Path

from vlnlib.datasets import r2r, streets
from vlnlib.datasets.download import sources, verified
from vlnlib.datasets.houses import make_houses
from vlnlib.datasets.town import make_town
from vlnlib.datasets.types import Dataset, Episode, Graph, Place
from vlnlib.errors import VLNError
from vlnlib.files import data_root, digest

GENERATED = {"town": make_town, "houses": make_houses}
STREET_FOLDERS = {
    "map2seq-small": "streets/map2seq/unseen",
    "map2seq": "streets/map2seq/unseen",
    "map2seq-seen": "streets/map2seq/seen",
    "touchdown": "streets/touchdown/seen",
    "touchdown-unseen": "streets/touchdown/unseen",
}
REAL = ("r2r", *STREET_FOLDERS)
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
    if name == "r2r":
        return sorted(path for path in sources() if path.startswith("r2r/"))
    train, *others = (f"{STREET_FOLDERS[name]}/{split}.json" for split in STREET_SPLITS)
    return [
        *GRAPH,
        *PLACES,
        *others,
        *([AREAS, *SMALL_POOL, TRANSFER] if name == "map2seq-small" else [train]),
    ]


def dataset_checksum(name: str) -> str:
    """A hash of all the data. A missing or altered file is an error."""
    for path in [] if name in GENERATED else files_of(name):
        verified(path, name)
    return expected_checksum(name)


def expected_checksum(name: str) -> str:
    """`dataset_checksum` of sound files. It needs none of them."""
    if name in GENERATED:
        return _generated_checksum(name)
    return digest([sources()[path].checksum for path in files_of(name)])


@cache
def _generated_checksum(name: str) -> str:
    world = load_dataset(name)
    assert world.panoramas is not None
    episodes = [repr(world.episodes(split)) for split in world.splits]
    return digest([episodes, world.captions(), world.panoramas.tobytes().hex()])


def load_dataset(name: str) -> Dataset:
    """A data set by name. `town` and `houses` are generated; the others are read from disk."""
    if name not in (*GENERATED, *REAL):
        choices = ", ".join([*GENERATED, *REAL])
        raise VLNError(f"there is no data set {name!r}; choose from {choices}")
    return _load(name, data_root())


@cache
def _load(name: str, root: Path) -> Dataset:  # `root` only keys the cache
    if name in GENERATED:
        return GENERATED[name]()
    return _load_r2r() if name == "r2r" else _load_streets(name)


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
