import base64
import io
import re
from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import pytest
import torch
from PIL import Image

from tests.helpers import ROOT, graph_of, tiny
from vlnlib import sight, viz
from vlnlib.datasets import Episode, load_dataset
from vlnlib.datasets.render import COLOURS
from vlnlib.datasets.streets import KINDS as REAL_KINDS
from vlnlib.datasets.town import KINDS
from vlnlib.envs import RoomEnv, StreetEnv
from vlnlib.envs.baselines import demonstrate
from vlnlib.envs.street_views import ZONES, PanoramaViews, PlaceViews
from vlnlib.envs.streets import ACTIONS, FORWARD, LEFT
from vlnlib.errors import VLNError
from vlnlib.extras.rivals import seq2seq
from vlnlib.study import get_runs, load_navigator, plan
from vlnlib.study.weights import with_weights
from vlnlib.viz.widgets import agents_view
from vlnlib.viz.widgets.panel import Pad
from vlnlib.viz.widgets.person import Pedestrian
from vlnlib.viz.widgets.walks import follow

STREETS = ["arc", "scout-streets"]


@pytest.mark.parametrize("experiment", ["arc", "press-bert"])
def test_the_player_shows_the_recorded_walk_with_weights_or_without(experiment, cache):
    (run,) = get_runs(tiny(experiment, updates=30))
    recorded = run.episodes(run.config.splits[1]).path
    player, files = viz.EpisodePlayer([run]), set(cache.rglob("*"))
    player.episode.value = recorded.index[3]
    assert [walk.path for walk in player.walks] == [recorded.iloc[3]]
    assert "probability" in player.text.value
    own = viz.OwnInstruction(run, "Find the zebra.").text.value
    assert "zebra" in own and "Warning" not in own
    long = viz.OwnInstruction(run, "Go left. " * 40 + "Find the zebra.").text.value
    cut = experiment == "press-bert"
    assert ("reads no more than 80 tokens" in long, "zebra" not in long) == (cut, cut)
    assert set(cache.rglob("*")) == files

    (run.folder / "weights.safetensors").unlink()
    player = viz.EpisodePlayer([run])
    assert [walk.path for walk in player.walks] == [recorded.iloc[0]]
    assert f"after 0 of {len(recorded.iloc[0]) - 1} moves" in player.text.value
    for text in (player.details.value, viz.OwnInstruction(run).text.value):
        assert "takes about 1 min" in text and f"train {experiment} --profile quick" in text
    assert plt.get_fignums() == []


def test_seq2seqs_actions_are_turns_and_a_step_forward():
    (run,) = get_runs(tiny("seq2seq-tf"))
    player = viz.EpisodePlayer([run])
    p = player.walks[0].trace.probabilities[0]
    names = {"turn left": seq2seq.LEFT, "turn right": seq2seq.RIGHT, "forward": seq2seq.FORWARD}
    for name, action in (names | {"STOP": seq2seq.STOP}).items():
        assert f"{name} {p[action]:.2f}" in player.text.value
    assert "exit" not in player.text.value


def test_an_agent_that_searches_is_shown_walking_its_search(houses):
    (run,) = get_runs(tiny("follower"))
    episode = houses.episodes("val_unseen")[0]
    there_and_back = [*episode.route[:2], *episode.route]
    navigator = replace(load_navigator(run), search=lambda *_: [there_and_back])
    assert follow(run, navigator, episode).path == there_and_back


def test_one_who_acts_as_the_teacher_in_rooms_gets_full_marks():
    game = viz.BeTheAgent(get_runs(plan(["room-random"])))
    game.number.value = 2
    for action in demonstrate(game.env, game.episodes[1:2])[1][0, :-1].tolist():
        buttons = [one for column in game.pad.columns for one in column.children]
        next(one for one in buttons if one.description.startswith(f"{action + 1}: ")).click()
    assert ">you<" not in game.text.value
    game.stop.click()
    mine = game.text.value.split("<tr>")[2]
    assert ">you<" in mine and mine.count(">100.0<") >= 5
    assert "<b>Success.</b>" in game.text.value and "NE (m)" in game.text.value


