"""From an instruction's text to what an encoder takes: word ids, or a language model's vectors."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property, lru_cache

import torch
from torch import Tensor

from vlnlib.datasets.words import split_words
from vlnlib.files import cache_root
from vlnlib.models.encoders import UNKNOWN, Whitening
from vlnlib.models.hub import revision
from vlnlib.models.language_model import MAX_TOKENS, LanguageModel
from vlnlib.training.features import frozen_vectors

MAX_WORDS = 540  # where Touchdown's agents cut an instruction
WHITENING_TEXTS = 1500  # enough tokens to estimate a 768 × 768 covariance


class Vocabulary:
    """Lower-case words and punctuation marks, numbered. Rare and new words share one id."""

    def __init__(self, words: Sequence[str]) -> None:
        self.words = list(words)
        self.ids = {word: i for i, word in enumerate(words)}
        self._known: dict[str, Tensor] = {}

    @classmethod
    def fit(cls, texts: Sequence[str], min_count: int = 3) -> "Vocabulary":
        counts = Counter(word for text in texts for word in cls.tokens(text))
        return cls(["<pad>", "<unk>", *sorted(w for w, n in counts.items() if n >= min_count)])

    @staticmethod
    def tokens(text: str) -> list[str]:
        return split_words(text)[:MAX_WORDS] or ["<unk>"]

    def __call__(self, texts: Sequence[str]) -> list[Tensor]:
        """One [L] tensor of ids for each text."""
        for text in set(texts) - self._known.keys():
            self._known[text] = torch.tensor([self.number(word) for word in self.tokens(text)])
        return [self._known[text] for text in texts]

    def number(self, word: str) -> int | tuple[int, ...]:
        """A word's id. A subclass may give several numbers, and its tensors are then [L, n]."""
        return self.ids.get(word, UNKNOWN)


class NoInstruction(Vocabulary):
    """A control that hides every instruction, and even its length."""

    @staticmethod
    def tokens(text: str) -> list[str]:
        return ["<unk>"]


class FrozenReader:
    """A pretrained model's cached vectors, whitened if there is a `whitening`."""

    def __init__(
        self, model: str, whitening: Whitening | None, device: torch.device, limit: int = MAX_TOKENS
    ) -> None:
        self.model = model
        self.whitening = whitening
        self.device = device
        self.limit = limit  # of tokens in a text
        self._known: dict[str, Tensor] = {}

    @classmethod
    def fit(
        cls,
        model: str,
        texts: Sequence[str],
        width: int,
        device: torch.device,
        limit: int = MAX_TOKENS,
    ) -> "FrozenReader":
        """The last one fitted is kept with all that it has read, for the next run that asks."""
        return cls._fit(model, tuple(texts), width, device, limit, (revision(model), cache_root()))

    @classmethod
    @lru_cache(1)
    def _fit(
        cls,
        model: str,
        texts: tuple[str, ...],
        width: int,
        device: torch.device,
        limit: int,
        source: object,  # only tells one call from another
    ) -> "FrozenReader":
        vectors = frozen_vectors(model, texts, device=device, limit=limit)
        sample = vectors[:: len(texts) // WHITENING_TEXTS + 1]
        return cls(model, Whitening.fit(torch.cat(sample).float(), width), device, limit)

    @cached_property
    def language_model(self) -> LanguageModel:
        return LanguageModel(self.model, limit=self.limit)

    def tokens(self, text: str) -> list[str]:
        return self.language_model.tokens(text)

    def __call__(self, texts: Sequence[str]) -> list[Tensor]:
        """One [L, width] tensor for each text.

        The disk cache knows whole splits. Read a split first, and any part of it costs nothing.
        """
        if not self._known.keys() >= set(texts):
            self._known.update(zip(texts, self._read(texts), strict=True))
        return [self._known[text] for text in texts]

    def _vectors(self, texts: Sequence[str], skip: int = 0) -> list[Tensor]:
        if len(texts) == 1:  # a sentence that someone has typed is not worth a file
            return [x.half() for x in self.language_model.embed(texts, skip)]
        return frozen_vectors(self.model, texts, device=self.device, skip=skip, limit=self.limit)

    def _read(self, texts: Sequence[str]) -> list[Tensor]:
        vectors = self._vectors(texts)
        if self.whitening is None:
            return vectors
        groups = (vectors[i : i + 256] for i in range(0, len(vectors), 256))
        return [v for g in groups for v in self.whitening(torch.cat(g)).split([len(x) for x in g])]


class TuningReader(FrozenReader):
    """What a `TunedModel` takes: the cached states below its top `layers`, or with 0, token ids."""

    def __init__(self, frozen: FrozenReader, layers: int) -> None:
        super().__init__(frozen.model, frozen.whitening, frozen.device)
        self.layers = layers

    def _read(self, texts: Sequence[str]) -> list[Tensor]:
        if self.layers:
            return self._vectors(texts, self.layers)
        return [torch.tensor(ids) + 1 for ids in self.language_model.token_ids(texts)]


Reader = Vocabulary | FrozenReader
