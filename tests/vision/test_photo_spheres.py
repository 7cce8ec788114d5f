"""Pictures as cameras and editors save them: tagged, cropped, tilted, and in many formats."""

import json

import numpy as np
import pytest
from PIL import Image

from tests.vision.conftest import save_tagged
from tests.vision.test_views import LEVEL, angles, differ, globe
from vlnlib.datasets import load_dataset
from vlnlib.datasets.types import Photograph
from vlnlib.errors import VLNError
from vlnlib.plug import register_dataset
from vlnlib.vision import Panorama, photograph, unroll, view
from vlnlib.vision.panoramas import open_photograph
from vlnlib.vision.photographs import in_buildings, pictures_in


def opened(path, heading=None):
    return open_photograph(Photograph((path,), heading))


def seen(panorama, heading, elevation=0):
    """Where on the uncropped `globe` the middle of a view comes from: right and up, in degrees."""
    return pytest.approx(angles(view(panorama, heading, elevation, (65, 65))[32, 32]), abs=1.5)


def crop(left, top, width, height, scale=1):
    return dict(
        CroppedAreaLeftPixels=scale * left,
        CroppedAreaTopPixels=scale * top,
        CroppedAreaImageWidthPixels=scale * width,
        CroppedAreaImageHeightPixels=scale * height,
        FullPanoWidthPixels=scale * 256,
        FullPanoHeightPixels=scale * 128,
    )


@pytest.mark.parametrize("scale", [1, 10])  # an editor has shrunk it, and left the tags alone
@pytest.mark.parametrize("box", [(64, 32, 128, 64), (0, 20, 256, 70), (200, 0, 100, 128)])
def test_a_cropped_sphere_lies_where_its_tags_say(tmp_path, box, scale):
    left, top, width, height = box
    part = np.ix_(range(top, top + height), np.arange(left, left + width) % 256)
    expected = np.zeros_like(globe())
    expected[part] = globe()[part]
    path = save_tagged(tmp_path / "a.png", globe()[part], **crop(*box, scale))
    assert np.array_equal(opened(path).pixels, expected)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tif"])
def test_the_cameras_heading_serves_unless_one_is_given(tmp_path, suffix):
    path = save_tagged(tmp_path / f"a{suffix}", globe(), PoseHeadingDegrees=90)
    assert seen(opened(path), 120) == (30, 0)
    assert seen(opened(path, heading=0.0), 120) == (120, 0)


def test_tags_may_be_elements_under_any_prefix(tmp_path):
    xmp = b"""<d xmlns:p='http://ns.google.com/photos/1.0/panorama/'>
      <p:PoseHeadingDegrees> -12.5 </p:PoseHeadingDegrees><p:ProjectionType/></d>"""
    Image.fromarray(globe()).save(tmp_path / "a.jpg", xmp=xmp)
    assert opened(tmp_path / "a.jpg").heading == 347.5


def test_a_tilted_camera_is_levelled(tmp_path):
    path = tmp_path / "a.png"
    up = opened(save_tagged(path, globe(), PoseHeadingDegrees=90, PosePitchDegrees=20))
    assert seen(up, 90) == (0, -20) and seen(up, 180) == (90, 0)
    # The format's rule: as roll increases, the horizon turns anticlockwise in the picture.
    leaning = opened(save_tagged(path, globe(), PoseRollDegrees=20))
    assert seen(leaning, 90) == (90, 20) and seen(leaning, 270) == (-90, -20)
    assert differ(unroll(leaning, size=(128, 256))[64, 192], globe()[50, 192]) <= 3
    both = Panorama(globe(), heading=90, pitch=30, roll=90)  # it rolls about its own axis
    assert seen(both, 90, 30) == (0, 0) and seen(both, 90, 0) == (30, 0)


