from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageColor

from tests.helpers import graph_of
from vlnlib import scenes
from vlnlib.datasets import Dataset, load_dataset
from vlnlib.datasets.houses import OBJECTS
from vlnlib.datasets.types import Place, bearing
from vlnlib.errors import VLNError
from vlnlib.scenes import fronts
from vlnlib.scenes.furniture import FURNITURE
from vlnlib.scenes.street import street
from vlnlib.scenes.tracer import Solid, trace


def shows(picture, colour, tolerance=4):
    """[height, width] true where a pixel is this colour, in any light."""
    wanted, pixels = np.array(ImageColor.getrgb(colour), float), picture.astype(float)
    light = (pixels @ wanted / (wanted @ wanted)).clip(0.78, 1)
    return abs(pixels - light[..., None] * wanted).max(-1) < tolerance


def around(picture, heading, degrees):
    width = picture.shape[1]
    columns = (heading + 180 + np.array([-degrees, degrees])) * width / 360
    return picture.take(np.arange(*columns.astype(int)), 1, mode="wrap")


def test_solids_cover_the_pixels_that_marching_along_each_ray_finds():
    solids = [
        Solid("box", (0.3, -3, 0), (3, 1, 2), "red", heading=25),  # across the picture's edges
        Solid("ball", (-0.5, -1.6, 0.5), (1, 0.6, 0.8), "blue", heading=-40),  # before the box
        Solid("post", (2, 1, 0), (1, 1, 0.6), "lime"),  # seen from above
        Solid("cone", (-2, 2, 0), (1.5, 1.5, 2.5), "yellow"),
        Solid("box", (0, 0.2, 2.5), (2, 2, 0.3), "magenta"),  # overhead
    ]
    picture = trace(solids, (0, 0, 1), 120, "black", haze=1e9)
    up, right = np.radians(np.meshgrid(np.arange(88.5, -90, -3), np.arange(-178.5, 180, 3))).mT
    rays = np.stack([np.sin(right) * np.cos(up), np.cos(right) * np.cos(up), np.sin(up)], -1)
    points = (0, 0, 1) + rays[:, :, None] * np.arange(0, 5, 0.02)[:, None]
    first = []
    for solid in solids:
        offset = points - solid.at
        flat = (offset[..., 0] + 1j * offset[..., 1]) * np.exp(1j * np.radians(solid.heading))
        x, y, z = 2 * flat.real / solid.size[0], 2 * flat.imag / solid.size[1], offset[..., 2]
        z, radius = z / solid.size[2], np.hypot(x, y)
        inside = (abs(z - 0.5) < 0.5) & {
            "box": np.maximum(abs(x), abs(y)) < 1,
            "ball": np.hypot(radius, 2 * z - 1) < 1,
            "post": radius < 1,
            "cone": radius < 1 - z,
        }[solid.form]
        first.append(np.where(inside.any(-1), inside.argmax(-1), np.inf))
    for solid, steps in zip(solids, first, strict=True):
        expected = np.isfinite(steps) & (steps == np.min(first, 0))
        assert expected.sum() > 30
        assert (shows(picture, solid.skin) != expected).sum() <= 0.04 * expected.sum()


@pytest.mark.parametrize("side", [0, 90, 180, 270])
def test_a_picture_reads_the_right_way_round_on_every_face_and_can_be_seen_through(side):
    skin = Image.new("RGBA", (64, 64))
    skin.paste("red", (0, 0, 32, 32))  # top left
    skin.paste("blue", (32, 32, 64, 64))  # bottom right
    at = 4 * np.sin(np.radians(side)), 4 * np.cos(np.radians(side)), 0
    picture = around(
        trace([Solid("box", at, (2, 2, 2), skin)], (0, 0, 1), 360, "lime", 1e9), side, 30
    )
    assert shows(picture, "red")[80, 20] and shows(picture, "blue")[100, 40]
    assert shows(picture, "lime")[100, 20]


