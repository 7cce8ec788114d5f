from dataclasses import replace

import numpy as np
import pytest
import torch

from benchmarks.simulators import StreetSimulator, World
from tests.helpers import graph_of
from vlnlib.datasets import Dataset, Episode, Graph, load_dataset
from vlnlib.datasets.mirror import with_mirror_image
from vlnlib.envs import IGNORE, StreetEnv
from vlnlib.envs.baselines import demonstrate, teacher_exceptions
from vlnlib.envs.street_views import PlaceViews
from vlnlib.envs.streets import FORWARD, LEFT, RIGHT, STOP
from vlnlib.errors import VLNError
from vlnlib.extras.scout.senses import ScoutStreets

#       4
#       |
# 0 --- 1
# |     |
# 3 --- 2
OPEN = graph_of(
    [(0, 0), (9, 0), (9, -9), (0, -9), (9, 9)], [(0, 1), (1, 2), (2, 3), (3, 0), (1, 4)]
)
BLOCK = replace(OPEN, bars_dead_ends=True)


def episode(route, heading):
    return Episode("e", "e", "", route, heading)


@pytest.mark.parametrize(
    ("start", "action", "end"),
    [
        ((0, 90), FORWARD, (1, 180)),  # north and south tie, and south is listed first
        ((0, 80), FORWARD, (0, 90)),  # facing no exit: only the heading snaps
        ((1, 180), FORWARD, (2, 270)),
        ((1, 180), LEFT, (1, 0)),
        ((1, 180), RIGHT, (1, 270)),
        ((0, 90), LEFT, (0, 180)),
        ((0, 0), LEFT, (0, 180)),
        ((0, 0), RIGHT, (0, 90)),
        ((1, 0), FORWARD, (1, 0)),  # a dead end can't be entered
        ((4, 90), RIGHT, (4, 90)),  # nor turned on
        ((4, 180), FORWARD, (1, 180)),  # but it can be left
        ((0, 80), STOP, (0, 80)),
    ],
)
def test_transitions_by_hand(start, action, end):
    episodes = [episode(start[:1], start[1])]
    env = StreetEnv(BLOCK, episodes)
    pose = env.step(env.reset(episodes)[0], torch.tensor([action])).pose
    assert (env.node[pose].item(), env.heading[pose].item()) == end


def test_the_start_is_a_key_point_until_the_agent_leaves_it():
    episodes = [episode((0, 3, 2, 1), 0)]
    env = StreetEnv(BLOCK, episodes)
    states, actions = demonstrate(env, episodes)
    assert actions.tolist() == [[LEFT, FORWARD, FORWARD, FORWARD, STOP]]
    assert env.observe(states).key_point[0, :5].tolist() == [True, True, False, False, True]


def test_the_teacher_has_no_advice_off_the_route_and_explains_a_dead_end():
    episodes = [episode((0, 1, 4), 90)]
    env = StreetEnv(BLOCK, episodes)
    assert env.teacher(env.reset(episodes)[0], torch.tensor([[2, 3]])).item() == IGNORE
    assert "dead end" in teacher_exceptions(env, episodes)["e"]
    assert demonstrate(env, episodes)[1].shape == (1, 55)


@pytest.mark.parametrize(
    "name", ["town", pytest.param("map2seq-small", marks=pytest.mark.real_data)]
)
def test_random_walks_match_the_plain_simulator(name):
    dataset, random = load_dataset(name), np.random.default_rng(0)
    episodes, world = dataset.episodes("dev")[:100], World(dataset)
    env = StreetEnv(dataset.graph, episodes, lambda env: PlaceViews(dataset, env))
    (state, routes), walkers = env.reset(episodes), [StreetSimulator(world, e) for e in episodes]
    for actions in random.choice(3, (40, len(episodes)), p=[0.8, 0.1, 0.1]):
        seen = env.observe(state)
        np.testing.assert_allclose(seen.view, [w.observe() for w in walkers], atol=1e-5)
        assert seen.key_point.tolist() == [w.is_key_point() for w in walkers]
        assert env.teacher(state, routes).tolist() == [
            w.teacher() if w.node in w.route else IGNORE for w in walkers
        ]
        state = env.step(state, torch.from_numpy(actions))
        for walker, action in zip(walkers, actions, strict=True):
            walker.step(action)
        assert env.node[state.pose].tolist() == [w.node for w in walkers]
        assert env.heading[state.pose].tolist() == [w.heading for w in walkers]


def test_on_other_maps_a_dead_end_is_entered_and_left():
    episodes = [episode((0, 1, 4), 90), episode((4, 1, 0), 0)]
    actions = demonstrate(StreetEnv(OPEN, episodes), episodes)[1]
    assert actions.tolist() == [
        [FORWARD, LEFT, FORWARD, STOP, IGNORE],
        [LEFT, FORWARD, RIGHT, FORWARD, STOP],
    ]
    one_way = Graph.from_links("ab", OPEN.position[:2], [(0, 1)])
    episodes = [episode((0, 1), 90)]
    assert demonstrate(StreetEnv(one_way, episodes), episodes)[1].tolist() == [[FORWARD, STOP]]


@pytest.mark.parametrize("graph", [OPEN, BLOCK])
def test_a_mirrored_map_keeps_its_rule(graph):
    world = with_mirror_image(Dataset("", "streets", graph, {"train": list}))
    assert world.graph.bars_dead_ends == graph.bars_dead_ends


def test_a_straight_street_keeps_its_bearing_up_to_its_dead_ends():
    line = graph_of([(9 * k, 0) for k in range(6)], [(k, k + 1) for k in range(5)])
    env = ScoutStreets(Dataset("", "streets", line, {}), [], None)
    assert (env.bearings[:, 0].rad2deg() % 360).tolist() == pytest.approx(env.heading.tolist())


@pytest.mark.parametrize("action", [-1, 4, IGNORE])
def test_there_are_only_four_actions(action):
    episodes = [episode((0, 1), 90)]
    env = StreetEnv(BLOCK, episodes)
    with pytest.raises(VLNError, match=f"no action {action} at n0: its moves are 0 to 2"):
        env.step(env.reset(episodes)[0], torch.tensor([action]))
