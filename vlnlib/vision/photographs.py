"""Finding the 360° photographs that a user holds, and which way each one faces.

A camera records that in a picture's GPano tags, which are part of Google's Photo Sphere format.
"""

import math
import os
import re
import unicodedata
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from vlnlib.datasets import DATASETS, Dataset, Floats, Photograph, as_id, full_id, read_records
from vlnlib.errors import VLNError
from vlnlib.files import data_root

# Cameras and editors save several files of one name. The earliest of these groups then serves.
SUFFIXES = (
    (".jpg", ".jpeg", ".png"),
    (".webp", ".tif", ".tiff", ".bmp", ".jfif"),
    (".avif", ".heic", ".heif", ".jxl", ".exr", ".hdr", ".dng", ".insp"),  # refused by name
)
SKYBOX = re.compile(r"([^.].*)_skybox(?:([0-5])_sami|_small)\.jpg")
Photographs = dict[str, Photograph]
NAMESPACE = re.compile(rb"xmlns:(\w+)\s*=\s*[\"']http://ns\.google\.com/photos/1\.0/panorama/")
CROP_TAGS = (
    *("CroppedAreaLeftPixels", "CroppedAreaTopPixels"),
    *("CroppedAreaImageWidthPixels", "CroppedAreaImageHeightPixels"),
    *("FullPanoWidthPixels", "FullPanoHeightPixels"),
)


class Crop(NamedTuple):
    """Where a picture lies on the whole sphere, in pixels of the size that the camera saved."""

    left: float
    top: float
    width: float
    height: float
    full_width: float
    full_height: float


class Sphere(NamedTuple):
    """Angles are in degrees. A picture without tags is whole and level."""

    heading: float | None  # of the whole sphere's centre, clockwise from north
    pitch: float  # how far that centre looks above the horizon
    roll: float  # how far the camera leaned to its right
    crop: Crop | None


@cache
def _under_data_root(dataset: Dataset, root: Path) -> Photographs:
    if dataset.setting == "streets":
        return equirectangular(root / "streets/photographs", dataset.graph.yaws)
    files = skybox_files(root / "r2r/photographs")
    return skyboxes(files, sorted(root.glob("r2r/connectivity/[!.]*.json"))) if files else {}


def photographs_of(dataset: Dataset) -> Photographs:
    """Those that a user's data set came with, or for a real one those under the data root."""
    if dataset.name in DATASETS and DATASETS[dataset.name].needs:
        return _under_data_root(dataset, data_root())
    return dataset.photographs()


def pictures_in(folder: Path) -> dict[str, Path]:
    """The pictures in a folder and in its `photographs`, by their names without the suffix."""
    files = sorted([*folder.glob("[!.]*"), *folder.glob("photographs/[!.]*")])
    found: dict[str, Path] = {}
    for suffixes in SUFFIXES:
        for path in files:
            if path.suffix.lower() in suffixes and not SKYBOX.fullmatch(path.name):
                name = unicodedata.normalize("NFC", path.stem)  # macOS stores accents apart
                other = found.setdefault(name, path)
                if other != path and other.suffix.lower() in suffixes:
                    raise VLNError(f"{other} and {path} are both the picture of {name}; keep one")
    return {name: path.absolute() for name, path in found.items()}


def equirectangular(folder: Path, yaws: Mapping[str, float | None]) -> Photographs:
    """Those pictures in the folder that `yaws` names, each with any heading of its centre."""
    pictures = pictures_in(folder)
    return {k: Photograph((pictures[k],), yaw) for k, yaw in yaws.items() if k in pictures}


def heading_of(photograph: Photograph) -> float:
    """The heading that was given, or else the one that the camera recorded, or else north."""
    if photograph.heading is not None:
        return photograph.heading
    return read_sphere(photograph.files[0]).heading or 0.0


def in_buildings(folder: Path, connectivity: Sequence[Path]) -> Photographs:
    """The pictures of these connectivity files' viewpoints: skyboxes, or else equirectangular.

    A pose turns a skybox, but nothing says which of its axes is the centre of another picture.
    """
    found = skyboxes(skybox_files(folder), connectivity)
    pictures = {name: path for name, path in pictures_in(folder).items() if name not in found}
    for path in connectivity if pictures else ():
        poses = _rotations(path, pictures)
        turned = not all(np.allclose(a, b, atol=0.01) for a, b in pairwise(poses.values()))
        for name in poses:
            if turned and read_sphere(pictures[name]).heading is None:
                raise VLNError(
                    f"{pictures[name]} does not say which way it faces, and the poses in "
                    f"{path.name} are turned differently. Tag it with GPano:PoseHeadingDegrees, "
                    "or, if every picture is centred on north, give all poses one rotation"
                )
            found[name] = Photograph((pictures[name],), None)
    return found


