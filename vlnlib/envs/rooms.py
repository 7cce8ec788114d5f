"""R2R's rooms: the panoramic action space and the shortest-path teacher."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from vlnlib.datasets import Episode, Graph
from vlnlib.datasets.types import NO_EXIT
from vlnlib.envs.base import Env, State, rows
from vlnlib.metrics import metres

HEADINGS = 12  # an agent faces a multiple of 30°


class RoomObservation(NamedTuple):
    """V views all round, and K candidates to walk to. Angles are (sin ψ, cos ψ, sin φ, cos φ)."""

    views: Tensor  # [..., V, features], or [..., V, channels, height, width]
    view_angles: Tensor  # [..., V, 4] heading ψ relative to the agent's, elevation φ
    candidate_view: Tensor  # [..., K] the view that each candidate lies in
    candidate_angles: Tensor  # [..., K, 4]
    is_candidate: Tensor  # [..., K] false for padding
    previous_action: Tensor  # [...]


class RoomEnv(Env):
    """Action k walks to neighbour k, and the last action is STOP.

    `views` is [N, V, ...]: `levels` rings of views, 30° apart in elevation and lowest first, each
    running clockwise from north. Without views, an agent sees only the angles of its exits.
    """

    max_steps = 8
    panoramic = True

    def __init__(self, graph: Graph, views: Tensor | None = None, levels: int = 1) -> None:
        self.graph = graph
        self.stop = graph.neighbours.shape[1]
        self.views = torch.zeros(len(graph), 1, 1) if views is None else views
        self.distance = metres(graph)
        neighbours = torch.from_numpy(graph.neighbours)  # [N, K]
        exits = torch.from_numpy(graph.headings)  # [N, K]
        self.is_exit = neighbours != NO_EXIT

        # A pose is a node and one of its 12 headings. An agent arrives facing the way it walked.
        poses = torch.arange(len(graph) * HEADINGS)
        self.node = poses // HEADINGS
        self.heading = poses % HEADINGS * 360.0 / HEADINGS
        arrival = (neighbours * HEADINGS + nearest(exits, HEADINGS))[self.node]
        moves = torch.where(self.is_exit[self.node], arrival, poses[:, None])
        self.after = torch.cat([moves, poses[:, None]], 1)

        # The view that each candidate lies in, and the angles of the candidates and the views.
        offset = graph.position[graph.neighbours] - graph.position[:, None]
        rise = np.arctan2(offset[..., 2], np.hypot(offset[..., 0], offset[..., 1]))
        elevation = torch.from_numpy(np.degrees(rise))
        columns = self.views.shape[1] // levels
        level = (elevation / 30 + levels // 2).round().long().clamp(0, levels - 1)
        self.candidate_view = level * columns + nearest(exits, columns)
        self.candidate_angles = _angles(
            exits[self.node] - self.heading[:, None], elevation[self.node]
        )
        view = torch.arange(levels * columns)
        self.view_angles = _angles(
            view % columns * 360 / columns - self.heading[:HEADINGS, None],
            (view // columns - levels // 2).expand(HEADINGS, -1) * 30.0,
        )

    def start_pose(self, episode: Episode) -> int:
        return episode.route[0] * HEADINGS + round(episode.heading * HEADINGS / 360) % HEADINGS

    def teacher(self, state: State, routes: Tensor) -> Tensor:
        way, arrived = self.next_exit(state, routes)
        return way.masked_fill(arrived, self.stop)

    def next_exit(self, state: State, routes: Tensor) -> tuple[Tensor, Tensor]:
        """[B] the first exit on the shortest path to the goal, and [B] whether the agent is there.

        A teacher that `follows_route` heads for the next node of the `remaining` route instead.
        """
        ahead = routes[:, :2] if self.follows_route else routes
        here = self.node[state.pose]
        goal = ahead[:, -1]
        return self.metres_by_exit(here, goal).argmin(1), here == goal

    def metres_by_exit(self, here: Tensor, goal: Tensor) -> Tensor:
        """[B, K] the shortest way from the nodes `here` [B] to `goal` [B] that begins with each
        exit. It is infinite for padding."""
        ways = self.graph.neighbours[here.numpy()]
        first_move = self.distance(ways, here[:, None].numpy())
        the_rest = self.distance(ways, goal[:, None].numpy())
        return torch.from_numpy(np.where(ways == NO_EXIT, np.inf, first_move + the_rest))

    def observe(self, state: State) -> RoomObservation:
        node = self.node.take(state.pose)
        return RoomObservation(
            rows(self.views, node) if isinstance(self.views, Tensor) else self.views[node],
            rows(self.view_angles, state.pose % HEADINGS),
            rows(self.candidate_view, node),
            rows(self.candidate_angles, state.pose),
            rows(self.is_exit, node),
            state.action,
        )


def nearest(heading: Tensor, sectors: int) -> Tensor:
    """Which of so many equal sectors a compass heading lies in. The first is centred on north."""
    return (heading * sectors / 360).round().long() % sectors


def _angles(heading: Tensor, elevation: Tensor) -> Tensor:
    psi = heading.float().deg2rad()
    phi = elevation.float().deg2rad()
    return torch.stack([psi.sin(), psi.cos(), phi.sin(), phi.cos()], -1)
