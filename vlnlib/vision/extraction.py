"""The features of many photographs, in one HDF5 file.

HDF5 does not survive a kill in the middle of a write. So each panorama's features first go to a
small file of their own, in a folder beside the result, and are gathered when all are there.
"""

import shutil
import time
import warnings
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import torch
from filelock import FileLock

from vlnlib.datasets.image_features import open_hdf5
from vlnlib.datasets.photographs import Photographs
from vlnlib.datasets.types import Photograph
from vlnlib.errors import VLNError
from vlnlib.files import atomic_path, cache_root, digest, file_digest
from vlnlib.models.hub import revision
from vlnlib.progress import progress, say
from vlnlib.vision import views
from vlnlib.vision.backbone import Backbone
from vlnlib.vision.panoramas import Panorama, Skybox, open_photograph

GPU_READERS = 8  # threads that decode pictures, which a GPU would otherwise wait for
LEAST_HEIGHT = {False: 32, True: 200}  # the papers' street CNNs need a map of 20×20 after cropping


@dataclass(frozen=True)
class Recipe:
    """How features are made. A file records its recipe, and never mixes two."""

    backbone: str
    street_maps: bool = False  # Touchdown's maps, in place of R2R's 36 views
    view_height: int = 0  # in pixels; 0 for the usual
    precision: str = "float32"

    def __post_init__(self) -> None:
        least, most = LEAST_HEIGHT[self.street_maps], views.MAX_SIDE * 3 // 4
        if self.view_height and not least <= self.view_height <= most:
            raise VLNError(f"view_height = {self.view_height}: choose from {least} to {most}")

    def stamp(self) -> dict[str, Any]:
        return asdict(self) | {"revision": revision(self.backbone, "backbone")}

    def camera(self, backbone: Backbone) -> views.Camera:
        height, width = views.STREET_SIZE if self.street_maps else backbone.view_size
        size = (self.view_height or height, round(width * (self.view_height or height) / height))
        if self.street_maps:
            return views.Camera(views.SLICE_ANGLES, size, views.STREET_FOV, backbone.device)
        return views.Camera(views.ROOM_ANGLES, size, views.ROOM_FOV, backbone.device)


def fingerprint(photograph: Photograph) -> str:
    """Changes with a photograph's content, and with the way that it faces."""
    rotation = None if photograph.rotation is None else photograph.rotation.tolist()
    try:
        hashes = [_hash(f, (s := f.stat()).st_size, s.st_ctime_ns) for f in photograph.files]
    except OSError as error:
        raise VLNError(f"cannot read the picture {error.filename}: {error.strerror}") from None
    return digest([hashes, photograph.heading, rotation])


@cache
def _hash(path: Path, *state: int) -> str:
    return file_digest(path)


def extract(
    photographs: Photographs, out: Path, recipe: Recipe, device: torch.device | str = "cpu"
) -> int:
    """Bring `out` up to date with these photographs, and return how many that took.

    What an earlier call computed is kept, whether that call finished or not.
    """
    stamp, parts = recipe.stamp(), out.with_name(f"{out.name}.parts")
    (locks := cache_root() / "features").mkdir(parents=True, exist_ok=True)
    with FileLock(locks / f"extract-{digest(str(out.resolve()))[:24]}.lock"):
        have, new, faults = _fingerprints_in(out, stamp), {}, []
        for name, photograph in progress(iterable=photographs.items(), desc="hashing", delay=5):
            try:
                if (mark := fingerprint(photograph)) != have.get(_key(name, photograph)):
                    new[name] = mark, parts / f"{digest([stamp, mark])[:32]}.npz"
            except VLNError as error:
                faults.append(str(error))
        todo = [(photographs[name], part) for name, (_, part) in new.items() if not part.exists()]
        if todo:
            say(f"{len(todo):,} of {len(photographs):,} panoramas to do, on the {device}.")
            faults += _compute(todo, recipe, Backbone(recipe.backbone, device, recipe.precision))
        if faults:
            more = [f"and {len(faults) - 10:,} more"] * (len(faults) > 10)
            raise VLNError(
                "\n".join([f"{out} is not written yet, because:", *faults[:10], *more])
                + "\nMend or remove these, and run this again. The other features are kept."
            )
        if new:
            _gather(out, stamp, {name: (photographs[name], *rest) for name, rest in new.items()})
        shutil.rmtree(parts, ignore_errors=True)
    return len(todo)


