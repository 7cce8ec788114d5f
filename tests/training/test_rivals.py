"""The learned speaker, and the parts of PRESS's rivals."""

import json
import math
from collections import Counter, namedtuple
from dataclasses import replace
from itertools import pairwise
from types import SimpleNamespace

import networkx as nx
import numpy as np
import pytest
import torch

from tests.helpers import CPU, graph_of, tiny
from tests.training.test_training import trained
from vlnlib import plug, study
from vlnlib.cli import main
from vlnlib.datasets import Dataset, Episode, Graph, load_dataset
from vlnlib.datasets.r2r import read_extra_paths
from vlnlib.envs import RoomEnv
from vlnlib.envs.baselines import demonstrate
from vlnlib.errors import VLNError
from vlnlib.extras.rivals import envdrop, speaking
from vlnlib.extras.rivals.self_monitoring import true_progress
from vlnlib.extras.rivals.seq2seq import FORWARD, LEFT, RIGHT, STOP, TurningRooms
from vlnlib.extras.rivals.speaker_follower import (
    beam_search,
    best_candidate,
    pragmatic_paths,
    walk_between,
)
from vlnlib.extras.rivals.speaking import shortest_routes, wordless_episodes
from vlnlib.models.agent import Decision
from vlnlib.training.batches import Batch, BatchOrder
from vlnlib.training.loop import Trainer

SIDE = 6
WAYS = {"left": -1, "right": 1, "ahead": SIDE}


def straight(start, way, steps):
    name = f"{start}-{way}-{steps}"
    route = tuple(range(start, start + (steps + 1) * WAYS[way], WAYS[way]))
    return Episode(name, name, f"now go {way} for {steps} steps", route, 0)


def as_it_is(view, view_width):
    return torch.nn.Identity(), len(view)


@pytest.fixture
def grid(monkeypatch):
    """The settings for a floor of 6 by 6 viewpoints, on which routes and words are simple."""
    points = [(4.0 * x, 4.0 * y) for y in range(SIDE) for x in range(SIDE)]
    links = [(a, b) for a in range(36) for b in range(a) if math.dist(points[a], points[b]) == 4]

    def split(*starts):
        return lambda: [straight(s, way, n) for s in starts for way in WAYS for n in (1, 2)]

    splits = {"train": split(2, 3, 8, 9, 14), "test": split(20, 21)}
    floor = Dataset("floor", "rooms", graph_of(points, links), splits, buildings=("one",) * 36)
    plug.register_dataset("floor", floor)
    plug.register_observations("ones", "rooms", "ones", as_it_is)(
        lambda dataset: torch.ones(len(dataset.graph), 1, 16)
    )
    monkeypatch.setattr(speaking, "EPOCHS", 2)
    return dict(dataset="floor", observations="ones")


def test_the_routes_to_describe_are_those_that_networkx_finds(houses):
    graph, train = nx.Graph(houses.graph.edges), houses.episodes("train")
    building, routes = houses.buildings[train[0].route[0]], shortest_routes(houses)
    lengths = {}
    for start in (n for n, name in enumerate(houses.buildings) if name == building):
        metres, paths = nx.single_source_dijkstra(graph, start)
        lengths |= {(start, g): m for g, m in metres.items() if m >= 5 and 5 <= len(paths[g]) <= 7}
    ours = [route for route in routes if houses.buildings[route[0]] == building]
    found = {(r[0], r[-1]): nx.path_weight(graph, r, "weight") for r in ours}
    assert lengths and found == pytest.approx(lengths)
    assert {houses.buildings[r[0]] for r in routes} <= {houses.buildings[e.route[0]] for e in train}
    seen = {episode.route for episode in houses.episodes("val_seen")}
    assert seen & set(routes) and not seen & {e.route for e in wordless_episodes(houses)}


@pytest.mark.real_data
def test_r2r_has_the_178_300_routes_of_speaker_follower():
    assert len(shortest_routes(load_dataset("r2r"))) == 178_300