def test_a_game_says_failure_and_out_of_steps():
    game = viz.BeTheAgent(get_runs(plan(["street-random"], max_steps=30)))
    game.stop.click()
    assert "Failure (stopped early)." in game.text.value and "SPD (hops)" in game.text.value
    game.restart()
    for _ in range(31):
        game.person.act(LEFT)
    game.refresh()
    assert "Failure (out of steps)." in game.text.value and game.person.steps == 30


def test_a_person_who_obeys_the_towns_instructions_always_arrives(town):
    """They go by the words, by the number of streets, and by the list of what is in view."""
    episodes, (run,) = town.episodes("test"), get_runs(tiny("arc", updates=1))
    env, had_to_turn = StreetEnv(town.graph, episodes), []

    def seen():
        return dict(agents_view.in_view(town, run, person.node, person.heading))

    for episode in episodes:
        person, text = Pedestrian(env, episode), episode.instruction.lower()
        if re.match("turn around|face the other", text):
            person.act(LEFT)
        for way in re.findall("left|right|straight", text):
            while seen()["streets"].count(",") == 1:
                person.act(FORWARD)
            had_to_turn += [episode.id] * (not person.can(FORWARD))
            if way != "straight":
                person.act(ACTIONS.index(way))
            person.act(FORWARD)
        kind = re.search("bank|park|cafe|church", text)[0]
        while not any(x == kind and re.search(", [46] m", at) for at, x in seen().items()):
            assert person.can(FORWARD), episode.id
            person.act(FORWARD)
        # At the town's outer corners a landmark may stand 4 m from the node before the goal.
        corner = any(at.endswith(", 4 m") and x == kind for at, x in seen().items())
        assert tuple(person.path) == episode.route[: -1 if corner else None]
    assert episodes[10].id in had_to_turn


def test_a_person_faces_along_a_street_whose_link_is_mislabelled():
    """At a real junction, the link straight on may point further off than a side street."""
    points = [(0, -20), (0, -10), (0, 0), (0, 10), (0, 20), (10, 0), (20, 0)]
    graph = graph_of(points, [(0, 1), (1, 2), (2, 3), (3, 4), (2, 5), (5, 6)])
    graph.headings[2, :2] = 309, 35
    episode = Episode("e", "e", "Go straight.", (1, 2, 3), 0)
    person = Pedestrian(StreetEnv(graph, [episode]), episode)
    person.act(FORWARD)
    assert person.news().endswith("came from is behind. Other streets: ahead; to the right.")
    person.act(FORWARD)
    assert person.path == [1, 2, 3]


def test_the_towns_list_and_strip_hold_just_what_the_agents_pixels_do(town):
    env, (run,) = StreetEnv(town.graph), get_runs(tiny("arc", updates=1))
    strips = ((PanoramaViews(town, env).table + 1) * 127.5).round().permute(0, 2, 3, 1).numpy()
    for strip, node, heading in zip(strips, env.node.tolist(), env.heading.tolist(), strict=True):
        bars = {kind for kind, x in zip(KINDS, COLOURS, strict=False) if (strip == x).all(2).any()}
        assert {kind for _, kind in agents_view.in_view(town, run, node, heading)[1:]} == bars
    png = re.search("base64,([^']+)", agents_view.describe_view(town, run, node, heading))[1]
    assert (np.array(Image.open(io.BytesIO(base64.b64decode(png))))[::5, ::5] == strip).all()


