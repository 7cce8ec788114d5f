"""What Scout sees besides the papers' observations: words in view, and a little geometry."""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from scipy.spatial import KDTree
from torch import Tensor

from vlnlib.datasets import (
    SECTORS,
    Dataset,
    Episode,
    Graph,
    Place,
    split_words,
    street_directions,
    word_key,
)
from vlnlib.envs import FORWARD, LEFT, RIGHT, RoomEnv, State, StreetEnv, Views, nearest, rows
from vlnlib.extras.templates import traffic
from vlnlib.models import UNKNOWN
from vlnlib.training import Vocabulary

NO_WORD = -1
STREET_HOPS = 3  # nodes over which Scout measures the direction of a street
SIGN_METRES, SIGN_WORDS = 40.0, 32  # metres, and how many words are kept: the nearest
MARKS = (-25.0, -12.0, 0.0, 12.0, 25.0)  # metres ahead: a word's place is told by these
CAPTION_WORDS = 48  # how many are kept of a viewpoint's: the most frequent there
FILLERS = {"a", "an", "the", "and", "of", "with", "in", "on", "is", "to", "it", "s", ".", ","}
ALSO_CALLED = {  # more words by which a kind of place is matched
    "signal": "light",
    "cafe": "coffee",
    "bike rental": "bicycle",
    "grocery": "market",
    "park": "garden playground",
    "theatre": "museum",
}


class StreetSighting(NamedTuple):
    view: Tensor  # the first three are those of `StreetObservation`
    previous_action: Tensor
    key_point: Tensor
    bearings: Tensor  # [..., 3] radians: of the street faced, and of those to its left and right
    keys: Tensor  # [..., W] of the words in view
    where: Tensor  # [..., W, 10] each word's nearness to the 5 marks on the left, then the right


class RoomSighting(NamedTuple):
    views: Tensor  # the first six are those of `RoomObservation`
    view_angles: Tensor
    candidate_view: Tensor
    candidate_angles: Tensor
    is_candidate: Tensor
    previous_action: Tensor
    offsets: Tensor  # [..., K, 3] metres east, north and up to each candidate
    sector: Tensor  # [..., K] the sector that each candidate lies in
    keys: Tensor  # [..., W] of the words in this viewpoint's captions
    where: Tensor  # [..., W, 8] the share of each sector's captions that hold the word


class ScoutStreets(StreetEnv):
    """The names and kinds of places within SIGN_METRES, and the directions of the streets."""

    def __init__(
        self,
        dataset: Dataset,
        episodes: Iterable[Episode],
        views: Callable[[StreetEnv], Views] | None,
        whole_streets: bool = False,
    ) -> None:
        super().__init__(dataset.graph, episodes, views)
        self.keys, self.offsets = _signs(dataset)
        # A start may face no exit. It then sees what it would after its heading has snapped.
        onward = self.after[:, FORWARD]
        pose = torch.where(self.node[onward] == self.node, onward, torch.arange(len(onward)))
        faced = (self._street_bearing() if whole_streets else self._bearing())[pose]
        self.bearings = torch.stack([faced, *faced[self.after[:, [LEFT, RIGHT]]].T], 1)

    def observe(self, state: State) -> StreetSighting:  # type: ignore[override]
        node, heading = self.node.take(state.pose), self.heading.take(state.pose).float().deg2rad()
        east, north = rows(self.offsets, node).unbind(-1)
        sin, cos = heading.sin()[..., None], heading.cos()[..., None]
        ahead, right = east * sin + north * cos, (east * cos - north * sin > 0)[..., None]
        near = (1 - (ahead[..., None] - torch.tensor(MARKS)).abs() / 16).relu()
        return StreetSighting(
            *super().observe(state),
            rows(self.bearings, state.pose),
            rows(self.keys, node),
            torch.cat([near * ~right, near * right], -1),
        )

    def _street_bearing(self) -> Tensor:
        """[P] the direction of the street that each pose faces, as a person would judge it.

        Between junctions it is judged looking back, along the street that the agent has come by.
        """
        is_faced = (self.exits[self.node] == self.heading[:, None]) & (
            self.neighbours[self.node] >= 0
        )
        ahead = _street_table(self.graph)[self.node, is_faced.byte().argmax(1)]
        mid_block = torch.from_numpy(self.graph.degree == 2)[self.node]
        return torch.where(mid_block, ahead[self.after[:, LEFT]] + 180, ahead).deg2rad().float()

    def _bearing(self) -> Tensor:
        """[P] the direction of the street that each pose faces, in radians.

        A single edge can point far from its street, so the direction is measured over STREET_HOPS
        nodes. At a junction those are the next nodes along the exit. Between junctions they are
        the nodes that the agent has just passed.
        """
        xy, pose = torch.from_numpy(self.graph.position[:, :2]), torch.arange(len(self.node))
        dead_end = torch.from_numpy(self.graph.degree < 2)[self.node]
        far = torch.where(self.junction, pose, self.after[:, LEFT])  # mid-block, that is a U-turn
        for _ in range(STREET_HOPS):
            onward = self.after[far, FORWARD]
            far = torch.where(dead_end[onward], far, onward)  # a dead end would turn it round
        east, north = (xy[self.node[far]] - xy[self.node]).T * torch.where(self.junction, 1, -1)
        stuck = self.node[far] == self.node  # before a dead end
        if not self.graph.bars_dead_ends:
            stuck |= dead_end
        return torch.where(stuck, self.heading.deg2rad(), east.atan2(north)).float()


