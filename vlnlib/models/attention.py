"""Soft attention, which both papers use to pick words, and PRESS to pick views."""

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
