"""The room agents that PRESS is compared with, a file each, and the speaker that some need."""

from vlnlib.registry import built_in

with built_in(__name__):
    from vlnlib.extras.rivals import (
        envdrop,
        fast,
        regretful,
        self_monitoring,
        seq2seq,
        speaker_follower,
    )
    from vlnlib.extras.rivals.experiments import ENVDROP_LADDER
    from vlnlib.extras.rivals.speaker import RouteSpeaker
    from vlnlib.extras.rivals.speaking import load_speaker

__all__ = [
    "ENVDROP_LADDER", "RouteSpeaker", "envdrop", "fast", "load_speaker", "regretful",
    "self_monitoring", "seq2seq", "speaker_follower",
]  # fmt: skip
