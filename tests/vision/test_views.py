import math

import numpy as np
import py360convert
import pytest
import torch
from PIL import Image
from scipy.spatial.transform import Rotation

from vlnlib.datasets import load_dataset
from vlnlib.datasets.types import Photograph
from vlnlib.errors import VLNError
from vlnlib.files import data_root
from vlnlib.vision import Panorama, photograph, room_views, street_slices, unroll, view
from vlnlib.vision.panoramas import Skybox, open_photograph
from vlnlib.vision.photographs import skyboxes
from vlnlib.vision.views import ROOM_ANGLES, ROOM_FOV, ROOM_SIZE, Camera, on_cube

# Matterport's cameras have y pointing down. With this pose, face 1 looks north.
LEVEL = np.array([(-1.0, 0, 0), (0, 0, -1), (0, -1, 0)])


def globe(height=128):
    """A picture whose colour is its direction: red to the right, green ahead, blue upwards."""
    up = np.radians(90 - (np.arange(height) + 0.5) * 180 / height)[:, None]
    right = np.radians((np.arange(2 * height) + 0.5) * 180 / height - 180)
    rays = np.broadcast_arrays(np.sin(right) * np.cos(up), np.cos(right) * np.cos(up), np.sin(up))
    return np.round(127.5 * (np.stack(rays, -1) + 1)).astype(np.uint8)


def angles(pixel):
    """The heading and elevation that a colour of `globe` stands for."""
    east, north, up = np.moveaxis(pixel / 127.5 - 1, -1, 0)
    return np.degrees(np.arctan2(east, north)), np.degrees(np.arcsin(up))


def differ(a, b):
    return np.abs(a.astype(int) - b).max()


