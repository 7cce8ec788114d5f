"""Scout's experiments: one network for each task, and that network with one idea left out.

Under `study` each has sizes, and some ideas, that suit the real data alone.
"""

from vlnlib.recipes import EPSILON
from vlnlib.training import Settings, register_experiment, register_variant

ON_THE_REAL_MAP: Settings = dict(
    updates=2800, word_width=64, text_hidden=64, dropout=0.2, learning_rate=0.012, stop_weight=2.0,
    generated=40_000, generated_style="district", whole_streets=True,
)  # fmt: skip
register_experiment(
    "scout-streets", "Scout on streets", "streets", agent="scout", match_words=True,
    exit_angles=True, generated=12_000, dropout=0.1, budget=1.5, study=ON_THE_REAL_MAP,
    colour="red",
)  # fmt: skip
register_variant("arc-informed", "ARC with Scout's ideas", "scout-streets", agent="informed-arc")

IN_REAL_BUILDINGS: Settings = dict(
    updates=3000, batch_size=128, word_width=64, dropout=0.25, learning_rate=0.014,
    generated=80_000, surroundings=True, disguise=0.3, forgiving=0.7,
)  # fmt: skip
register_experiment(
    "scout-rooms", "Scout in rooms", "rooms", agent="scout", epsilon=EPSILON, odometry=True,
    match_words=True, study=IN_REAL_BUILDINGS, colour="red",
)  # fmt: skip

# Touchdown's folds have few episodes, and its instructions begin with the way of the traffic.
TOUCHDOWN: Settings = dict(dataset="touchdown-small", profile="study")
register_variant(
    "scout-touchdown", "Scout on Touchdown", "scout-streets", traffic=True, stop_weight=3.0,
    generated=12_000, generated_style="touchdown", study={"updates": 1050}, **TOUCHDOWN,
)  # fmt: skip
register_experiment(
    "touchdown-traffic", "only follows the traffic", "streets", agent="traffic", colour="black",
    **TOUCHDOWN,
)  # fmt: skip


# For each idea, Scout with it and without it. The ideas are chosen by these runs, so they are
# scored on dev, and on the 11 training buildings that r2r-pilot holds out as its val-unseen.
STREET_IDEAS = {
    "words in view": ("scout-streets", "scout-streets[match_words=False]"),
    "exit angles": ("scout-streets", "scout-streets[exit_angles=False]"),
    "whole streets": ("scout-streets", "scout-streets[whole_streets=False]"),
    "the speaker": ("scout-streets", "scout-streets[generated=0]"),
    "the invented district": ("scout-streets", "scout-streets[generated_style=map2seq]"),
    "its own network": ("scout-streets", "arc-informed"),
}


def on_the_pilot(changes: str, short: bool = False) -> tuple[str, str]:
    """Short runs save time, but can't judge an idea that guards against learning by heart."""
    length = ",updates=1000" * short
    whole = f"scout-rooms[dataset=r2r-pilot{length}]"
    return whole, f"scout-rooms[dataset=r2r-pilot,{changes}{length}]"


ROOM_IDEAS = {
    "words in view": on_the_pilot("match_words=False,surroundings=False", short=True),
    "surroundings": on_the_pilot("surroundings=False", short=True),
    "odometry": on_the_pilot("odometry=False", short=True),
    "the forgiving loss": on_the_pilot("forgiving=0.0", short=True),
    "the speaker": on_the_pilot("generated=0"),
    "disguises": on_the_pilot("disguise=0.0"),
}
