"""Scout's experiments: ladders in which each rung is the one below with one more idea."""

from typing import Any

from vlnlib.recipes import EPSILON, SHORT
from vlnlib.training import register_experiment, register_variant


def ladder(below: str, *rungs: tuple[str, str, dict[str, Any]]) -> list[str]:
    """Declare the rungs above the experiment `below`, and give their names."""
    for name, label, idea in rungs:
        register_variant(name, label, below, **idea)
        below = name
    return [name for name, _, _ in rungs]


def trained_for(updates: int, budget: float) -> dict[str, Any]:
    """So many updates under `study`, and elsewhere that multiple of the profile's."""
    return dict(study={"updates": updates}, budget=budget)


# The street ladder starts from ARC at half its usual length, which is that of the first rungs.
register_variant("arc-short", "ARC, short", "arc", seeds=5, colour="orange", **trained_for(1400, 1))
register_experiment(
    "scout-streets-stacked", "stacked LSTMs", "streets", agent="scout", **trained_for(1400, 1)
)
register_experiment(
    "arc-informed", "ARC with Scout's inputs", "streets", agent="informed-arc", match_words=True,
    exit_angles=True, **trained_for(1400, 1),
)  # fmt: skip
# The last rung trains on a speaker's routes. Under `study` it also has sizes and ideas that suit
# the real map alone.
ON_THE_REAL_MAP = dict(
    updates=2800, word_width=64, text_hidden=64, dropout=0.2, learning_rate=0.012, stop_weight=2.0,
    generated=40_000, generated_style="district", whole_streets=True, far_sight=True,
    adds_up_stops=True,
)  # fmt: skip
WHOLE = dict(generated=12_000, dropout=0.1, budget=1.5, study=ON_THE_REAL_MAP, colour="red")
STREET_LADDER = ["scout-streets-stacked"] + ladder(  # noqa: RUF005
    "scout-streets-stacked",
    ("scout-streets-words", "+ words in view", dict(match_words=True)),
    ("scout-streets-angles", "+ exit angles", dict(exit_angles=True)),
    ("scout-streets", "Scout on streets", WHOLE),
)

register_experiment(
    "touchdown-traffic", "only follows the traffic", "streets", agent="traffic",
    dataset="touchdown-small", profile="study", colour="black",
)  # fmt: skip

register_experiment(
    "scout-rooms-candidates", "candidate network", "rooms", agent="scout", epsilon=EPSILON,
    study=SHORT,
)  # fmt: skip
ROOM_LADDER = ["scout-rooms-candidates"] + ladder(  # noqa: RUF005
    "scout-rooms-candidates",
    ("scout-rooms-odometry", "+ odometry", dict(odometry=True)),
    ("scout-rooms", "Scout in rooms", dict(match_words=True, colour="red")),
)

# The upper rungs train for longer, and their sizes suit the real data alone. A committee's members
# share its batch, so it is as many times as large as one agent's.
DISGUISED = dict(profile="study", disguise=0.3, dropout=0.25) | trained_for(1500, 3)
UPPER_ROOM_LADDER = ladder(
    "scout-rooms",
    ("scout-rooms-disguised", "+ updates, in disguise", DISGUISED),
    ("scout-rooms-surroundings", "+ surroundings", dict(surroundings=True)),
    ("scout-rooms-committee", "Scout committee in rooms", dict(members=4, batch_size=4 * 64)),
)
