"""Cross-validation: who trains on what, and how the folds' runs become one."""

from dataclasses import replace
from functools import partial
from itertools import pairwise
from statistics import median_low

import pytest

from tests.helpers import tiny
from vlnlib import study
from vlnlib.analysis import stopping
from vlnlib.datasets import Episode, load_dataset
from vlnlib.datasets.catalogue import DATASETS
from vlnlib.datasets.folds import split_of_fold
from vlnlib.errors import VLNError


@pytest.mark.real_data
def test_each_touchdown_episode_is_tested_once_by_an_agent_that_never_met_its_route():
    map2seq, tested = load_dataset("map2seq-small"), []
    held_out = {e.route for split in ("dev", "test") for e in map2seq.episodes(split)}
    for fold in map(load_dataset, DATASETS["touchdown-small"].folds):
        train, dev, test = ({e.route for e in fold.episodes(x)} for x in ("train", "dev", "test"))
        assert not (train & dev or train & test or dev & test or (train | dev | test) & held_out)
        assert sum(len(fold.episodes(split)) for split in fold.splits) == 1907 + 800
        links = [{frozenset(x) for x in pairwise(route)} for route in train | dev]
        for own in ({frozenset(x) for x in pairwise(route)} for route in test):
            assert max(len(own & other) for other in links) < len(own) / 2
        tested += fold.episodes("test")
    assert tested == load_dataset("touchdown-small").episodes("test")
    assert len(tested) == 800 and set(tested) == set(map2seq.episodes("touchdown"))


def test_routes_of_one_node_are_dealt_out_too_and_too_few_routes_are_refused():
    episodes = [Episode(str(k), str(k), "", (k % 9,), 0) for k in range(10)]
    tested = [[e.id for e in split_of_fold(episodes, fold, "test")] for fold in range(3)]
    assert tested == [["0", "3", "6", "9"], ["1", "4", "7"], ["2", "5", "8"]]
    with pytest.raises(VLNError, match="9 or more routes that don't overlap"):
        split_of_fold(episodes[:8], 0, "test")


@pytest.mark.real_data
def test_the_null_agent_counts_by_episodes_that_its_fold_is_not_tested_on():
    (run,) = study.get_runs(study.plan(["touchdown-traffic"], "study", [0]), retrain=True)
    hops = run.episodes("test").path.map(len) - 1
    for fold in map(load_dataset, DATASETS["touchdown-small"].folds):
        median = median_low(len(episode.route) - 1 for episode in fold.episodes("dev"))
        assert hops[[episode.id for episode in fold.episodes("test")]].max() == median


def test_a_cross_validated_run_is_its_folds_side_by_side(town):
    def declare(name, own, parts, **options):
        def split(part):
            return [e for k in own for e in split_of_fold(town.episodes("train")[:180], k, part)]

        world = replace(town, name=name, splits={part: partial(split, part) for part in parts})
        DATASETS.add(name, replace(DATASETS["town"], load=lambda: world, **options))

    names = ("a", "b", "c")
    for k, name in enumerate(names):
        declare(name, [k], ("train", "dev", "test"))
    declare("abc", range(3), ("dev", "test"), folds=names)
    ask = partial(tiny, "arc-l2stop", updates=20, observations="places", learning_rate=0.03)
    (run,) = study.get_runs(ask(dataset="abc"))
    said = []
    folds = study.get_runs([ask(dataset=name)[0] for name in names], report=said.append)
    assert said == ["3 reused (yours: 3). Nothing to train."]
    for oracle in (None, "stop"):
        paths = [path for fold in folds for path in fold.episodes("test", oracle).path]
        assert run.episodes("test", oracle).path.tolist() == paths and len(paths) == 180
    best, scores = stopping.at_best_threshold([run], "arc-l2stop")
    assert best == [fold.by_threshold("dev").mean().idxmax() for fold in folds]
    own = [fold.by_threshold("test")[x] for fold, x in zip(folds, best, strict=True)]
    assert scores[0].tolist() == [x for column in own for x in column] and scores[0].any()
    assert run.curve.loss.tolist() == pytest.approx(sum(f.curve.loss for f in folds) / 3, abs=1e-3)
    with pytest.raises(VLNError, match="has an agent for each fold"):
        study.load_navigator(run)