def test_the_36_views_agree_with_py360convert():
    """Its field of view runs between the centres of the outer pixels, and ours between edges."""
    pixels, focal = globe(), 24 / math.tan(math.radians(30))
    fov = tuple(2 * math.degrees(math.atan(half / focal)) for half in (31.5, 23.5))
    for k, found in enumerate(room_views(Panorama(pixels, heading=40), (48, 64))):
        right = (30 * (k % 12) - 40 + 180) % 360 - 180
        assert (
            differ(found, py360convert.e2p(pixels, fov, right, 30 * (k // 12 - 1), (48, 64))) <= 1
        )


def test_street_slices_start_at_the_pictures_centre_and_span_60_degrees():
    heading, elevation = angles(street_slices(Panorama(globe(), heading=77), (201, 117)))
    assert (heading[:, 100, 58] + 10) % 360 - 10 == pytest.approx(np.arange(8) * 45, abs=0.7)
    assert heading[0, 100, [0, -1]] == pytest.approx([-30, 30], abs=0.7)
    assert elevation[0, [0, -1], 58] == pytest.approx([45, -45], abs=0.7)


def test_unrolling_turns_the_picture_with_no_seam():
    pixels = np.random.default_rng(0).integers(256, size=(8, 16, 3), dtype=np.uint8)
    assert differ(unroll(Panorama(pixels, 10), 100, (8, 16)), np.roll(pixels, -4, 1)) == 0
    between = unroll(Panorama(pixels), 360 / 32, (8, 16))
    assert differ(between, (pixels / 2 + np.roll(pixels, -1, 1) / 2)) <= 0.51


def test_detail_too_fine_for_a_view_is_averaged():
    stripes = np.tile(np.uint8([0, 255])[:, None], (256, 256, 3))
    assert np.abs(view(Panorama(stripes), 13, size=(12, 16)) - 127.5).max() < 20


def test_a_skybox_made_by_py360convert_shows_what_its_panorama_does():
    cube = py360convert.e2c(globe(), 96, cube_format="dict")
    faces = np.stack([cube[name] for name in "UFRBLD"])
    expected = room_views(Panorama(globe()), (24, 32))
    assert differ(room_views(Skybox(faces, LEVEL), (24, 32)), expected) <= 2
    turned = Rotation.from_euler("z", -90, degrees=True).as_matrix() @ LEVEL  # face 1 looks east
    assert differ(unroll(Skybox(faces, turned), 90, (32, 64)), globe(32)) <= 2
    tilted = Rotation.from_euler("x", 20, degrees=True).as_matrix() @ LEVEL  # and now upwards
    assert angles(view(Skybox(faces, tilted), 0, 20, (25, 25))[12, 12]) == pytest.approx(
        (0, 0), abs=1
    )


@pytest.mark.real_data
def test_rays_meet_a_real_skybox_where_the_matterport_simulator_has_them():
    first, second = "10c252c90fa24ef3b698c6f54d984c5c", "85c23efeaecd4d43a7dcd5b90137179e"
    poses = [data_root() / "r2r/connectivity/17DRP5sb8fy_connectivity.json"]
    found = skyboxes({first: (), second: ()}, poses)
    camera, middle = Camera(ROOM_ANGLES, ROOM_SIZE, ROOM_FOV), np.s_[239:241, 319:321]
    for name, heading, elevation, pixels, expected in [
        (first, *ROOM_ANGLES[12], middle, (1, -0.382, -0.021)),
        (first, *ROOM_ANGLES[24], np.s_[:1, :1], (0, -0.910, 0.244)),
        (first, *ROOM_ANGLES[3], np.s_[-1:, -1:], (5, 0.798, 0.486)),
        (second, math.degrees(2.551962), math.degrees(0.008557), middle, (3, 0, 0)),
    ]:
        turn = Rotation.from_euler("z", -heading, degrees=True)
        ray = turn.apply(camera.rays(elevation).permute(1, 2, 0)[pixels].mean((0, 1)).numpy())
        where = on_cube(torch.tensor(ray).float(), found[name].rotation)
        assert [float(x) for x in where] == pytest.approx(expected, abs=0.001)


@pytest.mark.real_data
@pytest.mark.parametrize("name", ["r2r", "map2seq-small"])
def test_a_real_data_set_finds_the_pictures_under_the_data_root(name, tmp_path, monkeypatch):
    graph, part = load_dataset(name).graph, "r2r" if name == "r2r" else "streets"
    (folder := tmp_path / part / "photographs").mkdir(parents=True)
    for path in (data_root() / part).iterdir():
        if path.name != "photographs":
            (tmp_path / part / path.name).symlink_to(path)
    file, size = ("_skybox_small.jpg", (48, 8)) if name == "r2r" else (".jpg", (16, 8))
    Image.new("RGB", size, "white").save(folder / f"{graph.ids[5]}{file}")
    monkeypatch.setenv("VLN_DATA", str(tmp_path))
    found = photograph(load_dataset(name), 5)
    assert view(found, 0, size=(2, 2)).min() == 255 and photograph(load_dataset(name), 4) is None
    assert name == "r2r" or found.heading == graph.yaw[5]


@pytest.mark.parametrize("mode", ["RGBA", "L", "P", "I;16", "CMYK", "sideways"])
def test_pictures_are_read_as_a_viewer_shows_them(tmp_path, mode):
    grey = np.repeat(np.uint8([[0, 204]]), 8, 1).repeat(8, 0)
    picture, exif = Image.fromarray(grey), Image.Exif()
    if mode == "sideways":
        picture, exif[0x0112] = picture.rotate(90, expand=True), 6
    else:
        picture = (
            Image.fromarray(grey * np.uint16(257)) if mode == "I;16" else picture.convert(mode)
        )
    picture.save(path := tmp_path / ("a.jpg" if mode == "CMYK" else "a.png"), exif=exif)
    assert differ(open_photograph(Photograph((path,))).pixels, grey[..., None]) <= 2


def test_bad_arguments_are_named():
    with pytest.raises(VLNError, match=r"not float64 of shape \[8, 16, 3\]"):
        Panorama(np.zeros((8, 16, 3)))
    with pytest.raises(VLNError, match=r"size = \(0, 5\)"):
        view(Panorama(globe(8)), 0, size=(0, 5))
    with pytest.raises(VLNError, match="fov = 180"):
        view(Panorama(globe(8)), 0, fov=180)
