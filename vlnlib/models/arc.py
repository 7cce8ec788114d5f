"""ARC, the street agent of the L2STOP paper: attention over the words, then concatenation."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from vlnlib.models.agent import Agent, Decision, Head
from vlnlib.models.attention import NEVER, RepeatedAttention
from vlnlib.models.encoders import InstructionEncoder, remember_at_first

ACTION_WIDTH, TIME_WIDTH = 16, 32


class Memory(NamedTuple):
    words: Tensor  # [B, L, D] the instruction X
    padding: Tensor  # [B, L]
    h: Tensor  # [B, hidden] the trajectory encoder's state
    c: Tensor  # [B, hidden]
    steps: Tensor  # [B] taken so far


class ARC(Agent):
    def __init__(
        self,
        text: InstructionEncoder,
        vision: nn.Module,
        head: Callable[[int], Head],
        *,
        view_width: int,
        hidden: int,
        max_steps: int,
        key_points: bool,
        dropout: float,
    ) -> None:
        super().__init__()
        self.text, self.vision, self.key_points = text, vision, key_points
        self.action, self.time = nn.Embedding(4, ACTION_WIDTH), nn.Embedding(max_steps, TIME_WIDTH)
        self.query = nn.Linear(hidden, text.width)  # W_x
        self.trajectory = nn.LSTMCell(text.width + view_width + ACTION_WIDTH, hidden)
        self.direction_decider = nn.Linear(hidden + TIME_WIDTH, 3)  # g₁: forward, left, right
        self.head = head(hidden + TIME_WIDTH)
        self.dropout = nn.Dropout(dropout)
        self.first_state = nn.Linear(text.width, 2 * hidden)
        nn.init.zeros_(self.query.weight)
        nn.init.normal_(self.time.weight, std=0.1)
        remember_at_first(self.trajectory.bias_ih, 2.0)  # junctions are about ten steps apart

    def read(self, tokens: Tensor, lengths: Tensor) -> Memory:
        words, padding, summary = self.text(tokens, lengths)
        words = nn.functional.layer_norm(words, words.shape[-1:])  # attention sharpens sooner
        h, c = self.first_state(summary).chunk(2, -1)
        return Memory(self.dropout(words), padding, h.tanh(), c, torch.zeros_like(lengths))

    def forward(self, observation: Any, memory: Memory) -> tuple[Decision, Memory]:
        words, padding, h, c, steps = memory
        v = self.dropout(self.vision(observation.view))  # [B, T, view_width]
        a = self.action(observation.previous_action)
        # attend(query) is attention.attend(query, words, padding), with a faster backward pass.
        attend, states, attention = RepeatedAttention(words, padding, v.shape[1]), [], []
        for v_and_a in torch.cat([v, a], -1).unbind(1):
            x, alpha = attend(self.query(h))  # equations 1 and 2
            h, c = self.trajectory(torch.cat([x, v_and_a], -1), (h, c))
            states.append(h)
            attention.append(alpha)
        t = steps[:, None] + torch.arange(len(states), device=steps.device)
        state = torch.cat([self.dropout(torch.stack(states, 1)), self.time(t)], -1)  # [h_t, t]
        moves = self.direction_decider(state)
        if self.key_points:  # elsewhere the only move is forward, so there is no direction loss
            is_turn = torch.arange(3, device=moves.device) > 0
            moves = moves.masked_fill(is_turn & ~observation.key_point[..., None], NEVER)
        decision = Decision(self.head(state, moves), torch.stack(attention, 1))
        return decision, Memory(words, padding, h, c, steps + len(states))
