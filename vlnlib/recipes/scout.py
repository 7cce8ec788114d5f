"""Scout, our own agent for each task, and the ladders of experiments that add its ideas in turn."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from vlnlib.datasets import Dataset, Episode
from vlnlib.datasets.types import Setting
from vlnlib.envs import PlaceViews
from vlnlib.envs.scouting import ScoutRooms, ScoutStreets, with_traffic
from vlnlib.errors import VLNError
from vlnlib.models.agent import Agent
from vlnlib.models.committee import Committee
from vlnlib.models.informed_arc import InformedARC
from vlnlib.models.room_scout import RoomScout
from vlnlib.models.street_scout import StreetScout
from vlnlib.recipes.l2stop import street_layers
from vlnlib.recipes.press import EPSILON
from vlnlib.recipes.scout_lessons import room_loss, street_loss
from vlnlib.training.build import Parts
from vlnlib.training.config import Config
from vlnlib.training.declarations import (
    EXPERIMENTS,
    Builder,
    Experiment,
    Settings,
    register_agent,
    register_experiment,
)
from vlnlib.training.readers import KeyedVocabulary, Vocabulary

MOST_MEMBERS = 32


def vocabulary(match_words: bool) -> type[Vocabulary]:
    return KeyedVocabulary if match_words else Vocabulary


def check_words(config: Config) -> None:
    if config.match_words and (config.encoder != "lstm" or config.blind or config.no_instruction):
        raise VLNError("match_words = True needs the lstm encoder, views and an instruction")


def street_env(
    dataset: Dataset,
    episodes: Sequence[Episode],
    views: Any,
    exit_angles: bool,
    observations: str,
    blind: bool,
    traffic: bool = False,  # it sees which way the cars drive
) -> ScoutStreets:
    if exit_angles and observations == "places" and not blind:  # its own angles replace the edges'
        views = partial(PlaceViews, dataset, edge_angles=False)
    if traffic and observations != "places":
        raise VLNError("traffic = True needs observations = 'places'")
    if traffic:
        views = partial(with_traffic, views)
    return ScoutStreets(dataset, episodes, views)


def room_env(dataset: Dataset, episodes: Sequence[Episode], views: Any) -> ScoutRooms:
    return ScoutRooms(dataset, *views)


def committee(member: Callable[[], Agent], members: int) -> Agent:
    return member() if members == 1 else Committee([member() for _ in range(members)])


def check_scout(config: Config, members: int = 1) -> None:
    if not 1 <= members <= MOST_MEMBERS or config.batch_size % members:
        raise VLNError(
            f"members = {members}: it must be from 1 to {MOST_MEMBERS}, and divide the "
            f"batch_size of {config.batch_size}, which they share equally"
        )
    check_words(config)


BOTH: Settings = dict(version=1, vocabulary=Builder(vocabulary, 0), check=Builder(check_scout, 0))


@register_agent(
    "scout", "streets", env=Builder(street_env, 3), loss=Builder(street_loss, 1), **BOTH
)
def street_scout(
    parts: Parts,
    hidden: int,
    key_points: bool,
    dropout: float,
    match_words: bool,
    exit_angles: bool,
    members: int = 1,  # so many Scouts learn apart, and take each walk together
) -> Agent:
    def member() -> Agent:
        layers = street_layers(parts, hidden, key_points, dropout)
        where = parts.seen.where.shape[-1] * match_words
        return StreetScout(*layers, where_width=where, angles=exit_angles)

    return committee(member, members)


def check_informed(config: Config) -> None:
    if not (config.match_words and config.exit_angles):
        raise VLNError("the agent 'informed-arc' needs match_words = True and exit_angles = True")
    check_words(config)


INFORMED: Settings = BOTH | dict(env=Builder(street_env, 3), check=Builder(check_informed, 0))


@register_agent("informed-arc", "streets", **INFORMED)
def informed_arc(parts: Parts, hidden: int, key_points: bool, dropout: float) -> Agent:
    layers = street_layers(parts, hidden, key_points, dropout)
    return InformedARC(*layers, parts.seen.where.shape[-1])


def check_rooms(
    config: Config, members: int = 1, surroundings: bool = False, disguise: float = 0.0
) -> None:
    if not 0 <= disguise < 1:
        raise VLNError(f"disguise = {disguise}: it must be 0 or more, and less than 1")
    if (surroundings or disguise) and not config.match_words:
        raise VLNError("surroundings and disguise need match_words = True")
    check_scout(config, members)


IN_ROOMS: Settings = BOTH | dict(env=Builder(room_env, 3), check=Builder(check_rooms, 0))


@register_agent("scout", "rooms", loss=Builder(room_loss, 1), **IN_ROOMS)
def room_scout(
    parts: Parts,
    hidden: int,
    dropout: float,
    odometry: bool,
    match_words: bool,
    surroundings: bool = False,  # it is told what lies beside each candidate
    members: int = 1,
) -> Agent:
    def member() -> Agent:
        text, (vision, width) = parts.text(), parts.vision()
        ideas: Settings = dict(
            odometry=odometry, match_words=match_words, surroundings=surroundings
        )
        return RoomScout(
            text, vision, parts.head, view_width=width, hidden=hidden, dropout=dropout, **ideas
        )

    return committee(member, members)


def ladder(setting: Setting, *rungs: tuple[str, str, Settings]) -> dict[str, Experiment]:
    """Declare experiments of which each keeps the settings of the one before, and adds its own."""
    settings: Settings = dict(agent="scout")
    for name, label, idea in rungs:
        settings |= idea
        register_experiment(name, label, setting, **settings)
    return {name: EXPERIMENTS[name] for name, _, _ in rungs}


STREET_LADDER = ladder(
    "streets",
    ("scout-streets-stacked", "stacked LSTMs", {}),
    ("scout-streets-words", "+ words in view", dict(match_words=True)),
    ("scout-streets-angles", "+ exit angles", dict(exit_angles=True)),
    ("scout-streets", "Scout on streets", dict(generated=12_000, dropout=0.1, budget=1.5)),
)
register_experiment(
    "arc-informed", "ARC with Scout's inputs", "streets", agent="informed-arc", match_words=True,
    exit_angles=True,
)  # fmt: skip
# Scout on streets, cross-validated on Touchdown. Its stop weight makes it readier to stop.
ON_TOUCHDOWN: Settings = EXPERIMENTS["scout-streets"].settings | dict(
    dataset="touchdown-small", profile="study", budget=0.75, stop_weight=3.0
)
ladder(
    "streets",
    ("scout-touchdown-traffic", "Scout with traffic", ON_TOUCHDOWN | dict(traffic=True)),
    ("scout-touchdown", "Scout on Touchdown", dict(generated_style="touchdown")),
)
ROOM_LADDER = ladder(
    "rooms",
    ("scout-rooms-candidates", "candidate network", dict(epsilon=EPSILON)),
    ("scout-rooms-odometry", "+ odometry", dict(odometry=True)),
    ("scout-rooms", "Scout in rooms", dict(match_words=True)),
)


# The upper rungs train for longer, and their sizes suit the real data alone. A committee's members
# share its batch, so it is as many times as large as one agent's.
DISTRICT: Settings = dict(generated_style="district", observations="places")
LARGER: Settings = EXPERIMENTS["scout-streets"].settings | dict(
    profile="study", word_width=64, text_hidden=64, dropout=0.2, learning_rate=0.012,
    stop_weight=2.0, generated=40_000, budget=2,
)  # fmt: skip
UPPER_STREET_LADDER = ladder(
    "streets",
    ("scout-streets-larger", "+ size and updates", LARGER),
    ("scout-streets-district", "+ an invented district", DISTRICT),
    ("scout-streets-committee", "Scout committee on streets", dict(members=3, batch_size=3 * 32)),
)
DISGUISED: Settings = EXPERIMENTS["scout-rooms"].settings | dict(
    profile="study", disguise=0.3, dropout=0.25, budget=3
)
UPPER_ROOM_LADDER = ladder(
    "rooms",
    ("scout-rooms-disguised", "+ updates, in disguise", DISGUISED),
    ("scout-rooms-surroundings", "+ surroundings", dict(surroundings=True)),
    ("scout-rooms-committee", "Scout committee in rooms", dict(members=4, batch_size=4 * 64)),
)
