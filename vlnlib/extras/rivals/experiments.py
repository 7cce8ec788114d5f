"""PRESS with a speaker's data, and its rivals, each with its paper's schedule at our scale.

All follow the protocol. A speaker's data gets updates of its own, on top of the usual ones.
"""

from functools import partial

from vlnlib.recipes import STUDENT_FORCING
from vlnlib.training import Settings, register_experiment, register_variant

ROUTES = 80_000  # that the speaker describes
variant = partial(register_variant, profile="study")
rival = partial(register_experiment, setting="rooms", profile="study")

# PRESS's Table 3: it first trains on the speaker's instructions, for as many routes as the paper's.
PRETRAINING: Settings = dict(generated=12_700, generated_schedule="first", budget=2)
variant("press-spoken", "PRESS, whole recipe", "press-bert", **PRETRAINING)
variant(
    "press-spoken-three", "PRESS, whole recipe, three instructions", "press-spoken", instructions=3
)
variant("press-retold", "LSTM, told by the speaker", "press-lstm-short", retold=True)

rival("seq2seq", "Seq2seq", agent="seq2seq", **STUDENT_FORCING)

SPOKEN: Settings = dict(generated=ROUTES, generated_schedule="first", study={"updates": 20_000})
variant("speaker-follower", "Speaker-Follower", "follower", **SPOKEN)
variant(
    "speaker-follower-pragmatic", "Speaker-Follower, pragmatic", "speaker-follower",
    agent="pragmatic-follower",
)  # fmt: skip

rival("self-monitoring", "Self-Monitoring", agent="self-monitoring", **STUDENT_FORCING)
variant("regretful", "Regretful", "self-monitoring", agent="regretful")
variant("fast", "FAST", "self-monitoring", agent="fast")

# Imitation and reinforcement learning each get a whole batch of 64.
rival("envdrop-rl", "imitation + RL", agent="envdrop", study={"batch_size": 128, "updates": 3200})
# After 1,600 of those updates, each of the others is paired with one on the speaker's instructions.
BACK_TRANSLATION: Settings = dict(generated=ROUTES, generated_schedule="later")
variant(
    "envdrop-spoken", "+ back-translation", "envdrop-rl", **BACK_TRANSLATION,
    study={"updates": 4800},
)  # fmt: skip
variant("envdrop", "EnvDrop", "envdrop-spoken", environmental_dropout=0.4)
ENVDROP_LADDER = ["press-lstm-tf", "envdrop-rl", "envdrop-spoken", "envdrop"]  # the first imitates
