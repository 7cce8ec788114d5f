"""A null agent for Touchdown. It shows what the traffic is worth to one who reads nothing."""

from collections.abc import Sequence
from statistics import median_low

from vlnlib.datasets import DATASETS, Episode, Graph, load_dataset, turn
from vlnlib.envs import Env
from vlnlib.extras.templates import traffic
from vlnlib.training import Config, register_agent


def drive(graph: Graph, start: int, hops: int) -> list[int]:
    """At each node, take the exit that is nearest to the traffic's heading, but never go back."""
    path, flow = [start], traffic(graph)
    for _ in range(hops):
        here = path[-1]
        exits = [k for k in range(graph.degree[here]) if graph.neighbours[here, k] not in path]
        if not exits:
            break
        way = min(exits, key=lambda k: abs(turn(graph.headings[here, k] - flow[here])))
        path.append(int(graph.neighbours[here, way]))
    return path


@register_agent("traffic", "streets", version=1, learns=False)
def follow_the_traffic(env: Env, episodes: Sequence[Episode], config: Config) -> list[list[int]]:
    """It stops after as many hops as the median route of dev has.

    In a cross-validated data set, that is the dev of the fold in which an episode is tested.
    """
    hops: dict[str, int] = {}
    for name in DATASETS[config.dataset].folds or [config.dataset]:
        dev, test = (load_dataset(name).episodes(split) for split in config.splits)
        median = median_low(len(episode.route) - 1 for episode in dev)
        hops |= {episode.id: median for episode in test}
    # Only a data set with no folds has episodes that are never tested, and it has one median.
    return [drive(env.graph, e.route[0], hops.get(e.id, median)) for e in episodes]
