import re
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from tests.helpers import graph_of
from vlnlib.datasets import Dataset, Episode, load_dataset, with_mirror_image
from vlnlib.datasets.types import Place
from vlnlib.extras.templates.district import with_district
from vlnlib.extras.templates.district_speaker import DistrictSpeaker
from vlnlib.extras.templates.speaker import Speaker
from vlnlib.extras.templates.survey import Survey, training_nodes


@pytest.fixture
def larger(town):
    trained, unseen = town.episodes("train")[0].route[0], np.argmax(town.graph.position[:, 0])
    places = [
        Place(name, "cafe", town.graph.position[[node], :2])
        for name, node in (("Zorba", trained), ("Quill", unseen))
    ]
    return with_district(replace(town, places=places.copy), 0)


def test_a_turn_whose_first_edge_points_ahead_is_still_a_turn():
    """A street runs east through nodes 0 to 8. One to the north leaves node 4 at a slant."""
    points = [(10 * k, 0) for k in range(9)] + [(45, 3), (45, 13), (45, 23)]
    graph = graph_of(points, [*pairwise(range(9)), *pairwise([4, 9, 10, 11])])
    routes = [0, 1, 2, 3, 4, 9], list(range(9)), [11, 10, 9, 4, 3]
    train = [Episode("e", "e", "", tuple(route), 90) for route in routes]
    survey = Survey(Dataset("t", "streets", graph, {"train": train.copy}))
    found = [survey.crossings(route)[0] for route in routes]
    assert [crossing.turn for crossing in found] == ["left", "", "right"]
    assert [crossing.ways for crossing in found] == [{"left", ""}] * 2 + [{"left", "right"}]


@pytest.mark.real_data
def test_the_survey_finds_the_turns_that_people_tell_of():
    """People have other ways to say it too. By single links, only 59% would agree."""
    streets = load_dataset("map2seq-small")
    survey, said = Survey(streets), r"(?:turn|make a|take a|go|hang a) (left|right)"
    agree = [
        re.findall(said, episode.instruction.lower())
        == [crossing.turn for crossing in survey.crossings(list(episode.route)) if crossing.turn]
        for episode in streets.episodes("train")
    ]
    assert np.mean(agree) > 0.8


def test_a_speaker_repeats_no_held_out_route(town):
    made = Speaker(town, 0).episodes(20)
    tested = replace(town, splits={**town.splits, "test": made.copy})
    assert not {e.route for e in made} & {e.route for e in Speaker(tested, 0).episodes(20)}


def test_nor_does_it_repeat_the_mirror_image_of_one(town):
    def on_the_real_map(episodes):
        return {tuple(node % len(town.graph) for node in e.route) for e in episodes}

    made = Speaker(with_mirror_image(town), 0).episodes(20)
    images = [e for e in made if e.route[0] >= len(town.graph)]
    held_out = [replace(made[0], route=route) for route in on_the_real_map(images)]
    tested = with_mirror_image(replace(town, splits={**town.splits, "test": held_out.copy}))
    assert images and not on_the_real_map(images) & on_the_real_map(Speaker(tested, 0).episodes(20))


def test_the_district_is_apart_untidy_and_borrows_only_training_places(town, larger):
    count, graph = len(town.graph), larger.graph
    assert graph.ids[:count] == town.graph.ids and larger.episodes("test") == town.episodes("test")
    assert graph.edges[:count, count:].nnz == 0
    assert graph.position[count:, 1].min() > graph.position[:count, 1].max() + 100
    assert set(graph.degree[count:]) == {2, 3, 4}  # T-junctions, and no dead end
    assert {place.name for place in larger.places()[2:]} == {"Zorba", ""}
    assert np.array_equal(with_district(town, 0).graph.position, graph.position)
    assert len(with_district(town, 1).graph) != len(graph)


def test_the_speaker_says_every_turn_and_enters_no_unseen_street(town, larger):
    speaker = DistrictSpeaker(larger, 0)
    speaker.lengths = [20]
    made = speaker.episodes(200)
    there = [episode for episode in made if episode.route[0] >= len(town.graph)]
    assert len(there) == 120 and len({episode.id for episode in made}) == 200
    xy, known = larger.graph.position[:, :2], set(training_nodes(town))
    for episode in set(made) - set(there):  # the town is an exact grid
        assert known.issuperset(episode.route)
        steps = np.diff(xy[list(episode.route)], axis=0)
        bends = [a[0] * b[1] - a[1] * b[0] for a, b in pairwise(steps)]
        at_junction = larger.graph.degree[list(episode.route[1:-1])] > 2
        turns = ["left" if x > 0 else "right" for x in np.array(bends)[at_junction] if x]
        said = r"(?:turn|(?:make|take) a|take the \w+) (left|right)"
        assert re.findall(said, episode.instruction) == turns
