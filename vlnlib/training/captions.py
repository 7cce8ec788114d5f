"""Captions as views, in two ways. Each gives one whitened vector for a sector of a viewpoint.

Counting the captions' words takes seconds. A sentence model's vectors take minutes at first.
"""

from functools import lru_cache

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from vlnlib.datasets import Dataset
from vlnlib.datasets.r2r import SECTORS
from vlnlib.datasets.words import split_words, word_key
from vlnlib.models.encoders import Whitening
from vlnlib.models.hub import CAPTION_MODEL
from vlnlib.models.language_model import LanguageModel
from vlnlib.training.features import frozen_vectors, is_cached

WORDS = 384  # how many of the commonest words are counted


def caption_word_views(
    dataset: Dataset, width: int, kept: dict[str, Tensor] | None = None
) -> Tensor:
    """[N, 8, width] for each sector of each viewpoint, its captions' TF-IDF vector, whitened.

    TF-IDF counts each word, and gives more weight to a word that few sectors have. A new run
    chooses the words, their weights and the whitening in the training buildings alone, and leaves
    them in `kept` to be saved with its weights.
    """
    if kept is None:
        kept = {}
    if not kept:
        kept |= _fit(dataset, width)
    vectors = _tf_idf(dataset, kept["words"], kept["idf"])
    return Whitening(kept["mean"], kept["projection"])(vectors).view(
        len(dataset.graph), SECTORS, -1
    )


@lru_cache(1)
def _fit(dataset: Dataset, width: int) -> dict[str, Tensor]:
    keys, counts = _word_counts(dataset)
    seen = _in_training(dataset).repeat(SECTORS)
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


def _in_training(dataset: Dataset) -> np.ndarray:
    """[N] whether each viewpoint lies in a training building."""
    return np.isin(dataset.buildings, list(dataset.training_buildings()))


def all_captions(dataset: Dataset) -> list[str]:
    return [caption for node in dataset.captions() for sector in node for caption in sector]


def caption_views(
    dataset: Dataset, width: int, device: torch.device, kept: dict[str, Tensor]
) -> "Tensor | CaptionsOnDemand":
    """[N, 8, width] the views of every viewpoint.

    A new run fits the whitening to the training buildings, and leaves it in `kept` to be saved
    with the weights. A trained agent brings it along, and so needs only the captions that it meets.
    """
    if not kept:
        kept |= _whitening(dataset, width, device)._asdict()
    elif not is_cached(CAPTION_MODEL, all_captions(dataset), pooled=True):
        return CaptionsOnDemand(dataset, Whitening(**kept), device)
    return Whitening(**kept)(_sectors(dataset, device))


@lru_cache(1)
def _whitening(dataset: Dataset, width: int, device: torch.device) -> Whitening:
    seen = _in_training(dataset)
    return Whitening.fit(_sectors(dataset, device)[seen].flatten(0, 1), width)


@lru_cache(1)
def _sectors(dataset: Dataset, device: torch.device) -> Tensor:
    vectors = torch.cat(frozen_vectors(CAPTION_MODEL, all_captions(dataset), True, device))
    return vectors.view(len(dataset.graph), SECTORS, -1, vectors.shape[1]).float().mean(2)


class CaptionsOnDemand:
    """Stands in for the table of views, and encodes a viewpoint when an agent first gets there."""

    def __init__(self, dataset: Dataset, whitening: Whitening, device: torch.device) -> None:
        self.captions, self.whitening = dataset.captions(), whitening
        self.model = LanguageModel(CAPTION_MODEL, device)
        self.table = torch.zeros(len(dataset.graph), SECTORS, whitening.projection.shape[1])
        self.shape, self.known = self.table.shape, torch.zeros(len(self.table), dtype=torch.bool)

    def __getitem__(self, nodes: Tensor) -> Tensor:
        new = nodes[~self.known[nodes]].unique()
        texts = [text for n in new.tolist() for sector in self.captions[n] for text in sector]
        if texts:
            distinct = sorted(set(texts))
            with torch.autocast(self.model.model.device.type, enabled=False):
                # Rounded to half precision, like the cached vectors that the agent learned from.
                means = [x.mean(0).half().float() for x in self.model.embed(distinct)]
                vector = dict(zip(distinct, means, strict=True))
                vectors = torch.stack([vector[text] for text in texts])
                sectors = vectors.view(len(new), SECTORS, -1, vectors.shape[1]).mean(2)
                self.table[new], self.known[new] = self.whitening(sectors), True
        return self.table[nodes]