def test_each_landmark_of_the_town_stands_beside_its_node(town):
    for place in town.places()[::40]:
        offsets = place.outline[0] - town.graph.position[:, :2]
        node = int(np.hypot(*offsets.T).argmin())
        side = around(scenes.draw(town, node, 480, 30), bearing(offsets[node]), 20)
        seen = {
            kind: shows(side, fronts.SIGNS[kind]).sum()
            for kind in ("bank", "park", "cafe", "church")
        }
        assert max(seen, key=seen.get) == place.kind and seen[place.kind] > 100


def test_each_doorway_shows_the_next_rooms_thing_and_walls_hide_it(houses):
    marks = dict(
        piano="#202024", sink="#3fb0b0", plant="#c8643c", bathtub="#6ec3ee", sofa="#d8434a",
        rug="#8e2a6a", lamp="#ffc928", bed="#2f5fc4",
    )  # fmt: skip
    assert set(marks) == set(FURNITURE) == {name for name, _ in OBJECTS}
    graph, met = houses.graph, set()
    for node in range(640, 656):
        picture, exits = scenes.draw(houses, node, 720, 30), range(graph.degree[node])
        beyond = {round(graph.headings[node, k] / 90) % 4: graph.neighbours[node, k] for k in exits}
        for side in range(4):
            view = around(picture, 90 * side, 14)
            seen = {name for name, colour in marks.items() if shows(view, colour).sum() > 25}
            seen -= {"piano"} if "lamp" in seen else set()  # its stand is black too
            assert seen == ({houses.places()[beyond[side]].kind} if side in beyond else set())
            met |= seen
    assert len(met) > 5


@pytest.mark.real_data
def test_manhattans_names_are_on_signs_near_their_places(monkeypatch):
    monkeypatch.setattr(fronts, "_sign", lambda text, *_: f"sign {text}")
    for maker in ("shop", "church", "park"):
        monkeypatch.setattr(fronts, maker, getattr(fronts, maker).__wrapped__)
    city, gaps = load_dataset("map2seq-small"), []
    named = [p for p in city.places() if p.name and p.kind not in ("signal", *fronts.ON_PAVEMENT)]
    middles = np.array([place.outline.mean(0) for place in named])
    for episode in city.episodes("dev")[:12]:
        solids, here = (
            street(city, episode.route[-1], False),
            city.graph.position[episode.route[-1]],
        )
        for k in np.flatnonzero(np.hypot(*(middles - here[:2]).T) < 60):
            signs = [s.at[:2] for s in solids if s.skin == f"sign {named[k].name}"]
            gaps.append(
                min([np.inf, *(np.hypot(*(named[k].outline - at).T).min() for at in signs)])
            )
    assert len(gaps) > 30 and np.mean(np.less(gaps, 20)) > 0.9


def test_an_odd_map_of_a_users_is_drawn():
    points = [(0, 0), (0, 0), (0, 12), (0, 24), (400, 24), (900, 900)]  # twins, and a lone node
    places = [
        Place("Two\nlines, $5 & " + "W" * 300, "shop", np.array([(7.0, 12)])),
        Place("", "other", np.array([(-7.0, 10), (-7, 12), (-7, 14)])),  # an outline with no area
    ]
    city = Dataset(
        "odd", "streets", graph_of(points, [(0, 1), (1, 2), (2, 3), (3, 4)]), {}, places.copy
    )
    pictures = [scenes.draw(city, node, 360) for node in range(len(points))]
    assert shows(around(pictures[2], 90, 20), "#37505c").sum() > 100
    assert not shows(around(pictures[2], 0, 5), "#37505c").any()


def test_real_rooms_are_not_made_up(houses):
    with pytest.raises(VLNError, match="nothing says where its walls are"):
        scenes.draw(replace(houses, graph=replace(houses.graph)), 0)