def _compute(todo: list[tuple[Photograph, Path]], recipe: Recipe, backbone: Backbone) -> list[str]:
    """Write each photograph's features to its file, and return what was wrong with any."""
    camera, faults = recipe.camera(backbone), []
    start, before = time.perf_counter(), backbone.seconds
    pictures = _read_ahead(todo, 1 if backbone.device.type == "cpu" else GPU_READERS)
    for part, picture in progress(iterable=pictures, total=len(todo), unit="panorama"):
        try:
            panorama = picture.result()
        except VLNError as error:  # a night's work should not stop at one picture
            warnings.warn(f"{error}; going on with the others", stacklevel=2)
            faults.append(str(error))
            continue
        if recipe.street_maps:
            assert isinstance(panorama, Panorama)
            features = backbone.street_map(camera.shoot(panorama, panorama.heading))
        else:
            features = backbone.features(camera.shoot(panorama))
        with atomic_path(part) as draft, draft.open("wb") as file:
            np.savez(file, features=features, camera=(*camera.size, round(camera.fov)))
    if done := len(todo) - len(faults):
        seconds = time.perf_counter() - start
        share = (backbone.seconds - before) / seconds
        say(f"That took {seconds / done:.2f} s a panorama, {share:.0%} of it in the backbone.")
    return faults


def _read_ahead(
    todo: list[tuple[Photograph, Path]], readers: int
) -> Iterator[tuple[Path, Future[Panorama | Skybox]]]:
    """Decode the next few pictures in the background. No more than those are in memory."""
    waiting: deque[tuple[Path, Future[Panorama | Skybox]]] = deque()
    with ThreadPoolExecutor(readers) as pool:
        for photograph, part in todo:
            waiting.append((part, pool.submit(open_photograph, photograph)))
            if len(waiting) > readers:
                yield waiting.popleft()
        yield from waiting


def _key(name: str, photograph: Photograph) -> str:
    return f"{photograph.scan}_{name}" if photograph.scan else name


def _fingerprints_in(out: Path, stamp: dict[str, Any]) -> dict[str, str]:
    if not out.exists():
        return {}
    with open_hdf5(out) as file:
        if "backbone" not in file.attrs:
            raise VLNError(f"{out} exists already, and was not made here; choose another name")
        for name, value in stamp.items():
            if (used := file.attrs.get(name)) != value:
                raise VLNError(
                    f"{out} was made with {name} = {used}, not {value}; choose another name"
                )
        return {key: file[key].attrs.get("photograph") for key in file}


def _gather(out: Path, stamp: dict[str, Any], new: dict[str, tuple[Photograph, str, Path]]) -> None:
    """Write the new features, and those that `out` has already, as HAMT and DUET lay them out."""
    import h5py

    streets = stamp["street_maps"]
    with (
        atomic_path(out) as draft,
        h5py.File(draft, "w", locking=False) as file,
        open_hdf5(out) if out.exists() else nullcontext({}) as old,
    ):
        file.attrs.update(stamp | ({"feature_heading": "first-slice"} if streets else {}))
        for name, (photograph, mark, part) in progress(
            iterable=new.items(), desc="writing", delay=5
        ):
            try:
                with np.load(part) as saved:
                    values, (height, width, fov) = saved["features"], saved["camera"]
            except (ValueError, EOFError, BadZipFile):
                raise VLNError(f"{part} is damaged; delete it to have it made again") from None
            # Street maps are read all through training, so they are not compressed.
            packing = None if streets else "gzip"
            entry = file.create_dataset(_key(name, photograph), data=values, compression=packing)
            entry.attrs.update(scanId=photograph.scan, viewpointId=name, photograph=mark)
            entry.attrs.update(image_h=height, image_w=width, vfov=fov)
        for key in old:
            if key not in file:
                old.copy(key, file)
