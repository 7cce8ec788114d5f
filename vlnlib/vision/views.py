"""Cutting perspective views out of a panorama, as a camera at its centre would take them.

Each pixel of a view is a ray, (east, north, up), and takes the colour of the place where that ray
meets the panorama. Angles are in degrees: headings clockwise from north, and elevations upwards.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import grid_sample

from vlnlib.errors import VLNError
from vlnlib.vision.panoramas import Panorama, Pixels, Skybox

Size = tuple[int, int]  # height and width
ROOM_SIZE, STREET_SIZE, MAX_SIDE = (480, 640), (800, 460), 2048
ROOM_FOV, STREET_FOV = 60.0, 90.0  # from top to bottom; a street slice is then 60° wide
ROOM_ANGLES = tuple((30.0 * k, elevation) for elevation in (-30.0, 0.0, 30.0) for k in range(12))
SLICE_ANGLES = tuple((45.0 * k, 0.0) for k in range(8))


def view(
    panorama: Panorama | Skybox,
    heading: float,
    elevation: float = 0.0,
    size: Size = ROOM_SIZE,
    fov: float = ROOM_FOV,
) -> Pixels:
    """[height, width, 3] one view, which spans `fov` degrees from top to bottom."""
    return _pixels(Camera(((0.0, elevation),), size, fov).shoot(panorama, heading))[0]


def room_views(panorama: Panorama | Skybox, size: Size = ROOM_SIZE) -> Pixels:
    """[36, height, width, 3] R2R's views: rings at -30°, 0° and 30°, each clockwise from north."""
    return _pixels(Camera(ROOM_ANGLES, size, ROOM_FOV).shoot(panorama))


def street_slices(panorama: Panorama, size: Size = STREET_SIZE) -> Pixels:
    """[8, height, width, 3] Touchdown's slices, clockwise from the panorama's own heading."""
    return _pixels(Camera(SLICE_ANGLES, size, STREET_FOV).shoot(panorama, panorama.heading))


def unroll(panorama: Panorama | Skybox, heading: float = 0.0, size: Size = (256, 512)) -> Pixels:
    """[height, width, 3] the whole sphere as an equirectangular picture, centred on `heading`."""
    up, right = torch.meshgrid(
        -_centres(size[0]) * math.pi / size[0],
        _centres(size[1]) * math.tau / size[1],
        indexing="ij",
    )
    rays = torch.stack([right.sin() * up.cos(), right.cos() * up.cos(), up.sin()])
    sheet = _tensor(panorama.sheet(size[1] / math.tau), "cpu")
    return _pixels([_sample(sheet, _locate(panorama, sheet, rays, heading))])[0]


@dataclass(frozen=True)
class Camera:
    """Takes one view for each (heading, elevation) of `angles`."""

    angles: tuple[tuple[float, float], ...]
    size: Size
    fov: float
    device: torch.device | str = "cpu"

    def __post_init__(self) -> None:
        if not all(1 <= side <= MAX_SIDE for side in self.size):
            raise VLNError(f"size = {self.size}: a view's sides have 1 to {MAX_SIDE} pixels")
        if not 0 < self.fov < 180:
            raise VLNError(f"fov = {self.fov}: it must be between 0 and 180 degrees")

    @cached_property
    def focal_length(self) -> float:
        """In pixels: how far the picture is from the eye."""
        return self.size[0] / 2 / math.tan(math.radians(self.fov / 2))

    def shoot(self, panorama: Panorama | Skybox, turn: float = 0.0) -> Iterator[Tensor]:
        """Each view, [3, height, width] from 0 to 255, with `turn` added to its heading."""
        sheet = _tensor(panorama.sheet(self.focal_length), self.device)
        for heading, elevation in self.angles:
            if isinstance(panorama, Skybox) or panorama.pitch or panorama.roll:
                grid = _locate(panorama, sheet, self.rays(elevation), heading + turn)
            else:  # turning only slides a view along a level picture, so its angles are kept
                grid = _on_picture(
                    sheet, self.on_sphere(elevation), heading + turn - panorama.heading
                )
            yield _sample(sheet, grid)

    @lru_cache(8)  # noqa: B019 (cameras are equal by value, and hold nothing)
    def rays(self, elevation: float) -> Tensor:
        """[3, height, width] the ray of each pixel, when the camera faces north."""
        sin, cos = math.sin(math.radians(elevation)), math.cos(math.radians(elevation))
        up, right = torch.meshgrid(-_centres(self.size[0]), _centres(self.size[1]), indexing="ij")
        ahead = self.focal_length
        return torch.stack([right, ahead * cos - up * sin, ahead * sin + up * cos]).to(self.device)

    @lru_cache(8)  # noqa: B019
    def on_sphere(self, elevation: float) -> Tensor:
        return _on_sphere(self.rays(elevation))


