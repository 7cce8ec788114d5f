"""Generated episodes on a real map, in which one thing that makes stopping hard can be varied.

Every instruction ends at a landmark, which it calls by its kind, because the papers' street agents
see kinds and no names.
"""

from dataclasses import replace
from functools import cache, partial
from random import Random

from vlnlib.datasets import DATASETS, Dataset, Episode, Place, derived_dataset, load_dataset
from vlnlib.errors import VLNError
from vlnlib.extras.templates.speaker import SIDE, STOP, VERSION, Speaker
from vlnlib.extras.templates.survey import Route, Sight

# Each data set's name, its routes' numbers of nodes, whose mean is always 25, and
# how often the landmark that they give for the goal can be seen there.
TEMPLATED = {
    "templated-even": (range(23, 28), 1.0),
    "templated-varied": (range(10, 41), 1.0),
    "templated-even-half": (range(23, 28), 0.5),
    "templated-varied-half": (range(10, 41), 0.5),
}
COUNTS = {"train": 2000, "dev": 400, "test": 800}
TRIES = 10_000  # random walks that may be drawn for one episode


class LandmarkSpeaker(Speaker):
    """With the chance `reliability` it names the goal's landmark, and otherwise one that the agent
    will not see there, as a writer does who has seen something that the map lacks."""

    def __init__(self, dataset: Dataset, seed: int, reliability: float) -> None:
        super().__init__(dataset, seed)
        self.kinds = sorted({name for near in self.survey.landmarks.values() for name, _ in near})
        # With numbers of its own for this, the routes and all other words stay the same.
        self.reliability, self.luck = reliability, Random(seed)

    def episode(self, name: str, length: int) -> Episode:
        """A route of exactly this many nodes, with a turn, that ends at a landmark."""
        for _ in range(TRIES):
            route = self.survey.route(length, self.random)
            ends_well = self.is_new(route) and self.at_goal(route)
            if ends_well and any(crossing.turn for crossing in self.survey.crossings(route)):
                text, path_id = self.describe(route), f"{route[0]}-{route[-1]}"
                return Episode(name, path_id, text, tuple(route), self.heading(route))
        raise VLNError(f"the streets hold no route of {length} nodes that ends at a landmark")

    def at_goal(self, route: Route) -> list[Sight]:
        """The landmarks beside the goal whose like the last block has not shown before."""
        goal = len(route) - 1
        if not (sights := self.survey.sights(route, goal, goal)):
            return []
        since = max((c.last for c in self.survey.crossings(route)), default=goal)
        earlier = self.survey.sights(route, since, goal - 1)
        return [sight for sight in sights if sight not in earlier and since < goal]

    def ending(self, route: Route, since: int) -> str:
        name, side = self.random.choice(self.at_goal(route))
        there = {sight.name for sight in self.survey.sights(route, len(route) - 2, len(route))}
        if self.luck.random() >= self.reliability:
            name = self.luck.choice([kind for kind in self.kinds if kind not in there])
        return f"{self.say(STOP)} at {name} {self.say(SIDE, side)}."


def templated(real: Dataset, name: str, lengths: range, reliability: float) -> Dataset:
    """Training routes lie in the training area of `real`, and dev and test in its test area."""

    def by_kind() -> list[Place]:
        return [replace(p, name=f"a {p.kind}") for p in real.places() if p.kind != "other"]

    @cache
    def split(part: str) -> list[Episode]:
        area = partial(real.episodes, "train" if part == "train" else "test")
        taken = (
            {"test": partial(split, "test")} if part == "dev" else {}
        )  # it repeats none of these
        streets = replace(real, splits={"train": area, **taken}, places=by_kind)
        speaker = LandmarkSpeaker(streets, list(COUNTS).index(part), reliability)
        return [
            speaker.episode(f"{part}_{k}", lengths[k % len(lengths)]) for k in range(COUNTS[part])
        ]

    return replace(real, name=name, splits={part: partial(split, part) for part in COUNTS})


def _on_map2seq(name: str) -> Dataset:
    return templated(load_dataset("map2seq-small"), name, *TEMPLATED[name])


for _name, (_lengths, _reliability) in TEMPLATED.items():
    _about = [VERSION, list(_lengths), _reliability]
    DATASETS.add(_name, derived_dataset("map2seq-small", partial(_on_map2seq, _name), _about))
