"""A user's agents, heads, observations and data sets, in the study's loop, tables and widgets."""

import warnings
from collections import namedtuple
from dataclasses import replace
from functools import partial

import matplotlib.pyplot as plt
import numpy as np
import pytest
import torch
from scipy.sparse.csgraph import dijkstra
from torch import nn

from tests.helpers import CPU, assert_same_run, tiny
from vlnlib import plug, study, viz
from vlnlib.datasets import Dataset, Episode, Graph
from vlnlib.envs import PlaceViews, RoomEnv, StreetEnv, no_views
from vlnlib.envs.baselines import teacher_paths
from vlnlib.errors import VLNError
from vlnlib.models.streets import ARC
from vlnlib.recipes.press import build_press
from vlnlib.study.keys import folder_name, inputs
from vlnlib.training.config import Config
from vlnlib.training.loop import Trainer

Memory = namedtuple("Memory", "h")


class Angles(plug.Agent):
    """It takes one step at a time, has no attention, and steers by angles alone."""

    def __init__(self, parts, width):
        super().__init__()
        self.words, size = parts.words()
        self.first, self.decoder = nn.Linear(size, width), nn.GRUCell(width, width)
        self.query, self.head = nn.Linear(width, 4), parts.head(width)

    def read(self, tokens, lengths):
        return Memory(self.first((self.words(tokens) * (tokens > 0)[..., None]).sum(1)))

    def forward(self, seen, memory):
        assert seen.is_candidate.shape[1] == 1
        h = self.decoder(memory.h, memory.h)[:, None]
        moves = (seen.candidate_angles * self.query(h)[:, :, None]).sum(-1)
        log_p = self.head(h, moves.masked_fill(~seen.is_candidate, -1e4))
        return plug.Decision(log_p, h[..., :0]), Memory(h[:, 0])


def grid():
    """Nine by nine rooms. Some routes go out and come back, so they are no shortest paths."""
    xyz = np.array([(4.0 * x, 4.0 * y, 0) for y in range(9) for x in range(9)])
    graph = Graph.from_links(
        list(map(str, range(81))), xyz, np.argwhere(abs(xyz - xyz[:, None]).sum(2) == 4)
    )
    ways = {"left": (0, -1, -2), "right": (0, 1, 2), "ahead and back": (0, 9, 18, 9, 0, -9)}

    def episodes(*starts):
        return [
            Episode(f"{s}-{k}", f"{s}-{k}", text, tuple(s + x for x in way), 0)
            for s in starts
            for k, (text, way) in enumerate(ways.items())
        ]

    splits = {"train": partial(episodes, 21, 22, 30), "val_unseen": partial(episodes, 40, 50)}
    return Dataset("grid", "rooms", graph, splits)


@pytest.fixture
def angles():
    plug.register_agent("angles", "rooms")(lambda parts, width=24: Angles(parts, width))
    plug.register_experiment("angles", "Angles", "rooms", agent="angles")
    plug.register_dataset("grid", grid(), teacher="route")


@pytest.mark.parametrize("epsilon", [1.0, 0.6])
def test_a_stepwise_agent_learns_routes_that_double_back(angles, epsilon):
    sizes = dict(dataset="grid", updates=80, optimiser="adam", batch_size=9)
    (run,) = study.get_runs(study.plan(["angles"], epsilon=epsilon, **sizes))
    assert (run.changes["observations"], run.config.teacher) == ("exits", "route")
    assert "teacher" not in run.changes and study.recorded_runs("quick") == [run]
    assert run.episodes("val_unseen").path["40-2"] == [40, 49, 58, 49, 40, 31]
    assert run.episodes("val_unseen").nDTW.mean() == 100


def test_a_step_at_a_time_gives_the_loss_of_whole_walks(monkeypatch):
    trainer, batch = Trainer(tiny("arc", dropout=0.0)[0].config, CPU), torch.arange(6)
    whole = trainer.loss(batch).item()
    monkeypatch.setattr(ARC, "whole_walks", False)
    assert trainer.loss(batch).item() == pytest.approx(whole, rel=1e-5)


