"""A generated house as solids: square rooms, a doorway for each exit, and a thing in each room."""

from functools import cache
from random import Random

import numpy as np
from PIL import Image

from vlnlib.datasets import ROOM_WIDTH, Dataset, bearing
from vlnlib.scenes.canvas import Canvas
from vlnlib.scenes.furniture import FURNITURE
from vlnlib.scenes.tracer import Solid, put

CEILING, DOOR_WIDTH, DOOR_HEIGHT, WALL = 2.7, 1.7, 2.15, 0.06  # metres
PAINTS = ("#f6e7c8", "#d5e6d0", "#d3e0f0", "#f3d9d2", "#e4dcee", "#f0efe6")
FLOORS = (("#cfa670", "#c49a62"), ("#dcc39a", "#d2b78c"), ("#b98d62", "#ae8257"))


def house(dataset: Dataset, node: int) -> list[Solid]:
    """What can be seen from a node. Only its own room and those next door are furnished.

    Furniture is staged, so that it can be recognised: next door it turns its front to the viewer,
    and in the viewer's room it stands back in a corner.
    """
    graph, things = dataset.graph, dataset.places()
    position = graph.position[:, :2]
    middle = np.round(position / ROOM_WIDTH) * ROOM_WIDTH
    solids = []
    for room in np.flatnonzero(np.array(dataset.buildings) == dataset.buildings[node]):
        random = Random(graph.ids[room])
        paint, floor = random.choice(PAINTS), _planks(*random.choice(FLOORS))
        doors = {round(way / 90) % 4 for way in graph.headings[room, : graph.degree[room]]}
        solids += [
            Solid("box", (*middle[room], 0), (ROOM_WIDTH, ROOM_WIDTH, 0.002), floor),
            Solid("box", (*middle[room], CEILING), (ROOM_WIDTH, ROOM_WIDTH, 0.1), "white"),
        ]
        for side in range(4):
            wall = _doorway(paint) if side in doors else _wall(paint, random.randrange(3))
            solids += put(wall, middle[room], 90 * side)
    for room in graph.neighbours[node, : graph.degree[node]]:
        way = float(bearing(position[room] - position[node]))
        solids += put(FURNITURE[things[room].kind](), position[room], way - 15)
    corner = np.where(position[node] > middle[node], -1, 1)  # the one that is furthest away
    small = [
        part._replace(at=np.multiply(part.at, 0.62), size=np.multiply(part.size, 0.62))
        for part in FURNITURE[things[node].kind]()
    ]
    return solids + put(small, middle[node] + 1.25 * corner, float(bearing(corner)))


def _doorway(paint: str) -> list[Solid]:
    """A room's north wall, with a framed opening."""
    y, beside = (ROOM_WIDTH - WALL) / 2, (ROOM_WIDTH - DOOR_WIDTH) / 2
    parts = [
        Solid("box", (0, y, DOOR_HEIGHT), (DOOR_WIDTH, WALL, CEILING - DOOR_HEIGHT), paint),
        Solid("box", (0, y, DOOR_HEIGHT - 0.02), (DOOR_WIDTH + 0.2, 2 * WALL, 0.12), "#7a5233"),
    ]
    for side in (-1, 1):
        x, post = side * (ROOM_WIDTH - beside) / 2, side * (DOOR_WIDTH / 2 + 0.04)
        parts += [
            Solid("box", (x, y, 0), (beside, WALL, CEILING), paint),
            Solid("box", (post, y, 0), (0.12, 2 * WALL, DOOR_HEIGHT), "#7a5233"),
        ]
    return parts


@cache
def _wall(paint: str, decoration: int) -> list[Solid]:
    """A room's north wall: bare, or with one of two paintings."""
    canvas = Canvas(ROOM_WIDTH, CEILING, paint, 100)
    canvas.box(0, 0, ROOM_WIDTH, 0.12, "white")
    if decoration == 1:
        canvas.box(1.4, 1.2, 1.2, 0.85, "#bfe0f5", "#9a7b3c")
        canvas.oval(2.2, 1.72, 0.18, 0.18, "#ffd84a")
        hills = (1.48, 1.28), (1.8, 1.8), (2.05, 1.45), (2.25, 1.62), (2.52, 1.28)
        canvas.polygon("#6b8f71", *hills)
    if decoration == 2:
        canvas.box(1.6, 1.15, 0.8, 1.0, "#fffdf5", "#44444c")
        canvas.oval(1.75, 1.6, 0.38, 0.38, "#e0764a")
        canvas.box(1.95, 1.32, 0.28, 0.42, "#3f6f9f")
    return [
        Solid("box", (0, (ROOM_WIDTH - WALL) / 2, 0), (ROOM_WIDTH, WALL, CEILING), canvas.image)
    ]


@cache
def _planks(light: str, dark: str) -> Image.Image:
    canvas = Canvas(ROOM_WIDTH, ROOM_WIDTH, light, 64)
    for k in range(8):
        canvas.box(k / 2, 0, 0.25, ROOM_WIDTH, dark)
    return canvas.image
