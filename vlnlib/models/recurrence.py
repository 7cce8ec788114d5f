"""ARC's loop over time, with its backward pass written out.

Autograd would give the same gradients, but it builds those of the weights and the words anew at
every step, which is most of a run's time. Here each is one matrix product, after the loop.
"""

from typing import Any

import torch
from torch import Tensor, nn

from vlnlib.models.attention import attend


def attend_and_remember(
    words: Tensor,  # [B, L, D]
    padding: Tensor,  # [B, L]
    seen: Tensor,  # [B, T, S] the view and the previous action
    state: tuple[Tensor, Tensor],  # h and c, each [B, H]
    query: nn.Linear,
    lstm: nn.LSTMCell,
) -> tuple[Tensor, Tensor, Tensor]:
    """Each step: `x, α = attend(query(h), words, padding)`; `h, c = lstm([x, seen], (h, c))`.

    Returns every h [B, T, H], the last c [B, H], and every α [B, T, L], which takes no gradient.
    """
    w_x, w_seen = lstm.weight_ih.split([words.shape[2], seen.shape[2]], 1)
    from_seen = nn.functional.linear(seen.transpose(0, 1), w_seen, lstm.bias_ih + lstm.bias_hh)
    w_gates = torch.cat([w_x, lstm.weight_hh], 1)
    inputs = (x.to(w_x.dtype) for x in (words, from_seen, *state))
    with torch.autocast(words.device.type, enabled=False):
        h, c, alpha = _Loop.apply(padding, *inputs, query.weight, query.bias, w_gates)
    return h.transpose(0, 1), c, alpha.transpose(0, 1)


class _Loop(torch.autograd.Function):
    """Time comes first here: [T, B, ...]. `d_x` is the loss's gradient with respect to x."""

    @staticmethod
    def forward(ctx: Any, padding: Tensor, *inputs: Tensor) -> Any:
        words, from_seen, h, c, w_query, b_query, w_gates = inputs
        steps, width, w_q, w_g = [], h.shape[1], w_query.T, w_gates.T
        for gates in from_seen:
            query = b_query.addmm(h, w_q)
            x, alpha = attend(query, words, padding)
            x_and_h, c_before = torch.cat([x, h], 1), c
            gates = gates.addmm(x_and_h, w_g)
            opened = gates.sigmoid()
            i, f, _, o = opened.chunk(4, 1)
            g = gates.narrow(1, 2 * width, width).contiguous().tanh()
            c = (f * c).addcmul_(i, g)
            tanh_c = c.tanh()
            h = o * tanh_c
            steps.append((h, alpha, query, x_and_h, opened, g, c_before, tanh_c))
        h, alpha, *others = map(torch.stack, zip(*steps, strict=True))
        ctx.save_for_backward(words, w_query, w_gates, alpha, *others)
        ctx.mark_non_differentiable(alpha)
        return h, c, alpha

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Any:
        d_states, d_c, _ = gradients
        words, w_query, w_gates, alpha, query, x_and_h, opened, g, c_before, tanh_c = (
            ctx.saved_tensors
        )
        i, f, _, o = opened.chunk(4, 2)
        # How c moves with the gates i, f and g, and how h moves with the gate o and with c.
        slopes = torch.cat(
            [g * i * (1 - i), c_before * f * (1 - f), i * (1 - g * g), tanh_c * o * (1 - o)], 2
        )
        c_to_h, keys = o * (1 - tanh_c * tanh_c), words.mT
        steps, d_h, widths = [], torch.zeros_like(d_c), [words.shape[2], d_c.shape[1]]
        rows = zip(d_states, c_to_h, slopes, f, alpha[:, :, None], strict=True)
        for d_state, c_to_h_t, slope, f_t, weights in reversed(list(rows)):
            d_h = d_h + d_state
            d_c = d_c.addcmul(d_h, c_to_h_t)
            d_gates = torch.cat([d_c, d_c, d_c, d_h], 1).mul_(slope)
            d_x, d_h = (d_gates @ w_gates).split(widths, 1)
            d_scores = d_x[:, None].bmm(keys).mul_(weights)
            d_scores.addcmul_(weights, d_scores.sum(2, keepdim=True), value=-1)  # the softmax
            d_query = d_scores.bmm(words).squeeze(1)
            d_h, d_c = d_h.addmm(d_query, w_query), d_c * f_t
            steps.append((d_gates, d_x, d_scores, d_query))
        d_gates, d_x, d_scores, d_query = map(torch.stack, zip(*reversed(steps), strict=True))
        d_words = torch.einsum(  # as keys, and as values
            "tbl,tbd->bld", torch.cat([d_scores[:, :, 0], alpha]), torch.cat([query, d_x])
        )
        d_query, x_and_h = d_query.flatten(0, 1), x_and_h.flatten(0, 1)
        d_w_query, d_w_gates = (
            d_query.T @ x_and_h[:, widths[0] :],
            d_gates.flatten(0, 1).T @ x_and_h,
        )
        return None, d_words, d_gates, d_h, d_c, d_w_query, d_query.sum(0), d_w_gates
