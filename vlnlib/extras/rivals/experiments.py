"""PRESS with a speaker's data, and its rivals. All get the same observations, sizes and updates."""

from functools import partial
from typing import Any

from vlnlib.recipes import SHORT
from vlnlib.training import Settings, register_experiment, register_variant

SPOKEN = 10_000  # routes that the speaker describes
LONGER: Settings = dict(profile="study", budget=2, study=SHORT | {"updates": 1000})
# In so few updates, student forcing learns to stop only with a heavier loss on STOP.
OWN_MOVES: Settings = dict(epsilon=0.0, stop_weight=8.0)

# The plain agents that the others are set against
register_variant("real-lstm", "longer: LSTM, stochastic sampling", "press-lstm", **LONGER)
register_variant("real-lstm-tf", "longer: LSTM, teacher forcing", "press-lstm-tf", **LONGER)

# PRESS's whole recipe: the first half of its updates is on the speaker's instructions
register_variant(
    "spoken-lstm", "speaker's data: LSTM, stochastic sampling", "real-lstm",
    generated=SPOKEN, generated_schedule="first",
)  # fmt: skip
spoken = partial(register_variant, of="spoken-lstm", encoder="bert")
spoken("spoken-bert", "PRESS, whole recipe")
spoken("spoken-bert-tf", "speaker's data: BERT, teacher forcing", epsilon=1.0)
spoken("spoken-three", "PRESS, whole recipe, three instructions", instructions=3)
register_variant(
    "press-retold", "LSTM, told by the speaker", "press-lstm-short", profile="study", retold=True
)


def rival(name: str, label: str, **settings: Any) -> None:
    register_experiment(name, label, "rooms", **LONGER | settings)


rival("seq2seq", "Seq2seq", agent="seq2seq", **OWN_MOVES)
rival("seq2seq-tf", "Seq2seq, teacher forcing", agent="seq2seq")  # its paper has both

GREEDY: Settings = OWN_MOVES | dict(agent="follower", generated=SPOKEN)
PRAGMATIC: Settings = GREEDY | dict(agent="pragmatic-follower")
rival("speaker-follower", "Speaker-Follower", **GREEDY)
rival("speaker-follower-pragmatic", "Speaker-Follower, pragmatic", **PRAGMATIC)

rival("self-monitoring", "Self-Monitoring", agent="self-monitoring", **OWN_MOVES)
rival("regretful", "Regretful", agent="regretful", **OWN_MOVES)
rival("fast", "FAST", agent="fast", **OWN_MOVES)

BACK_TRANSLATION: Settings = dict(
    agent="envdrop", generated=SPOKEN, generated_schedule="alternating"
)
rival("envdrop-rl", "imitation + RL", agent="envdrop")
rival("envdrop-spoken", "+ back-translation", **BACK_TRANSLATION)
rival("envdrop", "EnvDrop", environmental_dropout=0.4, **BACK_TRANSLATION)
ENVDROP_LADDER = ["real-lstm-tf", "envdrop-rl", "envdrop-spoken", "envdrop"]  # the first imitates
