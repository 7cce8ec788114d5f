"""The speaker of Fried et al. (2018): a follower in reverse, which sees a walk and writes words."""

from typing import Any

import torch
from torch import Tensor, nn

from vlnlib.models import LSTM, NEVER, PADDING, UNKNOWN, Dropout, InstructionEncoder, Reading
from vlnlib.training import select

END = PADDING  # one id stands before an instruction's first word, and after its last
WORD_WIDTH, HIDDEN, ANGLE_REPEATS, DROPOUT, MAX_WORDS = 64, 128, 4, 0.2, 80


class RouteSpeaker(nn.Module):
    def __init__(self, vision: nn.Module, view_width: int, vocabulary: int) -> None:
        super().__init__()
        self.vision, width = vision, view_width + 4 * ANGLE_REPEATS
        self.view_query = nn.Linear(width, width)
        self.steps = InstructionEncoder(nn.Identity(), 2 * width, HIDDEN // 2)  # it reads steps
        self.embed, self.decoder = nn.Embedding(vocabulary, WORD_WIDTH), LSTM(WORD_WIDTH, HIDDEN)
        self.step_query = nn.Linear(HIDDEN, HIDDEN, bias=False)
        self.context = LSTM(2 * HIDDEN, HIDDEN)
        self.word, self.dropout = nn.Linear(HIDDEN, vocabulary), Dropout(DROPOUT)

    def watch(self, seen: Any, actions: Tensor) -> Reading:
        """Encode walks: observations [B, T, ...], and actions [B, T] that are negative at the end.

        A step is the view in the direction taken, which is empty for STOP, and the rest of the
        panorama, attended from there.
        """
        views, count = self.dropout(self.vision(seen.views)), seen.is_candidate.shape[-1]
        taken = actions.clamp(0, count - 1)[..., None]  # [B, T, 1]
        ahead = views.take_along_dim(seen.candidate_view.gather(2, taken)[..., None], 2)
        angles = seen.candidate_angles.take_along_dim(taken[..., None], 2)
        move = torch.cat([ahead, angles.tile(ANGLE_REPEATS)], -1)  # [B, T, 1, S]
        move = move * (actions < count)[..., None, None]
        panorama = torch.cat([views, seen.view_angles.tile(ANGLE_REPEATS)], -1)  # [B, T, V, S]
        around = (self.view_query(move) @ panorama.mT).softmax(-1) @ panorama
        return self.steps(torch.cat([move, around], -1)[:, :, 0], (actions >= 0).sum(1))

    def forward(self, walk: Reading, before: Tensor, state: Any = None) -> tuple[Tensor, Any]:
        """Scores [B, L, vocabulary] for the words that follow the words `before` [B, L]."""
        first, second = state or (None, None)
        h, first = self.decoder(self.dropout(self.embed(before)), first)
        scores = self.step_query(h) @ walk.words.mT  # [B, L, T] which step is it talking about?
        step = scores.masked_fill(walk.padding[:, None], NEVER).softmax(-1) @ walk.words
        h, second = self.context(self.dropout(torch.cat([h, step], -1)), second)
        return self.word(self.dropout(h)), (first, second)

    def log_likelihood(self, walk: Reading, words: Tensor) -> Tensor:
        """[B] log p(words | walk), for word ids [B, L] that are padded with END."""
        before, target = (nn.functional.pad(words, ends, value=END) for ends in ((1, 0), (0, 1)))
        scores = self(walk, before)[0].flatten(0, 1)
        loss = nn.functional.cross_entropy(scores, target.flatten(), reduction="none")
        counts = nn.functional.pad(words != END, (1, 0), value=True)  # its words and its first END
        return -(loss.view_as(target) * counts).sum(1)

    def write(self, walk: Reading) -> Tensor:
        """[B, L] the likeliest word each time, until END. It always writes at least one."""
        words = walk.padding.new_full((len(walk.words), MAX_WORDS), END, dtype=torch.long)
        live = torch.arange(len(words), device=words.device)  # the rows that it is still writing
        word, state = words[:, :1].clone(), None
        for t in range(MAX_WORDS):
            scores, state = self(walk, word, state)
            scores[..., UNKNOWN if t else [UNKNOWN, END]] = NEVER
            word = scores.argmax(-1)  # [live, 1]
            words[live, t] = word[:, 0]
            going = (word[:, 0] != END).nonzero()[:, 0]
            if len(going) == 0:
                break
            if len(going) < len(live):
                live, word, walk = live[going], word[going], select(walk, going)
                state = [(h[:, going], c[:, going]) for h, c in state]
        return words[:, : t + 1]
