"""Scout's experiments: one network for each task, and that network with each idea left out.

Under `study` each has sizes, and some ideas, that suit the real data alone.
"""

from typing import NamedTuple

from vlnlib.recipes import EPSILON
from vlnlib.training import Settings, register_experiment, register_variant

ON_THE_REAL_MAP: Settings = dict(
    updates=2800, word_width=64, text_hidden=64, dropout=0.2, learning_rate=0.012, stop_weight=2.0,
    generated=40_000, generated_style="district", whole_streets=True, far_sight=True,
    adds_up_stops=True,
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


class Ablation(NamedTuple):
    """The ideas are chosen by these runs, so their `split` is never the reported one."""

    whole: str  # the experiment that has all the ideas
    without: dict[str, str]  # for each idea, the experiment that lacks it
    split: str

    def pairs(self) -> dict[str, tuple[str, str]]:
        """For each idea, the two experiments that tell what it is worth."""
        return {idea: (self.whole, lacking) for idea, lacking in self.without.items()}


STREET_IDEAS = Ablation(
    "scout-streets",
    {
        "words in view": "scout-streets[match_words=False]",
        "exit angles": "scout-streets[exit_angles=False]",
        "far sight": "scout-streets[far_sight=False]",
        "the speaker": "scout-streets[generated=0]",
        "the invented district": "scout-streets[generated_style=map2seq]",
        "adding up stops": "scout-streets[adds_up_stops=False]",
        "its own network": "arc-informed",
    },
    "dev",
)
# The val-unseen split of r2r-pilot is 11 of R2R's training buildings.
ROOM_IDEAS = Ablation(
    "scout-rooms[dataset=r2r-pilot,updates=1000]",
    {
        "words in view": (
            "scout-rooms[dataset=r2r-pilot,match_words=False,surroundings=False,updates=1000]"
        ),
        "surroundings": "scout-rooms[dataset=r2r-pilot,surroundings=False,updates=1000]",
        "odometry": "scout-rooms[dataset=r2r-pilot,odometry=False,updates=1000]",
        "the speaker": "scout-rooms[dataset=r2r-pilot,generated=0,updates=1000]",
        "disguises": "scout-rooms[dataset=r2r-pilot,disguise=0.0,updates=1000]",
        "the forgiving loss": "scout-rooms[dataset=r2r-pilot,forgiving=0.0,updates=1000]",
    },
    "val_unseen",
)