def test_the_route_teacher_returns_to_the_next_node_that_was_missed():
    world = grid()
    env, (episode,) = RoomEnv(world.graph), world.episodes("val_unseen")[2:3]
    assert teacher_paths(env, [episode]) == [[40, 31]]
    env.follows_route = True
    assert teacher_paths(env, [episode]) == [list(episode.route)]
    state, routes = env.reset([episode])
    path = []
    for forced in (49, 48, None, None, None, None, None):  # the second step leaves the route
        routes = env.remaining(state, routes)
        exits = world.graph.neighbours[env.node[state.pose].item()].tolist()
        action = torch.tensor([exits.index(forced)]) if forced else env.teacher(state, routes)
        state = env.step(state, action)
        path.append(env.node[state.pose].item())
    assert path[3:] == [58, 49, 40, 31]
    assert env.teacher(state, env.remaining(state, routes)).item() == env.stop


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (dict(max_steps=5), "3 of the 9 routes of grid train need more .* set max_steps to 6"),
        (dict(teacher="shortest"), "shorter way than 3 of the 9 routes .* set teacher to route"),
    ],
)
def test_routes_that_the_teacher_cannot_show_get_a_warning(angles, changes, message):
    with pytest.warns(match=message):
        Trainer(study.plan(["angles"], dataset="grid", **changes)[0].config, CPU)


def test_a_users_run_works_in_every_table_plot_and_widget(angles):
    with warnings.catch_warnings(action="error"):
        asked = study.plan(["angles", "room-random"], "quick", [0, 1], dataset="grid", updates=3)
        runs = study.get_runs(asked + study.plan(["scout-rooms"], dataset="grid", updates=3))
    mine, split = runs[:2], "val_unseen"
    assert study.recorded_runs("quick")[:2] == mine
    assert viz.score_table(runs, split).index[0].startswith("Angles [")
    assert "the graph's geometry alone" in viz.describe(runs, split)
    assert viz.outcome_table(runs, split).filter(regex="^(?!did not learn)").shape == (3, 5)
    navigator, episode = study.load_navigator(mine[0]), grid().episodes(split)[0]
    assert navigator.paths([episode]) == [mine[0].episodes(split).path[episode.id]]
    for draw in (
        partial(viz.plot_scores, runs, split, ["SPL"]),
        partial(viz.plot_curves, runs),
        partial(viz.plot_outcomes, runs, split),
        partial(viz.plot_breakdown, runs, split, "building"),
        partial(viz.plot_episode, runs, episode.id),
        partial(viz.plot_attention, navigator.trace(episode), ["step"], "no attention"),
        partial(viz.plot_paths, grid(), episode, {"by id": ["40", "39"]}),
    ):
        figure = draw()
        figure.canvas.draw()  # without `use_theme`, nothing may lie outside the figure
        drawn, page = figure.get_tightbbox(), figure.bbox_inches.padded(0.05)
        assert page.contains(*drawn.min) and page.contains(*drawn.max), draw.func.__name__
        plt.close()
    assert "This agent has no attention" in viz.EpisodePlayer(runs[:4]).still()[0].above
    assert "Step 1 of at most 8" in viz.BeTheAgent(mine).still()[0].above
    assert "probability" in viz.OwnInstruction(mine[0], "left").still()[0].above
    assert "100.0" in viz.MetricPlayground(grid(), episode).still()[0].above


def test_an_agents_own_setting_is_typed_and_part_of_its_name(angles):
    names = [study.plan(["angles"], width=width)[0].experiment for width in (24, 8)]
    assert names == ["angles", "angles[width=8]"]
    assert Trainer(study.plan(["angles"], width=8)[0].config, CPU).agent.query.in_features == 8
    with pytest.raises(VLNError, match="width = 'wide': it must be of the same type as 24"):
        study.plan(["angles"], width="wide")
    with pytest.warns(match="width has no effect on press-lstm,"):
        assert study.plan(["angles", "press-lstm"], width=8)[1].experiment == "press-lstm"


