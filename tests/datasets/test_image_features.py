import base64
from dataclasses import replace

import h5py
import numpy as np
import pytest

from tests.helpers import CPU, graph_of, python, tiny
from vlnlib.analysis.provenance import describe
from vlnlib.datasets import Dataset, Episode
from vlnlib.envs import StreetEnv
from vlnlib.errors import VLNError
from vlnlib.files import digest
from vlnlib.plug.datasets import register_dataset
from vlnlib.study import get_runs, plan
from vlnlib.study.keys import folder_name, inputs
from vlnlib.training import loop
from vlnlib.vision.image_features import (
    checksum,
    room_panoramas,
    street_maps,
    width_without_class_scores,
)
from vlnlib.vision.observations import room_features, street_features, street_file

SQUARE = graph_of([(0, 0), (0, 9), (9, 9), (9, 0)], [(0, 1), (1, 2), (2, 3), (3, 0)])
EPISODE = Episode("e", "e", "go on and on and on", (0, 1, 2), 0)
ROOMS = Dataset("square", "rooms", SQUARE, {"train": lambda: [EPISODE], "test": lambda: [EPISODE]})
STREETS = Dataset("square", "streets", replace(SQUARE, yaw=np.full(4, 10.0)), {})
TSV, MAPS = "r2r/ResNet-152-imagenet.tsv", "streets/features"


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("VLN_DATA", str(tmp_path))
    (tmp_path / MAPS).mkdir(parents=True)
    (tmp_path / "r2r").mkdir()
    return tmp_path


def random_views(width, dtype=np.float32):
    return {
        name: np.random.default_rng(k).random((36, width)).astype(dtype)
        for k, name in enumerate(SQUARE.ids[::-1])
    }


def write_tsv(path, views, start=b""):
    lines = [
        b"\t".join([b"scan", name.encode(), b"640", b"480", b"60", base64.b64encode(v.tobytes())])
        for name, v in views.items()
    ]
    path.write_bytes(start + b"\r\n".join(lines) + b"\r\n\r\n")
    return path


def write_hdf5(path, arrays, prefix=""):
    with h5py.File(path, "w") as file:
        for name, array in arrays.items():
            file.create_dataset(prefix + name, data=array, compression="gzip")
    return path


def write_maps(root, first):
    for name in SQUARE.ids:
        np.save(root / MAPS / f"{name}.npy", first if name == "n0" else np.zeros((100, 464)))
    return root / MAPS


def marked(shape, yaw_column):
    """A map with a mark 90° to the right of the yaw."""
    panorama = np.zeros(shape, np.float16)
    panorama[:, yaw_column + 464 // 4] = 1
    return panorama


def assert_the_crop_follows_the_heading(build):
    """The mark is in the middle when faced, and slides left in a right turn."""
    episodes = [replace(EPISODE, heading=heading) for heading in (100, 120, 280)]
    env = StreetEnv(STREETS.graph, episodes, build)
    views = env.observe(env.reset(episodes)[0]).view
    assert views.shape == (3, 1, 100, 100)
    assert views[:2, 0, 0].argmax(1).tolist() == pytest.approx([50, 50 - 464 * 20 / 360], abs=1.3)
    assert views[2].sum() == 0


def test_the_papers_folder_is_never_guessed_at(root):
    write_maps(root, marked((100, 464, 128), 29))
    with pytest.raises(VLNError, match=r"does not say which way.*feature_heading"):
        street_features(STREETS, None)
    with pytest.raises(VLNError, match=r"does not say which way.*feature_heading"):
        inputs(plan(["arc"], "paper")[0].config)  # so no run that was made on a guess is reused
    assert_the_crop_follows_the_heading(lambda env: street_features(STREETS, env, "first-slice"))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("heading", "yaw_column"), [("centre", 232), ("first-slice", 29)])
def test_the_stated_heading_decides_whatever_the_shape(root, heading, yaw_column):
    panorama = marked((100, 464), yaw_column)
    for array in (panorama, panorama.T[None]):
        write_maps(root, array)
        assert_the_crop_follows_the_heading(lambda env: street_features(STREETS, env, heading))
        path = str(write_hdf5(root / f"{array.ndim}.h5", dict.fromkeys(SQUARE.ids, array)))
        assert_the_crop_follows_the_heading(
            lambda env, path=path: street_file(STREETS, env, path, heading)
        )


