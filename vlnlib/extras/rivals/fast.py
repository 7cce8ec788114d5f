"""FAST (Ke et al., 2019): a self-monitoring agent that searches, and backtracks when it is lost.

It is trained as Self-Monitoring is. At test time it follows its best move, until that would lead
to a viewpoint where it has been. Then it takes the best of all the moves that it has passed over,
and walks back to make it. This is the paper's short form, which has no learned reranker.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from vlnlib.datasets import Episode
from vlnlib.envs import State
from vlnlib.errors import VLNError
from vlnlib.extras.rivals.self_monitoring import Memory, build_self_monitoring, monitored_loss
from vlnlib.extras.rivals.speaker_follower import Route, walk_between
from vlnlib.models import Agent
from vlnlib.training import Navigator, Parts, check_numbers, decide, read, register_agent

EXPANSIONS = 40  # the most viewpoints at which one search looks around
AT_ONCE = 128
CHANGING = [name for name in Memory._fields if name not in ("words", "padding")]  # in a walk


class Move(NamedTuple):
    total: float  # the sum of the logits along its route, with its own
    route: Route  # from the start to where it leads
    stops: bool
    action: int
    row: int  # in the table of the states and memories from which moves are made


class Search:
    """The search of one episode, among routes of at most `longest` moves."""

    def __init__(self, start: int, longest: int) -> None:
        self.longest = longest
        self.taken = [Move(0.0, (start,), stops=False, action=0, row=0)]
        self.queue: list[Move] = []

    def expand(self, logits: Sequence[float], neighbours: Sequence[int], row: int) -> Move:
        """Queue the moves from where the agent stands, and take one. The last logit is STOP's."""
        total, route, *_ = self.taken[-1]
        moves = [
            Move(total + logits[k], (*route, node), False, k, row)
            for k, node in enumerate(neighbours)
        ]
        moves.append(Move(total + logits[-1], route, True, len(logits) - 1, row))
        visited = {move.route[-1] for move in self.taken}

        def is_open(move: Move) -> bool:
            within_limits = len(self.taken) < EXPANSIONS and len(move.route) - 1 <= self.longest
            return move.stops or (within_limits and move.route[-1] not in visited)

        self.queue = [move for move in self.queue + moves if is_open(move)]
        best = max(moves)
        self.taken.append(best if best in self.queue else max(self.queue))
        return self.taken[-1]

    def path(self) -> list[int]:
        """Every step that the agent has walked, backtracking included."""
        return walk_between([move.route for move in self.taken])


def search_all(agent: Agent, navigator: Navigator, episodes: Sequence[Episode]) -> list[Search]:
    """The searches take their steps in turn, so that the agent decides for all of them at once."""
    env = navigator.env
    searches = [Search(episode.route[0], env.max_steps) for episode in episodes]
    first = memory = read(agent, navigator.reader([e.instruction for e in episodes]))
    state, live = env.reset(episodes)[0], list(range(len(episodes)))
    table: list[Tensor] = []  # a row for each expansion: its state, and its memory but the words
    while True:
        decision, memory = decide(agent, env.observe(state), memory)
        check_numbers(decision.log_p, episodes, live)
        log_p = decision.log_p[:, 0]
        logits = log_p - log_p[:, :1] + memory.moves[:, :1]  # the softmax only shifted them
        offset = len(table[0]) if table else 0
        new = [*state, *(getattr(memory, name) for name in CHANGING)]
        table = [torch.cat(pair) for pair in zip(table, new, strict=True)] if table else new

        going = {}
        for k, (i, own) in enumerate(zip(live, logits.tolist(), strict=True)):
            here = searches[i].taken[-1].route[-1]
            neighbours = env.graph.neighbours[here, : env.graph.degree[here]].tolist()
            move = searches[i].expand(own, neighbours, offset + k)
            if not move.stops:
                going[i] = move
        if not going:
            return searches

        live = list(going)
        rows = [column[[move.row for move in going.values()]] for column in table]
        actions = torch.tensor([move.action for move in going.values()])
        state = env.step(State(*rows[: len(state)]), actions)
        memory = Memory(first.words[live], first.padding[live], *rows[len(state) :])


@torch.no_grad()
def fast_paths(navigator: Navigator, episodes: Sequence[Episode]) -> list[list[int]]:
    agent = navigator.agent.copy_for_testing()
    batches = (episodes[first : first + AT_ONCE] for first in range(0, len(episodes), AT_ONCE))
    return [x.path() for batch in batches for x in search_all(agent, navigator, batch)]


def check_head(head: str) -> None:
    if head != "one-branch":
        raise VLNError(f"head = {head!r} is not possible: FAST adds up the logits of one softmax")


@register_agent(
    "fast", "rooms", version=1, loss=monitored_loss, search=fast_paths, check=check_head
)
def build_fast(parts: Parts, hidden: int, angle_repeats: int, dropout: float) -> Agent:
    return build_self_monitoring(parts, hidden, angle_repeats, dropout)
