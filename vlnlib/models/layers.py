"""Layers that many agents use: soft attention, an LSTM and dropout."""

from typing import Any

import torch
from torch import Tensor, nn

NEVER = -1e4  # a score whose softmax is 0, yet safe in half precision and in gradients


def attend(query: Tensor, items: Tensor, padding: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """α = softmax(query · item); returns Σ α · item [B, D] and α [B, L].

    query [B, D], items [B, L, D], padding [B, L] true where there is no item.
    """
    scores = query[:, None].bmm(items.mT)  # [B, 1, L]
    if padding is not None:
        scores = scores.masked_fill(padding[:, None], NEVER)
    weights = scores.softmax(-1)
    return weights.bmm(items).squeeze(1), weights.squeeze(1)


class Dropout(nn.Dropout):
    """The usual dropout, with masks that are several times as fast to draw on a CPU.

    Each 64-bit random number decides on four values, with 16 bits for each.
    """

    def forward(self, x: Tensor) -> Tensor:
        if not (self.training and 0 < self.p < 1 and x.is_cpu):
            return super().forward(x)
        bits = torch.empty(x.numel() // 4 + 1, dtype=torch.int64).random_(-(2**63), None)
        draws = bits.view(torch.int16)[: x.numel()].view(x.shape).float()  # from -2¹⁵ to 2¹⁵
        return x * draws.ge_((self.p - 0.5) * 2**16).mul_(1 / (1 - self.p)).to(x.dtype)


class LSTM(nn.LSTM):
    """Takes [B, T, ...], and keeps its weights' precision when the rest runs in bfloat16.

    Left to autocast it would fail on many CPUs, and on CUDA run in float16, where gradients vanish.
    """

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__(width, hidden, batch_first=True)

    def forward(self, x: Any, state: Any = None) -> Any:
        dtype = next(self.parameters()).dtype
        with torch.autocast(x.device.type, enabled=False):
            if state is not None:
                state = tuple(part.to(dtype) for part in state)
            return super().forward(x.to(dtype), state)

    def states(self, x: Tensor, lengths: Tensor) -> Tensor:
        """[B, T, hidden] for padded sequences x [B, T, width]. Past an end they mean nothing.

        Where padding is most of a batch, a CPU is quicker on a few groups of similar length.
        """
        steps = x.shape[1]
        if not x.is_cpu or lengths.sum() > len(x) * steps / 2:
            return self(x)[0]
        order = lengths.argsort()
        groups = [self(x[rows, : lengths[rows].max()])[0] for rows in order.chunk(4)]
        padded = [nn.functional.pad(h, (0, 0, 0, steps - h.shape[1])) for h in groups]
        return torch.cat(padded).index_select(0, order.argsort())


def remember_at_first(bias: Tensor, amount: float) -> None:
    """Open an LSTM's forget gates, so that early gradients reach back many steps."""
    nn.init.constant_(bias.data.chunk(4)[1], amount)
