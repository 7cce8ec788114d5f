"""Image features that a user holds, as TSV, HDF5 or NumPy files. They are too large for memory."""

import base64
import warnings
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from vlnlib.datasets import Graph, Setting, full_id
from vlnlib.edits import edits_behind
from vlnlib.errors import VLNError
from vlnlib.files import (
    atomic_path,
    cache_root,
    data_root,
    digest,
    file_digest,
    read_text,
    user_path,
    write_atomically,
)
from vlnlib.progress import progress

Features = NDArray[np.float32]
STREET_SHAPE, STREET_CHANNELS, VIEWS, RESNET_WIDTH = (100, 464), 128, 36, 2048
MAX_LINE_BYTES = 2**24  # a line of ResNet-152's features has about 393,000
CLASS_SCORES = 1000  # HAMT's script appends ImageNet's to each view's features
USUAL_WIDTHS = (192, 384, 512, 768, 1024, 2048)  # of the ViTs and ResNets that it takes
# Where a street map shows the panorama's yaw, and so the angle from there to the map's middle.
HEADINGS = {"first-slice": 157.5, "centre": 0.0}
STATE_HEADING = (
    "set feature_heading to first-slice if the first of the eight slices faces the panorama's "
    "yaw, as in Touchdown's files, or to centre if the middle column does, as in VLN-Transformer's"
)
LOCATIONS = {"streets": "streets/features", "rooms": "r2r/ResNet-152-imagenet.tsv"}
WHERE_TO_GET = {
    "streets": "Make them from StreetLearn's panoramas, as docs/pictures.md describes",
    "rooms": "It is linked from https://github.com/peteanderson80/Matterport3DSimulator",
}


def papers_features(setting: Setting) -> Path:
    """The file or folder under the data root that holds a paper's own ResNet features."""
    if not (path := data_root() / LOCATIONS[setting]).exists():
        raise VLNError(
            f"the image features {path} are missing. {WHERE_TO_GET[setting]}. "
            "For any other features, give their path as the setting image_features"
        )
    return path


def given_features(name: str) -> Path:
    if not (name and (path := user_path(name)).exists()):
        raise VLNError(f"image_features = {name!r}: there is no such file or folder")
    return path


def checksum(path: Path) -> str:
    """A hash of the files' content. That takes long, so it is kept until one of them changes."""
    files = sorted(path.glob("*.npy")) if path.is_dir() else [path]
    kept = cache_root() / "features" / f"checksum-{_state(files)}.txt"
    if not kept.exists():
        hashes = [
            (f.name, file_digest(f)) for f in progress(iterable=files, desc="hashing", delay=5)
        ]
        write_atomically(kept, digest(hashes).encode())
    return read_text(kept)


def open_hdf5(path: Path) -> Any:
    """The file, for reading. HDF5 refuses one that this process has open with other locking, or
    that another has locked, and many network disks have no locks. So each way is tried."""
    import h5py

    for locking in (None, True):
        with suppress(OSError):
            return h5py.File(path, "r", locking=locking)
    try:
        return h5py.File(path, "r", locking=False)
    except OSError as error:
        raise VLNError(f"{path} is not a whole HDF5 file: {error}") from None


def _warn_if_unchecked(path: Path) -> None:
    """The features that version 0.2.0 made may be wrong, and only their pictures can tell."""
    import h5py

    if h5py.is_hdf5(path):
        with open_hdf5(path) as file:
            if "backbone" in file.attrs and "vlnlib" not in file.attrs:
                warnings.warn(
                    f"{path} was made without regard to a camera's heading, tilt and crop, or to a "
                    "backbone's own processor. Run its `features` command again, which computes "
                    "only what is wrong",
                    stacklevel=3,
                )


def _state(files: list[Path]) -> str:
    """Changes whenever one of the files does."""
    stats = [(str(f), (s := f.stat()).st_size, s.st_mtime_ns, s.st_ctime_ns) for f in files]
    return digest(stats)[:24]


def _numbers(stored: Any) -> Features:
    """A copy in memory, or each array would hold its file open."""
    values = np.array(stored, np.float32)
    if not np.isfinite(values).all():
        raise ValueError("some of its values are not finite numbers")
    return values


# Streets


def map_heading(path: Path, heading: str) -> str:
    """Which of HEADINGS the maps have: the user's `heading`, or else what the file states."""
    if heading not in ("", *HEADINGS):
        raise VLNError(f"feature_heading = {heading!r}: {STATE_HEADING}")
    stated = ""
    if not path.is_dir():
        with open_hdf5(path) as file:
            stated = file.attrs.get("feature_heading", "")
            if "backbone" in file.attrs and not stated:
                raise VLNError(
                    f"{path} holds the {VIEWS} views of rooms; make it again with --street-maps"
                )
    if stated and heading not in ("", stated):
        raise VLNError(f"feature_heading = {heading!r}, but {path} states that it is {stated}")
    if not (heading or stated):
        raise VLNError(f"{path} does not say which way its maps face: {STATE_HEADING}")
    return heading or stated


