import base64
import io
import json
import re
from dataclasses import replace
from itertools import groupby
from types import SimpleNamespace

import matplotlib.pyplot as plt
import numpy as np
import pytest
import torch
from PIL import Image
from scipy.sparse.csgraph import dijkstra

from tests.helpers import graph_of, tiny
from tests.publish.conftest import text_of
from vlnlib import sight, viz
from vlnlib.datasets import Dataset, Episode, load_dataset
from vlnlib.datasets.render import COLOURS
from vlnlib.datasets.streets import KINDS as REAL_KINDS
from vlnlib.datasets.town import KINDS
from vlnlib.envs import RoomEnv, StreetEnv
from vlnlib.envs.baselines import demonstrate
from vlnlib.envs.street_views import ZONES, PanoramaViews, PlaceViews
from vlnlib.errors import VLNError
from vlnlib.extras.rivals import seq2seq
from vlnlib.records import Evaluation, Run
from vlnlib.study import get_runs, load_navigator, plan
from vlnlib.viz.widgets import agents_view
from vlnlib.viz.widgets.panel import question
from vlnlib.viz.widgets.sketch import Sketch
from vlnlib.viz.widgets.walks import follow, replay

STREETS = ["arc", "scout-streets"]


def shown(widget, subject, t=0):
    """All the text of a step, as a browser gets it."""
    step = json.loads(json.dumps(widget.answer(question("frame", subject, t))))
    parts = [x[part] for x in step["columns"] for part in ("decides", "reads", "sees")]
    return f"{text_of(' '.join(parts))} {step['notes']}"


def nodes_shown(player, name):
    steps = [player.frame([name], t) for t in range(player.frame([name], 0)["last"] + 1)]
    views = zip(*([column["view"]["node"] for column in x["columns"]] for x in steps), strict=True)
    return [[node for node, _ in groupby(own)] for own in views]


def follows(runs, text):
    own = viz.OwnInstruction(runs)
    return shown(own, [own.opening()["episodes"][0], text])


@pytest.mark.parametrize("experiment", ["arc", "press-bert"])
def test_the_player_shows_the_recorded_walk_with_weights_or_without(experiment, cache):
    (run,) = get_runs(tiny(experiment, updates=30))
    name, path = list(run.episodes(run.reported).path.items())[3]
    player, files = viz.EpisodePlayer([run]), set(cache.rglob("*"))
    assert nodes_shown(player, name) == [path]
    assert "probability" in shown(player, [name])
    own = follows(run, "Find the zebra.")
    assert "zebra" in own and "Warning" not in own
    long = follows(run, "Go left. " * 40 + "Find the zebra.")
    cut = experiment == "press-bert"
    assert ("reads no more than 80 tokens" in long, "zebra" not in long) == (cut, cut)
    assert set(cache.rglob("*")) == files

    (run.folder / "weights.safetensors").unlink()
    player = viz.EpisodePlayer([run])
    assert nodes_shown(player, name) == [path]
    assert f"after 0 of {len(path) - 1} moves" in shown(player, [name])
    for text in (shown(player, [name]), viz.OwnInstruction(run).still()[0].above):
        assert "takes about 1 min" in text and f"train {experiment} --profile quick" in text
    assert plt.get_fignums() == []


def test_own_instruction_takes_a_list_and_marks_the_words_that_an_agent_never_learned():
    runs = get_runs(tiny("arc", updates=1) + tiny("rconcat", updates=1))
    own, text = viz.OwnInstruction(runs), "Proceed through the crossroads; halt beside the gardens"
    attends, does_not = own.frame(["test-0", text], 0)["columns"]
    new = ["proceed", "through", "crossroads", ";", "halt", "beside", "gardens"]
    assert re.findall("<s>(.*?)</s>", attends["reads"]) == new
    assert "has not learned 7 of these 9 tokens." in attends["reads"]
    assert f"has not learned 7 of these 9 tokens: {' '.join(new)}" in does_not["reads"]
    assert "learned" not in shown(own, ["test-0", "Turn left at the corner."])


def test_the_player_shows_thoughts_as_text_in_the_episodes_that_both_runs_have(houses):
    (whole,) = get_runs(plan(["room-teacher"]))
    table = whole.evaluation("val_unseen").iloc[[5, 2]]
    said = [[f"<b>At</b> node {node} & on" for node in path] for path in table.path]
    table = table.assign(thoughts=[json.dumps(said[0]), None])
    record = whole.record | {"experiment": "thinker", "name": "thinker"}
    thinker = Run.in_memory(whole.folder, record, [Evaluation("val_unseen", table)])
    player, (name, silent) = viz.EpisodePlayer([whole, thinker]), table.index
    assert player.opening()["episodes"] == [silent, name]
    for t, thought in enumerate(said[0]):
        other, own = (text_of(x["reads"]) for x in player.frame([name], t)["columns"])
        assert (other, own) == ("", f"It thinks: {thought}")
    assert "thinks" not in shown(player, [silent])


def test_seq2seqs_actions_are_turns_and_a_step_forward(houses):
    (run,), episode = get_runs(tiny("seq2seq", epsilon=1.0)), houses.episodes("val_unseen")[0]
    p = load_navigator(run).trace(episode).probabilities[0]
    text = viz.EpisodePlayer([run]).frame([episode.id], 0)["columns"][0]["decides"]
    names = {"turn left": seq2seq.LEFT, "turn right": seq2seq.RIGHT, "forward": seq2seq.FORWARD}
    for name, action in (names | {"STOP": seq2seq.STOP}).items():
        assert f"{name} {p[action]:.2f}" in text
    assert "exit" not in text


