"""What a run trains on: its episodes, and which of them each update gets."""

import copy
import math
import warnings
from collections.abc import Callable, Sequence
from random import Random
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from vlnlib.datasets import Dataset, Episode
from vlnlib.datasets.mirror import with_mirror_image
from vlnlib.datasets.r2r import read_extra_paths
from vlnlib.envs import Env, State
from vlnlib.envs.baselines import visited
from vlnlib.files import user_path
from vlnlib.metrics import metres
from vlnlib.models.agent import Agent
from vlnlib.training.config import Config
from vlnlib.training.readers import Reader
from vlnlib.training.rollout import (
    Tokens,
    sampled_steps,
    sampling_loss,
    select,
    teacher_forcing_loss,
)

SORTED_BATCHES = 8  # batches drawn together and sorted by length, which saves padding
FEW = 0.05  # the share of routes that may differ from the teacher's walk without a warning


def training_world(config: Config, dataset: Dataset) -> Dataset:
    """The data set, with its mirror image and any places that its speaker adds."""
    world = with_mirror_image(dataset) if config.mirror else dataset
    if config.generated and config.speaker.world:
        world = config.speaker.world(config, world)
    return world


def training_episodes(config: Config, world: Dataset) -> list[list[Episode]]:
    """Three lists: the data set's own episodes, those of `extra_paths`, and generated ones."""
    usual = share_of(world.episodes("train"), config.training_share)
    extra = read_extra_paths(user_path(config.extra_paths), world) if config.extra_paths else []
    count = min(config.generated, config.updates * config.batch_size)
    made_up = config.speaker.build(config, world, count) if count else []
    return [usual, extra, sorted(made_up, key=lambda episode: len(episode.instruction))]


def share_of(episodes: Sequence[Episode], share: float) -> list[Episode]:
    """The episodes of this share of the routes. Every seed gets the same ones, and a larger share
    includes a smaller one."""
    routes = list(dict.fromkeys(episode.path_id for episode in episodes))
    Random(0).shuffle(routes)
    kept = set(routes[: math.ceil(share * len(routes))])
    return [episode for episode in episodes if episode.path_id in kept]


def check_length(env: Env, episodes: Sequence[Episode], where: str) -> bool:
    """Whether all the routes fit the step limit; warns if not. The stop takes a step too."""
    long = [len(e.route) for e in episodes if len(e.route) > env.max_steps]
    if long:
        warnings.warn(
            f"{len(long)} of the {len(episodes)} routes of {where} need more than the limit of "
            f"{env.max_steps} steps; set max_steps to {max(long)} or more",
            stacklevel=2,
        )
    return not long


def check_routes(config: Config, env: Env, episodes: Sequence[Episode], poses: Tensor) -> None:
    """Warn if the teacher's walks, `poses` [B, T + 1], would not teach the routes."""
    if check_length(env, episodes, f"{config.dataset} train") and env.panoramic:
        walks = zip(episodes, visited(env, poses), strict=True)
        missed = sum(episode.route != tuple(path) for episode, path in walks)
        if missed > FEW * len(episodes):
            warnings.warn(
                f"the teacher takes a shorter way than {missed} of the {len(episodes)} routes of "
                f"{config.dataset} train; set teacher to route to have it follow them",
                stacklevel=2,
            )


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
        if hasattr(self.agent.head, "auxiliary_loss"):
            return self._with_auxiliary_loss(self.agent.head, epsilon)
        if epsilon == 1:
            return teacher_forcing_loss(self.agent, self.env, self.tokens, self.walks, self.actions)
        return sampling_loss(self.agent, self.env, self.tokens, self.start, self.routes, epsilon)

    def _with_auxiliary_loss(self, head: Any, epsilon: float) -> Tensor:
        """The head is also shown its own input at each step, and how far off the goal was."""
        inputs: list[Tensor] = []  # one [n, 1, width] for each step
        with head.register_forward_pre_hook(lambda _, arguments: inputs.append(arguments[0])):
            steps, targets = sampled_steps(
                self.agent, self.env, self.tokens, self.start, self.routes, epsilon
            )
        log_p = torch.cat([step.decision.log_p[:, 0] for step in steps])
        state = torch.cat([x.flatten(0, -2) for x in inputs])
        left = torch.cat([self.metres_left(step.state, step.live) for step in steps]).to(state)
        losses = head.loss(log_p, targets.to(log_p.device)) + head.auxiliary_loss(state, left)
        return losses.mean()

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
        """The numbers of an update's episodes, which follow from its own number alone.

        Each epoch has every real episode once. Generated ones take the place of some batches.
        """
        config = self.config
        size = config.batch_size
        random = np.random.default_rng([config.seed, 2, update])
        third = config.updates // 3
        made_up = {
            "falling": random.random() > update / config.updates,
            "first": update < config.updates / 2,
            "alternating": update % 2 == 0,
            "later": update >= third and (update - third) % 2 == 0,
        }
        if self.generated and made_up[config.generated_schedule]:
            first = int(random.integers(self.generated))  # neighbours are of similar length
            return self.real + torch.arange(first, first + size) % self.generated
        if update >= config.frozen_updates and config.tuning_batch_size:
            size = config.tuning_batch_size
        if self.generated and config.generated_schedule == "alternating":
            update //= 2  # or else every epoch would lose half of its batches
        if self.generated and config.generated_schedule == "later" and update > third:
            update = third + (update - third) // 2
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
