"""Generated episodes in which the routes' lengths and the last landmark's reliability vary."""

from collections import Counter

import pytest

from vlnlib.extras.templates import templated
from vlnlib.extras.templates.templated import LandmarkSpeaker


@pytest.fixture(autouse=True)
def few(monkeypatch):
    monkeypatch.setattr(templated, "COUNTS", {"train": 8, "dev": 8, "test": 120})


def test_routes_have_the_lengths_asked_for(town):
    episodes = templated.templated(town, "t", range(10, 14), 1.0).episodes("test")
    assert Counter(len(e.route) for e in episodes) == dict.fromkeys(range(10, 14), 30)


def test_dev_repeats_no_route_of_test(town, monkeypatch):
    monkeypatch.setitem(templated.COUNTS, "dev", 120)
    made = templated.templated(town, "t", range(6, 8), 1.0)
    assert not {e.route for e in made.episodes("dev")} & {e.route for e in made.episodes("test")}


def test_reliability_changes_only_the_last_landmark_and_a_false_one_is_not_in_sight(town):
    sure, half = (LandmarkSpeaker(town, 0, reliability) for reliability in (1.0, 0.5))
    changed = 0
    for _ in range(120):
        a, b = sure.episode("e", 12), half.episode("e", 12)
        there = {sight.name for sight in sure.survey.sights(list(a.route), 11, 11)}
        start = a.instruction.rindex(" at ", 0, max(a.instruction.rfind(name) for name in there))
        assert a.route == b.route and a.instruction[:start] == b.instruction[:start]
        assert any(name in a.instruction[start:] for name in there)
        assert any(name in b.instruction[start:] for name in there) == (a == b)
        changed += a != b
    assert 40 < changed < 80
