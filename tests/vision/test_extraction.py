import json
import shutil
import sys

import h5py
import numpy as np
import pytest
from PIL import Image

from tests.helpers import graph_of, python
from tests.vision.conftest import blotches, save_tagged
from tests.vision.test_views import LEVEL
from vlnlib.cli import main
from vlnlib.files import digest, file_digest
from vlnlib.vision import Backbone, Panorama, extraction, room_views, street_slices
from vlnlib.vision.image_features import room_panoramas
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
        turned = features("--poses", nodes, out=folder / "turned.h5")["b_1"]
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
    np.testing.assert_equal(features(), dict.fromkeys(["a", "b_1"], before["b_1"]))
    assert opened == ["a.png"]
    assert not features("--view-height", 40)
    assert "was made with view_height = 36, not 40" in capsys.readouterr().err
    h5py.File(foreign := folder / "hamt.hdf5", "w").close()
    assert not features(out=foreign) and "was not made here" in capsys.readouterr().err


def test_a_removed_picture_is_dropped_but_a_wrong_folder_is_refused(features, folder, capsys):
    before = features()
    (other := folder / "other").mkdir()
    shutil.copy(folder / "a.png", other)
    assert not features("--panoramas", other)
    assert "would lose 2 of its 3 panoramas, such as b_1" in capsys.readouterr().err
    (folder / "a.png").unlink()
    np.testing.assert_equal(features(), {name: before[name] for name in ("b_1", "c.d")})


def as_released(out, folder):
    """Make the file one of version 0.2.0, which knew a picture by its content and given heading."""
    with h5py.File(out, "r+") as file:
        for name in {"vlnlib", "edition"} & set(file.attrs):
            del file.attrs[name]
        for key in file:
            (picture,) = folder.glob(f"{key}.*")
            file[key].attrs["photograph"] = digest([[file_digest(picture)], 0.0, None])


@pytest.mark.filterwarnings("error")
def test_of_a_released_file_only_what_the_tags_change_is_made_again(features, folder, opened):
    out, graph = folder.parent / "out.hdf5", graph_of([(0, 0), (0, 9)], [(0, 1)])
    save_tagged(folder / "n0.png", blotches(0), PoseHeadingDegrees=60)
    save_tagged(folder / "n1.png", blotches(0), PosePitchDegrees=5)
    found = features()
    turned = np.roll(found["a"].reshape(3, 12, -1), 2, 1)
    assert found["n0"].reshape(3, 12, -1) == close_to(turned)
    as_released(out, folder)
    with pytest.warns(UserWarning, match="Run its `features` command again"):
        assert np.array_equal(room_panoramas(out, graph)[0], found["n0"])
    opened.clear()
    features()
    assert opened == ["n0.png", "n1.png"] and room_panoramas(out, graph).shape[0] == 2


def test_features_that_were_normalised_wrongly_are_made_again(features, folder, resnet, opened):
    import transformers

    shutil.copytree(resnet, raw := folder.parent / "raw")
    transformers.ConvNextImageProcessorPil(do_normalize=False).save_pretrained(raw)
    features("--backbone", raw)
    as_released(folder.parent / "out.hdf5", folder)
    opened.clear()
    features("--backbone", raw), features("--backbone", raw)
    assert opened == ["a.png", "b_1.PNG", "c.d.png"]


@pytest.mark.skipif(sys.platform == "win32", reason="it limits the size of files")
def test_a_full_disk_is_named_and_a_kill_leaves_nothing_hidden(features, folder, resnet, opened):
    out = folder.parent / "out.hdf5"
    words = ["features", "--panoramas", folder, "--backbone", resnet, "--out", out]
    script = """
import os, resource, sys
from vlnlib.cli import main
for limit in (3000, 5000, 8000, 12000):  # a panorama's features fit, and all three don't
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, -1))
    assert main(sys.argv[1:]) == 1
resource.setrlimit(resource.RLIMIT_FSIZE, (-1, -1))
os.fsync = lambda _: os._exit(9)
main(sys.argv[1:])"""
    with python("-c", script, *words, "--view-height", 36) as process:
        output = process.communicate()[0]
    assert process.returncode == 9 and "Traceback" not in output
    assert output.count(f"error: cannot write {out}: File too large") == 4
    assert not out.exists() and not list(folder.parent.glob(".*"))
    assert len(features()) == 3 and not opened and not list(folder.parent.glob("*.parts"))


def test_only_a_few_pictures_are_read_ahead(monkeypatch):
    asked = []
    monkeypatch.setattr(extraction, "open_photograph", asked.append)
    for done, (part, picture) in enumerate(extraction._read_ahead([(k, k) for k in range(50)], 4)):
        picture.result()
        assert part == done and len(asked) <= done + 5
    assert sorted(asked) == list(range(50))
