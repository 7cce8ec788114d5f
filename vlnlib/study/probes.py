"""Changing a trained agent's walks, to see what it can do.

Other ways to stop: other thresholds, and on streets L2STOP's two oracles. Stopping changes nothing
that comes before it, so one walk that never stops holds the path of every rule for stopping. Cut
the walk where the rule first fires.

Exposure bias: force one wrong step on a room agent, and see if it still succeeds.
"""

from collections.abc import Sequence
from functools import partial
from random import Random
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from vlnlib.datasets import Episode, Graph
from vlnlib.envs import IGNORE, Env, State
from vlnlib.envs.baselines import visited
from vlnlib.metrics import ROOM_THRESHOLD, metres
from vlnlib.training.navigator import Navigator

THRESHOLDS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
NEAR_GOAL = range(-12, 7)  # hops past the goal
STEPS = (1, 2, 3, 4)  # those that are forced


class Endings(NamedTuple):
    own: list[list[int]]  # the paths of `Navigator.paths`
    by_threshold: dict[float, list[list[int]]]  # stopping once p(STOP) passes the threshold
    by_oracle: dict[str, list[list[int]]]  # these are told the route
    stop_probability: dict[int, float]  # the mean, by hops past the goal, under oracle direction


def never_stop(navigator: Navigator, log_p: Tensor, *_: object) -> Tensor:
    """The agent's own actions [n], with its likeliest move in place of STOP."""
    chosen = navigator.agent.head.choose(log_p)
    return torch.where(chosen == navigator.env.stop, log_p[:, :-1].argmax(1), chosen)


def cut_at_thresholds(env: Env, poses: Tensor, log_p: Tensor) -> dict[float, list[list[int]]]:
    """For each threshold, walks that never stopped, cut where p(STOP) first passes it."""
    return {x: cut(env, poses, log_p[..., -1].exp() > x) for x in THRESHOLDS}


def probe(navigator: Navigator, episodes: Sequence[Episode]) -> Endings:
    """All the ways to end a street agent's walks."""
    env, routes = navigator.env, navigator.env.reset(episodes)[1]
    own_direction = partial(never_stop, navigator)

    def oracle_direction(log_p: Tensor, state: State, live: Tensor) -> Tensor:
        """The teacher steers as far as the goal. Past it there is no right way."""
        advice = env.teacher(state, routes[live])
        silent = (advice == IGNORE) | (advice == env.stop)
        return torch.where(silent, own_direction(log_p, state, live), advice)

    def stops(log_p: Tensor) -> Tensor:
        return navigator.agent.head.choose(log_p) == env.stop

    poses, log_p = navigator.walk(episodes, own_direction)
    led, led_log_p = navigator.walk(episodes, oracle_direction, exact=False)
    nodes, led_p = env.node[led[:, :-1]], led_log_p[..., -1].exp()
    hops = (nodes.diff(prepend=nodes[:, :1]) != 0).cumsum(1)
    past = hops - torch.tensor([[len(episode.route) - 1] for episode in episodes])
    arrives = (nodes == routes[:, -1:]).any(1, keepdim=True)  # a dead end can hold the teacher up
    return Endings(
        own=cut(env, poses, stops(log_p)),
        by_threshold=cut_at_thresholds(env, poses, log_p),
        by_oracle={
            "direction": cut(env, led, stops(led_log_p)),
            "stop": cut(env, poses, env.node[poses[:, :-1]] == routes[:, -1:]),
        },
        stop_probability={
            k: float(led_p[there].mean())
            for k in NEAR_GOAL
            if (there := arrives & (past == k)).any()
        },
    )


def cut(env: Env, poses: Tensor, stop: Tensor) -> list[list[int]]:
    """Walks [B, T + 1] as paths that end at the first step where `stop` [B, T] is true."""
    end = (stop.cumsum(1) == 0).sum(1, keepdim=True)
    return visited(env, poses.gather(1, torch.arange(poses.shape[1]).minimum(end)))


def wrong_exit(graph: Graph, episode: Episode, step: int) -> int | None:
    """An exit that leaves the route and leads away from the goal. Every agent gets the same."""
    if step >= len(episode.route):
        return None
    here, goal = episode.route[step - 1], np.array(episode.route[-1])
    nodes = graph.neighbours[here, : graph.degree[here]]
    further = metres(graph)(nodes, goal) > metres(graph)(np.array(here), goal).clip(ROOM_THRESHOLD)
    exits = [k for k, node in enumerate(nodes) if further[k] and node not in episode.route]
    return Random(f"{episode.path_id} {step}").choice(exits) if exits else None


def forced_walks(
    navigator: Navigator, episodes: Sequence[Episode], forced: Sequence[Sequence[int]]
) -> Tensor:
    """Poses [B, T + 1]. Each episode begins with its `forced` actions; then the agent is alone."""
    waiting = [list(actions) for actions in forced]

    def act(log_p: Tensor, state: State, live: Tensor) -> Tensor:
        own = zip(live.tolist(), navigator.agent.head.choose(log_p).tolist(), strict=True)
        return torch.tensor([waiting[i].pop(0) if waiting[i] else action for i, action in own])

    return navigator.walk(episodes, act, exact=False)[0]


def probe_recovery(navigator: Navigator, episodes: Sequence[Episode]) -> pd.DataFrame:
    """By instr_id, SR when the agent is led along the route and step k is "wrong", or "right".

    The columns are (kind, k). Only each path's first instruction is tried, where it has a wrong
    exit at that step.
    """
    env, graph = navigator.env, navigator.env.graph
    trials = []
    for episode in {episode.path_id: episode for episode in reversed(episodes)}.values():
        route = episode.route
        right = (graph.neighbours[list(route[:-1])] == np.array(route[1:])[:, None]).argmax(1)
        for k in STEPS:
            if (wrong := wrong_exit(graph, episode, k)) is not None:
                trials.append((episode, [*right[: k - 1].tolist(), wrong], ("wrong", k)))
                trials.append((episode, right[:k].tolist(), ("right", k)))
    if not trials:
        return pd.DataFrame()
    tried, forced, columns = zip(*trials, strict=True)
    ends = env.node[forced_walks(navigator, tried, forced)[:, -1]].numpy()
    success = metres(graph)(ends, np.array([e.route[-1] for e in tried])) < ROOM_THRESHOLD
    index = pd.MultiIndex.from_tuples([(e.id, *c) for e, c in zip(tried, columns, strict=True)])
    return pd.Series(100.0 * success, index).unstack([1, 2]).sort_index(axis=1)
