"""The self-monitoring agent (Ma et al., 2019): it also estimates how far along it has come."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from vlnlib.models.agent import Agent, Decision, Head
from vlnlib.models.attention import NEVER, attend
from vlnlib.models.dropout import Dropout
from vlnlib.models.encoders import InstructionEncoder

MONITORED_WORDS = 80  # the monitor reads the attention over so many words


class Memory(NamedTuple):
    words: Tensor  # [B, L, D] with their positions added
    padding: Tensor  # [B, L]
    h: Tensor  # [B, hidden]
    c: Tensor  # [B, hidden]
    candidates: Tensor  # [B, K, hidden] those of the last step; zeros before the first
    progress: Tensor  # [B] its estimate at the last step: 0 at the start, and 1 at the goal


def positions(length: int, width: int) -> Tensor:
    """[length, width] the transformer's sines and cosines."""
    angles = torch.arange(length)[:, None] / 10_000 ** (torch.arange(0, width, 2) / width)
    return torch.stack([angles.sin(), angles.cos()], -1).flatten(1)


class SelfMonitoring(Agent):
    def __init__(
        self,
        text: InstructionEncoder,
        vision: nn.Module,
        head: Callable[[int], Head],
        *,
        view_width: int,
        hidden: int,
        angle_repeats: int,
        dropout: float,
    ) -> None:
        super().__init__()
        self.text, self.vision, self.angle_repeats = text, vision, angle_repeats
        self.first_state = nn.Linear(text.width, 2 * hidden)
        self.describe = nn.Linear(view_width + 4 * angle_repeats, hidden)
        self.word_query = nn.Linear(hidden, text.width, bias=False)
        self.view_query = nn.Linear(hidden, hidden, bias=False)
        self.decoder = nn.LSTMCell(text.width + 2 * hidden, hidden)
        self.candidate_query = nn.Linear(hidden + text.width, hidden)
        self.gate = nn.Linear(2 * hidden, hidden)
        self.monitor = nn.Linear(MONITORED_WORDS + hidden, 1)
        self.head, self.dropout = head(hidden + text.width), Dropout(dropout)

    def read(self, tokens: Tensor, lengths: Tensor) -> Memory:
        words, padding, summary = self.text(tokens, lengths)
        words = self.dropout(words + positions(*words.shape[1:]).to(words))
        h, c = self.first_state(summary).chunk(2, -1)
        return Memory(
            words, padding, h.tanh(), c, torch.zeros_like(h)[:, None], h.new_zeros(len(h))
        )

    def forward(self, observation: Any, memory: Memory) -> tuple[Decision, Memory]:
        words, padding, before, c, last, _ = memory
        seen = type(observation)(*(field[:, 0] for field in observation))
        ahead = self.vision(seen.views).take_along_dim(seen.candidate_view[..., None], 1)
        candidates = torch.cat([ahead, seen.candidate_angles.tile(self.angle_repeats)], -1)
        candidates = self.describe(self.dropout(candidates)).relu()  # [B, K, hidden]

        # Co-grounding: attend to the words and to the candidates at once, and then remember both.
        z, alpha = attend(self.word_query(before), words, padding)
        s, _ = attend(self.view_query(before), candidates, ~seen.is_candidate)
        a = last[torch.arange(len(z)), seen.previous_action.clamp(max=last.shape[1] - 1)]
        h, c = self.decoder(self.dropout(torch.cat([z, s, a], -1)), (before, c))
        state = self.dropout(torch.cat([h, z], -1))
        moves = (candidates @ self.candidate_query(state)[..., None])[..., 0]
        log_p = self.head(state, moves.masked_fill(~seen.is_candidate, NEVER))

        # The progress monitor: which words is it reading, and what does it remember?
        gated = self.gate(torch.cat([before, s], -1)).sigmoid() * c.tanh()
        reading = nn.functional.pad(alpha, (0, MONITORED_WORDS - alpha.shape[1]))
        progress = self.monitor(torch.cat([reading, gated], -1)).tanh()[:, 0]
        memory = Memory(words, padding, h, c, candidates, progress)
        return Decision(log_p[:, None], alpha[:, None]), memory
