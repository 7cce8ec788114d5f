"""What a 360° camera records in a picture: the GPano tags of Google's Photo Sphere format."""

import math
import re
from pathlib import Path
from typing import NamedTuple

from vlnlib.errors import VLNError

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