def test_a_speaker_learns_to_describe_new_routes_and_to_tell_them_apart(grid, monkeypatch):
    monkeypatch.setattr(speaking, "EPOCHS", 150)
    config, test = tiny("press-lstm", **grid)[0].config, load_dataset("floor").episodes("test")
    state = torch.get_rng_state()
    speaker = speaking.load_speaker(config)
    assert torch.equal(state, torch.get_rng_state())
    assert speaker.describe([replace(e, instruction="") for e in test]) == list(test)
    assert speaker.bleu == {"test": 100}
    said = speaker.log_likelihood([replace(test[0], route=e.route) for e in test[:6]])
    assert said.argmax() == 0

    # With that speaker to judge, a follower that has learned nothing ends at the right goals.
    navigator = Trainer(tiny("speaker-follower-pragmatic", generated=0, **grid)[0].config, CPU)
    monkeypatch.setattr("vlnlib.extras.rivals.speaker_follower.CANDIDATES", 17)
    navigator.env.max_steps, near = 2, [test[k] for k in (0, 2, 6, 8)]  # one step left or right
    paths = pragmatic_paths(navigator.navigator, near, config)
    assert [path[-1] for path in paths] == [episode.route[-1] for episode in near]
    assert {len(path) for path in paths} <= {8, 10}  # it has first looked at all four neighbours


def test_bleu_by_hand():
    """4 of 5 words match, 3 of 4 pairs, 2 of 3 triples and 1 of 2 fours."""
    spoken = [Episode("a", "p", "go up the stairs now", (0,), 0)]
    written = [replace(spoken[0], instruction=x) for x in ("Go up the stairs slowly", "wait here")]
    assert speaking.bleu(spoken, written) == pytest.approx(100 * 0.2**0.25, abs=0.01)


def test_speak_writes_a_file_of_training_paths(grid, tmp_path, capsys):
    file, world = tmp_path / "spoken.json", load_dataset("floor")
    command = ["speak", str(file), "-p", "dataset", "floor", "-p", "observations", "ones"]
    assert main([*command, "--count", "0"]) == 1 and "--count 0" in capsys.readouterr().err
    assert main([*command, "--count", "7"]) == 0 and len(json.loads(file.read_text())) == 7
    for read, route in zip(read_extra_paths(file, world), wordless_episodes(world, 7), strict=True):
        assert (read.route, read.heading) == (route.route, pytest.approx(route.heading))
    assert main(command) == 1 and "exists already" in capsys.readouterr().err


def test_the_speakers_instructions_are_written_once_for_all_seeds(grid, monkeypatch):
    first, second = (job.config for job in tiny("speaker-follower", [0, 1], **grid))
    world = load_dataset("floor")
    made = speaking.on_new_routes(world, 9, first)
    assert made == speaking.load_speaker(first).describe(wordless_episodes(world, 9))
    monkeypatch.delattr(speaking.LearnedSpeaker, "describe")
    assert speaking.on_new_routes(world, 9, second) == made


def test_a_search_trains_just_as_the_agent_that_it_searches_with(grid):
    for pair in [("fast", "self-monitoring"), ("speaker-follower-pragmatic", "speaker-follower")]:
        one, other = (trained(name, 4, updates=4, generated=16, **grid).agent for name in pair)
        torch.testing.assert_close(one.state_dict(), other.state_dict(), rtol=0, atol=0)


def test_without_its_weight_the_monitor_learns_nothing(grid):
    for weight in (0.0, 0.5):
        trainer = trained("self-monitoring", 0, updates=1, monitor_weight=weight, **grid)
        trainer.loss(trainer.batch()).backward()
        assert trainer.agent.monitor.weight.grad.any() == (weight > 0)


def test_a_damaged_speaker_is_named(grid):
    config = tiny("press-lstm", **grid)[0].config
    path = speaking.speaker_file(config)[1]
    path.parent.mkdir(parents=True)
    path.write_bytes(b"not a speaker")
    with pytest.raises(VLNError, match=f"{path.name} is damaged; delete it"):
        speaking.load_speaker(config)


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [("first", "ssssrrrr"), ("alternating", "srsrsrsr"), ("later", "rrsrsr")],
)
def test_which_updates_get_the_speakers_episodes(schedule, expected):
    changes = dict(updates=len(expected), batch_size=2, generated_schedule=schedule)
    batches = BatchOrder(tiny("speaker-follower", **changes)[0].config, [1] * 13, 5)
    dealt = [batches[update].tolist() for update in range(len(expected))]
    assert "".join("s" if min(batch) >= 8 else "r" for batch in dealt) == expected
    assert Counter(n for batch in dealt for n in batch if n < 8) == Counter(range(8))


