"""Scout on streets: one LSTM tracks the walk, attention reads, and a second LSTM decides."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from vlnlib.models.agent import Decision
from vlnlib.models.attention import NEVER
from vlnlib.models.encoders import InstructionEncoder, remember_at_first
from vlnlib.models.matching import ROLES, match
from vlnlib.models.street_agent import (
    ACTION_WIDTH,
    FORGET_BIAS,
    TIME_WIDTH,
    StreetAgent,
    StreetOptions,
)

X = {}
DIRECTIONS = 8


def turns(bearings: Tensor, key_point: Tensor, came: Tensor) -> tuple[Tensor, Tensor]:
    """[B, T, 3] each exit's angle to the street that the agent came along, and [B] that street.

    `came` [B] is the bearing at the last step between junctions, or NaN before the first step.
    """
    came = torch.where(came.isnan(), bearings[:, 0, 0], came)
    steps = torch.arange(1, bearings.shape[1] + 1, device=came.device)
    last = (steps * ~key_point).cummax(1).values
    street = torch.cat([came[:, None], bearings[..., 0]], 1).gather(1, last)
    return bearings - street[..., None], street[:, -1]


def spread(angles: Tensor) -> Tensor:
    """[..., DIRECTIONS] how near each angle is to each of some evenly spaced ones."""
    marks = torch.arange(DIRECTIONS, device=angles.device) * 2 * torch.pi / DIRECTIONS
    return (4 * ((angles[..., None] - marks).cos() - 1)).exp()


class Memory(NamedTuple):
    words: Tensor  # [B, L, D]
    padding: Tensor  # [B, L]
    keys: Tensor  # [B, L]
    state: Tensor  # [B, 4, hidden] h and c of both LSTMs
    steps: Tensor  # [B] taken so far
    came: Tensor  # [B] see `turns`


class StreetScout(StreetAgent):
    """Attention never feeds back into its own query, so a known walk needs no loop over time."""

    def __init__(
        self,
        text: InstructionEncoder,
        vision: nn.Module,
        options: StreetOptions,
        places: int,
        block: int,
        exit_angles: bool,
    ) -> None:
        """`places` is the width of a word's `where`, or 0 to match no words; `block` likewise."""
        super().__init__(text, vision, options)
        hidden, seen = (
            options.hidden,
            options.view_width
            + ACTION_WIDTH
            + ROLES * places
            + block
            + 3 * DIRECTIONS * exit_angles,
        )
        HEADS = self.heads = X.get("heads", 2)
        self.places, self.block, self.exit_angles = places, block, exit_angles
        self.action = nn.Embedding(4, ACTION_WIDTH)
        self.time = nn.Embedding(options.max_steps, TIME_WIDTH)
        self.first_state = nn.Linear(text.width, 4 * hidden)
        self.tracker = nn.LSTM(seen, hidden, batch_first=True)
        self.query = nn.Linear(hidden, HEADS * text.width)
        self.decider = nn.LSTM(
            hidden + seen + HEADS * (text.width + places), hidden, batch_first=True
        )
        self.direction_decider = nn.Linear(hidden + TIME_WIDTH, 3)
        self.head = options.head(hidden + TIME_WIDTH)
        if places:
            self.role, self.salience = nn.Linear(text.width, ROLES), nn.Linear(places, HEADS)
        if exit_angles:
            self.wanted = nn.Linear(hidden + TIME_WIDTH, DIRECTIONS)
        nn.init.zeros_(self.query.weight)
        nn.init.normal_(self.time.weight, std=0.1)
        for lstm in (self.tracker, self.decider):
            remember_at_first(lstm.get_parameter("bias_ih_l0"), FORGET_BIAS)

    def read(self, tokens: Tensor, lengths: Tensor) -> Memory:
        """To match words, tokens are [B, L, 2]: each word's id and key."""
        tokens, keys = tokens.unbind(-1) if self.places else (tokens, lengths)
        words, padding, summary = self.text(tokens, lengths)
        words = self.dropout(nn.functional.layer_norm(words, words.shape[-1:]))
        state = self.first_state(summary).tanh().unflatten(1, (4, -1))
        return Memory(
            words,
            padding,
            keys,
            state,
            torch.zeros_like(lengths),
            words.new_full(lengths.shape, torch.nan),
        )

    def forward(self, observation: Any, memory: Memory) -> tuple[Decision, Memory]:
        words, padding, keys, state, steps, came = memory
        HEADS = self.heads
        h1, c1, h2, c2 = state.transpose(0, 1).contiguous().split(1)
        view = observation.view
        if X.get("mask"):
            view = view.clone()
            view[..., -16:-8] = 0
            view[..., -1] = 0
        seen = [self.dropout(self.vision(view)), self.action(observation.previous_action)]
        if self.exit_angles:
            angles, came = turns(observation.bearings, observation.key_point, came)
            if self.training:
                angles = angles + X.get("jit", 0.2) * torch.randn_like(angles)
            exits = spread(angles)  # [B, T, 3, DIRECTIONS]
            seen.append(2 * exits.flatten(2))
        if self.block:
            seen.append(observation.block)
        if self.places:
            found = match(keys, observation.keys, observation.where)  # [B, T, L, F]
            seen.append(torch.einsum("btlf,blr->btfr", found, self.role(words)).flatten(2))
        with torch.autocast("cpu", enabled=False):
            walk, (h1, c1) = self.tracker(torch.cat(seen, -1), (h1, c1))
        query = self.query(walk).unflatten(-1, (HEADS, -1))
        scores = torch.einsum("bthd,bld->bthl", query, words) / words.shape[-1] ** X.get("pow", 0.5)
        if self.places:
            scores = scores + self.salience(found).mT
        alpha = scores.masked_fill(padding[:, None, None], NEVER).softmax(-1)
        read = [torch.einsum("bthl,bld->bthd", alpha, words).flatten(2)]
        if self.places:
            read.append(
                X.get("gain", 3) * (alpha @ found).flatten(2)
            )  # where the attended words are seen
        h, (h2, c2) = self.decider(torch.cat([self.dropout(walk), *seen, *read], -1), (h2, c2))
        out = self.with_time(h, steps)
        moves = self.moves(out, observation.key_point)
        if self.exit_angles:
            moves = moves + (exits @ self.wanted(out)[..., None])[..., 0]
        log_p = self.head(out, moves)
        state = torch.cat([h1, c1, h2, c2]).transpose(0, 1)
        return Decision(log_p, alpha.mean(2)), Memory(
            words, padding, keys, state, steps + h.shape[1], came
        )
