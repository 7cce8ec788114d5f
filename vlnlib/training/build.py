"""From a config to its parts: data, environment, reader and agent."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor, nn

from vlnlib.datasets import Dataset, Episode
from vlnlib.datasets.image_features import room_panoramas
from vlnlib.datasets.r2r import SECTORS
from vlnlib.envs import Env, RoomEnv, StreetEnv
from vlnlib.envs.street_views import FeatureViews, PanoramaViews, PlaceViews
from vlnlib.envs.streets import Views
from vlnlib.models.agent import Agent, Head
from vlnlib.models.arc import ARC
from vlnlib.models.encoders import ImageEncoder, InstructionEncoder, Whitening, WordEmbedding
from vlnlib.models.heads import L2Stop, OneBranch
from vlnlib.models.language_model import CAPTION_MODEL
from vlnlib.models.press import PRESS
from vlnlib.training.config import Config
from vlnlib.training.features import frozen_vectors
from vlnlib.training.readers import FrozenReader, Reader, Vocabulary

STREET_VIEWS: dict[str, Callable[[Dataset, StreetEnv], Views]] = {
    "places": PlaceViews,
    "panoramas": PanoramaViews,
    "resnet": FeatureViews,
}
# Each convolution's (channels, kernel, stride). The ResNet features get the paper's.
CONVOLUTIONS = {"resnet": ((32, 8, 4), (64, 4, 4)), "panoramas": ((16, 4, 4), (32, 2, 1))}


def build_env(
    config: Config, dataset: Dataset, episodes: Sequence[Episode], device: torch.device
) -> Env:
    if dataset.setting == "streets":
        views = partial(STREET_VIEWS[config.observations], dataset) if config.learns else None
        return StreetEnv(dataset.graph, episodes, views)
    if not config.learns:
        return RoomEnv(dataset.graph)
    if config.observations == "resnet":
        return RoomEnv(dataset.graph, torch.from_numpy(room_panoramas(dataset.graph)), levels=3)
    if config.observations == "captions":
        return RoomEnv(dataset.graph, caption_views(dataset, config.view_width, device))
    pictures = torch.from_numpy(dataset.panoramas) / 127.5 - 1
    centred = pictures.roll(pictures.shape[-1] // SECTORS // 2, -1)
    return RoomEnv(dataset.graph, torch.stack(centred.chunk(SECTORS, -1), 1))


def all_captions(dataset: Dataset) -> list[str]:
    return [caption for node in dataset.captions() for sector in node for caption in sector]


def caption_views(dataset: Dataset, width: int, device: torch.device) -> Tensor:
    """[N, 8, width] the mean vector of each sector's captions, whitened on the training houses."""
    vectors = torch.cat(frozen_vectors(CAPTION_MODEL, all_captions(dataset), True, device))
    views = vectors.view(len(dataset.graph), SECTORS, -1, vectors.shape[1]).float().mean(2)
    training = {dataset.buildings[episode.route[0]] for episode in dataset.episodes("train")}
    seen = torch.tensor([building in training for building in dataset.buildings])
    return Whitening.fit(views[seen].flatten(0, 1), width)(views)


def build_reader(config: Config, texts: Sequence[str], device: torch.device) -> Reader:
    """Fitted to the training instructions alone."""
    if config.encoder == "lstm":
        return Vocabulary.fit(texts, config.min_count)
    if config.whiten:
        return FrozenReader.fit(config.encoder, texts, config.word_width, device)
    return FrozenReader(config.encoder, None, device)


def build_agent(
    config: Config, env: Env, reader: Reader, example: Episode, tokens: Tensor
) -> Agent:
    """An untrained agent. One episode and its tokens show the sizes of the inputs."""

    def head(width: int) -> Head:
        if config.head == "l2stop":
            return L2Stop(width, config.stop_weight, config.direction_weight, config.stop_threshold)
        return OneBranch(width, config.stop_weight)

    if isinstance(reader, Vocabulary):
        embed = WordEmbedding(len(reader.words), config.word_width, config.word_dropout)
        text = InstructionEncoder(embed, config.word_width, config.text_hidden)
    else:
        text = InstructionEncoder(nn.Identity(), tokens.shape[1], config.text_hidden)

    seen = env.observe(env.reset([example])[0])
    view, width = (seen.view[0] if config.agent == "arc" else seen.views[0, 0]), config.view_width
    vision: nn.Module
    if view.ndim == 3:
        vision = ImageEncoder(view.shape, CONVOLUTIONS[config.observations], width)
    elif config.agent == "arc":
        vision = nn.Sequential(nn.Linear(len(view), width), nn.LayerNorm(width), nn.ReLU())
    else:
        vision, width = nn.Identity(), len(view)

    agent = (
        partial(ARC, max_steps=env.max_steps, key_points=config.key_points)
        if config.agent == "arc"
        else partial(PRESS, angle_repeats=config.angle_repeats)
    )
    return agent(text, vision, head, view_width=width, hidden=config.hidden, dropout=config.dropout)
