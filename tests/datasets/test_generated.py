from dataclasses import replace

import numpy as np
import pytest
import torch

from vlnlib.datasets.houses import make_houses
from vlnlib.datasets.mirror import swap_sides, with_mirror_image
from vlnlib.datasets.town import make_town
from vlnlib.envs import RoomEnv, StreetEnv
from vlnlib.envs.baselines import demonstrate, random_paths, teacher_exceptions
from vlnlib.envs.street_views import PanoramaViews
from vlnlib.errors import VLNError
from vlnlib.metrics import score


def nodes(dataset, split):
    return {node for episode in dataset.episodes(split) for node in episode.route}


@pytest.mark.parametrize(("name", "make"), [("town", make_town), ("houses", make_houses)])
def test_a_world_follows_from_its_seed(request, name, make):
    world = request.getfixturevalue(name)
    again = make(0)
    assert again.episodes("train") == world.episodes("train") != make(1).episodes("train")
    assert np.array_equal(again.panoramas, world.panoramas)


def test_unseen_splits_share_no_node_with_training(town, houses):
    assert not nodes(town, "train") & (nodes(town, "dev") | nodes(town, "test"))
    assert not nodes(houses, "train") & nodes(houses, "val_unseen")
    assert nodes(houses, "train") & nodes(houses, "val_seen")


def test_no_training_route_is_held_out_too(town, houses):
    for world in (town, houses):
        assert not {e.route for e in world.episodes("train")} & {e.route for e in world.held_out()}


def test_no_landmark_stands_on_the_road(town):
    links = town.graph.position[np.transpose(town.graph.edges.nonzero()), :2]  # [links, 2, 2]
    low, high = links.min((0, 1)), links.max((0, 1))  # the town's edges
    for place in town.places():
        point = place.outline[0]
        nearest = point.clip(links.min(1), links.max(1))  # they run north or east
        in_a_corner = (np.minimum(abs(point - low), abs(point - high)) < 5).all()
        assert np.linalg.norm(nearest - point, axis=1).min() > (4.2 if in_a_corner else 5.9)


def test_the_teacher_replays_every_route_and_random_fails(town, houses):
    for world, metric in ((town, "TC"), (houses, "SR")):
        episodes = [e for split in world.splits for e in world.episodes(split)]
        env = StreetEnv(world.graph, episodes) if world is town else RoomEnv(world.graph)
        assert teacher_exceptions(env, episodes) == {}
        assert score(world, episodes, random_paths(env, episodes))[metric].mean() < 15


def test_a_town_instruction_names_a_landmark_beside_its_goal(town):
    for episode in town.episodes("dev"):
        goal = town.graph.position[episode.route[-1], :2]
        (place,) = (p for p in town.places() if np.linalg.norm(p.outline[0] - goal) < 6.01)
        assert f"the {place.name}" in episode.instruction.split(",")[-1]


def test_the_mirror_image_swaps_turns_words_and_pictures(town):
    assert (
        swap_sides("Left, then 2 rights by Wright's leftover")
        == "right, then 2 lefts by Wright's leftover"
    )

    def no_u_turn(episode):  # the teacher makes those to the left in both worlds
        at_a_t = 3 in town.graph.degree[list(episode.route)]
        return not at_a_t and not episode.instruction.startswith(("Face", "Turn around"))

    both = with_mirror_image(town)
    episodes = both.episodes("train")
    env = StreetEnv(both.graph, episodes, lambda env: PanoramaViews(both, env))
    pairs = [
        (a, b)
        for a, b in zip(episodes[:99], episodes[len(episodes) // 2 :], strict=False)
        if no_u_turn(a)
    ]
    (walk, actions), (image, swapped) = (
        demonstrate(env, side) for side in zip(*pairs, strict=True)
    )
    assert (actions == 1).any()
    assert torch.equal(swapped, torch.where((actions == 1) | (actions == 2), 3 - actions, actions))
    assert torch.equal(env.observe(walk).view.flip(-1), env.observe(image).view)


def test_instructions_in_another_language_are_not_mirrored_with_their_sides_unchanged(town):
    german = [replace(e, instruction="Links, dann rechts.") for e in town.episodes("dev")]
    with pytest.raises(VLNError, match="set mirror to false"):
        with_mirror_image(replace(town, splits={"train": german.copy}))
