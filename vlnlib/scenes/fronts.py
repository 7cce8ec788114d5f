"""What stands along a street, each built at the origin for someone looking north at its front."""

import textwrap
from functools import cache, lru_cache

from PIL import Image

from vlnlib.datasets import Place
from vlnlib.scenes.canvas import Canvas
from vlnlib.scenes.tracer import Solid

STOREY, GLASS, DARK, STONE = 3.2, "#4d6a82", "#26292e", "#efe8d6"
BRICKS = ("#b5705a", "#c9b79c", "#9d8878", "#d8cbb4", "#a9adb3", "#a5604f")
SIGNS = {
    "cafe": "#c8322b", "restaurant": "#8c1c3c", "fast food": "#d9660b", "bar": "#4b2a78",
    "bank": "#16418f", "pharmacy": "#0b8a6a", "grocery": "#3c7d1e", "bakery": "#9a5b22",
    "clothes": "#b52a7c", "hotel": "#1f2f4d", "park": "#1d6b35", "church": "#55406e",
    "subway": "#14592f", "bus stop": "#1c5fb8", "bike rental": "#1c5fb8", "parking": "#1c5fb8",
}  # fmt: skip
ON_PAVEMENT = ("bus stop", "bike rental", "subway", "monument")  # the others have a front


def building(width: float, depth: float, storeys: int, brick: str) -> list[Solid]:
    size = width, depth, storeys * STOREY + 1.2
    return [Solid("box", (0, depth / 2, 0), size, _facade(storeys, brick))]


@lru_cache(512)
def shop(place: Place, width: float) -> list[Solid]:
    """A ground floor with the place's name above it, and a board that juts out with its kind."""
    colour, canvas = _colour(place), Canvas(8, 3, _colour(place), 24)
    canvas.box(0.3, 0.6, 5.9, 2.2, "#bfdcea", "white")
    canvas.box(6.5, 0, 1.2, 2.6, GLASS, "white")
    parts = [
        Solid("box", (0, 0.4, 0), (width, 0.8, 4.5), colour),
        Solid("box", (0, 0, 0), (width, 0.02, 3), canvas.image),
        Solid("box", (0, 0, 3), (width, 0.02, 1.5), _sign(_name(place), colour, width, 1.5)),
    ]
    if place.kind not in ("other", "shop", "service"):
        parts.append(_board(place, width))
    if place.kind in ("cafe", "restaurant", "bakery"):
        stripes = Canvas(width, 0.6, "white", 24)
        for k in range(int(width) + 1):
            stripes.box(k, 0, 0.5, 0.6, colour)
        parts.append(Solid("box", (0, -0.25, 2.4), (width, 0.5, 0.5), stripes.image))
    if place.kind == "cafe":
        for x in (-width / 3, width / 12):
            parts += [
                Solid("post", (x, -0.7, 0), (0.08, 0.08, 0.75), DARK),
                Solid("post", (x, -0.7, 0.75), (0.9, 0.9, 0.06), "white"),
                *(Solid("pot", (x + k, -0.7, 0), (0.4, 0.4, 0.48), colour) for k in (-0.75, 0.75)),
            ]
    if place.kind == "bank":
        columns = (width * k for k in (-0.45, -0.25, -0.05, 0.15, 0.45))
        parts += [Solid("post", (x, -0.4, 0), (0.5, 0.5, 3), STONE) for x in columns]
    return parts


@lru_cache(512)
def church(place: Place, width: float) -> list[Solid]:
    front = Canvas(8, 9, scale=32)
    front.polygon(STONE, (0, 0), (0, 6), (4, 9), (8, 6), (8, 0))
    for x, y, w, colour in ((3, 0, 2, "#6b4226"), (0.9, 0.8, 1, GLASS), (6.1, 0.8, 1, GLASS)):
        front.box(x, y, w, 2 - y, colour)  # an arch
        front.oval(x, 2 - w / 2, w, w, colour)
    front.box(3.8, 4.8, 0.4, 2.6, DARK)  # a cross
    front.box(3.15, 6.3, 1.7, 0.4, DARK)
    sign = _sign(_name(place), _colour(place), 6, 1.2)
    return [
        Solid("box", (0, 0, 0), (width, 0.02, 9), front.image),
        Solid("box", (0, 3.52, 0), (width, 7, 6), STONE),
        Solid("box", (0, -0.1, 3.2), (0.8 * width, 0.02, 1.2), sign),
        Solid("box", (0, 1.3, 6), (2.2, 2.2, 4.5), STONE),
        Solid("cone", (0, 1.3, 10.5), (3, 3, 5), "#4c5560"),
        _board(place, width),
    ]


