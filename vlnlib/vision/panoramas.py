"""The two ways to store all that is seen from one spot, and how they are read from files.

Each lays its pixels out on one `sheet`, for views whose `sharpness` is so many pixels a radian.
"""

import math
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps
from scipy.spatial.transform import Rotation

from vlnlib.datasets import Dataset, Photograph
from vlnlib.errors import VLNError
from vlnlib.vision.photographs import Crop, heading_of, photographs_of, read_sphere

Pixels = NDArray[np.uint8]
MAX_PIXELS = 16384 * 8192  # the largest that Street View serves; 360° cameras take fewer


@dataclass(frozen=True, eq=False, repr=False)
class Panorama:
    """An equirectangular picture: 360° from left to right, and 180° from top to bottom."""

    pixels: Pixels  # [height, width, 3] red, green and blue
    heading: float = 0.0  # the compass heading that its centre faces
    pitch: float = 0.0  # how many degrees that centre looks above the horizon
    roll: float = 0.0  # how many degrees the camera leaned to its right

    def __post_init__(self) -> None:
        if self.pixels.dtype != np.uint8 or self.pixels.shape[2:] != (3,):
            raise VLNError(
                "a panorama's pixels must be uint8 of shape [height, width, 3], "
                f"not {self.pixels.dtype} of shape {list(self.pixels.shape)}"
            )

    @property
    def rotation(self) -> NDArray[np.float64]:
        """[3, 3] from the picture's right, ahead and up to east, north and up."""
        angles = -self.heading, self.pitch, self.roll
        return np.asarray(Rotation.from_euler("ZXY", angles, degrees=True).as_matrix())

    def sheet(self, sharpness: float) -> Pixels:
        """The picture, with a column from the far side added to each side, so that it wraps."""
        pixels = _shrink(self.pixels, int(self.pixels.shape[1] / math.tau / sharpness))
        return np.concatenate([pixels[:, -1:], pixels, pixels[:, :1]], 1)


@dataclass(frozen=True, eq=False, repr=False)
class Skybox:
    """Matterport's cube of six square pictures: up, four sides, and down."""

    faces: Pixels  # [6, size, size, 3]
    rotation: NDArray[np.float64]  # [3, 3] from the camera's axes to east, north and up

    def sheet(self, sharpness: float) -> Pixels:
        """The faces side by side."""
        factor = int(self.faces.shape[1] / 2 / sharpness)
        return np.concatenate([_shrink(face, factor) for face in self.faces], 1)


def _shrink(pixels: Pixels, factor: int) -> Pixels:
    """Average away the detail that a view is too coarse to show, as it would turn into noise."""
    if factor < 2:
        return pixels
    size = (max(1, pixels.shape[1] // factor), max(1, pixels.shape[0] // factor))
    return np.asarray(Image.fromarray(pixels).resize(size, Image.Resampling.BOX))


def photograph(dataset: Dataset, node: int) -> Panorama | Skybox | None:
    """The real picture that was taken at a node, if the user holds it."""
    found = photographs_of(dataset).get(dataset.graph.ids[node])
    return open_photograph(found) if found else None


def open_photograph(photograph: Photograph) -> Panorama | Skybox:
    if photograph.rotation is None:
        (path,) = photograph.files
        pixels, sphere = _read(path), read_sphere(path)
        if sphere.crop:
            pixels = _pad(pixels, sphere.crop, path)
        height, width, _ = pixels.shape
        if abs(width - 2 * height) > 0.01 * width:
            raise VLNError(
                f"{path} is {width}×{height}, but a whole 360° panorama is twice as wide as high"
            )
        return Panorama(pixels, heading_of(photograph), sphere.pitch, sphere.roll)
    pictures = [_read(path) for path in photograph.files]
    height = len(pictures[0])
    for path, picture in zip(photograph.files, pictures, strict=True):
        if picture.shape[:2] != (height, wanted := 6 * height // len(pictures)):
            raise VLNError(
                f"{path} is {picture.shape[1]}×{picture.shape[0]}, not {wanted}×{height}: "
                "a skybox has six square faces of one size"
            )
    faces = pictures if len(pictures) == 6 else np.split(pictures[0], 6, 1)
    return Skybox(np.stack(faces), photograph.rotation)


def _pad(pixels: Pixels, crop: Crop, path: Path) -> Pixels:
    """The whole sphere, which is black where the picture does not reach."""
    height, width, _ = pixels.shape
    scale = width / max(crop.width, 1)  # it may have been resized since
    left, top, _, expected, full_width, full_height = (round(scale * x) for x in crop)
    inside = width <= full_width and 0 <= top < full_height and top + height <= 1.01 * full_height
    if not inside or abs(height - expected) > 1 + 0.01 * height:
        raise VLNError(f"{path} is {width}×{height}, which does not fit its GPano tags: {crop}")
    if full_width * full_height > MAX_PIXELS:
        raise VLNError(f"{path} is part of a sphere of more pixels than 16384×8192; scale it down")
    whole = np.zeros((full_height, full_width, 3), np.uint8)
    whole[top : top + height, :width] = pixels[: full_height - top]
    return np.roll(whole, left, 1)  # a picture may cross the seam


def _read(path: Path) -> Pixels:
    """[height, width, 3] as a picture viewer would show it."""
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            file = Image.open(path, formats=("JPEG", "PNG", "WEBP", "TIFF", "BMP"))
        with file:
            if file.width * file.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            ImageOps.exif_transpose(file, in_place=True)
            if file.mode in ("I", "F"):
                raise ValueError("it has 32 bits a value, and so no fixed white; save it with 8")
            if file.mode.startswith("I"):  # 16 bits of grey, which `convert` would clip to white
                return (np.asarray(file) >> 8).astype(np.uint8)[..., None].repeat(3, -1)
            return np.asarray(file if file.mode == "RGB" else file.convert("RGB"))
    except Image.DecompressionBombError:
        raise VLNError(f"{path} has more pixels than 16384×8192; scale it down") from None
    except Image.UnidentifiedImageError:
        raise VLNError(f"{path} is not a JPEG, PNG, WebP, TIFF or BMP picture") from None
    except (OSError, SyntaxError, ValueError) as error:
        raise VLNError(f"cannot read the picture {path}: {error}") from None
