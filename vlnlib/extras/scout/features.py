"""What Scout works out from its senses, with nothing to learn.

It matches words, measures a junction's exits, adds up its own steps, and looks beside a candidate.
"""

from typing import NamedTuple

import torch
from torch import Tensor

DIRECTIONS = 8
JITTER = 0.2  # radians of noise on the exits in training, whose streets are mostly a neat grid
SAME_SPOT = 0.05  # metres
CANDIDATE_FACTS, WALK_FACTS = 6, 4
SIDES, RIVAL_FACTS = 3, 4
ROLES = 4  # what a word in view can mean, such as "turn here" or "too far": the agents learn them


def match(instruction: Tensor, in_view: Tensor, where: Tensor) -> Tensor:
    """[B, T, L, F] where each word of the instruction is seen; zeros if it is not.

    instruction [B, L] and in_view [B, T, W] are word keys; where [B, T, W, F] places the latter.
    """
    same = instruction[:, None, :, None].int() == in_view[:, :, None, :].int()  # [B, T, L, W]
    return (same.to(where.dtype) @ where).clamp(max=1)


def exit_angles(bearings: Tensor, key_point: Tensor, came: Tensor) -> tuple[Tensor, Tensor]:
    """[B, T, 3] radians to the right, of the exit faced and of the next on each side.

    The angles stay put while the agent turns on the spot. `came` [B] is the bearing at the last
    step between junctions, or NaN at the start. Its new value is returned too.
    """
    came = torch.where(came.isnan(), bearings[:, 0, 0], came)
    steps = torch.arange(1, bearings.shape[1] + 1, device=came.device)
    last = (steps * ~key_point).cummax(1).values
    street = torch.cat([came[:, None], bearings[..., 0]], 1).gather(1, last)
    return bearings - street[..., None], street[:, -1]


def spread(angles: Tensor, training: bool = False) -> Tensor:
    """[..., DIRECTIONS] how near each angle is to ahead, ahead right, right, and so on."""
    if training:
        angles = angles + JITTER * torch.randn_like(angles)
    marks = torch.arange(DIRECTIONS, device=angles.device) * 2 * torch.pi / DIRECTIONS
    return (4 * ((angles[..., None] - marks).cos() - 1)).exp()


class Trail(NamedTuple):
    stood: Tensor  # [B, t, 3] where the agent has been
    offered: Tensor  # [B, n, 3] where all the candidates that it has been offered lay
    # [B, K, 3] where the last step's candidates lay, one of which the agent has since walked to.
    # Before the first step it holds only the start.
    reach: Tensor


def start_trail(like: Tensor) -> Trail:
    start = like.new_zeros(len(like), 1, 3)
    return Trail(start[:, :0], start[:, :0], start)


def advance(trail: Trail, taken: Tensor, offsets: Tensor) -> tuple[Tensor, Tensor, Trail]:
    """Facts about each candidate [B, K, 6] and about the walk [B, 4], scaled to about ±2.

    `taken` [B] is the candidate just walked to, and `offsets` [B, K, 3] lead to the new ones.
    """
    here = trail.reach.take_along_dim(taken[:, None, None], 1)  # [B, 1, 3]
    there, stood = here + offsets, torch.cat([trail.stood, here], 1)
    gone, onward, length = (x.norm(dim=-1) for x in (here, there, offsets))

    def among(spots: Tensor) -> Tensor:
        return (torch.cdist(there, spots, p=1) < SAME_SPOT).any(-1).to(there.dtype)

    candidates = [
        3 * among(stood),  # it has been there
        3 * among(trail.offered),  # it could have gone there before, so this way is a detour
        onward - gone,  # how much further from the start the step leads
        2 * (onward - gone) / (length + 0.1),  # and how directly
        onward / 4 - 2,
        there[..., 2],  # the height above the start
    ]
    walked = stood.diff(dim=1).norm(dim=-1).sum(1, keepdim=True)
    steps = torch.full_like(gone, stood.shape[1])
    walk = [gone / 3 - 2, walked / 3 - 2, here[..., 2], steps / 2 - 2]
    after = Trail(stood, torch.cat([trail.offered, there], 1), there)
    return torch.stack(candidates, -1), torch.cat(walk, -1), after


def beside(x: Tensor) -> Tensor:
    """x [B, 8 sectors, F] to [B, 8, 3·F]: what is to each sector's left, its right, and behind."""

    def at(turn: int) -> Tensor:
        return x.roll(-turn, 1)

    return torch.cat([at(-1) + at(-2) / 2, at(1) + at(2) / 2, at(4) + (at(3) + at(5)) / 2], -1)


def around_me(x: Tensor, north: Tensor) -> Tensor:
    """x [B, 8 sectors, F] to [B, 2·F]: how far each lies to the agent's right, and ahead.

    `north` [B, 2] is the sine and cosine of north's angle to the agent's heading.
    """
    turns = torch.arange(x.shape[1], device=x.device) * 2 * torch.pi / x.shape[1]
    angles = north[:, :1].atan2(north[:, 1:]) + turns
    return (torch.stack([angles.sin(), angles.cos()], 1) @ x).flatten(1) / 3


def rivals(angles: Tensor, offsets: Tensor, is_candidate: Tensor) -> Tensor:
    """[B, K, 4] how each candidate compares with the others that lie in about its direction."""
    sin, cos, length = angles[..., 0], angles[..., 1], offsets.norm(dim=-1)
    apart = sin.atan2(cos)[..., None] - sin.atan2(cos)[:, None]  # [B, K, K] radians to the right
    others = is_candidate[:, None] & ~torch.eye(len(apart[0]), dtype=torch.bool, device=sin.device)
    near = (4 * (apart.cos() - 1)).exp() * others
    facts = [
        near.sum(-1),  # how many they are
        2 * (near * (length[:, None] - length[..., None]).tanh()).sum(-1),  # they reach further
        3 * (near * apart.sin()).sum(-1),  # it lies to their right
        is_candidate.sum(1, keepdim=True).clamp(min=1).to(sin).log().expand_as(sin) - 1.4,
    ]
    return torch.stack(facts, -1)
