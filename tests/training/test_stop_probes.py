import pytest
import torch

from tests.training.test_training import trained
from vlnlib.metrics import score, street_success
from vlnlib.study.evaluation import evaluate
from vlnlib.study.probes import probe


@pytest.fixture(scope="module")
def trainer():
    return trained("arc-l2stop", 40, observations="places", learning_rate=0.03)


def test_cutting_one_walk_gives_the_paths_of_an_agent_with_that_threshold(trainer, monkeypatch):
    navigator, episodes = trainer.navigator, trainer.dataset.episodes("dev")[:50]
    probes = probe(navigator, episodes)
    assert probes.own == navigator.paths(episodes)
    assert probes.by_threshold[0.02] != probes.own != probes.by_threshold[0.9]
    for threshold in (0.02, 0.9):
        monkeypatch.setattr(navigator.agent.head, "threshold", threshold)
        paths = navigator.paths(episodes)
        assert probes.by_threshold[threshold] == paths
        tc = street_success(trainer.dataset.graph, episodes, paths)
        assert tc.tolist() == score(trainer.dataset, episodes, paths).TC.tolist() and tc.any()


def test_each_oracle_mends_its_own_half(trainer):
    episodes = trainer.dataset.episodes("dev")[:50]
    probes = probe(trainer.navigator, episodes)
    pairs = list(zip(episodes, probes.by_oracle["direction"], strict=True))
    assert all(tuple(path[: len(e.route)]) == e.route[: len(path)] for e, path in pairs)
    assert any(len(path) != len(e.route) for e, path in pairs)
    unstopped = probes.by_threshold[0.99]
    for episode, path, walk in zip(episodes, probes.by_oracle["stop"], unstopped, strict=True):
        goal = episode.route[-1]
        assert path == (walk[: walk.index(goal) + 1] if goal in walk else walk)
    assert 0 < sum(e.route[-1] in walk for e, walk in zip(episodes, unstopped, strict=True)) < 50


def test_the_stop_probability_is_lined_up_on_the_goal(trainer, monkeypatch):
    episode = trainer.dataset.episodes("dev")[0]
    walk = trainer.navigator.walk

    def sure_at_the_goal(*arguments, **options):
        poses, log_p = walk(*arguments, **options)
        there = trainer.env.node[poses[:, :-1]] == episode.route[-1]
        log_p[..., -1] = torch.where(there, 0, -torch.inf)
        return poses, log_p

    monkeypatch.setattr(trainer.navigator, "walk", sure_at_the_goal)
    profile = probe(trainer.navigator, [episode]).stop_probability
    assert [profile[hops] for hops in (-1, 0, 1)] == [0, 1, 0]


def test_a_room_run_records_the_spl_of_an_agent_with_each_threshold(monkeypatch):
    rooms = trained("press-l2stop", 30, stop_weight=1.0)
    navigator, episodes = rooms.navigator, rooms.dataset.episodes("val_seen")
    table = evaluate(rooms.config, navigator)[0].table
    assert (table["SPL@0.1"] != table["SPL@0.3"]).any()
    for threshold in (0.1, 0.3):
        monkeypatch.setattr(navigator.agent.head, "threshold", threshold)
        walked = score(rooms.dataset, episodes, navigator.paths(episodes, exact=False)).SPL
        assert table[f"SPL@{threshold}"].tolist() == pytest.approx(walked.tolist())
