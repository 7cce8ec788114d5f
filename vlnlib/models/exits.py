"""A junction's exits, by their angle to the street that the agent came along."""

import torch
from torch import Tensor

DIRECTIONS = 8
JITTER = 0.2  # radians of noise on the exits in training, whose streets are mostly a neat grid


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