def test_low_level_actions_by_hand():
    """It faces north. The second viewpoint lies east, and the third north of that."""
    graph = graph_of([(0, 0), (2, 0), (2, 2), (0, 2)], [(0, 1), (1, 2), (0, 3)])
    env = TurningRooms(graph, torch.arange(12.0).expand(4, -1)[..., None])
    states, actions = demonstrate(env, [Episode("e", "e", "", (0, 1, 2), 0)])
    assert actions[0, :6].tolist() == [RIGHT, RIGHT, FORWARD, LEFT, FORWARD, STOP]
    seen = env.observe(states)
    assert seen.views[0, :6].flatten().tolist() == [0, 1, 2, 2, 1, 1]  # only the view ahead
    assert seen.can_advance[0, :6].tolist() == [True, True, True, False, True, False]


class Table(plug.Agent):
    """Its chances for (first exit, second exit, STOP) depend on its last action alone."""

    def __init__(self):
        super().__init__()
        self.log_p = torch.nn.Parameter(
            torch.tensor([[0.05, 0.05, 0.9], [0.1, 0.7, 0.2], [0.6, 0.3, 0.1]]).log()
        )
        self.critic = torch.nn.Linear(1, 1)

    def read(self, tokens, lengths):
        return Kept(torch.zeros(len(lengths), 1))

    def forward(self, seen, memory):
        return Decision(self.log_p[seen.previous_action], memory.h[..., None]), memory


Kept = namedtuple("Kept", "h")


def corridor():
    """3 — 1 — 0 — 2 — 4, with 4 m between neighbours. Each first exit leads towards 3 or to 0."""
    points = [(0, 0), (-4, 0), (4, 0), (-8, 0), (8, 0)]
    graph = Graph.from_links(
        list("abcde"),
        np.array([(*p, 0.0) for p in points]),
        [(0, 1), (0, 2), (1, 3), (1, 0), (2, 0), (2, 4), (3, 1), (4, 2)],
    )
    return RoomEnv(graph), Episode("e", "e", "go", (0, 2, 4), 0)


def test_beam_search_by_hand():
    env, episode = corridor()
    navigator = plug.Navigator(Table(), env, plug.Vocabulary.fit(["go"], 1))
    ((finished, explored),) = beam_search(navigator, [episode], 2)
    assert explored == [(0,), (0, 1), (0, 2), (0, 2, 4)]
    chances = {route: math.exp(x) for route, x in finished.items()}
    assert chances == pytest.approx({(0, 1): 0.6 * 0.9, (0, 2, 4): 0.3 * 0.7 * 0.2})
    assert walk_between([*explored, (0, 1)]) == [0, 1, 0, 2, 4, 2, 0, 1]


def test_the_speaker_outweighs_the_follower_whatever_their_scales():
    assert best_candidate(torch.tensor([-1.0, -1.1]), torch.tensor([-90.0, -1.0])) == 0
    assert best_candidate(torch.tensor([-1.0, -1.0, -5.0]), torch.tensor([-3.0, -2.0, -1.0])) == 1
    assert best_candidate(torch.tensor([-1.0]), torch.tensor([-1.0])) == 0


def test_progress_and_rewards_by_hand():
    now = torch.tensor([10.0, 6.0, 2.0, 15.0])
    assert true_progress(torch.tensor(10.0), now).tolist() == pytest.approx([0, 0.4, 1, -0.5])
    assert envdrop.reward(now * 0 + 8, now, torch.tensor(False)).tolist() == [-1, 1, 1, -1]
    assert envdrop.reward(now, now, torch.tensor(True)).tolist() == [-2, -2, 2, -2]


def test_rewards_alone_teach_the_way_to_the_goal():
    torch.manual_seed(0)
    (env, episode), agent = corridor(), Table()
    episodes, scores = [replace(episode, route=(0, 2))] * 32, agent.log_p
    batch = Batch(agent, env, None, False, episodes, [torch.ones(1)] * 32, *env.reset(episodes),
                    None, None)  # fmt: skip
    optimiser = torch.optim.Adam(agent.parameters(), 0.2)
    del agent.log_p
    env.max_steps = 2
    for _ in range(40):
        agent.log_p = scores.log_softmax(1)
        optimiser.zero_grad()
        envdrop.actor_critic_loss(batch).backward()
        optimiser.step()
    assert scores.argmax(1)[[2, 1]].tolist() == [1, 2]  # the second exit, and then STOP


