"""Self-Monitoring (Ma et al., 2019): a second loss teaches the agent to judge its own progress."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from vlnlib.metrics import ROOM_THRESHOLD
from vlnlib.models import NEVER, Agent, Decision, Dropout, Head, InstructionEncoder, attend
from vlnlib.recipes import room_arguments
from vlnlib.training import Batch, Parts, register_agent, sampled_steps

MONITORED_WORDS = 80  # the monitor reads the attention over so many words


class Memory(NamedTuple):
    words: Tensor  # [B, L, D] with their positions added
    padding: Tensor  # [B, L]
    h: Tensor  # [B, hidden]
    c: Tensor  # [B, hidden]
    candidates: Tensor  # [B, K, hidden] those of the last step; zeros before the first
    progress: Tensor  # [B] its estimate at the last step: 0 at the start, and 1 at the goal
    moves: Tensor  # [B, K] its scores for those candidates, before the softmax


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
        zeros = torch.zeros_like(h)
        return Memory(words, padding, h.tanh(), c, zeros[:, None], zeros[:, 0], zeros[:, :1])

    def forward(self, observation: Any, memory: Memory) -> tuple[Decision, Memory]:
        seen = type(observation)(*(field[:, 0] for field in observation))
        state, alpha, memory = self.co_ground(seen, memory)
        moves = (memory.candidates @ self.candidate_query(state)[..., None])[..., 0]
        log_p = self.head(state, moves.masked_fill(~seen.is_candidate, NEVER))
        return Decision(log_p[:, None], alpha[:, None]), memory._replace(moves=moves)

    def co_ground(self, seen: Any, memory: Memory) -> tuple[Tensor, Tensor, Memory]:
        """The state [B, hidden + D] that it acts on, its attention [B, L], and its next memory."""
        words, padding, before, c, last, *_ = memory
        ahead = self.vision(seen.views).take_along_dim(seen.candidate_view[..., None], 1)
        candidates = torch.cat([ahead, seen.candidate_angles.tile(self.angle_repeats)], -1)
        candidates = self.describe(self.dropout(candidates)).relu()  # [B, K, hidden]

        # Co-grounding: attend to the words and to the candidates at once, and then remember both.
        z, alpha = attend(self.word_query(before), words, padding)
        s, _ = attend(self.view_query(before), candidates, ~seen.is_candidate)
        a = last[torch.arange(len(z)), seen.previous_action.clamp(max=last.shape[1] - 1)]
        h, c = self.decoder(self.dropout(torch.cat([z, s, a], -1)), (before, c))
        state = self.dropout(torch.cat([h, z], -1))

        # The progress monitor: which words is it reading, and what does it remember?
        gated = self.gate(torch.cat([before, s], -1)).sigmoid() * c.tanh()
        reading = nn.functional.pad(alpha, (0, MONITORED_WORDS - alpha.shape[1]))
        progress = self.monitor(torch.cat([reading, gated], -1)).tanh()[:, 0]
        return state, alpha, memory._replace(h=h, c=c, candidates=candidates, progress=progress)


def true_progress(at_first: Tensor, now: Tensor) -> Tensor:
    """The share of the distance to the goal that is covered. It is negative if it has grown."""
    return torch.where(now < ROOM_THRESHOLD, 1.0, 1 - now / at_first.clamp(min=ROOM_THRESHOLD))


def monitored_loss(batch: Batch, epsilon: float, monitor_weight: float = 0.5) -> Tensor:
    """Cross-entropy, mixed with the squared error of the progress after the first step."""
    agent, env, start = batch.agent, batch.env, batch.start
    steps, targets = sampled_steps(agent, env, batch.tokens, start, batch.routes, epsilon)
    log_p = torch.cat([step.decision.log_p[:, 0] for step in steps])
    left = [batch.metres_left(step.state, step.live) for step in steps]
    at_first = torch.cat([left[0][step.live] for step in steps])
    guess = torch.cat([step.memory.progress for step in steps])
    errors = (guess - true_progress(at_first, torch.cat(left)).to(guess))[len(left[0]) :]
    imitation = agent.head.loss(log_p, targets.to(log_p.device))
    total = (1 - monitor_weight) * imitation.sum() + monitor_weight * errors.square().sum()
    return total / len(log_p)


@register_agent("self-monitoring", "rooms", version=1, loss=monitored_loss)
def build_self_monitoring(parts: Parts, hidden: int, angle_repeats: int, dropout: float) -> Agent:
    arguments = room_arguments(parts)
    return SelfMonitoring(**arguments, hidden=hidden, angle_repeats=angle_repeats, dropout=dropout)