@pytest.mark.parametrize(
    ("name", "spent"),
    [("regretful", True), ("scout-rooms", True), ("seq2seq", False), ("fast", False)],
)
def test_a_replay_is_out_of_steps_only_if_each_move_was_a_step(houses, name, spent):
    run, episode = SimpleNamespace(config=tiny(name)[0].config, trained=True), houses.held_out()[0]
    to_and_fro = [*episode.route[:2] * 4, episode.route[0]]  # eight moves, which is the limit
    assert replay(run, houses, episode, to_and_fro).out_of_steps == spent
    assert not replay(run, houses, episode, to_and_fro[:-1]).out_of_steps


def test_an_agent_that_searches_is_shown_walking_its_search(houses):
    (run,) = get_runs(tiny("follower"))
    episode = houses.episodes("val_unseen")[0]
    there_and_back = [*episode.route[:2], *episode.route]
    navigator = replace(load_navigator(run), search=lambda *_: [there_and_back])
    assert follow(run, navigator, episode).path == there_and_back


def test_one_who_acts_as_the_teacher_in_rooms_gets_full_marks(houses):
    runs, episode = get_runs(plan(["room-random"])), houses.episodes("val_unseen")[1]
    game = viz.BeTheAgent(runs)
    assert game.opening()["episodes"] == viz.EpisodePlayer(runs).opening()["episodes"]
    stances = [game.start(episode.id)["to"]]
    for action in demonstrate(RoomEnv(houses.graph), [episode])[1][0, :-1].tolist():
        moves = game.stance(stances[-1])["moves"]
        stances += [move["to"] for move in moves if str(action + 1) in move["keys"]]
    found = game.score(episode.id, [at.node for at in stances])
    scores = dict(zip(game.opening()["scores"], found["scores"], strict=True))
    assert found["verdict"] == "success" and (scores["SPL (%)"], scores["NE (m)"]) == (
        "100.0",
        "0.0",
    )


def test_a_game_names_the_failure_and_the_end_alone_gives_only_its_own_scores(town):
    game, episode = viz.BeTheAgent(get_runs(plan(["street-random"]))), town.episodes("test")[0]
    assert game.score(episode.id, episode.route[:1])["verdict"] == "failure (stopped early)"
    assert game.score(episode.id, episode.route[:1], True)["verdict"] == "failure (out of steps)"
    assert game.score_at(episode.id, episode.route[-3])["scores"][:3] == ["0.0", "2.0", "–"]
    assert game.score_at(episode.id, episode.route[-2])["won"]
    hops = dijkstra(game.dataset.graph.edges, indices=episode.route[-1], unweighted=True)
    assert game.score_at(episode.id, int(hops.argmax()))["scores"][1] == f"{hops.max():.1f}"


def test_the_playgrounds_buttons_all_differ_though_two_exits_lie_north():
    graph = graph_of([(0, 0), (-1, 9), (1, 9), (9, 0)], [(0, 1), (0, 2), (0, 3)])
    episode = Episode("e", "e", "Go.", (0, 3), 0)
    found = viz.MetricPlayground(Dataset("fork", "rooms", graph, {}), episode).change([0, 3], [0])
    assert [(x["text"], x["name"], x["keys"], x["to"]) for x in found["moves"]] == [
        ("↑ 1", "exit 1 (north)", ["1"], 1),
        ("↑ 2", "exit 2 (north)", ["2"], 2),
        ("→ 3", "exit 3 (east)", ["3", "ArrowRight"], 3),
    ]
    assert "NE (m)9.0+9.0" in text_of(found["scores"])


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
    assert "counting its captions" in agents_view.describe_view(rooms, run, 0, 0.0)
    env = RoomEnv(rooms.graph, torch.zeros(len(rooms.graph), 8, 1))
    for pose in range(0, len(env.node), 499):
        node, heading = int(env.node[pose]), float(env.heading[pose])
        rows = agents_view.in_view(rooms, run, node, heading)
        for k, name in enumerate(sight.action_names(rooms, node, heading)):
            ((where, what),) = [row for row in rows if f"exit {k + 1} " in row[0]]
            assert what == " / ".join(rooms.captions()[node][env.candidate_view[node, k]])
            assert name == f"exit {k + 1} ({where.partition(',')[0]})"


def test_an_instruction_and_a_places_name_stay_text(town):
    widget, text = viz.BeTheAgent(get_runs(plan(["street-random"]))), "<img src=x> & go"
    episode = widget.episodes["test-0"] = replace(widget.episodes["test-0"], instruction=text)
    assert text in text_of(widget.still()[0].above)
    place = text, town.graph.position[episode.route[0], :2] + (20, 0)
    assert text in text_of(Sketch(town, episode, episode.route, 90, [place]).svg([0], "red"))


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
    for name in list(player.episodes)[:12:3]:
        walks = zip(nodes_shown(player, name), player.tables, strict=True)
        same += [path == table.path[name] for path, table in walks]
    assert same.count(False) <= 1  # another processor's rounding may tip a close decision
    assert "attention:" in shown(player, [name])
    assert "zebra" in follows(runs[-1], "Pass the zebra, and stop.")
    assert not [path for path in cache.rglob("*") if path.is_file()]
