import json

import h5py
import numpy as np
import pytest
from PIL import Image

from tests.vision.conftest import blotches
from tests.vision.test_views import LEVEL
from vlnlib.cli import main
from vlnlib.vision import Backbone, Panorama, extraction, room_views, street_slices
from vlnlib.vision.panoramas import Skybox

SIZE = (36, 48)


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "pictures").mkdir()
    for seed, name in enumerate(["a.png", "b_1.PNG", "c.d.png"]):
        Image.fromarray(blotches(seed)).save(folder / name)
    (folder / "._a.png").write_text("what macOS leaves on a memory stick")
    return folder


@pytest.fixture
def features(folder, resnet):
    """Runs the command, and gives the arrays that it wrote, or None if it failed."""

    def run(*options, out=folder.parent / "out.hdf5"):
        words = ["--panoramas", folder, "--backbone", resnet, "--out", out, "--view-height", 36]
        if main(["features", *map(str, words), *map(str, options)]):
            return None
        with h5py.File(out) as file:
            return {key: file[key][...] for key in file}

    return run


@pytest.fixture
def opened(monkeypatch):
    """The names of the pictures that have been decoded."""
    names, real = [], extraction.open_photograph
    spy = lambda photograph: names.append(photograph.files[0].name) or real(photograph)  # noqa: E731
    monkeypatch.setattr(extraction, "open_photograph", spy)
    return names


def close_to(expected):
    return pytest.approx(expected, abs=0.01 * float(np.abs(expected).max()))


def test_each_picture_gets_36_views_from_north_or_from_its_pose(features, folder, resnet):
    found = features()
    expected = Backbone(resnet).features(room_views(Panorama(blotches(1)), SIZE))
    assert list(found) == ["a", "b_1", "c.d"] and found["b_1"] == close_to(expected)
    assert found["a"] != close_to(expected)
    with h5py.File(folder.parent / "out.hdf5") as file:
        about = [file["a"].attrs[name] for name in ("viewpointId", "image_h", "image_w", "vfov")]
        assert about == ["a", 36, 48, 60] and file.attrs["backbone"] == resnet
    (nodes := folder / "nodes.txt").write_text("\ufeffb_1,60,40.7,-74\r\n\r\nz,0,40.7,-74\r\n")
    with pytest.warns(UserWarning, match=r"lacks 1 pictures .* such as z\.jpg"):
        turned = features("--poses", nodes)["b_1"]
    assert turned.reshape(3, 12, -1) == close_to(np.roll(expected.reshape(3, 12, -1), 2, 1))


def test_street_maps_have_the_papers_size_and_state_their_heading(features, folder, resnet):
    for name in ("b_1.PNG", "c.d.png"):
        (folder / name).unlink()
    found = features("--street-maps", "--view-height", 0)["a"]
    first = Backbone(resnet).street_map(street_slices(Panorama(blotches(0)))[:1])
    assert found.shape == (100, 464) and found[:, :58] == close_to(first)
    with h5py.File(folder.parent / "out.hdf5") as file:
        assert file.attrs["feature_heading"] == "first-slice"


def test_skyboxes_are_keyed_as_in_hamt_whether_faces_or_strips(features, folder, resnet, capsys):
    (scan := folder / "v1/scans/house/matterport_skybox_images").mkdir(parents=True)
    faces = np.stack([blotches(seed, (32, 32)) for seed in range(6)])
    for k, face in enumerate(faces):
        Image.fromarray(face).save(scan / f"six_skybox{k}_sami.jpg", "PNG")
    for name in ("strip", "excluded"):
        Image.fromarray(np.hstack(faces)).save(scan / f"{name}_skybox_small.jpg", "PNG")
    pose = np.eye(4)
    pose[:3, :3] = LEVEL[[1, 0, 2]] * [[1], [-1], [1]]  # turned, and not its own transpose
    views = [
        dict(image_id=name, pose=pose.ravel().tolist(), included=name != "excluded")
        for name in ("six", "strip", "excluded")
    ]
    assert not features("--poses", folder) and "needs its pose" in capsys.readouterr().err
    (folder / "house_connectivity.json").write_text(json.dumps(views))
    found = features("--poses", folder)
    expected = Backbone(resnet).features(room_views(Skybox(faces, pose[:3, :3]), SIZE))
    assert found == dict.fromkeys(["house_six", "house_strip"], close_to(expected))
    (scan / "six_skybox4_sami.jpg").unlink()
    assert not features("--poses", folder) and "six_skybox4_sami.jpg" in capsys.readouterr().err


@pytest.mark.filterwarnings("ignore:.*going on with the others")
def test_bad_pictures_are_named_and_no_work_is_lost(features, folder, opened, capsys):
    (folder / "a.png").write_bytes((folder / "a.png").read_bytes()[:500])
    (folder / "page.jpg").write_text("<html>")
    Image.new("RGB", (40, 30)).save(folder / "snapshot.jpg")
    assert features() is None and not (folder.parent / "out.hdf5").exists()
    error = capsys.readouterr().err
    for part in (
        "a.png: image file is truncated",
        "page.jpg is not a JPEG",
        "snapshot.jpg is 40×30",
    ):
        assert part in error
    Image.fromarray(blotches(0)).save(folder / "a.png")
    for name in ("page.jpg", "snapshot.jpg"):
        (folder / name).unlink()
    opened.clear()
    assert list(features()) == ["a", "b_1", "c.d"] and opened == ["a.png"]


def test_an_interrupted_command_resumes_to_the_same_file(features, folder, opened, monkeypatch):
    whole, real, calls = features(out=folder / "whole.h5"), np.savez, []

    def save_once(*arguments, **arrays):
        if calls:
            raise KeyboardInterrupt
        calls.append(real(*arguments, **arrays))

    with monkeypatch.context() as patch:
        patch.setattr(np, "savez", save_once)
        assert features() is None
    opened.clear()
    np.testing.assert_equal(features(), whole)
    assert opened == ["b_1.PNG", "c.d.png"] and not list(folder.parent.glob("*.parts"))


def test_a_finished_file_takes_changes_but_no_other_recipe(features, folder, opened, capsys):
    before = features()
    Image.fromarray(blotches(1)).save(folder / "a.png")
    (folder / "c.d.png").unlink()
    opened.clear()
    np.testing.assert_equal(features(), before | {"a": before["b_1"]})
    assert opened == ["a.png"]
    assert not features("--view-height", 40)
    assert "was made with view_height = 36, not 40" in capsys.readouterr().err
    h5py.File(foreign := folder / "hamt.hdf5", "w").close()
    assert not features(out=foreign) and "was not made here" in capsys.readouterr().err


def test_only_a_few_pictures_are_read_ahead(monkeypatch):
    asked = []
    monkeypatch.setattr(extraction, "open_photograph", asked.append)
    for done, (part, picture) in enumerate(extraction._read_ahead([(k, k) for k in range(50)], 4)):
        picture.result()
        assert part == done and len(asked) <= done + 5
    assert sorted(asked) == list(range(50))