def skybox_files(folder: Path) -> dict[str, tuple[Path, ...]]:
    """Each viewpoint's six faces, at any depth in the folder, or else its strip of all six."""
    found: dict[str, tuple[Path, ...]] = {}
    for path in _walk(folder.absolute()):
        if not (match := SKYBOX.fullmatch(path.name)):
            continue
        if match[2] is None:
            found.setdefault(match[1], (path,))
        elif len(found.get(match[1], ())) < 6:  # a face that is absent is named when it is read
            found[match[1]] = tuple(
                path.with_name(f"{match[1]}_skybox{face}_sami.jpg") for face in range(6)
            )
    return found


def skyboxes(files: dict[str, tuple[Path, ...]], connectivity: Iterable[Path]) -> Photographs:
    """The skyboxes of the viewpoints that these connectivity files include, with their poses."""
    found = {}
    for path in connectivity:
        scan = path.name.removesuffix("_connectivity.json")
        for name, rotation in _rotations(path, files).items():
            if not np.allclose(rotation @ rotation.T, np.eye(3), atol=0.01):
                raise VLNError(f"{path}, {name}: the upper left 3×3 of its pose is not a rotation")
            found[name] = Photograph(files[name], 0.0, rotation, scan)
    return found


def _rotations(connectivity: Path, names: Container[str]) -> dict[str, Floats]:
    """The upper left [3, 3] of the pose of each included viewpoint that has one of these names.

    Where buildings use the same ids, a picture's name is its viewpoint's `full_id`.
    """
    building = connectivity.name.removesuffix("_connectivity.json")

    def parse(view: Any) -> tuple[str, Floats | None]:
        if (name := as_id(view["image_id"])) not in names:
            name = full_id(building, name)
        if not (view["included"] and name in names):
            return name, None
        return name, np.array(view["pose"], float).reshape(4, 4)[:3, :3]

    return {name: pose for name, pose in read_records(connectivity, parse) if pose is not None}


def _walk(folder: Path) -> Iterator[Path]:
    """Every file below the folder. Scans are often links to another disk, so links are followed."""
    seen = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        if (real := Path(parent).resolve()) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders.sort()
        yield from (Path(parent, name) for name in sorted(names))


def read_sphere(path: Path) -> Sphere:
    tags = _tags(path)
    if (projection := tags.get("ProjectionType", "equirectangular")).lower() != "equirectangular":
        raise VLNError(f"{path} is {projection!r:.40} by its GPano tags, and not equirectangular")

    def number(name: str, default: str = "") -> float:
        text = tags.get(name, default)
        try:
            if math.isfinite(value := float(text)):
                return value
        except ValueError:
            pass
        raise VLNError(f"{path} needs a number as its tag GPano:{name}, and has {text!r:.40}")

    heading = number("PoseHeadingDegrees") % 360 if "PoseHeadingDegrees" in tags else None
    crop = None
    for side in ("Width", "Height"):
        part, whole = f"CroppedAreaImage{side}Pixels", f"FullPano{side}Pixels"
        if part in tags and whole in tags and number(part) != number(whole):
            crop = Crop(*map(number, CROP_TAGS))
    return Sphere(heading, number("PosePitchDegrees", "0"), number("PoseRollDegrees", "0"), crop)


def _tags(path: Path) -> dict[str, str]:
    """Every format holds them as plain XML, in attributes or in elements."""
    try:
        content = path.read_bytes()
    except OSError as error:
        raise VLNError(f"cannot read the picture {path}: {error.strerror}") from None
    if not (prefix := NAMESPACE.search(content)):
        return {}
    found = re.findall(prefix[1] + rb""":(\w+)\s*(?:=\s*["']|>)\s*([^"'<\s]+)""", content)
    # If a tag comes twice, the first is the picture's own, and the second an embedded preview's.
    return {name.decode(): value.decode("latin-1") for name, value in reversed(found)}
