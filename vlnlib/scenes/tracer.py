"""A small ray tracer: from upright solids to the equirectangular panorama seen from one point.

Each column of a panorama looks along one compass heading, and each row at one elevation. Solids
only turn about the vertical. So most of the work is done once for a column and once for a row, and
a distance is always measured along the ground.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageColor

from vlnlib.datasets import Ints

Pixels = NDArray[np.uint8]
Skin = str | Image.Image  # a colour, or for a box an RGBA picture that each of its faces shows
SUN = (-0.45, -0.7, 0.55)  # the way to the light: east, north and up
NEAR = 1e-4
# Within its box, from -1 to 1, a round form has x² + y² ≤ a + b·z + c·z². These are a, b and c.
ROUND = {
    "ball": (1, 0, -1),
    "post": (1, 0, 0),
    "cone": (0.25, -0.5, 0.25),
    "shade": (0.5625, -0.375, 0.0625),  # a cone without its tip
    "pot": (0.64, 0.32, 0.04),  # one that widens upwards
}


class Solid(NamedTuple):
    form: str  # "box", or one of ROUND
    at: Any  # the middle of its base: metres east, north and up
    size: Any  # width, depth and height
    skin: Skin
    heading: float = 0.0  # the compass heading of someone who looks at its front


def put(parts: Iterable[Solid], at: Any, heading: float) -> list[Solid]:
    """Move a thing that was built at the origin for someone looking north, and turn it."""
    sin, cos = math.sin(math.radians(heading)), math.cos(math.radians(heading))
    east, north = float(at[0]), float(at[1])
    return [
        Solid(
            form, (east + x * cos + y * sin, north - x * sin + y * cos, z), size, skin, h + heading
        )
        for form, (x, y, z), size, skin, h in parts
    ]


def trace(
    solids: Sequence[Solid], eye: Any, width: int, ground: str, haze: float, limit: float = 90
) -> Pixels:
    """[width / 2, width, 3], with north in the middle, as seen from `eye` (east, north, up).

    Things fade into the sky at `haze` metres. Rows over `limit` degrees from the horizon are left
    black, which saves their time.
    """
    height = width // 2
    margin = int(height * (90 - limit) / 180)
    heading = np.radians((np.arange(width) + 0.5) * 360 / width - 180)
    elevation = np.radians(90 - (np.arange(margin, height - margin) + 0.5) * 180 / height)
    slope = np.tan(elevation).astype(np.float32)  # [H] metres up for each metre along
    # Three [W, H] layers: the nearest thing so far, its colour, and how well it is lit.
    distance = np.tile(np.where(slope < 0, eye[2] / -slope, np.inf), (width, 1)).astype(np.float32)
    colour = np.full(distance.shape, _packed(ground))
    light = np.full(distance.shape, _lit(0, 0, 1), np.float32)
    ways = np.stack([np.sin(heading), np.cos(heading)]).astype(np.float32)  # [2, W]

    for solid, gap, columns, rows in _windows(solids, eye, width, slope):
        nearest = distance[columns, rows]
        if nearest.max() <= gap:  # it is hidden
            continue
        c, r, t, shade, paint = _hits(solid, eye, ways[:, columns], slope[rows], nearest)
        pixel = columns[c] * len(slope) + r + rows.start
        for layer, values in ((distance, t), (light, shade), (colour, paint)):
            layer.reshape(-1)[pixel] = values

    clear = 1 - np.square((distance / np.float32(haze)).clip(max=1))
    blue = np.sqrt(np.sin(elevation).clip(0)).astype(np.float32)
    picture, channels = np.zeros((height, width, 3), np.uint8), colour[..., None].view(np.uint8)
    for k, (horizon, zenith) in enumerate(((222, 84), (233, 146), (242, 222))):
        sky = horizon + (zenith - horizon) * blue
        picture[margin : height - margin, :, k] = (sky + (channels[..., k] * light - sky) * clear).T
    return picture


def _windows(
    solids: Sequence[Solid], eye: Any, width: int, slope: Any
) -> Iterator[tuple[Solid, float, Ints, slice]]:
    """Each solid, nearest first, with its distance and the columns and rows that it may cover."""
    at, size = np.array([s.at for s in solids]) - eye, np.array([s.size for s in solids])  # [S, 3]
    turn = np.radians([solid.heading for solid in solids])
    x, y = _turned(at[:, 0], at[:, 1], np.sin(turn), np.cos(turn))  # along each solid's own sides
    gap = np.hypot((abs(x) - size[:, 0] / 2).clip(0), (abs(y) - size[:, 1] / 2).clip(0)) + NEAR
    xs, ys = (
        x + np.outer((-0.5, -0.5, 0.5, 0.5), size[:, 0]),
        y + np.outer((-0.5, 0.5) * 2, size[:, 1]),
    )
    aside = np.arctan2(xs * y - ys * x, xs * x + ys * y)  # [4, S] each corner, from the middle
    corners = (turn + np.arctan2(x, y) + aside + np.pi) * width / (2 * np.pi)
    left, right = np.round([corners.min(0), corners.max(0)]).astype(int)
    right = np.where(gap > NEAR, right, left + width)  # it is underfoot or overhead
    far = np.hypot(xs, ys).max(0)
    slopes = [z / d for z in (at[:, 2], at[:, 2] + size[:, 2]) for d in (gap, far)]
    top, bottom = np.searchsorted(-slope, [-np.max(slopes, 0), -np.min(slopes, 0)])
    for k in np.argsort(gap, kind="stable"):
        if left[k] < right[k] and top[k] < bottom[k]:
            yield solids[k], gap[k], np.arange(left[k], right[k]) % width, slice(top[k], bottom[k])


def _hits(solid: Solid, eye: Any, ways: Any, slope: Any, nearest: Any) -> tuple[Any, ...]:
    """The rays that meet a solid before `nearest` [columns, rows]: for each its column and row,
    and the distance, brightness and colour of what it meets."""
    sin, cos = math.sin(math.radians(solid.heading)), math.cos(math.radians(solid.heading))
    (w, d, h), (x, y, z) = (
        (float(s) / 2 + 1e-9 for s in solid.size),
        np.subtract(eye, solid.at).tolist(),
    )
    # Measured so that the solid fills the cube from -1 to 1, a ray is o + t · (dx, dy, dz).
    (x, y), (dx, dy) = _turned(x, y, sin, cos), _turned(ways[0], ways[1], sin, cos)
    o, dx, dy, dz = (x / w, y / d, z / h - 1), dx / w, dy / d, slope / h
    (x_in, x_out), (y_in, y_out), (z_in, z_out) = map(_slab, o, (dx, dy, dz))
    enter, leave = np.maximum(x_in, y_in)[:, None], np.minimum(x_out, y_out)[:, None]
    if form := ROUND.get(solid.form):
        enter, leave = _round(form, o, (dx[:, None], dy[:, None], dz))
    t = np.maximum(enter, z_in)  # [columns, rows]
    hit = (t > NEAR) & (t < np.minimum(np.minimum(leave, z_out), nearest))
    (c, r), t = np.nonzero(hit), t[hit]

    on_lid, on_front = t == z_in[r], (y_in > x_in)[c]
    if form or not isinstance(solid.skin, str):
        x, y, z = o[0] + t * dx[c], o[1] + t * dy[c], o[2] + t * dz[r]
    if form:
        normal = _turned(x / w, y / d, -sin, cos), -(form[1] / 2 + form[2] * z) / h
        shade = _lit(*normal[0], normal[1])
    else:  # the eye sees one front and one end of a box
        faces = (0, math.copysign(1, o[1])), (math.copysign(1, o[0]), 0)
        shade = np.where(on_front, *(_lit(*_turned(a, b, -sin, cos), 0) for a, b in faces))
    shade[on_lid] = _lit(0, 0, math.copysign(1, o[2]))
    if isinstance(solid.skin, str):
        return c, r, t, shade, _packed(solid.skin)
    u, v = np.where(on_lid, x, np.where(on_front, -x * y, x * y)), np.where(on_lid, y, z)
    paint = _look_up(solid.skin, u, v, *hit.shape)
    return tuple(values[paint >= 2**31] for values in (c, r, t, shade, paint))  # if half opaque


def _turned(east: Any, north: Any, sin: Any, cos: Any) -> tuple[Any, Any]:
    """To the right and ahead, for someone whose heading has this sine and cosine."""
    return east * cos - north * sin, east * sin + north * cos


def _slab(origin: float, way: Any) -> tuple[Any, Any]:
    """The t at which origin + t · way enters the interval from -1 to 1, and leaves it."""
    inverse = 1 / (way + 1e-12)
    middle, reach = -origin * inverse, np.abs(inverse)
    return middle - reach, middle + reach


def _round(form: Sequence[float], o: Sequence[float], ray: Any) -> tuple[Any, Any]:
    """The same for a round form: the roots of p·t² + 2q·t + r. They are equal if the ray misses."""
    (a, b, c), (dx, dy, dz) = form, (part.astype(float) for part in ray)
    p = dx * dx + dy * dy - c * dz * dz + 1e-12
    q = o[0] * dx + o[1] * dy - (b / 2 + c * o[2]) * dz
    r = o[0] ** 2 + o[1] ** 2 - a - b * o[2] - c * o[2] ** 2
    root = np.sqrt((q * q - p * r).clip(0))
    return ((-q - root) / p).astype(np.float32), ((-q + root) / p).astype(np.float32)


def _lit(east: Any, north: Any, up: Any) -> Any:
    """The brightness of a surface that faces this way."""
    length = (east * east + north * north + up * up + 1e-12) ** 0.5
    return 0.9 + 0.1 * (east * SUN[0] + north * SUN[1] + up * SUN[2]) / length


def _look_up(picture: Image.Image, u: Any, v: Any, columns: int, rows: int) -> NDArray[np.uint32]:
    """The colours at (u, v), from -1 to 1. A picture that looks small is shrunk, or it glitters."""
    shrink = max(1, round(picture.width / columns)), max(1, round(picture.height / rows))
    table = np.asarray(picture.reduce(shrink)).view(np.uint32)[..., 0]
    row, column = (1 - v) * (table.shape[0] / 2), (1 + u) * (table.shape[1] / 2)
    row, column = (
        x.astype(int).clip(0, n - 1) for x, n in zip((row, column), table.shape, strict=True)
    )
    return np.asarray(table[row, column])


@cache
def _packed(colour: str) -> np.uint32:
    return np.uint32(np.array(ImageColor.getcolor(colour, "RGBA"), np.uint8).view(np.uint32)[0])
