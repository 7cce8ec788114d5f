"""Seq2seq (Anderson et al., 2018), which came with R2R: it sees one view, and turns or walks."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from vlnlib.datasets import Dataset, Episode, Graph
from vlnlib.envs import HEADINGS, RoomEnv, State, nearest, signed
from vlnlib.models import NEVER, Agent, BackwardEncoder, Decision, Dropout, Head, attend
from vlnlib.recipes import room_arguments
from vlnlib.training import Parts, register_agent

MOVES, ACTION_WIDTH = 3, 32  # the moves are left, right and forward
LEFT, RIGHT, FORWARD, STOP = range(4)
IN_VIEW = 40  # degrees to either side, within which a viewpoint can be walked to


class Glimpse(NamedTuple):
    views: Tensor  # [..., 1, features] only the one that the agent faces
    can_advance: Tensor  # [...]
    previous_action: Tensor  # [...]


class TurningRooms(RoomEnv):
    """FORWARD walks to the most central neighbour in view. The camera stays level."""

    max_steps, panoramic = 20, False

    def __init__(self, graph: Graph, views: Tensor | None = None, levels: int = 1) -> None:
        super().__init__(graph, views, levels)
        self.stop, columns = STOP, self.views.shape[1] // levels
        self.faced = levels // 2 * columns + nearest(self.heading, columns)  # [P] a view's number
        aside = signed(torch.from_numpy(graph.headings)[self.node] - self.heading[:, None])
        self.aside = aside.masked_fill(~self.is_exit[self.node], torch.inf)  # [P, K] degrees
        off_centre, self.central = self.aside.abs().min(1)
        self.can_advance = off_centre <= IN_VIEW
        pose, facing = torch.arange(len(self.node)), torch.arange(len(self.node)) % HEADINGS
        ahead = torch.from_numpy(graph.neighbours)[self.node, self.central] * HEADINGS + facing
        left, right = (pose - facing + (facing + turn) % HEADINGS for turn in (-1, 1))
        self.after = torch.stack([left, right, ahead.where(self.can_advance, pose), pose], 1)

    def teacher(self, state: State, routes: Tensor) -> Tensor:
        """Turn towards the next viewpoint, until it is the central one or straight ahead."""
        way, arrived = self.next_exit(state, routes)
        aside = self.aside[state.pose, way]
        central = (self.central[state.pose] == way) & self.can_advance[state.pose]
        go = central | (aside.abs() <= 180 / HEADINGS + 1e-6)
        return (
            torch.where(aside < 0, LEFT, RIGHT).masked_fill(go, FORWARD).masked_fill(arrived, STOP)
        )

    def observe(self, state: State) -> Glimpse:  # type: ignore[override]
        views, faced = super().observe(state).views, self.faced[state.pose]
        index = faced.view(*faced.shape, *[1] * (views.ndim - faced.ndim))
        seen = views.take_along_dim(index, faced.ndim)
        return Glimpse(seen, self.can_advance[state.pose], state.action)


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


def turning(dataset: Dataset, episodes: Sequence[Episode], views: Any) -> TurningRooms:
    return TurningRooms(dataset.graph, *views)


@register_agent("seq2seq", "rooms", version=1, env=turning)
def build_seq2seq(parts: Parts, hidden: int, dropout: float) -> Agent:
    return Seq2seq(**room_arguments(parts, BackwardEncoder), hidden=hidden, dropout=dropout)
