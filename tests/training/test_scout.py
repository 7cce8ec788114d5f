import math
import re
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np
import pytest
import torch

from tests.helpers import CPU, graph_of, tiny
from tests.training.test_training import trained, with_gradients
from vlnlib.datasets import Dataset, Episode, load_dataset
from vlnlib.datasets.mirror import with_mirror_image
from vlnlib.datasets.types import Place
from vlnlib.datasets.words import word_key
from vlnlib.envs import StreetEnv
from vlnlib.envs.baselines import demonstrate
from vlnlib.envs.streets import FORWARD, STOP, no_views
from vlnlib.errors import VLNError
from vlnlib.extras.scout.features import advance, exit_angles, match, start_trail
from vlnlib.extras.scout.senses import ScoutStreets, with_traffic
from vlnlib.extras.scout.traffic import drive
from vlnlib.extras.templates.speaker import Speaker
from vlnlib.extras.templates.touchdown_speaker import TouchdownSpeaker
from vlnlib.study import get_runs, load_navigator, plan
from vlnlib.training.loop import Trainer
from vlnlib.training.rollout import sampling_loss, select

# A street runs east through nodes 0 to 10. From node 5 another runs north, through 11 to 15.
STREETS = graph_of(
    [(10 * k, 0) for k in range(11)] + [(50, 10 * k) for k in range(1, 6)],
    [*pairwise(range(11)), *pairwise([5, *range(11, 16)])],
)
LEFT_TURN = Episode("e", "e", "", (1, 2, 3, 4, 5, 11, 12, 13), 90)


def world(*places):
    train = [LEFT_TURN, Episode("f", "f", "", (13, 14, 15), 0)]
    return Dataset("t", "streets", STREETS, {"train": train.copy}, lambda: list(places))


def test_what_scout_sees_on_streets_by_hand():
    env = ScoutStreets(world(Place("Zorba's", "other", np.array([[40.0, -9]]))), [LEFT_TURN], None)
    seen = env.observe(demonstrate(env, [LEFT_TURN])[0])  # it turns at node 5 in step 4
    found = match(torch.tensor([[word_key("zorba"), word_key("bank")]]), seen.keys, seen.where)[0]
    assert found[3, 0].argmax() == 7 and found[3, 0, :5].sum() == 0  # beside, on the right
    assert found[:, 1].sum() == 0
    angles, _ = exit_angles(seen.bearings, seen.key_point, torch.tensor([math.nan]))
    degrees = angles[0].rad2deg().round() % 360
    assert degrees[4:7, 0].tolist() == [0, 270, 0] and degrees[4].tolist() == [0, 270, 180]


def test_a_start_that_faces_no_exit_takes_the_bearing_of_the_nearest_one():
    starts = [Episode("e", "e", "", (3,), heading) for heading in (90, 20)]
    env = ScoutStreets(world(Place("Zorba", "other", np.array([[40.0, -9]]))), starts, None)
    seen = env.observe(env.reset(starts)[0])
    assert seen.bearings[0, 0] == seen.bearings[1, 0]


def test_a_name_is_out_of_sight_beyond_forty_metres():
    env = ScoutStreets(world(Place("Zorba", "other", np.array([[55.0, 0]]))), [LEFT_TURN], None)
    keys = env.observe(demonstrate(env, [LEFT_TURN])[0]).keys[0]
    assert (keys == word_key("zorba")).any(1)[:2].tolist() == [False, True]


def test_a_junction_off_its_middle_does_not_bend_the_streets():
    """The street north leaves node 5 with a link that points nearly east."""
    position = STREETS.position.copy()
    position[11:, 0] += 9
    position[11, 1] = 2
    slanted = graph_of(position, [*pairwise(range(11)), *pairwise([5, *range(11, 16)])])
    env = ScoutStreets(replace(world(), graph=slanted), [LEFT_TURN], None, whole_streets=True)
    bearings = env.observe(demonstrate(env, [LEFT_TURN])[0]).bearings[0, :, 0]
    assert (bearings.rad2deg().round() % 360)[[3, 4, 5]].tolist() == [90, 90, 0]


def test_leaving_out_an_idea_that_only_study_has_shows_in_the_runs_name():
    (job,) = plan(["scout-streets"], "study", [0], whole_streets=False)
    assert job.experiment == "scout-streets[whole_streets=False]"


def test_odometry_by_hand():
    first = torch.tensor([[[3.0, 0, 0], [3, 4, 0]]])
    _, _, trail = advance(start_trail(first), torch.tensor([0]), first)
    second = torch.tensor([[[-3.0, 0, 0], [0, 4, 0], [2, 0, 0]]])
    facts, _, _ = advance(trail, torch.tensor([0]), second)
    assert facts[0, :, :3].tolist() == [[3, 0, -3], [0, 3, 2], [0, 0, 2]]  # back, detour, onward


@pytest.mark.parametrize("experiment", ["scout-streets", "scout-rooms", "arc-informed"])
def test_a_whole_walk_gives_the_loss_of_its_steps(experiment):
    trainer, batch = trained(experiment, epsilon=1.0), torch.arange(0, 60, 5)
    agent, start, routes = trainer.agent.eval(), select(trainer.start, batch), trainer.routes[batch]
    stepwise = sampling_loss(agent, trainer.env, trainer.tokens[:60:5], start, routes, 1.0)
    torch.testing.assert_close(
        *(with_gradients(agent, x) for x in (trainer.loss(batch), stepwise)), atol=1e-5, rtol=1e-3
    )


