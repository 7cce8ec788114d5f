"""The papers' ResNet features, which their owners hand out on request. Too large for memory."""

import base64
from pathlib import Path

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from vlnlib.datasets.types import Graph, Setting
from vlnlib.errors import VLNError
from vlnlib.files import (
    atomic_path,
    cache_root,
    data_root,
    digest,
    file_digest,
    read_text,
    write_atomically,
)
from vlnlib.progress import progress

STREET_SHAPE, STREET_CHANNELS, ROOM_SHAPE = (100, 464), 128, (36, 2048)
MAX_LINE_BYTES = 2**20  # a viewpoint's line has about 393,000
LOCATIONS = {"streets": "streets/features", "rooms": "r2r/ResNet-152-imagenet.tsv"}
WHERE_TO_ASK = {
    "streets": "Ask for StreetLearn's panoramas as https://github.com/lil-lab/touchdown describes",
    "rooms": "It is linked from https://github.com/peteanderson80/Matterport3DSimulator",
}


def features_checksum(setting: Setting) -> str:
    """A hash of the files' content. That takes long, so it is kept until one of them changes."""
    path = _present(data_root() / LOCATIONS[setting], setting)
    files = sorted(path.glob("*.npy")) if path.is_dir() else [path]
    kept = cache_root() / "features" / f"checksum-{_state(files)}.txt"
    if not kept.exists():
        hashes = [
            (f.name, file_digest(f)) for f in progress(iterable=files, desc="hashing", delay=5)
        ]
        write_atomically(kept, digest(hashes).encode())
    return read_text(kept)


def street_panorama(name: str) -> tuple[NDArray[np.float32], float]:
    """A panorama's [100, 464] feature map, and the angle that brings its yaw to the middle."""
    path = _present(data_root() / LOCATIONS["streets"] / f"{name}.npy", "streets")
    try:
        array = np.load(path, mmap_mode="r", allow_pickle=False).squeeze()
    except (ValueError, EOFError, OSError) as error:
        raise VLNError(f"{path} is not a NumPy array of numbers: {error}") from None
    if array.shape == (*STREET_SHAPE, STREET_CHANNELS):  # Touchdown: the first slice faces the yaw
        return _channel_mean(path, array), 157.5
    if array.shape == STREET_SHAPE:  # VLN-Transformer: averaged over channels, and centred
        return np.array(array, np.float32), 0.0  # a copy, or each would hold its file open
    raise VLNError(f"{path} has shape {array.shape}, not 100×464 or 100×464×128")


def check_street_panoramas(graph: Graph) -> None:
    """An agent may wander anywhere, so find a gap now, and not hours into a run."""
    folder = _present(data_root() / LOCATIONS["streets"], "streets")
    if missing := set(graph.ids) - {path.stem for path in folder.glob("*.npy")}:
        raise VLNError(
            f"{folder} lacks {len(missing):,} of {len(graph):,} panoramas, such as "
            f"{min(missing)}.npy. {WHERE_TO_ASK['streets']}"
        )


def _channel_mean(path: Path, array: NDArray[np.float32]) -> NDArray[np.float32]:
    """Kept in the cache: a batch shows some 2,000 panoramas, and each file has 24 MB."""
    kept = cache_root() / "features" / "streets" / f"{_state([path])}.safetensors"
    try:
        return np.asarray(load_file(kept)["mean"])
    except (OSError, SafetensorError):  # not there yet, or cut short
        mean = np.asarray(array.mean(-1, dtype=np.float32))
        write_atomically(kept, save({"mean": mean}))
        return mean


def _state(files: list[Path]) -> str:
    """Changes whenever one of the files does."""
    stats = [(str(f), (s := f.stat()).st_size, s.st_mtime_ns, s.st_ctime_ns) for f in files]
    return digest(stats)[:24]


def room_panoramas(graph: Graph) -> NDArray[np.float32]:
    """[N, 36, 2048] memory-mapped. The official TSV is converted once, a line at a time."""
    key = digest([features_checksum("rooms"), graph.ids])
    converted = cache_root() / "features" / f"resnet-{key[:24]}.npy"
    if not converted.exists():  # a cache that has the file may be read-only, so take no lock then
        with FileLock(converted.with_suffix(".lock")):
            if not converted.exists():
                with atomic_path(converted) as draft:
                    _convert(data_root() / LOCATIONS["rooms"], draft, graph)
    try:
        return np.asarray(np.load(converted, mmap_mode="c"))
    except (ValueError, EOFError):
        raise VLNError(f"{converted} is damaged; delete it to have it converted again") from None


def _convert(tsv: Path, target: Path, graph: Graph) -> None:
    missing = set(graph.ids)
    header = {"descr": "<f4", "fortran_order": False, "shape": (len(graph), *ROOM_SHAPE)}
    with tsv.open("rb") as lines, target.open("wb") as out:
        np.lib.format.write_array_header_1_0(out, header)
        start = out.tell()
        for number, line in enumerate(iter(lambda: lines.readline(MAX_LINE_BYTES), b""), 1):
            if not line.strip():
                continue
            try:
                name, views = _viewpoint(line)
            except ValueError as error:
                raise VLNError(f"{tsv}, line {number}: {error}") from None
            if name in graph.index:
                out.seek(start + graph.index[name] * views.nbytes)
                out.write(views.data)
                missing.discard(name)
    if missing:
        raise VLNError(f"{tsv} lacks {len(missing)} viewpoints, such as {min(missing)}")


def _viewpoint(line: bytes) -> tuple[str, NDArray[np.float32]]:
    """The id and the [36, 2048] features on one line of the TSV."""
    views, width = ROOM_SHAPE
    try:
        _, name, _, _, _, encoded = line.split(b"\t")
        values = np.frombuffer(base64.b64decode(encoded), "<f4").reshape(views, -1)
    except ValueError:
        raise ValueError(
            f"expected six fields, the last {views}×{width} floats in base64"
        ) from None
    if values.shape != ROOM_SHAPE:
        raise ValueError(f"found {values.shape[1]} values a view, but ResNet-152 gives {width}")
    return name.decode(), values


def _present(path: Path, setting: Setting) -> Path:
    if not path.exists():
        raise VLNError(f"the image features {path} are missing. {WHERE_TO_ASK[setting]}")
    return path
