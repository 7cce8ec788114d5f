"""Transitions, teachers and observations as table look-ups, for a whole batch at a time."""

from vlnlib.envs.base import IGNORE, Env, State, rows, signed
from vlnlib.envs.baselines import (
    demonstrate,
    random_paths,
    teacher_exceptions,
    teacher_paths,
    teacher_walks,
)
from vlnlib.envs.rooms import HEADINGS, RoomEnv, nearest
from vlnlib.envs.street_views import FeatureViews, PanoramaViews, PlaceViews
from vlnlib.envs.streets import ACTIONS, FORWARD, LEFT, RIGHT, STOP, StreetEnv, Views, no_views

__all__ = [
    "ACTIONS", "FORWARD", "HEADINGS", "IGNORE", "LEFT", "RIGHT", "STOP", "Env", "FeatureViews",
    "PanoramaViews", "PlaceViews", "RoomEnv", "State", "StreetEnv", "Views", "demonstrate",
    "nearest", "no_views", "random_paths", "rows", "signed", "teacher_exceptions", "teacher_paths",
    "teacher_walks",
]  # fmt: skip
