"""Self-Monitoring (Ma et al., 2019): a second loss teaches the agent to judge its own progress."""

import torch
from torch import Tensor

from vlnlib.metrics import ROOM_THRESHOLD
from vlnlib.models.agent import Agent
from vlnlib.models.self_monitoring import SelfMonitoring
from vlnlib.recipes.press import STUDENT_FORCING, rival
from vlnlib.training.build import Parts
from vlnlib.training.declarations import Builder, Settings, register_agent
from vlnlib.training.lesson import Lesson
from vlnlib.training.rollout import sampled_steps


def true_progress(at_first: Tensor, now: Tensor) -> Tensor:
    """The share of the distance to the goal that is covered. It is negative if it has grown."""
    return torch.where(now < ROOM_THRESHOLD, 1.0, 1 - now / at_first.clamp(min=ROOM_THRESHOLD))


def loss(lesson: Lesson, epsilon: float) -> Tensor:
    """Half cross-entropy, and half the squared error of the progress after the first step."""
    agent, env, start = lesson.agent, lesson.env, lesson.start
    steps, targets = sampled_steps(agent, env, lesson.tokens, start, lesson.routes, epsilon)
    log_p = torch.cat([step.decision.log_p[:, 0] for step in steps])
    left = [lesson.metres_left(step.state, step.live) for step in steps]
    at_first = torch.cat([left[0][step.live] for step in steps])
    guess = torch.cat([step.memory.progress for step in steps])
    errors = (guess - true_progress(at_first, torch.cat(left)).to(guess))[len(left[0]) :]
    imitation = agent.head.loss(log_p, targets.to(log_p.device))
    return (imitation.sum() + errors.square().sum()) / (2 * len(log_p))


@register_agent("self-monitoring", "rooms", version=1, loss=Builder(loss, 1))
def self_monitoring(parts: Parts, hidden: int, angle_repeats: int, dropout: float) -> Agent:
    text, (vision, width) = parts.text(), parts.vision()
    sizes: Settings = dict(view_width=width, hidden=hidden, angle_repeats=angle_repeats)
    return SelfMonitoring(text, vision, parts.head, dropout=dropout, **sizes)


rival("self-monitoring", "Self-Monitoring", agent="self-monitoring", **STUDENT_FORCING)