def test_speaker_and_follower_see_through_one_mask(grid, monkeypatch):
    trainer, masks = trained("envdrop-rl", 0, updates=1, **grid), []
    speaker = SimpleNamespace(describe=lambda episodes, mask: masks.append(mask) or episodes)
    monkeypatch.setattr(envdrop, "load_speaker", lambda *_: speaker)
    batch = Batch(trainer.agent, trainer.env, trainer.navigator.reader, True, trainer.episodes,
                    None, trainer.start, None, None, None)  # fmt: skip
    views = envdrop.in_a_new_building(batch, 0.5, trainer.config).env.observe(trainer.walks).views
    assert set(masks[0].tolist()) == {0, 2} and (views == masks[0]).all()
    assert (trainer.env.observe(trainer.start).views == 1).all()


@pytest.mark.parametrize("name", ["seq2seq", "self-monitoring", "regretful", "envdrop-rl"])
def test_a_rival_learns_to_follow_simple_words(grid, name):
    sizes = dict(hidden=32, text_hidden=16, word_width=16, batch_size=30, dropout=0.0)
    trainer = trained(name, 0, updates=80, max_steps=7, word_dropout=0.0, **sizes | grid)
    while trainer.done < trainer.config.updates:
        trainer.update()
    train = trainer.dataset.episodes("train")
    paths = trainer.navigator.paths(train)
    assert sum(path[-1] == e.route[-1] for path, e in zip(paths, train, strict=True)) >= 24


def test_runs_with_the_speaker_are_recorded_and_a_search_counts_every_step(grid):
    names = ["envdrop", "speaker-follower", "speaker-follower-pragmatic"]
    names.append("press-lstm[generated_schedule=first]")
    jobs = [tiny(name, updates=2, generated=16, **grid)[0] for name in names]
    runs = study.get_runs([*jobs, *tiny("press-lstm", retold=True, updates=2, **grid)], jobs=1)
    assert all(run.record["inputs"]["speaker"] == speaking.VERSION for run in runs)
    searched, edges = runs[2].episodes("test"), load_dataset("floor").graph.edges
    assert all(edges[a, b] for path in searched.path for a, b in pairwise(path))
    assert searched.TL.tolist() == [4 * (len(path) - 1) for path in searched.path]
    assert searched.TL.min() >= 4 * 7  # there and back to three neighbours, and on to a fourth


def test_a_speakers_only_instruction_is_heard_once_by_an_agent_that_hears_three(grid):
    settings = dict(instructions=3, generated=16, generated_schedule="alternating")
    trainer = trained("press-lstm", 2, **settings | grid)
    assert all(len(texts) == 3 for texts in trainer.heard[:-16])
    assert all(a is b for a, b in zip(trainer.heard[-16:], trainer.tokens[-16:], strict=True))


def test_a_speakers_data_adds_to_a_rivals_updates_on_peoples_instructions():
    def real_updates(name):
        config = study.plan([name], "study", [0])[0].config
        order = BatchOrder(config, [1] * 600, 100 * bool(config.generated))
        return sum(int(order[update][0]) < order.real for update in range(config.updates))

    assert real_updates("speaker-follower") == real_updates("follower") == 10_000
    assert real_updates("envdrop") == real_updates("envdrop-rl") == 3200
    assert real_updates("press-spoken") == real_updates("press-bert") == 2500


def test_stored_weights_are_tested_on_the_speakers_words_if_their_run_was(grid):
    """This speaker has hardly trained, so its words are of no use to an agent that has learned."""
    settings = dict(updates=60, hidden=24, word_width=8, text_hidden=8, **grid)
    told, retold = study.get_runs(
        tiny("press-lstm", **settings) + tiny("press-lstm", retold=True, **settings)
    )
    paths = [run.episodes("test").path.tolist() for run in (told, retold)]
    assert paths[0] != paths[1]
    assert study.evaluate_run(retold).episodes("test").path.tolist() == paths[1]
