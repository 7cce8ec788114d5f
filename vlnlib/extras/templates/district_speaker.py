"""A rule-based speaker for untidy streets, such as those of the invented district."""

from dataclasses import replace
from itertools import groupby

from vlnlib.datasets import Dataset, Episode
from vlnlib.errors import VLNError
from vlnlib.extras.templates.district import INVENTED, with_district
from vlnlib.extras.templates.speaker import GO, NUMBERS, ORDINALS, VERSION, Speaker
from vlnlib.extras.templates.survey import Crossing, Route, Survey
from vlnlib.training import Config, register_speaker

IN_DISTRICT = 0.6  # the share of its routes that lie there; the others keep to the training streets
STREET_END = (
    "the end of the street|the end of the road|the t-intersection|the t|"
    "the top of the t-intersection"
)
SIDE_STREET = "pass a {} side street.|pass the side street on the {}.|go past a street on your {}."
CLOSE = 4  # crossings fewer than so many nodes apart come "immediately" after each other


class DistrictSpeaker(Speaker):
    """Besides counting crossings, it tells them by their shape, or by a landmark alone."""

    def __init__(self, dataset: Dataset, seed: int) -> None:
        super().__init__(dataset, seed)
        invented = [n for n, name in enumerate(dataset.graph.ids) if name.startswith(INVENTED)]
        self.district = Survey(dataset, invented)

    def episodes(self, count: int) -> list[Episode]:
        there, usual = int(IN_DISTRICT * count), self.survey
        made = super().episodes(count - there)
        self.survey = self.district
        made += super().episodes(there) if there else []
        self.survey = usual
        return [
            replace(e, id=f"generated-{k}", path_id=f"generated-{k}") for k, e in enumerate(made)
        ]

    def leg(
        self, route: Route, since: int, passed: list[Crossing], end: Crossing, action: str
    ) -> list[str]:
        """The first way of telling the crossing that fits it and wins its draw."""
        after = passed[-1].last if passed else since
        through, way = (
            self.through(route, since, passed),
            self.passing(route, after + 2, end.first - 2),
        )
        noun, corner = self.noun([end]), self.corner(route, end)

        def tell(forms: str, *words: str) -> str:
            return self.say(forms, self.say(GO), action, *words)

        if end.turn and "" not in end.ways and self.chance(0.5):
            forms = "{0} to {2} and {1}.|at {2}, {1}.|{0} until {2}, then {1}."
            return [*through * self.chance(0.5), *way, tell(forms, self.say(STREET_END))]
        name, side = self.landmark(route, max(after + 2, end.first - 4), end.first - 1)
        if name and self.chance(0.2):
            forms = "pass {2} and {1}.|{1} after {2}.|{0} until you see {2}, then {1}."
            return [
                *through * self.chance(0.4),
                tell(forms + "|pass {2} before you {1}.", f"{name} {side}"),
            ]
        name, _ = self.landmark(route, end.first - 1, end.first + 1)
        if name and self.chance(0.2):
            forms = "{0} to the {3} with {2} and {1}.|{1} at {2}.|{0} until you reach {2}. {1}."
            return [*way, tell(forms + "|{1} at the {3} where {2} is.", name, noun)]
        missed = sum(end.turn in crossing.ways for crossing in passed)  # earlier turns to that side
        if end.turn and missed < 3 and self.chance(0.1 if end.signal else 0.3):
            return [*way, f"take the {self.say(ORDINALS[missed])} {end.turn}{corner}."]
        if not passed and self.chance(0.12):
            forms = "{0} to {2} and {1}.|at {2}, {1}.|{1} at the corner."
            return [*way, tell(forms, "the end of the block")]
        if not passed and end.first - since < CLOSE and self.chance(0.4):
            return [tell("{1} immediately.|immediately {1}.|{1} at the {2} right after.", noun)]
        if not passed and self.chance(0.4):
            forms = "{0} to the {2} and {1}.|{1} at the {2}.|at the {2}, {1}.|{0} to the {2}. {1}."
            return [*way, tell(forms, noun + corner)]
        if 0 < len(passed) < 4 and self.chance(0.08):
            return [tell("{0} {2} blocks and {1}.", self.say(NUMBERS[len(passed)]))]
        if 0 < len(passed) < 5 and all(c.signal for c in [*passed, end]) and self.chance(0.25):
            which = self.say(ORDINALS[len(passed)])  # it counts on from those that it went through
            return [*through, *way, f"at the {which} light{corner}, {action}."]
        return super().leg(route, since, passed, end, action)

    def through(self, route: Route, since: int, passed: list[Crossing]) -> list[str]:
        if not passed:
            return []
        first, (_, run) = passed[0], next(groupby(passed, lambda crossing: crossing.signal))
        alike = len(list(run))  # so many in a row have a light, or have none
        if not first.signal and len(first.ways) == 2 and self.chance(0.45):
            told, sentences = 1, [self.say(SIDE_STREET, max(first.ways))] * self.chance(0.7)
        elif (
            first.signal and alike > 1 and passed[1].first - first.last < CLOSE and self.chance(0.4)
        ):
            both = self.say("a double light intersection|the double lights|the double intersection")
            told, sentences = 2, [f"{self.say(GO)} through {both}."]
        elif alike < len(passed) and self.chance(0.6):
            told, sentences = alike, self.through(route, since, passed[:alike])
        else:
            return super().through(route, since, passed)
        return sentences + self.through(route, passed[told - 1].last, passed[told:])

    def noun(self, crossings: list[Crossing]) -> str:
        shapes = {len(crossing.ways) for crossing in crossings}
        if shapes in ({2}, {3}) and self.chance(0.12 if crossings[-1].signal else 0.4):
            return "t-intersection" if shapes == {2} else "4-way intersection"
        return super().noun(crossings)

    def corner(self, route: Route, crossing: Crossing) -> str:
        far = self.chance(0.5)
        at = crossing.last + 1 if far else crossing.first - 1
        sights = [] if far and crossing.turn else self.survey.sights(route, at, at)
        if sights and self.chance(0.6):
            name, side = self.random.choice(sights)
            return (
                f" with {name} on the {self.say('far |far |' if far else 'near ||')}{side} corner"
            )
        return super().corner(route, crossing)

    def in_block(self, behind: int, ahead: int, light: str) -> str:
        def steps(count: int) -> str:
            return f"{self.say(NUMBERS[count - 1])} step{'s' * (count > 1)}"

        if 1 <= behind <= 4 and self.chance(0.3):
            return f"{steps(behind)} {self.say('after|past the intersection|down the block')}"
        if 1 <= ahead <= 4 and self.chance(0.3):
            return f"{steps(ahead)} before the next {light}"
        return super().in_block(behind, ahead, light)


def check_places(config: Config) -> None:
    if config.observations != "places":  # there are no pictures of invented streets
        raise VLNError("generated_style = 'district' needs observations = 'places'")


@register_speaker("district", "streets", version=VERSION, world=with_district, check=check_places)
def in_a_district(dataset: Dataset, count: int, seed: int) -> list[Episode]:
    return DistrictSpeaker(dataset, seed).episodes(count)
