"""R2R's first agent (Anderson et al., 2018): it sees one view at a time, and turns or walks."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from vlnlib.models.agent import Agent, Decision, Head
from vlnlib.models.attention import NEVER, attend
from vlnlib.models.dropout import Dropout
from vlnlib.models.encoders import BackwardEncoder

MOVES, ACTION_WIDTH = 3, 32  # the moves are left, right and forward


class Memory(NamedTuple):
    words: Tensor  # [B, L, D]
    padding: Tensor  # [B, L]
    h: Tensor  # [B, hidden]
    c: Tensor  # [B, hidden]


class Seq2seq(Agent):
    def __init__(
        self,
        text: BackwardEncoder,
        vision: nn.Module,
        head: Callable[[int], Head],
        *,
        view_width: int,
        hidden: int,
        dropout: float,
    ) -> None:
        super().__init__()
        self.text, self.vision, self.head = text, vision, head(hidden)
        self.first_state = nn.Linear(text.width, 2 * hidden)
        self.action = nn.Embedding(MOVES + 1, ACTION_WIDTH)
        self.decoder = nn.LSTMCell(ACTION_WIDTH + view_width, hidden)
        self.word_query = nn.Linear(hidden, text.width, bias=False)
        self.combine = nn.Linear(text.width + hidden, hidden, bias=False)
        self.moves, self.dropout = nn.Linear(hidden, MOVES), Dropout(dropout)

    def read(self, tokens: Tensor, lengths: Tensor) -> Memory:
        words, padding, summary = self.text(tokens, lengths)
        h, c = self.first_state(summary).chunk(2, -1)
        return Memory(self.dropout(words), padding, h.tanh(), c)

    def forward(self, observation: Any, memory: Memory) -> tuple[Decision, Memory]:
        (words, padding, h, c), (views, can_advance, action) = memory, observation
        seen = torch.cat([self.action(action), self.vision(views)[:, :, 0]], -1)[:, 0]
        h, c = self.decoder(self.dropout(seen), (h, c))
        z, alpha = attend(self.word_query(h), words, padding)
        state = self.combine(self.dropout(torch.cat([z, h], -1))).tanh()
        blocked = nn.functional.pad(~can_advance, (MOVES - 1, 0))  # [B, 3]; it can always turn
        log_p = self.head(state, self.moves(state).masked_fill(blocked, NEVER))
        return Decision(log_p[:, None], alpha[:, None]), Memory(words, padding, h, c)
