"""Transitions, teachers and observations as table look-ups, for a whole batch at a time."""

from vlnlib.envs.base import IGNORE, Env, State
from vlnlib.envs.rooms import RoomEnv
from vlnlib.envs.streets import StreetEnv

__all__ = ["IGNORE", "Env", "RoomEnv", "State", "StreetEnv"]
