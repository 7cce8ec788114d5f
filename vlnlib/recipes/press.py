"""PRESS (Li et al., 2019): its agent and its baseline, its settings and its experiments."""

from functools import partial
from typing import Any

from vlnlib.models.agent import Agent
from vlnlib.models.encoders import BackwardEncoder, InstructionEncoder
from vlnlib.models.hub import BERT, CAPTION_MODEL, GPT, SMALL_BERT, SMALL_GPT
from vlnlib.models.press import PRESS, Follower
from vlnlib.recipes.l2stop import L2STOP
from vlnlib.training.build import Parts
from vlnlib.training.declarations import Settings
from vlnlib.training.register import register_agent, register_experiment, register_variant

# The settings that every room agent has under each profile.
SIZES: dict[str, Settings] = {
    "quick": dict(
        dataset="houses", observations="panoramas", view_width=16, angle_repeats=2,
        word_width=48, updates=100, optimiser="muon", learning_rate=0.03,
    ),
    "study": dict(
        dataset="r2r", observations="caption-words", view_width=24, word_width=128,
        text_hidden=64, hidden=128, updates=2500, batch_size=64, optimiser="muon",
        learning_rate=0.01, dropout=0.3, word_dropout=0.1, vector_dropout=0.1, weight_decay=0.1,
    ),
    "paper": dict(
        dataset="r2r", observations="resnet", angle_repeats=32, word_width=256, whiten=False,
        text_hidden=1024, hidden=1024, updates=20_000, batch_size=24, optimiser="adamax",
        learning_rate=1e-4, schedule="constant", weight_decay=5e-4, dropout=0.4,
        precision="auto",
    ),
}  # fmt: skip
# What is added for a run that fine-tunes its language model.
TUNING: dict[str, Settings] = {
    "quick": dict(tuned_layers=1, tuning_rate=2e-5),
    "study": dict(tuned_layers=1, tuning_rate=1e-4),
    "paper": dict(tuned_layers=0, tuning_rate=5e-5, tuning_batch_size=16),
}
# The models behind the short names of encoders. "street-bert" reads the street instructions.
ENCODERS = {
    "quick": {"bert": SMALL_BERT, "gpt": SMALL_GPT, "street-bert": SMALL_BERT},
    "study": {"bert": BERT, "gpt": GPT, "street-bert": CAPTION_MODEL},
    "paper": {"bert": BERT, "gpt": GPT, "street-bert": BERT},
}
# Under `study`, for the experiments that are not trained to the end.
SHORT: Settings = dict(observations="captions", updates=500, dropout=0.2, vector_dropout=0.0)
EPSILON = 0.6  # the paper gives none; this is from its released recipe for a frozen BERT


def room_arguments(parts: Parts, text_encoder: Any = InstructionEncoder) -> Settings:
    """What a room agent gets from the run's parts."""
    text = parts.text(text_encoder)
    vision, width = parts.vision()
    return dict(text=text, vision=vision, head=parts.head, view_width=width)


@register_agent("press", "rooms", version=1, hears="together", tunable=True)
def build_press(parts: Parts, hidden: int, angle_repeats: int, dropout: float) -> Agent:
    arguments = room_arguments(parts)
    return PRESS(**arguments, hidden=hidden, angle_repeats=angle_repeats, dropout=dropout)


@register_agent("follower", "rooms", version=1, hears="likeliest", tunable=True)
def build_follower(parts: Parts, hidden: int, angle_repeats: int, dropout: float) -> Agent:
    arguments = room_arguments(parts, BackwardEncoder)
    return Follower(**arguments, hidden=hidden, angle_repeats=angle_repeats, dropout=dropout)


def variant(name: str, label: str, **changes: Any) -> None:
    """Declare PRESS, with BERT and stochastic sampling unless these are changed."""
    settings: Settings = dict(agent="press", encoder="bert", epsilon=EPSILON)
    register_experiment(name, label, "rooms", **settings | changes)


# Table 4: three encoders, each trained in three ways. An agent that makes all of its own moves
# learns far more slowly, so under `study` it gets four times the updates.
STUDENT_FORCING: Settings = dict(epsilon=0.0, study={"updates": 10_000})
variant("press-lstm", "LSTM, stochastic sampling", encoder="lstm", seeds=10, colour="orange")
variant(
    "press-lstm-tf", "LSTM, teacher forcing", encoder="lstm", epsilon=1.0, seeds=10, colour="purple"
)
variant(
    "press-lstm-sf", "LSTM, student forcing", encoder="lstm", seeds=5, colour="blue",
    **STUDENT_FORCING,
)  # fmt: skip
variant("press-gpt", "GPT, stochastic sampling", encoder="gpt", seeds=5, colour="sky")
variant("press-gpt-tf", "GPT, teacher forcing", encoder="gpt", epsilon=1.0)
variant("press-gpt-sf", "GPT, student forcing", encoder="gpt", **STUDENT_FORCING)
variant("press-bert", "BERT, stochastic sampling", seeds=10, colour="green")
variant("press-bert-tf", "BERT, teacher forcing", epsilon=1.0)
variant("press-bert-sf", "BERT, student forcing", **STUDENT_FORCING)

# Table 2: against the follower, with one instruction and with three. These are the slowest runs.
baseline = partial(register_experiment, setting="rooms", agent="follower")
baseline("follower", "Follower", seeds=5, colour="brown", **STUDENT_FORCING)
baseline("follower-three", "Follower, three instructions", instructions=3, **STUDENT_FORCING)
variant("press-three", "PRESS, three instructions", instructions=3)

# Section 2.1: two-stage learning, with a BERT that is small enough to fine-tune in every layer
small = partial(variant, profile="study", encoder=SMALL_BERT, tuned_layers=0, seeds=5)
small("small-bert-two-stage", "small BERT, two stages", tuning_share=0.25)
small("small-bert-tuned", "small BERT, fine-tuned from the start", tuning_share=1.0)

# Our controls
register_variant("press-blind", "blind", "press-lstm", blind=True)
register_variant("press-no-instruction", "no instruction", "press-lstm", no_instruction=True)

# Our other questions start from short runs.
variant("press-lstm-short", "LSTM, short", encoder="lstm", study=SHORT, seeds=5, colour="orange")
variant("press-bert-short", "BERT, short", study=SHORT, seeds=5, colour="green")

# L2STOP's head on PRESS's task
branched = partial(register_variant, of="press-lstm-short", head="l2stop")
branched("press-l2stop", "LSTM + L2STOP", stop_weight=20.0)
branched("press-two-branches", "LSTM + two branches")

# PRESS's two ideas on L2STOP's task, at half the usual length and with the published λ and γ
register_variant(
    "arc-l2stop-short", "ARC + L2STOP, short", "arc-l2stop", seeds=5, colour="blue",
    study={"updates": 1400}, **L2STOP,
)  # fmt: skip
crossed = partial(register_variant, of="arc-l2stop-short")
crossed("l2stop-sampling", "ARC + L2STOP, sampled", epsilon=EPSILON)
crossed("l2stop-pretrained", "ARC + L2STOP, pretrained", encoder="street-bert", word_width=128)
