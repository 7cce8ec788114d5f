"""A rule-based speaker in Touchdown's style, whose writers saw photographs and not a map."""

import math
import re

from vlnlib.datasets import Dataset, Episode
from vlnlib.errors import VLNError
from vlnlib.extras.templates.speaker import JUNCTION, LIGHT, VERSION, Speaker
from vlnlib.extras.templates.survey import Route, traffic
from vlnlib.training import register_speaker

SET_OFF = "orient yourself so you are moving|turn so you are going|go|start by going|face|head"
FLOW = {
    True: "with traffic|with the flow of traffic|in the direction of traffic|"
    "the same direction as the cars",
    False: "against traffic|against the flow of traffic|the opposite direction of traffic",
}
AGAINST = 0.3  # the share of the routes against the traffic that are kept: people give few such
SHORTEST = 8  # nodes
DIRECTS = "turn|intersec|light|traffic|touchdown|make|take|block|corner|go left|go right|orient|fac"


class TouchdownSpeaker(Speaker):
    """It begins with the way that the traffic flows, counts crossings, and names no shop.

    Most of a Touchdown instruction is about things that are on no map, such as awnings. So that an
    agent learns to read past them, this speaker mixes in such sentences from the training split.
    """

    def __init__(self, dataset: Dataset, seed: int) -> None:
        super().__init__(dataset, seed)
        self.yaw = traffic(dataset.graph)
        # Touchdown's episodes are those that don't start facing along their route.
        own = [e for e in dataset.episodes("train") if e.heading != self.sets_off(list(e.route))]
        sentences = (x.strip() for e in own for x in re.findall(r"[^.]+\.", e.instruction.lower()))
        scenery = [x for x in sentences if len(x) < 120 and not re.search(DIRECTS, x)]
        self.asides = [x for x in scenery if "stop" not in x]
        self.endings = [x for x in scenery if "stop" in x and "sign" not in x]
        self.lengths = [max(len(episode.route), SHORTEST) for episode in own]
        if not (self.asides and self.endings):
            raise VLNError(
                f"generated_style = 'touchdown' is not possible on {dataset.name}, whose training "
                "split holds no instructions like Touchdown's"
            )

    def sets_off(self, route: Route) -> float | None:
        return self.survey.exits[route[0]].get(route[1]) if len(route) > 1 else None

    def with_traffic(self, route: Route) -> bool:
        heading = self.survey.exits[route[0]][route[1]]
        return math.cos(math.radians(heading - self.yaw[route[0]])) > 0

    def suits(self, route: Route) -> bool:
        has_turn = any(crossing.turn for crossing in self.survey.crossings(route))
        return has_turn and (self.with_traffic(route) or self.chance(AGAINST))

    def heading(self, route: Route) -> float:
        return self.random.randrange(360)

    def describe(self, route: Route) -> str:
        first = f"{self.say(SET_OFF)} {self.say(FLOW[self.with_traffic(route)])}."
        return f"{first} {super().describe(route)}"

    def landmark(self, route: Route, first: int, last: int) -> tuple[str, str]:
        return "", ""

    def passing(self, route: Route, first: int, last: int) -> list[str]:
        return [self.random.choice(self.asides)] * self.chance(0.5)

    def ending(self, route: Route, since: int) -> str:
        """Half of the time it says where in the block to stop, and otherwise nothing of use."""
        if self.chance(0.5):
            return self.random.choice(self.endings)
        onward = self.survey.to_next_junction(route)
        light = self.say(LIGHT if onward[-1] in self.survey.signals else JUNCTION)
        spot = self.in_block(len(route) - 1 - since, len(onward) - len(route), light)
        return f"stop {spot}. {self.random.choice(self.asides)}"


@register_speaker("touchdown", "streets", version=VERSION)
def in_touchdowns_style(dataset: Dataset, count: int, seed: int) -> list[Episode]:
    return TouchdownSpeaker(dataset, seed).episodes(count)
