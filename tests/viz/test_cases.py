"""Case studies: the decisive step, what may be printed of it, and the maps' labels."""

import re
from html import unescape
from itertools import combinations

import matplotlib.pyplot as plt
import pytest
from matplotlib.figure import Figure

from tests.helpers import graph_of
from vlnlib import viz
from vlnlib.analysis.cases import decisive_move
from vlnlib.datasets import Dataset, Episode, load_dataset
from vlnlib.study import get_runs, pick, plan, recorded_runs
from vlnlib.viz.cases import _mistake
from vlnlib.viz.landmarks import Labels
from vlnlib.viz.widgets.walks import Walk


@pytest.fixture
def shown(monkeypatch):
    """A function that returns the text that was displayed since it was last called."""
    things = []
    monkeypatch.setattr("vlnlib.viz.cases.display", things.append)

    def text():
        html = " ".join(thing.data for thing in things if not isinstance(thing, Figure))
        things.clear()
        return unescape(re.sub("<[^>]+>", "", html))

    return text


@pytest.mark.parametrize(
    ("setting", "path", "moves"),
    [
        ("streets", [0], 0),
        ("streets", [0, 1, 5], 1),
        ("streets", [0, 1, 2, 3, 4], 3),
        ("rooms", [0, 1, 5], 1),
        ("rooms", [0, 1, 5, 1, 2, 3, 4], 5),
    ],
)
def test_decisive_moves_by_hand(setting, path, moves):
    points = [(0, 0), (4, 0), (8, 0), (12, 0), (16, 0), (4, 4)]
    graph = graph_of(points, [(0, 1), (1, 2), (2, 3), (3, 4), (1, 5)])
    assert decisive_move(Dataset("line", setting, graph, {}), [0, 1, 2, 3], path) == moves


def test_two_streets_on_one_side_are_not_given_one_name():
    points = [(0, -10), (0, 0), (-10, 2), (-10, -2), (-20, 4), (-20, -4), (-30, 6), (-30, -6)]
    graph = graph_of(points, [(0, 1), (1, 2), (1, 3), (2, 4), (3, 5), (4, 6), (5, 7)])
    walk = Walk(None, [(node, 0.0) for node in (0, 1, 3, 5, 7)], False)
    episode = Episode("e", "e", "", (0, 1, 2, 4, 6), 0)
    _, said = _mistake(Dataset("fork", "streets", graph, {}), episode, walk, 1)
    assert said == "more than one street lies to the left, and it takes the wrong one"


def test_a_case_without_weights_shows_the_recorded_mistake(shown):
    runs = get_runs(plan(["room-random", "room-teacher"]))
    viz.show_case(
        runs, "val_unseen", {"room-random": "wrong first step", "room-teacher": "success"}
    )
    text = shown()
    assert re.search(r"at the start: the route takes exit (\d).*, but it takes exit (?!\1)", text)
    assert "a doorway with" in text and "These are recorded paths" in text
    assert plt.get_fignums() == []


def test_without_the_real_data_a_toy_stands_in_for_a_case(shown, capsys):
    recorded, kind = pick(recorded_runs(), "room-random"), {"room-random": "wrong first step"}
    viz.show_case(recorded, "val_unseen", kind)
    assert shown() == "" and "Drawing this takes the real data" in capsys.readouterr().out
    viz.show_case(recorded, "val_unseen", kind, toys=get_runs(plan(["room-random"])))
    said = capsys.readouterr().out
    assert "r2r val_unseen" in said and "toy agents in a generated world stand in" in said
    assert re.search("of houses.*at the start: the route takes", shown())


@pytest.mark.real_data
def test_a_real_case_follows_our_words_and_prints_none_of_the_data_sets(shown):
    runs, rooms = get_runs(plan(["scout-rooms"], "study", [0])), load_dataset("r2r")
    episode = next(e for e in rooms.episodes("val_unseen") if e.id == "4332_2")
    theirs = [episode.instruction.strip(), rooms.captions()[episode.route[0]][0][1]]
    viz.explain_episode(runs, episode.id)
    text = shown()
    assert all(sentence in text for sentence in theirs) and "at the start" in text
    viz.explain_episode(runs, episode.id, show_text=False)
    text = shown()
    assert re.search(r"probability: STOP 0.\d\d.*attention: most on token \d", text)
    assert not any(sentence in text for sentence in theirs)
    viz.explain_episode(runs, episode.id, show_text=False, instruction="Find the zebra.")
    text = shown()
    assert "attention: find the zebra ." in text and "our own words" in text
    assert not any(sentence in text for sentence in theirs)


def test_labels_neither_overprint_nor_leave_the_map():
    ax = Figure((2, 2)).subplots()
    crowd = [(f"shop {k}", (0.5 + k / 500, 0.5)) for k in range(12)]
    labels = Labels(ax, [*crowd, ("at the very edge", (0.99, 0.1))], [(0.5, 0.5)])
    ax.figure.draw_without_rendering()
    drawn = {
        name.get_text(): name.get_window_extent() for name in labels.names if name.get_visible()
    }
    assert {"shop 0", "shop 1", "at the very edge"} < drawn.keys()
    assert not any(a.overlaps(b) for a, b in combinations(drawn.values(), 2))
    assert drawn["at the very edge"].x1 <= ax.bbox.x1
