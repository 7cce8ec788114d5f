"""EnvDrop (Tan, Yu and Bansal, 2019): imitation with reinforcement learning, a speaker's data, and
new buildings made by hiding the same features in every view of an old one."""

import torch
from torch import Tensor, nn

from vlnlib.envs import IGNORE
from vlnlib.extras.rivals.speaking import load_speaker
from vlnlib.metrics import ROOM_THRESHOLD
from vlnlib.models import Agent, Dropout
from vlnlib.recipes import build_press
from vlnlib.training import Batch, Config, Parts, register_agent, roll_out

DISCOUNT, ENTROPY_WEIGHT, STOP_REWARD = 0.9, 0.01, 2.0
IMITATION_WEIGHT = {False: 0.2, True: 0.6}  # on people's instructions, and on the speaker's


def reward(before: Tensor, after: Tensor, ends: Tensor) -> Tensor:
    """[n] from the metres to the goal: ±1 for a move, and ±2 for where a walk ends."""
    arrived = torch.where(after < ROOM_THRESHOLD, STOP_REWARD, -STOP_REWARD)
    return torch.where(ends, arrived, (before - after).sign())


def actor_critic_loss(batch: Batch) -> Tensor:
    """The agent draws its actions. Those that earn more than the critic expects get likelier."""

    def draw(log_p: Tensor, *_: object) -> Tensor:
        return torch.multinomial(log_p.float().exp().nan_to_num(1.0), 1)[:, 0]

    agent, critic = batch.agent, batch.agent.get_submodule("critic")
    steps = list(roll_out(agent, batch.env, batch.tokens, batch.start, draw))
    earned, losses = torch.zeros(len(batch.tokens)), []  # from a step until the walk's end
    for step in reversed(steps):
        ends = (step.after.action == batch.env.stop) | (step is steps[-1])
        before, after = (batch.metres_left(x, step.live) for x in (step.state, step.after))
        earned[step.live] = reward(before, after, ends) + DISCOUNT * earned[step.live]
        log_p = step.decision.log_p[:, 0]
        advantage = earned[step.live].to(log_p) - critic(step.memory.h)[:, 0]
        taken = log_p.gather(1, step.after.action[:, None].to(log_p.device))[:, 0]
        entropy = -(log_p.exp() * log_p).sum(1)
        losses.append(-taken * advantage.detach() + advantage**2 / 2 - ENTROPY_WEIGHT * entropy)
    return torch.cat(losses).mean()


def in_a_new_building(batch: Batch, rate: float, config: Config) -> Batch:
    """Environmental dropout: one mask for all views, under which the speaker writes anew."""
    one_view = batch.env.observe(batch.start).views[0, 0]
    mask = nn.functional.dropout(torch.ones_like(one_view), rate)
    batch = batch.seen_through(lambda seen: seen._replace(views=seen.views * mask))
    speaker = load_speaker(config, next(batch.agent.parameters()).device)
    episodes = speaker.describe(batch.episodes, mask)
    return batch._replace(tokens=batch.reader([e.instruction for e in episodes]))


def envdrop_loss(batch: Batch, config: Config, environmental_dropout: float = 0.0) -> Tensor:
    """Half of the batch imitates the teacher, and the other half learns from rewards."""
    if batch.generated and environmental_dropout:
        batch = in_a_new_building(batch, environmental_dropout, config)
    halves = torch.randperm(len(batch.tokens)).chunk(2)  # a batch comes sorted by length
    shown, alone = batch.part(halves[0]), batch.part(halves[-1])
    imitation = shown.imitation_loss(epsilon=1)
    steps = float((shown.actions != IGNORE).sum()) / len(shown.tokens)  # it is summed along a walk
    return IMITATION_WEIGHT[batch.generated] * steps * imitation + actor_critic_loss(alone)


@register_agent("envdrop", "rooms", version=2, loss=envdrop_loss)
def build_envdrop(parts: Parts, hidden: int, angle_repeats: int, dropout: float) -> Agent:
    """Its decoder is the same as PRESS's. The critic predicts the rewards still to come."""
    agent = build_press(parts, hidden, angle_repeats, dropout)
    layers = nn.Linear(hidden, hidden), nn.ReLU(), Dropout(dropout), nn.Linear(hidden, 1)
    agent.add_module("critic", nn.Sequential(*layers))
    return agent
