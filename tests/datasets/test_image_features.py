import base64
from dataclasses import replace

import numpy as np
import pytest

from tests.helpers import CPU, graph_of
from vlnlib.datasets import Dataset, Episode
from vlnlib.datasets.image_features import room_panoramas, street_panorama
from vlnlib.envs import StreetEnv
from vlnlib.errors import VLNError
from vlnlib.recipes.observations import street_features
from vlnlib.study import plan
from vlnlib.training import loop

SQUARE = graph_of([(0, 0), (0, 9), (9, 9), (9, 0)], [(0, 1), (1, 2), (2, 3), (3, 0)])
EPISODE = Episode("e", "e", "go on and on and on", (0, 1, 2), 0)


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("VLN_DATA", str(tmp_path))
    (tmp_path / "streets/features").mkdir(parents=True)
    (tmp_path / "r2r").mkdir()
    return tmp_path


def write_tsv(root, views):
    lines = [
        b"\t".join([b"scan", name.encode(), b"640", b"480", b"60", base64.b64encode(v.tobytes())])
        for name, v in views.items()
    ]
    (root / "r2r/ResNet-152-imagenet.tsv").write_bytes(b"\r\n".join(lines) + b"\r\n\r\n")


@pytest.mark.parametrize(("shape", "yaw_column"), [((100, 464), 232), ((100, 464, 128), 29)])
def test_the_street_crop_follows_the_heading(root, shape, yaw_column):
    """A mark 90° right of the yaw is in the middle when faced, and slides left in a right turn."""
    panorama = np.zeros(shape, np.float16)
    panorama[:, yaw_column + 464 // 4] = 1
    np.save(root / "streets/features/n0.npy", panorama)
    dataset = Dataset("square", "streets", replace(SQUARE, yaw=np.full(4, 10.0)), {})
    episodes = [replace(EPISODE, heading=heading) for heading in (100, 120, 280)]
    env = StreetEnv(dataset.graph, episodes, lambda env: street_features(dataset, env))
    views = env.observe(env.reset(episodes)[0]).view
    assert views.shape == (3, 1, 100, 100)
    assert views[:2, 0, 0].argmax(1).tolist() == pytest.approx([50, 50 - 464 * 20 / 360], abs=1.3)
    assert views[2].sum() == 0


def test_the_kept_channel_mean_follows_its_file_and_survives_damage(root, cache):
    for value in (1, 3):
        np.save(root / "streets/features/n0.npy", np.tile(np.uint8([0, 2 * value]), (100, 464, 64)))
        assert (street_panorama("n0")[0] == value).all()
    kept = list((cache / "features/streets").iterdir())
    assert len(kept) == 2
    for path in kept:
        path.write_bytes(path.read_bytes()[:-5])
    assert (street_panorama("n0")[0] == 3).all()


def test_a_panorama_keeps_no_file_open(root):
    np.save(root / "streets/features/n0.npy", np.ones((100, 464), np.float32))
    panorama, _ = street_panorama("n0")
    assert panorama.flags.owndata and panorama.sum() == 100 * 464


def test_missing_or_pickled_features_are_refused(root):
    with pytest.raises(VLNError, match=r"n0\.npy are missing.*StreetLearn"):
        street_panorama("n0")
    np.save(root / "streets/features/n0.npy", np.array([{}]), allow_pickle=True)
    with pytest.raises(VLNError, match="not a NumPy array of numbers"):
        street_panorama("n0")


def test_the_tsv_is_converted_by_viewpoint_and_again_when_it_changes(root):
    views = {
        name: np.random.default_rng(k).random((36, 2048), np.float32)
        for k, name in enumerate(SQUARE.ids[::-1])
    }
    write_tsv(root, views)
    assert np.array_equal(room_panoramas(SQUARE), [views[name] for name in SQUARE.ids])
    del views["n2"]
    write_tsv(root, views)
    with pytest.raises(VLNError, match="lacks 1 viewpoints, such as n2"):
        room_panoramas(SQUARE)


def test_features_of_another_width_are_named(root):
    write_tsv(root, {"n0": np.zeros((36, 512), np.float32)})
    with pytest.raises(VLNError, match="line 1: found 512 values a view"):
        room_panoramas(SQUARE)


def test_converted_features_are_read_without_writing_to_the_cache(root, cache):
    write_tsv(root, dict.fromkeys(SQUARE.ids, np.ones((36, 2048), np.float32)))
    room_panoramas(SQUARE)
    (converted,) = (cache / "features").glob("*.npy")
    converted.with_suffix(".lock").unlink(missing_ok=True)
    converted.with_suffix(".lock").mkdir()  # no lock can be taken now, even by root
    assert room_panoramas(SQUARE).mean() == 1


def test_the_paper_profile_learns_from_the_official_tsv(root, monkeypatch):
    random, config = (
        np.random.default_rng(0),
        plan(["press-lstm-tf"], "paper", precision="float32")[0].config,
    )
    write_tsv(root, {name: random.random((36, 2048), np.float32) for name in SQUARE.ids})
    dataset = Dataset("square", config.setting, SQUARE, {"train": lambda: [EPISODE]})
    monkeypatch.setattr(loop, "load_dataset", lambda name: dataset)
    trainer = loop.Trainer(config.replace(dropout=0.0), CPU)
    assert trainer.update() > trainer.update()
