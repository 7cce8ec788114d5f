"""The study's methods, one file each: how the agent is built, its settings, and its experiments.

They are declared with the same functions as a user's would be.
"""

from vlnlib.recipes import (  # noqa: F401
    baselines,
    crossed,
    drawn,
    envdrop,
    l2stop,
    observations,
    pictures,
    press,
    scout,
    self_monitoring,
    seq2seq,
    speaker_follower,
)
from vlnlib.registry import seal

seal(__name__)
