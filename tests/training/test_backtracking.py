"""The two rivals that go back after a mistake."""

from itertools import pairwise

import pytest
import torch

from tests.training.test_training import trained
from vlnlib.envs.baselines import visited
from vlnlib.extras.rivals import fast
from vlnlib.extras.rivals.regretful import markers_of
from vlnlib.training import decide, read
from vlnlib.training.rollout import greedy

CORRIDOR = {0: [1, 2], 1: [3, 0], 2: [0, 4], 3: [1], 4: [2]}  # 3 — 1 — 0 — 2 — 4


def searched(logits, longest=8):
    """The path of a search from node 0. Each node has logits for its exits, and then for STOP."""
    search = fast.Search(0, longest)
    while not search.taken[-1].stops:
        here = search.taken[-1].route[-1]
        search.expand(logits[here], CORRIDOR[here], 0)
    return search.path()


def test_fast_follows_its_best_move_even_if_an_earlier_one_has_a_higher_sum():
    assert searched({0: [2, 1.9, 0], 1: [-5, -7, -6], 3: [-1, 0]}) == [0, 1, 3]


def test_fast_walks_back_to_the_best_move_that_it_passed_over():
    """At 3 it would turn round. The sums are then 1.5 for node 2, and 0, 1 and 1 for the stops."""
    logits = {0: [2, 1.5, 0], 1: [1, 0, -1], 3: [0, -2], 2: [0, 1, 0], 4: [0, 1]}
    assert searched(logits) == [0, 1, 3, 1, 0, 2, 4]
    assert searched(logits | {1: [1, 0, 0.5]}) == [0, 1, 3, 1]  # stopping at 1 now sums to 2.5


def test_fast_keeps_to_the_step_limit_and_to_its_expansions(monkeypatch):
    assert searched({0: [2, 1, 0], 1: [1, 0, -3], 2: [0, 1, 0]}, longest=1) == [0, 1, 0, 2]
    monkeypatch.setattr(fast, "EXPANSIONS", 2)
    assert searched({0: [2, 1, 0], 1: [1, 0, -3]}) == [0, 1, 0]


def test_fast_departs_from_the_greedy_walk_only_where_that_returns(houses):
    navigator, episodes = trained("fast", 30, updates=30).navigator, houses.episodes("val_unseen")
    greedy_paths = visited(navigator.env, navigator.walk(episodes, greedy(navigator.agent))[0])
    paths = navigator.paths(episodes)
    assert paths[:8] == [navigator.paths([episode])[0] for episode in episodes[:8]]
    assert sum(len(set(path)) < len(path) for path in greedy_paths) > 5
    for path, plain in zip(paths, greedy_paths, strict=True):
        new = next((k for k, node in enumerate(plain) if node in plain[:k]), len(plain))
        assert path[:new] == plain[:new]
        assert all(houses.graph.edges[a, b] for a, b in pairwise(path))


def test_fast_sums_the_raw_logits(houses):
    navigator, episode = trained("fast", 0, updates=1).navigator, houses.episodes("train")[0]
    agent, env, logits = navigator.agent.copy_for_testing(), navigator.env, []
    with agent.head.register_forward_pre_hook(
        lambda head, given: logits.append(torch.cat([given[1], head.stop(given[0])], -1)[0])
    ):
        memory = read(agent, navigator.reader([episode.instruction]))
        decide(agent, env.observe(env.reset([episode])[0]), memory)
    (search,) = fast.search_all(agent, navigator, [episode])
    assert search.taken[1].total == pytest.approx(logits[0].max().item(), abs=1e-5)


def test_a_candidates_marker_is_the_latest_one_left_there():
    trail, markers = torch.tensor([[5, 7, 5, -1]]), torch.tensor([[0.25, 0.5, 0.75, 0.0]])
    assert markers_of(torch.tensor([[7, 9, 5]]), trail, markers).tolist() == [[0.5, 1.0, 0.25]]


def test_regretful_steps_back_and_then_tries_another_way(houses):
    def goes(name, pattern):
        """How often an agent that never stops goes so many hops to and fro from a fork."""
        navigator = trained(name, 0, updates=1).navigator
        torch.nn.init.constant_(navigator.agent.head.stop.bias, -50)
        paths = navigator.paths(houses.episodes("val_unseen"))
        windows = (path[k : k + pattern + 1] for path in paths for k in range(len(path) - pattern))
        return sum(len(set(x)) == 2 and houses.graph.degree[x[0]] > 1 for x in windows)

    assert goes("self-monitoring", 3) > 0
    assert goes("regretful", 2) > 0 and goes("regretful", 3) == 0
