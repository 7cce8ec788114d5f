"""ResNet-18's features of the drawn worlds, in the two papers' layouts but from smaller views.

Each node is drawn, cut into views and encoded once, and its features are kept in the cache.
"""

from functools import cache

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file, save
from torch import Tensor

from vlnlib.datasets import Dataset
from vlnlib.datasets.catalogue import DATASETS
from vlnlib.edits import edits_behind
from vlnlib.files import cache_root, digest, write_atomically
from vlnlib.models.hub import RESNET_18
from vlnlib.progress import progress
from vlnlib.scenes import draw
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
