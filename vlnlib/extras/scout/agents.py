"""How Scout is built from a run's settings, on streets and in rooms."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from vlnlib.datasets import Dataset, Episode
from vlnlib.envs import PlaceViews
from vlnlib.errors import VLNError
from vlnlib.extras.scout.ensemble import Ensemble
from vlnlib.extras.scout.informed_arc import InformedARC
from vlnlib.extras.scout.losses import room_loss, street_loss
from vlnlib.extras.scout.rooms import RoomScout
from vlnlib.extras.scout.senses import KeyedVocabulary, ScoutRooms, ScoutStreets, with_traffic
from vlnlib.extras.scout.streets import StreetScout
from vlnlib.models import Agent
from vlnlib.recipes import room_arguments, street_arguments
from vlnlib.training import Config, Parts, Settings, Vocabulary, register_agent

MOST_MEMBERS = 32


def vocabulary(match_words: bool = False) -> type[Vocabulary]:
    return KeyedVocabulary if match_words else Vocabulary


def check_words(config: Config, match_words: bool) -> None:
    if match_words and (config.encoder != "lstm" or config.blind or config.no_instruction):
        raise VLNError("match_words = True needs the lstm encoder, views and an instruction")


def street_env(
    dataset: Dataset,
    episodes: Sequence[Episode],
    views: Any,
    observations: str,
    blind: bool,
    exit_angles: bool = False,
    traffic: bool = False,  # it sees which way the cars drive
    whole_streets: bool = False,  # it judges the exits' angles as a person would
) -> ScoutStreets:
    if exit_angles and observations == "places" and not blind:  # its own angles replace the edges'
        views = partial(PlaceViews, dataset, edge_angles=False)
    if traffic:
        if observations != "places":
            raise VLNError("traffic needs observations = 'places'")
        views = partial(with_traffic, views)
    return ScoutStreets(dataset, episodes, views, whole_streets)


def room_env(dataset: Dataset, episodes: Sequence[Episode], views: Any) -> ScoutRooms:
    return ScoutRooms(dataset, *views)


def ensemble(member: Callable[[], Agent], members: int) -> Agent:
    return member() if members == 1 else Ensemble([member() for _ in range(members)])


def check_scout(config: Config, members: int = 1, match_words: bool = False) -> None:
    if not 1 <= members <= MOST_MEMBERS or config.batch_size % members:
        raise VLNError(
            f"members = {members}: it must be from 1 to {MOST_MEMBERS}, and divide the "
            f"batch_size of {config.batch_size}, which they share equally"
        )
    check_words(config, match_words)


BOTH: Settings = dict(version=1, vocabulary=vocabulary, check=check_scout)


@register_agent("scout", "streets", env=street_env, loss=street_loss, **BOTH)
def street_scout(
    parts: Parts,
    hidden: int,
    key_points: bool,
    dropout: float,
    match_words: bool = False,  # it is told which words of the instruction are in view, and where
    exit_angles: bool = False,  # it scores exits by their angle to the street that it came along
    members: int = 1,  # so many Scouts learn apart, and take each walk together
) -> Agent:
    def member() -> Agent:
        usual: Settings = dict(hidden=hidden, key_points=key_points, dropout=dropout)
        where = parts.seen.where.shape[-1] if match_words else 0
        return StreetScout(
            where_width=where, angles=exit_angles, **street_arguments(parts), **usual
        )

    return ensemble(member, members)


def check_informed(config: Config, match_words: bool = False, exit_angles: bool = False) -> None:
    if not (match_words and exit_angles):
        raise VLNError("the agent 'informed-arc' needs match_words = True and exit_angles = True")
    check_words(config, match_words)


INFORMED: Settings = BOTH | dict(env=street_env, check=check_informed)


@register_agent("informed-arc", "streets", **INFORMED)
def informed_arc(parts: Parts, hidden: int, key_points: bool, dropout: float) -> Agent:
    usual: Settings = dict(hidden=hidden, key_points=key_points, dropout=dropout)
    return InformedARC(where_width=parts.seen.where.shape[-1], **street_arguments(parts), **usual)


def check_rooms(
    config: Config,
    members: int = 1,
    surroundings: bool = False,
    disguise: float = 0.0,
    forgiving: float = 0.0,
    match_words: bool = False,
) -> None:
    for name, share in dict(disguise=disguise, forgiving=forgiving).items():
        if not 0 <= share < 1:
            raise VLNError(f"{name} = {share}: it must be 0 or more, and less than 1")
    if surroundings and not match_words:
        raise VLNError("surroundings need match_words = True")
    if disguise and config.encoder != "lstm":
        raise VLNError("disguise needs the lstm encoder, as it rewrites the instructions")
    if forgiving and config.teacher == "route":
        raise VLNError("teacher = 'route' needs forgiving = 0, as any short way would get credit")
    check_scout(config, members, match_words)


IN_ROOMS: Settings = BOTH | dict(env=room_env, check=check_rooms)


@register_agent("scout", "rooms", loss=room_loss, **IN_ROOMS)
def room_scout(
    parts: Parts,
    hidden: int,
    dropout: float,
    odometry: bool = False,  # it adds up its steps, and so knows where it has been
    match_words: bool = False,
    surroundings: bool = False,  # it is told what lies beside each candidate
    members: int = 1,
) -> Agent:
    def member() -> Agent:
        ideas: Settings = dict(
            odometry=odometry, match_words=match_words, surroundings=surroundings
        )
        return RoomScout(**room_arguments(parts), hidden=hidden, dropout=dropout, **ideas)

    return ensemble(member, members)
