"""What a street agent sees: the map's places, a rendered panorama, or the paper's features."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor

from vlnlib.datasets import Dataset
from vlnlib.datasets.streets import KINDS
from vlnlib.datasets.types import NO_EXIT
from vlnlib.envs.base import State, rows, signed
from vlnlib.envs.streets import FORWARD, StreetEnv

SIGHT, BESIDE = 30.0, 8.0  # metres: how far places are seen, and the half-length of "beside"
ZONES = tuple(f"{z} {side}" for side in ("left", "right") for z in ("behind", "beside", "ahead"))
EXIT_SECTORS, DEGREES, NODES_AHEAD = 8, 4, 3
MARGIN = 182 / 464  # the share of a feature map that is cut off on each side


class PlaceViews:
    """Symbolic perception: [..., 154] numbers, with no names and no pictures.

    In order: for 6 zones × 23 kinds of place, the nearness of the nearest one (1 here, 0 at SIGHT);
    which of 8 directions have an exit; whether the node has up to 2, 3, 4 or more exits; which of
    the next 3 nodes ahead are junctions; and the last step's change of heading, in quarter turns.
    Without `edge_angles` the directions and the change are zero, for an agent with better ones.
    """

    WIDTH = len(ZONES) * len(KINDS) + EXIT_SECTORS + DEGREES + NODES_AHEAD + 1

    def __init__(self, dataset: Dataset, env: StreetEnv, edge_angles: bool = True) -> None:
        heading, junction = env.heading.float() * edge_angles, self._junction(env)
        junction[:, :EXIT_SECTORS] *= edge_angles
        self.turns = signed(heading[env.after] - heading[:, None]) / 90  # [P, 4] by each action
        turn = torch.zeros(len(env.node), 1)
        self.table = torch.cat([self._places(dataset, env), junction, turn], 1)

    def __call__(self, state: State) -> Tensor:
        view = rows(self.table, state.pose)
        view[..., -1] = self.turns.take(state.before * self.turns.shape[1] + state.action)
        return view

    @staticmethod
    def _places(dataset: Dataset, env: StreetEnv) -> Tensor:
        places, number = dataset.places(), {kind: k for k, kind in enumerate(KINDS)}
        if not places:
            return torch.zeros(len(env.node), len(ZONES) * len(KINDS))
        points = np.concatenate([place.outline for place in places])
        kinds = np.repeat([number[p.kind] for p in places], [len(p.outline) for p in places])
        eyes = dataset.graph.position[env.node.numpy(), :2]
        pairs = KDTree(eyes).sparse_distance_matrix(KDTree(points), SIGHT, output_type="ndarray")
        pose, point, distance = pairs["i"], pairs["j"], pairs["v"]
        (east, north), heading = (
            (points[point] - eyes[pose]).T,
            np.radians(env.heading.numpy()[pose]),
        )
        ahead = east * np.sin(heading) + north * np.cos(heading)
        right = east * np.cos(heading) - north * np.sin(heading)
        zone = 3 * (right > 0) + np.digitize(ahead, (-BESIDE, BESIDE))
        table = np.zeros((len(eyes), len(ZONES) * len(KINDS)), np.float32)
        cell = pose * table.shape[1] + zone * len(KINDS) + kinds[point]
        np.maximum.at(table.reshape(-1), cell, (1 - distance / SIGHT).astype(table.dtype))
        return torch.from_numpy(table)

    @staticmethod
    def _junction(env: StreetEnv) -> Tensor:
        is_exit = env.neighbours[env.node] != NO_EXIT
        turns = (env.exits[env.node] - env.heading[:, None]) / 360
        sector = (turns * EXIT_SECTORS).round().long() % EXIT_SECTORS
        exits = torch.zeros(len(env.node), EXIT_SECTORS).scatter_add(1, sector, is_exit.float())
        degree = torch.eye(DEGREES)[(is_exit.sum(1) - 2).clamp(0, DEGREES - 1)]
        ahead = [env.after[:, FORWARD]]
        while len(ahead) < NODES_AHEAD:
            ahead.append(env.after[ahead[-1], FORWARD])
        return torch.cat([exits, degree, env.junction[torch.stack(ahead, 1)]], 1)


class PanoramaViews:
    """A generated panorama, turned to the heading and cropped to 225°: [..., 3, 8, 40]."""

    def __init__(self, dataset: Dataset, env: StreetEnv) -> None:
        assert dataset.panoramas is not None
        pictures = torch.from_numpy(dataset.panoramas)[env.node] / 127.5 - 1  # [P, 3, H, W]
        width = pictures.shape[-1]
        centre = (env.heading * width / 360).round().long()
        columns = (centre[:, None] + torch.arange(-width * 5 // 16, width * 5 // 16)) % width
        self.table = pictures.take_along_dim(columns[:, None, None], -1)

    def __call__(self, state: State) -> Tensor:
        return rows(self.table, state.pose)


class FeatureViews:
    """The paper's ResNet map, turned to the heading and cropped to 78°: [..., 1, 100, 100].

    `read(node)` gives a node's map, [100, 464] in the paper, and the heading that its middle faces.
    """

    def __init__(
        self, dataset: Dataset, env: StreetEnv, read: Callable[[int], tuple[np.ndarray, float]]
    ) -> None:
        self.env, self.read = env, lru_cache(4096)(read)  # at most 760 MB

    def __call__(self, state: State) -> Tensor:
        poses, index = state.pose.unique(return_inverse=True)
        return rows(torch.from_numpy(np.stack([self._crop(p) for p in poses.tolist()])), index)

    def _crop(self, pose: int) -> np.ndarray:
        panorama, middle = self.read(int(self.env.node[pose]))
        angle, width = middle - float(self.env.heading[pose]), panorama.shape[1]
        margin = round(width * MARGIN)
        return np.roll(panorama, int(width * angle / 360), axis=1)[None, :, margin : width - margin]
