"""The Gymnasium environments."""

import json

import gymnasium
import pytest
from gymnasium.utils.env_checker import check_env

import vlnlib.gym  # noqa: F401
from vlnlib.datasets import load_dataset
from vlnlib.envs import FORWARD, LEFT, STOP, demonstrate
from vlnlib.errors import VLNError
from vlnlib.files import data_root
from vlnlib.scoring import score_file


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("observations", ["", "text"])
@pytest.mark.parametrize("name", ["Rooms", "Streets"])
def test_gymnasiums_own_check_passes(name, observations):
    check_env(gymnasium.make(f"vlnlib/{name}-v0", observations=observations).unwrapped)


def test_the_teachers_actions_earn_the_reward_and_only_at_the_end(town):
    env, episode = gymnasium.make("vlnlib/Streets-v0", split="test"), town.episodes("test")[3]
    _, info = env.reset(options={"episode": episode.id})
    assert info["instruction"] == episode.instruction and "scores" not in info
    steps = [env.step(a) for a in demonstrate(env.unwrapped.env, [episode])[1][0].tolist()]
    assert [step[1:4] for step in steps] == [(0, False, False)] * (len(steps) - 1) + [
        (1, True, False)
    ]
    assert steps[-1][4]["scores"]["nDTW"] == 100
    with pytest.raises(VLNError, match="the episode is over"):
        env.step(FORWARD)


def test_a_walk_that_runs_out_of_steps_is_truncated_and_scored_where_it_stands():
    env = gymnasium.make("vlnlib/Streets-v0", max_steps=3)
    env.reset(seed=0)
    steps = [env.step(LEFT) for _ in range(3)]
    assert [step[1:4] for step in steps] == [(0, False, False)] * 2 + [(0, False, True)]
    assert steps[-1][4]["scores"]["TC"] == 0 and env.action_space.n == STOP + 1


def test_the_mask_has_a_rooms_exits_and_a_forbidden_action_goes_nowhere(houses):
    env, graph = gymnasium.make("vlnlib/Rooms-v0", observations="text"), houses.graph
    episode = next(e for e in houses.episodes("train") if graph.degree[e.route[0]] == 2)
    seen, before = env.reset(options={"episode": episode.id})
    assert before["action_mask"].tolist() == [1, 1, 0, 0, 1]
    assert "exit 2" in seen["view"] and "exit 3" not in seen["view"]
    after = env.step(2)[4]
    assert after["illegal_action"] and after["node"] == before["node"]
    assert env.step(1)[4]["node"] == before["neighbours"][1]


@pytest.mark.real_data
def test_a_third_partys_trajectories_get_the_scores_that_score_gives():
    file = data_root() / "checks/r2r_val_unseen_100_trajectories.json"
    expected = score_file(load_dataset("r2r"), "val_unseen", file, partial=True)
    env = gymnasium.make(
        "vlnlib/Rooms-v0", dataset="r2r", split="val_unseen", observations="text", max_steps=99
    )
    entries = json.loads(file.read_text())
    assert len(entries) == 100
    for entry in entries:
        _, info = env.reset(options={"episode": entry["instr_id"]})
        for node in (node for step in entry["trajectory"] for node in step):
            if node != info["node"]:
                info = env.step(info["neighbours"].index(node))[4]
        scores = env.step(env.action_space.n - 1)[4]["scores"]
        assert scores == pytest.approx(expected.loc[entry["instr_id"]].to_dict())