def test_a_users_head_and_observations_train_on_two_cores_as_on_one(town, tmp_path, monkeypatch):
    class Sharper(plug.OneBranch):
        def forward(self, state, moves):
            return super().forward(state, self.sharpness * moves)

    @plug.register_head("sharper")
    def sharper(width, sharpness=2.0):
        head = Sharper(width)
        head.sharpness = sharpness
        return head

    @plug.register_observations(
        "compass", "streets", "a compass", encoder=lambda view: (nn.Identity(), 2)
    )
    def compass(dataset, env):
        angle = env.heading.float().deg2rad()
        return lambda state: torch.stack([angle.sin(), angle.cos()], -1)[state.pose]

    changes = dict(head="sharper", observations="compass", updates=3, hidden=8)
    asked = study.plan(["ga"], seeds=[0, 1], **changes)
    runs = study.get_runs(asked, jobs=2)
    agent = study.load_navigator(runs[0]).agent
    assert (agent.head.sharpness, agent.gate.out_features) == (2.0, 2)
    assert "a compass" in viz.describe(runs, "test")
    monkeypatch.setenv("VLN_CACHE", str(tmp_path / "other"))
    assert_same_run(study.get_runs(asked[:1])[0], runs[0])
    plug.register_head("sharper")(lambda width: plug.OneBranch(width))
    assert study.recorded_runs("quick") == []


@pytest.mark.parametrize(
    ("declare", "message"),
    [
        (lambda: plug.register_agent("arc", "streets")(lambda parts: 0), "'arc' is one of the"),
        (lambda: plug.register_dataset("r2r", grid()), "'r2r' is one of the study's"),
        (lambda: plug.register_head("../up")(lambda width: 0), "can't be the name"),
        (lambda: plug.register_agent("a", "caves")(lambda parts: 0), "setting = 'caves'"),
        (lambda: plug.register_agent("a", "rooms")(lambda parts, hiden: 0), "hiden .* new setting"),
        (lambda: plug.register_agent("a", "rooms")(lambda parts, hidden=9: 0), "of Config"),
        (lambda: plug.register_experiment("a", "A", "rooms"), "must name an agent"),
        (lambda: Config(agent="mine"), "no street agent 'mine'"),
        (lambda: study.plan(["arc"], dataset="mine"), "no data set 'mine'"),
        (lambda: study.plan(["arc"], dataset="houses"), "an experiment for streets"),
    ],
)
def test_a_bad_declaration_or_an_unknown_name_is_an_error(declare, message):
    with pytest.raises(VLNError, match=message):
        declare()


def test_a_street_environment_says_when_it_is_blind(town):
    episodes = town.episodes("dev")[:2]

    def view(*views):
        env = StreetEnv(town.graph, episodes, *views)
        return env.observe(env.reset(episodes)[0]).view

    with pytest.warns(match="without views, so its agent is blind"):
        assert not view().any()
    with warnings.catch_warnings(action="error"):
        assert not view(no_views).any() and view(partial(PlaceViews, town)).any()


def test_a_navigator_refuses_episodes_of_another_world(houses):
    navigator, own = Trainer(tiny("press-lstm")[0].config, CPU).navigator, houses.episodes("train")
    for foreign in (grid().episodes("train")[2], replace(own[0], route=(10**6,))):
        for walk in (navigator.trace, lambda episode: navigator.paths([episode])):
            with pytest.raises(VLNError, match="is from another world"):
                walk(foreign)
    start_and_goal = replace(own[0], route=(own[0].route[0], own[0].route[-1]))
    assert navigator.paths([start_and_goal]) == navigator.paths(own[:1])


