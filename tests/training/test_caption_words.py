import math

import pytest
import torch

from tests.helpers import graph_of, tiny
from vlnlib import study
from vlnlib.datasets import Dataset, Episode, load_dataset
from vlnlib.datasets.words import word_key
from vlnlib.training import captions


def two_buildings(seen, unseen):
    """Viewpoints 0 and 1 are in the training building. Each list captions one first sector."""
    graph = graph_of([(0, 0), (4, 0), (50, 0), (54, 0)], [(0, 1), (2, 3)])
    captions = [[first] + [["wall"]] * 7 for first in (seen, ["wall"], unseen, ["wall"])]
    splits = {"train": [Episode("e", "e", "go", (0, 1), 0)].copy}
    return Dataset("t", "rooms", graph, splits, captions=captions.copy, buildings=tuple("aabb"))


def test_tf_idf_by_hand():
    world, kept = two_buildings(["Sofa, sofas", "wall"], ["piano sofa"]), {}
    assert captions.caption_word_views(world, 2, kept).shape == (4, 8, 2)
    column = {word: kept["words"].tolist().index(word_key(word)) for word in ("sofa", ",", "wall")}
    assert len(kept["words"]) == 3  # the piano stands in a building that training never shows
    rare = 1 + math.log(16)  # one of the 16 training sectors has it, and all have "wall"
    weights = torch.zeros(3).index_put(
        (torch.tensor([*column.values()]),), torch.tensor([2 * rare, rare, 1])
    )
    vectors = captions._tf_idf(world, kept["words"], kept["idf"])
    torch.testing.assert_close(vectors[0], weights / weights.norm())
    assert vectors[16].tolist() == torch.eye(3)[column["sofa"]].tolist()


def test_a_stored_agent_keeps_its_own_words_in_another_world():
    kept = {}
    first = captions.caption_word_views(two_buildings(["sofa", "rug"], ["rug"]), 2, kept)
    other = captions.caption_word_views(two_buildings(["rug attic"], ["bed"]), 2, kept)
    torch.testing.assert_close(other[0, 0], first[2, 0])


def test_a_run_on_caption_words_walks_its_recorded_paths_from_its_weights(houses):
    (run,) = study.get_runs(tiny("press-lstm", observations="caption-words"))
    paths = study.load_navigator(run).paths(houses.episodes("val_unseen"))
    assert paths == run.episodes("val_unseen").path.tolist()
    assert len(set(map(tuple, paths))) > 20


@pytest.mark.real_data
def test_the_pilot_split_holds_out_training_buildings_and_has_none_of_val_unseen():
    real, pilot = load_dataset("r2r"), load_dataset("r2r-pilot")

    def buildings(dataset, split):
        return {dataset.buildings[episode.route[0]] for episode in dataset.episodes(split)}

    train, seen, unseen = (buildings(pilot, split) for split in pilot.splits)
    assert (len(train), len(unseen)) == (50, 11)
    assert seen <= train and train | unseen == buildings(real, "train")
