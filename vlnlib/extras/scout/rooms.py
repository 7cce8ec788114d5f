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
    stop_by_now,
)
from vlnlib.models import NEVER, Agent, Decision, Dropout, Head, InstructionEncoder, attend

OPTION_WIDTH, GEOMETRY = 64, 8
MEANINGS, MEANING_WIDTH = 4096, 32


class Memory(NamedTuple):
    words: Tensor  # [B, L, D]
    padding: Tensor  # [B, L]
    keys: Tensor  # [B, L]; empty without `match_words`
    h: Tensor  # [B, hidden]
    c: Tensor  # [B, hidden]
    options: Tensor  # [B, K, OPTION_WIDTH] the last step's candidates; zeros before the first
    trail: Trail
    going: Tensor  # [B] see `stop_by_now`
    place: Tensor  # [B, L, 3] the last step's attention, its sum up to each word, and all steps'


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
        adds_up_stops: bool = False,
        keeps_place: bool = False,
        meanings: bool = False,
        candidates_read: bool = False,
        monitor: bool = False,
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
        self.adds_up_stops, self.keeps_place = adds_up_stops, keeps_place
        self.meanings, self.candidates_read = meanings, candidates_read
        if keeps_place:
            self.place_query = nn.Linear(hidden, 3)
        if meanings:
            self.meaning = nn.Embedding(MEANINGS, MEANING_WIDTH)
            self.means = nn.Linear(text.width, MEANING_WIDTH, bias=False)
            nn.init.normal_(self.meaning.weight, std=0.3)
            nn.init.zeros_(self.means.weight)
        if candidates_read:
            self.glance = nn.Linear(OPTION_WIDTH, text.width, bias=False)
            self.judge = nn.Linear(OPTION_WIDTH + sought + text.width + 1, OPTION_WIDTH)
            self.judge_state = nn.Linear(hidden, OPTION_WIDTH)
            self.verdict = nn.Linear(OPTION_WIDTH, 1)
        if monitor:
            self.monitor = nn.Linear(hidden, 1)

    def read(self, tokens: Tensor, lengths: Tensor) -> Memory:
        """To match words, tokens are [B, L, 2]: each word's id and key."""
        tokens, keys = tokens.unbind(-1) if self.match_words else (tokens, tokens[:, :0])
        words, padding, summary = self.text(tokens, lengths)
        h, c = self.first_state(summary).chunk(2, -1)
        options = h.new_zeros(len(h), 1, OPTION_WIDTH)
        going, place = h.new_zeros(len(h)), words.new_zeros(*padding.shape, 3)
        place[:, 0, 0] = place[:, :, 1] = 1  # it begins at the first word
        trail = start_trail(words)
        return Memory(self.dropout(words), padding, keys, h.tanh(), c, options, trail, going, place)

    def forward(self, observation: Any, memory: Memory) -> tuple[Decision, Memory]:
        decisions = []
        for now in zip(*(field.unbind(1) for field in observation), strict=True):
            decision, memory = self.step(type(observation)(*now), memory)
            decisions.append(decision)
        log_p, alpha = (torch.stack(x, 1) for x in zip(*decisions, strict=True))
        if self.adds_up_stops and not self.training:
            log_p, going = stop_by_now(log_p, memory.going)
            memory = memory._replace(going=going)
        return Decision(log_p, alpha), memory

    def step(self, seen: Any, memory: Memory) -> tuple[Decision, Memory]:
        words, padding, keys, h, c, last, trail, going, place = memory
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
            if self.meanings:
                in_view = seen.where.mT.sqrt() @ self.dropout(self.meaning(seen.keys % MEANINGS))
                alike = (in_view @ self.means.weight @ words.mT / 16).tanh()
                found = found + alike * ~padding[:, None] / 2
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
        never = padding * NEVER
        if self.keeps_place:
            never = never + 2 * (place @ self.place_query(h)[..., None])[..., 0]
        scores = never + (self.word_query(h)[:, None] @ words.mT)[:, 0]
        alpha = scores.softmax(-1)
        z = (alpha[:, None] @ words)[:, 0]
        if self.keeps_place:
            place = torch.stack([alpha, alpha.cumsum(1), (place[..., 2] + alpha).clamp(max=1)], -1)
        read, scored = [z, h], options
        if self.match_words:  # in which sectors are the words that it attends to now?
            beta = (never + (self.second_query(h)[:, None] @ words.mT)[:, 0]).softmax(-1)
            sought = 4 * found @ torch.stack([alpha, beta], -1)  # [B, 8, 2]
            read.append(sought.mean(1))
            scored = torch.cat([options, sought.take_along_dim(sector, 1)], -1)
        if self.surroundings:
            read += [around_me(sought, north), sought.amax(1)]
            scored = torch.cat([scored, beside(sought).take_along_dim(sector, 1)], -1)
        h = self.combine(self.dropout(torch.cat(read, -1))).tanh()
        moves = (scored @ self.candidate_query(h)[..., None])[..., 0]
        if self.candidates_read:  # each shifts the attention to the words that bear on it
            own = (scores[:, None] + self.glance(options) @ words.mT / 6).softmax(-1)  # [B, K, L]
            named = 4 * (own * found.take_along_dim(sector, 1)).sum(-1, keepdim=True)
            case = self.judge(torch.cat([scored, own @ words, named], -1))
            moves = moves + self.verdict((case + self.judge_state(h)[:, None]).relu())[..., 0]
        log_p = self.head(h, moves.masked_fill(~seen.is_candidate, NEVER))
        after = Memory(words, padding, keys, h, c, options, trail, going, place)
        return Decision(log_p, alpha), after
