"""The nouns of navigation: a graph, an episode, a place, and the data set that holds them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from vlnlib.errors import VLNError

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Setting = Literal["streets", "rooms"]
NO_EXIT = -1
# The names that a user's splits may have, in the order in which they are preferred.
SPLITS = (
    *("train", "val_seen", "dev_seen", "dev", "val", "val_unseen", "dev_unseen"),
    *("test_seen", "test", "test_unseen"),
)


def bearing(offset: Floats) -> Floats:
    """The compass heading of [..., (east, north, ...)] offsets: degrees clockwise from north."""
    return np.asarray(np.degrees(np.arctan2(offset[..., 0], offset[..., 1])) % 360)


@dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """N nodes, numbered from 0, each with at most K exits."""

    ids: tuple[str, ...]  # [N] the names that files use
    position: Floats  # [N, 3] metres east, north and up
    neighbours: Ints  # [N, K] where each exit leads, padded with NO_EXIT
    headings: Floats  # [N, K] each exit's compass heading
    yaw: Floats | None = None  # [N] the heading that a street panorama's picture is centred on
    bars_dead_ends: bool = False  # Touchdown's rule: its dead ends are where the map was cut off

    @classmethod
    def from_links(
        cls,
        ids: Sequence[str],
        position: Floats,
        links: Sequence[Sequence[int]],
        headings: Sequence[float] | None = None,
        yaw: Floats | None = None,
        bars_dead_ends: bool = False,
    ) -> "Graph":
        """Build from directed (source, target) links. A node's exits keep the links' order.

        A link that is listed again counts once.
        """
        source, target = np.array(links).T
        angle = np.array(headings or bearing(position[target] - position[source]))
        first = np.sort(np.unique(np.c_[source, target, angle], axis=0, return_index=True)[1])
        source, target, angle = source[first], target[first], angle[first]
        order = np.argsort(source, kind="stable")
        slot = np.empty_like(source)
        slot[order] = np.arange(len(order)) - np.searchsorted(source[order], source[order])
        neighbours = np.full((len(ids), slot.max() + 1), NO_EXIT)
        neighbours[source, slot] = target
        table = np.zeros(neighbours.shape)
        table[source, slot] = angle
        return cls(tuple(ids), position, neighbours, table, yaw, bars_dead_ends)

    def plus(self, other: "Graph") -> "Graph":
        """Both graphs as one, with no link between them. The other's node n becomes N + n."""
        width = max(self.neighbours.shape[1], other.neighbours.shape[1])

        def stack(first: np.ndarray, second: np.ndarray, padding: int) -> np.ndarray:
            both = np.full((len(first) + len(second), width), padding, first.dtype)
            both[: len(first), : first.shape[1]] = first
            both[len(first) :, : second.shape[1]] = second
            return both

        links = np.where(other.neighbours == NO_EXIT, NO_EXIT, other.neighbours + len(self))
        return Graph(
            self.ids + other.ids,
            np.concatenate([self.position, other.position]),
            stack(self.neighbours, links, NO_EXIT),
            stack(self.headings, other.headings, 0),
            None if self.yaw is None or other.yaw is None else np.r_[self.yaw, other.yaw],
            self.bars_dead_ends,
        )

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return f"Graph({len(self):,} nodes, {self.degree.sum():,} links)"

    @cached_property
    def index(self) -> dict[str, int]:
        return {name: node for node, name in enumerate(self.ids)}

    @property
    def yaws(self) -> dict[str, float]:
        """Each node's yaw by its id. In a graph without any, pictures are centred on north."""
        yaw = np.zeros(len(self)) if self.yaw is None else self.yaw
        return dict(zip(self.ids, yaw.tolist(), strict=True))

    def first_jump(self, path: Sequence[int], either_way: bool = False) -> tuple[int, int] | None:
        """The first two nodes in a row that no link joins, or None if the path can be walked.

        With `either_way`, a link may also be walked against its direction.
        """
        for a, b in pairwise(path):
            if b not in self._exits[a] and not (either_way and a in self._exits[b]):
                return a, b
        return None

    @cached_property
    def _exits(self) -> list[list[int]]:
        return [[n for n in row if n != NO_EXIT] for row in self.neighbours.tolist()]

    @cached_property
    def degree(self) -> Ints:
        return np.asarray((self.neighbours != NO_EXIT).sum(1))

    @cached_property
    def edges(self) -> csr_array:
        """[N, N] sparse and symmetric: each edge's length in metres, ignoring direction."""
        source, slot = np.nonzero(self.neighbours != NO_EXIT)
        target = self.neighbours[source, slot]
        metres = np.linalg.norm(self.position[target] - self.position[source], axis=1)
        # Two panoramas can share a position, and a stored zero would not count as an edge.
        links = csr_array((metres.clip(1e-9), (source, target)), shape=(len(self), len(self)))
        return csr_array(links.maximum(links.T))


@dataclass(frozen=True)
class Episode:
    """One instruction, and the route that it describes."""

    id: str
    path_id: str  # shared by the episodes that describe one route
    instruction: str
    route: tuple[int, ...]  # start to goal; only the start where the goal is withheld
    heading: float  # the compass heading at the start
    # Some files name an episode twice, and trajectories may use either name. In map2seq, `id`
    # above is the record's instructions_id, and this is its id.
    other_id: str = field(default="", repr=False, compare=False)


def has_goals(episodes: Sequence[Episode]) -> bool:
    return any(len(episode.route) > 1 for episode in episodes)


@dataclass(frozen=True, eq=False)
class Place:
    """A landmark."""

    name: str
    kind: str
    outline: Floats  # [points, 2] metres east and north


@dataclass(frozen=True, eq=False)
class Photograph:
    """Where a node's 360° picture is stored, and which way it faces."""

    files: tuple[Path, ...]  # one picture, or a skybox's six faces
    # The compass heading of an equirectangular picture's centre; None for what its camera recorded
    heading: float | None = None
    rotation: Floats | None = None  # [3, 3] of a skybox: its camera's axes to east, north and up
    scan: str = ""  # Matterport's name for a skybox's building


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """A world and its episodes. Files are read when first needed."""

    name: str
    setting: Setting
    graph: Graph
    splits: Mapping[str, Callable[[], list[Episode]]]
    places: Callable[[], list[Place]] = list
    captions: Callable[[], list[list[list[str]]]] = list  # [N][8 sectors][captions]
    buildings: tuple[str, ...] = ()  # [N] in rooms
    panoramas: NDArray[np.uint8] | None = None  # [N, 3, height, width] in generated worlds
    photographs: Callable[[], dict[str, Photograph]] = dict  # by id, in a user's data set
    _episodes: dict[str, list[Episode]] = field(default_factory=dict, init=False)

    def __repr__(self) -> str:
        return f"Dataset({self.name!r}, {self.graph}, splits {', '.join(self.splits)})"

    def episodes(self, split: str) -> list[Episode]:
        if split not in self.splits:
            raise VLNError(f"{self.name} has no split {split!r}; choose from {list(self.splits)}")
        if split not in self._episodes:
            self._episodes[split] = self.splits[split]()
        return list(self._episodes[split])

    def held_out(self) -> list[Episode]:
        """The episodes of every split but "train"."""
        return [e for split in self.splits if split != "train" for e in self.episodes(split)]

    def training_buildings(self) -> set[str]:
        return {self.buildings[episode.route[0]] for episode in self.episodes("train")}
