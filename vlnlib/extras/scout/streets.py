"""Scout on streets: one LSTM tracks the walk, attention reads, and a second LSTM decides."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from vlnlib.extras.scout.features import DIRECTIONS, ROLES, exit_angles, match, spread
from vlnlib.models import (
    ACTION_WIDTH,
    FORGET_BIAS,
    LSTM,
    NEVER,
    TIME_WIDTH,
    Decision,
    Head,
    StreetAgent,
    remember_at_first,
)

HEADS = 2  # of attention


class Memory(NamedTuple):
    words: Tensor  # [B, L, D]
    padding: Tensor  # [B, L]
    keys: Tensor  # [B, L]; empty unless it matches words
    state: Tensor  # [B, 4, hidden] h and c of both LSTMs
    steps: Tensor  # [B] taken so far
    came: Tensor  # [B] see `exit_angles`


class StreetScout(StreetAgent):
    """Attention never feeds back into its own query, so a known walk needs no loop over time."""

    def __init__(self, *, where_width: int, angles: bool, **usual: Any) -> None:
        """With a `where_width` of 0, it matches no words. `usual` go to `StreetAgent`."""
        self.where_width, self.match_words, self.angles = where_width, where_width > 0, angles
        super().__init__(**usual)

    def make_layers(
        self, head: Callable[[int], Head], view_width: int, hidden: int, max_steps: int
    ) -> None:
        text, where, angles = self.text, self.where_width, self.angles
        seen = view_width + ACTION_WIDTH + ROLES * where + 3 * DIRECTIONS * angles
        read = HEADS * (text.width + where)
        self.action = nn.Embedding(4, ACTION_WIDTH)
        self.time = nn.Embedding(max_steps, TIME_WIDTH)
        self.first_state = nn.Linear(text.width, 4 * hidden)
        self.tracker = LSTM(seen, hidden)
        self.query = nn.Linear(hidden, HEADS * text.width)
        self.decider = LSTM(hidden + seen + read, hidden)
        self.direction_decider = nn.Linear(hidden + TIME_WIDTH, 3)
        self.head = head(hidden + TIME_WIDTH)
        if where:
            self.role, self.salience = nn.Linear(text.width, ROLES), nn.Linear(where, HEADS)
        if angles:
            self.wanted = nn.Linear(hidden + TIME_WIDTH, DIRECTIONS)
        nn.init.zeros_(self.query.weight)
        nn.init.normal_(self.time.weight, std=0.1)
        for lstm in (self.tracker, self.decider):
            remember_at_first(lstm.get_parameter("bias_ih_l0"), FORGET_BIAS)

    def read(self, tokens: Tensor, lengths: Tensor) -> Memory:
        """To match words, tokens are [B, L, 2]: each word's id and key."""
        tokens, keys = tokens.unbind(-1) if self.match_words else (tokens, tokens[:, :0])
        words, padding, summary = self.text(tokens, lengths)
        words = self.dropout(nn.functional.layer_norm(words, words.shape[-1:]))
        state = self.first_state(summary).tanh().unflatten(1, (4, -1)).to(words.dtype)
        came = words.new_full(lengths.shape, torch.nan)
        return Memory(words, padding, keys, state, torch.zeros_like(lengths), came)

    def forward(self, observation: Any, memory: Memory) -> tuple[Decision, Memory]:
        words, padding, keys, state, steps, came = memory
        h1, c1, h2, c2 = state.transpose(0, 1).contiguous().split(1)

        # Gather what is seen at each step, and track the walk.
        view = self.dropout(self.vision(observation.view))
        seen = [view, self.action(observation.previous_action)]
        if self.angles:
            angles, came = exit_angles(observation.bearings, observation.key_point, came)
            exits = spread(angles, self.training)
            seen.append(2 * exits.flatten(2))
        if self.match_words:
            found = match(keys, observation.keys, observation.where)  # [B, T, L, F]
            seen.append(torch.einsum("btlf,blr->btfr", found, self.role(words)).flatten(2))
        walk, (h1, c1) = self.tracker(torch.cat(seen, -1), (h1, c1))

        # Attend to the words. Those in view can draw attention to themselves.
        query = self.query(walk).unflatten(-1, (HEADS, -1))
        scores = torch.einsum("bthd,bld->bthl", query, words) / words.shape[-1] ** 0.5
        if self.match_words:
            scores = scores + self.salience(found).mT
        alpha = scores.masked_fill(padding[:, None, None], NEVER).softmax(-1)
        read = [torch.einsum("bthl,bld->bthd", alpha, words).flatten(2)]
        if self.match_words:
            read.append(3 * (alpha @ found).flatten(2))  # where the attended words are seen

        # Decide. An action gains if its exit lies in a wanted direction.
        h, (h2, c2) = self.decider(torch.cat([self.dropout(walk), *seen, *read], -1), (h2, c2))
        out = self.with_time(h, steps)
        moves = self.moves(out, observation.key_point)
        if self.angles:
            moves = moves + (exits @ self.wanted(out)[..., None])[..., 0]
        log_p = self.head(out, moves)
        state = torch.cat([h1, c1, h2, c2]).transpose(0, 1)
        after = Memory(words, padding, keys, state, steps + h.shape[1], came)
        return Decision(log_p, alpha.mean(2)), after
