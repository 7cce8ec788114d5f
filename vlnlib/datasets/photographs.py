"""Finding the 360° photographs that a user holds, and which way each one faces."""

import os
import re
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from vlnlib.datasets.records import as_id, read_records
from vlnlib.datasets.types import Floats, Photograph
from vlnlib.errors import VLNError

SUFFIXES = (".jpg", ".jpeg", ".png")
SKYBOX = re.compile(r"([^.].*)_skybox(?:([0-5])_sami|_small)\.jpg")
Photographs = dict[str, Photograph]


def pictures_in(folder: Path) -> dict[str, Path]:
    """The pictures in a folder and in its `photographs`, by their names without the suffix."""
    found: dict[str, Path] = {}
    for path in sorted([*folder.glob("[!.]*"), *folder.glob("photographs/[!.]*")]):
        if path.suffix.lower() in SUFFIXES and not SKYBOX.fullmatch(path.name):
            name = unicodedata.normalize("NFC", path.stem)  # macOS stores accents apart
            if (other := found.setdefault(name, path)) != path:
                raise VLNError(f"{other} and {path} are both the picture of {name}; keep one")
    return {name: path.absolute() for name, path in found.items()}


def equirectangular(folder: Path, yaws: dict[str, float]) -> Photographs:
    """Those pictures in the folder that `yaws` names, each with the heading of its centre."""
    pictures = pictures_in(folder)
    return {k: Photograph((pictures[k],), yaw) for k, yaw in yaws.items() if k in pictures}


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

    def parse(view: Any) -> tuple[str, Floats | None]:
        name = as_id(view["image_id"])
        if not (view["included"] and name in files):
            return name, None
        rotation = np.array(view["pose"], float).reshape(4, 4)[:3, :3]
        if not np.allclose(rotation @ rotation.T, np.eye(3), atol=0.01):
            raise ValueError("the upper left 3×3 of its pose is not a rotation")
        return name, rotation

    return {
        name: Photograph(files[name], 0.0, rotation, path.name.removesuffix("_connectivity.json"))
        for path in connectivity
        for name, rotation in read_records(path, parse)
        if rotation is not None
    }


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
