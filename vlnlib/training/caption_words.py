"""Captions as views, by the words in them. This takes seconds, and needs no pretrained model."""

from functools import lru_cache

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from vlnlib.datasets import Dataset
from vlnlib.datasets.r2r import SECTORS
from vlnlib.datasets.words import split_words, word_key
from vlnlib.models.encoders import Whitening

WORDS = 384  # how many of the commonest words are counted


def caption_word_views(dataset: Dataset, width: int, kept: dict[str, Tensor]) -> Tensor:
    """[N, 8, width] for each sector of each viewpoint, its captions' TF-IDF vector, whitened.

    TF-IDF counts each word, and gives more weight to a word that few sectors have. A new run
    chooses the words, their weights and the whitening in the training buildings alone, and leaves
    them in `kept` to be saved with its weights.
    """
    if not kept:
        kept |= _fit(dataset, width)
    vectors = _tf_idf(dataset, kept["words"], kept["idf"])
    return Whitening(kept["mean"], kept["projection"])(vectors).view(
        len(dataset.graph), SECTORS, -1
    )


@lru_cache(1)
def _fit(dataset: Dataset, width: int) -> dict[str, Tensor]:
    keys, counts = _word_counts(dataset)
    training = {dataset.buildings[episode.route[0]] for episode in dataset.episodes("train")}
    seen = np.repeat([building in training for building in dataset.buildings], SECTORS)
    sectors_with_word = (counts[seen] > 0).sum(0)
    commonest = np.argsort(-sectors_with_word, kind="stable")[:WORDS]
    commonest = commonest[sectors_with_word[commonest] > 0]
    words = torch.from_numpy(keys[commonest])
    idf = torch.from_numpy(1 + np.log(seen.sum() / sectors_with_word[commonest])).float()
    whitening = Whitening.fit(_tf_idf(dataset, words, idf)[seen], width)
    return {"words": words, "idf": idf, **whitening._asdict()}


def _tf_idf(dataset: Dataset, words: Tensor, idf: Tensor) -> Tensor:
    """[N · 8, W] vectors of length 1, for the W words with these keys and these weights."""
    keys, counts = _word_counts(dataset)
    chosen = csr_array(keys[:, None] == words.numpy())  # a word may be missing from this data set
    return torch.nn.functional.normalize(torch.from_numpy((counts @ chosen).toarray()) * idf)


@lru_cache(1)
def _word_counts(dataset: Dataset) -> tuple[np.ndarray, csr_array]:
    """The keys [V] of all the captions' words, and how often each sector has each, [N · 8, V]."""
    sectors = [
        [word_key(word) for word in split_words(" ".join(captions))]
        for viewpoint in dataset.captions()
        for captions in viewpoint
    ]
    keys, columns = np.unique([key for sector in sectors for key in sector], return_inverse=True)
    rows = np.repeat(np.arange(len(sectors)), [len(sector) for sector in sectors])
    ones = np.ones(len(rows), np.float32)
    return keys, csr_array((ones, (rows, columns)), shape=(len(sectors), len(keys)))