def test_maps_given_by_path_are_never_guessed_at(root):
    folder = write_maps(root, np.zeros((100, 464)))
    with pytest.raises(VLNError, match=r"does not say which way.*feature_heading"):
        street_maps(folder, STREETS.graph, "")
    with pytest.raises(VLNError, match="feature_heading = 'north'"):
        street_maps(folder, STREETS.graph, "north")


def test_the_kept_channel_mean_follows_its_file_and_survives_damage(root, cache):
    for value in (1, 3):
        folder = write_maps(root, np.tile(np.uint8([0, 2 * value]), (100, 464, 64)))
        read = street_maps(folder, STREETS.graph, "centre")
        assert (read(0)[0] == value).all()
    kept = list((cache / "features/streets").iterdir())
    assert len(kept) == 2
    for path in kept:
        path.write_bytes(path.read_bytes()[:-5])
    assert (read(0)[0] == 3).all()


def test_a_panorama_keeps_no_file_open(root):
    panorama, _ = street_maps(write_maps(root, np.ones((100, 464), "f4")), STREETS.graph, "centre")(
        0
    )
    assert panorama.flags.owndata and panorama.sum() == 100 * 464


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.array([{}]), "not a NumPy array of numbers"),
        (np.zeros((36, 512)), r"n0: it has shape \(36, 512\)"),
        (np.full((100, 464), np.nan), "not finite"),
    ],
)
def test_a_bad_map_is_named(root, array, message):
    with pytest.raises(VLNError, match=message):
        street_maps(write_maps(root, array), STREETS.graph, "centre")(0)


def test_the_tsv_is_converted_by_viewpoint_and_again_when_it_changes(root, cache):
    views = random_views(2048)
    path = write_tsv(root / TSV, views)
    assert np.array_equal(room_features(ROOMS), [views[name] for name in SQUARE.ids])
    as_released = f"features/resnet-{digest([checksum(path), SQUARE.ids])[:24]}.npy"
    assert (cache / as_released).exists()
    del views["n2"]
    write_tsv(path, views)
    with pytest.raises(VLNError, match="lacks 1 viewpoints, such as n2"):
        room_features(ROOMS)


def test_features_of_another_width_cannot_pass_for_resnets(root):
    write_tsv(root / TSV, random_views(512))
    with pytest.raises(VLNError, match=r"line 1: found 512 values a view.*image_features"):
        room_features(ROOMS)


def test_a_tsv_and_an_hdf5_file_of_any_width_give_the_same_mapped_array(root):
    views, header = random_views(5), b"\xef\xbb\xbfscanId\tviewpointId\timage_w\n"
    doubles = {name: array.astype(float) for name, array in views.items()} | {"other": [[1]]}
    for path in (
        write_tsv(root / "clip.tsv", views, header),
        write_hdf5(root / "by-id.hdf5", doubles),
        write_hdf5(root / "hamt.hdf5", doubles, "my_scan_"),
    ):
        found = room_panoramas(path, SQUARE)
        assert np.array_equal(found, [views[name] for name in SQUARE.ids])
        assert isinstance(found.base, np.memmap)
        assert np.array_equal(room_panoramas(path, SQUARE, 2), found[..., :2])


@pytest.mark.parametrize(("width", "features"), [(1768, 768), (3048, 2048), (2048, 0), (1280, 0)])
def test_hamts_class_scores_are_told_from_features(root, width, features):
    assert width_without_class_scores(write_hdf5(root / "a.h5", random_views(width))) == features


def test_a_viewpoint_with_two_different_entries_is_named(root):
    views, other = random_views(4), {"n1": np.ones((36, 4), np.float32)}
    lines = write_tsv(root / "a.tsv", views).read_bytes()
    assert room_panoramas(write_tsv(root / "same.tsv", views, lines), SQUARE).shape == (4, 36, 4)
    with pytest.raises(VLNError, match=r"viewpoint n1 twice.*at line 3 and at line 6"):
        room_panoramas(write_tsv(root / "b.tsv", other, lines), SQUARE)
    with pytest.raises(VLNError, match=r"viewpoint n1 twice.*at a_n1 and at a_x_n1"):
        room_panoramas(write_hdf5(root / "c.h5", views | {"x_n1": other["n1"]}, "a_"), SQUARE)


