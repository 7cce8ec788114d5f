"""ARC with a faster way to train on a CPU: the backward pass of its loop is written out.

Nothing here is needed to understand ARC. Autograd gives the same gradients, but it builds those of
the weights and the words anew at every step; here each is one matrix product, after the loop. The
loop is in NumPy, whose calls cost less than PyTorch's on arrays this small.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from vlnlib.edits import edits_behind
from vlnlib.models.layers import NEVER
from vlnlib.models.streets import ARC
from vlnlib.models.threads import numpy_like_torch

# The gates i, f, g and o are σ, σ, tanh and σ. As σ(a) = ½ tanh(½ a) + ½, one tanh serves them all.
HALF = np.array([0.5, 0.5, 1, 0.5], np.float32)[:, None, None]


class FastARC(ARC):
    def attend_and_remember(
        self, words: Tensor, padding: Tensor, seen: Tensor, h: Tensor, c: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The same as ARC's, except that along whole walks α takes no gradient."""
        if seen.shape[1] == 1 or not seen.is_cpu:
            return super().attend_and_remember(words, padding, seen, h, c)
        query, lstm = self.query, self.trajectory
        w_x, w_seen = lstm.weight_ih.split([words.shape[2], seen.shape[2]], 1)
        w_gates = torch.cat([w_x, lstm.weight_hh, w_seen], 1)
        inputs = (x.to(w_x.dtype) for x in (padding * NEVER, words, seen.transpose(0, 1), h, c))
        h, c, alpha = _Loop.apply(
            *inputs, query.weight, query.bias, w_gates, lstm.bias_ih + lstm.bias_hh
        )
        return h.transpose(0, 1), c, alpha.transpose(0, 1)


def fastest(kind: type[ARC]) -> type[ARC]:
    """FastARC in place of ARC, unless someone has changed or replaced the plain loop."""
    loop = ("models.streets.ARC", "models.streets.attend", "models.layers.attend")
    edited = any(name.startswith(loop) for name in edits_behind(kind))
    return FastARC if kind is FastARC.__base__ and not edited else kind


class _Loop(torch.autograd.Function):
    """Time comes first here: [T, B, ...]. `d_x` is the loss's gradient with respect to x."""

    @staticmethod
    @numpy_like_torch()
    def forward(ctx: Any, *inputs: Tensor) -> Any:
        never, words, seen, h_0, c_0, w_query, b_query, w_gates, b_gates = (
            x.detach().numpy() for x in inputs
        )
        T, (B, L, D), H = len(seen), words.shape, h_0.shape[1]
        z = np.empty((T + 1, B, w_gates.shape[1]), words.dtype)  # [x, h, seen], the LSTM's input
        gates = np.empty((T, 4, B, H), words.dtype)
        query, alpha, c, tanh_c = (np.empty((T + 1, B, n), words.dtype) for n in (D, L, H, H))
        x, h = z[..., :D], z[..., D : D + H]
        h[0], c[0], z[:T, :, D + H :] = h_0, c_0, seen
        w_half = (w_gates.reshape(4, H, -1) * HALF).reshape(4 * H, -1).T.copy()
        b_half, rest = (b_gates.reshape(4, 1, H) * HALF).repeat(B, 1), 1 - HALF
        for t, opened in enumerate(gates):
            np.add(h[t] @ w_query.T, b_query, out=query[t])
            scores = (words @ query[t, :, :, None])[..., 0] + never
            weights = np.exp(scores - scores.max(1, keepdims=True))
            np.divide(weights, weights.sum(1, keepdims=True), out=alpha[t])
            np.matmul(alpha[t, :, None], words, out=x[t, :, None])
            opened[:] = (z[t] @ w_half).reshape(B, 4, H).swapaxes(0, 1)
            opened += b_half
            np.tanh(opened, out=opened)
            opened *= HALF
            opened += rest
            i, f, g, o = opened
            np.add(f * c[t], i * g, out=c[t + 1])
            h[t + 1] = o * np.tanh(c[t + 1], out=tanh_c[t])
        ctx.save_for_backward(inputs[1], inputs[5], inputs[7])
        ctx.steps = z[:T], gates, query[:T], alpha[:T], c[:T], tanh_c[:T]
        outputs = tuple(torch.from_numpy(a.copy()) for a in (h[1:], c[T], alpha[:T]))
        ctx.mark_non_differentiable(outputs[2])
        return outputs

    @staticmethod
    @numpy_like_torch()
    def backward(ctx: Any, *gradients: Tensor) -> Any:
        d_states, d_c, _ = (x.numpy() for x in gradients)
        words, w_query, w_gates = (x.detach().numpy() for x in ctx.saved_tensors)
        z, gates, query, alpha, c, tanh_c = ctx.steps
        (T, _, B, H), D = gates.shape, words.shape[2]
        d_gates, d_opened = np.empty((T, B, 4 * H), words.dtype), np.empty_like(gates[0])
        d_x, d_query, d_scores = map(np.empty_like, (query, query, alpha))
        d_h, w_x_and_h, rest, top = 0, w_gates[:, : D + H].copy(), 1 - HALF, HALF**2
        for t in reversed(range(T)):
            i, f, g, o = gates[t]
            d_h = d_h + d_states[t]
            d_c = d_c + d_h * o * (1 - tanh_c[t] ** 2)
            d_opened[0], d_opened[1], d_opened[2] = d_c * g, d_c * c[t], d_c * i
            d_opened[3] = d_h * tanh_c[t]
            d_opened *= top - (gates[t] - rest) ** 2  # the slopes of σ and tanh
            d_gates[t].reshape(B, 4, H)[:] = d_opened.swapaxes(0, 1)
            d_z = d_gates[t] @ w_x_and_h
            d_x[t] = d_z[:, :D]
            pull = (words @ d_x[t, :, :, None])[..., 0] * alpha[t]
            np.subtract(pull, alpha[t] * pull.sum(1, keepdims=True), out=d_scores[t])  # the softmax
            np.matmul(d_scores[t, :, None], words, out=d_query[t, :, None])
            d_h, d_c = d_z[:, D:] + d_query[t] @ w_query, d_c * f
        d_words = d_scores.transpose(1, 2, 0) @ query.swapaxes(0, 1)  # as keys
        d_words += alpha.transpose(1, 2, 0) @ d_x.swapaxes(0, 1)  # and as values
        d_gates, d_query, z = (a.reshape(T * B, -1) for a in (d_gates, d_query, z))
        d_seen, ones = (d_gates @ w_gates[:, D + H :]).reshape(T, B, -1), np.ones(T * B, z.dtype)
        d_weights = d_query.T @ z[:, D : D + H], ones @ d_query, d_gates.T @ z, ones @ d_gates
        return None, *map(torch.from_numpy, (d_words, d_seen, d_h, d_c, *d_weights))
