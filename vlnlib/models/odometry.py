"""Adding up one's own steps, in metres from the start. There is nothing to learn."""

from typing import NamedTuple

import torch
from torch import Tensor

SAME_SPOT = 0.05  # metres
CANDIDATE_FACTS, WALK_FACTS = 6, 4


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
