"""What the rollout needs from an agent."""

import copy
from typing import Any, NamedTuple, Self

from torch import Tensor, nn

from vlnlib.models.heads import L2Stop, OneBranch

Head = OneBranch | L2Stop


class Decision(NamedTuple):
    log_p: Tensor  # [B, T, K + 1] over the moves and STOP
    attention: Tensor  # [B, T, L] over the instruction's words; L is 0 if the agent has none


class Agent(nn.Module):
    """Reads an instruction once, then turns observations into decisions.

    Its memory is a named tuple, perhaps nested, of tensors that start with the batch dimension.
    """

    head: Head
    whole_walks = False  # whether `forward` takes many steps at once, which trains faster

    def read(self, tokens: Tensor, lengths: Tensor) -> Any:
        """The memory before the first step, from tokens [B, L, ...] and their lengths [B]."""
        raise NotImplementedError

    def forward(self, observation: Any, memory: Any) -> tuple[Decision, Any]:
        """Decide on T observed steps, [B, T, ...], and return the memory after the last.

        T is 1, unless the agent takes `whole_walks` and is following a teacher.
        """
        raise NotImplementedError

    def copy_for_testing(self) -> Self:
        """A copy with no dropout. `to` puts each LSTM's weights back in one block, for cuDNN."""
        return copy.deepcopy(self).to(next(self.parameters()).device).eval()
