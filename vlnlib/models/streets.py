"""The three street agents of the L2STOP paper: ARC, and the older RCONCAT and GA.

Each keeps a state h_t in an LSTM. They differ in how the instruction gets there: ARC attends to
its words anew at every step, while the other two read it once, as a single vector.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from vlnlib.models.agent import Agent, Decision, Head
from vlnlib.models.encoders import InstructionEncoder, Reading
from vlnlib.models.layers import LSTM, NEVER, Dropout, attend, remember_at_first

ACTION_WIDTH = 16  # of the vector for the previous action
TIME_WIDTH = 32  # of the vector for the step's number
FORGET_BIAS = 2.0  # junctions are about ten steps apart


class StreetAgent(Agent):
    """What all three share: how a state h_t becomes a decision.

    `vision` turns a view into a vector of `view_width`, and `head` makes the policy head for a
    state of some width. With `key_points`, the agent may turn only at the start and at junctions.
    """

    whole_walks = True
    time: nn.Embedding  # of the step number t
    direction_decider: nn.Linear  # g₁

    def __init__(
        self,
        text: InstructionEncoder,
        vision: nn.Module,
        head: Callable[[int], Head],
        *,
        view_width: int,
        hidden: int,
        max_steps: int = 55,
        key_points: bool = False,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.text = text
        self.vision = vision
        self.key_points = key_points
        self.dropout = Dropout(dropout)
        self.make_layers(head, view_width, hidden, max_steps)

    def make_layers(
        self, head: Callable[[int], Head], view_width: int, hidden: int, max_steps: int
    ) -> None:
        """Add the agent's own layers, with `time`, `direction_decider` and `head` among them."""
        raise NotImplementedError

    def with_time(self, h: Tensor, steps: Tensor) -> Tensor:
        """Each h_t [B, T, hidden] joined to its step's embedding. `steps` [B] came before."""
        t = steps[:, None] + torch.arange(h.shape[1], device=steps.device)
        return torch.cat([self.dropout(h), self.time(t)], -1)

    def moves(self, state: Tensor, key_point: Tensor) -> Tensor:
        """[B, T, 3] scores of forward, left and right."""
        scores = self.direction_decider(state)
        if self.key_points:  # elsewhere the only move is forward, so there is no direction loss
            is_turn = torch.arange(3, device=scores.device) > 0
            scores = scores.masked_fill(is_turn & ~key_point[..., None], NEVER)
        return scores


class ARCMemory(NamedTuple):
    words: Tensor  # [B, L, D] the instruction X
    padding: Tensor  # [B, L]
    h: Tensor  # [B, hidden] the trajectory encoder's state
    c: Tensor  # [B, hidden]
    steps: Tensor  # [B] taken so far


