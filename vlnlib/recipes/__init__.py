"""The two papers' methods: how each agent is built, its settings, and its experiments.

They are declared with the same functions as a user's would be.
"""

from vlnlib.registry import built_in

with built_in(__name__):
    from vlnlib.recipes import baselines, l2stop, observations, press  # noqa: F401

from vlnlib.recipes.l2stop import L2STOP, street_arguments
from vlnlib.recipes.observations import papers_cnn
from vlnlib.recipes.press import (
    EPSILON,
    STUDENT_FORCING,
    build_follower,
    build_press,
    room_arguments,
)

__all__ = [
    "EPSILON", "L2STOP", "STUDENT_FORCING", "build_follower", "build_press",
    "papers_cnn", "room_arguments", "street_arguments",
]  # fmt: skip