def on_cube(rays: Tensor, rotation: NDArray[np.float64]) -> tuple[Tensor, Tensor, Tensor]:
    """The face that each ray [3, ...] meets, and how far right and down on it, from -1 to 1.

    In the camera's own axes, faces 0 to 5 lie towards -y, -z, -x, +z, +x and +y.
    """
    x, y, z = _in_own_axes(rays, rotation)
    sideways = x.abs().maximum(z.abs())
    up_or_down, along_x = y.abs() > sideways, x.abs() == sideways
    face = torch.where(
        up_or_down, 2.5 + 2.5 * y.sign(), torch.where(along_x, 3 + x.sign(), 2 + z.sign())
    )
    right = torch.where(up_or_down, -x / y.abs(), torch.where(along_x, -z / x, x / z))
    return face, right, torch.where(up_or_down, z / y, y / sideways)


def _in_own_axes(rays: Tensor, rotation: NDArray[np.float64]) -> Tensor:
    """[3, ...] the rays as a camera with this rotation has them."""
    return torch.tensordot(torch.tensor(rotation.T).to(rays), rays, 1)


def _on_sphere(rays: Tensor) -> Tensor:
    """[2, ...] each ray's heading, in turns, and how far down it points, from -1 to 1."""
    east, north, up = rays
    return torch.stack([east.atan2(north) / math.tau, up.atan2(east.hypot(north)) / (-math.pi / 2)])


def _on_picture(sheet: Tensor, on_sphere: Tensor, turn: float) -> Tensor:
    around = (on_sphere[0] + (turn / 360 % 1 + 1.5)).frac_()  # from 0 at the left to 1
    half = 1 - 2 / sheet.shape[-1]  # the sheet has one more column on each side
    return _pairs(around.mul_(2 * half).sub_(half), on_sphere[1])


def _locate(panorama: Panorama | Skybox, sheet: Tensor, rays: Tensor, turn: float) -> Tensor:
    """[..., 2] where the rays meet the sheet after a turn: right and down, from -1 to 1."""
    sin, cos = math.sin(math.radians(turn)), math.cos(math.radians(turn))
    back = np.array([(cos, -sin, 0), (sin, cos, 0), (0, 0, 1)])
    rotation = back @ panorama.rotation  # to turn the panorama costs less than to turn every ray
    if isinstance(panorama, Panorama):
        return _on_picture(sheet, _on_sphere(_in_own_axes(rays, rotation)), 0)
    face, right, down = on_cube(rays, rotation)
    edge = 1 - 1 / sheet.shape[1]  # the next face on the sheet may not be the next on the cube
    return _pairs((right.clamp(-edge, edge) + 2 * face - 5) / 6, down)


def _pairs(right: Tensor, down: Tensor) -> Tensor:
    """[..., 2] as `torch.stack` would give, but several times as fast."""
    return torch.view_as_real(torch.complex(right, down))


def _sample(sheet: Tensor, grid: Tensor) -> Tensor:
    return grid_sample(sheet[None], grid[None], padding_mode="border", align_corners=False)[0]


def _centres(pixels: int) -> Tensor:
    return torch.arange(pixels) - (pixels - 1) / 2


def _tensor(pixels: Pixels, device: torch.device | str) -> Tensor:
    return torch.from_numpy(pixels).to(device).permute(2, 0, 1).float()


def _pixels(views: Iterable[Tensor]) -> Pixels:
    return torch.stack([one.round().byte().permute(1, 2, 0) for one in views]).numpy()
