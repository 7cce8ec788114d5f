"""One update's episodes, as an agent with a loss of its own gets them."""

import copy
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from vlnlib.datasets import Episode
from vlnlib.envs import Env, State
from vlnlib.metrics import metres
from vlnlib.models.agent import Agent
from vlnlib.training.readers import Reader
from vlnlib.training.rollout import Heard, sampling_loss, select, teacher_forcing_loss


class Lesson(NamedTuple):
    agent: Agent
    env: Env
    reader: Reader
    generated: bool  # whether a speaker wrote these instructions
    episodes: Sequence[Episode]  # [B]
    tokens: Sequence[Heard]  # [B]
    start: State  # [B]
    routes: Tensor  # [B, longest] padded with their goals
    walks: State  # [B, T + 1] the teacher's
    actions: Tensor  # [B, T] the teacher's

    def part(self, numbers: Tensor) -> "Lesson":
        """The same lesson with only some of its episodes."""
        return self._replace(
            episodes=[self.episodes[i] for i in numbers.tolist()],
            tokens=[self.tokens[i] for i in numbers.tolist()],
            start=select(self.start, numbers),
            routes=self.routes[numbers],
            walks=select(self.walks, numbers),
            actions=self.actions[numbers],
        )

    def seen_through(self, change: Callable[[Any], Any]) -> "Lesson":
        """The same lesson, with `change` applied to every observation."""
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
        here, goals = self.env.node[state.pose].numpy(), self.routes[live, -1].numpy()
        return torch.from_numpy(metres(self.env.graph)(here, goals)).float()
