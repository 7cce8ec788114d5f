"""The eight things that stand in the generated houses, each built for someone looking north."""

from functools import cache
from math import cos, sin

from vlnlib.scenes.canvas import Canvas
from vlnlib.scenes.tracer import Solid

WHITE, WOOD, STEEL, BLACK, WATER = "#ffffff", "#6b4226", "#8a949c", "#202024", "#6ec3ee"


def piano() -> list[Solid]:
    keys = Canvas(1.4, 0.3, WHITE, 200)
    for k in range(14):
        keys.box(k / 10, 0, 0.004, 0.3, STEEL)
        if k % 7 not in (0, 3):
            keys.box(k / 10 - 0.03, 0.11, 0.06, 0.2, BLACK)
    music = Canvas(0.5, 0.32, "#fffbe8", 200)
    music.write("♪♫♪", 0.25, 0.16, 0.44, 0.26, BLACK)
    return [
        Solid("box", (0, 0.2, 0), (1.56, 0.4, 1.4), BLACK),
        Solid("box", (0, 0.2, 1.4), (1.64, 0.48, 0.04), "#3a3a40"),
        Solid("box", (0, -0.2, 0.6), (1.56, 0.44, 0.1), "#3a3a40"),
        Solid("box", (0, -0.2, 0.7), (1.4, 0.4, 0.11), keys.image),
        Solid("box", (0, -0.02, 0.98), (0.5, 0.01, 0.32), music.image),
        *(Solid("post", (x, -0.34, 0), (0.1, 0.1, 0.6), BLACK) for x in (-0.7, 0.7)),
        *(Solid("box", (x, -0.05, 0.04), (0.06, 0.2, 0.04), "#e0b840") for x in (-0.14, 0, 0.14)),
    ]


def sink() -> list[Solid]:
    return [
        Solid("box", (0, 0.4, 0), (1.1, 0.08, 2.0), _tiles().image),
        Solid("shade", (0, 0.05, 0), (0.36, 0.36, 0.62), WHITE),
        Solid("pot", (0, 0, 0.6), (0.95, 0.75, 0.26), WHITE),
        Solid("post", (0, -0.04, 0.6), (0.74, 0.5, 0.265), "#b4d4e4"),
        Solid("post", (0, 0.28, 0.86), (0.07, 0.07, 0.26), "#4c555c"),
        Solid("box", (0, 0.16, 1.08), (0.07, 0.3, 0.06), "#4c555c"),
        Solid("ball", (-0.2, 0.28, 0.87), (0.12, 0.12, 0.12), "#dd3333"),
        Solid("ball", (0.2, 0.28, 0.87), (0.12, 0.12, 0.12), "#2255dd"),
        Solid("ball", (0, 0.35, 1.23), (0.7, 0.04, 0.7), STEEL),
        Solid("ball", (0, 0.32, 1.28), (0.6, 0.04, 0.6), "#eaf8ff"),
    ]


def plant() -> list[Solid]:
    leaves = Canvas(1.6, 1.4, scale=160)
    for k in (-5, 5, -4, 4, -3, 3, -2, 2, -1, 1, 0):  # each frond is a row of leaflets on an arc
        for step in range(2, 15):
            angle, far = 0.2 * k * (0.5 + step / 20), step * (0.094 - 0.007 * abs(k))
            x, y, r = 0.8 + far * sin(angle), far * cos(angle), 0.17 * sin(step / 4.9)
            dx, dy = r * cos(angle), -r * sin(angle)
            tip = x + 0.13 * sin(angle), y + 0.13 * cos(angle)
            leaves.polygon(("#1e7a34", "#43a847")[k % 2], (x - dx, y - dy), tip, (x + dx, y + dy))
    return [
        Solid("pot", (0, 0, 0), (0.6, 0.6, 0.5), "#c8643c"),
        Solid("post", (0, 0, 0.44), (0.66, 0.66, 0.1), "#b45630"),
        Solid("post", (0, 0, 0.44), (0.54, 0.54, 0.105), "#40291a"),
        Solid("box", (0, 0, 0.44), (1.6, 0.002, 1.4), leaves.image),
    ]


