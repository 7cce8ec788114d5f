"""What lies beside a candidate and around the agent. There is nothing to learn."""

import torch
from torch import Tensor

SIDES, RIVAL_FACTS = 3, 4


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
