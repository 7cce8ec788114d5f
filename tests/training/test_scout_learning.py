import math
from dataclasses import replace

import numpy as np
import pytest
import torch

from tests.helpers import CPU, graph_of, tiny
from tests.training.test_training import trained
from vlnlib.datasets import Dataset, Episode, load_dataset
from vlnlib.envs import RoomEnv
from vlnlib.errors import VLNError
from vlnlib.extras.scout import ROOM_IDEAS, STREET_IDEAS
from vlnlib.extras.scout.ensemble import split_among_members
from vlnlib.extras.scout.features import around_me, beside, rivals
from vlnlib.extras.scout.losses import disguised, forgiving_loss, in_a_mirror, log_credit
from vlnlib.extras.scout.senses import ScoutRooms
from vlnlib.study import get_runs, load_navigator, plan
from vlnlib.training.batches import Batch
from vlnlib.training.loop import Trainer

SCOUTS = ["scout-streets", "scout-rooms"]


def first_lesson(t, count):
    everything = t.episodes, t.heard, t.start, t.routes, t.walks, t.actions
    return Batch(t.agent, t.env, t.navigator.reader, False, *everything).part(torch.arange(count))


@pytest.mark.parametrize("experiment", SCOUTS)
def test_a_committee_takes_the_mean_of_its_members_probabilities(experiment):
    trainer = trained(experiment, members=2)
    navigator, episode = trainer.navigator, trainer.episodes[0]
    one, other = (
        replace(navigator, agent=member).trace(episode).probabilities[0]
        for member in trainer.agent.members
    )
    assert not torch.allclose(one, other)
    torch.testing.assert_close(navigator.trace(episode).probabilities[0], (one + other) / 2)


def test_each_episode_of_a_batch_goes_to_one_member():
    trainer = Trainer(tiny("scout-rooms", members=3, batch_size=12)[0].config, CPU)
    batch = first_lesson(trainer, 9)
    hands = split_among_members(batch)
    assert [hand.agent for hand in hands] == list(trainer.agent.members)
    assert [len(hand.episodes) for hand in hands] == [3, 3, 3]
    assert {e for hand in hands for e in hand.episodes} == set(batch.episodes)
    assert trainer.loss(torch.arange(2)).isfinite()  # fewer episodes than members


@pytest.mark.parametrize("experiment", SCOUTS)
def test_a_saved_committee_walks_the_recorded_paths(experiment):
    (run,) = get_runs(tiny(experiment, updates=3, members=2, batch_size=16))
    split = run.config.splits[1]
    episodes = load_dataset(run.config.dataset).episodes(split)
    assert load_navigator(run).paths(episodes) == run.episodes(split).path.tolist()


@pytest.mark.parametrize(
    ("experiment", "changes", "message"),
    [
        ("scout-rooms", dict(members=0), "members = 0"),
        ("scout-streets", dict(members=1000, batch_size=2000), "from 1 to 32"),
        ("scout-streets", dict(members=5, batch_size=4), "batch_size of 4"),
        ("scout-streets", dict(members=9, batch_size=32), "share equally"),  # or one never learns
        ("scout-rooms", dict(disguise=1.0), "disguise = 1.0"),
        ("scout-rooms", dict(forgiving=-0.1), "forgiving = -0.1"),
        ("scout-rooms", dict(forgiving=0.5, teacher="route"), "needs forgiving = 0"),
        ("scout-rooms", dict(match_words=False, surroundings=True), "need match_words"),
        ("scout-rooms", dict(match_words=False, disguise=0.3, encoder="bert"), "disguise needs"),
        ("scout-streets", dict(generated_style="district"), "needs observations = 'places'"),
    ],
)
def test_impossible_settings_are_refused_before_training(experiment, changes, message):
    with pytest.raises(VLNError, match=message):
        tiny(experiment, **changes)


def seen_in_a_room(east):
    """With `east` = -1, the room is built the other way round."""
    graph = graph_of([(0, 0), (3 * east, 1), (-2 * east, 2)], [(0, 1), (0, 2)])
    sectors = [["a sofa" if k == 3 * east % 8 else "a wall"] for k in range(8)]
    room = Dataset("t", "rooms", graph, {}, captions=lambda: [sectors] * 3)
    env = ScoutRooms(room, torch.zeros(3, 8, 1), 1)
    return env.observe(env.reset([Episode("e", "e", "", (0, 1), 60 * east % 360)])[0])


