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

from vlnlib import __version__
from vlnlib.datasets import Photograph
from vlnlib.errors import VLNError
from vlnlib.files import atomic_path, cache_root, digest, file_digest
from vlnlib.models import revision
from vlnlib.progress import progress, say
from vlnlib.vision import views
from vlnlib.vision.backbone import Backbone, edition
from vlnlib.vision.image_features import open_hdf5
from vlnlib.vision.panoramas import Panorama, Skybox, open_photograph
from vlnlib.vision.photographs import Photographs, Sphere, read_sphere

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
        commit = {"revision": revision(self.backbone, "backbone")}
        return asdict(self) | commit | edition(self.backbone)

    def camera(self, backbone: Backbone) -> views.Camera:
        height, width = views.STREET_SIZE if self.street_maps else backbone.view_size
        size = (self.view_height or height, round(width * (self.view_height or height) / height))
        if self.street_maps:
            return views.Camera(views.SLICE_ANGLES, size, views.STREET_FOV, backbone.device)
        return views.Camera(views.ROOM_ANGLES, size, views.ROOM_FOV, backbone.device)


def fingerprint(photograph: Photograph) -> str:
    """Changes with a photograph's content, and with the way that it lies on the sphere."""
    try:
        states = [(f, (s := f.stat()).st_size, s.st_ctime_ns) for f in photograph.files]
        hashes = [_hash(*state) for state in states]
    except OSError as error:
        raise VLNError(f"cannot read the picture {error.filename}: {error.strerror}") from None
    if photograph.rotation is not None:
        return digest([hashes, photograph.heading or 0.0, photograph.rotation.tolist()])
    recorded, *tilt_and_crop = _sphere(*states[0])
    heading = (recorded or 0.0) if photograph.heading is None else photograph.heading
    return digest([hashes, heading, tilt_and_crop if any(tilt_and_crop) else None])


@cache
def _hash(path: Path, *state: int) -> str:
    return file_digest(path)


@cache
def _sphere(path: Path, *state: int) -> Sphere:
    return read_sphere(path)


def extract(
    photographs: Photographs,
    out: Path,
    recipe: Recipe,
    device: torch.device | str = "cpu",
    in_cache: bool = False,
) -> int:
    """Make `out` hold the features of just these photographs, and return how many were computed.

    What an earlier call computed is kept, whether that call finished or not. Unless `out` is
    `in_cache`, it may not lose most of its panoramas: a mistyped folder would cost days of work.
    """
    stamp, parts = recipe.stamp(), out.with_name(f"{out.name}.parts")
    (locks := cache_root() / "features").mkdir(parents=True, exist_ok=True)
    with FileLock(locks / f"extract-{digest(str(out.resolve()))[:24]}.lock"):
        (have, checked), new, faults = _fingerprints_in(out, stamp), {}, []
        gone = have.keys() - {_key(*named) for named in photographs.items()}
        if 2 * len(gone) > len(have) and not in_cache:
            raise VLNError(
                f"{out} would lose {len(gone):,} of its {len(have):,} panoramas, such as "
                f"{min(gone)}, which are not among these pictures; choose another name"
            )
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
        if new or gone or not checked:
            entries = {name: (photographs[name], *rest) for name, rest in new.items()}
            parts.mkdir(parents=True, exist_ok=True)
            with atomic_path(out, parts / "draft") as draft:
                _gather(draft, out, stamp, entries, have.keys() - gone)
        if gone:
            say(f"Removed {len(gone):,} panoramas whose pictures are gone, such as {min(gone)}.")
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
        with atomic_path(part, part.with_name("draft")) as draft, draft.open("wb") as file:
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


def _fingerprints_in(out: Path, stamp: dict[str, Any]) -> tuple[dict[str, str | None], bool]:
    """What each array was made from, and whether that took account of the pictures' tags."""
    if not out.exists():
        return {}, False
    with open_hdf5(out) as file:
        if "backbone" not in file.attrs:
            raise VLNError(f"{out} exists already, and was not made here; choose another name")
        for name, value in stamp.items():
            if name != "edition" and (used := file.attrs.get(name)) != value:
                raise VLNError(
                    f"{out} was made with {name} = {used}, not {value}; choose another name"
                )
        if file.attrs.get("edition") != stamp.get("edition"):  # all are to be made again
            return dict.fromkeys(file), False
        return {key: file[key].attrs.get("photograph") for key in file}, "vlnlib" in file.attrs


def _gather(
    draft: Path,
    out: Path,
    stamp: dict[str, Any],
    new: dict[str, tuple[Photograph, str, Path]],
    kept: set[str],
) -> None:
    """Write the new features, and those `kept` from `out`, as HAMT and DUET lay them out."""
    import h5py

    streets = stamp["street_maps"]
    with (
        draft.open("w+b") as target,
        # With chunks in its cache that a full disk won't take, HDF5 would crash as it closes.
        h5py.File(target, "w", rdcc_nbytes=0) as file,
        open_hdf5(out) if kept else nullcontext({}) as old,
    ):
        file.attrs.update(stamp, vlnlib=__version__)
        if streets:
            file.attrs["feature_heading"] = "first-slice"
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
        for key in sorted(kept):
            if key not in file:
                old.copy(key, file)
