"""A faster way to train `ARC.attend_and_remember`, with its backward pass written out.

Autograd would give the same gradients, but it builds those of the weights and the words anew at
every step, which is most of a run's time. Here all that can leave the loop over time has left it,
and is one matrix product before or after. Nothing in this file is needed to understand ARC.
"""

from typing import Any

import torch
from torch import Tensor, nn

from vlnlib.models.attention import NEVER


def whole_walks(
    words: Tensor,  # [B, L, D]
    padding: Tensor,  # [B, L]
    seen: Tensor,  # [B, T, S] the view and the previous action
    state: tuple[Tensor, Tensor],  # h and c, each [B, H]
    query: nn.Linear,
    lstm: nn.LSTMCell,
) -> tuple[Tensor, Tensor, Tensor]:
    """Every h [B, T, H], the last c [B, H], and every α [B, T, L], which takes no gradient."""
    # word · (W h + b) = (word W) · h + word · b, so the query's layer is applied to the words.
    keys, offsets = words @ query.weight, (words @ query.bias).masked_fill(padding, NEVER)
    # tanh(g) = 2 σ(2 g) - 1, so with g's weights doubled, one sigmoid serves all four gates.
    double = words.new_tensor([1, 1, 2, 1]).repeat_interleave(lstm.hidden_size)
    weights = torch.cat([lstm.weight_ih, lstm.weight_hh], 1) * double[:, None]
    w_x, w_seen, w_h = weights.split([words.shape[2], seen.shape[2], lstm.hidden_size], 1)
    bias = (lstm.bias_ih + lstm.bias_hh) * double
    gates = nn.functional.linear(seen.transpose(0, 1).contiguous(), w_seen, bias)
    inputs = (x.to(weights.dtype) for x in (words, keys, offsets, gates, *state, w_x, w_h))
    with torch.autocast(words.device.type, enabled=False):
        h, c, alpha = _Loop.apply(*inputs)
    return h.transpose(0, 1), c, alpha.transpose(0, 1)


class _Loop(torch.autograd.Function):
    """Time comes first here: [T, B, ...]. `d_x` is the loss's gradient with respect to x."""

    @staticmethod
    def forward(ctx: Any, *inputs: Tensor) -> Any:
        words, keys, offsets, gates, h, c, w_x, w_h = inputs
        gates, offsets, keys_t = gates.clone(), offsets[:, None], keys.mT.contiguous()
        w_x_t, w_h_t = w_x.T.contiguous(), w_h.T.contiguous()
        steps, states = [], [(h, c)]
        for opened, i, f, g, o in zip(gates, *gates.chunk(4, 2), strict=True):
            alpha = offsets.baddbmm(h.unsqueeze(1), keys_t).softmax(2)
            x = alpha.bmm(words).squeeze(1)
            opened.addmm_(x, w_x_t).addmm_(h, w_h_t).sigmoid_()
            c = (f * c).sub_(i).addcmul_(i, g, value=2)
            tanh_c = c.tanh()
            h = o * tanh_c
            steps.append((alpha, x, tanh_c))
            states.append((h, c))
        alpha, x, tanh_c = map(torch.stack, zip(*steps, strict=True))
        every_h, every_c = map(torch.stack, zip(*states, strict=True))
        ctx.save_for_backward(words, keys, w_x, w_h, gates, alpha, x, tanh_c, every_h, every_c)
        ctx.mark_non_differentiable(alpha := alpha[:, :, 0])
        return every_h[1:], c, alpha

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Any:
        d_states, d_c, _ = gradients
        words, keys, w_x, w_h, gates, alpha, x, tanh_c, h, c = ctx.saved_tensors
        i, f, g, o = gates.chunk(4, 2)
        # How c moves with the gates i, f and g, and how h moves with the gate o and with c.
        slopes = torch.cat([2 * g - 1, c[:-1], 2 * i, tanh_c], 2)
        d_gates = torch.ops.aten.sigmoid_backward(slopes, gates)
        c_to_h = torch.ops.aten.tanh_backward(o, tanh_c)
        d_h, steps = torch.zeros_like(d_c), []
        words_t, w_x, w_h = words.mT.contiguous(), w_x.contiguous(), w_h.contiguous()
        rows = zip(d_states, c_to_h, d_gates, f, alpha, strict=True)
        for d_state, c_to_h_t, d_opened, f_t, weights in reversed(list(rows)):
            d_c = d_c.addcmul(d_h.add_(d_state), c_to_h_t)
            d_x = d_opened.mul_(torch.cat([d_c, d_c, d_c, d_h], 1)).mm(w_x)
            d_scores = d_x.unsqueeze(1).bmm(words_t).mul_(weights)
            d_scores.addcmul_(weights, d_scores.sum(2, keepdim=True), value=-1)  # the softmax
            d_h, d_c = d_scores.bmm(keys).squeeze(1).addmm_(d_opened, w_h), d_c.mul_(f_t)
            steps.append((d_x, d_scores))
        d_x, d_scores = map(torch.stack, zip(*reversed(steps), strict=True))
        d_words, d_keys = (
            torch.einsum("tbl,tbd->bld", a[:, :, 0], b)
            for a, b in [(alpha, d_x), (d_scores, h[:-1])]
        )
        d_w_x, d_w_h = (d_gates.flatten(0, 1).T @ a.flatten(0, 1) for a in (x, h[:-1]))
        return d_words, d_keys, d_scores.sum((0, 2)), d_gates, d_h, d_c, d_w_x, d_w_h
