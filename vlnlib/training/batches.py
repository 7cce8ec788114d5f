"""What an update trains on. Which episodes it gets follows from its number alone."""

import copy
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from vlnlib.datasets import Episode
from vlnlib.envs import Env, State
from vlnlib.metrics import metres
from vlnlib.models.agent import Agent
from vlnlib.training.config import Config
from vlnlib.training.readers import Reader
from vlnlib.training.rollout import Tokens, sampling_loss, select, teacher_forcing_loss

SORTED_BATCHES = 8  # batches drawn together and sorted by length, which saves padding


class Batch(NamedTuple):
    """One update's B episodes, as an agent with a loss of its own gets them."""

    agent: Agent
    env: Env
    reader: Reader
    generated: bool  # whether a speaker wrote these instructions
    episodes: Sequence[Episode]  # [B]
    tokens: Sequence[Tokens]  # [B]
    start: State  # [B]
    routes: Tensor  # [B, longest] padded with their goals
    walks: State  # [B, T + 1] the teacher's
    actions: Tensor  # [B, T] the teacher's

    def part(self, numbers: Tensor) -> "Batch":
        """The same batch with only some of its episodes."""
        return self._replace(
            episodes=[self.episodes[i] for i in numbers.tolist()],
            tokens=[self.tokens[i] for i in numbers.tolist()],
            start=select(self.start, numbers),
            routes=self.routes[numbers],
            walks=select(self.walks, numbers),
            actions=self.actions[numbers],
        )

    def seen_through(self, change: Callable[[Any], Any]) -> "Batch":
        """The same batch, with `change` applied to every observation."""
        env = copy.copy(self.env)
        env.observe = lambda state: change(self.env.observe(state))  # type: ignore[method-assign]
        return self._replace(env=env)

    def imitation_loss(self, epsilon: float) -> Tensor:
        """The usual loss, on walks in which the teacher moves with chance ε."""
        if epsilon == 1:
            return teacher_forcing_loss(self.agent, self.env, self.tokens, self.walks, self.actions)
        return sampling_loss(self.agent, self.env, self.tokens, self.start, self.routes, epsilon)

    def metres_left(self, state: State, live: Tensor) -> Tensor:
        """[n] from where these episodes stand to their goals. Only a loss may know this."""
        here = self.env.node[state.pose].numpy()
        goals = self.routes[live, -1].numpy()
        return torch.from_numpy(metres(self.env.graph)(here, goals)).float()


class BatchOrder:
    """`lengths` are those of all the training instructions. The last `generated` are made up."""

    def __init__(self, config: Config, lengths: Sequence[int], generated: int) -> None:
        self.config = config
        self.lengths = torch.tensor(lengths)
        self.generated = generated
        self.real = len(lengths) - generated
        self._epoch: dict[tuple[int, int], list[Tensor]] = {}  # the latest, by number and size

    def __getitem__(self, update: int) -> Tensor:
        """The numbers of an update's episodes. Each epoch has every real episode once.

        Generated episodes, if there are any, take the place of half of the batches.
        """
        config = self.config
        size = config.batch_size
        random = np.random.default_rng([config.seed, 2, update])
        made_up = {
            "falling": random.random() > update / config.updates,
            "first": update < config.updates / 2,
            "alternating": update % 2 == 0,
        }
        if self.generated and made_up[config.generated_schedule]:
            first = int(random.integers(self.generated))  # neighbours are of similar length
            return self.real + torch.arange(first, first + size) % self.generated
        if update >= config.frozen_updates and config.tuning_batch_size:
            size = config.tuning_batch_size
        if self.generated and config.generated_schedule == "alternating":
            update //= 2  # or else every epoch would lose half of its batches
        epoch, position = divmod(update, math.ceil(self.real / size))
        if (epoch, size) not in self._epoch:
            self._epoch = {(epoch, size): self._shuffle(epoch, size)}
        return self._epoch[epoch, size][position]

    def _shuffle(self, epoch: int, size: int) -> list[Tensor]:
        random = np.random.default_rng([self.config.seed, 1, epoch])
        batches: list[Tensor] = []
        for pool in torch.from_numpy(random.permutation(self.real)).split(size * SORTED_BATCHES):
            batches += pool[self.lengths[pool].argsort(stable=True)].split(size)
        return [batches[i] for i in random.permutation(len(batches))]
