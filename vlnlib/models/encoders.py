"""How words and views become vectors."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from vlnlib.models.layers import LSTM, remember_at_first

PADDING, UNKNOWN = 0, 1


class Reading(NamedTuple):
    words: Tensor  # [B, L, 2·hidden] each word in its context
    padding: Tensor  # [B, L] true past the instruction's end
    summary: Tensor  # [B, 2·hidden] the last state of each direction


class WordEmbedding(nn.Module):
    """Word ids [B, L] to vectors [B, L, width], learned from scratch."""

    def __init__(self, vocabulary: int, width: int, word_dropout: float = 0.0) -> None:
        super().__init__()
        self.table = nn.Embedding(vocabulary, width, PADDING)
        self.word_dropout = word_dropout  # the chance that a word is read as unknown in training

    def forward(self, ids: Tensor) -> Tensor:
        if self.training:
            dropped = torch.rand(ids.shape, device=ids.device) < self.word_dropout
            ids = ids.masked_fill(dropped, UNKNOWN)
        return self.table(ids)


class VectorDropout(nn.Module):
    """Word dropout for a language model's vectors [B, L, width]: some tokens become all zeros."""

    def __init__(self, chance: float) -> None:
        super().__init__()
        self.chance = chance

    def forward(self, vectors: Tensor) -> Tensor:
        if not self.training or self.chance == 0:
            return vectors
        dropped = torch.rand(*vectors.shape[:-1], 1, device=vectors.device) < self.chance
        return vectors.masked_fill(dropped, 0)


class InstructionEncoder(nn.Module):
    """A bidirectional LSTM over word vectors e, which `embed` learns or takes from BERT or GPT."""

    def __init__(self, embed: nn.Module, width: int, hidden: int) -> None:
        super().__init__()
        self.embed = embed
        self.width = 2 * hidden  # D, the width of a word in its context
        # Two padded LSTMs are much faster on a CPU than one packed bidirectional LSTM.
        self.onward = LSTM(width, hidden)
        self.backward = LSTM(width, hidden)  # reads from the last word to the first
        for lstm in (self.onward, self.backward):
            remember_at_first(lstm.get_parameter("bias_ih_l0"), 1.0)

    def forward(self, tokens: Tensor, lengths: Tensor) -> Reading:
        """tokens: word ids [B, L] or a language model's vectors [B, L, width]; lengths [B]."""
        e = self.embed(tokens)
        onward = self.onward.states(e, lengths)
        backward = reverse(self.backward.states(reverse(e, lengths), lengths), lengths)
        summary = torch.cat([onward[torch.arange(len(e)), lengths - 1], backward[:, 0]], -1)
        return Reading(torch.cat([onward, backward], -1), _padding(e, lengths), summary)


class BackwardEncoder(nn.Module):
    """The follower's encoder: one LSTM from the last word to the first, 2 · hidden wide."""

    def __init__(self, embed: nn.Module, width: int, hidden: int) -> None:
        super().__init__()
        self.embed = embed
        self.width = 2 * hidden
        self.backward = LSTM(width, self.width)
        remember_at_first(self.backward.get_parameter("bias_ih_l0"), 1.0)

    def forward(self, tokens: Tensor, lengths: Tensor) -> Reading:
        e = self.embed(tokens)
        words = reverse(self.backward(reverse(e, lengths))[0], lengths)
        return Reading(words, _padding(e, lengths), words[:, 0])


def reverse(x: Tensor, lengths: Tensor) -> Tensor:
    """Each instruction of x [B, L, D] back to front, with its padding still at the end."""
    B, L, _ = x.shape
    position = (lengths[:, None] - 1 - torch.arange(L, device=x.device)) % L  # [B, L]
    row = torch.arange(B, device=x.device)[:, None] * L + position  # in x as [B·L, D]
    return x.flatten(0, 1).index_select(0, row.flatten()).view(x.shape)


def _padding(x: Tensor, lengths: Tensor) -> Tensor:
    return torch.arange(x.shape[1], device=x.device) >= lengths[:, None]


class ImageEncoder(nn.Module):
    """L2STOP's CNN: two convolutions and a linear layer. [..., C, H, W] to [..., width]."""

    def __init__(self, shape: Sequence[int], layers: Sequence[Sequence[int]], width: int) -> None:
        """`layers` holds each convolution's (channels, kernel, stride)."""
        super().__init__()
        self.convolutions = nn.Sequential()
        channels = shape[0]
        for out, kernel, stride in layers:
            self.convolutions.extend([nn.Conv2d(channels, out, kernel, stride), nn.ReLU()])
            channels = out
        self.linear = nn.Linear(self.convolutions(torch.zeros(*shape)).numel(), width)

    def forward(self, images: Tensor) -> Tensor:
        maps = self.convolutions(images.flatten(0, -4))
        return self.linear(maps.flatten(1)).unflatten(0, images.shape[:-3])


class Whitening(NamedTuple):
    """A fixed map onto the main directions of some vectors, scaled so that each has variance 1."""

    mean: Tensor  # [D]
    projection: Tensor  # [D, width]

    @classmethod
    def fit(cls, vectors: Tensor, width: int) -> "Whitening":
        """vectors [n, D]; keeps at most `width` directions."""
        mean = vectors.mean(0)
        centred = vectors - mean
        covariance = centred.T @ centred / len(vectors)
        variance, axes = torch.linalg.eigh(covariance.double())
        variance, axes = variance[-width:], axes[:, -width:]
        # An eigenvector's sign is arbitrary, and libraries differ in it, so fix it.
        sign = axes.gather(0, axes.abs().argmax(0, keepdim=True)).sign()
        projection = axes * sign / (variance + 1e-5 * variance[-1]).sqrt()
        # It is laid out as in a checkpoint, so that a resumed run rounds in the same way.
        return cls(mean, projection.float().contiguous())

    def __call__(self, vectors: Tensor) -> Tensor:
        return (vectors.float() - self.mean) @ self.projection
