"""Soft attention, which both papers use to pick words, and PRESS to pick views."""

from typing import Any

import torch
from torch import Tensor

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


class RepeatedAttention:
    """`attend` for a loop that queries the same items `steps` times: same values, same gradients.

    Autograd would build a [B, L, D] gradient of the items at every step, which is most of ARC's
    backward pass. Here the steps use detached items, and that gradient is made once, at the end.
    """

    def __init__(self, items: Tensor, padding: Tensor, steps: int) -> None:
        self.items = items.detach()
        self.seen: list[tuple[Tensor, Tensor]] = []  # each step's query and weights
        scores, results = _Taps.apply(items, padding, steps, self.seen)
        self.taps = zip(scores.split(1, 1), results.split(1, 1), strict=True)

    def __call__(self, query: Tensor) -> tuple[Tensor, Tensor]:
        scores, result = next(self.taps)
        weights = scores.baddbmm(query[:, None], self.items.mT).softmax(-1)
        self.seen.append((query.detach(), weights.detach()))
        return result.baddbmm(weights, self.items).squeeze(1), weights.squeeze(1)


class _Taps(torch.autograd.Function):
    """Constants that each step adds to its scores and its result, to catch their gradients."""

    @staticmethod
    def forward(ctx: Any, items: Tensor, padding: Tensor, steps: int, seen: list) -> Any:
        ctx.seen = seen
        scores = (padding.to(items.dtype) * NEVER)[:, None].repeat(1, steps, 1)
        return scores, items.new_zeros(len(items), steps, items.shape[2])

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Any:
        (of_scores, of_results), (queries, weights) = gradients, zip(*ctx.seen, strict=True)
        as_keys = of_scores.mT @ torch.stack(queries, 1).to(of_scores.dtype)
        as_values = torch.cat(weights, 1).mT.to(of_results.dtype) @ of_results
        return as_keys + as_values, None, None, None
