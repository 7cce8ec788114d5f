"""Dropout, with masks that are several times as fast to draw on a CPU as PyTorch's."""

import torch
from torch import Tensor, nn


class Dropout(nn.Dropout):
    """Each 64-bit random number decides on four values, with 16 bits for each."""

    def forward(self, x: Tensor) -> Tensor:
        if not (self.training and 0 < self.p < 1 and x.is_cpu):
            return super().forward(x)
        bits = torch.empty(x.numel() // 4 + 1, dtype=torch.int64).random_(-(2**63), None)
        draws = bits.view(torch.int16)[: x.numel()].view(x.shape).float()  # from -2¹⁵ to 2¹⁵
        return x * draws.ge_((self.p - 0.5) * 2**16).mul_(1 / (1 - self.p)).to(x.dtype)
