"""Speaker-Follower (Fried et al., 2018): a speaker makes more training data, and judges routes.

A beam search finds some candidate routes, and the agent has to walk all of them. Pragmatic
inference then asks of each: had this been the route, how likely is it that somebody would have
given this instruction?
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

import torch
from torch import Tensor

from vlnlib.datasets import Episode
from vlnlib.extras.rivals.speaking import load_speaker, speakers_version
from vlnlib.models import Agent
from vlnlib.recipes import build_follower
from vlnlib.training import (
    Config,
    Navigator,
    Parts,
    check_numbers,
    decide,
    read,
    register_agent,
    select,
)

CANDIDATES, SPEAKER_WEIGHT, AT_ONCE = 5, 0.95, 32
Route = tuple[int, ...]


class Search(NamedTuple):
    """What the search of one episode found."""

    finished: dict[Route, float]  # the candidate routes, each with its log-probability
    explored: list[Route]  # the routes at whose ends it looked around, in order


@torch.no_grad()
def beam_search(navigator: Navigator, episodes: Sequence[Episode], width: int) -> list[Search]:
    """At each step, keep the likeliest continuations, until `width` routes have stopped.

    A route never returns to a viewpoint, and one that runs out of steps stops where it is.
    """
    agent, env = navigator.agent.copy_for_testing(), navigator.env
    found = [Search({}, []) for _ in episodes]
    memory = read(agent, navigator.reader([e.instruction for e in episodes]))
    state = env.reset(episodes)[0]
    beams = [(i, e.route[:1], 0.0) for i, e in enumerate(episodes)]  # episode, route, log p
    for step in range(env.max_steps):
        decision, memory = decide(agent, env.observe(state), memory)
        check_numbers(decision.log_p, episodes, [beam[0] for beam in beams])
        leads_to = env.node[env.after[state.pose]].tolist()  # [beams, K + 1]
        options: list[list[tuple[float, int, int]]] = [[] for _ in episodes]
        for row, log_p in enumerate(decision.log_p[:, 0].tolist()):
            i, route, so_far = beams[row]
            found[i].explored.append(route)
            moves = [k for k, node in enumerate(leads_to[row]) if node not in route]
            allowed = [env.stop] + (moves if step + 1 < env.max_steps else [])
            options[i] += [(so_far + log_p[action], row, action) for action in allowed]
        going = []
        for search, own in zip(found, options, strict=True):
            for total, row, action in sorted(own, reverse=True)[: width - len(search.finished)]:
                if action == env.stop:
                    search.finished[beams[row][1]] = total
                else:
                    going.append((row, action, total))
        if not going:
            break
        rows, actions = (torch.tensor([x[k] for x in going]) for k in (0, 1))
        state, memory = env.step(select(state, rows), actions), select(memory, rows)
        beams = [(beams[r][0], (*beams[r][1], leads_to[r][a]), total) for r, a, total in going]
    return found


def walk_between(routes: Sequence[Route]) -> list[int]:
    """Every step that it takes to stand at the end of each route in turn.

    The routes share their start. The agent goes back to where two of them part, and on from there.
    """
    walk, before = list(routes[0]), routes[0]
    for route in routes[1:]:
        shared = sum(1 for _ in takewhile(lambda x: x[0] == x[1], zip(before, route, strict=False)))
        walk += [*before[shared - 1 : -1][::-1], *route[shared:]]
        before = route
    return walk


@torch.no_grad()
def pragmatic_paths(
    navigator: Navigator, episodes: Sequence[Episode], config: Config
) -> list[list[int]]:
    """Each path holds the whole search, and then the way to the end of the best candidate."""
    speaker, paths = load_speaker(config, next(navigator.agent.parameters()).device), []
    for first in range(0, len(episodes), AT_ONCE):
        batch = episodes[first : first + AT_ONCE]
        searches = beam_search(navigator, batch, CANDIDATES)
        pairs = zip(batch, searches, strict=True)
        imagined = [replace(e, route=route) for e, search in pairs for route in search.finished]
        said = speaker.log_likelihood(imagined).split([len(s.finished) for s in searches])
        for (finished, explored), spoken in zip(searches, said, strict=True):
            best = best_candidate(spoken, torch.tensor(list(finished.values())))
            paths.append(walk_between([*explored, list(finished)[best]]))
    return paths


def best_candidate(speaker: Tensor, follower: Tensor) -> int:
    """Both are log-probabilities [candidates]. Each is divided by its spread, and then weighed."""
    spoken, followed = (x / (x.std(correction=0) + 1e-6) for x in (speaker, follower))
    return int((SPEAKER_WEIGHT * spoken + (1 - SPEAKER_WEIGHT) * followed).argmax())


@register_agent(
    "pragmatic-follower", "rooms", version=1, search=pragmatic_paths, inputs=speakers_version
)
def pragmatic_follower(parts: Parts, hidden: int, angle_repeats: int, dropout: float) -> Agent:
    return build_follower(parts, hidden, angle_repeats, dropout)
