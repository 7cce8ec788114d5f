"""Where PRESS looks in one panorama, on its first step."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from vlnlib.envs.rooms import RoomEnv, RoomObservation, nearest
from vlnlib.errors import VLNError
from vlnlib.models.layers import attend
from vlnlib.models.press import PRESS
from vlnlib.training.navigator import Navigator
from vlnlib.training.rollout import read


class Look(NamedTuple):
    attention: Tensor  # [36] γ, the weight with which each view enters the agent's memory
    choice: Tensor  # [36] the chance that it walks into each view, given that it does not stop


@torch.no_grad()
def first_look(
    navigator: Navigator, instruction: str, features: NDArray[np.float32], exits: Sequence[float]
) -> Look:
    """For an agent that faces north in any panorama, given as its views' `features` [36, width].

    `exits` are the compass headings in which it may walk.
    """
    agent, env = navigator.agent.eval(), navigator.env
    if not (isinstance(agent, PRESS) and isinstance(env, RoomEnv)):
        raise VLNError("only PRESS and the follower attend over views")
    if features.shape != (wanted := tuple(env.views.shape[1:])) or len(features) != 36:
        raise VLNError(f"this agent sees {wanted} features, and 36 views; got {features.shape}")
    if not instruction.strip():
        raise VLNError("the instruction is empty")
    memory = read(agent, navigator.reader([instruction]))
    views, angles = torch.from_numpy(features), env.view_angles[0]
    ways = 12 + nearest(torch.tensor(list(exits)), 12).unique()  # in the level ring
    s = torch.cat([views, angles.tile(agent.angle_repeats)], -1)
    _, gamma = attend(agent.view_query(memory.h), s[None])
    seen = views, angles, ways, angles[ways], torch.ones_like(ways).bool(), torch.tensor(0)
    decision, _ = agent(RoomObservation(*(x[None, None] for x in seen)), memory)
    choice = torch.zeros(36).index_copy(0, ways, decision.log_p[0, 0, :-1].softmax(-1))
    return Look(gamma[0], choice)
