import math
from random import Random

import numpy as np
import pytest
import torch

from benchmarks.simulators import RoomSimulator, World
from tests.helpers import graph_of
from vlnlib.datasets import Episode
from vlnlib.envs import RoomEnv
from vlnlib.errors import VLNError
from vlnlib.extras.rivals.seq2seq import TurningRooms


def test_candidates_views_and_arrival_heading_by_hand():
    east, north = 2 * math.sin(math.radians(100)), 2 * math.cos(math.radians(100))
    graph = graph_of([(0, 0, 0), (east, north, 2), (0, 3, 0)], [(0, 1), (0, 2)])
    env = RoomEnv(graph, torch.zeros(3, 36, 1), levels=3)
    state, _ = env.reset([Episode("e", "e", "", (0, 1), 40)])  # which rounds to 30°
    seen = env.observe(state)
    assert seen.candidate_view.tolist() == [[2 * 12 + 3, 12]]  # upper ring at 90°; level at 0°
    psi, phi = math.radians(70), math.radians(45)
    assert seen.candidate_angles[0, 0].tolist() == pytest.approx(
        [math.sin(psi), math.cos(psi), math.sin(phi), math.cos(phi)], abs=1e-6
    )
    assert seen.view_angles[0, 1].tolist() == pytest.approx([0, 1, -0.5, 0.75**0.5], abs=1e-6)
    pose = env.step(state, torch.tensor([0])).pose
    assert (env.node[pose].item(), env.heading[pose].item()) == (1, 90)


def test_random_walks_match_the_plain_simulator(houses):
    views, random = torch.randn(len(houses.graph), 8, 3), Random(0)
    episodes, env, world = (
        houses.episodes("val_unseen")[::3],
        RoomEnv(houses.graph, views),
        World(houses, views.numpy()),
    )
    (state, routes), walkers = env.reset(episodes), [RoomSimulator(world, e) for e in episodes]
    for _ in range(6):
        seen = env.observe(state)
        for b, walker in enumerate(walkers):
            panorama, candidates = walker.observe()
            ahead = torch.cat([seen.views[b, seen.candidate_view[b]], seen.candidate_angles[b]], 1)
            np.testing.assert_allclose(ahead[seen.is_candidate[b]], candidates, atol=1e-5)
            np.testing.assert_allclose(
                torch.cat([seen.views[b], seen.view_angles[b]], 1), panorama, atol=1e-5
            )
        assert env.teacher(state, routes).tolist() == [
            w.teacher() % (env.stop + 1) for w in walkers
        ]
        actions = [random.randrange(len(world.exits[w.node])) for w in walkers]
        state = env.step(state, torch.tensor(actions))
        for walker, action in zip(walkers, actions, strict=True):
            walker.step(action)


@pytest.mark.parametrize(("kind", "legal"), [(RoomEnv, (0, 2)), (TurningRooms, (0, 1, 2, 3))])
def test_only_a_viewpoints_own_moves_and_stop_are_taken(kind, legal):
    """The second agent stands at the end of a corridor, which has one exit."""
    env = kind(graph_of([(0, 0), (4, 0), (8, 0)], [(0, 1), (1, 2)]))
    state, _ = env.reset([Episode("e", "e", "", (start,), 0) for start in (1, 2)])
    for action in range(-2, 6):
        if action in legal:
            assert env.step(state, torch.tensor([1, action])).action[1] == action
        else:
            with pytest.raises(VLNError, match=f"no action {action} at n2"):
                env.step(state, torch.tensor([1, action]))
