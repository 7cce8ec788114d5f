"""Two walkers that learn nothing, and mark the bottom and the top of each scale."""

from collections.abc import Sequence

from vlnlib.datasets import Episode
from vlnlib.envs import Env
from vlnlib.envs.baselines import random_paths, teacher_paths
from vlnlib.training.register import register_agent, register_experiment


def random(env: Env, episodes: Sequence[Episode], seed: int) -> list[list[int]]:
    return random_paths(env, episodes, seed)


for task in ("streets", "rooms"):
    register_agent("random", task, version=1, learns=False)(random)
    register_agent("teacher", task, version=1, learns=False, oracle=True)(teacher_paths)

register_experiment("street-random", "Random", "streets", agent="random", colour="grey")
register_experiment(
    "street-teacher", "Teacher (oracle)", "streets", agent="teacher", colour="black"
)
register_experiment("room-random", "Random", "rooms", agent="random", colour="grey")
register_experiment("room-teacher", "Teacher (oracle)", "rooms", agent="teacher", colour="black")