@lru_cache(512)
def park(place: Place, width: float) -> list[Solid]:
    parts = [
        Solid("box", (0, 5, 0), (width, 10, 0.06), "#6fb04e"),
        Solid("box", (0, 0.3, 0), (width, 0.6, 0.8), "#3c8a3c"),
    ]
    for x, y, size, leaves in ((-0.28, 0.5, 3.8, "#2f8a3e"), (0.28, 0.7, 3.4, "#4aa546"),
                               (0, 5, 4.6, "#27763a")):  # fmt: skip
        parts += [
            Solid("post", (x * width, y, 0), (0.4, 0.4, 3.2), "#6b4226"),
            Solid("ball", (x * width, y, 2.7), (size, size, size), leaves),
            Solid("ball", (x * width + 0.8, y - 1.2, 2.8), (2.2, 2.2, 2), "#3d9943"),
        ]
    sign = _sign(_name(place), _colour(place), 4, 1.2)
    return [*parts, Solid("box", (0, -0.1, 0.9), (4, 0.02, 1.2), sign)]


def signpost(place: Place) -> list[Solid]:
    """For a place on the pavement. A monument is known by its name, and the others by kind."""
    text = _name(place) if place.kind == "monument" else place.kind
    parts = [
        Solid("post", (0, 0.1, 0), (0.1, 0.1, 1.7), DARK),
        Solid("box", (0, 0, 1.7), (2, 0.02, 0.8), _sign(text, _colour(place), 2, 0.8)),
    ]
    if place.kind == "bike rental":
        parts += [Solid("box", (x, 0.3, 0), (1.7, 0.02, 1.1), _bicycle()) for x in (-1, 1)]
    return parts


def traffic_light() -> list[Solid]:
    lamps = enumerate(("#22e06a", "#ffc21f", "#ff3b30"))
    return [
        Solid("post", (0, 0, 0), (0.16, 0.16, 2.8), DARK),
        Solid("box", (0, 0, 2.8), (0.5, 0.3, 1.4), DARK),
        *(Solid("ball", (0, 0, 2.86 + 0.44 * k), (0.42, 0.6, 0.4), colour) for k, colour in lamps),
    ]


def _board(place: Place, width: float) -> Solid:
    """It juts out from the end of a front, and so can be read from along the street."""
    sign = _sign(place.kind, _colour(place), 2.4, 0.9)
    return Solid("box", (width / 2 - 0.1, -1, 4.7), (2.4, 0.02, 0.9), sign, heading=90)


def _name(place: Place) -> str:
    return " ".join(place.name.split()) or place.kind.replace("other", "")


def _colour(place: Place) -> str:
    return SIGNS.get(place.kind, "#37505c")


@lru_cache(512)
def _sign(text: str, colour: str, width: float, height: float) -> Image.Image:
    """A long name takes two lines. A kind of place is written in capitals."""
    canvas, text = Canvas(width, height), text.upper() if text.islower() else text
    canvas.box(0, 0, width, height, colour, "white")
    fits = len(text) < 3 * width / height
    lines = (
        [text] if fits else textwrap.wrap(text, len(text) // 2 + 5, max_lines=2, placeholder="…")
    )
    for k, line in enumerate(lines):
        y = height * (0.92 - 0.84 * (k + 0.5) / len(lines))
        canvas.write(line, width / 2, y, width - 0.3, 0.75 * height / len(lines), "white")
    return canvas.image


@cache
def _facade(storeys: int, brick: str) -> Image.Image:
    canvas = Canvas(10, storeys * STOREY + 1.2, brick, 20)
    canvas.box(0, 0, 10, 0.5, "#77736e")
    canvas.box(0, storeys * STOREY + 0.7, 10, 0.5, "#5e5852")
    for k in range(4 * storeys):
        low, high = (0, 2.7) if k == 1 else (1.1 + k // 4 * STOREY, 1.7)  # one is the door
        canvas.box(0.8 + 2.4 * (k % 4), low, 1.2, high, "#5a4030" if k == 1 else GLASS, "#ece6da")
    return canvas.image


@cache
def _bicycle() -> Image.Image:
    canvas = Canvas(1.7, 1.1, scale=64)
    for x in (0, 1):
        canvas.oval(x, 0, 0.7, 0.7, DARK)
        canvas.oval(x + 0.07, 0.07, 0.56, 0.56, "#0000")
    canvas.polygon("#1c5fb8", (0.35, 0.32), (0.6, 0.85), (1.25, 0.85), (0.85, 0.32))
    canvas.polygon("#0000", (0.48, 0.4), (0.65, 0.77), (1.1, 0.77), (0.81, 0.4))
    canvas.polygon("#1c5fb8", (1.31, 0.35), (1.15, 1.08), (1.23, 1.08), (1.39, 0.35))
    canvas.box(0.42, 0.88, 0.3, 0.07, DARK)
    return canvas.image
