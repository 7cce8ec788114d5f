"""Settings that follow from the observations, and the stored agents that had others."""

from dataclasses import replace

import numpy as np
import pytest

from tests.datasets.test_image_features import ROOMS, random_views, write_hdf5
from tests.helpers import CPU, tiny
from vlnlib.errors import VLNError
from vlnlib.plug.datasets import register_dataset
from vlnlib.scenes import features
from vlnlib.study import get_runs, load_navigator, plan
from vlnlib.study.keys import inputs
from vlnlib.study.weights import _as_trained
from vlnlib.training.loading import restore_navigator
from vlnlib.training.loop import Trainer


def test_only_a_mirror_that_the_user_set_is_refused():
    (job,) = plan(["arc"], "study", [0], observations="resnet")
    assert not job.config.mirror and plan(["arc"], "study")[0].config.mirror
    with pytest.raises(VLNError, match="mirror = True is not possible"):
        plan(["arc"], "study", observations="resnet", mirror=True)


@pytest.mark.filterwarnings("ignore:the setting view_width")
def test_hamts_class_scores_are_left_out_unless_asked_for(tmp_path):
    register_dataset("square", ROOMS)
    path = write_hdf5(tmp_path / "vit.hdf5", random_views(1768))
    for asked, width in [({}, 768), ({"feature_width": 0}, 1768)]:
        (job,) = tiny("press-lstm", dataset="square", image_features=str(path), updates=1, **asked)
        env = load_navigator(get_runs([job])[0]).env
        assert env.observe(env.reset(ROOMS.episodes("test"))[0]).views.shape[-1] == width
        assert ("feature_width=768" in job.experiment) == (width == 768)


@pytest.mark.filterwarnings("ignore:the setting view_width")
def test_ga_has_its_own_cnn_on_drawings_and_one_that_was_stored_with_arcs_loads(monkeypatch):
    monkeypatch.setattr(features, "node_features", lambda *_: np.ones((52, 240), np.float32))
    for asked, channels in [({}, 128), ({"arcs_cnn": True}, 32)]:
        (job,) = tiny("ga", observations="drawn", **asked)
        saved = Trainer(job.config, CPU).checkpoint()
        agent = restore_navigator(
            saved, _as_trained(saved, job.config.replace(arcs_cnn=False)), CPU
        ).agent
        assert len(agent.vision.convolutions[0].weight) == channels
    (arc,) = tiny("arc", observations="drawn")
    assert inputs(job.config).keys() - inputs(arc.config).keys() == {"cnn"}


@pytest.mark.parametrize(
    ("shape", "heading"), [((100, 464), "centre"), ((100, 464, 128), "first-slice")]
)
def test_an_agent_that_was_stored_without_a_heading_sees_what_it_was_trained_on(
    tmp_path, monkeypatch, shape, heading
):
    monkeypatch.setenv("VLN_DATA", str(tmp_path))
    (tmp_path / "streets/features").mkdir(parents=True)
    np.save(tmp_path / "streets/features/a.npy", np.zeros(shape, np.uint8))
    assert _as_trained(None, plan(["arc"], "paper")[0].config).feature_heading == heading


def test_streets_in_another_language_are_not_mirrored_by_default(town):
    german = [replace(e, instruction="Links, dann rechts.") for e in town.episodes("dev")]
    for name, episodes in {"german": german, "english": town.episodes("dev")}.items():
        splits = {"train": episodes.copy, "test": episodes.copy}
        register_dataset(name, replace(town, splits=splits))
        assert plan(["arc"], "study", dataset=name)[0].config.mirror == (name == "english")