def heading_once_guessed(path: Path) -> str:
    """What a stored agent was trained with, if its run has no `feature_heading`."""
    if not path.is_dir():
        return ""
    shape = _load(min(path.glob("*.npy"))).shape
    return "first-slice" if shape == (*STREET_SHAPE, STREET_CHANNELS) else "centre"


def street_maps(path: Path, graph: Graph, heading: str) -> Callable[[int], tuple[Features, float]]:
    """A function from a node to its [100, 464] map, and the heading that the map's middle faces.

    `heading` is one of HEADINGS. It may be empty if the file states it.
    """
    to_middle = HEADINGS[map_heading(path, heading)]
    if (yaw := graph.yaw) is None:
        raise VLNError(f"{path} cannot be turned to a heading: this graph's nodes have no yaw")
    _warn_if_unchecked(path)
    file = None if path.is_dir() else open_hdf5(path)
    names = {each.stem for each in path.glob("*.npy")} if file is None else set(file)
    if missing := set(graph.ids) - names:  # find a gap now, and not hours into a run
        raise VLNError(
            f"{path} lacks {len(missing):,} of {len(graph):,} panoramas, such as "
            f"{min(missing)}{'.npy' * (file is None)}. {WHERE_TO_GET['streets']}"
        )

    def read(node: int) -> tuple[Features, float]:
        name = graph.ids[node]
        try:
            if file is None:
                values = _map_in_file(path / f"{name}.npy")
            elif "feature_heading" in file.attrs:  # our own files may be of any size
                values = _numbers(file[name])
            else:
                values = _as_map(_numbers(file[name]))
        except (ValueError, TypeError, OSError) as error:
            raise VLNError(f"{path}, panorama {name}: {error}") from None
        return values, to_middle + yaw[node]

    return read


def _load(path: Path) -> Any:
    try:
        return np.load(path, mmap_mode="r", allow_pickle=False).squeeze()
    except (ValueError, EOFError) as error:
        raise VLNError(f"{path} is not a NumPy array of numbers: {error}") from None


def _map_in_file(path: Path) -> Features:
    array = _load(path)
    if array.shape == (*STREET_SHAPE, STREET_CHANNELS):
        return _numbers(_channel_mean(path, array))
    return _as_map(_numbers(array))


def _as_map(array: Features) -> Features:
    """[100, 464], from an array with its axes in either order, and with or without channels."""
    values = array.squeeze()
    values = values.mean(-1) if values.shape[2:] == (STREET_CHANNELS,) else values
    if values.shape not in (STREET_SHAPE, STREET_SHAPE[::-1]):
        raise ValueError(f"it has shape {array.shape}, not 100×464, 464×100 or 100×464×128")
    return values if values.shape == STREET_SHAPE else values.T


def _channel_mean(path: Path, array: Features) -> Features:
    """Kept in the cache: a batch shows some 2,000 panoramas, and each file has 24 MB."""
    kept = cache_root() / "features" / "streets" / f"{_state([path])}.safetensors"
    try:
        return np.asarray(load_file(kept)["mean"])
    except (OSError, SafetensorError):  # not there yet, or cut short
        mean = np.asarray(array.mean(-1, dtype=np.float32))
        write_atomically(kept, save({"mean": mean}))
        return mean


# Rooms


def room_panoramas(path: Path, graph: Graph, width: int = 0, whole: bool = False) -> Features:
    """[N, 36, width] memory-mapped. The file is converted once, a viewpoint at a time.

    The first `width` values of each view are kept, or all for 0. `whole` refuses any more.
    """
    if width < 0:
        raise VLNError(f"feature_width = {width}: give a number of values, or 0 for all")
    if path.is_dir():
        raise VLNError(f"room features are one TSV or HDF5 file, and {path} is a folder")
    kind, cut = ("resnet", []) if whole else ("views", [width, "no viewpoint twice"])
    _warn_if_unchecked(path)
    key = digest([checksum(path), graph.ids, *cut, *edits_behind(_convert).items()])
    converted = cache_root() / "features" / f"{kind}-{key[:24]}.npy"
    if not converted.exists():  # a cache that has the file may be read-only, so take no lock then
        with FileLock(converted.with_suffix(".lock")):
            if not converted.exists():
                with atomic_path(converted, converted.with_suffix(".part")) as draft:
                    _convert(path, draft, graph, width, whole)
    try:
        return np.asarray(np.load(converted, mmap_mode="c"))
    except (ValueError, EOFError):
        raise VLNError(f"{converted} is damaged; delete it to have it converted again") from None


