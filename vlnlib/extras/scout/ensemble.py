"""Several Scouts that walk together. Each learns alone, and in rooms from disguised buildings."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from vlnlib.datasets import SECTORS, in_english, swap_sides
from vlnlib.extras.scout.senses import RoomSighting
from vlnlib.models import Agent, Decision, Head
from vlnlib.training import Batch


class Memories(tuple[Any, ...]):
    """Each member's memory. It is made like a named tuple, so that the rollout can rebuild it."""

    def __new__(cls, *memories: Any) -> "Memories":
        return super().__new__(cls, memories)


class Ensemble(Agent):
    """At each step, its probability of an action is the mean of its members' probabilities.

    Members that began with other weights make other mistakes, so the mean makes fewer.
    """

    def __init__(self, members: Sequence[Agent]) -> None:
        super().__init__()
        self.members, self.whole_walks = nn.ModuleList(members), members[0].whole_walks

    @property
    def head(self) -> Head:  # type: ignore[override]
        """Only its rule for choosing an action is used, which all the members share."""
        return self.members[0].head  # type: ignore[return-value]

    def read(self, tokens: Tensor, lengths: Tensor) -> Memories:
        return Memories(*(member.read(tokens, lengths) for member in self.members))  # type: ignore[operator]

    def forward(self, observation: Any, memory: Memories) -> tuple[Decision, Memories]:
        votes = [member(observation, own) for member, own in zip(self.members, memory, strict=True)]
        log_p = torch.stack([vote.log_p for vote, _ in votes])  # [members, B, T, K + 1]
        attention = torch.stack([vote.attention for vote, _ in votes])
        mean = Decision(log_p.logsumexp(0) - math.log(len(votes)), attention.mean(0))
        return mean, Memories(*(after for _, after in votes))


def split_among_members(batch: Batch) -> list[Batch]:
    """A committee's batch, dealt out at random among its members. One agent keeps it all."""
    if not isinstance(batch.agent, Ensemble):
        return [batch]
    hands = torch.randperm(len(batch.tokens)).chunk(len(batch.agent.members))
    pairs = zip(batch.agent.members, hands, strict=False)  # an epoch's last batch may be small
    return [batch.part(hand)._replace(agent=member) for member, hand in pairs]  # type: ignore[arg-type]


def in_a_mirror(seen: RoomSighting) -> RoomSighting:
    """East becomes west, and left becomes right. The views and candidates keep their numbers."""
    flip = torch.tensor([-1.0, 1, 1, 1])
    return seen._replace(
        view_angles=seen.view_angles * flip,
        candidate_angles=seen.candidate_angles * flip,
        offsets=seen.offsets * flip[:3],
        sector=-seen.sector % SECTORS,
        where=seen.where[..., -torch.arange(SECTORS) % SECTORS],
    )


def disguised(batch: Batch, rate: float) -> Batch:
    """The same routes in buildings that look new, so that the agent can't learn them by heart.

    This share of the features is hidden in all views alike, which is EnvDrop's environmental
    dropout. Half of the time the buildings and English instructions are also mirrored.
    """
    mask = nn.functional.dropout(torch.ones(batch.env.observe(batch.start).views.shape[2:]), rate)
    batch = batch.seen_through(lambda seen: seen._replace(views=seen.views * mask))
    if torch.rand(()) < 0.5 or not in_english(batch.episodes):
        return batch
    tokens = batch.reader([swap_sides(episode.instruction) for episode in batch.episodes])
    return batch.seen_through(in_a_mirror)._replace(tokens=tokens)


def street_loss(batch: Batch, epsilon: float) -> Tensor:
    return torch.stack([own.imitation_loss(epsilon) for own in split_among_members(batch)]).mean()


def room_loss(batch: Batch, epsilon: float, disguise: float = 0.0) -> Tensor:
    batches = [disguised(own, disguise) if disguise else own for own in split_among_members(batch)]
    return torch.stack([own.imitation_loss(epsilon) for own in batches]).mean()
