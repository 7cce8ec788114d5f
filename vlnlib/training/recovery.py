"""Exposure bias, measured: force one wrong step on a room agent, and see if it still succeeds."""

from collections.abc import Sequence
from random import Random

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from vlnlib.datasets import Episode, Graph
from vlnlib.envs import State
from vlnlib.metrics import ROOM_THRESHOLD, metres
from vlnlib.training.navigator import Navigator

STEPS = (1, 2, 3, 4)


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
