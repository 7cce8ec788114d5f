"""Transitions, teachers and observations as table look-ups, for a whole batch at a time."""

from vlnlib.envs.base import IGNORE, Env, State
from vlnlib.envs.rooms import RoomEnv
from vlnlib.envs.street_views import PlaceViews
from vlnlib.envs.streets import StreetEnv, no_views

__all__ = ["IGNORE", "Env", "PlaceViews", "RoomEnv", "State", "StreetEnv", "no_views"]