@pytest.mark.parametrize(
    ("tags", "message"),
    [
        (crop(0, 0, 256, 64), "does not fit its GPano tags"),
        (crop(0, 100, 128, 64), "does not fit its GPano tags"),
        (crop(0, 0, 2, 1, 1000), "more pixels than"),
        (dict(CroppedAreaImageWidthPixels=9, FullPanoWidthPixels=18), "CroppedAreaLeftPixels"),
        (dict(PoseHeadingDegrees="nan"), "needs a number as its tag GPano:PoseHeadingDegrees"),
        (dict(ProjectionType="cylindrical"), "'cylindrical' by its GPano tags"),
    ],
)
def test_tags_that_cannot_be_followed_are_named(tmp_path, tags, message):
    with pytest.raises(VLNError, match=message):
        opened(save_tagged(tmp_path / "a.png", globe(), **tags))


def test_no_picture_is_passed_over_and_an_export_serves_before_its_master(tmp_path):
    for name in ("a.webp", "b.TIF", "c.bmp", "d.tiff", "d.png"):
        Image.fromarray(globe()).save(tmp_path / name, lossless=True)
    for name in ("d.dng", "e.heic", "notes.txt"):
        (tmp_path / name).write_bytes(b"nothing that can be read")
    Image.fromarray(np.ones((8, 16), np.float32)).save(tmp_path / "f.tif")
    found = pictures_in(tmp_path)
    assert sorted(found) == list("abcdef") and found["d"].name == "d.png"
    assert all(np.array_equal(opened(found[name]).pixels, globe()) for name in "abcd")
    with pytest.raises(VLNError, match=r"e\.heic is not a JPEG, PNG, WebP, TIFF or BMP"):
        opened(found["e"])
    with pytest.raises(VLNError, match=r"f\.tif: it has 32 bits"):
        opened(found["f"])


def test_a_buildings_pictures_are_found_and_their_heading_is_never_guessed(tmp_path):
    def building(*rotations):
        poses = [np.pad(rotation, (0, 1)).ravel().tolist() for rotation in rotations]
        views = [dict(image_id=k, pose=x, included=True) for k, x in zip("ab", poses, strict=True)]
        (path := tmp_path / "office_connectivity.json").write_text(json.dumps(views))
        return {k: open_photograph(x).heading for k, x in in_buildings(tmp_path, [path]).items()}

    save_tagged(tmp_path / "a.jpg", globe(), PoseHeadingDegrees=90)
    save_tagged(tmp_path / "b.png", globe())
    assert building(LEVEL, LEVEL) == {"a": 90, "b": 0}
    turned = LEVEL * [[-1], [-1], [1]]
    with pytest.raises(VLNError, match=r"b\.png does not say which way it faces"):
        building(LEVEL, turned)
    save_tagged(tmp_path / "b.png", globe(), PoseHeadingDegrees=180)
    assert building(LEVEL, turned) == {"a": 90, "b": 180}


@pytest.mark.parametrize(("ids", "names"), [("0123", "0 1 2 3"), ("0101", "a_0 a_1 b_0 b_1")])
def test_a_data_set_of_buildings_holds_its_360_pictures(tmp_path, ids, names):
    for building, own in (("a", ids[:2]), ("b", ids[2:])):
        poses = [np.eye(4), np.eye(4)]
        poses[1][0, 3] = 9
        views = [
            dict(image_id=k, pose=x.ravel().tolist(), included=True, unobstructed=[i > 0, i < 1])
            for i, (k, x) in enumerate(zip(own, poses, strict=True))
        ]
        (tmp_path / f"{building}_connectivity.json").write_text(json.dumps(views))
    route = dict(path_id=1, scan="a", path=["0", "1"], heading=0, instructions=["Go on."])
    (tmp_path / "test.json").write_text(json.dumps([route]))
    (tmp_path / "photographs").mkdir()
    for k, name in enumerate(names.split()):
        save_tagged(tmp_path / f"photographs/{name}.png", globe(), PoseHeadingDegrees=k)
    register_dataset("offices", tmp_path)
    assert [photograph(load_dataset("offices"), node).heading for node in range(4)] == [0, 1, 2, 3]