def test_a_tsv_tells_buildings_that_use_the_same_ids_apart(root):
    graph, views = replace(SQUARE, ids=("a_0", "a_1", "b_0", "b_1")), random_views(4)
    lines = [
        [*name.split("_"), "640", "480", "60", base64.b64encode(values).decode()]
        for name, values in zip(graph.ids, views.values(), strict=True)
    ]
    (root / "a.tsv").write_text("\n".join(map("\t".join, lines)), encoding="utf-8-sig")
    assert np.array_equal(room_panoramas(root / "a.tsv", graph), list(views.values()))


@pytest.mark.parametrize("mode", ["r", "r+"])
@pytest.mark.parametrize("locking", [None, False, True])
def test_a_file_that_the_user_has_open_is_read_and_stays_open(root, mode, locking):
    path = write_hdf5(root / "a.h5", views := random_views(4))
    with h5py.File(path, mode, locking=locking) as theirs:
        assert np.array_equal(room_panoramas(path, SQUARE)[0], views["n0"])
        assert np.array_equal(theirs["n0"], views["n0"])


def test_a_file_is_read_while_another_process_has_it_locked(root):
    path = write_hdf5(root / "a.h5", views := random_views(4))
    hold = f"import h5py, time; f = h5py.File({str(path)!r}, 'r+'); print(); time.sleep(99)"
    with python("-uc", hold) as process:
        assert process.stdout.readline() == "\n"
        assert np.array_equal(room_panoramas(path, SQUARE)[0], views["n0"])


@pytest.mark.parametrize(
    ("n1", "width", "message"),
    [
        (np.ones((12, 4)), 0, r"n1: it has shape \(12, 4\)"),
        (np.ones((36, 3)), 0, "n1: found 3 values a view, after 4"),
        (np.full((36, 4), np.inf), 0, "n1: some of its values are not finite"),
        (np.ones((36, 4)), 5, "feature_width = 5, but .* has 4"),
    ],
)
def test_bad_room_features_are_named(root, n1, width, message):
    path = write_hdf5(root / "bad.hdf5", random_views(4) | {"n1": n1})
    with pytest.raises(VLNError, match=message):
        room_panoramas(path, SQUARE, width)


def test_a_download_that_was_cut_short_is_named(root):
    for path in (
        write_hdf5(root / "a.h5", random_views(4)),
        write_tsv(root / "b", random_views(4)),
    ):
        path.write_bytes(path.read_bytes()[:-99])
        with pytest.raises(VLNError, match=r"a\.h5 is not a whole HDF5|b, line 4: expected six"):
            room_panoramas(path, SQUARE)


def test_converted_features_are_read_without_writing_to_the_cache(root, cache):
    write_tsv(root / TSV, dict.fromkeys(SQUARE.ids, np.ones((36, 2048), np.float32)))
    room_features(ROOMS)
    (converted,) = (cache / "features").glob("*.npy")
    converted.with_suffix(".lock").unlink(missing_ok=True)
    converted.with_suffix(".lock").mkdir()  # no lock can be taken now, even by root
    assert room_features(ROOMS).mean() == 1


@pytest.mark.filterwarnings("ignore:the setting view_width")
@pytest.mark.parametrize("experiment", ["press-lstm", "follower", "scout-rooms"])
def test_every_room_agent_trains_on_a_file_that_its_label_and_key_name(root, experiment):
    register_dataset("square", ROOMS)
    path = write_hdf5(root / "clip.hdf5", random_views(7))
    (job,) = tiny(experiment, dataset="square", image_features=str(path), encoder="lstm", updates=2)
    (run,) = get_runs([job], jobs=1)
    assert "image features from clip.hdf5" in describe([run], "test")
    assert run.folder.name == folder_name(job)
    write_hdf5(path, random_views(8))
    assert run.folder.name != folder_name(job)
    path.unlink()
    with pytest.raises(VLNError, match=r"image_features = .*no such file"):
        inputs(job.config)


def test_the_paper_profile_learns_from_the_official_tsv(root, monkeypatch):
    config = plan(["press-lstm-tf"], "paper", precision="float32")[0].config
    random = np.random.default_rng(0)
    write_tsv(root / TSV, {name: random.random((36, 2048), np.float32) for name in SQUARE.ids})
    monkeypatch.setattr(loop, "load_dataset", lambda name: ROOMS)
    trainer = loop.Trainer(config.replace(dropout=0.0), CPU)
    assert trainer.update() > trainer.update()
