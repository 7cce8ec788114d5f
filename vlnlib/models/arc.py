"""ARC, the street agent of the L2STOP paper: attention over the words, then concatenation."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from vlnlib.edits import edits_behind
from vlnlib.models.agent import Decision
from vlnlib.models.attention import attend
from vlnlib.models.encoders import InstructionEncoder, Reading, remember_at_first
from vlnlib.models.recurrence import whole_walks
from vlnlib.models.street_agent import (
    ACTION_WIDTH,
    FORGET_BIAS,
    TIME_WIDTH,
    StreetAgent,
    StreetOptions,
)


class Memory(NamedTuple):
    words: Tensor  # [B, L, D] the instruction X
    padding: Tensor  # [B, L]
    h: Tensor  # [B, hidden] the trajectory encoder's state
    c: Tensor  # [B, hidden]
    steps: Tensor  # [B] taken so far


class ARC(StreetAgent):
    ENCODER = ("text", "vision")
    DECODER = ("first_state", "query", "action", "trajectory", "time")

    def __init__(self, text: InstructionEncoder, vision: nn.Module, options: StreetOptions) -> None:
        super().__init__(text, vision, options)
        hidden = options.hidden
        self.action = nn.Embedding(4, ACTION_WIDTH)
        self.time = nn.Embedding(options.max_steps, TIME_WIDTH)
        self.query = nn.Linear(hidden, text.width)  # W_x
        self.trajectory = nn.LSTMCell(text.width + options.view_width + ACTION_WIDTH, hidden)
        self.direction_decider = nn.Linear(hidden + TIME_WIDTH, 3)
        self.head = options.head(hidden + TIME_WIDTH)
        self.first_state = nn.Linear(text.width, 2 * hidden)
        nn.init.zeros_(self.query.weight)
        nn.init.normal_(self.time.weight, std=0.1)
        remember_at_first(self.trajectory.bias_ih, FORGET_BIAS)
        # Whole walks have a faster way to the same result, unless someone has changed the loop.
        edited = any(x.startswith(("models.arc.", "models.attention.")) for x in edits_behind(ARC))
        self.fast = type(self) is ARC and not edited

    def read(self, tokens: Tensor, lengths: Tensor) -> Memory:
        return self.start(self.text(tokens, lengths))

    def start(self, reading: Reading) -> Memory:
        words, padding, summary = reading
        words = nn.functional.layer_norm(words, words.shape[-1:])  # attention sharpens sooner
        h, c = self.first_state(summary).chunk(2, -1)
        steps = torch.zeros(len(h), dtype=torch.long, device=h.device)
        return Memory(self.dropout(words), padding, h.tanh(), c, steps)

    def forward(self, observation: Any, memory: Memory) -> tuple[Decision, Memory]:
        v = self.vision(observation.view)  # [B, T, view_width]
        state, alpha, memory = self.decode(v, observation.previous_action, memory)
        return Decision(self.head(state, self.moves(state, observation.key_point)), alpha), memory

    def decode(self, v: Tensor, action: Tensor, memory: Memory) -> tuple[Tensor, Tensor, Memory]:
        """The states [h_t, t] of T steps, and their attention α [B, T, L]."""
        words, padding, h, c, steps = memory
        seen = torch.cat([self.dropout(v), self.action(action)], -1)  # [v_t, a_t-1]
        if seen.shape[1] > 1 and seen.is_cpu and self.fast:
            h, c, alpha = whole_walks(words, padding, seen, (h, c), self.query, self.trajectory)
        else:
            h, c, alpha = self.attend_and_remember(words, padding, seen, h, c)
        after = Memory(words, padding, h[:, -1], c, steps + h.shape[1])
        return self.with_time(h, steps), alpha, after

    def attend_and_remember(
        self, words: Tensor, padding: Tensor, seen: Tensor, h: Tensor, c: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """From what is `seen` [B, T, S]: every h [B, T, hidden], the last c, and α [B, T, L]."""
        states, attention = [], []
        for v_and_a in seen.unbind(1):
            x, alpha = attend(self.query(h), words, padding)  # equations 1 and 2
            h, c = self.trajectory(torch.cat([x, v_and_a], -1), (h, c))
            states.append(h)
            attention.append(alpha)
        return torch.stack(states, 1), c, torch.stack(attention, 1)
