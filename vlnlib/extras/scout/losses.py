"""How Scout learns. In rooms its buildings are disguised, and its small mistakes are forgiven."""

from typing import cast

import torch
from torch import Tensor, nn

from vlnlib.datasets import SECTORS, in_english, swap_sides
from vlnlib.envs import RoomEnv
from vlnlib.errors import VLNError
from vlnlib.extras.scout.ensemble import split_among_members
from vlnlib.extras.scout.senses import RoomSighting
from vlnlib.metrics import ROOM_THRESHOLD
from vlnlib.training import Batch, sampled_steps

DETOUR = 0.7  # a move that lengthens the way by so many metres keeps 1/e of its credit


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


def log_credit(env: RoomEnv, here: Tensor, goal: Tensor) -> Tensor:
    """[n, K + 1] the logarithm of each action's credit, from the nodes `here` [n] to `goal` [n].

    The teacher's action has a credit of 1. Another move has less, the longer its detour is. STOP
    has less the further off the goal is, and none where the walk would fail.
    """
    left = torch.from_numpy(env.distance(here.numpy(), goal.numpy()))[:, None]  # [n, 1]
    moves = -(env.metres_by_exit(here, goal) - left) / DETOUR
    stop = (-left / ROOM_THRESHOLD).masked_fill(left >= ROOM_THRESHOLD, -torch.inf)
    return torch.cat([moves, stop], 1).float()


def forgiving_loss(batch: Batch, epsilon: float, share: float) -> Tensor:
    """Imitation, of which this share is replaced by minus the logarithm of the expected credit."""
    agent, env = batch.agent, cast(RoomEnv, batch.env)
    if hasattr(agent.head, "auxiliary_loss"):
        raise VLNError("a head with an auxiliary loss needs forgiving = 0")
    steps, targets = sampled_steps(agent, env, batch.tokens, batch.start, batch.routes, epsilon)
    log_p = torch.cat([step.decision.log_p[:, 0] for step in steps])  # [n, K + 1]
    here = torch.cat([env.node[step.state.pose] for step in steps])
    goal = torch.cat([batch.routes[step.live, -1] for step in steps])
    strict = agent.head.loss(log_p, targets.to(log_p.device))
    forgiving = -(log_p + log_credit(env, here, goal).to(log_p.device)).logsumexp(1)
    return ((1 - share) * strict + share * forgiving).mean()


def street_loss(batch: Batch, epsilon: float) -> Tensor:
    return torch.stack([own.imitation_loss(epsilon) for own in split_among_members(batch)]).mean()


def room_loss(
    batch: Batch, epsilon: float, disguise: float = 0.0, forgiving: float = 0.0
) -> Tensor:
    batches = [disguised(own, disguise) if disguise else own for own in split_among_members(batch)]
    if forgiving:
        return torch.stack([forgiving_loss(own, epsilon, forgiving) for own in batches]).mean()
    return torch.stack([own.imitation_loss(epsilon) for own in batches]).mean()
