"""The episodes that a run trains on, and whether its teacher can show their routes."""

import math
import warnings
from collections.abc import Sequence
from random import Random

from torch import Tensor

from vlnlib.datasets import Dataset, Episode
from vlnlib.datasets.mirror import with_mirror_image
from vlnlib.datasets.r2r import read_extra_paths
from vlnlib.envs import Env
from vlnlib.envs.baselines import visited
from vlnlib.files import user_path
from vlnlib.training.config import Config

FEW = 0.05  # the share of routes that may differ from the teacher's walk without a warning


def training_world(config: Config, dataset: Dataset) -> Dataset:
    """The data set, with its mirror image and any places that its speaker adds."""
    world = with_mirror_image(dataset) if config.mirror else dataset
    if config.generated and config.speaker.world:
        world = config.speaker.world(config, world)
    return world


def training_episodes(config: Config, world: Dataset) -> list[list[Episode]]:
    """Three lists: the data set's own episodes, those of `extra_paths`, and generated ones."""
    usual = share_of(world.episodes("train"), config.training_share)
    extra = read_extra_paths(user_path(config.extra_paths), world) if config.extra_paths else []
    count = min(config.generated, config.updates * config.batch_size)
    made_up = config.speaker.build(config, world, count) if count else []
    return [usual, extra, sorted(made_up, key=lambda episode: len(episode.instruction))]


def share_of(episodes: Sequence[Episode], share: float) -> list[Episode]:
    """The episodes of this share of the routes. Every seed gets the same ones, and a larger share
    includes a smaller one."""
    routes = list(dict.fromkeys(episode.path_id for episode in episodes))
    Random(0).shuffle(routes)
    kept = set(routes[: math.ceil(share * len(routes))])
    return [episode for episode in episodes if episode.path_id in kept]


def check_length(env: Env, episodes: Sequence[Episode], where: str) -> bool:
    """Whether all the routes fit the step limit; warns if not. The stop takes a step too."""
    long = [len(e.route) for e in episodes if len(e.route) > env.max_steps]
    if long:
        warnings.warn(
            f"{len(long)} of the {len(episodes)} routes of {where} need more than the limit of "
            f"{env.max_steps} steps; set max_steps to {max(long)} or more",
            stacklevel=2,
        )
    return not long


def check_routes(config: Config, env: Env, episodes: Sequence[Episode], poses: Tensor) -> None:
    """Warn if the teacher's walks, `poses` [B, T + 1], would not teach the routes."""
    if check_length(env, episodes, f"{config.dataset} train") and env.panoramic:
        walks = zip(episodes, visited(env, poses), strict=True)
        missed = sum(episode.route != tuple(path) for episode, path in walks)
        if missed > FEW * len(episodes):
            warnings.warn(
                f"the teacher takes a shorter way than {missed} of the {len(episodes)} routes of "
                f"{config.dataset} train; set teacher to route to have it follow them",
                stacklevel=2,
            )