@pytest.mark.real_data
def test_on_real_streets_the_list_is_the_agents_vector_in_words():
    streets, (arc, scout) = load_dataset("map2seq-small"), get_runs(plan(STREETS, "study", [0]))
    env = StreetEnv(streets.graph)
    table, found = PlaceViews(streets, env).table, 0
    for pose in range(0, len(table), len(table) // 100):
        here = int(env.node[pose]), float(env.heading[pose])
        rows = dict(agents_view.in_view(streets, arc, *here))
        nearness = table[pose, : len(ZONES) * len(REAL_KINDS)].view(len(ZONES), -1).tolist()
        for zone, row in zip(ZONES, nearness, strict=True):
            listed = dict(re.findall(r"(\w[a-z ]*) (\d+) m", rows.get(zone, "")))
            far = {kind: 30 * (1 - x) for kind, x in zip(REAL_KINDS, row, strict=True) if x}
            assert {kind: int(x) for kind, x in listed.items()} == pytest.approx(far, abs=0.51)
            found += len(far)
    assert found > 100
    assert "names" not in rows and "names" in dict(agents_view.in_view(streets, scout, *here))


@pytest.mark.real_data
def test_in_r2r_each_exit_is_listed_with_all_three_captions_of_the_view_that_it_gets():
    rooms, (run,) = load_dataset("r2r"), get_runs(plan(["press-lstm"], "study", [0]))
    env = RoomEnv(rooms.graph, torch.zeros(len(rooms.graph), 8, 1))
    for pose in range(0, len(env.node), 499):
        node, heading = int(env.node[pose]), float(env.heading[pose])
        rows = agents_view.in_view(rooms, run, node, heading)
        for k, name in enumerate(sight.action_names(rooms, node, heading)):
            ((where, what),) = [row for row in rows if f"exit {k + 1} " in row[0]]
            assert what == " / ".join(rooms.captions()[node][env.candidate_view[node, k]])
            assert name == f"exit {k + 1} ({where.partition(',')[0]})"


def test_a_pad_keeps_each_direction_in_its_place_and_ignores_a_click_that_comes_too_late():
    pressed = []
    pad = Pad(sight.SIDES, pressed.append)
    pad.offer([2, 0, 2], numbered=True)
    first, second = pad.columns[2].children
    assert (first.description, second.description) == ("1: right", "3: right")
    second.click()
    pad.offer([4, 2])
    for one in (first, second, pad.columns[0].children[0]):
        one.click()
    assert pressed == [2, 1]


def test_an_instruction_stays_text():
    widget = viz.BeTheAgent(get_runs(plan(["room-random"])))
    widget.episodes[0] = replace(widget.episodes[0], instruction="<img src=x> & go")
    widget.restart()
    assert "&lt;img src=x&gt; &amp; go" in widget.text.value


def test_sides_are_relative_to_the_heading():
    assert [sight.side(angle) for angle in (10, 90, -90, 200)] == [
        "ahead",
        "right",
        "left",
        "behind",
    ]


def test_runs_that_do_not_fit_are_named():
    street, room = get_runs(plan(["street-random", "room-random"]))
    with pytest.raises(VLNError, match="one data set"):
        viz.EpisodePlayer([street, room])
    with pytest.raises(VLNError, match="need room experiments"):
        viz.EpsilonSlider([street])
    with pytest.raises(VLNError, match="no episode 'nowhere'"):
        viz.plot_episode([room], "nowhere")


@pytest.mark.real_data
@pytest.mark.parametrize(
    "names",
    [["arc", "arc-l2stop"], ["scout-streets"], ["press-lstm", "press-bert"], ["scout-rooms"]],
)
def test_the_shipped_agents_walk_real_data_with_no_training_and_no_features(names, cache):
    runs = get_runs(plan(names, "study", [0]))
    player, same = viz.EpisodePlayer(runs), []
    for episode in player.episode.options[:12:3]:
        player.episode.value = episode
        walks = zip(player.walks, player.tables.values(), strict=True)
        same += [walk.path == table.path[episode] for walk, table in walks]
    assert same.count(False) <= 1  # another processor's rounding may tip a close decision
    assert "attention:" in player.text.value
    assert ("showcase agent" in player.details.value) == ("arc" not in names)
    assert "zebra" in viz.OwnInstruction(runs[-1], "Pass the zebra, and stop.").text.value
    assert not [path for path in cache.rglob("*") if path.is_file()]


def test_the_showcase_is_small_and_is_never_passed_off_as_the_published_run():
    assert sum(f.stat().st_size for f in ROOT.glob("results/showcase/*/*")) < 10**7
    published, whole = get_runs(plan(["scout-streets", "arc"], "study", [0]))
    assert with_weights(whole) is whole
    twin = with_weights(published)
    assert (published.origin, twin.origin, twin.config) == (
        "published",
        "showcase",
        published.config,
    )
    assert "showcase agents" in viz.describe([twin], "test")