def test_a_mirror_shows_what_a_room_built_the_other_way_round_would():
    image, real = in_a_mirror(seen_in_a_room(1)), seen_in_a_room(-1)
    for field in ("candidate_angles", "offsets", "sector", "keys", "where"):
        torch.testing.assert_close(getattr(image, field), getattr(real, field))
    torch.testing.assert_close(image.view_angles[:, 0], real.view_angles[:, 0])  # north


def test_a_disguise_swaps_the_words_together_with_the_sides():
    trainer = Trainer(tiny("scout-rooms")[0].config, CPU)
    said = [replace(trainer.episodes[0], instruction="turn left")]
    batch = first_lesson(trainer, 1)
    batch = batch._replace(episodes=said, tokens=batch.reader(["turn left"]))
    usual, outcomes = batch.env.observe(batch.start), set()
    torch.manual_seed(0)
    for _ in range(12):
        new = disguised(batch, 0.5)
        seen = new.env.observe(new.start)
        swapped = torch.equal(new.tokens[0], batch.reader(["turn right"])[0])
        outcomes.add((swapped, not torch.equal(seen.candidate_angles, usual.candidate_angles)))
        hidden = (seen.views == 0).all(1)  # the same features in all views
        torch.testing.assert_close(seen.views, 2 * usual.views * ~hidden[:, None])
    assert outcomes == {(True, True), (False, False)}


def test_credit_by_hand():
    """From node 0 the goal is 8 m east. A way by node 2 takes 10 m, and node 3 is 1 m west."""
    links = [(0, 1), (0, 2), (2, 1), (0, 3), (1, 4)]
    graph = graph_of([(0, 0), (8, 0), (4, 3), (-1, 0), (9.5, 0)], links)
    here = torch.tensor([0, 4, 1])
    credit = log_credit(RoomEnv(graph), here, torch.ones_like(here)).exp()
    from_start = dict(zip(graph.neighbours[0].tolist(), credit[0, :-1].tolist(), strict=True))
    assert from_start == pytest.approx({1: 1, 2: math.exp(-2 / 0.7), 3: math.exp(-2 / 0.7)})
    assert credit[1, :-1].tolist() == [1, 0, 0]  # node 4 has only one exit
    assert credit[:, -1].tolist() == pytest.approx([0, math.exp(-1.5 / 3), 1])


def test_forgiving_lowers_the_loss_in_proportion_to_its_share():
    trainer = Trainer(tiny("scout-rooms")[0].config, CPU)
    batch = first_lesson(trainer, 20)
    trainer.agent.eval()
    none, half, whole = (forgiving_loss(batch, 1.0, share) for share in (0, 0.5, 1))
    torch.testing.assert_close(none, batch.imitation_loss(1.0))
    torch.testing.assert_close(half, (none + whole) / 2)
    half.backward()
    assert 0 < whole < none and all(p.grad.isfinite().all() for p in trainer.agent.parameters())


@pytest.mark.parametrize("ideas", [STREET_IDEAS, ROOM_IDEAS], ids=["streets", "rooms"])
def test_ideas_are_left_out_one_at_a_time(ideas):
    for idea, pair in ideas.items():
        jobs = plan(pair, "study", [0])
        whole, lacking = (job.config for job in jobs)
        differ = {name for name, value in whole if getattr(lacking, name) != value}
        assert len(differ) == 1 or differ == {"match_words", "surroundings"}, idea
        assert tuple(job.experiment for job in jobs) == pair


def test_surroundings_by_hand():
    sofa = torch.eye(8)[2].view(1, 8, 1)  # it is to the east
    assert beside(sofa)[0, 3].tolist() == [1, 0, 0]  # on the left of a way to the south-east
    assert beside(sofa)[0, 0].tolist() == [0, 0.5, 0] and beside(sofa)[0, 6].tolist() == [0, 0, 1]
    facing_north, facing_east = torch.tensor([[0.0, 1]]), torch.tensor([[-1.0, 0]])
    assert (3 * around_me(sofa, facing_north)).round().tolist() == [[1, 0]]
    assert (3 * around_me(sofa, facing_east)).round().tolist() == [[0, 1]]

    # Two candidates lie ahead, at 1 m and 3 m, and one behind. The fourth is padding.
    offsets = torch.tensor([[[0.0, 1, 0], [0, 3, 0], [0, -2, 0], [0, 0, 0]]])
    angles = torch.tensor([[[0.0, 1, 0, 1], [0, 1, 0, 1], [0, -1, 0, 1], [0, 1, 0, 1]]])
    facts = rivals(angles, offsets, torch.tensor([[True, True, True, False]]))[0, :3, :2]
    further = 2 * math.tanh(2)
    np.testing.assert_allclose(facts, [[1, further], [1, -further], [0, 0]], atol=2e-3)
