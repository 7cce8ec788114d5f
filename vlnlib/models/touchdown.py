"""RCONCAT and GA, the Touchdown paper's baselines. Each reads the instruction as one vector."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from vlnlib.models.agent import Decision
from vlnlib.models.encoders import LSTM, InstructionEncoder, remember_at_first
from vlnlib.models.street_agent import (
    ACTION_WIDTH,
    FORGET_BIAS,
    TIME_WIDTH,
    StreetAgent,
    StreetOptions,
)


class Memory(NamedTuple):
    x: Tensor  # [B, 1, D] the whole instruction
    h: Tensor  # [B, hidden]
    c: Tensor  # [B, hidden]
    steps: Tensor  # [B] taken so far


class Baseline(StreetAgent):
    """An LSTM over what `fuse` makes of the instruction and each view. There is no attention."""

    def __init__(
        self, text: InstructionEncoder, vision: nn.Module, options: StreetOptions, fused: int
    ) -> None:
        super().__init__(text, vision, options)
        self.trajectory = LSTM(fused, options.hidden)
        self.time = nn.Embedding(options.max_steps, TIME_WIDTH)
        self.direction_decider = nn.Linear(options.hidden + TIME_WIDTH, 3)
        self.head = options.head(options.hidden + TIME_WIDTH)
        nn.init.normal_(self.time.weight, std=0.1)
        remember_at_first(self.trajectory.get_parameter("bias_ih_l0"), FORGET_BIAS)

    def fuse(self, x: Tensor, v: Tensor, previous_action: Tensor) -> Tensor:
        """x [B, 1, D], v [B, T, view_width] and previous_action [B, T] to [B, T, fused]."""
        raise NotImplementedError

    def read(self, tokens: Tensor, lengths: Tensor) -> Memory:
        x = self.text(tokens, lengths).summary[:, None]
        x = nn.functional.layer_norm(x, x.shape[-1:])  # as ARC does with its words
        zeros = x.new_zeros(len(x), self.trajectory.hidden_size)
        return Memory(self.dropout(x), zeros, zeros, torch.zeros_like(lengths))

    def forward(self, observation: Any, memory: Memory) -> tuple[Decision, Memory]:
        x, h, c, steps = memory
        v = self.dropout(self.vision(observation.view))
        fused = self.fuse(x, v, observation.previous_action)
        states, (h, c) = self.trajectory(fused, (h[None], c[None]))
        state = self.with_time(states, steps)
        log_p = self.head(state, self.moves(state, observation.key_point))
        return Decision(log_p, log_p[..., :0]), Memory(x, h[0], c[0], steps + v.shape[1])


class RCONCAT(Baseline):
    def __init__(self, text: InstructionEncoder, vision: nn.Module, options: StreetOptions) -> None:
        super().__init__(text, vision, options, text.width + options.view_width + ACTION_WIDTH)
        self.action = nn.Embedding(4, ACTION_WIDTH)

    def fuse(self, x: Tensor, v: Tensor, previous_action: Tensor) -> Tensor:
        """Concatenate the instruction, the view and the previous action."""
        return torch.cat([x.expand(-1, v.shape[1], -1), v, self.action(previous_action)], -1)


class GA(Baseline):
    def __init__(self, text: InstructionEncoder, vision: nn.Module, options: StreetOptions) -> None:
        super().__init__(text, vision, options, options.hidden)
        self.gate = nn.Linear(text.width, options.view_width)
        self.mix = nn.Linear(options.view_width, options.hidden)

    def fuse(self, x: Tensor, v: Tensor, previous_action: Tensor) -> Tensor:
        """Gated attention: the instruction turns each feature of the view up or down."""
        return self.mix(v * self.gate(x).sigmoid()).relu()
