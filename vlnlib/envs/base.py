"""What the two environments have in common."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from vlnlib.datasets import Episode, Graph
from vlnlib.datasets.types import Ints
from vlnlib.errors import VLNError
from vlnlib.metrics import pad

IGNORE = -100  # in place of an action: the episode is over, or the teacher has no advice


class State(NamedTuple):
    """Where a batch of agents stands. Each field is [B], or [B, T] for whole walks."""

    pose: Tensor  # a node and a heading, as a row of the environment's tables
    before: Tensor  # the pose one step earlier
    action: Tensor  # the action that led here; STOP before the first step
    moved: Tensor  # whether the agent has left its start yet


class Env(ABC):
    """A world as look-up tables, with a row for each of its P poses: a node and a heading.

    B counts episodes, T steps, N nodes, and K a node's exits, padded to the most that any has.
    Only the teacher is given the routes, so an observation cannot give them away.
    """

    graph: Graph
    stop: int  # the STOP action, which comes after all the moves
    max_steps: int
    follows_route = False  # in rooms: the teacher keeps to the route, even if a way is shorter
    panoramic = False  # action k walks to neighbour k
    node: Tensor  # [P]
    heading: Tensor  # [P] degrees
    after: Tensor  # [P, actions] the pose that each action leads to

    def reset(self, episodes: Sequence[Episode]) -> tuple[State, Tensor]:
        """The start states, and the routes [B, longest], padded with their goals."""
        pose = torch.tensor([self.start_pose(episode) for episode in episodes])
        stop = torch.full_like(pose, self.stop)
        state = State(
            pose, before=pose, action=stop, moved=torch.zeros_like(pose, dtype=torch.bool)
        )
        routes, _ = pad([episode.route for episode in episodes])
        return state, torch.from_numpy(routes)

    def step(self, state: State, action: Tensor) -> State:
        """Take one action [B] in each episode. STOP changes nothing."""
        # At this size NumPy is quicker than PyTorch.
        now = state.pose.numpy()
        chosen = np.asarray(action)
        node = self.node.numpy()
        here = node[now]
        illegal = (chosen < 0) | ((chosen >= self._moves[here]) & (chosen != self.stop))
        if np.count_nonzero(illegal):
            wrong = np.broadcast_to(chosen, illegal.shape)[illegal][0]
            at = here[illegal][0]
            raise VLNError(
                f"there is no action {wrong} at {self.graph.ids[at]}: "
                f"its moves are 0 to {self._moves[at] - 1}, and STOP is {self.stop}"
            )
        pose = self.after.numpy()[now, chosen]
        moved = state.moved | torch.from_numpy(node[pose] != here)
        return State(torch.from_numpy(pose), state.pose, action, moved)

    @cached_property
    def _moves(self) -> Ints:
        """[N] how many moves are legal at each node. With no exit all are, and none leads away."""
        most = self.stop  # STOP comes after all the moves, so its number is also their count
        degree = self.graph.degree
        if not self.panoramic:
            return np.full_like(degree, most)
        return np.where(degree > 0, degree, most)

    def remaining(self, state: State, routes: Tensor) -> Tensor:
        """The routes [B, longest] to give the teacher now, from those that it had a step ago.

        A route may pass a node twice, so a teacher that follows it must know how far the agent has
        come. An agent that has reached its route's second node therefore loses the first.
        """
        if not self.follows_route:
            return routes
        rest = torch.cat([routes[:, 1:], routes[:, -1:]], 1)
        return torch.where(self.node[state.pose, None] == rest[:, :1], rest, routes)

    def check(self, episodes: Sequence[Episode]) -> None:
        """Nodes are only numbers, so an episode of another world would start in the wrong place."""
        for episode in episodes:
            route = episode.route
            # A route of only two nodes may be a start and a goal, with no link between them.
            beginning = list(dict.fromkeys(route[:3])) if len(route) > 2 else []
            if max(route) >= len(self.graph) or self.graph.first_jump(beginning, either_way=True):
                raise VLNError(
                    f"episode {episode.id} is from another world: its route is not on {self.graph}"
                )

    @abstractmethod
    def start_pose(self, episode: Episode) -> int:
        """The row of the tables at which this episode begins."""

    @abstractmethod
    def teacher(self, state: State, routes: Tensor) -> Tensor:
        """[B] the right action."""

    def guide(self, state: State, routes: Tensor) -> Tensor:
        """[B] like `teacher`, but with advice off the route too. Sampling needs that."""
        return self.teacher(state, routes)

    @abstractmethod
    def observe(self, state: State) -> Any:
        """What the agent sees: a named tuple of tensors that start with the state's shape."""


def signed(degrees: Tensor) -> Tensor:
    """An angle wrapped into (-180, 180]: right is positive."""
    return 180 - (180 - degrees) % 360


def rows(table: Tensor, index: Tensor) -> Tensor:
    """`table[index]`, by a kernel that is several times as fast on a CPU."""
    if index.ndim == 1:
        return table.index_select(0, index)
    return table.index_select(0, index.flatten()).view(*index.shape, *table.shape[1:])
