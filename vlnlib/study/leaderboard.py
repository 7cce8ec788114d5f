"""A room agent's trajectories, as R2R's leaderboard takes them."""

import math
from itertools import pairwise
from typing import Any

from vlnlib.datasets import load_dataset
from vlnlib.envs import RoomEnv
from vlnlib.envs.baselines import random_paths
from vlnlib.errors import VLNError
from vlnlib.records import Run
from vlnlib.study.weights import load_navigator


def submission(run: Run, split: str = "test", device: str = "cpu") -> list[dict[str, Any]]:
    """`instr_id` and `trajectory` for each episode. A step is [viewpoint, heading, elevation].

    A split that the run has not recorded, such as R2R's test, is walked now.
    """
    if run.config.setting != "rooms":
        raise VLNError(f"the leaderboard is for rooms, and {run} is on streets")
    dataset = load_dataset(run.config.dataset)
    episodes, env = dataset.episodes(split), RoomEnv(dataset.graph)
    if split in run.splits:
        paths = run.episodes(split).path[[episode.id for episode in episodes]].tolist()
    elif run.config.agent == "random":
        paths = random_paths(env, episodes, run.config.seed)
    else:
        paths = load_navigator(run, device).paths(episodes)
    entries = []
    for episode, path in zip(episodes, paths, strict=True):
        poses = [env.start_pose(episode)]
        for here, there in pairwise(path):
            poses.append(
                int(env.after[poses[-1], env.graph.neighbours[here].tolist().index(there)])
            )
        steps = zip(path, env.heading[poses].tolist(), strict=True)
        trajectory = [[env.graph.ids[node], math.radians(heading), 0.0] for node, heading in steps]
        entries.append({"instr_id": episode.id, "trajectory": trajectory})
    return entries