def width_without_class_scores(path: Path) -> int:
    """How many values of a view are features, in a file of HAMT's that has more; or else 0."""
    import h5py

    if not h5py.is_hdf5(path):
        return 0
    with open_hdf5(path) as file:
        shape: Any = getattr(next(iter(file.values()), None), "shape", ())
    if len(shape) == 2 and shape[0] == VIEWS and shape[1] - CLASS_SCORES in USUAL_WIDTHS:
        return int(shape[1] - CLASS_SCORES)
    return 0


def _convert(path: Path, target: Path, graph: Graph, width: int, whole: bool) -> None:
    import h5py

    usual, start = 0, 0
    seen: dict[str, tuple[str, int]] = {}  # where each viewpoint was found, and a checksum
    entries = _in_hdf5(path, graph) if h5py.is_hdf5(path) else _in_tsv(path, graph)
    with target.open("wb") as out:
        for where, name, views in progress(iterable=entries, desc="converting", delay=5):
            found = views.shape[1]
            if whole and found != width:
                raise VLNError(
                    f"{path}, {where}: found {found} values a view, but ResNet-152 gives {width}. "
                    "For other features, give their path as the setting image_features"
                )
            if found < width:
                raise VLNError(f"feature_width = {width}, but {path} has {found} values a view")
            if not usual:
                usual, shape = found, (len(graph), VIEWS, width or found)
                header = {"descr": "<f4", "fortran_order": False, "shape": shape}
                np.lib.format.write_array_header_1_0(out, header)
                start = out.tell()
            if found != usual:
                raise VLNError(
                    f"{path}, {where}: found {found} values a view, after {usual} so far"
                )
            if name in graph.index:
                kept = views[:, : width or found].astype("<f4").tobytes()
                first, crc = seen.setdefault(name, (where, zlib.crc32(kept)))
                if crc != zlib.crc32(kept):
                    raise VLNError(
                        f"{path} has the viewpoint {name} twice, with different features: "
                        f"at {first} and at {where}"
                    )
                out.seek(start + graph.index[name] * len(kept))
                out.write(kept)
    if missing := set(graph.ids) - seen.keys():
        raise VLNError(f"{path} lacks {len(missing)} viewpoints, such as {min(missing)}")


def _in_tsv(path: Path, graph: Graph) -> Iterator[tuple[str, str, Features]]:
    """Each line's place in the file, its viewpoint, and its [36, width] features."""
    with path.open("rb") as lines:
        for number, line in enumerate(iter(lambda: lines.readline(MAX_LINE_BYTES), b""), 1):
            fields = [field.strip(b'" \r\n') for field in line.split(b"\t")]
            if not any(fields) or fields[1:2] == [b"viewpointId"]:  # blank, or a header
                continue
            try:
                scan, name, _, _, _, encoded = fields
                values = np.frombuffer(base64.b64decode(encoded), "<f4").reshape(VIEWS, -1)
                if not values.size or len(line) == MAX_LINE_BYTES:
                    raise ValueError
            except ValueError:
                raise VLNError(
                    f"{path}, line {number}: expected six fields between tabs, the last with the "
                    f"floats of {VIEWS} views in base64. If the file is compressed, unpack it"
                ) from None
            try:
                if (node := name.decode()) not in graph.index:
                    node = full_id(scan.decode("utf-8-sig"), node)
                yield f"line {number}", node, _numbers(values)
            except ValueError as error:
                raise VLNError(f"{path}, line {number}: {error}") from None


def _in_hdf5(path: Path, graph: Graph) -> Iterator[tuple[str, str, Features]]:
    """The same for each array, whose key is `<viewpoint>` or `<scan>_<viewpoint>`."""
    with open_hdf5(path) as file:
        if "feature_heading" in file.attrs:
            raise VLNError(f"{path} holds street maps, and a room agent needs {VIEWS} views")
        for key in file:
            tails = (key.split("_", k)[-1] for k in range(key.count("_") + 1))
            name = next((tail for tail in tails if tail in graph.index), None)
            if name is None or (name != key and name in file):
                continue
            try:
                shape: Any = getattr(file[key], "shape", ())
                if len(shape) != 2 or shape[0] != VIEWS or not shape[1]:
                    raise ValueError(f"it has shape {shape}, not {VIEWS} views by some width")
                yield key, name, _numbers(file[key])
            except (ValueError, TypeError, OSError) as error:
                raise VLNError(f"{path}, {key}: {error}") from None
