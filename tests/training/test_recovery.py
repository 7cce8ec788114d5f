import pytest
import torch

from tests.helpers import graph_of, tiny
from vlnlib.analysis import detours
from vlnlib.datasets import Episode
from vlnlib.envs import RoomEnv
from vlnlib.errors import VLNError
from vlnlib.models.agent import Agent, Decision
from vlnlib.models.heads import OneBranch
from vlnlib.study import get_runs, load_navigator, plan
from vlnlib.study.probes import probe_recovery, wrong_exit
from vlnlib.training.navigator import Navigator
from vlnlib.training.readers import Vocabulary

#  4   5        The route is 0 1 2 3. Node 6 is a short cut, and 7 lies 2 m from the goal.
#  0 - 1 - 2 - 3 7
#       \ 6 /
POINTS = [(0, 0), (5, 0), (10, 0), (15, 0), (0, 5), (5, 5), (8, -2), (17, 0)]
HOUSE = graph_of(POINTS, [(0, 1), (1, 2), (2, 3), (0, 4), (1, 5), (1, 6), (6, 2), (3, 7)])
ERRAND = Episode("a_0", "a", "go", (0, 1, 2, 3), 90)


class Scripted(Agent):
    """Sees its node's number, and goes where `plan` says, or else stops."""

    def __init__(self, plan):
        super().__init__()
        self.plan, self.head = plan, OneBranch(1)

    def read(self, tokens, lengths):
        return Decision(lengths, lengths)

    def forward(self, observation, memory):
        stop, nodes = HOUSE.neighbours.shape[1], observation.views.flatten().long().tolist()
        exits = [
            HOUSE.neighbours[n].tolist().index(self.plan[n]) if n in self.plan else stop
            for n in nodes
        ]
        log_p = torch.eye(stop + 1)[exits].log()[:, None]
        return Decision(log_p, log_p), memory


def test_a_wrong_exit_leads_off_the_route_and_away_from_the_goal():
    exits = [wrong_exit(HOUSE, ERRAND, k) for k in (1, 2, 3, 4)]
    nodes = [None if k is None else HOUSE.neighbours[n, k] for n, k in enumerate(exits)]
    assert nodes == [4, 5, 6, None]


def test_an_agent_recovers_only_from_the_rooms_that_it_knows_the_way_back_from():
    env = RoomEnv(HOUSE, torch.arange(8.0).view(8, 1, 1))
    navigator = Navigator(Scripted({1: 2, 2: 3, 5: 1}), env, Vocabulary.fit([]))
    table = probe_recovery(navigator, [ERRAND, Episode("a_1", "a", "go", ERRAND.route, 90)])
    assert table["wrong"].to_dict("index") == {"a_0": {1: 0, 2: 100, 3: 0}}
    assert table["right"].to_dict("index") == {"a_0": {1: 100, 2: 100, 3: 100}}


def test_a_run_records_the_probe(houses):
    run, random = get_runs(tiny("press-lstm") + plan(["room-random"]))
    probed = probe_recovery(load_navigator(run), houses.episodes("val_unseen"))
    for kind in ("wrong", "right"):
        recorded = run.after_forced_step(kind).loc[probed.index]
        assert recorded.fillna(-1).to_dict() == probed[kind].fillna(-1).to_dict()
        assert len(detours.after_any_step([run], "press-lstm", kind)) == probed[kind].count().sum()
    with pytest.raises(VLNError, match="not scored after a forced 'wrong' step"):
        random.after_forced_step("wrong")
