import numpy as np
import pytest
import torch

from vlnlib import scenes
from vlnlib.analysis.learning import collapses
from vlnlib.analysis.looking import first_look
from vlnlib.envs import StreetEnv
from vlnlib.errors import VLNError
from vlnlib.scenes import features
from vlnlib.scenes.features import drawn_streets
from vlnlib.study import compare, get_runs, load_navigator, plan
from vlnlib.vision import Panorama, view


@pytest.mark.parametrize(
    ("world", "split", "metric"), [("town", "test", "TC"), ("houses", "val_unseen", "SPL")]
)
def test_in_the_recorded_runs_pixels_beat_no_sight(world, split, metric):
    runs = get_runs(plan([f"{world}-pixels", f"{world}-blind"], "study"))
    assert [run.origin for run in runs] == ["published"] * 6 and not collapses(runs)
    assert compare(runs, f"{world}-pixels", f"{world}-blind", split, metric).verdict == "holds"
    ours, papers = runs[0].config, plan(["arc", "press-bert"], "paper", [0])[world == "houses"]
    assert ours.source.encoder == papers.config.source.encoder


def test_a_street_agent_gets_the_features_of_what_lies_ahead(town):
    episode = town.episodes("dev")[1]
    env = StreetEnv(town.graph, [episode], lambda env: drawn_streets(town, env, {"drawn": True}))
    seen = env.observe(env.reset([episode])[0]).view[0, 0].numpy()
    panorama = Panorama(scenes.draw(town, episode.route[0], 1280, 46))
    ahead = view(panorama, episode.heading, size=features.STREET_SLICE, fov=90)
    assert episode.heading == 90 and seen.shape == (52, 52)
    np.testing.assert_allclose(
        seen[:, 11:41], features.backbone().street_map(ahead[None]), atol=0.02
    )


def test_the_shipped_agent_walks_todays_pictures_as_recorded_and_draws_no_others(houses, cache):
    """If this fails after a change to the houses' pictures, raise `features.VERSION`."""
    run = get_runs(plan(["houses-pixels"], "study", [0]))[0]
    navigator, episodes = load_navigator(run), houses.episodes("val_unseen")[:9]
    recorded = run.episodes("val_unseen").path[[episode.id for episode in episodes]]
    paths = navigator.paths(episodes)
    assert sum(a != b for a, b in zip(paths, recorded, strict=True)) <= 1  # rounding may tip one
    files = sorted(cache.glob("features/drawn-*/*"))
    assert {int(file.stem) for file in files} <= {node for path in paths for node in path} | {
        houses.episodes("train")[0].route[0]
    }

    episode = next(e for e in episodes if e.heading == 0)
    node, trace = episode.route[0], navigator.trace(episode)
    before = features.node_features(houses, node)
    (files[0].parent / f"{node}.safetensors").write_bytes(b"cut short")
    np.testing.assert_array_equal(features.node_features(houses, node), before)
    ways = houses.graph.headings[node, : houses.graph.degree[node]]
    look = first_look(navigator, episode.instruction, before, ways)
    moves = trace.probabilities[0, : len(ways)]
    chances = look.choice[12 + np.round(ways / 30).astype(int) % 12]
    torch.testing.assert_close(chances, moves / moves.sum(), atol=0.1, rtol=0)
    with pytest.raises(VLNError, match="this agent sees"):
        first_look(navigator, "Go.", before[:, :100], ways)
