"""A rule-based speaker: new routes on the streets that training covers, described by templates."""

from itertools import groupby
from random import Random
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from vlnlib.datasets.types import Dataset, Episode, bearing

SIGHT, SIGNAL_SIGHT = 24.0, 14.0  # metres to a landmark, and to a junction's traffic signal
TURN, TURN_CHANCE = 50, 0.42  # degrees that make a turn, and how often a route takes one
NUMBERS = ("one 1", "two 2", "three 3", "four 4", "five 5")
ORDINALS = ("first next next 1st", "second 2nd", "third 3rd", "fourth 4th", "fifth 5th", "sixth")
PHRASES = {
    "go": "go|go straight|walk|head|continue|proceed straight|keep going|head straight",
    "turn": "turn {}|turn {}|turn {}|make a {}|take a {}",
    "light": "light|light|light|traffic light|set of lights|intersection",
    "junction": "intersection|intersection|corner",
    "next": "next|next|following",
    "side": "on the {}|on your {}",
    "stop": "stop|stop|stop|then stop|and stop",
}


class Sight(NamedTuple):
    name: str
    side: str


class Crossing(NamedTuple):
    first: int  # positions in the route
    last: int
    signal: bool
    turn: str  # left, right, or empty for straight on


class Speaker:
    """It knows only the nodes of the training routes, so it never enters the unseen area."""

    def __init__(self, dataset: Dataset, seed: int) -> None:
        self.graph, self.random = dataset.graph, Random(seed)
        self.xy, self.real = self.graph.position[:, :2], dataset.episodes("train")
        nodes = sorted({node for episode in self.real for node in episode.route})
        self.exits = {
            n: dict(zip(self.graph.neighbours[n, :k].tolist(), self.graph.headings[n].tolist()))
            for n, k in zip(nodes, self.graph.degree[nodes], strict=True)
        }
        self.starts = [node for node in nodes if len(self.exits[node]) == 2]
        self.signals: set[int] = set()
        self.sights: dict[int, list[tuple[str, float]]] = {}  # names, and their bearings
        tree = KDTree(self.xy[nodes])
        for place in dataset.places():
            if place.kind == "signal":
                self.signals |= {
                    nodes[i] for i in tree.query_ball_point(place.outline[0], SIGNAL_SIGHT)
                }
                continue
            plain = place.kind in ("bike rental", "bus stop", "parking", "park", "church", "subway")
            name = f"a {place.kind}" if plain else place.name
            for point, distance, i in zip(place.outline, *tree.query(place.outline), strict=True):
                if name and distance < SIGHT:
                    where = float(bearing(point - self.xy[nodes[i]]))
                    self.sights.setdefault(nodes[i], []).append((name, where))

    def episodes(self, count: int) -> list[Episode]:
        made: list[Episode] = []
        while len(made) < count:
            route = self.route(len(self.random.choice(self.real).route))
            if len(crossings := self.crossings(route)) > 2 and any(c.turn for c in crossings):
                name, heading = f"generated-{len(made)}", self.exits[route[0]][route[1]]
                made.append(Episode(name, name, self.describe(route), tuple(route), heading))
        return made

    def route(self, length: int) -> list[int]:
        """A random walk that never doubles back; empty if it gets stuck."""
        route = [self.random.choice(self.starts)]
        while len(route) < length:
            ways = [n for n in self.exits[route[-1]] if n in self.exits and n not in route]
            if len(route) > 1 and len(ways) > 1:
                ways.sort(key=lambda way: abs(self.bend([*route[-2:], way])))
                may_turn = abs(self.bend(route[-5:])) < TURN and self.random.random() < TURN_CHANCE
                ways = ways[1:] if may_turn else ways[:1]
            if not ways or abs(self.bend([*route[-2:], way := self.random.choice(ways)])) > 135:
                return []
            route.append(way)
        return route

    def bend(self, nodes: list[int]) -> float:
        """Degrees to the right, from the first edge to the last."""
        first, last = self.exits[nodes[0]][nodes[1]], self.exits[nodes[-2]][nodes[-1]]
        return (last - first + 180) % 360 - 180

    def crossings(self, route: list[int]) -> list[Crossing]:
        found = []
        for is_junction, run in groupby(range(len(route)), lambda i: len(self.exits[route[i]]) > 2):
            if is_junction:
                first, *_, last = list(run) * 2
                bend = self.bend(route[max(first - 1, 0) : last + 2])
                turn = "" if abs(bend) < TURN else "right" if bend > 0 else "left"
                found.append(
                    Crossing(first, last, bool(self.signals & {*route[first : last + 1]}), turn)
                )
        return found

    def sight(self, route: list[int], first: int, last: int) -> Sight | None:
        """Some landmark beside the route between these positions."""
        seen = [
            Sight(
                name,
                "right" if (where - self.exits[route[i - 1]][route[i]]) % 360 < 180 else "left",
            )
            for i in range(max(first, 1), min(last + 1, len(route)))
            for name, where in self.sights.get(route[i], ())
        ]
        return self.random.choice(seen) if seen else None

    def say(self, phrase: str, *words: str) -> str:
        return self.random.choice(PHRASES[phrase].split("|")).format(*words)

    def chance(self, p: float) -> bool:
        return self.random.random() < p

    def describe(self, route: list[int]) -> str:
        sentences, passed, since = [], [], 0
        crossings = self.crossings(route)
        final = crossings.pop() if crossings and crossings[-1].last == len(route) - 1 else None
        for crossing in crossings:
            if crossing.turn:
                sentences += self.leg(
                    route, since, passed, crossing, self.say("turn", crossing.turn)
                )
                passed, since = [], crossing.last
            else:
                passed.append(crossing)
        if final:
            stop = self.random.choice(["stop", "stop in the middle", "stop in the intersection"])
            return " ".join(sentences + self.leg(route, since, passed, final, stop))
        sentences += self.through(route, since, passed)
        since = passed[-1].last if passed else since
        return " ".join(
            [*sentences, *self.passing(route, since + 1, len(route) - 3), self.ending(route, since)]
        )

    def noun(self, crossings: list[Crossing]) -> str:
        return self.say("light" if all(c.signal for c in crossings) else "junction")

    def corner(self, route: list[int], crossing: Crossing) -> str:
        sight = self.sight(route, crossing.first - 1, crossing.last + 1)
        if not sight or self.chance(0.4):
            return ""
        return f" with {sight.name} on the corner"

    def passing(self, route: list[int], first: int, last: int) -> list[str]:
        sight = self.sight(route, first, last)
        if not sight or self.chance(0.65):
            return []
        verb = self.random.choice(["pass", "go past", "you will pass", "passing"])
        return [f"{verb} {sight.name} {self.say('side', sight.side)}."]

    def through(self, route: list[int], since: int, passed: list[Crossing]) -> list[str]:
        """Sentences that lead straight across these crossings."""
        if not passed:
            return []
        if 1 < len(passed) <= len(NUMBERS) and self.chance(0.75):
            number = self.random.choice(NUMBERS[len(passed) - 1].split())
            noun = "lights" if all(c.signal for c in passed) else "intersections"
            text = (
                f"{self.say('go')} through {self.random.choice(['', 'the next '])}{number} {noun}."
            )
            return [text, *self.passing(route, since + 2, passed[-1].first)]
        which = self.random.choice(["the next", "the first", "the", "one", "a"])
        text = f"{self.say('go')} through {which} {self.noun(passed[:1])}{self.corner(route, passed[0])}."
        rest = self.through(route, passed[0].last, passed[1:])
        return [*self.passing(route, since + 2, passed[0].first - 2), text, *rest]

    def leg(
        self, route: list[int], since: int, passed: list[Crossing], end: Crossing, action: str
    ) -> list[str]:
        """Sentences that lead to the crossing `end`, and say what to do there."""
        if end.signal and self.chance(0.6):  # people count the lights, and skip side streets
            passed = [crossing for crossing in passed if crossing.signal]
        counted = len(passed) < len(ORDINALS) and self.chance(0.35)
        before = [] if counted else self.through(route, since, passed)
        ordinal = len(passed) < len(ORDINALS) and (counted or self.chance(0.3))
        which = self.random.choice(ORDINALS[len(passed)].split()) if ordinal else self.say("next")
        place = f"the {which} {self.noun([*passed * ordinal, end])}{self.corner(route, end)}"
        forms = [
            f"at {place}, {action}.",
            f"at {place} {action}.",
            f"{action} at {place}.",
            f"{self.say('go')} to {place} and {action}.",
        ]
        start = passed[-1].last if passed else since
        return [*before, *self.passing(route, start + 2, end.first - 2), self.random.choice(forms)]

    def ending(self, route: list[int], since: int) -> str:
        """Where to stop: by a landmark, or by the place in the block."""
        goal, onward, stop = len(route) - 1, list(route), self.say("stop")
        while len(self.exits.get(onward[-1], ())) == 2 and len(onward) < goal + 25:
            onward += [n for n in self.exits[onward[-1]] if n != onward[-2]]
        onward = onward if onward[-1] in self.exits else onward[:-1]
        behind, ahead = goal - since, len(onward) - 1 - goal
        light = self.say("light" if onward[-1] in self.signals else "junction")
        clues = []
        for shift, words in (
            (0, "in front of|at|next to|when you reach"),
            (-1, "just after|just past|after"),
            (1, "just before|before"),
        ):
            if sight := self.sight(onward, goal + shift, goal + shift):
                side = self.say("side", sight.side)
                clues += [f"{stop} {self.random.choice(words.split('|'))} {sight.name} {side}."] * (
                    1 + (shift == 0)
                )
        if behind <= 1:
            block = self.random.choice(
                ["", "immediately", "just after the intersection", "right after", "one step after"]
            )
        elif ahead <= 2:
            block = (
                f"{self.random.choice(['just', 'a few steps', 'right'])} before the next {light}"
            )
        elif behind <= 3:
            block = self.random.choice(
                ["after a few steps", "a few steps after", "a couple steps down the block"]
            )
        else:
            shares = (
                "1 4 of the way",
                "about 1 3",
                "half way",
                "about halfway",
                "about 2 3",
                "3 4 of the way",
            )
            block = f"{shares[int(np.digitize(behind / (behind + ahead), (0.29, 0.42, 0.5, 0.59, 0.71)))]} down the block"
        if clues and self.chance(0.6):
            return self.random.choice(clues)
        sight = self.sight(onward, goal - 1, goal + 1)
        beyond = self.sight(onward, goal + 2, goal + 4)
        extra = (
            f" {sight.name} {self.random.choice(['will', 'should'])} be {self.say('side', sight.side)}."
            if sight
            else ""
        )
        extra += (
            f" if you reach {beyond.name}, you've gone too far."
            if beyond and self.chance(0.2)
            else ""
        )
        return f"{stop} {block}.{extra}"
