"""Counts and scores that others have published or measured on the same files."""

from collections import Counter

import matplotlib.pyplot as plt
import numpy as np
import pytest

from benchmarks import simulators
from vlnlib import viz
from vlnlib.analysis.transfer import split_facts
from vlnlib.datasets import load_dataset
from vlnlib.datasets.catalogue import AREAS, STREET_SPLITS
from vlnlib.datasets.streets import read_seen_area
from vlnlib.envs import RoomEnv, StreetEnv
from vlnlib.envs.baselines import demonstrate, random_paths, teacher_exceptions
from vlnlib.errors import VLNError
from vlnlib.files import data_root
from vlnlib.metrics import score
from vlnlib.scoring import score_file

pytestmark = pytest.mark.real_data


def needs(path):
    if not path.exists():
        pytest.skip(f"needs {path}")  # .ci/run fails on any skip
    return path


def test_r2r_sizes():
    r2r = load_dataset("r2r")
    assert (len(r2r.graph), len(set(r2r.buildings))) == (10_567, 90)
    assert [len(r2r.episodes(split)) for split in r2r.splits] == [3 * 4675, 1020, 2349, 4173]
    assert len({c for node in r2r.captions() for sector in node for c in sector}) == 127_372


def test_street_sizes_and_no_leak():
    small = load_dataset("map2seq-small")
    assert Counter(small.graph.degree.tolist()) == {1: 214, 2: 28_056, 3: 496, 4: 870, 5: 5}
    assert small.graph.edges.nnz == 2 * 30_661
    assert [len(small.episodes(split)) for split in small.splits] == [1907, 800, 800, 800]
    assert len(small.places()) == 6794
    signals = sum(place.kind == "signal" for place in small.places())
    assert signals == 1290 - 1  # one is tagged first as a railway station
    seen = read_seen_area(data_root() / AREAS, small.graph)
    trained = {node for episode in small.episodes("train") for node in episode.route}
    assert len(seen) == 20_638 and trained <= seen
    assert not any(trained.intersection(episode.route) for episode in small.episodes("test"))
    facts = split_facts(small, ["touchdown"])["touchdown"]
    assert facts["starts facing along the route, %"] == 0
    assert facts["nodes in a route: mean"] == pytest.approx(33.7, abs=0.05)


@pytest.mark.parametrize(
    ("name", "file", "actions", "exceptions"),
    [
        ("touchdown-unseen", "touchdown/unseen", [26_124, 1365, 1261], 2),
        ("map2seq-seen", "map2seq/seen", [31_308, 817, 779], 1),
    ],
)
def test_the_street_teacher_takes_the_known_actions(name, file, actions, exceptions):
    needs(data_root() / "streets" / file / "dev.json")
    dataset = load_dataset(name)
    episodes = dataset.episodes("dev")
    env = StreetEnv(dataset.graph, episodes)
    assert len(teacher_exceptions(env, episodes)) == exceptions
    env.max_steps = 200
    states, taken = demonstrate(env, episodes)
    assert [(taken == k).sum() for k in range(3)] == actions
    assert env.observe(states).key_point[:, :-1][(taken == 1) | (taken == 2)].all()


def test_only_dead_ends_stop_the_teacher_on_map2seq_small():
    small = load_dataset("map2seq-small")
    episodes = [episode for split in STREET_SPLITS for episode in small.episodes(split)]
    blocked = {e.id for e in episodes if (small.graph.degree[list(e.route[1:])] < 2).any()}
    assert teacher_exceptions(StreetEnv(small.graph, episodes), episodes).keys() == blocked


def test_the_room_teacher_replays_all_but_eight_paths():
    r2r = load_dataset("r2r")
    env = RoomEnv(r2r.graph)
    missed = [teacher_exceptions(env, r2r.episodes(s)) for s in ("train", "val_seen", "val_unseen")]
    assert [len(found) for found in missed] == [0, 0, 8 * 3]


def test_r2r_random_lands_near_the_published_row():
    r2r = load_dataset("r2r")
    episodes = r2r.episodes("val_unseen") * 3
    scores = score(r2r, episodes, random_paths(RoomEnv(r2r.graph), episodes)).mean()
    assert scores[["TL", "NE"]].tolist() == pytest.approx([9.77, 9.23], abs=0.3)
    assert pytest.approx(16, abs=1.5) == scores.SR


def test_navgpt_trajectories_get_the_scores_in_their_log():
    path = needs(data_root() / "checks/r2r_val_unseen_100_trajectories.json")
    scores = score_file(load_dataset("r2r"), "val_unseen", path, partial=True).mean().round(2)
    logged = dict(TL=18.35, NE=7.46, OSR=46, SR=21, SPL=13.78, nDTW=32.82, SDTW=14.81, CLS=32.82)
    assert scores.to_dict() == logged


def test_the_r2r_test_split_cannot_be_scored(tmp_path):
    with pytest.raises(VLNError, match="r2r test has no goals"):
        score_file(load_dataset("r2r"), "test", tmp_path / "any.json")


def test_city_scores_match_the_plain_ones():
    small = load_dataset("map2seq-small")
    world, episodes, random = (
        simulators.World(small),
        small.episodes("dev")[:12],
        np.random.default_rng(0),
    )
    walkers = [simulators.StreetSimulator(world, episode) for episode in episodes]
    for walker in walkers:
        for _ in range(54):
            walker.step(int(random.integers(3)) if walker.is_key_point() else 0)
    expected = [simulators.street_scores(world, w.route, w.path) for w in walkers]
    found = score(small, episodes, [walker.path for walker in walkers]).to_dict("records")
    assert found == [pytest.approx(row) for row in expected]


def test_a_real_street_map_has_an_enlarged_view_of_the_goal():
    streets = load_dataset("map2seq-small")
    episode = streets.episodes("dev")[0]
    viz.plot_paths(streets, episode, {"short": episode.route[:-2]})
    (ax,) = plt.gcf().axes
    (inset,) = ax.child_axes
    plt.close("all")
    centre = np.mean([inset.get_xlim(), inset.get_ylim()], axis=1)
    assert centre == pytest.approx(streets.graph.position[episode.route[-1], :2], abs=0.01)
    assert np.ptp(inset.get_xlim()) / inset.bbox.width < np.ptp(ax.get_xlim()) / ax.bbox.width
