"""An agent together with what it needs to follow instructions."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from vlnlib.datasets import Episode
from vlnlib.envs import Env
from vlnlib.envs.baselines import visited
from vlnlib.errors import VLNError
from vlnlib.models.agent import Agent
from vlnlib.training.device import no_denormals
from vlnlib.training.readers import NoInstruction, Reader, Vocabulary
from vlnlib.training.rollout import Policy, greedy, roll_out, select, together

MANY_UNKNOWN = 1 / 3  # the share of a split's words beyond which a run warns


class Trace(NamedTuple):
    """One episode, step by step."""

    words: list[str]  # [L]
    nodes: list[int]  # [T] where each decision was made
    actions: list[int]  # [T]
    probabilities: Tensor  # [T, K + 1]
    attention: Tensor  # [T, L]


@dataclass
class Navigator:
    agent: Agent
    env: Env
    reader: Reader
    # A route may have several instructions, each of which is an episode. The agent can hear so
    # many of them at once. They are looked for among the episodes that it is given together.
    heard_at_once: int = 1
    # Or it can follow so many of them in turn, and keep the walk that it finds likeliest.
    likeliest_of: int = 1
    search: Callable[["Navigator", Sequence[Episode]], list[list[int]]] | None = None

    def paths(
        self, episodes: Sequence[Episode], batch_size: int = 256, exact: bool = True
    ) -> list[list[int]]:
        """The nodes that the agent visits in each episode."""
        if self.search:
            self.env.check(episodes)
            return self.search(self, episodes)
        poses, log_p = self.walk(episodes, greedy(self.agent), batch_size, exact)
        if self.likeliest_of > 1:
            likelihood = log_p.amax(-1).nansum(1)
            rivals = together(episodes, torch.arange(len(episodes)).unbind(), self.likeliest_of)
            poses = poses[[int(max(rows, key=lambda row: likelihood[row])) for rows in rivals]]
        return visited(self.env, poses)

    def check_words(self, episodes: Sequence[Episode], where: str) -> None:
        """Warn if many of the episodes' words are not in the agent's vocabulary."""
        reader = self.reader
        if not isinstance(reader, Vocabulary) or isinstance(reader, NoInstruction):
            return
        words = [word for episode in episodes for word in reader.tokens(episode.instruction)]
        share = sum(word not in reader.ids for word in words) / len(words)
        if share > MANY_UNKNOWN:
            warnings.warn(
                f"{share:.0%} of the words in {where} are unknown to the agent, and all look alike "
                "to it. Train on more text of this kind, or lower min_count",
                stacklevel=2,
            )

    @torch.no_grad()
    @no_denormals()
    def walk(
        self, episodes: Sequence[Episode], act: Policy, batch_size: int = 256, exact: bool = True
    ) -> tuple[Tensor, Tensor]:
        """Poses [B, T + 1], and log-probabilities [B, T, K + 1] that are NaN after a stop.

        `exact` computes in float64. In float32, rounding depends on the batch and can tip a close
        decision. Apple's GPUs have no float64.
        """
        self.env.check(episodes)
        agent = self.agent.copy_for_testing()
        env = self.env
        if exact and next(agent.parameters()).device.type != "mps":
            agent.double()
        tokens = self.reader([episode.instruction for episode in episodes])
        start, _ = env.reset(episodes)
        heard = together(episodes, tokens, self.heard_at_once)
        poses = start.pose[:, None].repeat(1, env.max_steps + 1)
        log_p = torch.full((len(episodes), env.max_steps, env.stop + 1), torch.nan).double()
        for batch in torch.tensor([len(t) for t in tokens]).argsort(stable=True).split(batch_size):
            texts = [heard[i] for i in batch.tolist()]
            for t, step in enumerate(roll_out(agent, env, texts, select(start, batch), act, batch)):
                check_numbers(step.decision.log_p, episodes, step.live.tolist())
                poses[step.live, t + 1 :] = step.after.pose[:, None]
                log_p[step.live, t] = step.decision.log_p[:, 0].cpu().double()
        return poses, log_p

    @torch.no_grad()
    def trace(self, episode: Episode) -> Trace:
        """What the agent decided and attended to at each step of one episode."""
        self.env.check([episode])
        agent = self.agent.copy_for_testing()
        start, _ = self.env.reset([episode])
        tokens = self.reader([episode.instruction])
        steps = list(roll_out(agent, self.env, tokens, start, greedy(agent)))
        for step in steps:
            check_numbers(step.decision.log_p, [episode], [0])
        return Trace(
            self.reader.tokens(episode.instruction),
            [int(self.env.node[step.state.pose]) for step in steps],
            [int(step.after.action) for step in steps],
            torch.cat([step.decision.log_p[0] for step in steps]).exp().cpu(),
            torch.cat([step.decision.attention[0] for step in steps]).cpu(),
        )


def check_numbers(log_p: Tensor, episodes: Sequence[Episode], rows: Sequence[int]) -> None:
    """`argmax` makes a choice even of NaN. `rows` are the episodes of log_p [n, 1, K + 1]."""
    broken = ~log_p.flatten(1).amax(1).isfinite()
    if broken.any():
        episode = episodes[rows[broken.tolist().index(True)]]
        raise VLNError(
            f"the agent's probabilities in episode {episode.id} are not finite numbers, so its "
            "walks can't be scored. Look for a NaN in what it sees, or computes in eval mode"
        )