@pytest.mark.parametrize(
    "experiment", ["scout-streets", "scout-rooms", "arc-informed", "l2stop-pretrained"]
)
def test_saved_weights_walk_the_recorded_paths(experiment):
    (run,) = get_runs(tiny(experiment, updates=20))
    split = run.config.splits[1]
    episodes = load_dataset(run.config.dataset).episodes(split)
    assert load_navigator(run).paths(episodes) == run.episodes(split).path.tolist()


def test_a_pretrained_street_agent_reads_past_eighty_tokens():
    reader = Trainer(tiny("l2stop-pretrained")[0].config, CPU).navigator.reader
    assert len(reader(["go on " * 100])[0]) == 202


def test_the_speaker_says_the_turn_and_keeps_to_the_training_streets(town):
    text = Speaker(world(), 0).describe(list(LEFT_TURN.route))
    assert "left" in text and "right" not in text.partition("stop")[0]
    known = {node for episode in town.episodes("train") for node in episode.route}
    made = Speaker(town, 0).episodes(50)
    assert len(made) == 50 and made == Speaker(town, 0).episodes(50)
    assert {node for episode in made for node in episode.route} <= known
    assert known.isdisjoint(episode.route[-1] for episode in town.episodes("test"))


def one_way(*train):
    """The same streets, on which the cars drive west, and north on the side street."""
    graph = replace(STREETS, yaw=np.array([270.0] * 11 + [0.0] * 5))
    return Dataset("t", "streets", graph, {"train": lambda: list(train)})


def test_scout_sees_the_traffic_by_hand_and_its_mirror_image():
    north = replace(LEFT_TURN, heading=0)
    both = with_mirror_image(one_way(north))
    episodes = both.episodes("train")
    env = StreetEnv(both.graph, episodes, partial(with_traffic, no_views))
    flow = env.observe(demonstrate(env, episodes)[0]).view[..., 1:].round()
    assert flow[:, 0].tolist() == [[0, -2], [0, 2]]  # it flows to the left, and to the right
    assert flow[:, 1].tolist() == [[-2, 0]] * 2  # the agent has turned to walk against it
    assert flow[:, 7].tolist() == [[2, 0]] * 2  # and goes with it in the side street
    with pytest.raises(VLNError, match="no yaw"):
        StreetEnv(STREETS, [north], partial(with_traffic, no_views))


def test_the_null_agent_follows_the_traffic_by_hand():
    graph = one_way().graph
    assert drive(graph, 8, 5) == [8, 7, 6, 5, 4, 3] and drive(graph, 13, 5) == [13, 14, 15]


def test_the_touchdown_speaker_tells_the_traffic_and_borrows_only_scenery():
    text = "Turn left by the mural. A red awning is here. Stop by the green door."
    whole = (*range(6), *range(11, 16))
    mapped = Episode("f", "f", "A bank is here.", whole, 90)  # it starts as map2seq's do
    speaker = TouchdownSpeaker(one_way(replace(LEFT_TURN, instruction=text, heading=0), mapped), 0)
    assert speaker.asides == ["a red awning is here."]
    assert speaker.endings == ["stop by the green door."]
    for route, turn in ((LEFT_TURN.route, "left"), (LEFT_TURN.route[::-1], "right")):
        first, _, rest = speaker.describe(list(route)).partition(".")
        assert re.search("against|opposite", first) and turn in rest
    assert not re.search("against|opposite", speaker.describe([5, 4, 3, 2]))
    with pytest.raises(VLNError, match="no instructions like Touchdown's"):
        TouchdownSpeaker(one_way(LEFT_TURN), 0)


def test_generated_batches_give_way_to_real_ones():
    trainer, generated = Trainer(tiny("arc", updates=400, generated=20)[0].config, CPU), []
    for trainer.done in range(400):
        generated.append(trainer.episodes[trainer.batch()[0]].id.startswith("generated"))
    assert np.reshape(generated, (2, -1)).mean(1) == pytest.approx([0.75, 0.25], abs=0.1)


def test_the_guide_is_the_teacher_on_the_route_and_leads_back_from_off_it(town):
    episodes = town.episodes("dev")[:100]
    env = StreetEnv(town.graph, episodes)
    (state, routes), random = env.reset(episodes), torch.Generator().manual_seed(0)
    for _ in range(20):
        advice = env.teacher(state, routes)
        assert torch.equal(env.guide(state, routes), advice)
        state = env.step(state, advice)

    state = env.reset(episodes)[0]
    for _ in range(8):
        turn = torch.randint(3, (100,), generator=random)
        state = env.step(state, turn * env.observe(state).key_point)
    assert (env.teacher(state, routes) < 0).sum() > 20
    for _ in range(env.max_steps):
        advice = env.guide(state, routes)
        assert set(advice[~env.observe(state).key_point].tolist()) <= {FORWARD, STOP}
        state = env.step(state, advice)
    ends, goals = np.array(env.node[state.pose].tolist()), np.array(routes[:, -1].tolist())
    assert (advice == STOP).all() and ((ends == goals) | (town.graph.edges[ends, goals] > 0)).all()
