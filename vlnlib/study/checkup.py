"""Measuring, as a run ends, whether its agent has learned. `analysis.health` reads the result."""

from vlnlib.analysis.health import SUCCESS, Signs, null_success, setting_off
from vlnlib.datasets import load_dataset
from vlnlib.envs.baselines import visited
from vlnlib.metrics import HEADLINE, score
from vlnlib.training.config import Config
from vlnlib.training.episodes import share_of
from vlnlib.training.navigator import Navigator
from vlnlib.training.rollout import greedy

SAMPLE = 300  # about so many training episodes are walked


def check_up(config: Config, navigator: Navigator) -> Signs:
    dataset = load_dataset(config.dataset)
    episodes = dataset.episodes(config.splits[1])
    train = share_of(dataset.episodes("train"), config.training_share)
    poses, log_p = navigator.walk(episodes, greedy(navigator.agent), exact=False)
    last = log_p[:, -1]  # NaN for a walk that stopped before its last step
    spent = ~last[:, 0].isnan() & (
        navigator.agent.head.choose(last.nan_to_num()) != navigator.env.stop
    )
    routes = list(dict.fromkeys(episode.path_id for episode in train))
    chosen = set(routes[:: len(train) // SAMPLE + 1])  # each with all of its instructions
    sample = [episode for episode in train if episode.path_id in chosen]
    learned = score(dataset, sample, navigator.paths(sample, exact=False))
    return setting_off(dataset, episodes, visited(navigator.env, poses)) | {
        "out_of_steps": round(100 * float(spent.double().mean()), 2),
        "training_score": round(float(learned[HEADLINE[config.setting]].mean()), 2),
        "training_success": round(float(learned[SUCCESS[config.setting]].mean()), 2),
        "null_success": null_success(dataset, tuple(sample)),
    }
