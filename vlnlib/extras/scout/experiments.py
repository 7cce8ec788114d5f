"""Scout's experiments: one network for each task, and what it takes to leave out each idea."""

from vlnlib.recipes import EPSILON
from vlnlib.training import register_experiment, register_variant

register_experiment(
    "scout-streets", "Scout on streets", "streets", agent="scout", colour="red", budget=1.5,
    match_words=True, exit_angles=True, generated=12_000, dropout=0.1,
    study=dict(
        word_width=64, text_hidden=64, dropout=0.2, learning_rate=0.014, stop_weight=2.0,
        generated=40_000, generated_style="district", updates=2000, batch_size=96,
    ),
)  # fmt: skip
register_experiment(
    "scout-rooms", "Scout in rooms", "rooms", agent="scout", colour="red", epsilon=EPSILON,
    odometry=True, match_words=True,
    study=dict(
        surroundings=True, disguise=0.3, dropout=0.25, learning_rate=0.014, generated=80_000,
        updates=2000, batch_size=192,
    ),
)  # fmt: skip

touchdown = dict(dataset="touchdown-small", profile="study")
register_variant(
    "scout-touchdown", "Scout on Touchdown", "scout-streets", traffic=True, stop_weight=3.0,
    generated=12_000, generated_style="touchdown", study={"updates": 700}, **touchdown,
)  # fmt: skip
register_experiment(
    "touchdown-traffic", "only follows the traffic", "streets", agent="traffic", colour="black",
    **touchdown,
)  # fmt: skip
