"""Several Scouts that walk together. Each learns alone."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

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
