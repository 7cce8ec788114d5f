"""Regretful (Ma et al., 2019): a self-monitoring agent that steps back when its progress falls.

It uses its estimate of progress twice. *Regret* weighs going on against going back, by how that
estimate has just changed. And it leaves the estimate as a *marker* at each viewpoint, so that it
can tell whether a neighbour is new, and if not, how well things stood there.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from vlnlib.datasets import Dataset, Episode
from vlnlib.envs import RoomEnv, State
from vlnlib.extras.rivals import self_monitoring
from vlnlib.extras.rivals.self_monitoring import SelfMonitoring, monitored_loss
from vlnlib.models import NEVER, Agent, Decision
from vlnlib.recipes import room_arguments
from vlnlib.training import Parts, register_agent

MARKER_REPEATS = 32  # copies of a candidate's marker, so that it weighs enough
UNVISITED = 1.0  # the marker of a viewpoint where the agent has not stood
NOWHERE = -1


class Observation(NamedTuple):
    """A `RoomObservation`, and the numbers by which an agent knows a viewpoint again."""

    views: Tensor
    view_angles: Tensor
    candidate_view: Tensor
    candidate_angles: Tensor
    is_candidate: Tensor
    previous_action: Tensor
    here: Tensor  # [...]
    leads_to: Tensor  # [..., K]


class NumberedRooms(RoomEnv):
    def observe(self, state: State) -> Any:
        leads_to = self.node[self.after[state.pose][..., :-1]]
        return Observation(*super().observe(state), self.node[state.pose], leads_to)


class Memory(NamedTuple):
    monitor: self_monitoring.Memory
    trail: Tensor  # [B, T] where it has stood, the latest first. It ends with NOWHERE, twice
    markers: Tensor  # [B, T] its estimate of progress at each of those

    @property
    def progress(self) -> Tensor:
        return self.monitor.progress


def markers_of(leads_to: Tensor, trail: Tensor, markers: Tensor) -> Tensor:
    """[B, K] the latest marker at each candidate's viewpoint."""
    same = leads_to[:, :, None] == trail[:, None, :]  # [B, K, T]
    latest = markers.gather(1, same.int().argmax(-1))
    return torch.where(same.any(-1), latest, UNVISITED)


class Regretful(SelfMonitoring):
    def __init__(self, *, hidden: int, **others: Any) -> None:
        super().__init__(hidden=hidden, **others)
        self.regret = nn.Linear(1, 2)
        self.marked_query = nn.Linear(hidden, hidden + MARKER_REPEATS)

    def read(self, tokens: Tensor, lengths: Tensor) -> Any:
        monitor = super().read(tokens, lengths)
        trail = lengths.new_full((len(lengths), 2), NOWHERE)
        return Memory(monitor, trail, monitor.h.new_zeros(trail.shape))

    def forward(self, observation: Any, memory: Any) -> tuple[Decision, Any]:
        seen = Observation(*(field[:, 0] for field in observation))
        state, alpha, monitor = self.co_ground(seen, memory.monitor)
        progress = monitor.progress.detach()[:, None]  # [B, 1]
        candidates = monitor.candidates  # [B, K, hidden]

        # Regret: a mix of the usual query, and of the candidate that leads back.
        leads_back = (seen.leads_to == memory.trail[:, :1]) & seen.is_candidate  # [B, K]
        back = (candidates * leads_back[..., None]).sum(1)
        go_on, go_back = self.regret(progress - memory.markers[:, :1]).softmax(-1).split(1, -1)
        query = self.marked_query(go_on * self.candidate_query(state) + go_back * back)

        # The markers: how much further does it seem to be now than it was at each candidate?
        gained = progress - markers_of(seen.leads_to, memory.trail, memory.markers)
        marked = torch.cat([candidates, gained[..., None].tile(MARKER_REPEATS)], -1)
        moves = (marked @ query[..., None])[..., 0].masked_fill(~seen.is_candidate, NEVER)
        if not self.training:  # having just stepped back, it must try another way if there is one
            stepped_back = seen.here[:, None] == memory.trail[:, 1:2]
            has_choice = seen.is_candidate.sum(1, keepdim=True) > 1
            moves = moves.masked_fill(leads_back & stepped_back & has_choice, NEVER)

        trail = torch.cat([seen.here[:, None], memory.trail], 1)
        memory = Memory(monitor, trail, torch.cat([progress, memory.markers], 1))
        return Decision(self.head(state, moves)[:, None], alpha[:, None]), memory


def numbered(dataset: Dataset, episodes: Sequence[Episode], views: Any) -> NumberedRooms:
    return NumberedRooms(dataset.graph, *views)


@register_agent("regretful", "rooms", version=1, env=numbered, loss=monitored_loss)
def build_regretful(parts: Parts, hidden: int, angle_repeats: int, dropout: float) -> Agent:
    arguments = room_arguments(parts)
    return Regretful(**arguments, hidden=hidden, angle_repeats=angle_repeats, dropout=dropout)
