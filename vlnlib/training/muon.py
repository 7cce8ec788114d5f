"""Muon (Jordan et al., 2024): momentum whose singular values are all brought near 1.

Under Adam a few directions dominate each weight matrix's update, and a street agent spends
thousands of updates before it begins to read. PyTorch's own Muon computes in bfloat16, which many
CPUs do ten times slower than float32.
"""

from typing import Any

import torch
from torch import Tensor, nn

MOMENTUM, NARROW = 0.9, 8


def orthogonalise(matrix: Tensor) -> Tensor:
    """U S Vᵀ to roughly U Vᵀ, by five Newton-Schulz steps."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalise(matrix.T).T
    x = matrix / (matrix.norm() + 1e-7)
    for _ in range(5):
        a = x @ x.T
        x = x.addmm(a.addmm(a, a, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x


class Muon(torch.optim.AdamW):
    """Muon for the weight matrices; AdamW for embeddings, biases and the narrow output layers."""

    def __init__(self, model: nn.Module, weight_decay: float) -> None:
        super().__init__(
            model.parameters(), betas=(MOMENTUM, 0.99), weight_decay=weight_decay, fused=True
        )
        tables = {layer.weight for layer in model.modules() if isinstance(layer, nn.Embedding)}
        self.matrices = [
            p for p in model.parameters() if p.ndim > 1 and len(p) > NARROW and p not in tables
        ]

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        rate, decay = self.param_groups[0]["lr"], self.param_groups[0]["weight_decay"]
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
