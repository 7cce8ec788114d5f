"""R2R's first, low-level action space: turn by 30°, or walk to what lies ahead."""

from typing import NamedTuple

import torch
from torch import Tensor

from vlnlib.datasets import Graph
from vlnlib.envs.base import State, signed
from vlnlib.envs.rooms import HEADINGS, RoomEnv, nearest

LEFT, RIGHT, FORWARD, STOP = range(4)
IN_VIEW = 40  # degrees to either side, within which a viewpoint can be walked to


class Glimpse(NamedTuple):
    views: Tensor  # [..., 1, features] only the one that the agent faces
    can_advance: Tensor  # [...]
    previous_action: Tensor  # [...]


class TurningRooms(RoomEnv):
    """FORWARD walks to the most central neighbour in view. The camera stays level."""

    max_steps, panoramic = 20, False

    def __init__(self, graph: Graph, views: Tensor | None = None, levels: int = 1) -> None:
        super().__init__(graph, views, levels)
        self.stop, columns = STOP, self.views.shape[1] // levels
        self.faced = levels // 2 * columns + nearest(self.heading, columns)  # [P] a view's number
        aside = signed(torch.from_numpy(graph.headings)[self.node] - self.heading[:, None])
        self.aside = aside.masked_fill(~self.is_exit[self.node], torch.inf)  # [P, K] degrees
        off_centre, self.central = self.aside.abs().min(1)
        self.can_advance = off_centre <= IN_VIEW
        pose, facing = torch.arange(len(self.node)), torch.arange(len(self.node)) % HEADINGS
        ahead = torch.from_numpy(graph.neighbours)[self.node, self.central] * HEADINGS + facing
        left, right = (pose - facing + (facing + turn) % HEADINGS for turn in (-1, 1))
        self.after = torch.stack([left, right, ahead.where(self.can_advance, pose), pose], 1)

    def teacher(self, state: State, routes: Tensor) -> Tensor:
        """Turn towards the next viewpoint, until it is the central one or straight ahead."""
        way, arrived = self.next_exit(state, routes)
        aside = self.aside[state.pose, way]
        central = (self.central[state.pose] == way) & self.can_advance[state.pose]
        go = central | (aside.abs() <= 180 / HEADINGS + 1e-6)
        return (
            torch.where(aside < 0, LEFT, RIGHT).masked_fill(go, FORWARD).masked_fill(arrived, STOP)
        )

    def observe(self, state: State) -> Glimpse:  # type: ignore[override]
        views, faced = super().observe(state).views, self.faced[state.pose]
        index = faced.view(*faced.shape, *[1] * (views.ndim - faced.ndim))
        seen = views.take_along_dim(index, faced.ndim)
        return Glimpse(seen, self.can_advance[state.pose], state.action)
