"""Policy heads: how an agent's state becomes a choice between its moves and STOP.

An agent scores its K moves; the head adds STOP. So either head fits any agent.
"""

import torch
from torch import Tensor, nn


class OneBranch(nn.Module):
    """The usual policy: STOP is one more class in a single softmax."""

    def __init__(self, width: int, stop_weight: float = 1.0) -> None:
        super().__init__()
        self.stop = nn.Linear(width, 1)
        self.stop_weight = stop_weight  # λ, which is 1 in the usual policy

    def forward(self, state: Tensor, moves: Tensor) -> Tensor:
        """state [..., width] and move scores [..., K] to log-probabilities [..., K + 1]."""
        return torch.cat([moves, self.stop(state)], -1).log_softmax(-1)

    def loss(self, log_p: Tensor, target: Tensor) -> Tensor:
        """[n] cross-entropy of log_p [n, K + 1] against the teacher's actions [n]."""
        weight = torch.where(target == log_p.shape[1] - 1, self.stop_weight, 1.0)
        return -weight * log_p.gather(1, target[:, None])[:, 0]

    def choose(self, log_p: Tensor) -> Tensor:
        """The likeliest action."""
        return log_p.argmax(-1)


class L2Stop(nn.Module):
    """Two branches: whether to stop, and, if not, which way to go.

    s₁ and s₂ are the probabilities of going on and of stopping, and p_k that of move k. λ is the
    weight of a missed stop, and γ that of the direction loss. Equation numbers are the paper's.
    """

    def __init__(
        self,
        width: int,
        stop_weight: float = 20.0,
        direction_weight: float = 0.6,
        threshold: float = 0.5,
    ) -> None:
        super().__init__()
        self.stop_indicator = nn.Linear(width, 2)
        self.stop_weight = stop_weight  # λ
        self.direction_weight = direction_weight  # γ
        self.threshold = threshold

    def forward(self, state: Tensor, moves: Tensor) -> Tensor:
        """Log-probabilities [..., K + 1]: s₁ · p_k for move k, and s₂ for STOP."""
        log_s1, log_s2 = self.stop_indicator(state).log_softmax(-1).split(1, -1)  # equation 3
        log_p = moves.log_softmax(-1)  # equation 4
        return torch.cat([log_s1 + log_p, log_s2], -1)

    def loss(self, log_p: Tensor, target: Tensor) -> Tensor:
        """[n] loss of log_p [n, K + 1] against the teacher's actions [n]."""
        log_s1 = log_p[:, :-1].logsumexp(1)  # going on
        log_s2 = log_p[:, -1]  # stopping
        go = target < log_p.shape[1] - 1  # o_t: whether the teacher goes on
        log_target = log_p.gather(1, target[:, None])[:, 0]
        log_move = log_target - log_s1  # log p_k: the teacher's move, given that the agent goes on
        direction = go * -log_move  # equation 5
        stop = torch.where(go, -log_s1, -self.stop_weight * log_s2)  # equation 6
        return self.direction_weight * direction + (1 - self.direction_weight) * stop  # equation 7

    def choose(self, log_p: Tensor) -> Tensor:
        """STOP if its probability passes the threshold, and otherwise the likeliest move."""
        stop = log_p[..., -1].exp() > self.threshold
        return log_p[..., :-1].argmax(-1).masked_fill(stop, log_p.shape[-1] - 1)
