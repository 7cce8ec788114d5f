"""A person's walk on streets: the instructions can be obeyed, and each sentence is true."""

import re
from collections import Counter
from functools import cache

import numpy as np
import pytest

from tests.helpers import graph_of
from vlnlib import sight
from vlnlib.datasets import Episode, load_dataset, turn
from vlnlib.viz.widgets.person import Pedestrian


def take(person, at, *names):
    for name in names:
        at = next(move.to for move in person.moves(at) if move.name == name)
    return at


def test_a_person_who_obeys_the_towns_instructions_always_arrives(town):
    """They go by the words, by the number of streets, and by the list of what is in view."""
    person, had_to_turn = Pedestrian(town.graph), []

    def seen():
        return dict(sight.rows_in_view(town, at.node, at.heading, "panoramas", False, True))

    for episode in town.episodes("test"):
        at, text = person.start(episode), episode.instruction.lower()
        if re.match("turn around|face the other", text):
            at = take(person, at, "left")
        for way in re.findall("left|right|straight", text):
            while seen()["streets"].count(",") == 1:
                at = take(person, at, "forward")
            had_to_turn += [episode.id] * (at.facing is None)
            at = take(person, at, *[way] * (way != "straight"), "forward")
        kind = re.search("bank|park|cafe|church", text)[0]
        while not any(x == kind and re.search(", 6 m", far) for far, x in seen().items()):
            at = take(person, at, "forward")
        assert at.node == episode.route[-1], episode.id
    assert "test-10" in had_to_turn


def test_a_person_faces_along_the_street_where_links_are_mislabelled_or_have_no_length():
    """A real junction may share its spot with the node before it, and its links point anywhere."""
    points = [(-20, 0), (-10, 0), (0, 0), (0, 0), (10, 0), (20, 0), (0, 10), (0, 20)]
    graph = graph_of(points, [(0, 1), (1, 2), (2, 3), (3, 4), (4, 5), (3, 6), (6, 7)])
    graph.headings[3, :2] = 39, 125
    person = Pedestrian(graph)
    at = take(person, person.start(Episode("e", "e", "", (1,), 90)), "forward", "forward")
    assert (at.node, at.heading) == (3, 90)
    assert person.bearings(at).endswith("came from is behind. Other streets: ahead; to the left.")
    forward, left, right = person.moves(at)
    assert (forward.to.node, forward.said) == (4, "You walked on.")
    assert (left.said, right.said) == ("You turned 90° left.", "You turned round.")


def claimed(sentence):
    """The change of heading that a sentence tells of, to the right, and how exact it must be."""
    if found := re.search(r"(\d+)° (left|right)", sentence):
        return int(found[1]) * (1 if found[2] == "right" else -1), 0
    return (180, 10) if "round" in sentence else (0, 20)


@pytest.mark.real_data
def test_along_every_real_route_each_sentence_tells_the_true_change_of_heading():
    streets = load_dataset("map2seq-small")
    graph, person, faults = streets.graph, Pedestrian(streets.graph), Counter()
    spots = graph.position[:, 1] + 1j * graph.position[:, 0]  # its angle is a compass heading

    @cache
    def moves(at):
        found = {move.name: move for move in person.moves(at)}
        for name, move in found.items():
            change, within = claimed(move.said)
            assert abs(turn(move.to.heading - at.heading - change)) <= within, move
            assert {"left": "right", "right": "left"}.get(name, "?") not in move.said, move
        return found

    def bend(route, k):
        """By the positions alone: how the route turns between 15 m before a node and 15 m after."""
        ends = (spots[list(part)] - spots[route[k]] for part in (route[k::-1], route[k:]))
        before, after = (x[abs(x) >= 15][:1] for x in ends)
        return abs(np.angle(-after / before, deg=True)[0]) if len(before) and len(after) else np.nan

    for episode in streets.episodes("test"):
        at, route, found = person.start(episode), episode.route, set()
        for k, node in enumerate(route[1:], 1):
            onward = graph.neighbours[at.node].tolist().index(node)
            if at.facing != onward and bend(route, k - 1) < 15:
                found.add("a turn where the route goes straight")
            for _ in range(graph.degree[at.node]):
                at = at if at.facing == onward else moves(at)["left"].to
            move = moves(at)["forward"]
            if "dead end" in move.said:
                break
            at = move.to
            assert at.node == node
            if "bent" in move.said and graph.degree[node] == 2 and bend(route, k) < 10:
                found.add("a bend that is not there")
        faults.update(found)
    # What remains are forks, staggered crossings, and curves that are told a node early.
    assert faults["a turn where the route goes straight"] < 20
    assert faults["a bend that is not there"] < 5

    at = person.start(streets.episodes("test")[2])  # "Turn left at the light"
    at = take(person, at, "forward", "forward", "forward", "left", "forward")
    assert at.node == streets.episodes("test")[2].route[4]
