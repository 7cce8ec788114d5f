"""From a config to its parts: data, environment, reader and agent."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any

import torch
from torch import Tensor, nn

from vlnlib.datasets import Dataset, Episode
from vlnlib.datasets.image_features import check_street_panoramas, room_panoramas
from vlnlib.datasets.r2r import SECTORS
from vlnlib.envs import Env, RoomEnv, StreetEnv
from vlnlib.envs.scouting import ScoutRooms, ScoutStreets
from vlnlib.envs.street_views import FeatureViews, PanoramaViews, PlaceViews
from vlnlib.envs.streets import Views
from vlnlib.models.agent import Agent, Head
from vlnlib.models.arc import ARC
from vlnlib.models.encoders import (
    BackwardEncoder,
    ImageEncoder,
    InstructionEncoder,
    Whitening,
    WordEmbedding,
)
from vlnlib.models.heads import L2Stop, OneBranch
from vlnlib.models.language_model import CAPTION_MODEL
from vlnlib.models.press import PRESS, Follower
from vlnlib.models.room_scout import RoomScout
from vlnlib.models.street_agent import StreetOptions
from vlnlib.models.street_scout import StreetScout
from vlnlib.models.touchdown import GA, RCONCAT
from vlnlib.models.twin_arc import TwinARC
from vlnlib.training.config import Config
from vlnlib.training.features import frozen_vectors
from vlnlib.training.muon import Muon
from vlnlib.training.readers import FrozenReader, KeyedVocabulary, NoInstruction, Reader, Vocabulary

STREET_AGENTS = {"ga": GA, "rconcat": RCONCAT, "arc": ARC}
STREET_VIEWS: dict[str, Callable[[Dataset, StreetEnv], Views]] = {
    "places": PlaceViews,
    "panoramas": PanoramaViews,
    "resnet": FeatureViews,
}
# Each convolution's (channels, kernel, stride). The ResNet features get the paper's.
CONVOLUTIONS = {"resnet": ((32, 8, 4), (64, 4, 4)), "panoramas": ((16, 4, 4), (32, 2, 1))}
GA_CONVOLUTIONS, GA_WIDTH = ((128, 8, 4), (64, 4, 2)), 64  # GA has its own for ResNet features


def build_env(
    config: Config, dataset: Dataset, episodes: Sequence[Episode], device: torch.device
) -> Env:
    sees, scout = config.learns and not config.blind, config.agent == "scout"
    if dataset.setting == "streets":
        if sees and config.observations == "resnet":
            check_street_panoramas(dataset.graph)
        kind = STREET_VIEWS[config.observations]
        if config.exit_angles and config.observations == "places":
            kind = partial(PlaceViews, edge_angles=False)
        views = partial(kind, dataset) if sees else None
        if scout:
            return ScoutStreets(dataset, episodes, views)
        return StreetEnv(dataset.graph, episodes, views)
    rings = _room_views(config, dataset, device) if sees else (None, 1)
    return ScoutRooms(dataset, *rings) if scout else RoomEnv(dataset.graph, *rings)


def _room_views(config: Config, dataset: Dataset, device: torch.device) -> tuple[Tensor, int]:
    """[N, V, ...] each viewpoint's views, and the number of rings that they make."""
    if config.observations == "resnet":
        return torch.from_numpy(room_panoramas(dataset.graph)), 3
    if config.observations == "captions":
        return caption_views(dataset, config.view_width, device), 1
    pictures = torch.from_numpy(dataset.panoramas) / 127.5 - 1
    centred = pictures.roll(pictures.shape[-1] // SECTORS // 2, -1)
    return torch.stack(centred.chunk(SECTORS, -1), 1), 1


def all_captions(dataset: Dataset) -> list[str]:
    return [caption for node in dataset.captions() for sector in node for caption in sector]


@lru_cache(1)
def caption_views(dataset: Dataset, width: int, device: torch.device) -> Tensor:
    """[N, 8, width] the mean vector of each sector's captions, whitened on the training houses."""
    vectors = torch.cat(frozen_vectors(CAPTION_MODEL, all_captions(dataset), True, device))
    views = vectors.view(len(dataset.graph), SECTORS, -1, vectors.shape[1]).float().mean(2)
    training = {dataset.buildings[episode.route[0]] for episode in dataset.episodes("train")}
    seen = torch.tensor([building in training for building in dataset.buildings])
    return Whitening.fit(views[seen].flatten(0, 1), width)(views)


def build_reader(config: Config, texts: Sequence[str], device: torch.device) -> Reader:
    """Fitted to the training instructions alone."""
    if config.no_instruction:
        return NoInstruction.fit(texts)
    if config.match_words:
        return KeyedVocabulary.fit(texts, config.min_count)
    if config.encoder == "lstm":
        return Vocabulary.fit(texts, config.min_count)
    if config.whiten:
        return FrozenReader.fit(config.encoder, texts, config.word_width, device, config.max_tokens)
    return FrozenReader(config.encoder, None, device, config.max_tokens)


def build_agent(
    config: Config, env: Env, reader: Reader, example: Episode, tokens: Tensor
) -> Agent:
    """An untrained agent. One episode and its tokens show the sizes of the inputs."""
    seen, head = env.observe(env.reset([example])[0]), partial(_head, config)
    if config.setting == "rooms":
        text, (vision, width) = _text(config, reader, tokens), _vision(config, seen.views[0, 0])
        if config.agent == "scout":
            return RoomScout(
                text,
                vision,
                head,
                view_width=width,
                hidden=config.hidden,
                dropout=config.dropout,
                odometry=config.odometry,
                match_words=config.match_words,
            )
        return (PRESS if config.agent == "press" else Follower)(
            text,
            vision,
            head,
            view_width=width,
            hidden=config.hidden,
            angle_repeats=config.angle_repeats,
            dropout=config.dropout,
        )

    def street_agent() -> Any:
        text, (vision, width) = _text(config, reader, tokens), _vision(config, seen.view[0])
        options = StreetOptions(
            head, width, config.hidden, env.max_steps, config.key_points, config.dropout
        )
        if config.agent == "scout":
            where = seen.where.shape[-1] * config.match_words
            return StreetScout(text, vision, options, where_width=where, angles=config.exit_angles)
        return STREET_AGENTS[config.agent](text, vision, options)

    if config.branches == "shared":
        return street_agent()
    return TwinARC(street_agent(), street_agent(), config.branches)


def build_optimiser(config: Config, agent: Agent) -> torch.optim.Optimizer:
    if config.optimiser == "muon":
        return Muon(agent, config.weight_decay)
    if config.optimiser == "adamax":
        return torch.optim.Adamax(agent.parameters(), weight_decay=config.weight_decay)
    kind = torch.optim.AdamW if config.optimiser == "adamw" else torch.optim.Adam
    return kind(agent.parameters(), weight_decay=config.weight_decay, fused=True)


def _head(config: Config, width: int) -> Head:
    if config.head == "l2stop":
        return L2Stop(width, config.stop_weight, config.direction_weight, config.stop_threshold)
    return OneBranch(width, config.stop_weight)


def _text(config: Config, reader: Reader, tokens: Tensor) -> Any:
    encoder = BackwardEncoder if config.agent == "follower" else InstructionEncoder
    if isinstance(reader, Vocabulary):
        embed = WordEmbedding(len(reader.words), config.word_width, config.word_dropout)
        return encoder(embed, config.word_width, config.text_hidden)
    return encoder(nn.Identity(), tokens.shape[1], config.text_hidden)


def _vision(config: Config, view: Tensor) -> tuple[nn.Module, int]:
    """The encoder of views like this one, and the width of its result."""
    width = config.view_width
    if view.ndim == 3 and (config.agent, config.observations) == ("ga", "resnet"):
        return ImageEncoder(view.shape, GA_CONVOLUTIONS, GA_WIDTH), GA_WIDTH
    if view.ndim == 3:
        return ImageEncoder(view.shape, CONVOLUTIONS[config.observations], width), width
    if config.setting == "streets":
        return nn.Sequential(nn.Linear(len(view), width), nn.LayerNorm(width), nn.ReLU()), width
    return nn.Identity(), len(view)
