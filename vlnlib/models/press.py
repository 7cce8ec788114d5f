"""PRESS, the room agent: look around, update the memory, attend to words, score the candidates."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from vlnlib.models.agent import Agent, Decision, Head
from vlnlib.models.attention import NEVER, attend
from vlnlib.models.encoders import InstructionEncoder


class Memory(NamedTuple):
    words: Tensor  # [B, L, D] the instruction's states hᵉ
    padding: Tensor  # [B, L]
    h: Tensor  # [B, hidden]
    c: Tensor  # [B, hidden]
    candidates: Tensor  # [B, K, S] those of the last step; zeros before the first


class PRESS(Agent):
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
        self.width = view_width + 4 * angle_repeats  # S: a view with its angles
        self.first_h, self.first_c = nn.Linear(text.width, hidden), nn.Linear(text.width, hidden)
        self.view_query = nn.Linear(hidden, self.width, bias=False)  # W_sᵀ W_h as one matrix
        self.decoder = nn.LSTMCell(2 * self.width, hidden)
        self.word_query = nn.Linear(hidden, text.width, bias=False)
        self.combine = nn.Linear(text.width + hidden, hidden, bias=False)
        self.candidate_query = nn.Linear(hidden, self.width)
        self.head = head(hidden)
        self.dropout = nn.Dropout(dropout)

    def read(self, tokens: Tensor, lengths: Tensor) -> Memory:
        words, padding, summary = self.text(tokens, lengths)
        h, c = self.first_h(summary).tanh(), self.first_c(summary)
        return Memory(self.dropout(words), padding, h, c, h.new_zeros(len(h), 1, self.width))

    def forward(self, observation: Any, memory: Memory) -> tuple[Decision, Memory]:
        words, padding, h, c, last = memory
        views = self.vision(observation.views)  # [B, T, V, view_width]
        panoramas = self._with_angles(views, observation.view_angles)
        ahead = views.take_along_dim(observation.candidate_view[..., None], 2)
        candidates = self._with_angles(ahead, observation.candidate_angles)  # [B, T, K, S]
        episode, states, attention = torch.arange(len(h), device=h.device), [], []
        steps = zip(
            panoramas.unbind(1), candidates.unbind(1), observation.previous_action.T, strict=True
        )
        for panorama, options, action in steps:
            a = last[episode, action.clamp(max=last.shape[1] - 1)]  # the candidate just walked to
            s, _ = attend(self.view_query(h), panorama)  # γ_t picks among the views
            h, c = self.decoder(self.dropout(torch.cat([s, a], -1)), (h, c))  # equation 3
            z, alpha = attend(self.word_query(h), words, padding)  # equation 2
            h, last = self.combine(self.dropout(torch.cat([z, h], -1))).tanh(), options
            states.append(h)
            attention.append(alpha)
        state = torch.stack(states, 1)
        moves = (candidates * self.candidate_query(state)[:, :, None]).sum(-1)
        log_p = self.head(state, moves.masked_fill(~observation.is_candidate, NEVER))
        return Decision(log_p, torch.stack(attention, 1)), Memory(words, padding, h, c, last)

    def _with_angles(self, views: Tensor, angles: Tensor) -> Tensor:
        return torch.cat([views, angles.tile(self.angle_repeats)], -1)
