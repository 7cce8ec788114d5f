"""Captions as views: for each sector of a viewpoint, the mean vector of its captions, whitened."""

from functools import lru_cache

import torch
from torch import Tensor

from vlnlib.datasets import Dataset
from vlnlib.datasets.r2r import SECTORS
from vlnlib.models.encoders import Whitening
from vlnlib.models.language_model import CAPTION_MODEL, LanguageModel
from vlnlib.training.features import frozen_vectors, uncached_words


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
    elif uncached_words(CAPTION_MODEL, all_captions(dataset), pooled=True):
        return CaptionsOnDemand(dataset, Whitening(**kept), device)
    return Whitening(**kept)(_sectors(dataset, device))


@lru_cache(1)
def _whitening(dataset: Dataset, width: int, device: torch.device) -> Whitening:
    training = {dataset.buildings[episode.route[0]] for episode in dataset.episodes("train")}
    seen = torch.tensor([building in training for building in dataset.buildings])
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
        if texts := [text for n in new.tolist() for sector in self.captions[n] for text in sector]:
            distinct = sorted(set(texts))
            with torch.autocast(self.model.model.device.type, enabled=False):
                # Rounded to half precision, like the cached vectors that the agent learned from.
                means = [x.mean(0).half().float() for x in self.model.embed(distinct)]
                vector = dict(zip(distinct, means, strict=True))
                vectors = torch.stack([vector[text] for text in texts])
                sectors = vectors.view(len(new), SECTORS, -1, vectors.shape[1]).mean(2)
                self.table[new], self.known[new] = self.whitening(sectors), True
        return self.table[nodes]
