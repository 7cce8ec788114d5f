from random import Random
from types import SimpleNamespace

import pandas as pd
import pytest

from vlnlib.analysis import ngrams, papers
from vlnlib.datasets import Dataset, Episode, load_dataset

SPLITS = {
    "train": ["Go up the  stairs"],
    "val": ["go down the stairs", "go up", "stop", "wait over there"],
}
EPISODES = {s: [Episode(t, t, t, (), 0) for t in texts] for s, texts in SPLITS.items()}
DATA = Dataset("words", "rooms", None, {split: found.copy for split, found in EPISODES.items()})


def test_overlap_and_novelty_by_hand():
    assert ngrams.overlap(DATA, "val", 1) == pytest.approx(100 * 4 / 9)
    assert ngrams.overlap(DATA, "val", 2) == pytest.approx(100 * 2 / 6)
    assert ngrams.novelty(DATA, "val", 2).tolist() == pytest.approx([200 / 3, 0, 0, 100])


def test_a_lead_on_the_newer_half_by_hand(monkeypatch):
    def run(name, successes):
        table = pd.DataFrame({"path_id": SPLITS["val"], "SR": successes}, SPLITS["val"])
        config = SimpleNamespace(dataset="houses", seed=0)
        return SimpleNamespace(
            experiment=name, config=config, trained=False, scores=lambda split: table
        )

    monkeypatch.setattr("vlnlib.analysis.facts.load_dataset", lambda name: DATA)
    monkeypatch.setattr(
        "vlnlib.analysis.statistics.places_of", lambda *_: dict.fromkeys(SPLITS["val"], 0)
    )
    runs = [run("a", [100, 100, 100, 100]), run("b", [0, 100, 0, 0])]
    assert ngrams.gains_more_when_new(runs, "a", "b", "val", 2).difference.mean == 100 - 50


@pytest.mark.real_data
def test_table_1_is_within_a_point_of_the_papers():
    for (split, n), published in papers.PRESS_TABLE_1.stack().items():
        assert ngrams.overlap(load_dataset("r2r"), split, n) == pytest.approx(published, abs=1)


@pytest.mark.real_data
def test_table_1s_gap_mostly_goes_when_the_two_splits_have_the_same_size():
    r2r = load_dataset("r2r")
    seen, unseen = r2r.episodes("val_seen"), r2r.episodes("val_unseen")
    paths = Random(0).sample(sorted({episode.path_id for episode in unseen}), len(seen) // 3)
    fewer = [episode for episode in unseen if episode.path_id in paths]
    known = ngrams.ngrams(r2r.episodes("train"), 2)
    home, whole, sampled = (
        len((found := ngrams.ngrams(x, 2)) & known) / len(found) for x in (seen, unseen, fewer)
    )
    assert home - sampled < (home - whole) / 3
