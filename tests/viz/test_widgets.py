from dataclasses import replace

import matplotlib.pyplot as plt
import pytest

from tests.helpers import ROOT, tiny
from vlnlib import viz
from vlnlib.envs.baselines import demonstrate
from vlnlib.errors import VLNError
from vlnlib.study import get_runs, plan
from vlnlib.study.weights import with_weights
from vlnlib.viz.widgets import sight


@pytest.mark.parametrize("experiment", ["arc", "press-bert"])
def test_the_player_shows_the_recorded_walk_with_weights_or_without(experiment, cache):
    (run,) = get_runs(tiny(experiment, updates=30))
    recorded = run.episodes(run.config.splits[1]).path
    player, files = viz.EpisodePlayer([run]), set(cache.rglob("*"))
    player.episode.value = recorded.index[3]
    assert [walk.path for walk in player.walks.values()] == [recorded.iloc[3]]
    assert "probability" in player.text.value
    assert "zebra" in viz.OwnInstruction(run, "Find the zebra.").text.value
    assert set(cache.rglob("*")) == files

    (run.folder / "weights.safetensors").unlink()
    player = viz.EpisodePlayer([run])
    assert [walk.path for walk in player.walks.values()] == [recorded.iloc[0]]
    for widget in (player, viz.OwnInstruction(run)):
        assert "takes about 1 min" in widget.text.value
        assert f"train {experiment} --profile quick" in widget.text.value
    assert plt.get_fignums() == []


@pytest.mark.parametrize("experiment", ["street-random", "room-random"])
def test_one_who_acts_as_the_teacher_gets_full_marks(experiment):
    widget = viz.BeTheAgent(get_runs(tiny(experiment)))
    widget.number.value = 2
    *moves, stop = demonstrate(widget.env, widget.episodes[1:2])[1][0].tolist()
    for action in moves:
        widget.moves[action].click()
    assert "you" not in widget.text.value
    widget.stop.click()
    mine = widget.text.value.split("<tr>")[2]
    assert ">you<" in mine and mine.count(">100.0<") >= 5 and stop == widget.env.stop


def test_an_instruction_stays_text():
    widget = viz.BeTheAgent(get_runs(tiny("room-random")))
    widget.episodes[0] = replace(widget.episodes[0], instruction="<img src=x> & go")
    widget.restart()
    assert "&lt;img src=x&gt; &amp; go" in widget.text.value


def test_sides_are_relative_to_the_heading(town):
    assert [sight.side(angle) for angle in (10, 90, -90, 200)] == [
        "ahead",
        "right",
        "left",
        "behind",
    ]
    node = town.episodes("dev")[0].route[0]
    way = town.graph.headings[node, 0]
    assert sight.exits(town, node, way)[0] == "1: ahead"
    assert sight.exits(town, node, way + 90)[0] == "1: left"


def test_runs_that_do_not_fit_are_named():
    street, room = get_runs(tiny("street-random") + tiny("room-random"))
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
def test_the_showcase_agents_walk_real_data_with_no_training_and_no_features(names, cache):
    runs = get_runs(plan(names, "study", [0]))
    player, same = viz.EpisodePlayer(runs), []
    for episode in player.episode.options[:12:3]:
        player.episode.value = episode
        walks = zip(player.walks.values(), player.tables.values(), strict=True)
        same += [walk.path == table.path[episode] for walk, table in walks]
    assert same.count(False) <= 1  # another processor's rounding may tip a close decision
    assert "attention:" in player.text.value and "showcase agent" in player.text.value
    assert "zebra" in viz.OwnInstruction(runs[-1], "Pass the zebra, and stop.").text.value
    assert not [path for path in cache.rglob("*") if path.is_file()]


def test_the_showcase_is_small_and_is_never_passed_off_as_the_published_run():
    assert sum(f.stat().st_size for f in ROOT.glob("results/showcase/*/*")) < 10**7
    (published,) = get_runs(plan(["arc"], "study", [0]))
    twin = with_weights(published)
    assert (published.origin, twin.origin, twin.config) == (
        "published",
        "showcase",
        published.config,
    )
    assert "showcase agents" in viz.describe([twin], "test")
