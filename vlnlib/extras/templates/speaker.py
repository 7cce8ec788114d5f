"""A rule-based speaker: it describes new street routes by templates, for more training data."""

from bisect import bisect
from random import Random

from vlnlib.datasets import Dataset, Episode, ends
from vlnlib.errors import VLNError
from vlnlib.extras.templates.survey import Crossing, Route, Survey
from vlnlib.training import register_speaker

VERSION = 2  # part of the key of every run that uses one of these speakers
NUMBERS = ("one|1", "two|2", "three|3", "four|4", "five|5")
ORDINALS = ("first|next|next|1st", "second|2nd", "third|3rd", "fourth|4th", "fifth|5th", "sixth")
GO = "go|go straight|walk|head|continue|proceed straight|keep going|head straight"
TURN, SIDE = "turn {}|turn {}|turn {}|make a {}|take a {}", "on the {}|on your {}"
LIGHT = "light|light|light|traffic light|set of lights|intersection"
JUNCTION, STOP = "intersection|intersection|corner", "stop|stop|stop|then stop|and stop"
BY_LANDMARK = {  # by the nodes from the goal on to the landmark
    -1: "just after|just past|after",
    0: "in front of|at|next to|when you reach",
    1: "just before|before",
}
SHARES = ("1/4 of the way", "about 1/3", "half way", "about halfway", "about 2/3", "3/4 of the way")
SHARE_LIMITS = (0.29, 0.42, 0.5, 0.59, 0.71)


