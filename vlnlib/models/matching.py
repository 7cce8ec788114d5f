"""Which words of the instruction are in view: a comparison, with nothing to learn."""

from torch import Tensor

ROLES = 4  # what a word in view can mean, such as "turn here" or "too far": the agents learn them


def match(instruction: Tensor, in_view: Tensor, where: Tensor) -> Tensor:
    """[B, T, L, F] where each word of the instruction is seen; zeros if it is not.

    instruction [B, L] and in_view [B, T, W] are word keys; where [B, T, W, F] places the latter.
    """
    same = instruction[:, None, :, None].int() == in_view[:, :, None, :].int()  # [B, T, L, W]
    return (same.to(where.dtype) @ where).clamp(max=1)