def test_going_back_to_a_settings_default_is_a_change_from_its_experiment(angles):
    plug.register_experiment("wide", "Wide", "rooms", agent="angles", width=48)
    (usual,), (narrow,) = study.plan(["wide"]), study.plan(["wide"], width=24)
    assert (usual.experiment, narrow.experiment) == ("wide", "wide[width=24]")


def test_an_experiment_that_sets_what_its_agent_never_reads_gets_a_warning(angles):
    plug.register_experiment("deaf", "Deaf", "rooms", agent="angles", stop_threshold=0.2)
    with pytest.warns(match="stop_threshold has no effect on deaf"):
        study.plan(["deaf"])


def test_a_declarations_options_are_part_of_its_identity():
    def identity(**options):
        plug.register_agent("angles", "rooms", **options)(lambda parts: Angles(parts, 4))
        return Config(dataset="houses", agent="angles", observations="exits").kind.identity

    assert identity() == identity() != identity(hears="together")


def test_an_agent_scored_elsewhere_is_named_apart_from_one_trained_there(angles):
    (run,) = study.get_runs(study.plan(["angles"], updates=2, observations="exits"))
    moved = study.evaluate_run(run, "grid")
    assert moved.experiment == "angles[dataset=grid,observations=exits,trained_on=houses,updates=2]"
    assert study.evaluate_run(moved, "houses").experiment.count("trained_on") == 0


def test_the_inputs_of_observations_may_have_arguments_of_their_own(tmp_path):
    inputs = partial(lambda folder: {"files": len(list(folder.glob("*.txt")))}, folder=tmp_path)
    register = plug.register_observations("mine", "rooms", "mine", lambda view: None, inputs=inputs)
    register(lambda dataset: None)
    (job,) = tiny("press-lstm", observations="mine")
    before = folder_name(job)
    (tmp_path / "new.txt").touch()
    assert folder_name(job) != before


def test_an_agent_can_have_a_loss_of_its_own_and_a_variant_of_an_experiment_its_changes():
    def loss(batch, epsilon, weight=2.0):
        return weight * batch.imitation_loss(epsilon)

    plug.register_agent("doubled", "rooms", loss=loss)(build_press)
    plug.register_variant("doubled", "Doubled", "press-lstm", agent="doubled", weight=3.0)
    mine, usual = (
        Trainer(tiny(name)[0].config, CPU).update() for name in ("doubled", "press-lstm")
    )
    assert mine == pytest.approx(3 * usual)


def test_a_users_speaker_supplies_the_generated_episodes():
    @plug.register_speaker("echo", "streets")
    def echo(dataset, count, word="hello"):
        return [replace(e, instruction=word) for e in dataset.episodes("train")[:count]]

    (job,) = tiny("arc", generated=20, generated_style="echo", word="bye")
    assert [e.instruction for e in Trainer(job.config, CPU).episodes[-20:]] == ["bye"] * 20
    assert "speaker" in inputs(job.config)


@pytest.mark.parametrize("experiment", ["arc", "press-lstm-tf"])
def test_a_heads_auxiliary_loss_gets_its_state_and_the_distance_to_the_goal(experiment):
    seen = []

    class Gauging(plug.OneBranch):
        def auxiliary_loss(self, state, metres_left):
            seen.append((self.stop(state)[:, 0].detach(), metres_left))
            return state[:, 0] * 0 + 7

    plug.register_head("gauging", version=1)(lambda width: Gauging(width))
    plain, gauging = (
        Trainer(tiny(experiment, dropout=0.0, head=head)[0].config, CPU)
        for head in ("one-branch", "gauging")
    )
    assert gauging.update() == pytest.approx(plain.update() + 7, abs=1e-4)
    ((stop_scores, left),) = seen
    graph, episodes = plain.dataset.graph, [plain.episodes[i] for i in plain.order[0]]
    to_goal = [dijkstra(graph.edges, indices=e.route[0])[e.route[-1]] for e in episodes]
    assert left[: len(episodes)].tolist() == pytest.approx(to_goal, abs=0.01)
    assert len(stop_scores) == len(left) and (left == 0).sum() == len(episodes)
