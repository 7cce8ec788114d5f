"""ResNet-18's features of the drawn worlds, and the experiments in which agents see them.

They have the two papers' layouts, but come from smaller views. Each node is drawn, cut into views
and encoded once, and its features are kept in the cache.
"""

from functools import cache, partial

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file, save
from torch import Tensor

from vlnlib.datasets import DATASETS, Dataset
from vlnlib.edits import edits_behind
from vlnlib.envs import FeatureViews, StreetEnv, Views
from vlnlib.files import cache_root, digest, write_atomically
from vlnlib.models import RESNET_18, SMALL_BERT
from vlnlib.progress import progress
from vlnlib.recipes import L2STOP, papers_cnn
from vlnlib.scenes.drawing import draw
from vlnlib.training import Settings, as_it_is, register_observations, register_variant
from vlnlib.vision import Backbone, Panorama, room_views, street_slices

BACKBONE = RESNET_18
VERSION = 1  # raise it when a change to the pictures of the town or the houses moves scores
ROOM_VIEW = (72, 96)  # pixels, where R2R has 480×640
STREET_SLICE = (416, 240)  # where Touchdown has 800×460. The paper's CNN reads every cell of this
MIDDLE = 157.5  # the heading of a street map's middle, since its first slice faces north


def node_features(dataset: Dataset, node: int, folder: str = "") -> NDArray[np.float32]:
    """[36, 512] in a room. On a street [52, 240], a map whose middle faces MIDDLE."""
    path = cache_root() / "features" / (folder or _folder(dataset)) / f"{node}.safetensors"
    try:
        half = load_file(path)["features"]
    except (OSError, SafetensorError):  # not there yet, or cut short
        half = _encode(dataset, node).astype(np.float16)
        write_atomically(path, save({"features": half}))
    return np.asarray(half, np.float32)


def all_features(dataset: Dataset) -> NDArray[np.float32]:
    """[N, ...] for every node."""
    nodes = progress(iterable=range(len(dataset.graph)), desc=f"drawing {dataset.name}", delay=3)
    folder = _folder(dataset)
    return np.stack([node_features(dataset, node, folder) for node in nodes])


class FeaturesOnDemand:
    """Stands in for the table of rooms' views, and encodes a room when an agent gets there."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset, self.shape = dataset, (len(dataset.graph), 36, 512)

    def __getitem__(self, nodes: Tensor) -> Tensor:
        rooms, index = nodes.unique(return_inverse=True)
        folder = _folder(self.dataset)
        found = [node_features(self.dataset, room, folder) for room in rooms.tolist()]
        return torch.from_numpy(np.stack(found))[index]


def _folder(dataset: Dataset) -> str:
    made_from = [DATASETS[dataset.name].checksum(), BACKBONE, VERSION]
    edits = edits_behind(_encode, setting=dataset.setting)
    return f"drawn-{digest([*made_from, *edits.items()])[:24]}"


def _encode(dataset: Dataset, node: int) -> NDArray[np.float32]:
    if dataset.setting == "rooms":
        return backbone().features(room_views(Panorama(draw(dataset, node, 800, 62)), ROOM_VIEW))
    slices = street_slices(Panorama(draw(dataset, node, 1280, 46)), STREET_SLICE)
    return backbone().street_map(slices)


@cache
def backbone() -> Backbone:
    """It runs in bfloat16 on a processor that has instructions for that, as it is then faster."""
    fast = torch.cpu._is_avx512_bf16_supported()
    return Backbone(BACKBONE, precision="bfloat16" if fast else "float32")


# A run's key holds the pictures' version and the backbone's name. The pixels and features would
# not do, because fonts and rounding differ a little between machines.
drawn = partial(
    register_observations,
    "drawn",
    about="ResNet-18 features of drawn panoramas",
    needs="panoramas",
    version=VERSION,
    inputs=lambda: {"backbone": BACKBONE},
)


def street_inputs(agent: str, blind: bool) -> Settings:
    """Also keeps apart the stored runs in which GA was given ARC's CNN."""
    cnn = {"cnn": "chosen by arcs_cnn"} if agent == "ga" and not blind else {}
    return {"backbone": BACKBONE} | cnn


@drawn("streets", encoder=papers_cnn, inputs=street_inputs)
def drawn_streets(dataset: Dataset, env: StreetEnv, kept: dict[str, Tensor]) -> Views:
    if _is_new(kept):
        all_features(dataset)
    return FeatureViews(dataset, env, lambda node: (node_features(dataset, node), MIDDLE))


@drawn("rooms", encoder=as_it_is, rings=3)
def drawn_rooms(dataset: Dataset, kept: dict[str, Tensor]) -> Tensor | FeaturesOnDemand:
    if _is_new(kept):
        return torch.from_numpy(all_features(dataset))
    return FeaturesOnDemand(dataset)


def _is_new(kept: dict[str, Tensor]) -> bool:
    """A new run encodes the whole world before it starts. A stored agent, which comes with this
    mark, needs only the nodes that it walks to."""
    new, kept["drawn"] = not kept, torch.ones(1)
    return new


# The three arms of each agent share these settings, and take the others from `study`. They are the
# first that we tried in the town, and the second in the houses.
TOWN: Settings = dict(
    dataset="town", view_width=48, word_width=16, text_hidden=24, hidden=48, updates=400,
    batch_size=32, learning_rate=0.02, weight_decay=0.1, mirror=False, min_count=3,
    word_dropout=0.0,
)  # fmt: skip
HOUSES: Settings = dict(
    dataset="houses", encoder=SMALL_BERT, view_width=8, word_width=48,
    text_hidden=32, hidden=64, updates=600, batch_size=32, learning_rate=0.01, weight_decay=0.1,
    dropout=0.1,
)  # fmt: skip


def arms(of: str, world: str, agent: str, settings: Settings, symbols: str) -> None:
    arm = partial(register_variant, of=of)
    settings = settings | {"profile": "study"}
    arm(f"{world}-pixels", f"{agent}, pixels", observations="drawn", colour="blue", **settings)
    arm(f"{world}-symbols", f"{agent}, symbols", observations=symbols, colour="orange", **settings)
    arm(
        f"{world}-blind",
        f"{agent}, blind",
        observations="drawn",
        blind=True,
        colour="grey",
        **settings,
    )


arms("arc-l2stop", "town", "ARC + L2STOP", TOWN | L2STOP, symbols="places")
arms("press-bert-short", "houses", "PRESS", HOUSES, symbols="captions")