def bathtub() -> list[Solid]:
    return [
        Solid("pot", (0, 0, 0.12), (1.75, 0.9, 0.5), WHITE),
        Solid("post", (0, 0, 0.58), (1.85, 1.0, 0.07), WHITE),
        Solid("post", (0, 0, 0.58), (1.6, 0.76, 0.075), WATER),
        *(Solid("ball", (x, -0.2, 0), (0.16, 0.16, 0.18), "#d8b040") for x in (-0.42, 0.42)),
        Solid("post", (-0.88, 0, 0.6), (0.05, 0.05, 1.25), STEEL),
        Solid("box", (-0.68, 0, 1.82), (0.45, 0.05, 0.05), STEEL),
        Solid("shade", (-0.46, 0, 1.68), (0.3, 0.3, 0.14), STEEL),
        Solid("ball", (0.3, 0, 0.62), (0.28, 0.18, 0.17), "#ffd21f"),  # a rubber duck
        Solid("ball", (0.21, 0, 0.75), (0.14, 0.14, 0.14), "#ffd21f"),
        Solid("ball", (0.13, 0, 0.79), (0.09, 0.06, 0.04), "#f07818"),
    ]


def sofa() -> list[Solid]:
    dark, red = "#a82832", "#d8434a"
    return [
        Solid("box", (0, 0, 0.1), (1.7, 0.8, 0.22), dark),
        Solid("box", (0, 0.36, 0.1), (1.7, 0.16, 0.8), dark),
        *(Solid("box", (x, -0.08, 0.32), (0.5, 0.7, 0.15), red) for x in (-0.52, 0, 0.52)),
        *(Solid("box", (x, 0.24, 0.5), (0.48, 0.16, 0.48), red) for x in (-0.52, 0, 0.52)),
        *(Solid("box", (x, 0, 0.1), (0.2, 0.88, 0.56), dark) for x in (-0.88, 0.88)),
        *(Solid("pot", (x, -0.36, 0), (0.09, 0.09, 0.1), WOOD) for x in (-0.86, 0.86)),
        Solid("ball", (0.54, 0.06, 0.44), (0.4, 0.18, 0.38), "#f4cf6a"),
    ]


def rug() -> list[Solid]:
    weave = Canvas(2, 2, scale=100)
    for k in range(20):  # the fringes
        weave.box(0, 0.02 + k / 10, 2, 0.05, "#fff4dc")
    for inset, colour in ((0, "#5a2a82"), (0.14, "#f2c14e"), (0.24, "#8e2a6a")):
        weave.box(0.14 + inset, inset, 1.72 - 2 * inset, 2 - 2 * inset, colour)
    for r, colour in ((0.6, "#fff4dc"), (0.42, "#22848c"), (0.2, "#f2c14e")):
        weave.polygon(colour, (1 - r, 1), (1, 1 + r), (1 + r, 1), (1, 1 - r))
    return [Solid("box", (0, 0, 0), (2, 2, 0.02), weave.image)]


def lamp() -> list[Solid]:
    return [
        Solid("shade", (0, 0, 0), (0.5, 0.5, 0.08), BLACK),
        Solid("post", (0, 0, 0), (0.06, 0.06, 1.4), BLACK),
        Solid("ball", (0, 0, 1.24), (0.22, 0.22, 0.24), "#fffbd0"),
        Solid("shade", (0, 0, 1.38), (0.85, 0.85, 0.55), "#ffc928"),
        Solid("post", (0, 0, 1.37), (0.87, 0.87, 0.04), "#c97a10"),
    ]


def bed() -> list[Solid]:
    return [
        Solid("box", (0, 0, 0.12), (1.4, 1.8, 0.16), WOOD),
        Solid("box", (0, 0.88, 0), (1.44, 0.08, 1.1), WOOD),
        *(Solid("post", (x, y, 0), (0.11, 0.11, 0.9 + y / 2.5), "#53311a")
          for x in (-0.72, 0.72) for y in (-0.9, 0.88)),
        Solid("box", (0, 0, 0.28), (1.32, 1.72, 0.22), WHITE),
        Solid("box", (0, -0.3, 0.24), (1.42, 1.2, 0.3), "#2f5fc4"),
        Solid("box", (0, 0.22, 0.24), (1.44, 0.26, 0.32), "#b9d0fa"),
        *(Solid("ball", (x, 0.68, 0.48), (0.6, 0.34, 0.32), WHITE) for x in (-0.33, 0.33)),
    ]  # fmt: skip


def _tiles() -> Canvas:
    tiles = Canvas(1.1, 2, WHITE, 100)
    for k in range(45):
        tiles.box(0.01 + k % 5 * 0.22, 0.01 + k // 5 * 0.222, 0.19, 0.195, "#3fb0b0")
    return tiles


FURNITURE = {f.__name__: cache(f) for f in (piano, sink, plant, bathtub, sofa, rug, lamp, bed)}
