"""From a config to its environment, reader, agent and optimiser, by looking up declarations."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from vlnlib.datasets import Dataset, Episode
from vlnlib.envs import Env, RoomEnv, StreetEnv
from vlnlib.envs.streets import no_views
from vlnlib.errors import VLNError
from vlnlib.models.agent import Agent
from vlnlib.models.encoders import InstructionEncoder, VectorDropout, WordEmbedding
from vlnlib.training.config import Config
from vlnlib.training.declarations import HEADS
from vlnlib.training.navigator import Navigator
from vlnlib.training.optimisers import Muon
from vlnlib.training.readers import FrozenReader, NoInstruction, Reader, Vocabulary


@dataclass(frozen=True)
class Parts:
    """What an agent is built from. Each method makes new layers, as the run's settings ask."""

    _config: Config
    _reader: Reader
    _instruction: str
    seen: Any  # the observation of one episode's start, whose shapes show the sizes of the inputs
    max_steps: int

    @property
    def view(self) -> Tensor:
        """One view: [features], or [channels, height, width]."""
        return self.seen.view[0] if self._config.setting == "streets" else self.seen.views[0, 0]

    def words(self) -> tuple[nn.Module, int]:
        """A layer from tokens [B, L, ...] to word vectors [B, L, width], and that width."""
        config = self._config
        reader = self._reader
        if isinstance(reader, Vocabulary):
            table = WordEmbedding(len(reader.words), config.word_width, config.word_dropout)
            return table, config.word_width
        dropout = VectorDropout(config.vector_dropout)
        if reader.whitening is not None:
            return dropout, reader.whitening.projection.shape[1]
        return dropout, reader([self._instruction])[0].shape[1]

    def text(self, kind: Callable[..., nn.Module] = InstructionEncoder) -> Any:
        """`words`, and then an LSTM in each direction. Called with tokens and their lengths."""
        return kind(*self.words(), self._config.text_hidden)

    def vision(self) -> tuple[nn.Module, int]:
        """A module from views [..., *view.shape] to vectors [..., width], and that width."""
        config = self._config
        if not config.blind:
            return config.source.encoder(config, self.view)
        if config.setting == "streets":  # a blind agent's view is one zero
            return one_layer(self.view, config.view_width)
        return as_it_is(self.view)

    def head(self, width: int) -> Any:
        """The run's policy head, for a state of this width."""
        return HEADS[self._config.head].build(self._config, width)


def one_layer(view: Tensor, view_width: int) -> tuple[nn.Module, int]:
    """An encoder for views that are flat lists of numbers, and the width of its result."""
    layers = nn.Linear(len(view), view_width), nn.LayerNorm(view_width), nn.ReLU()
    return nn.Sequential(*layers), view_width


def as_it_is(view: Tensor) -> tuple[nn.Module, int]:
    """For views that need no encoder."""
    return nn.Identity(), len(view)


def build_env(
    config: Config,
    dataset: Dataset,
    episodes: Sequence[Episode],
    device: torch.device,
    kept: dict[str, Tensor],
) -> Env:
    """An environment for these episodes.

    `kept` holds what the source of observations has fitted to the training data. It is empty for
    a new run, whose source then fills it.
    """
    streets = dataset.setting == "streets"
    views: Any = no_views if streets else (None, 1)
    if config.learns and not config.blind:
        see = partial(config.source.build, config, dataset, device=device, kept=kept)
        views = see if streets else (see(), config.source.rings)
    env: Env
    if config.kind.env:
        env = config.kind.env(config, dataset, episodes, views)
    elif streets:
        env = StreetEnv(dataset.graph, episodes, views)
    else:
        env = RoomEnv(dataset.graph, *views)
    env.max_steps = config.max_steps or env.max_steps
    env.follows_route = config.teacher == "route"
    return env


def vocabulary_class(config: Config) -> type[Vocabulary] | None:
    """What numbers a run's words, or None if a pretrained model reads them."""
    if config.no_instruction:
        return NoInstruction
    if config.encoder != "lstm":
        return None
    return config.kind.vocabulary(config) if config.kind.vocabulary else Vocabulary


def build_reader(config: Config, texts: Sequence[str], device: torch.device) -> Reader:
    """A reader that is fitted to these training instructions."""
    vocabulary = vocabulary_class(config)
    if vocabulary:
        return vocabulary.fit(texts, config.min_count)
    if config.whiten:
        return FrozenReader.fit(config.encoder, texts, config.word_width, device, config.max_tokens)
    return FrozenReader(config.encoder, None, device, config.max_tokens)


def build_navigator(
    config: Config, env: Env, reader: Reader, example: Episode, device: torch.device
) -> Navigator:
    """An untrained agent in its environment. One episode shows the sizes of its inputs."""
    seen = env.observe(env.reset([example])[0])
    parts = Parts(config, reader, example.instruction, seen, env.max_steps)
    agent = config.kind.build(config, parts)
    if not isinstance(agent, Agent) or not hasattr(agent, "head"):
        raise VLNError(f"the agent {config.agent!r} must be a vlnlib.plug.Agent with a `head`")
    likeliest_of = config.instructions if config.kind.hears == "likeliest" else 1
    search = partial(config.kind.search, config) if config.kind.search else None
    return Navigator(agent.to(device), env, reader, config.heard_at_once, likeliest_of, search)


def build_optimiser(config: Config, agent: Agent) -> torch.optim.Optimizer:
    if config.optimiser == "muon":
        return Muon(agent, weight_decay=config.weight_decay)
    if config.optimiser == "adamax":
        return torch.optim.Adamax(agent.parameters(), weight_decay=config.weight_decay)
    kind = torch.optim.AdamW if config.optimiser == "adamw" else torch.optim.Adam
    return kind(agent.parameters(), weight_decay=config.weight_decay, fused=True)
