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
        dataset="r2r", observations="captions", view_width=24, word_width=128, text_hidden=64,
        hidden=128, updates=500, batch_size=64, optimiser="muon", learning_rate=0.01,
        dropout=0.2, word_dropout=0.1, weight_decay=0.1,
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
# For the longer runs and the rivals, with the λ that did best in probes. Table 4's has λ = 1.
STUDENT_FORCING: Settings = dict(epsilon=0.0, stop_weight=8.0)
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


# Table 4: three encoders, each trained in three ways
variant("press-lstm", "LSTM, stochastic sampling", encoder="lstm", seeds=5, colour="orange")
variant("press-lstm-tf", "LSTM, teacher forcing", encoder="lstm", epsilon=1.0, seeds=5)
variant("press-lstm-sf", "LSTM, student forcing", encoder="lstm", epsilon=0.0)
variant("press-gpt", "GPT, stochastic sampling", encoder="gpt", colour="blue")
variant("press-gpt-tf", "GPT, teacher forcing", encoder="gpt", epsilon=1.0)
variant("press-gpt-sf", "GPT, student forcing", encoder="gpt", epsilon=0.0)
variant("press-bert", "BERT, stochastic sampling", seeds=5, colour="green")
variant("press-bert-tf", "BERT, teacher forcing", epsilon=1.0, seeds=5, colour="purple")
variant("press-bert-sf", "BERT, student forcing", epsilon=0.0, colour="red")

# Table 4's headline pairs by the protocol of docs/method.md. The others train more briefly.
PROTOCOL: Settings = dict(observations="caption-words", dropout=0.3, updates=2500)
trained = partial(variant, encoder="lstm", study=PROTOCOL, seeds=10)
trained("press-lstm-trained", "trained: LSTM, stochastic sampling", colour="orange")
trained("press-lstm-tf-trained", "trained: LSTM, teacher forcing", epsilon=1.0, colour="purple")
trained(
    "press-bert-trained", "trained: BERT, stochastic sampling", encoder="bert", colour="green",
    study=PROTOCOL | {"vector_dropout": 0.1},  # as much as the LSTM's word dropout
)  # fmt: skip

# Table 2: against the follower, with one instruction and with three
baseline = partial(register_experiment, setting="rooms", agent="follower", epsilon=0.0)
baseline("follower", "Follower", colour="brown")
baseline("follower-three", "Follower, three instructions", instructions=3)
variant("press-three", "PRESS, three instructions", instructions=3)

# Section 2.1: two-stage learning. An update that fine-tunes costs over ten times as much as one
# that doesn't, so these get half the updates.
half = partial(variant, budget=0.5)
half("press-gpt-frozen", "GPT, frozen throughout", encoder="gpt")
half("press-gpt-two-stage", "GPT, two stages", encoder="gpt", tuning_share=0.25)
half("press-gpt-tuned", "GPT, fine-tuned from the start", encoder="gpt", tuning_share=1.0)
half("press-bert-frozen", "BERT, frozen throughout")
half("press-bert-two-stage", "BERT, two stages", tuning_share=0.25)
half("press-bert-tuned", "BERT, fine-tuned from the start", tuning_share=1.0)

# The same three with a BERT that is small enough to fine-tune in every layer
small = partial(variant, profile="study", encoder=SMALL_BERT)
small("small-bert-frozen", "small BERT, frozen throughout")
small("small-bert-two-stage", "small BERT, two stages", tuning_share=0.25, tuned_layers=0)
small("small-bert-tuned", "small BERT, fine-tuned from the start", tuning_share=1.0, tuned_layers=0)

# Table 4's three ways of training with twice the updates, each with the λ that suits it
longer = partial(variant, budget=2, profile="study", encoder="lstm")
longer("real-lstm", "longer: LSTM, stochastic sampling")
longer("real-lstm-tf", "longer: LSTM, teacher forcing", epsilon=1.0)
longer("real-lstm-sf", "longer: LSTM, student forcing", **STUDENT_FORCING)

# Does pretraining help more when there are fewer routes to learn from?
SHARES = (0.05, 0.25)
for share in SHARES:
    scarce = partial(variant, profile="study", training_share=share)
    scarce(f"scarce-lstm-{share}", f"LSTM, {share:.0%} of the routes", encoder="lstm")
    scarce(f"scarce-bert-{share}", f"BERT, {share:.0%} of the routes")

# Table 4 where agents overfit: views five times as wide, and three times the updates. No encoder
# has word dropout, and BERT's vectors are used whole. docs/method.md has the plan.
wide = partial(variant, budget=3, profile="study", view_width=128, word_dropout=0.0)
wide("wide-lstm", "wide: LSTM, stochastic sampling", encoder="lstm")
wide("wide-lstm-tf", "wide: LSTM, teacher forcing", encoder="lstm", epsilon=1.0)
wide("wide-lstm-sf", "wide: LSTM, student forcing", encoder="lstm", epsilon=0.0)
wide("wide-bert", "wide: BERT, stochastic sampling", whiten=False)

# Our own questions: other coins, and two controls
variant("press-epsilon-0.2", "ε = 0.2", epsilon=0.2)
variant("press-epsilon-0.4", "ε = 0.4", epsilon=0.4)
variant("press-epsilon-0.8", "ε = 0.8", epsilon=0.8)
variant("press-falling", "falling ε", epsilon=0.2, epsilon_schedule="falling")
variant("press-blind", "blind", blind=True)
variant("press-no-instruction", "no instruction", encoder="lstm", no_instruction=True)

# PRESS's two ideas on L2STOP's task, at half the usual length and with the published λ and γ
register_variant(
    "arc-l2stop-short", "ARC + L2STOP, short", "arc-l2stop", seeds=5, colour="blue",
    study={"updates": 1400}, **L2STOP,
)  # fmt: skip
crossed = partial(register_variant, of="arc-l2stop-short")
crossed("l2stop-sampling", "ARC + L2STOP, sampled", epsilon=EPSILON)
crossed("l2stop-pretrained", "ARC + L2STOP, pretrained", encoder="street-bert", word_width=128)

# L2STOP's head on PRESS's task
variant("press-l2stop", "LSTM + L2STOP", encoder="lstm", head="l2stop", stop_weight=20.0)
variant("press-two-branches", "LSTM + two branches", encoder="lstm", head="l2stop")
wide("wide-l2stop", "wide: LSTM + L2STOP", encoder="lstm", head="l2stop", stop_weight=20.0)