class ARC(StreetAgent):
    """Attention over the words, and then concatenation with the view and the previous action."""

    def make_layers(
        self, head: Callable[[int], Head], view_width: int, hidden: int, max_steps: int
    ) -> None:
        word_width = self.text.width
        self.action = nn.Embedding(4, ACTION_WIDTH)
        self.time = nn.Embedding(max_steps, TIME_WIDTH)
        self.query = nn.Linear(hidden, word_width)  # W_x
        self.trajectory = nn.LSTMCell(word_width + view_width + ACTION_WIDTH, hidden)
        self.direction_decider = nn.Linear(hidden + TIME_WIDTH, 3)
        self.head = head(hidden + TIME_WIDTH)
        self.first_state = nn.Linear(word_width, 2 * hidden)
        nn.init.zeros_(self.query.weight)
        nn.init.normal_(self.time.weight, std=0.1)
        remember_at_first(self.trajectory.bias_ih, FORGET_BIAS)

    def read(self, tokens: Tensor, lengths: Tensor) -> ARCMemory:
        return self.start(self.text(tokens, lengths))

    def start(self, reading: Reading) -> ARCMemory:
        """The memory before the first step, from an instruction that has been encoded."""
        words, padding, summary = reading
        words = nn.functional.layer_norm(words, words.shape[-1:])  # attention sharpens sooner
        h, c = self.first_state(summary).chunk(2, -1)
        steps = torch.zeros(len(h), dtype=torch.long, device=h.device)
        return ARCMemory(self.dropout(words), padding, h.tanh(), c, steps)

    def forward(self, observation: Any, memory: ARCMemory) -> tuple[Decision, ARCMemory]:
        v = self.vision(observation.view)  # [B, T, view_width]
        state, alpha, memory = self.decode(v, observation.previous_action, memory)
        log_p = self.head(state, self.moves(state, observation.key_point))
        return Decision(log_p, alpha), memory

    def decode(
        self, v: Tensor, action: Tensor, memory: ARCMemory
    ) -> tuple[Tensor, Tensor, ARCMemory]:
        """The states [h_t, t] of T steps, their attention α [B, T, L], and the next memory."""
        words, padding, h, c, steps = memory
        seen = torch.cat([self.dropout(v), self.action(action)], -1)  # [v_t, a_t-1]
        h, c, alpha = self.attend_and_remember(words, padding, seen, h, c)
        after = ARCMemory(words, padding, h[:, -1], c, steps + h.shape[1])
        return self.with_time(h, steps), alpha, after

    def attend_and_remember(
        self, words: Tensor, padding: Tensor, seen: Tensor, h: Tensor, c: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """From what is `seen` [B, T, ...]: every h [B, T, hidden], the last c, and α [B, T, L]."""
        states = []
        attention = []
        for v_and_a in seen.unbind(1):
            x, alpha = attend(self.query(h), words, padding)  # equations 1 and 2
            h, c = self.trajectory(torch.cat([x, v_and_a], -1), (h, c))
            states.append(h)
            attention.append(alpha)
        return torch.stack(states, 1), c, torch.stack(attention, 1)


class BaselineMemory(NamedTuple):
    x: Tensor  # [B, 1, D] the whole instruction
    h: Tensor  # [B, hidden]
    c: Tensor  # [B, hidden]
    steps: Tensor  # [B] taken so far


class Baseline(StreetAgent):
    """An LSTM over what `fuse` makes of the instruction and each view. There is no attention."""

    def make_decoder(
        self, head: Callable[[int], Head], fused_width: int, hidden: int, max_steps: int
    ) -> None:
        self.trajectory = LSTM(fused_width, hidden)
        self.time = nn.Embedding(max_steps, TIME_WIDTH)
        self.direction_decider = nn.Linear(hidden + TIME_WIDTH, 3)
        self.head = head(hidden + TIME_WIDTH)
        nn.init.normal_(self.time.weight, std=0.1)
        remember_at_first(self.trajectory.get_parameter("bias_ih_l0"), FORGET_BIAS)

    def fuse(self, x: Tensor, v: Tensor, previous_action: Tensor) -> Tensor:
        """x [B, 1, D], v [B, T, view_width] and previous_action [B, T] to [B, T, fused_width]."""
        raise NotImplementedError

    def read(self, tokens: Tensor, lengths: Tensor) -> BaselineMemory:
        x = self.text(tokens, lengths).summary[:, None]
        x = nn.functional.layer_norm(x, x.shape[-1:])  # as ARC does with its words
        zeros = x.new_zeros(len(x), self.trajectory.hidden_size)
        return BaselineMemory(self.dropout(x), zeros, zeros, torch.zeros_like(lengths))

    def forward(self, observation: Any, memory: BaselineMemory) -> tuple[Decision, BaselineMemory]:
        x, h, c, steps = memory
        v = self.dropout(self.vision(observation.view))
        fused = self.fuse(x, v, observation.previous_action)
        states, (h, c) = self.trajectory(fused, (h[None], c[None]))
        state = self.with_time(states, steps)
        log_p = self.head(state, self.moves(state, observation.key_point))
        no_attention = log_p.new_zeros(*log_p.shape[:2], 0)  # [B, T, 0]
        return Decision(log_p, no_attention), BaselineMemory(x, h[0], c[0], steps + v.shape[1])


class RCONCAT(Baseline):
    """It joins the instruction to each view."""

    def make_layers(
        self, head: Callable[[int], Head], view_width: int, hidden: int, max_steps: int
    ) -> None:
        self.make_decoder(head, self.text.width + view_width + ACTION_WIDTH, hidden, max_steps)
        self.action = nn.Embedding(4, ACTION_WIDTH)

    def fuse(self, x: Tensor, v: Tensor, previous_action: Tensor) -> Tensor:
        """Concatenate the instruction, the view and the previous action."""
        return torch.cat([x.expand(-1, v.shape[1], -1), v, self.action(previous_action)], -1)


class GA(Baseline):
    """Gated attention: the instruction scales the features of each view."""

    def make_layers(
        self, head: Callable[[int], Head], view_width: int, hidden: int, max_steps: int
    ) -> None:
        self.make_decoder(head, hidden, hidden, max_steps)
        self.gate = nn.Linear(self.text.width, view_width)
        self.mix = nn.Linear(view_width, hidden)

    def fuse(self, x: Tensor, v: Tensor, previous_action: Tensor) -> Tensor:
        """Gated attention: the instruction turns each feature of the view up or down."""
        return self.mix(v * self.gate(x).sigmoid()).relu()
