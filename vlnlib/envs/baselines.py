"""Two walkers that learn nothing and bracket those that do: Random and the teacher."""

from collections.abc import Sequence
from itertools import pairwise
from random import Random
from typing import Any

import numpy as np
import torch
from torch import Tensor

from vlnlib.datasets import Episode, Graph
from vlnlib.envs.base import IGNORE, Env, State
from vlnlib.envs.rooms import RoomEnv


def demonstrate(env: Env, episodes: Sequence[Episode]) -> tuple[State, Tensor]:
    """The teacher's walks: states [B, T + 1], and actions [B, T] with IGNORE after the end."""
    state, routes = env.reset(episodes)
    states = [state]
    actions: list[Tensor] = []
    live = torch.ones(len(episodes), dtype=torch.bool)
    while live.any() and len(actions) < env.max_steps:
        routes = env.remaining(state, routes)
        action = env.teacher(state, routes).masked_fill(~live, IGNORE)
        live = (action != env.stop) & (action != IGNORE)
        state = env.step(state, action.masked_fill(~live, env.stop))
        states.append(state)
        actions.append(action)
    fields = (torch.stack(field, 1) for field in zip(*states, strict=True))
    return State(*fields), torch.stack(actions, 1)


def teacher_walks(env: Env, episodes: Sequence[Episode]) -> tuple[Any, Tensor]:
    """What an agent sees [B, T, ...] as the teacher leads it, and the teacher's actions [B, T]."""
    states, actions = demonstrate(env, episodes)
    before_each_action = State(*(field[:, :-1] for field in states))
    return env.observe(before_each_action), actions


def visited(env: Env, poses: Tensor) -> list[list[int]]:
    """The nodes along walks of [B, T] poses. Turning or waiting adds none."""
    nodes = env.node[poses].numpy()
    is_new = np.diff(nodes, prepend=-1) != 0
    every, ends = nodes[is_new].tolist(), is_new.sum(1).cumsum().tolist()
    return [every[start:end] for start, end in pairwise([0, *ends])]


def teacher_paths(env: Env, episodes: Sequence[Episode]) -> list[list[int]]:
    """An oracle: it is told the route."""
    return visited(env, demonstrate(env, episodes)[0].pose)


def random_paths(env: Env, episodes: Sequence[Episode], seed: int = 0) -> list[list[int]]:
    """Each paper's Random. On streets it draws each step evenly from the four actions."""
    if isinstance(env, RoomEnv):
        random = Random(seed)
        return [_wander(env.graph, episode, random) for episode in episodes]
    generator = torch.Generator().manual_seed(seed)
    actions = torch.randint(env.stop + 1, (env.max_steps, len(episodes)), generator=generator)
    states = [env.reset(episodes)[0]]
    for action in actions.masked_fill((actions == env.stop).cumsum(0) > 0, env.stop):
        states.append(env.step(states[-1], action))
    return visited(env, torch.stack([state.pose for state in states], 1))


def _wander(graph: Graph, episode: Episode, random: Random) -> list[int]:
    """R2R's Random: face any way and make five moves, turning right when nothing lies ahead."""
    turns = random.randrange(12)
    path, heading = [episode.route[0]], 30 * (round(episode.heading / 30) + turns)
    for _ in range(30 - turns):  # 30 actions in all, each turn of 30° being one
        exits = graph.headings[path[-1], : graph.degree[path[-1]]]
        off_centre = abs((exits - heading + 180) % 360 - 180)
        if (off_centre <= 40).any():
            path.append(int(graph.neighbours[path[-1], off_centre.argmin()]))
        else:
            heading += 30
        if len(path) > 5:
            break
    return path


def teacher_exceptions(env: Env, episodes: Sequence[Episode]) -> dict[str, str]:
    """The episodes whose route the teacher does not reproduce and stop on, each with the reason."""
    states, actions = demonstrate(env, episodes)
    walks = zip(episodes, visited(env, states.pose), (actions == env.stop).any(1), strict=True)
    return {
        e.id: _reason(env, e, path)
        for e, path, stops in walks
        if tuple(path) != e.route or not stops
    }


def _reason(env: Env, episode: Episode, path: list[int]) -> str:
    graph, route = env.graph, episode.route
    if len(route) > env.max_steps:
        return f"the route needs more than {env.max_steps} steps"
    if isinstance(env, RoomEnv):
        return "the route is not a shortest path"
    if len(set(route)) < len(route):
        return "the route visits a node twice"
    if (graph.degree[list(route[len(path) - 1 : len(path) + 1])] < 2).any():
        return "the route touches a dead end, where actions are void"
    if graph.first_jump(route):
        return "the route takes a link that the graph lacks"
    return f"the route needs more than {env.max_steps} steps"