@lru_cache(1)
def _street_table(graph: Graph) -> Tensor:
    """[N, K] degrees."""
    table = np.zeros(graph.headings.shape)
    for node, degree in enumerate(graph.degree.tolist()):
        table[node, :degree] = street_directions(graph, node)
    return torch.from_numpy(table)


def with_traffic(views: Callable[[StreetEnv], Views], env: StreetEnv) -> Views:
    """Two more numbers in each view: the cosine and sine of the traffic's angle to the heading."""
    angle = (torch.from_numpy(traffic(env.graph))[env.node] - env.heading).float().deg2rad()
    flow, see = 2 * torch.stack([angle.cos(), angle.sin()], 1), views(env)
    return lambda state: torch.cat([see(state), rows(flow, state.pose)], -1)


class ScoutRooms(RoomEnv):
    """The words of the captions here, and the offset to each candidate. Nothing seen from there."""

    def __init__(self, dataset: Dataset, views: Tensor | None, levels: int) -> None:
        super().__init__(dataset.graph, views, levels)
        self.sector = nearest(torch.from_numpy(dataset.graph.headings), SECTORS)
        position = torch.from_numpy(dataset.graph.position)
        self.offsets = (position[dataset.graph.neighbours] - position[:, None]).float()
        self.offsets *= self.is_exit[..., None]
        self.keys, self.where = _caption_words(dataset.captions() or [[]] * len(dataset.graph))

    def observe(self, state: State) -> RoomSighting:  # type: ignore[override]
        node = self.node.take(state.pose)
        extra = (rows(table, node) for table in (self.offsets, self.sector, self.keys, self.where))
        return RoomSighting(*super().observe(state), *extra)


def _keys(text: str) -> list[int]:
    return sorted({word_key(word) for word in split_words(text) if word not in FILLERS})


def _sign(place: Place) -> str:
    kind = "" if place.kind == "other" else place.kind.removesuffix(" stop")
    return f"{place.name} {ALSO_CALLED.get(place.kind, '')} {kind * (kind != 'signal')}"


def _signs(dataset: Dataset) -> tuple[Tensor, Tensor]:
    """Keys [N, W], and offsets [N, W, 2] east and north to the nearest point of their places."""
    places, eyes = dataset.places(), dataset.graph.position[:, :2]
    if not places:
        return torch.full((len(eyes), 1), NO_WORD), torch.zeros(len(eyes), 1, 2)
    points = np.concatenate([place.outline for place in places])
    owner = np.repeat(np.arange(len(places)), [len(place.outline) for place in places])
    pairs = KDTree(eyes).sparse_distance_matrix(KDTree(points), SIGN_METRES, output_type="ndarray")
    seen = pd.DataFrame(pairs).assign(place=owner[pairs["j"]]).sort_values(["v", "j"])
    words = pd.Series([_keys(_sign(place)) for place in places], name="key").explode().dropna()
    seen = seen.drop_duplicates(["i", "place"]).join(words.astype(int), on="place", how="inner")
    seen = seen.sort_values(["v", "j", "key"]).groupby("i").head(SIGN_WORDS)
    node, slot = seen["i"].to_numpy(), seen.groupby("i").cumcount().to_numpy()
    keys = np.full((len(eyes), slot.max() + 1), NO_WORD)
    offsets = np.zeros((*keys.shape, 2), np.float32)
    keys[node, slot], offsets[node, slot] = seen["key"], points[seen["j"]] - eyes[node]
    return torch.from_numpy(keys), torch.from_numpy(offsets)


def _caption_words(captions: Sequence[Sequence[Sequence[str]]]) -> tuple[Tensor, Tensor]:
    """Keys [N, W], and [N, W, 8] the share of each sector's captions that hold them."""
    keys = np.full((len(captions), CAPTION_WORDS), NO_WORD)
    where = np.zeros((*keys.shape, SECTORS), np.float32)
    known = {text: _keys(text) for text in {t for node in captions for s in node for t in s}}
    for node, sectors in enumerate(captions):
        shares: dict[int, list[float]] = {}
        for k, sector in enumerate(sectors):
            for key in (key for text in sector for key in known[text]):
                shares.setdefault(key, [0.0] * SECTORS)[k] += 1 / len(sector)
        if kept := sorted(shares, key=lambda key: (-sum(shares[key]), key))[:CAPTION_WORDS]:
            keys[node, : len(kept)], where[node, : len(kept)] = kept, [shares[k] for k in kept]
    return torch.from_numpy(keys), torch.from_numpy(where)


class KeyedVocabulary(Vocabulary):
    """Scout's: even a word without an id of its own has a key, to match with words in view."""

    def number(self, word: str) -> tuple[int, int]:
        """Each text thus becomes an [L, 2] tensor of ids and keys."""
        return self.ids.get(word, UNKNOWN), word_key(word)