class Speaker:
    def __init__(self, dataset: Dataset, seed: int) -> None:
        self.survey, self.random = Survey(dataset), Random(seed)
        self.lengths = [len(episode.route) for episode in dataset.episodes("train")]
        self.held_out = {ends(dataset.graph, e.route) for e in dataset.held_out()}

    def episodes(self, count: int) -> list[Episode]:
        """Random routes as long as the real ones, with their instructions."""
        made: list[Episode] = []
        for _ in range(1000 * count):
            route = self.survey.route(self.random.choice(self.lengths), self.random)
            if self.is_new(route) and self.suits(route) and self.survey.to_next_junction(route):
                name, heading = f"generated-{len(made)}", self.heading(route)
                made.append(Episode(name, name, self.describe(route), tuple(route), heading))
            if len(made) == count:
                return made
        raise VLNError(f"generated = {count}: the training streets hold too few such routes")

    def is_new(self, route: Route) -> bool:
        """Whether it is a route at all, and no held-out episode has its ends, even in a mirror."""
        return bool(route) and ends(self.survey.graph, route) not in self.held_out

    def suits(self, route: Route) -> bool:
        """Like map2seq's routes, it needs a turn, and three crossings or more."""
        turns = [crossing.turn for crossing in self.survey.crossings(route)]
        return len(turns) > 2 and any(turns)

    def heading(self, route: Route) -> float:
        """An episode starts facing along its route."""
        return self.survey.exits[route[0]][route[1]]

    def describe(self, route: Route) -> str:
        sentences: list[str] = []
        passed: list[Crossing] = []
        crossings, since = self.survey.crossings(route), 0
        final = crossings.pop() if crossings and crossings[-1].last == len(route) - 1 else None
        for crossing in crossings:
            if crossing.turn:
                sentences += self.leg(route, since, passed, crossing, self.say(TURN, crossing.turn))
                passed, since = [], crossing.last
            else:
                passed.append(crossing)
        if final:
            stop = self.say("stop|stop in the middle|stop in the intersection")
            return " ".join(sentences + self.leg(route, since, passed, final, stop))
        sentences += self.through(route, since, passed)
        since = passed[-1].last if passed else since
        sentences += self.passing(route, since + 1, len(route) - 3)
        return " ".join([*sentences, self.ending(route, since)])

    def leg(
        self, route: Route, since: int, passed: list[Crossing], end: Crossing, action: str
    ) -> list[str]:
        """Sentences that lead to the crossing `end`, and say what to do there."""
        if end.signal and self.chance(0.6):  # people count the lights, and skip side streets
            passed = [crossing for crossing in passed if crossing.signal]
        counted = len(passed) < len(ORDINALS) and self.chance(0.35)
        before = [] if counted else self.through(route, since, passed)
        ordinal = len(passed) < len(ORDINALS) and (counted or self.chance(0.3))
        which = self.say(ORDINALS[len(passed)] if ordinal else "next|next|following")
        place = f"the {which} {self.noun([*passed * ordinal, end])}{self.corner(route, end)}"
        forms = "at {0}, {1}.|at {0} {1}.|{1} at {0}.|{2} to {0} and {1}."
        on_the_way = self.passing(route, (passed[-1].last if passed else since) + 2, end.first - 2)
        return [*before, *on_the_way, self.say(forms, place, action, self.say(GO))]

    def through(self, route: Route, since: int, passed: list[Crossing]) -> list[str]:
        """Sentences that lead straight across these crossings."""
        if not passed:
            return []
        first, go = passed[0], f"{self.say(GO)} through"
        if 1 < len(passed) <= len(NUMBERS) and self.chance(0.75):
            number = self.say("|the next ") + self.say(NUMBERS[len(passed) - 1])
            noun = "lights" if all(c.signal for c in passed) else "intersections"
            return [f"{go} {number} {noun}.", *self.passing(route, since + 2, passed[-1].first)]
        which = self.say("the next|the first|the|one|a")
        text = f"{go} {which} {self.noun([first])}{self.corner(route, first)}."
        rest = self.through(route, first.last, passed[1:])
        return [*self.passing(route, since + 2, first.first - 2), text, *rest]

    def ending(self, route: Route, since: int) -> str:
        """Where to stop: by a landmark, or by the place in the block."""
        goal, onward, stop = len(route) - 1, self.survey.to_next_junction(route), self.say(STOP)
        near = [k for k in (0, 0, -1, 1) if self.survey.sights(onward, goal + k, goal + k)]
        if near and self.chance(0.6):
            k = self.random.choice(near)
            name, side = self.landmark(onward, goal + k, goal + k)
            return f"{stop} {self.say(BY_LANDMARK[k])} {name} {side}."
        light = self.say(LIGHT if onward[-1] in self.survey.signals else JUNCTION)
        text = f"{stop} {self.in_block(goal - since, len(onward) - 1 - goal, light)}."
        name, side = self.landmark(onward, goal - 1, goal + 1)
        text += f" {name} {self.say('will|should')} be {side}." if name else ""
        name, _ = self.landmark(onward, goal + 2, goal + 4)
        return text + f" if you reach {name}, you've gone too far." * (
            name != "" and self.chance(0.2)
        )

    def in_block(self, behind: int, ahead: int, light: str) -> str:
        """A spot, by the nodes to the junctions behind and ahead."""
        if behind <= 1:
            return self.say("|immediately|just after the intersection|right after|one step after")
        if ahead <= 2:
            return f"{self.say('just|a few steps|right')} before the next {light}"
        if behind <= 3:
            return self.say("after a few steps|a few steps after|a couple steps down the block")
        return f"{SHARES[bisect(SHARE_LIMITS, behind / (behind + ahead))]} down the block"

    def passing(self, route: Route, first: int, last: int) -> list[str]:
        name, side = self.landmark(route, first, last)
        verb = self.say("pass|go past|you will pass|passing")
        return [f"{verb} {name} {side}."] if name and self.chance(0.35) else []

    def corner(self, route: Route, crossing: Crossing) -> str:
        name, _ = self.landmark(route, crossing.first - 1, crossing.last + 1)
        return f" with {name} on the corner" if name and self.chance(0.6) else ""

    def landmark(self, route: Route, first: int, last: int) -> tuple[str, str]:
        """One between these positions, and a phrase for its side; both empty if there is none."""
        if not (sights := self.survey.sights(route, first, last)):
            return "", ""
        name, side = self.random.choice(sights)
        return name, self.say(SIDE, side)

    def noun(self, crossings: list[Crossing]) -> str:
        return self.say(LIGHT if all(c.signal for c in crossings) else JUNCTION)

    def say(self, choices: str, *words: str) -> str:
        """One of the choices between the bars, with its blanks filled."""
        return self.random.choice(choices.split("|")).format(*words)

    def chance(self, p: float) -> bool:
        return self.random.random() < p


@register_speaker("map2seq", "streets", version=VERSION)
def in_map2seqs_style(dataset: Dataset, count: int, seed: int) -> list[Episode]:
    return Speaker(dataset, seed).episodes(count)
