"""PRESS, the room agent: look around, update the memory, attend to words, score the candidates.

M counts a route's instructions, D is a word's width, and S that of a view with its angles. PRESS's
two ideas are elsewhere: its encoders in language_model.py, and sampling in training/rollout.py.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from vlnlib.models.agent import Agent, Decision, Head
from vlnlib.models.encoders import BackwardEncoder, InstructionEncoder
from vlnlib.models.layers import NEVER, Dropout, attend


class Memory(NamedTuple):
    words: Tensor  # [B, M, L, D] the states hᵉ of a path's M instructions
    padding: Tensor  # [B, M, L]
    h: Tensor  # [B, hidden]
    c: Tensor  # [B, hidden]
    candidates: Tensor  # [B, K, S] those of the last step; zeros before the first


class PRESS(Agent):
    """`vision` turns a view into a vector of `view_width`. Its four angle values are appended to
    that `angle_repeats` times, so that they weigh enough. `head` makes the policy head."""

    whole_walks = True
    remembers_words = True  # whether the next step's h includes the words just attended to

    def __init__(
        self,
        text: InstructionEncoder | BackwardEncoder,
        vision: nn.Module,
        head: Callable[[int], Head],
        *,
        view_width: int,
        hidden: int,
        angle_repeats: int = 8,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.text = text
        self.vision = vision
        self.angle_repeats = angle_repeats
        self.width = view_width + 4 * angle_repeats  # S: a view with its angles
        self.first_h = nn.Linear(text.width, hidden)
        self.first_c = nn.Linear(text.width, hidden)
        self.view_query = nn.Linear(hidden, self.width, bias=False)  # W_sᵀ W_h as one matrix
        self.decoder = nn.LSTMCell(2 * self.width, hidden)
        self.word_query = nn.Linear(hidden, text.width, bias=False)
        self.combine = nn.Linear(text.width + hidden, hidden, bias=False)
        self.candidate_query = nn.Linear(hidden, self.width)
        self.head = head(hidden)
        self.dropout = Dropout(dropout)

    def read(self, tokens: Tensor, lengths: Tensor) -> Memory:
        """lengths is [B], or [B, M] for M instructions at once."""
        # All B·M instructions are encoded as one batch, and then split up again.
        reading = self.text(tokens.flatten(0, lengths.ndim - 1), lengths.flatten())
        words, padding, summary = (x.unflatten(0, (len(lengths), -1)) for x in reading)
        h = self.first_h(summary).tanh().mean(1)
        c = self.first_c(summary).mean(1)
        no_candidates = h.new_zeros(len(h), 1, self.width)
        return Memory(self.dropout(words), padding, h, c, no_candidates)

    def forward(self, observation: Any, memory: Memory) -> tuple[Decision, Memory]:
        words, padding, h, c, offered_before = memory
        views = self.vision(observation.views)  # [B, T, V, view_width]
        panoramas = self._with_angles(views, observation.view_angles)
        lies_in = observation.candidate_view[..., None].expand(-1, -1, -1, views.shape[-1])
        ahead = views.gather(2, lies_in)  # the view in each candidate's direction
        candidates = self._with_angles(ahead, observation.candidate_angles)  # [B, T, K, S]
        episode = torch.arange(len(h), device=h.device)
        states = []
        attention = []
        steps = zip(
            panoramas.unbind(1), candidates.unbind(1), observation.previous_action.T, strict=True
        )
        for panorama, options, action in steps:
            # The candidate that it has just walked to. At the first step the previous action counts
            # as STOP, and the only candidate that was offered is all zeros.
            a = offered_before[episode, action.clamp(max=offered_before.shape[1] - 1)]
            s, _ = attend(self.view_query(h), panorama)  # what it sees: γ_t picks among the views
            h, c = self.decoder(self.dropout(torch.cat([s, a], -1)), (h, c))  # equation 3
            z, alpha = self.attend_to_words(h, words, padding)  # what it reads: equation 2
            states.append(self.combine(self.dropout(torch.cat([z, h], -1))).tanh())
            attention.append(alpha)
            offered_before = options
            if self.remembers_words:
                h = states[-1]
        state = torch.stack(states, 1)
        moves = (candidates * self.candidate_query(state)[:, :, None]).sum(-1)
        log_p = self.head(state, moves.masked_fill(~observation.is_candidate, NEVER))
        return Decision(log_p, torch.stack(attention, 1)), Memory(
            words, padding, h, c, offered_before
        )

    def attend_to_words(self, h: Tensor, words: Tensor, padding: Tensor) -> tuple[Tensor, Tensor]:
        """z [B, D], the mean of the M instructions' contexts, and α [B, L] over the first."""
        count = words.shape[1]
        if count == 1:
            return attend(self.word_query(h), words.squeeze(1), padding.squeeze(1))
        query = self.word_query(h)[:, None].expand(-1, count, -1)
        contexts, alpha = attend(query.flatten(0, 1), words.flatten(0, 1), padding.flatten(0, 1))
        return contexts.unflatten(0, (-1, count)).mean(1), alpha[::count]  # the first instruction's

    def _with_angles(self, views: Tensor, angles: Tensor) -> Tensor:
        return torch.cat([views, angles.tile(self.angle_repeats)], -1)


class Follower(PRESS):
    """The seq2seq agent of Speaker-Follower (Fried et al., 2018), from which PRESS descends."""

    remembers_words = False
