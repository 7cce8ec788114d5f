"""What GA, RCONCAT and ARC share: how a state h_t becomes a street action."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn

from vlnlib.models.agent import Agent, Head
from vlnlib.models.attention import NEVER
from vlnlib.models.dropout import Dropout
from vlnlib.models.encoders import InstructionEncoder

ACTION_WIDTH, TIME_WIDTH = 16, 32
FORGET_BIAS = 2.0  # junctions are about ten steps apart


class StreetOptions(NamedTuple):
    head: Callable[[int], Head]  # makes the policy head for a state of some width
    view_width: int
    hidden: int
    max_steps: int
    key_points: bool
    dropout: float


class StreetAgent(Agent):
    whole_walks = True
    time: nn.Embedding  # of the step number t
    direction_decider: nn.Linear  # g₁

    def __init__(self, text: InstructionEncoder, vision: nn.Module, options: StreetOptions) -> None:
        super().__init__()
        self.text, self.vision = text, vision
        self.key_points, self.dropout = options.key_points, Dropout(options.dropout)

    def with_time(self, h: Tensor, steps: Tensor) -> Tensor:
        """[h_t, t], from h [B, T, hidden] and the number of steps [B] taken before them."""
        t = steps[:, None] + torch.arange(h.shape[1], device=steps.device)
        return torch.cat([self.dropout(h), self.time(t)], -1)

    def moves(self, state: Tensor, key_point: Tensor) -> Tensor:
        """[B, T, 3] scores of forward, left and right."""
        scores = self.direction_decider(state)
        if self.key_points:  # elsewhere the only move is forward, so there is no direction loss
            is_turn = torch.arange(3, device=scores.device) > 0
            scores = scores.masked_fill(is_turn & ~key_point[..., None], NEVER)
        return scores
