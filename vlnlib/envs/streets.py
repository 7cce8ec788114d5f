"""Touchdown's streets: its four actions, its transition rules and its teacher."""

import warnings
from collections.abc import Callable, Iterable
from typing import NamedTuple

import torch
from torch import Tensor

from vlnlib.datasets import Episode, Graph
from vlnlib.datasets.types import NO_EXIT
from vlnlib.envs.base import IGNORE, Env, State, signed
from vlnlib.errors import VLNError
from vlnlib.metrics import hops

FORWARD, LEFT, RIGHT, STOP = range(4)
ACTIONS = ("forward", "left", "right", "stop")
Views = Callable[[State], Tensor]


class StreetObservation(NamedTuple):
    view: Tensor  # [..., features] of the map, or [..., channels, height, width] of a panorama
    previous_action: Tensor  # [...]
    key_point: Tensor  # [...] true at a junction, and until the agent has left its start


def no_views(env: "StreetEnv") -> Views:
    """For an agent that is meant to be blind: every view is one zero."""
    return lambda state: torch.zeros(*state.pose.shape, 1)


class StreetEnv(Env):
    """A pose is a node and the exit faced. `episodes` adds their starts, which may face no exit.

    `views` builds what agents see: `partial(PlaceViews, dataset)`, for one. The rules and the
    teacher work without it.
    """

    stop = STOP
    max_steps = 55

    def __init__(
        self,
        graph: Graph,
        episodes: Iterable[Episode] = (),
        views: "Callable[[StreetEnv], Views] | None" = None,
    ) -> None:
        self.graph = graph
        self.neighbours = torch.from_numpy(graph.neighbours)  # [N, K] the node behind each exit
        self.exits = torch.from_numpy(graph.headings)  # [N, K] each exit's heading in degrees
        is_exit = self.neighbours != NO_EXIT
        starts = sorted({(episode.route[0], episode.heading) for episode in episodes})
        is_pose = is_exit.clone()
        is_pose[:, 0] = True  # a one-way link can lead to a node that has no exit to face
        # The poses that face an exit come first in the tables, and then the episodes' starts.
        self._starts = {start: k for k, start in enumerate(starts, int(is_pose.sum()))}
        extra = torch.tensor(starts, dtype=torch.float64).view(-1, 2)
        self.node = torch.cat([is_pose.nonzero()[:, 0], extra[:, 0].long()])
        self.heading = torch.cat([self.exits[is_pose], extra[:, 1]])
        self.after = self._transitions(is_exit, is_pose)
        self.junction = is_exit.sum(1)[self.node] > 2
        self.views: Views = views(self) if views else self._forgotten_views

    def _forgotten_views(self, state: State) -> Tensor:
        warnings.warn(
            "this StreetEnv was made without views, so its agent is blind. Pass "
            "views=partial(vlnlib.envs.PlaceViews, dataset), or no_views if you mean it",
            stacklevel=3,
        )
        return no_views(self)(state)

    def _transitions(self, is_exit: Tensor, is_pose: Tensor) -> Tensor:
        """[P, 4] every action's outcome from every pose, worked out once."""
        # A node's exits are numbered from 0, and such a number is called a slot.
        pose_of = torch.full(is_pose.shape, -1)  # [N, K] the pose that faces each slot
        pose_of[is_pose] = torch.arange(int(is_pose.sum()))
        # Touchdown's dead ends are where its map was cut off, so no action leads into one.
        barred = (is_exit.sum(1) < 2) & self.graph.bars_dead_ends  # [N]
        here = self.node
        heading = self.heading[:, None]
        stay = torch.arange(len(here))

        def face(node: Tensor, angle: Tensor) -> Tensor:
            """The exit of least `angle`; the first wins a tie. At a barred node, do nothing."""
            slot = angle.masked_fill(~is_exit[node], torch.inf).argmin(1)
            return torch.where(barred[node], stay, pose_of[node, slot])

        ahead = is_exit[here] & (self.exits[here] == heading)
        # Forward moves only when facing an exit. Either way the heading snaps to the nearest one.
        there = torch.where(ahead.any(1), self.neighbours[here, ahead.byte().argmax(1)], here)
        forward = face(there, signed(self.exits[there] - heading).abs())
        # A turn goes to the next exit on that side, however far round it is.
        left = face(here, ((heading - self.exits[here]) % 360).masked_fill(ahead, 360))
        right = face(here, ((self.exits[here] - heading) % 360).masked_fill(ahead, 360))
        return torch.stack([forward, left, right, stay], 1)

    def start_pose(self, episode: Episode) -> int:
        try:
            return self._starts[episode.route[0], episode.heading]
        except KeyError:
            raise VLNError(f"episode {episode.id} was not given to this StreetEnv") from None

    def teacher(self, state: State, routes: Tensor) -> Tensor:
        """Face the route's next node, go forward, stop at the goal. Off the route: IGNORE."""
        here = self.node[state.pose, None]
        # The max of booleans says whether any is true, and which is the first.
        on_route, position = (routes == here).max(1, keepdim=True)
        following = routes.gather(1, (position + 1).clamp(max=routes.shape[1] - 1))
        slot = (self.neighbours[here[:, 0]] == following).byte().argmax(1, keepdim=True)
        action = self._towards(state, slot)
        return action.masked_fill(here == routes[:, -1:], STOP).masked_fill(~on_route, IGNORE)[:, 0]

    def guide(self, state: State, routes: Tensor) -> Tensor:
        """The teacher's action, and off the route the way back to it.

        Between key points it never says to turn, as an agent may be unable to. Off the route but
        next to the goal it says STOP, which still succeeds.
        """
        advice = self.teacher(state, routes)
        neighbours = self.neighbours[self.node[state.pose]]  # [B, K]
        off_route = advice == IGNORE
        can_turn = self.key_point(state)
        turning_back = off_route & can_turn
        if turning_back.any():  # take the exit that is the fewest hops from any node of the route
            ways = neighbours[turning_back]
            to_nodes = hops(self.graph)(
                ways[:, :, None].numpy(), routes[turning_back, None].numpy()
            )
            to_route = torch.from_numpy(to_nodes.min(2)).masked_fill(ways == NO_EXIT, torch.inf)
            slot = torch.zeros_like(advice)
            slot[turning_back] = to_route.argmin(1)
            advice = torch.where(turning_back, self._towards(state, slot[:, None])[:, 0], advice)
        advice = advice.masked_fill(~can_turn & (advice != STOP), FORWARD)
        return advice.masked_fill(off_route & (neighbours == routes[:, -1:]).any(1), STOP)

    def observe(self, state: State) -> StreetObservation:
        return StreetObservation(self.views(state), state.action, self.key_point(state))

    def key_point(self, state: State) -> Tensor:
        """True at a junction, and at the start, since a Touchdown route begins mid-block."""
        return self.junction.take(state.pose) | ~state.moved

    def _towards(self, state: State, slot: Tensor) -> Tensor:
        """[B, 1] forward if the agent faces the exit `slot` [B, 1], else the shorter turn."""
        exit_ = self.exits[self.node[state.pose, None], slot]
        turn = (exit_ - self.heading[state.pose, None]) % 360
        return torch.where(turn == 0, FORWARD, torch.where(turn < 180, RIGHT, LEFT))
