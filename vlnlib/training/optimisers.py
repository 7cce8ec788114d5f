"""The learning rate's schedule, and the optimiser Muon (Jordan et al., 2024).

Muon is momentum whose singular values are all brought near 1. Under Adam a few directions dominate
each weight matrix's update, and a street agent spends thousands of updates before it begins to
read. PyTorch's own Muon computes in bfloat16, which many CPUs do ten times slower than float32.
"""

import math
from typing import Any

import torch
from torch import Tensor, nn

from vlnlib.models.threads import numpy_like_torch

MOMENTUM = 0.9
NARROW = 8  # a layer with at most so many outputs is left to AdamW


def one_cycle(done: int, updates: int) -> float:
    """A share of the peak rate: up in a line over the first tenth, then down along a cosine."""
    share = (done + 0.5) / updates
    return min(10 * share, (1 + math.cos(math.pi * share)) / 2)


def orthogonalise(matrix: Tensor) -> Tensor:
    """U S Vᵀ to roughly U Vᵀ, by five Newton-Schulz steps.

    A step is X ← B X, where B is a polynomial in A = X Xᵀ, and so it takes A to B A B. The steps
    are made on the small square A, and the product of the five B is applied to X at the end.
    """
    x: Any = matrix / (matrix.norm() + 1e-7)
    x = x.numpy() if x.is_cpu else x  # NumPy sees that a @ a.T is symmetric, and does half the work
    wide = x.shape[0] < x.shape[1]
    a = x @ x.T if wide else x.T @ x
    product = b = _polynomial(a)
    for _ in range(4):
        a = b @ a @ b
        b = _polynomial(a)
        product = product @ b
    return torch.as_tensor(product @ x if wide else x @ product)


def _polynomial(a: Any) -> Any:
    """3.4445 I - 4.775 A + 2.0315 A², for a symmetric A."""
    b = a @ a.T
    b *= 2.0315
    b -= 4.775 * a
    b.reshape(-1)[:: len(b) + 1] += 3.4445
    return b


class Muon(torch.optim.AdamW):
    """Muon for the weight matrices; AdamW for embeddings, biases and the narrow output layers."""

    def __init__(self, model: nn.Module, lr: float = 0.02, weight_decay: float = 0.0) -> None:
        super().__init__(
            model.parameters(), lr, betas=(MOMENTUM, 0.99), weight_decay=weight_decay, fused=True
        )
        tables = {layer.weight for layer in model.modules() if isinstance(layer, nn.Embedding)}
        self.matrices = [
            p for p in model.parameters() if p.ndim > 1 and len(p) > NARROW and p not in tables
        ]

    @torch.no_grad()
    @numpy_like_torch()
    def step(self, closure: Any = None) -> Any:
        rate = self.param_groups[0]["lr"]
        decay = self.param_groups[0]["weight_decay"]
        for p in self.matrices:
            if p.grad is None:
                continue
            if not self.state[p]:  # AdamW expects a step count in any state that it loads
                self.state[p] = {"momentum": torch.zeros_like(p), "step": torch.zeros(())}
            momentum = self.state[p]["momentum"].lerp_(p.grad, 1 - MOMENTUM)
            update = orthogonalise(p.grad.lerp(momentum, MOMENTUM).flatten(1))
            size = 0.2 * max(update.shape) ** 0.5  # as large as AdamW's, so one rate serves both
            p.mul_(1 - rate * decay).add_(update.reshape(p.shape), alpha=-rate * size)
            p.grad = None  # so that AdamW passes over it
        return super().step(closure)
