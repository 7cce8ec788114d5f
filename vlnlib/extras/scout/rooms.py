"""Scout in rooms: PRESS's decoder, with a small network that describes each candidate."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from vlnlib.extras.scout.features import (
    CANDIDATE_FACTS,
    RIVAL_FACTS,
    ROLES,
    SIDES,
    WALK_FACTS,
    Trail,
    advance,
    around_me,
    beside,
    match,
    rivals,
    start_trail,
)
from vlnlib.models import NEVER, Agent, Decision, Dropout, Head, InstructionEncoder, attend

OPTION_WIDTH, GEOMETRY = 64, 8


class Memory(NamedTuple):
    words: Tensor  # [B, L, D]
    padding: Tensor  # [B, L]
    keys: Tensor  # [B, L]; empty without `match_words`
    h: Tensor  # [B, hidden]
    c: Tensor  # [B, hidden]
    options: Tensor  # [B, K, OPTION_WIDTH] the last step's candidates; zeros before the first
    trail: Trail


def geometry(angles: Tensor, offsets: Tensor) -> Tensor:
    """[B, K, 8] each candidate's angles, its doubled heading, its distance and its rise."""
    sin, cos, length = angles[..., :1], angles[..., 1:2], offsets.norm(dim=-1, keepdim=True)
    parts = [3 * angles, 2 * sin * cos, 2 * cos * cos - 1, length - 2, 2 * offsets[..., 2:]]
    return torch.cat(parts, -1)


class RoomScout(Agent):
    whole_walks = True

    def __init__(
        self,
        text: InstructionEncoder,
        vision: nn.Module,
        head: Callable[[int], Head],
        *,
        view_width: int,
        hidden: int,
        dropout: float,
        odometry: bool,
        match_words: bool,
        surroundings: bool = False,
    ) -> None:
        super().__init__()
        self.text, self.vision = text, vision
        self.odometry, self.match_words, self.surroundings = odometry, match_words, surroundings
        seen = view_width + ROLES * match_words
        each = GEOMETRY + CANDIDATE_FACTS * odometry + (SIDES * ROLES + RIVAL_FACTS) * surroundings
        around = WALK_FACTS * odometry + 2 * ROLES * surroundings
        sought = 2 * (match_words + SIDES * surroundings)
        self.first_state = nn.Linear(text.width, 2 * hidden)
        self.option = nn.Linear(seen + each, OPTION_WIDTH)
        self.option_query = nn.Linear(hidden, OPTION_WIDTH, bias=False)
        self.decoder = nn.LSTMCell(2 * OPTION_WIDTH + seen + around, hidden)
        self.word_query = nn.Linear(hidden, text.width, bias=False)
        self.combine = nn.Linear(text.width + hidden + sought, hidden)
        self.candidate_query = nn.Linear(hidden, OPTION_WIDTH + sought)
        self.head, self.dropout = head(hidden), Dropout(dropout)
        if match_words:
            self.role = nn.Linear(text.width, ROLES)
            self.second_query = nn.Linear(hidden, text.width, bias=False)

    def read(self, tokens: Tensor, lengths: Tensor) -> Memory:
        """To match words, tokens are [B, L, 2]: each word's id and key."""
        tokens, keys = tokens.unbind(-1) if self.match_words else (tokens, tokens[:, :0])
        words, padding, summary = self.text(tokens, lengths)
        h, c = self.first_state(summary).chunk(2, -1)
        options = h.new_zeros(len(h), 1, OPTION_WIDTH)
        return Memory(self.dropout(words), padding, keys, h.tanh(), c, options, start_trail(words))

    def forward(self, observation: Any, memory: Memory) -> tuple[Decision, Memory]:
        decisions = []
        for now in zip(*(field.unbind(1) for field in observation), strict=True):
            decision, memory = self.step(type(observation)(*now), memory)
            decisions.append(decision)
        return Decision(*(torch.stack(x, 1) for x in zip(*decisions, strict=True))), memory

    def step(self, seen: Any, memory: Memory) -> tuple[Decision, Memory]:
        words, padding, keys, h, c, last, trail = memory
        taken, sector = seen.previous_action.clamp(max=last.shape[1] - 1), seen.sector[..., None]

        # Describe each candidate, and the place as a whole.
        views = self.dropout(self.vision(seen.views))  # [B, V, view_width]
        ahead = views.take_along_dim(seen.candidate_view[..., None], 1)
        each, around = [ahead, geometry(seen.candidate_angles, seen.offsets)], [views.mean(1)]
        if self.odometry:
            of_candidates, of_walk, trail = advance(trail, taken, seen.offsets)
            each.append(of_candidates)
            around.append(of_walk)
        if self.match_words:
            found = match(keys, seen.keys[:, None], seen.where[:, None])[:, 0].mT.sqrt()
            roles = found @ self.role(words)  # [B, 8 sectors, L] by [B, L, ROLES]
            each.append(roles.take_along_dim(sector, 1))
            around.append(roles.mean(1))
        if self.surroundings:
            north = seen.view_angles[:, 0, :2]
            each.append(beside(roles).take_along_dim(sector, 1))
            each.append(rivals(seen.candidate_angles, seen.offsets, seen.is_candidate))
            around.append(around_me(roles, north))
        options = self.option(torch.cat(each, -1)).relu()  # [B, K, OPTION_WIDTH]

        # As in PRESS: look, remember, read, score.
        s, _ = attend(self.option_query(h), options, ~seen.is_candidate)
        a = last.take_along_dim(taken[:, None, None], 1)[:, 0]
        h, c = self.decoder(self.dropout(torch.cat([s, a, *around], -1)), (h, c))
        z, alpha = attend(self.word_query(h), words, padding)
        read, scored = [z, h], options
        if self.match_words:  # in which sectors are the words that it attends to now?
            _, beta = attend(self.second_query(h), words, padding)
            sought = 4 * found @ torch.stack([alpha, beta], -1)  # [B, 8, 2]
            read.append(sought.mean(1))
            scored = torch.cat([options, sought.take_along_dim(sector, 1)], -1)
        if self.surroundings:
            read += [around_me(sought, north), sought.amax(1)]
            scored = torch.cat([scored, beside(sought).take_along_dim(sector, 1)], -1)
        h = self.combine(self.dropout(torch.cat(read, -1))).tanh()
        moves = (scored @ self.candidate_query(h)[..., None])[..., 0]
        log_p = self.head(h, moves.masked_fill(~seen.is_candidate, NEVER))
        return Decision(log_p, alpha), Memory(words, padding, keys, h, c, options, trail)
